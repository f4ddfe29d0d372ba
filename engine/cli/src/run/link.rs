//! Supplying the guest's imports.

use anyhow::{Context, Result, ensure};
use breakeven::{ExternType, Instance, Linker, Module, ResourceLimiter, SharedMemory, Store};

use super::{Host, Options};

/// Links the preloads and `main`, and instantiates them.
pub fn instantiate(
    store: &mut Store<Host>,
    linker: &mut Linker<Host>,
    main: &Module,
    preloads: &[Module],
    options: &Options,
) -> Result<Instance> {
    let asked = &options.guest.wasmtime;
    // Modules share WASI's functions, and a preload may stand in for some of them.
    linker
        .allow_shadowing(true)
        .allow_unknown_exports(asked.unknown_exports_allow);
    for module in preloads
        .iter()
        .chain([main])
        .filter(|_| !asked.without_wasi)
    {
        breakeven_wasi::add_imports_to_linker(linker, module, |host| &mut host.wasi)?;
    }
    for ((name, path), module) in options.preloads.iter().zip(preloads) {
        supply_shared_memories(store, linker, module)
            .and_then(|()| linker.module(&mut *store, name, module).map(drop))
            .with_context(|| format!("cannot preload `{}`", path.display()))?;
    }
    let mut finish = || {
        supply_shared_memories(store, linker, main)?;
        if asked.unknown_imports_trap {
            linker.define_unknown_imports_as_traps(main)?;
        }
        if asked.unknown_imports_default {
            linker.define_unknown_imports_as_default_values(&mut *store, main)?;
        }
        linker.instantiate(&mut *store, main)
    };
    finish().with_context(|| format!("cannot instantiate `{}`", options.module().display()))
}

/// A module that is built for threads imports its memory, for the host to make.
fn supply_shared_memories(
    store: &mut Store<Host>,
    linker: &mut Linker<Host>,
    module: &Module,
) -> Result<()> {
    for import in module.imports() {
        if let ExternType::Memory(ty) = import.ty()
            && ty.is_shared()
            && linker.get_by_import(&mut *store, &import).is_none()
        {
            // It belongs to no store, so nothing else asks the limits.
            let bytes = ty.minimum().saturating_mul(ty.page_size()) as usize;
            let is_allowed = store.data_mut().budget.memory_growing(0, bytes, None)?;
            ensure!(is_allowed, "its shared memory starts out too large");
            let memory = SharedMemory::new(store.engine(), ty)?;
            linker.define(&*store, import.module(), import.name(), memory)?;
        }
    }
    Ok(())
}
