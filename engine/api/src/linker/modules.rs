//! Whole modules as definitions, by WASI's convention of commands and reactors.

use super::Linker;
use crate::{
    AsContextMut, Caller, Context, ExternType, Func, InstancePre, Module, Result, Val, ensure,
};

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

fn exports_func(module: &Module, name: &str) -> bool {
    matches!(module.get_export(name), Some(ExternType::Func(_)))
}

/// Whether a module is a command, and not a reactor.
pub(crate) fn is_command(module_name: &str, module: &Module) -> Result<bool> {
    let starts = exports_func(module, "_start");
    ensure!(
        !(starts && exports_func(module, "_initialize")),
        "`{module_name}` exports both `_start` and `_initialize`"
    );
    Ok(starts)
}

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
        if is_command(module_name, module)? {
            return self.command(module_name, module, |ready, name| {
                move |mut caller, params, results| {
                    let instance = ready.instantiate(&mut caller)?;
                    let func = instance.require_func(&caller, &name)?;
                    func.call(&mut caller, params, results)
                }
            });
        }
        let instance = self.instantiate(&mut store, module)?;
        if exports_func(module, "_initialize") {
            let initialize = instance.get_typed_func::<(), ()>(&store, "_initialize")?;
            initialize.call(&mut store, ())?;
        }
        self.instance(store, module_name, instance)
    }

    /// Defines each function of a command by what `host_func` makes of the module and that name.
    pub(crate) fn command<F>(
        &mut self,
        module_name: &str,
        module: &Module,
        host_func: impl Fn(InstancePre<T>, String) -> F,
    ) -> Result<&mut Self>
    where
        F: Fn(Caller<'_, T>, &[Val], &mut [Val]) -> Result<()> + Send + Sync + 'static,
    {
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
            self.func_new(
                module_name,
                export.name(),
                ty,
                host_func(ready.clone(), name),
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
