//! A store, with one of its memories at hand.
#![allow(unsafe_code)]

use std::ptr::NonNull;

use breakeven::StoreContextMut;

use super::Options;
use crate::runtime::State;

/// A store, and the bytes of one memory for as long as nothing can have moved or grown that.
pub(crate) struct View<'a, T: 'static> {
    store: StoreContextMut<'a, T>,
    options: &'a Options,
    bytes: Option<NonNull<[u8]>>,
}

impl<'a, T> View<'a, T> {
    #[inline]
    pub fn new(store: StoreContextMut<'a, T>, options: &'a Options) -> Self {
        Self {
            store,
            options,
            bytes: None,
        }
    }

    #[inline]
    pub fn get(&mut self) -> &mut StoreContextMut<'a, T> {
        self.bytes = None;
        &mut self.store
    }

    #[inline]
    pub fn state(&mut self) -> &mut State<T> {
        State::of(&mut self.store)
    }

    #[inline(always)]
    pub fn bytes(&mut self) -> &mut [u8] {
        let mut bytes = self.bytes.unwrap_or_else(|| self.find_bytes());
        // SAFETY: the store is borrowed exclusively, and since these were found it has been used only
        // for this crate's state, which does not lead to a memory's bytes.
        unsafe { bytes.as_mut() }
    }

    #[inline]
    fn find_bytes(&mut self) -> NonNull<[u8]> {
        let bytes = self.options.bytes(&mut self.store);
        *self.bytes.insert(bytes.into())
    }
}
