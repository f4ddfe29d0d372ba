//! A place in a store for the state of a layer above the engine, such as the component model.
#![allow(unsafe_code)]

use std::any::{Any, TypeId};

use super::{StoreContext, StoreContextMut};

/// At most one value of each type. Each has its type beside it, which spares a search a virtual call.
#[derive(Default)]
pub(crate) struct Extensions(Vec<Extension>);

type Extension = (TypeId, Box<dyn Any + Send + Sync>);

impl<'a, T> StoreContext<'a, T> {
    /// The store's own value of the type `E`, if it has [made one](StoreContextMut::extension_mut).
    #[inline]
    pub fn extension<E: Any>(&self) -> Option<&'a E> {
        let mut values = self.core.state().extensions.0.iter();
        let (_, value) = values.find(|(ty, _)| *ty == TypeId::of::<E>())?;
        // SAFETY: it has that type.
        Some(unsafe { &*(&raw const **value).cast() })
    }
}

impl<T> StoreContextMut<'_, T> {
    /// The store's own value of the type `E`, which is made on first use, and dropped with the store.
    #[inline]
    pub fn extension_mut<E: Any + Default + Send + Sync>(&mut self) -> &mut E {
        let values = &mut self.core.state_mut().extensions.0;
        let position = values.iter().position(|(ty, _)| *ty == TypeId::of::<E>());
        let position = position.unwrap_or_else(|| add::<E>(values));
        // SAFETY: it has that type.
        unsafe { &mut *(&raw mut *values[position].1).cast() }
    }
}

#[cold]
fn add<E: Any + Default + Send + Sync>(values: &mut Vec<Extension>) -> usize {
    values.push((TypeId::of::<E>(), Box::<E>::default()));
    values.len() - 1
}
