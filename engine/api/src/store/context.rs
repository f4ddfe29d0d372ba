//! Borrows of a store, and the methods that all of them have.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::{Core, Store};
use crate::{Caller, Engine, ExnRef, Result, Rooted, WorkCounts, ensure};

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

    /// The fuel that is left: see [`Store::get_fuel`].
    pub fn get_fuel(&self) -> Result<u64> {
        self.core.check_fuel_is_on()?;
        Ok(self.core.raw.fuel.max(0) as u64 + self.core.state().spare_fuel)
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

impl Core {
    fn check_fuel_is_on(&self) -> Result<()> {
        ensure!(
            self.raw.engine.settings.fuel,
            "this engine does not count fuel; turn on Config::consume_fuel"
        );
        Ok(())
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

            /// The fuel that is left.
            ///
            /// # Errors
            ///
            /// Without [`Config::consume_fuel`](crate::Config::consume_fuel).
            pub fn get_fuel(&self) -> Result<u64> {
                self.as_context().get_fuel()
            }

            /// Sets the fuel that is left. A guest that uses it up traps with
            /// [`Trap::OutOfFuel`](crate::Trap::OutOfFuel) at its next call or loop.
            ///
            /// Each instruction costs 1, but for `nop`, `drop`, `block`, `loop`, `try_table`, `else`,
            /// `end`, `return` and `unreachable`, which are free. Every tier charges the same.
            ///
            /// # Errors
            ///
            /// Without [`Config::consume_fuel`](crate::Config::consume_fuel).
            pub fn set_fuel(&mut self, fuel: u64) -> Result<()> {
                let core = self.as_context_mut().core;
                core.check_fuel_is_on()?;
                // Half the range leaves the tiers room to add to the count.
                let counted = fuel.min(1 << 62);
                core.raw.fuel = counted as i64;
                core.state_mut().spare_fuel = fuel - counted;
                Ok(())
            }

            /// Makes guests trap with [`Trap::Interrupt`](crate::Trap::Interrupt) after this many
            /// more calls of [`Engine::increment_epoch`].
            ///
            /// It has no effect without
            /// [`Config::epoch_interruption`](crate::Config::epoch_interruption).
            pub fn set_epoch_deadline(&mut self, ticks_beyond_current: u64) {
                let raw = &mut self.as_context_mut().core.raw;
                raw.deadline = raw.engine.epoch.load(Relaxed).saturating_add(ticks_beyond_current);
            }

            /// Does what a guest does when it tests its deadline. A host function that waits or works
            /// for long calls this now and then, and returns the error.
            ///
            /// # Errors
            ///
            /// [`Trap::Interrupt`](crate::Trap::Interrupt), if the deadline has passed.
            pub fn check_epoch_deadline(&mut self) -> Result<()> {
                let raw = &self.as_context().core.raw;
                if raw.engine.settings.epochs && raw.engine.epoch.load(Relaxed) >= raw.deadline {
                    return Err(crate::Trap::Interrupt.into());
                }
                Ok(())
            }

            /// Does nothing, since a deadline always traps. Programs for other engines call it.
            pub fn epoch_deadline_trap(&mut self) {}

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
