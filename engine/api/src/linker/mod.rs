//! Imports by name.

mod modules;
mod names;
mod stand_ins;

use std::fmt;

use breakeven_module as inner;

pub(crate) use self::modules::is_command;
use self::names::Names;
use crate::error::nearest;
use crate::func::Host;
use crate::imports::{Definition, instantiate};
use crate::{
    AsContext, AsContextMut, Caller, Context, Engine, Error, Extern, FuncType, ImportType,
    Instance, InstancePre, IntoFunc, Module, Result, Val, ensure,
};

/// Definitions by module and name, from which modules' imports are found.
///
/// Host functions belong to no store, so a linker that has only those serves any number of stores of
/// its engine, on any threads.
pub struct Linker<T> {
    engine: Engine,
    definitions: Names<Definition<T>>,
    allow_shadowing: bool,
    allow_unknown_exports: bool,
}

impl<T> Linker<T> {
    /// A linker with no definitions.
    pub fn new(engine: &Engine) -> Self {
        Self {
            engine: engine.clone(),
            definitions: Names::new(),
            allow_shadowing: false,
            allow_unknown_exports: false,
        }
    }

    /// Its engine.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// Lets a definition replace an earlier one of the same name, which is otherwise an error.
    pub fn allow_shadowing(&mut self, allow: bool) -> &mut Self {
        self.allow_shadowing = allow;
        self
    }

    /// Lets [`module`](Self::module) skip a command's exports that are not functions, which are
    /// otherwise an error.
    pub fn allow_unknown_exports(&mut self, allow: bool) -> &mut Self {
        self.allow_unknown_exports = allow;
        self
    }

    #[inline(never)]
    pub(crate) fn insert(
        &mut self,
        module: &str,
        name: &str,
        item: Definition<T>,
    ) -> Result<&mut Self> {
        ensure!(
            self.definitions
                .insert(module, name, item, self.allow_shadowing),
            "`{module}::{name}` is defined already; Linker::allow_shadowing permits replacing it"
        );
        Ok(self)
    }

    fn named(&self, module: &str, name: &str) -> Result<&Definition<T>> {
        let found = self.definitions.get((module.as_bytes(), name.as_bytes()));
        found.with_context(|| format!("`{module}::{name}` is not defined"))
    }

    /// The definition for an import of one of this engine's modules.
    #[inline]
    fn resolve(&self, import: &ImportType<'_>) -> Result<&Definition<T>>
    where
        T: 'static,
    {
        let found = self.definitions.get(import.key());
        if let Some(Definition::Host(host)) = found {
            host.learn_type(&self.engine, import.import.ty);
        }
        found.ok_or_else(|| self.unknown(import))
    }

    #[cold]
    fn unknown(&self, import: &ImportType<'_>) -> Error {
        let (module, name) = (import.module(), import.name());
        let siblings = self.definitions.iter().filter(|entry| entry.0 == module);
        let sibling = nearest(name, siblings.map(|entry| entry.1), 1).next();
        let namesake = self.definitions.iter().find(|entry| entry.1 == name);
        let suggest = |module: &str, name: &str| {
            format!("; did you mean `{}::{name}`?", module.escape_debug())
        };
        import.unknown(&match (sibling, namesake) {
            (Some((likeness, name)), _) if likeness > 0.7 => suggest(module, &name),
            (_, Some((module, ..))) => suggest(module, &name.escape_debug().to_string()),
            _ => String::new(),
        })
    }
}

impl<T: 'static> Linker<T> {
    /// Defines `item`, which ties the linker to `store` for the modules that import it.
    pub fn define(
        &mut self,
        store: impl AsContext<Data = T>,
        module: &str,
        name: &str,
        item: impl Into<Extern>,
    ) -> Result<&mut Self> {
        let (core, item) = (store.as_context().core, item.into());
        self.engine.check_owns(core.engine(), "store")?;
        item.inner_type(core)?;
        self.insert(module, name, Definition::Extern(item))
    }

    /// Defines a host function as [`Func::wrap`](crate::Func::wrap) makes one, but for any store.
    pub fn func_wrap<Params, Results>(
        &mut self,
        module: &str,
        name: &str,
        func: impl IntoFunc<T, Params, Results>,
    ) -> Result<&mut Self> {
        self.insert(module, name, Definition::Host(Host::wrap(func)))
    }

