//! What modules and stores that work together share.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::{fmt, io};

use breakeven_module::{ModuleBytes, ModuleInfo, System, TypeView};
use breakeven_runtime as rt;
use breakeven_sys::thread;
use breakeven_tiering::Tiering;

use crate::error::foreign;
use crate::visits::Visits;
use crate::{Config, Module, Result};

/// The settings and canonical types that a group of modules and stores share.
///
/// A clone is another handle to the same engine.
#[derive(Clone)]
pub struct Engine(Arc<Shared>);

struct Shared {
    raw: Arc<rt::Engine>,
    config: Config,
    tiering: Tiering,
    visits: Visits,
}

impl Drop for Shared {
    fn drop(&mut self) {
        // There is nobody to tell, and it costs only time.
        let _ = self.visits.save(&self.raw, &self.config);
    }
}

impl Engine {
    /// An engine with these settings.
    ///
    /// # Errors
    ///
    /// Never: where the system refuses what a strategy needs, the engine takes a slower way. The
    /// `Result` keeps the signature that other engines have.
    pub fn new(config: &Config) -> Result<Self> {
        Ok(Self::from_config(config.clone()))
    }

    fn from_config(config: Config) -> Self {
        let interpreter = breakeven_interpreter::INTERPRETER;
        let raw = rt::Engine::new(config.settings.clone(), interpreter);
        let tiering = Tiering::new(
            &config.settings,
            config.observers.clone(),
            config.compile_threads,
        );
        Self(Arc::new(Shared {
            raw,
            config,
            tiering,
            visits: Visits::default(),
        }))
    }

    /// Its settings.
    pub fn config(&self) -> &Config {
        &self.0.config
    }

    /// Whether two handles are to the same engine.
    #[inline]
    pub fn same(a: &Self, b: &Self) -> bool {
        Arc::ptr_eq(&a.0, &b.0)
    }

    /// Whether it was made with [`Config::epoch_interruption`].
    pub fn get_epoch_interruption(&self) -> bool {
        self.0.config.settings.epochs
    }

    /// A handle that does not keep the engine alive, for the thread that moves its epoch on.
    pub fn weak(&self) -> EngineWeak {
        EngineWeak(Arc::downgrade(&self.0))
    }

    /// Moves the epoch on by one, which interrupts each guest whose deadline it reaches.
    ///
    /// Any thread, or a signal handler, may call this.
    pub fn increment_epoch(&self) {
        self.0.raw.epoch.fetch_add(1, Relaxed);
    }

    /// Validates and compiles a module, for [`Module::deserialize`].
    pub fn precompile_module(&self, bytes: &[u8]) -> Result<Vec<u8>> {
        Module::new(self, bytes)?.serialize()
    }

    /// Writes to [the cache](Config::cache) what has become worth keeping, and returns how many entries
    /// that was. Dropping the engine does the same.
    ///
    /// # Errors
    ///
    /// If the cache cannot be written to, or another process is writing the same entry. Nothing is lost
    /// but time.
    pub fn save_cache(&self) -> io::Result<usize> {
        self.0.visits.save(self.raw(), self.config())
    }

    pub(crate) fn visits(&self) -> &Visits {
        &self.0.visits
    }

    /// Decodes and validates a binary module.
    pub(crate) fn decode(&self, bytes: ModuleBytes) -> breakeven_module::Result<ModuleInfo> {
        let registry = self.registry().registry();
        ModuleInfo::decode_with(bytes, registry, self.config().get_gates(), self.config())
    }

    /// Makes a module ready to run, compiling whatever the gates want compiled at load.
    pub(crate) fn prepare(&self, info: ModuleInfo) -> Arc<rt::Module> {
        self.0.tiering.prepare(self.raw().clone(), info)
    }

    pub(crate) fn tiering(&self) -> &Tiering {
        &self.0.tiering
    }

    #[inline]
    pub(crate) fn raw(&self) -> &Arc<rt::Engine> {
        &self.0.raw
    }

    #[inline]
    pub(crate) fn registry(&self) -> &TypeView {
        &self.0.raw.types
    }

    /// Fails unless `owner`, the engine of some `what`, is this one.
    #[inline]
    pub(crate) fn check_owns(&self, owner: &Self, what: &'static str) -> Result<()> {
        if Self::same(self, owner) {
            Ok(())
        } else {
            Err(foreign(what, "engine"))
        }
    }
}

impl System for Config {
    fn threads(&self) -> u32 {
        let helpers = self.compile_threads.unwrap_or(u32::MAX);
        thread::cores().min(helpers.saturating_add(1))
    }

    fn spawn(&self, stack_bytes: usize, work: Box<dyn FnOnce() + Send>) -> bool {
        thread::spawn_beside(stack_bytes, work)
    }

    fn expect_writes(&self, memory: *const [u8]) {
        breakeven_sys::expect_writes(memory);
    }
}

/// A handle that does not keep its [`Engine`] alive.
#[derive(Clone, Debug, Default)]
pub struct EngineWeak(Weak<Shared>);

impl EngineWeak {
    /// The engine, if a handle, a module or a store still has it.
    pub fn upgrade(&self) -> Option<Engine> {
        self.0.upgrade().map(Engine)
    }
}

impl Default for Engine {
    fn default() -> Self {
        Self::from_config(Config::new())
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Engine").field(self.config()).finish()
    }
}
