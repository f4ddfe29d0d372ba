//! A store's ownership of its parts.
//!
//! The runtime's store is not generic. The host's `T` and this crate's own [`State`] lie in a box
//! that its `host_data` points to, so a host function, which is handed the runtime's store, reaches
//! both. Neither is borrowed while a guest runs.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::num::NonZeroU64;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{fmt, ptr};

use breakeven_runtime as rt;

use super::extension::Extensions;
use super::{AsContext, AsContextMut, StoreContext, StoreContextMut};
use crate::error::foreign;
use crate::gc::RootBook;
use crate::{Engine, Result};

/// Instances and all that they create, with the host's own data, `T`.
///
/// Nothing in a store is freed before the store is, except garbage-collected objects. So give each
/// short-lived instance a store of its own, which is cheap to make.
pub struct Store<T: 'static> {
    raw: rt::OwnedStore,
    /// Invariant, because the host functions in the store are written for exactly this `T`.
    data: PhantomData<(T, fn(T))>,
}

/// Tells a store from every other that the process ever makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct StoreId(NonZeroU64);

/// An item of one store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Stored<I = u32> {
    store: StoreId,
    item: I,
}

impl<I: Copy> Stored<I> {
    /// The item, which is some `what`, if it is in the store `core`.
    #[inline]
    pub(crate) fn get(&self, core: &Core, what: &'static str) -> Result<I> {
        if self.store == core.id() {
            Ok(self.item)
        } else {
            Err(foreign(what, "store"))
        }
    }
}

/// What this crate keeps for a store.
pub(crate) struct State {
    id: StoreId,
    engine: Engine,
    /// The exception that a [`ThrownException`](crate::ThrownException) stands for.
    pub(crate) pending: Option<rt::Root>,
    pub(crate) roots: RootBook,
    /// The most instances, memories and tables that the store may hold.
    pub(super) most: [usize; 3],
    pub(super) extensions: Extensions,
}

#[repr(C)]
struct HostData<T> {
    state: State,
    data: T,
}

/// A store without its `T`.
#[repr(transparent)]
pub(crate) struct Core {
    pub(crate) raw: rt::Store,
}

// SAFETY: a `Core` is only ever borrowed from a `Store`, whose runtime store is `Send` and `Sync` but
// for `host_data`. So is the `State` there, and the contexts that reach `T` carry its bounds.
unsafe impl Send for Core {}
// SAFETY: as above.
unsafe impl Sync for Core {}

impl Core {
    /// # Safety
    /// A [`Store`] owns `raw`.
    #[inline]
    pub(crate) unsafe fn from_raw(raw: &mut rt::Store) -> &mut Self {
        // SAFETY: the layouts are the same.
        unsafe { &mut *ptr::from_mut(raw).cast() }
    }

    #[inline]
    pub(crate) fn state(&self) -> &State {
        // SAFETY: `host_data` is a live `HostData`, which starts with the state, and which is borrowed
        // only along with the store.
        unsafe { &*self.raw.host_data.cast() }
    }

    #[inline]
    pub(crate) fn state_mut(&mut self) -> &mut State {
        // SAFETY: as in `state`.
        unsafe { &mut *self.raw.host_data.cast() }
    }

    /// The address of the host's data, which stays the same for the store's life.
    ///
    /// # Safety
    /// The store is a `Store<T>`.
    #[inline]
    pub(super) unsafe fn data<T>(&self) -> *mut T {
        // SAFETY: `Store::<T>::new` made `host_data` a `HostData<T>`.
        unsafe { &raw mut (*self.raw.host_data.cast::<HostData<T>>()).data }
    }

    #[inline]
    pub(crate) fn id(&self) -> StoreId {
        self.state().id
    }

    #[inline]
    pub(crate) fn engine(&self) -> &Engine {
        &self.state().engine
    }

    /// Marks `item` as this store's.
    #[inline]
    pub(crate) fn stored<I>(&self, item: I) -> Stored<I> {
        let store = self.id();
        Stored { store, item }
    }
}

impl<T> Store<T> {
    /// An empty store that holds `data` for the host's functions.
    pub fn new(engine: &Engine, data: T) -> Self {
        static MADE: AtomicU64 = AtomicU64::new(0);
        let state = State {
            id: StoreId(NonZeroU64::MIN.saturating_add(MADE.fetch_add(1, Relaxed))),
            engine: engine.clone(),
            pending: None,
            roots: RootBook::default(),
            most: [usize::MAX; 3],
            extensions: Extensions::default(),
        };
        let mut raw = rt::OwnedStore::new(engine.raw().clone());
        raw.host_data = Box::into_raw(Box::new(HostData { state, data })).cast();
        let data = PhantomData;
        Self { raw, data }
    }

    /// Drops the store, and returns the host's data.
    pub fn into_data(mut self) -> T {
        self.take_host_data().expect("only taken at the end").data
    }

    fn take_host_data(&mut self) -> Option<Box<HostData<T>>> {
        if self.raw.host_data.is_null() {
            return None;
        }
        self.raw.end_coroutines();
        let host_data = std::mem::replace(&mut self.raw.host_data, ptr::null_mut());
        // SAFETY: `new` leaked that box, and both callers drop the store next.
        Some(unsafe { Box::from_raw(host_data.cast()) })
    }
}

impl<T> Drop for Store<T> {
    fn drop(&mut self) {
        self.take_host_data();
    }
}

impl<T> AsContext for Store<T> {
    type Data = T;

    #[inline]
    fn as_context(&self) -> StoreContext<'_, T> {
        // SAFETY: a `Core` has the layout of the runtime's store, and this is a `Store<T>`.
        unsafe { StoreContext::new(&*ptr::from_ref::<rt::Store>(&self.raw).cast()) }
    }
}

impl<T> AsContextMut for Store<T> {
    #[inline]
    fn as_context_mut(&mut self) -> StoreContextMut<'_, T> {
        // SAFETY: this `Store<T>` owns the runtime's store.
        unsafe { StoreContextMut::new(Core::from_raw(&mut self.raw)) }
    }
}

impl<T: Default> Default for Store<T> {
    fn default() -> Self {
        Self::new(&Engine::default(), T::default())
    }
}

impl<T: fmt::Debug> fmt::Debug for Store<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let data = self.data();
        f.debug_struct("Store")
            .field("data", data)
            .finish_non_exhaustive()
    }
}
