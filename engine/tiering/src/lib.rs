//! Which tier runs each function, and who compiles it when.
//!
//! | Module | Holds |
//! | --- | --- |
//! | `plan` | when the gates want each function compiled |
//! | `policy` | what is done each time that a function's budget runs out |
//! | `profile` | what has been learned about a module |
//! | `compile` | running a compiler, and putting its code to use |
//! | `workbench` | which compiler a job goes to |
//! | `watch` | the counters of the functions that are being profiled |
//! | `pool`, `ranking` | the compiling threads, and the order of their jobs |
//! | `event` | telling users what was compiled |
//! | [`archive`], [`cache`] | keeping a module and its code for another process |
//!
//! Running code knows none of this. It sees only [`breakeven_runtime::tiering`].

pub mod archive;
pub mod cache;
mod compile;
mod event;
mod plan;
mod policy;
mod pool;
mod profile;
mod ranking;
mod watch;
mod workbench;

use std::sync::Arc;

use breakeven_module::ModuleInfo;
use breakeven_runtime::{Engine, Module, Settings};

pub use event::{Listener, Observers, TierEvent};

use compile::Compilers;
use plan::Plans;
use policy::ModulePolicy;
use pool::Pool;

/// An engine's policy. It has nothing in it if only the interpreter can run.
pub struct Tiering(Option<Arc<Shared>>);

/// What an engine's modules share.
struct Shared {
    plans: Plans,
    compilers: Compilers,
    pool: Arc<Pool>,
}

impl Tiering {
    /// The policy that the gates ask for. It shares at most `threads` compiling threads, or a number
    /// that suits the machine, with every engine that asks for the same.
    pub fn new(settings: &Settings, observers: Observers, threads: Option<u32>) -> Self {
        Self(Plans::new(settings).map(|plans| {
            Arc::new(Shared {
                plans,
                compilers: Compilers::new(&settings.gates, observers),
                pool: Pool::shared(threads),
            })
        }))
    }

    /// Makes a module of what was decoded, compiling whatever is to be compiled eagerly.
    pub fn prepare(&self, engine: Arc<Engine>, info: ModuleInfo) -> Arc<Module> {
        self.prepare_with(engine, info, |_| {})
    }

    /// The same, but `inherit` first gives the module what another process made for it.
    fn prepare_with(
        &self,
        engine: Arc<Engine>,
        info: ModuleInfo,
        inherit: impl FnOnce(&Module),
    ) -> Arc<Module> {
        let policy = (self.0.clone()).map(|shared| ModulePolicy::new(shared, &info));
        let module = Module::new(engine, info, policy.clone().map(|it| it as _));
        inherit(&module);
        if let Some(policy) = policy {
            policy.start(&module);
        }
        module
    }

    fn observers(&self) -> Option<&Observers> {
        Some(&self.0.as_ref()?.compilers.observers)
    }
}
