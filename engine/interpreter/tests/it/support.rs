#![allow(unsafe_code)]

use std::sync::{Arc, Mutex};

use breakeven_module::{ExternType, Gates, ModuleInfo, Proposals};
use breakeven_runtime::tiering::Policy;
use breakeven_runtime::{
    Cause, Engine, Extern, Fault, HostFunc, Module, OwnedStore, Settings, Trap, Value,
};

pub fn settings(assignments: &[&str]) -> Settings {
    let mut gates = Gates::default().with_proposals(Proposals::ALL);
    assignments
        .iter()
        .for_each(|assignment| gates.assign(assignment).unwrap());
    Settings {
        gates,
        ..Settings::default()
    }
}

/// Every choice that leads to different handlers.
pub fn every_mode() -> Vec<Settings> {
    let mut modes = Vec::new();
    for endtable in ["endtable=scan", "endtable=eager", "endtable=lazy"] {
        for defer in ["defer-state=off", "defer-state=on"] {
            for (fuel, epochs) in [(false, false), (true, false), (false, true)] {
                modes.push(Settings {
                    fuel,
                    epochs,
                    ..settings(&[endtable, defer])
                });
            }
        }
    }
    modes
}

/// An instance whose every import is a function that notes how deep the native stack is.
pub struct Guest {
    pub store: OwnedStore,
    pub module: Arc<Module>,
    pub depths: Arc<Mutex<Vec<usize>>>,
}

impl Guest {
    pub fn new(settings: Settings, source: &str) -> Self {
        Self::with_policy(settings, &wat::parse_str(source).unwrap(), None)
    }

    pub fn with_policy(settings: Settings, binary: &[u8], policy: Option<Arc<dyn Policy>>) -> Self {
        let engine = Engine::new(settings, breakeven_interpreter::INTERPRETER);
        let info =
            ModuleInfo::decode(binary, engine.types.registry(), &engine.settings.gates).unwrap();
        let module = Module::new(engine.clone(), info, policy);
        let mut store = OwnedStore::new(engine);
        (store.meter.fuel, store.meter.deadline) = (i64::MAX, u64::MAX);
        let depths = Arc::<Mutex<Vec<usize>>>::default();
        let mut imports = Vec::new();
        for import in &module.info.imports {
            let (ExternType::Func(ty), depths) = (import.ty, depths.clone()) else {
                panic!("not a function")
            };
            // SAFETY: the tests import functions with no results.
            let probe = unsafe {
                HostFunc::new(module.info.registry.func_type(ty).params(), move |_| {
                    let local = 0u8;
                    depths
                        .lock()
                        .unwrap()
                        .push(std::hint::black_box(&raw const local).addr());
                    Ok(())
                })
            };
            imports.push(Extern::Func(store.add_host_func(probe, ty)));
        }
        // SAFETY: each import was made here with its declared type.
        assert!(unsafe { store.instantiate(&module, &imports) }.is_ok());
        Self {
            store,
            module,
            depths,
        }
    }

    /// Calls an export that takes at most one `i32` and gives at most one.
    pub fn try_call(&mut self, name: &str, argument: u32) -> Result<u32, Box<Fault>> {
        let export = self.module.info.export(name).unwrap();
        let Extern::Func(func) = self.store.instance(0).item(export.kind, export.index) else {
            panic!("not a function")
        };
        self.store.scratch[0] = Value::scalar(argument.into());
        // SAFETY: the function is this store's, and has its argument.
        unsafe { self.store.call(func) }?;
        Ok(self.store.scratch[0].low as u32)
    }

    pub fn call(&mut self, name: &str, argument: u32) -> Result<u32, Trap> {
        self.try_call(name, argument)
            .map_err(|fault| match fault.cause {
                Cause::Trap(trap) => trap,
                _ => panic!("{name} failed, but not with a trap"),
            })
    }
}
