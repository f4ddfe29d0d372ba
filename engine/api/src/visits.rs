//! The modules and components that an engine may have to write to its cache.

use std::io;
use std::sync::Arc;

use breakeven_module::{ModuleBytes, System};
use breakeven_runtime as rt;
use breakeven_sys::Mutex;
use breakeven_tiering::cache::Visit;

use crate::{Config, Engine};

struct Loaded {
    visit: Visit,
    bytes: ModuleBytes,
    modules: Vec<Arc<rt::Module>>,
}

/// It keeps each module until the engine goes or, once nothing else has the module, until the next load.
#[derive(Default)]
pub(crate) struct Visits(Mutex<Vec<Loaded>>);

impl Visits {
    pub(crate) fn add(
        &self,
        engine: &Engine,
        mut visit: Visit,
        bytes: ModuleBytes,
        modules: Vec<Arc<rt::Module>>,
    ) {
        if visit.will_store() && engine.config().threads() > 1 {
            visit.start_writing(engine.raw(), &bytes);
        }
        let is_unused = |it: &mut Loaded| it.modules.iter().all(|it| Arc::strong_count(it) == 1);
        let mut all = self.0.lock();
        let mut unused: Vec<_> = all.extract_if(.., is_unused).collect();
        all.push(Loaded {
            visit,
            bytes,
            modules,
        });
        drop(all);
        // There is nobody to tell, and it costs only time.
        let _ = save(&mut unused, engine.raw(), engine.config());
    }

    pub(crate) fn save(&self, engine: &rt::Engine, config: &Config) -> io::Result<usize> {
        // Saving waits for threads, which must not be done under a lock.
        let mut taken = std::mem::take(&mut *self.0.lock());
        let outcome = save(&mut taken, engine, config);
        self.0.lock().append(&mut taken);
        outcome
    }
}

/// Tries each, and returns how many entries were written, or the first error.
fn save(all: &mut [Loaded], engine: &rt::Engine, config: &Config) -> io::Result<usize> {
    let save = |it: &mut Loaded| {
        it.visit
            .save(engine, &it.bytes, &it.modules, config.threads())
    };
    let outcomes: Vec<_> = all.iter_mut().map(save).collect();
    outcomes.into_iter().map(|it| it.map(usize::from)).sum()
}
