//! Fibers, for layers such as the component model. The async API is the safe way to use them.
#![allow(unsafe_code)]

use std::pin::Pin;

use breakeven_runtime::stack::{self, Suspender, Task};
use breakeven_runtime::{self as rt, Cause};

use super::{AsContextMut, Core, StoreContextMut, Stored};
use crate::error::cause_to_error;
use crate::{Context, Result};

/// Work with a stack of its own, which its store owns: see [`StoreContextMut::spawn_coroutine`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Coroutine(Stored<stack::Coroutine>);

impl Core {
    /// # Safety
    /// As for [`rt::Store::suspender`].
    #[inline]
    pub(crate) unsafe fn suspender(&self) -> Result<Suspender> {
        // SAFETY: as required of the caller.
        unsafe { self.raw.suspender() }.context(
            "a synchronous call reached an async host function; use call_async or instantiate_async",
        )
    }
}

/// # Fibers
///
/// A suspended fiber may be resumed by another thread, and Rust cannot check what is on its stack. So
/// these methods require frames to be *mobile*: to hold nothing that is tied to a thread, such as an
/// `Rc`, a lock's guard or a borrow of a thread-local.
impl<T> StoreContextMut<'_, T> {
    /// # Safety
    /// A `Store<T>` owns `raw`.
    #[inline]
    pub(super) unsafe fn from_raw(raw: &mut rt::Store) -> StoreContextMut<'_, T> {
        // SAFETY: as required of the caller.
        unsafe { StoreContextMut::new(Core::from_raw(raw)) }
    }

    /// Does `work` on a fiber. It may [wait](Self::block_on), and so may the guests that it calls.
    ///
    /// # Safety
    /// The work's frames are mobile while it waits or calls a guest.
    #[inline]
    pub async unsafe fn on_fiber<R>(
        self,
        work: impl FnOnce(StoreContextMut<'_, T>) -> Result<R>,
    ) -> Result<R> {
        // SAFETY: the task hands its work the store that it was given. The future holds `self`, so it
        // may move to another thread only if the host's data may.
        let task =
            unsafe { Task::new(&mut self.core.raw, |raw: &mut _| work(Self::from_raw(raw))) };
        task.await.map_err(|fault| cause_to_error(fault.cause))?
    }

    /// Waits for a future, by suspending the enclosing async call and any coroutines in between.
    ///
    /// # Errors
    ///
    /// If there is no such call, or it is dropped.
    ///
    /// # Safety
    /// The frames from the caller up to the nearest guest's are mobile.
    #[inline]
    pub unsafe fn block_on<R>(
        &mut self,
        make: impl for<'a> FnOnce(
            StoreContextMut<'a, T>,
        ) -> Pin<Box<dyn Future<Output = R> + Send + 'a>>,
    ) -> Result<R> {
        // SAFETY: as required of the caller.
        let suspender = unsafe { self.core.suspender() }?;
        let output = suspender.block_on(|| make(self.as_context_mut()));
        output.map_err(|dropped| cause_to_error(dropped.into()))
    }

    /// Does `work`, in which a call of a guest may be suspended if the caller itself may. Otherwise a
    /// host function's synchronous call never is.
    ///
    /// # Safety
    /// The frames from such a call up to the nearest guest's are mobile.
    #[inline]
    pub unsafe fn suspendable<R>(&mut self, work: impl FnOnce(StoreContextMut<'_, T>) -> R) -> R {
        // SAFETY: as required of the caller, and the work is handed this store.
        unsafe { self.core.raw.vouching(|raw| work(Self::from_raw(raw))) }
    }

    /// Does `work` as a host function does its own: a synchronous call of a guest is never suspended. So
    /// its frames need not be mobile.
    #[inline]
    pub fn unsuspendable<R>(&mut self, work: impl FnOnce(StoreContextMut<'_, T>) -> R) -> R {
        // SAFETY: the work is handed this store.
        let work = |raw: &mut _| work(unsafe { Self::from_raw(raw) });
        self.core.raw.without_vouching(work)
    }

    /// Adds a coroutine, which starts when it is first [resumed](Self::resume).
    ///
    /// Dropping the store makes each of its suspensions fail until it ends, before the host's data is
    /// dropped. It has its own scopes of [`Rooted`](crate::Rooted) references.
    ///
    /// # Safety
    /// The work's frames are mobile while it waits, is suspended or calls a guest.
    pub unsafe fn spawn_coroutine(
        &mut self,
        work: impl FnOnce(StoreContextMut<'_, T>) -> Result<()> + Send + 'static,
    ) -> Coroutine {
        // SAFETY: as required of the caller, and a store passes itself to its coroutines.
        let coroutine = unsafe {
            self.core.raw.spawn_coroutine(Box::new(|raw| {
                work(Self::from_raw(raw)).map_err(|error| Cause::Host(Box::new(error)))
            }))
        };
        Coroutine(self.core.stored(coroutine))
    }

    /// Runs a coroutine until it is [suspended](Self::suspend) or ends, and says whether it ended. It may
    /// [wait](Self::block_on) only where a guest that was called instead [could](Self::suspendable).
    ///
    /// # Errors
    ///
    /// The error that ended it, or that it is running or has ended already. Its panic goes on from here.
    pub fn resume(&mut self, coroutine: Coroutine) -> Result<bool> {
        let coroutine = coroutine.0.get(self.core, "coroutine")?;
        self.core.raw.resume(coroutine).map_err(cause_to_error)
    }

    /// Goes back to the running coroutine's resumer, until the coroutine is resumed again.
    ///
    /// # Errors
    ///
    /// If the store is dropped instead, or if the caller is not in a coroutine that may be suspended.
    ///
    /// # Safety
    /// As for [`block_on`](Self::block_on).
    pub unsafe fn suspend(&mut self) -> Result<()> {
        // SAFETY: as required of the caller.
        unsafe { self.core.raw.suspend() }.map_err(cause_to_error)
    }
}
