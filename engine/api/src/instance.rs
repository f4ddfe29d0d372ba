//! Instances, and the matching of imports that makes one.
#![allow(unsafe_code)]

use std::borrow::Borrow;
use std::fmt;
use std::sync::Arc;

use breakeven_module::{self as inner, ExternKind};
use breakeven_runtime as rt;
use smallvec::SmallVec;

use crate::error::{check_count, nearest, or_panic};
use crate::func::Host;
use crate::store::{Core, Stored};
use crate::{
    AsContext, AsContextMut, Context, Engine, Error, Export, Extern, Func, Global, ImportType,
    LinkError, LinkErrorKind, Memory, Module, ModuleExport, Result, SharedMemory, StoreContextMut,
    Table, Tag, TypedFunc, WasmParams, WasmResults, format_err,
};

/// An instance of a [`Module`] in a store.
#[derive(Clone, Copy, Debug)]
pub struct Instance(Stored);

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
    /// A [`LinkError`], a resource that is refused, or whatever ends a segment's initialisation or the
    /// start function. What was written to imported memories and tables until then stays written.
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
        store: impl Into<StoreContextMut<'a, T>>,
    ) -> impl ExactSizeIterator<Item = Export<'a>> {
        let core = &*store.into().core;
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

/// Something that can satisfy an import in a `Store<T>`.
pub(crate) enum Definition<T> {
    Extern(Extern),
    Host(Host<T>),
}

impl<T> Clone for Definition<T> {
    fn clone(&self) -> Self {
        match self {
            Self::Extern(item) => Self::Extern(item.clone()),
            Self::Host(host) => Self::Host(host.clone()),
        }
    }
}

impl<T: 'static> Definition<T> {
    /// What it is in a store of its engine.
    #[inline]
    pub(crate) fn to_extern(&self, store: &mut StoreContextMut<'_, T>) -> Extern {
        match self {
            Self::Extern(item) => item.clone(),
            Self::Host(host) => host.add_to(store).into(),
        }
    }
}

impl ImportType<'_> {
    #[cold]
    pub(crate) fn unknown(&self, hint: &str) -> Error {
        let detail = format!(" of type {}{hint}", self.ty());
        self.error(LinkErrorKind::UnknownImport, detail)
    }

    /// Fails unless something of the type `actual` satisfies the import.
    #[inline]
    pub(crate) fn check(&self, engine: &Engine, actual: inner::ExternType) -> Result<()> {
        if engine.registry().extern_matches(&actual, &self.import.ty) {
            return Ok(());
        }
        let [expected, found] = [self.import.ty, actual].map(|ty| engine.registry().describe(&ty));
        let mut detail = format!(": expected {expected}, found {found}");
        if expected == found {
            detail += " of another recursion group, finality or supertype";
        }
        Err(self.error(LinkErrorKind::IncompatibleImport, detail))
    }

    fn error(&self, kind: LinkErrorKind, detail: String) -> Error {
        let (module, name) = (self.module().to_owned(), self.name().to_owned());
        Error::new(LinkError {
            kind,
            module,
            name,
            detail,
        })
    }
}

/// Instantiates `module` with a definition for each import. Any host function is for its engine.
#[inline]
pub(crate) fn instantiate<T, D: Borrow<Definition<T>>>(
    mut store: StoreContextMut<'_, T>,
    module: &Module,
    definitions: impl Iterator<Item = Result<D>>,
) -> Result<Instance> {
    let engine = module.engine();
    store.engine().check_owns(engine, "module")?;
    let mut items = SmallVec::<[rt::Extern; 32]>::new();
    for (import, definition) in module.imports().zip(definitions) {
        let item = definition?.borrow().to_extern(&mut store).lower(store.core);
        let item = item.with_context(|| format!("cannot supply {import:?}"))?;
        import.check(engine, store.core.raw.extern_type(item))?;
        items.push(item);
    }
    assert_eq!(items.len(), module.imports().len());
    // SAFETY: the module's engine, and each import's store and type, have been checked.
    unsafe { store.core.instantiate(&module.raw, &items) }
}

impl Core {
    /// # Safety
    /// As for [`rt::Store::instantiate`].
    unsafe fn instantiate(
        &mut self,
        module: &Arc<rt::Module>,
        imports: &[rt::Extern],
    ) -> Result<Instance> {
        let info = &module.info;
        let memories = info.memories.len() - info.imported.memories as usize;
        let tables = info.tables.len() - info.imported.tables as usize;
        self.check_room([1, memories, tables])?;
        // SAFETY: as required of the caller.
        let made = unsafe { self.raw.instantiate(module, imports) };
        match made.and_then(|index| self.raw.start(index).map(|()| index)) {
            Ok(index) => Ok(Instance(self.stored(index))),
            Err(fault) => Err(self.fault_to_error(fault)),
        }
    }
}

/// A module with its imports already found: see
/// [`Linker::instantiate_pre`](crate::Linker::instantiate_pre).
pub struct InstancePre<T> {
    pub(crate) module: Module,
    pub(crate) definitions: Arc<[Definition<T>]>,
}

impl<T: 'static> InstancePre<T> {
    /// The module.
    pub fn module(&self) -> &Module {
        &self.module
    }

    /// Instantiates the module and runs its start function. Errors are as for [`Instance::new`].
    pub fn instantiate(&self, mut store: impl AsContextMut<Data = T>) -> Result<Instance> {
        let definitions = self.definitions.iter().map(Ok);
        instantiate(store.as_context_mut(), &self.module, definitions)
    }
}

impl<T> Clone for InstancePre<T> {
    fn clone(&self) -> Self {
        Self {
            module: self.module.clone(),
            definitions: self.definitions.clone(),
        }
    }
}

impl<T> fmt::Debug for InstancePre<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("InstancePre").field(&self.module).finish()
    }
}
