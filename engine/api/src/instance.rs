//! Instances and their exports.
#![allow(unsafe_code)]

use std::sync::Arc;

use breakeven_module::{self as inner, ExternKind};
use breakeven_runtime as rt;

use crate::error::{check_count, nearest, or_panic};
use crate::imports::{Definition, instantiate};
use crate::store::{Core, Stored};
use crate::{
    AsContext, AsContextMut, Error, Export, Extern, Func, Global, Memory, Module, ModuleExport,
    Result, SharedMemory, StoreContext, Table, Tag, TypedFunc, WasmParams, WasmResults, format_err,
};

/// An instance of a [`Module`] in a store.
#[derive(Clone, Copy, Debug)]
pub struct Instance(pub(crate) Stored);

macro_rules! getters {
    ($($get:ident $into:ident $ty:ident,)+) => {$(
        #[doc = concat!("The export called `name`, if it is a [`", stringify!($ty), "`].")]
        #[track_caller]
        pub fn $get(&self, store: impl AsContext, name: &str) -> Option<$ty> {
            self.get_export(store, name)?.$into()
        }
    )+};
}

impl Instance {
    /// Instantiates `module` and runs its start function.
    ///
    /// `imports` are in the order of [`Module::imports`]. A [`Linker`](crate::Linker) finds them by
    /// name instead.
    ///
    /// # Errors
    ///
    /// A [`LinkError`](crate::LinkError), a resource that is refused, or whatever ends a segment's
    /// initialisation or the start function. What was written to imported memories and tables until
    /// then stays written.
    pub fn new(mut store: impl AsContextMut, module: &Module, imports: &[Extern]) -> Result<Self> {
        let expected = module.imports().len();
        if let Some(missing) = module.imports().nth(imports.len()) {
            return Err(missing.unknown(""));
        }
        check_count("the module has", expected, "import", imports.len())?;
        let define = |item: &Extern| Ok(Definition::Extern(item.clone()));
        instantiate(store.as_context_mut(), module, imports.iter().map(define))
    }

    /// Its module.
    #[track_caller]
    pub fn module(&self, store: impl AsContext) -> Module {
        let core = store.as_context().core;
        Module::from_raw(core.engine(), or_panic(self.raw(core)).module.clone())
    }

    /// Its exports, in the module's order.
    #[track_caller]
    pub fn exports<'a, T: 'static>(
        &self,
        store: impl Into<StoreContext<'a, T>>,
    ) -> impl ExactSizeIterator<Item = Export<'a>> {
        let core = store.into().core;
        core.exports(or_panic(self.raw(core)))
    }

    /// The export called `name`.
    #[track_caller]
    pub fn get_export(&self, store: impl AsContext, name: &str) -> Option<Extern> {
        let core = store.as_context().core;
        core.export_named(or_panic(self.raw(core)), name)
    }

    /// The export with this key, if this is an instance of the key's module.
    #[track_caller]
    pub fn get_module_export(&self, store: impl AsContext, key: &ModuleExport) -> Option<Extern> {
        let core = store.as_context().core;
        core.export_by_key(or_panic(self.raw(core)), key)
    }

    getters! {
        get_func into_func Func,
        get_global into_global Global,
        get_table into_table Table,
        get_memory into_memory Memory,
        get_shared_memory into_shared_memory SharedMemory,
        get_tag into_tag Tag,
    }

    /// The function exported as `name`.
    ///
    /// # Errors
    ///
    /// If there is none. The message lists the functions with the nearest names.
    pub fn require_func(&self, store: impl AsContext, name: &str) -> Result<Func> {
        let core = store.as_context().core;
        let instance = self.raw(core)?;
        let func = core
            .export_named(instance, name)
            .and_then(Extern::into_func);
        func.ok_or_else(|| no_such_func(&instance.module.info, name))
    }

    /// [`require_func`](Self::require_func), and then [`Func::typed`].
    pub fn get_typed_func<Params: WasmParams, Results: WasmResults>(
        &self,
        store: impl AsContext,
        name: &str,
    ) -> Result<TypedFunc<Params, Results>> {
        let typed = self.require_func(&store, name)?.typed(&store);
        typed.map_err(|error| format_err!("the export `{name}`: {error}"))
    }

    #[inline]
    pub(crate) fn raw<'a>(&self, core: &'a Core) -> Result<&'a rt::Instance> {
        Ok(core.raw.instance(self.0.get(core, "instance")?))
    }
}

#[cold]
pub(crate) fn no_such_func(info: &inner::ModuleInfo, name: &str) -> Error {
    if let Some(export) = info.export(name) {
        return format_err!("the export `{name}` is a {}, not a function", export.kind);
    }
    let funcs = info.exports.iter().filter(|e| e.kind == ExternKind::Func);
    let names = nearest(name, funcs.map(|export| info.str(export.name)), 5);
    let names: Vec<_> = names.map(|(_, name)| format!("`{name}`")).collect();
    let hint = match names.as_slice() {
        [] => "the module exports no functions".to_owned(),
        [only] => format!("the only function is {only}"),
        _ => format!("the nearest are {}", names.join(", ")),
    };
    format_err!("no function is exported as `{name}`; {hint}")
}

/// Each `instance` here is one of this store's.
impl Core {
    #[inline]
    fn export(&self, instance: &rt::Instance, export: &inner::Export) -> Extern {
        assert!(std::ptr::eq(instance.store, &self.raw));
        // SAFETY: an instance's items are its store's.
        unsafe { Extern::lift(self, instance.item(export.kind, export.index)) }
    }

    pub(crate) fn exports<'a>(
        &'a self,
        instance: &'a rt::Instance,
    ) -> impl ExactSizeIterator<Item = Export<'a>> {
        let info = &instance.module.info;
        info.exports.iter().map(|export| Export {
            name: info.str(export.name),
            item: self.export(instance, export),
        })
    }

    pub(crate) fn export_named(&self, instance: &rt::Instance, name: &str) -> Option<Extern> {
        Some(self.export(instance, instance.module.info.export(name)?))
    }

    #[inline]
    pub(crate) fn export_by_key(
        &self,
        instance: &rt::Instance,
        key: &ModuleExport,
    ) -> Option<Extern> {
        Arc::ptr_eq(&instance.module, &key.of.raw).then(|| self.export(instance, &key.export))
    }
}
