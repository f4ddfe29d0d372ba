//! A place in a store for the state of a layer above the engine, such as the component model.

use std::any::Any;

use super::{StoreContext, StoreContextMut};

/// At most one value of each type.
#[derive(Default)]
pub(crate) struct Extensions(Vec<Box<dyn Any + Send + Sync>>);

impl<'a, T> StoreContext<'a, T> {
    /// The store's own value of the type `E`, if it has [made one](StoreContextMut::extension_mut).
    #[inline]
    pub fn extension<E: Any>(&self) -> Option<&'a E> {
        let mut values = self.core.state().extensions.0.iter();
        values.find_map(|value| value.downcast_ref())
    }
}

impl<T> StoreContextMut<'_, T> {
    /// The store's own value of the type `E`, which is made on first use, and dropped with the store.
    #[inline]
    pub fn extension_mut<E: Any + Default + Send + Sync>(&mut self) -> &mut E {
        let values = &mut self.core.state_mut().extensions.0;
        let position = values
            .iter()
            .position(|value| value.is::<E>())
            .unwrap_or_else(|| {
                values.push(Box::<E>::default());
                values.len() - 1
            });
        values[position].downcast_mut().expect("it has that type")
    }
}
