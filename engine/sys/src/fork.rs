//! Keeps both sides of a `fork` working.
//!
//! A child has one thread, so whatever another thread had locked stays locked for ever. `fork`
//! therefore waits until no thread has a [`Hold`], which every [`Mutex`](crate::Mutex) takes. Shared
//! pages stay shared, so their owners compare [`Hold::generation`] before they write, and owners of
//! threads compare [`ancestors`].

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::Duration;

/// A thread is forking, or waiting to.
const FORKING: u32 = 1 << 31;
/// The handlers are not registered yet.
const UNWATCHED: u32 = 1 << 30;

/// The two flags, and below them the number of threads with a hold. This is no `RwLock`, because a
/// child cannot unlock one that other threads were queued on.
static STATE: AtomicU32 = AtomicU32::new(UNWATCHED);
static GENERATION: AtomicU64 = AtomicU64::new(0);
static ANCESTORS: AtomicU64 = AtomicU64::new(0);

thread_local! {
    /// This thread's holds.
    static DEPTH: Cell<u32> = const { Cell::new(0) };
    /// How many times `prepare` has run for this thread's fork: threads may race to register it.
    static PREPARED: Cell<u32> = const { Cell::new(0) };
}

/// While one exists, `fork` waits. Its thread must not run an embedder's code, nor wait for a thread
/// that has yet to take one.
#[must_use]
#[derive(Debug)]
pub struct Hold(PhantomData<*const ()>);

/// Puts off any `fork` until the result is dropped. Holds nest.
#[inline]
pub fn hold() -> Hold {
    if DEPTH.replace(DEPTH.get() + 1) == 0 && STATE.fetch_add(1, Acquire) >= UNWATCHED {
        wait_for_turn();
    }
    Hold(PhantomData)
}

impl Drop for Hold {
    #[inline]
    fn drop(&mut self) {
        if DEPTH.replace(DEPTH.get() - 1) == 1 {
            STATE.fetch_sub(1, Release);
        }
    }
}

/// `OnceLock::get_or_init`, which no child finds half done.
#[inline]
pub fn get_or_init<T>(cell: &OnceLock<T>, init: impl FnOnce() -> T) -> &T {
    #[cold]
    #[inline(never)]
    fn fill<T>(cell: &OnceLock<T>, init: impl FnOnce() -> T) -> &T {
        let _hold = hold();
        cell.get_or_init(init)
    }
    cell.get().unwrap_or_else(|| fill(cell, init))
}

impl Hold {
    /// A number that changes on both sides of each fork. Shared pages that were made under another
    /// number may be another process's too.
    pub fn generation(&self) -> u64 {
        GENERATION.load(Relaxed)
    }
}

/// A number that changes in the child alone. Threads that were started under another are gone.
#[inline]
pub fn ancestors() -> u64 {
    ANCESTORS.load(Relaxed)
}

#[cold]
fn wait_for_turn() {
    loop {
        if STATE.fetch_sub(1, Relaxed) & UNWATCHED != 0 {
            // SAFETY: the handlers are plain functions that touch only this module's statics.
            unsafe { libc::pthread_atfork(Some(prepare), Some(in_parent), Some(in_child)) };
            STATE.fetch_and(!UNWATCHED, Release);
        }
        wait_until(|| STATE.load(Relaxed) & FORKING == 0);
        if STATE.fetch_add(1, Acquire) < UNWATCHED {
            return;
        }
    }
}

fn wait_until(is_done: impl Fn() -> bool) {
    while !is_done() {
        std::thread::sleep(Duration::from_micros(20));
    }
}

extern "C" fn prepare() {
    if PREPARED.replace(PREPARED.get() + 1) > 0 {
        return;
    }
    // From here on this thread counts as having a hold, so other handlers may use the engine.
    let own = u32::from(DEPTH.replace(DEPTH.get() + 1) > 0);
    wait_until(|| STATE.fetch_or(FORKING, AcqRel) & FORKING == 0);
    wait_until(|| STATE.load(Acquire) % UNWATCHED == own);
    GENERATION.fetch_add(1, Relaxed);
}

/// After the last of the handlers for one fork, says whether this thread has a hold of its own.
fn finish() -> Option<bool> {
    (PREPARED.replace(PREPARED.get() - 1) == 1).then(|| DEPTH.replace(DEPTH.get() - 1) > 1)
}

extern "C" fn in_parent() {
    if finish().is_some() {
        STATE.fetch_and(!FORKING, Release);
    }
}

extern "C" fn in_child() {
    if let Some(has_hold) = finish() {
        ANCESTORS.fetch_add(1, Relaxed);
        STATE.store(has_hold.into(), Release);
    }
}
