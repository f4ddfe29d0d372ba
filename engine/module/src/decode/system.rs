//! What loading a large module asks of the system, which this crate does not call itself.

use std::sync::Arc;
use std::thread;

/// Where loading gets more threads from, and its memory backed.
pub trait System {
    /// How many threads may work at once, the caller's included.
    fn threads(&self) -> u32;

    /// Starts a detached thread, and says whether that was allowed.
    fn spawn(&self, stack_bytes: usize, work: Box<dyn FnOnce() + Send>) -> bool;

    /// Hears that some memory is about to be filled.
    fn expect_writes(&self, memory: *const [u8]);
}

/// Has up to `threads` threads, the caller's included, do `work` on a job, and gives the job back.
///
/// It waits only for those that have begun, so `work` takes pieces of the job until none is left.
pub fn share<J: Send + Sync + 'static>(
    system: &dyn System,
    threads: u32,
    job: J,
    work: impl Fn(&J) + Copy + Send + 'static,
) -> J {
    let mut job = Arc::new(job);
    for _ in 1..threads {
        let late = Arc::downgrade(&job);
        let helper = move || {
            if let Some(job) = late.upgrade() {
                work(&job);
            }
        };
        if !system.spawn(256 << 10, Box::new(helper)) {
            break;
        }
    }
    work(&job);
    loop {
        match Arc::try_unwrap(job) {
            Ok(job) => return job,
            Err(shared) => job = shared,
        }
        thread::yield_now();
    }
}
