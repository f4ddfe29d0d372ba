//! Borrows of a store, and the methods that all of them have.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::time::Duration;

use super::{Core, Store};
use crate::{Caller, Engine, ExnRef, Result, Rooted, WorkCounts};

/// Anything that lends a store for reading: a [`Store`], a [`Caller`], or a reference to one.
pub trait AsContext {
    /// The host's data in the store.
    type Data: 'static;

    /// Borrows the store.
    fn as_context(&self) -> StoreContext<'_, Self::Data>;
}

/// Anything that lends a store for changing.
pub trait AsContextMut: AsContext {
    /// Borrows the store exclusively.
    fn as_context_mut(&mut self) -> StoreContextMut<'_, Self::Data>;
}

/// A shared borrow of a [`Store`].
pub struct StoreContext<'a, T: 'static> {
    pub(crate) core: &'a Core,
    data: PhantomData<&'a Store<T>>,
}

/// An exclusive borrow of a [`Store`].
pub struct StoreContextMut<'a, T: 'static> {
    pub(crate) core: &'a mut Core,
    data: PhantomData<&'a mut T>,
}

impl<'a, T> StoreContext<'a, T> {
    /// # Safety
    /// The store is a `Store<T>`.
    #[inline]
    pub(crate) unsafe fn new(core: &'a Core) -> Self {
        let data = PhantomData;
        Self { core, data }
    }

    /// The host's data.
    #[inline]
    pub fn data(&self) -> &'a T {
        // SAFETY: the store is a `Store<T>`, and is borrowed for `'a`.
        unsafe { &*self.core.data() }
    }

    /// The store's engine.
    pub fn engine(&self) -> &'a Engine {
        self.core.engine()
    }
}

impl<'a, T> StoreContextMut<'a, T> {
    /// # Safety
    /// The store is a `Store<T>`.
    #[inline]
    pub(crate) unsafe fn new(core: &'a mut Core) -> Self {
        let data = PhantomData;
        Self { core, data }
    }

    /// The host's data and the rest of the store, which does not lead to that data.
    #[inline]
    pub(crate) fn split(self) -> (&'a mut T, &'a Core) {
        // SAFETY: the store is a `Store<T>`, and is borrowed exclusively for `'a`.
        (unsafe { &mut *self.core.data() }, self.core)
    }
}

macro_rules! store_methods {
    ($($holder:ty),+) => {$(
        impl<T> $holder {
            /// The host's data.
            #[inline]
            pub fn data(&self) -> &T {
                self.as_context().data()
            }

            /// The host's data.
            #[inline]
            pub fn data_mut(&mut self) -> &mut T {
                self.as_context_mut().split().0
            }

            /// The store's engine.
            pub fn engine(&self) -> &Engine {
                self.as_context().engine()
            }

            /// Collects garbage now, dropping the host's values that nothing reaches.
            ///
            /// Allocation collects by itself. The argument and the `Result`, which is always `Ok`,
            /// keep the signature that other engines have.
            pub fn gc(&mut self, _why: Option<&()>) -> Result<()> {
                self.as_context_mut().core.raw.collect();
                Ok(())
            }

            /// Makes `exception` pending, and returns the error with which a host function throws it.
            pub fn throw<R>(&mut self, exception: Rooted<ExnRef>) -> Result<R> {
                Err(self.as_context_mut().core.throw(exception)?)
            }

            /// Takes the exception that a [`ThrownException`](crate::ThrownException) stands for.
            pub fn take_pending_exception(&mut self) -> Option<Rooted<ExnRef>> {
                self.as_context_mut().core.take_pending()
            }

            /// Whether there is an exception to take.
            pub fn has_pending_exception(&self) -> bool {
                self.as_context().core.state().pending.is_some()
            }

            /// The work done so far, which is 0 without
            /// [`Config::count_work`](crate::Config::count_work).
            pub fn work_counts(&self) -> WorkCounts {
                self.as_context().core.raw.counts
            }

            /// The part of guests' running time that went to lazy tables and lazy compilation, which is
            /// 0 without [`Config::time_deferred`](crate::Config::time_deferred).
            pub fn deferred_time(&self) -> Duration {
                Duration::from_nanos(self.as_context().core.raw.deferred_ns)
            }
        }
    )+};
}

store_methods!(Store<T>, StoreContextMut<'_, T>, Caller<'_, T>);

impl<T> Clone for StoreContext<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for StoreContext<'_, T> {}

impl<T> AsContext for StoreContext<'_, T> {
    type Data = T;

    #[inline]
    fn as_context(&self) -> StoreContext<'_, T> {
        *self
    }
}

impl<T> AsContext for StoreContextMut<'_, T> {
    type Data = T;

    #[inline]
    fn as_context(&self) -> StoreContext<'_, T> {
        let (core, data) = (&*self.core, PhantomData);
        StoreContext { core, data }
    }
}

impl<T> AsContextMut for StoreContextMut<'_, T> {
    #[inline]
    fn as_context_mut(&mut self) -> StoreContextMut<'_, T> {
        let (core, data) = (&mut *self.core, PhantomData);
        StoreContextMut { core, data }
    }
}

impl<C: AsContext> AsContext for &C {
    type Data = C::Data;

    #[inline]
    fn as_context(&self) -> StoreContext<'_, C::Data> {
        C::as_context(self)
    }
}

impl<C: AsContext> AsContext for &mut C {
    type Data = C::Data;

    #[inline]
    fn as_context(&self) -> StoreContext<'_, C::Data> {
        C::as_context(self)
    }
}

impl<C: AsContextMut> AsContextMut for &mut C {
    #[inline]
    fn as_context_mut(&mut self) -> StoreContextMut<'_, C::Data> {
        C::as_context_mut(self)
    }
}

impl<'a, C: AsContext> From<&'a C> for StoreContext<'a, C::Data> {
    #[inline]
    fn from(holder: &'a C) -> Self {
        holder.as_context()
    }
}

impl<'a, C: AsContext> From<&'a mut C> for StoreContext<'a, C::Data> {
    #[inline]
    fn from(holder: &'a mut C) -> Self {
        C::as_context(holder)
    }
}

impl<'a, C: AsContextMut> From<&'a mut C> for StoreContextMut<'a, C::Data> {
    #[inline]
    fn from(holder: &'a mut C) -> Self {
        holder.as_context_mut()
    }
}

impl<'a, T> From<StoreContextMut<'a, T>> for StoreContext<'a, T> {
    #[inline]
    fn from(context: StoreContextMut<'a, T>) -> Self {
        let (core, data) = (&*context.core, PhantomData);
        Self { core, data }
    }
}
