//! An engine's settings.

use std::fmt;
use std::sync::Arc;

use breakeven_module::{Gates, Proposal};
use breakeven_runtime::Settings;
use breakeven_tiering::Observers;

use crate::{Cache, Result, TierEvent};

/// What an [`Engine`](crate::Engine) is made from. Setters return `&mut Self`, so they chain.
///
/// ```
/// use breakeven::{Config, Engine};
///
/// let engine = Engine::new(Config::new().consume_fuel(true).gate("endtable", "lazy")?)?;
/// # Ok::<(), breakeven::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Config {
    pub(crate) settings: Settings,
    pub(crate) observers: Observers,
    pub(crate) compile_threads: Option<u32>,
    pub(crate) cache: Option<Cache>,
}

macro_rules! proposal_switches {
    ($($method:ident $proposal:ident,)+) => {$(
        #[doc = concat!("Turns [`Gate::", stringify!($proposal), "`](crate::gates::Gate::", stringify!($proposal), ") on or off.")]
        pub fn $method(&mut self, enable: bool) -> &mut Self {
            self.settings.gates.set_proposal(Proposal::$proposal, enable);
            self
        }
    )+};
}

impl Config {
    /// Every gate at its default, with no fuel and no epochs.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets a gate by its name, as `--gate NAME=VALUE` does.
    ///
    /// # Errors
    ///
    /// If there is no such gate or value. The message suggests the nearest.
    pub fn gate(&mut self, name: &str, value: &str) -> Result<&mut Self> {
        self.settings.gates.set(name, value)?;
        Ok(self)
    }

    /// Sets every gate at once.
    pub fn gates(&mut self, gates: Gates) -> &mut Self {
        self.settings.gates = gates;
        self
    }

    /// Every gate's value.
    pub fn get_gates(&self) -> &Gates {
        &self.settings.gates
    }

    proposal_switches! {
        wasm_simd Simd,
        wasm_relaxed_simd RelaxedSimd,
        wasm_tail_call TailCall,
        wasm_extended_const ExtendedConst,
        wasm_multi_memory MultiMemory,
        wasm_memory64 Memory64,
        wasm_function_references FunctionReferences,
        wasm_exceptions Exceptions,
        wasm_legacy_exceptions LegacyExceptions,
        wasm_gc Gc,
        wasm_threads Threads,
        wasm_wide_arithmetic WideArithmetic,
        wasm_custom_page_sizes CustomPageSizes,
        wasm_component_model ComponentModel,
        wasm_component_model_async ComponentModelAsync,
    }

    /// Charges guests fuel for each instruction. A store starts with none: see
    /// [`Store::set_fuel`](crate::Store::set_fuel).
    pub fn consume_fuel(&mut self, enable: bool) -> &mut Self {
        self.settings.fuel = enable;
        self
    }

    /// Makes guests watch the engine's epoch. A store starts with its deadline passed: see
    /// [`Store::set_epoch_deadline`](crate::Store::set_epoch_deadline).
    pub fn epoch_interruption(&mut self, enable: bool) -> &mut Self {
        self.settings.epochs = enable;
        self
    }

    /// Makes a guest's results the same on every run, whichever tiers it meets: arithmetic gives only the
    /// canonical NaN, and recursion overflows at an exact depth. Relaxed SIMD always has one meaning.
    pub fn deterministic(&mut self, enable: bool) -> &mut Self {
        self.settings.deterministic = enable;
        self
    }

    /// Sets the bytes of stack that a store's compiled frames may take. Its interpreted frames, which
    /// are larger, may take twice that. The default is also the most, 8 MiB.
    ///
    /// Guests run on a stack of the engine's, so the calling thread's own size does not matter.
    pub fn max_wasm_stack(&mut self, bytes: usize) -> &mut Self {
        self.settings.stack_bytes = bytes;
        self
    }

    /// Does nothing, for programs written for wasmtime. Any store can make async calls.
    pub fn async_support(&mut self, _enable: bool) -> &mut Self {
        self
    }

    /// Does nothing, for programs written for wasmtime. An async call has the same stack as any other:
    /// [`max_wasm_stack`](Self::max_wasm_stack) for the guest, and almost 8 MiB for host functions.
    pub fn async_stack_size(&mut self, _bytes: usize) -> &mut Self {
        self
    }

    /// Counts the work that guests do, for [`Store::work_counts`](crate::Store::work_counts). Every
    /// function then stays in the interpreter.
    pub fn count_work(&mut self, enable: bool) -> &mut Self {
        self.settings.count_work = enable;
        self
    }

    /// Times the preparation that is put off until a function runs, for
    /// [`Store::deferred_time`](crate::Store::deferred_time).
    pub fn time_deferred(&mut self, enable: bool) -> &mut Self {
        self.settings.time_deferred = enable;
        self
    }

    /// Sets the most threads that compile in the background. Engines with the same setting share the
    /// same threads, which start only as they are needed. The default is one for each core but one, from
    /// 1 to 4.
    ///
    /// Validating a module then also starts no more than `count`. With 0 the engine starts no thread:
    /// guests compile their own baseline code, and only `optimize=eager` optimizes.
    pub fn compile_threads(&mut self, count: u32) -> &mut Self {
        self.compile_threads = Some(count);
        self
    }

    /// Keeps large modules and components, validated and with code for what ran, for later processes. The
    /// default is none. Entries are written by [`Engine::save_cache`](crate::Engine::save_cache), and
    /// when the engine is dropped.
    pub fn cache(&mut self, cache: Option<Cache>) -> &mut Self {
        self.cache = cache;
        self
    }

    /// Calls `listener` each time that a compiler takes or refuses a function, on whichever thread
    /// compiled it. A panic in `listener` is ignored.
    ///
    /// With debug assertions and no listener, an event that [is a bug](TierEvent::is_bug) aborts.
    pub fn on_tier_event(
        &mut self,
        listener: impl Fn(&TierEvent<'_>) + Send + Sync + 'static,
    ) -> &mut Self {
        self.observers.listener = Some(Arc::new(listener));
        self
    }

    /// Lists compiled functions in `/tmp/perf-PID.map`, where `perf report` finds their names.
    pub fn perf_map(&mut self, enable: bool) -> &mut Self {
        self.observers.perf_map = enable;
        self
    }
}

impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Config")
            .field("settings", &self.settings)
            .finish_non_exhaustive()
    }
}
