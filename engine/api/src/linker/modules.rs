//! Whole modules as definitions, by WASI's convention of commands and reactors.

use super::Linker;
use crate::{AsContextMut, Context, ExternType, Func, Module, Result, bail, ensure};

/// What toolchains export from a command without meaning it to be imported.
const INCIDENTAL: &[&str] = &[
    "memory",
    "table",
    "__indirect_function_table",
    "__data_end",
    "__heap_base",
    "__dso_handle",
    "__rtti_base",
];

impl<T: 'static> Linker<T> {
    /// Defines the exports of `module` under `module_name`.
    ///
    /// A module that exports `_start` is a command: each call of one of its functions runs in a new
    /// instance. Any other is instantiated once, now, and its `_initialize` is called if it has one.
    pub fn module(
        &mut self,
        mut store: impl AsContextMut<Data = T>,
        module_name: &str,
        module: &Module,
    ) -> Result<&mut Self> {
        let exports_func = |name| matches!(module.get_export(name), Some(ExternType::Func(_)));
        match (exports_func("_start"), exports_func("_initialize")) {
            (true, true) => bail!("`{module_name}` exports both `_start` and `_initialize`"),
            (true, false) => self.command(module_name, module),
            (false, initializes) => {
                let instance = self.instantiate(&mut store, module)?;
                if initializes {
                    let initialize = instance.get_typed_func::<(), ()>(&store, "_initialize")?;
                    initialize.call(&mut store, ())?;
                }
                self.instance(store, module_name, instance)
            }
        }
    }

    fn command(&mut self, module_name: &str, module: &Module) -> Result<&mut Self> {
        let ready = self.instantiate_pre(module)?;
        for export in module.exports() {
            let name = export.name().to_owned();
            let ExternType::Func(ty) = export.ty() else {
                ensure!(
                    self.allow_unknown_exports || INCIDENTAL.contains(&export.name()),
                    "the command `{module_name}` exports `{name}`, which is not a function"
                );
                continue;
            };
            let ready = ready.clone();
            self.func_new(
                module_name,
                export.name(),
                ty,
                move |mut caller, params, results| {
                    let func = ready
                        .instantiate(&mut caller)?
                        .require_func(&caller, &name)?;
                    func.call(&mut caller, params, results)
                },
            )?;
        }
        Ok(self)
    }

    /// The entry point defined under `module`: the function with the empty name, or else `_start`, or
    /// else one that does nothing.
    pub fn get_default(
        &self,
        mut store: impl AsContextMut<Data = T>,
        module: &str,
    ) -> Result<Func> {
        let Some(name) = ["", "_start"]
            .into_iter()
            .find(|name| self.named(module, name).is_ok())
        else {
            return Ok(Func::wrap(store, || {}));
        };
        let func = self.get(&mut store, module, name)?.into_func();
        func.with_context(|| format!("`{module}::{name}` is not a function"))
    }
}
