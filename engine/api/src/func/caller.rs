//! What a host function knows of its call.
#![allow(unsafe_code)]

use breakeven_runtime as rt;

use crate::store::Core;
use crate::{AsContext, AsContextMut, Extern, Memory, ModuleExport, StoreContext, StoreContextMut};

/// A host function's access to its store, and to the instance that called it.
///
/// Pass `&mut caller` wherever a store is wanted, also to call back into the guest. It is a
/// [scope](crate::RootScope) for the references that the host function gets and makes.
pub struct Caller<'a, T: 'static> {
    store: StoreContextMut<'a, T>,
    /// The calling instance, which the store owns, or null if the host made the call.
    instance: *const rt::Instance,
}

// SAFETY: the pointer stands for a borrow of the store, which `store` accounts for.
unsafe impl<T: Send> Send for Caller<'_, T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for Caller<'_, T> {}

impl<'a, T> Caller<'a, T> {
    /// # Safety
    /// The store is a `Store<T>` that has just called a host function.
    #[inline]
    pub(super) unsafe fn new(core: &'a mut Core) -> Self {
        let instance = core.raw.caller.cast_const();
        // SAFETY: as required of the caller.
        let store = unsafe { StoreContextMut::new(core) };
        Self { store, instance }
    }

    #[inline]
    fn instance(&self) -> Option<&rt::Instance> {
        // SAFETY: a store keeps its instances for life.
        unsafe { self.instance.as_ref() }
    }

    /// The calling instance's export called `name`. There is none if the host made the call.
    #[inline]
    pub fn get_export(&self, name: &str) -> Option<Extern> {
        if name == "memory"
            && let Some(memory) = self.memory()
        {
            return Some(memory.into());
        }
        self.store.core.export_named(self.instance()?, name)
    }

    /// The calling instance's export with this key, if it is an instance of the key's module.
    pub fn get_module_export(&self, key: &ModuleExport) -> Option<Extern> {
        self.store.core.export_by_key(self.instance()?, key)
    }

    /// The unshared memory that the calling instance exports as `memory`, found without a search.
    #[inline]
    pub fn memory(&self) -> Option<Memory> {
        let index = self.instance()?.main_memory()?;
        // SAFETY: a main memory is an unshared one of the instance's store.
        Some(unsafe { Memory::from_index(self.store.core, index) })
    }
}

impl<T> AsContext for Caller<'_, T> {
    type Data = T;

    #[inline]
    fn as_context(&self) -> StoreContext<'_, T> {
        self.store.as_context()
    }
}

impl<T> AsContextMut for Caller<'_, T> {
    #[inline]
    fn as_context_mut(&mut self) -> StoreContextMut<'_, T> {
        self.store.as_context_mut()
    }
}
