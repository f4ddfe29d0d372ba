//! The one place where this crate vouches for its frames, so that the engine may suspend them.
//!
//! A suspended stack may be resumed by another thread. This crate's frames hold only the store and what is
//! `Send`, and an implementation of [`Lower`](crate::Lower) promises the same. The host's closures promise
//! nothing, so inside [`suspendable`] or on a fiber they are called only through [`unsuspendable`].
#![allow(unsafe_code)]

use breakeven::{Coroutine, Result, StoreContextMut};

/// Does this crate's `work` on a fiber. What it captures is in the future, which is `Send` only if that is.
pub(crate) async fn on_fiber<T, R>(
    store: StoreContextMut<'_, T>,
    work: impl FnOnce(StoreContextMut<'_, T>) -> Result<R>,
) -> Result<R> {
    // SAFETY: see above.
    unsafe { store.on_fiber(work) }.await
}

/// Does this crate's `work` in a host function, so that the guests which it calls may be suspended.
#[inline]
pub(crate) fn suspendable<T, R>(
    store: &mut StoreContextMut<'_, T>,
    work: impl FnOnce(&mut StoreContextMut<'_, T>) -> R,
) -> R {
    // SAFETY: see above.
    unsafe { store.suspendable(|mut store| work(&mut store)) }
}

/// Runs the host's `code`, whose frames stay on this thread.
#[inline]
pub(crate) fn unsuspendable<T, R>(
    store: &mut StoreContextMut<'_, T>,
    code: impl FnOnce(&mut StoreContextMut<'_, T>) -> R,
) -> R {
    store.unsuspendable(|mut store| code(&mut store))
}

/// Waits in an async call's event loop.
pub(crate) fn wait<T>(
    store: &mut StoreContextMut<'_, T>,
    future: impl Future<Output = ()> + Send + 'static,
) -> Result<()> {
    // SAFETY: only this crate's frames are on the call's fiber.
    unsafe { store.block_on(|_| Box::pin(future)) }
}

/// Waits for the future of an async host function or destructor.
pub(crate) fn block_on<T, R>(
    mut store: StoreContextMut<'_, T>,
    make: impl for<'a> FnOnce(StoreContextMut<'a, T>) -> Box<dyn Future<Output = Result<R>> + Send + 'a>,
) -> Result<R> {
    // SAFETY: only this crate's frames lie between here and the guest's.
    unsafe { store.block_on(|store| Box::into_pin(make(store))) }?
}

pub(crate) fn spawn<T>(
    store: &mut StoreContextMut<'_, T>,
    work: impl FnOnce(&mut StoreContextMut<'_, T>) -> Result<()> + Send + 'static,
) -> Coroutine {
    // SAFETY: see above.
    unsafe { store.spawn_coroutine(|mut store| work(&mut store)) }
}

/// Goes back to the resumer, from a built-in.
pub(crate) fn suspend<T>(store: &mut StoreContextMut<'_, T>) -> Result<()> {
    // SAFETY: only this crate's frames lie between here and the guest's.
    unsafe { store.suspend() }
}
