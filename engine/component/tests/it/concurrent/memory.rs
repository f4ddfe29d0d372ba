//! What is cancelled or dropped frees all that it held.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::future::poll_fn;
use std::task::Poll;

use breakeven_component::{Accessor, ConcurrentStore, StreamReader};
use tokio::sync::oneshot;

use super::calls::drop_asleep;
use super::streams::{Counting, Echo};
use super::{Fixture, Host};

thread_local! {
    /// How many bytes this thread has allocated, less those that it has freed.
    static LIVE: Cell<isize> = const { Cell::new(0) };
}

struct Counted;

// SAFETY: it is the system's allocator.
unsafe impl GlobalAlloc for Counted {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LIVE.set(LIVE.get() + layout.size() as isize);
        // SAFETY: as required of the caller.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        LIVE.set(LIVE.get() - layout.size() as isize);
        // SAFETY: as required of the caller.
        unsafe { System.dealloc(address, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counted = Counted;

const ROUNDS: isize = if cfg!(debug_assertions) {
    10_000
} else {
    100_000
};

/// Fails if the rounds keep a byte each, once the guest's code has been compiled.
async fn assert_flat(mut fixture: Fixture, round: impl AsyncFn(&Accessor<Host>)) {
    let run = fixture.store.run_concurrent(async |accessor| {
        let mut live = [0; 2];
        for (live, rounds) in live.iter_mut().zip([2_000, ROUNDS]) {
            for _ in 0..rounds {
                round(accessor).await;
            }
            *live = LIVE.get();
        }
        live[1] - live[0]
    });
    let growth = run.await.unwrap();
    assert!(growth < ROUNDS, "{growth} bytes were kept");
}

#[tokio::test]
async fn memory_is_flat_over_cancelled_calls() {
    let mut fixture = Fixture::new("u8");
    let func = fixture.relay("callback");
    assert_flat(fixture, async |accessor| {
        drop_asleep(accessor, func.call_concurrent(accessor, (1,))).await;
        poll_fn(|cx| accessor.poll_no_interesting_tasks(cx)).await;
    })
    .await;
}

#[tokio::test]
async fn memory_is_flat_over_calls_that_are_cancelled_before_they_start() {
    let mut fixture = Fixture::new("u8");
    let (echo, press): (Echo<u8>, _) = (fixture.func("echo"), fixture.relay("press"));
    press.call(&mut fixture.store, (1,)).unwrap();
    assert_flat(fixture, async |accessor| {
        let (alive, has_ended) = oneshot::channel();
        let stream = accessor.with(|store| StreamReader::new(store, Counting(0, alive)));
        let mut call = Box::pin(echo.call_concurrent(accessor, (stream.unwrap(), 1)));
        assert!(poll_fn(|cx| Poll::Ready(call.as_mut().poll(cx).is_pending())).await);
        drop(call);
        assert!(has_ended.await.is_err());
    })
    .await;
}

#[tokio::test]
async fn memory_is_flat_over_streams_that_are_dropped_unread() {
    let mut fixture = Fixture::new("u8");
    let echo: Echo<u8> = fixture.func("echo");
    assert_flat(fixture, async |accessor| {
        let (alive, has_ended) = oneshot::channel();
        let stream = accessor.with(|store| StreamReader::new(store, Counting(0, alive)));
        drop(echo.call_concurrent(accessor, (stream.unwrap(), 1)).await);
        assert!(has_ended.await.is_err());
    })
    .await;
}
