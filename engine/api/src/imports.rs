//! The matching of imports that makes an instance.
#![allow(unsafe_code)]

use std::borrow::Borrow;
use std::fmt;
use std::sync::Arc;

use breakeven_module as inner;
use breakeven_runtime as rt;
use smallvec::SmallVec;

use crate::func::Host;
use crate::store::Core;
use crate::{
    AsContextMut, Context, Engine, Error, Extern, ImportType, Instance, LinkError, LinkErrorKind,
    Module, Result, StoreContextMut,
};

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