    /// Defines a host function as [`Func::new`](crate::Func::new) makes one, but for any store.
    pub fn func_new(
        &mut self,
        module: &str,
        name: &str,
        ty: FuncType,
        func: impl Fn(Caller<'_, T>, &[Val], &mut [Val]) -> Result<()> + Send + Sync + 'static,
    ) -> Result<&mut Self> {
        let host = Host::dynamic(&self.engine, &ty, func)?;
        self.insert(module, name, Definition::Host(host))
    }

    /// Defines each export of `instance` under `module_name`.
    pub fn instance(
        &mut self,
        store: impl AsContext<Data = T>,
        module_name: &str,
        instance: Instance,
    ) -> Result<&mut Self> {
        let core = store.as_context().core;
        for export in core.exports(instance.raw(core)?) {
            self.define(&store, module_name, export.name, export.item)?;
        }
        Ok(self)
    }

    /// Gives a definition a second name.
    pub fn alias(
        &mut self,
        module: &str,
        name: &str,
        as_module: &str,
        as_name: &str,
    ) -> Result<&mut Self> {
        let definition = self.named(module, name)?.clone();
        self.insert(as_module, as_name, definition)
    }

    /// Defines everything in `module` again under `as_module`.
    pub fn alias_module(&mut self, module: &str, as_module: &str) -> Result<()> {
        let members = self.definitions.iter().filter(|entry| entry.0 == module);
        let names: Vec<_> = members.map(|entry| entry.1.to_owned()).collect();
        let alias = |name: &String| self.alias(module, name, as_module, name).map(drop);
        names.iter().try_for_each(alias)
    }

    /// Instantiates `module` with these definitions, and runs its start function.
    ///
    /// # Errors
    ///
    /// As for [`Instance::new`]. A missing import is named with its type.
    pub fn instantiate(
        &self,
        mut store: impl AsContextMut<Data = T>,
        module: &Module,
    ) -> Result<Instance> {
        self.engine.check_owns(module.engine(), "module")?;
        let definitions = module.imports().map(|import| self.resolve(&import));
        instantiate(store.as_context_mut(), module, definitions)
    }

    /// The same as [`instantiate`](Self::instantiate), under wasmi's name.
    pub fn instantiate_and_start(
        &self,
        store: impl AsContextMut<Data = T>,
        module: &Module,
    ) -> Result<Instance> {
        self.instantiate(store, module)
    }

    /// Finds the imports of `module` once, for many instantiations.
    ///
    /// # Errors
    ///
    /// If an import is missing, or a host function has the wrong type. A store's items are checked at
    /// each instantiation, since a memory or a table may have grown by then.
    pub fn instantiate_pre(&self, module: &Module) -> Result<InstancePre<T>> {
        self.engine.check_owns(module.engine(), "module")?;
        let resolve = |import: ImportType<'_>| {
            let definition = self.resolve(&import)?;
            if let Definition::Host(host) = definition {
                import.check(&self.engine, inner::ExternType::Func(host.ty(&self.engine)))?;
            }
            Ok(definition.clone())
        };
        Ok(InstancePre {
            module: module.clone(),
            definitions: module.imports().map(resolve).collect::<Result<_>>()?,
        })
    }

    /// The definition of `module::name`, as an item of `store`.
    pub fn get(
        &self,
        mut store: impl AsContextMut<Data = T>,
        module: &str,
        name: &str,
    ) -> Result<Extern> {
        let mut store = store.as_context_mut();
        self.engine.check_owns(store.engine(), "store")?;
        let item = self.named(module, name)?.to_extern(&mut store);
        item.inner_type(store.core).map(|_| item)
    }

    /// The definition with the name of `import`, if there is one for `store`.
    pub fn get_by_import(
        &self,
        store: impl AsContextMut<Data = T>,
        import: &ImportType<'_>,
    ) -> Option<Extern> {
        self.get(store, import.module(), import.name()).ok()
    }

    /// The module, name and item of each definition that `store` can use, oldest first.
    pub fn iter(
        &self,
        mut store: impl AsContextMut<Data = T>,
    ) -> impl Iterator<Item = (&str, &str, Extern)> {
        self.definitions
            .iter()
            .filter_map(move |(module, name, _)| {
                Some((module, name, self.get(&mut store, module, name).ok()?))
            })
    }
}

impl<T> Clone for Linker<T> {
    fn clone(&self) -> Self {
        Self {
            engine: self.engine.clone(),
            definitions: self.definitions.clone(),
            ..*self
        }
    }
}

impl<T> fmt::Debug for Linker<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = self.definitions.iter().map(|entry| (entry.0, entry.1));
        f.debug_set().entries(names).finish()
    }
}
