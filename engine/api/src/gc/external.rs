//! The host's values, as the guest holds them.

use std::any::Any;

use super::rooting::{Kind, gc_ref};
use crate::error::cause_to_error;
use crate::{AnyRef, AsContextMut, Result, Rooted, StoreContext, StoreContextMut};

gc_ref! {
    /// An `externref`: a value of the host's, which the guest can only hold and hand back.
    ExternRef: Extern
}

impl ExternRef {
    /// Puts `value` in the store. It is dropped by the first collection that finds it unreachable, or
    /// with the store.
    ///
    /// # Errors
    ///
    /// If the heap is at its limit.
    pub fn new<T: Any + Send + Sync>(
        mut store: impl AsContextMut,
        value: T,
    ) -> Result<Rooted<Self>> {
        let core = store.as_context_mut().core;
        let object = core.raw.allocate_host_data(Box::new(value));
        // SAFETY: the object is new, and any object is an `extern`.
        Ok(unsafe { core.root(object.map_err(cause_to_error)?) })
    }

    /// The meaning of `extern.convert_any`.
    pub fn convert_any(
        mut store: impl AsContextMut,
        anyref: Rooted<AnyRef>,
    ) -> Result<Rooted<Self>> {
        anyref.bits(store.as_context_mut().core)?;
        // SAFETY: `any` and `extern` have the same references.
        Ok(unsafe { anyref.cast() })
    }

    /// The host's value, or `None` if this was converted from a value of the guest's own.
    pub fn data<'a, T: 'static>(
        &self,
        store: impl Into<StoreContext<'a, T>>,
    ) -> Result<Option<&'a (dyn Any + Send + Sync)>> {
        let core = store.into().core;
        // SAFETY: a root's reference is live.
        Ok(unsafe { core.raw.heap.host_data(self.bits(core)?) })
    }

    /// Like [`data`](Self::data), for changing the value.
    pub fn data_mut<'a, T: 'static>(
        &self,
        store: impl Into<StoreContextMut<'a, T>>,
    ) -> Result<Option<&'a mut (dyn Any + Send + Sync)>> {
        let core = store.into().core;
        let bits = self.bits(core)?;
        // SAFETY: a root's reference is live.
        Ok(unsafe { core.raw.heap.host_data_mut(bits) })
    }
}
