//! `memory.atomic.wait` and `memory.atomic.notify`.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use breakeven_sys::Mutex;

use super::Memory;
use crate::Trap;
use crate::speculation::within;

/// How often a waiter polls.
const POLL: Duration = Duration::from_millis(5);

/// How a wait ended. The discriminant is the instruction's result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Woken {
    /// Another thread notified it.
    Notified = 0,
    /// The memory did not hold the expected value.
    Mismatch = 1,
    /// The time ran out.
    TimedOut = 2,
}

/// The waiting threads, by address and then by arrival.
#[derive(Debug, Default)]
pub(super) struct Waiters {
    queue: Mutex<BTreeMap<(u64, u64), Thread>>,
    tickets: AtomicU64,
}

impl Memory {
    fn atomic_cell(&self, address: u64, size: u64) -> Result<*mut u8, Trap> {
        if !address.is_multiple_of(size) {
            return Err(Trap::HeapMisaligned);
        }
        let range = within(address, size, self.own.size()).ok_or(Trap::MemoryOutOfBounds)?;
        Ok(self.own.base().wrapping_add(range.start))
    }

    /// Wakes up to `count` threads that wait at an address, oldest first, and says how many it woke.
    pub fn notify(&self, address: u64, count: u32) -> Result<u32, Trap> {
        self.atomic_cell(address, 4)?;
        let mut queue = self.waiters.queue.lock();
        let woken = queue
            .extract_if((address, 0)..=(address, u64::MAX), |_, _| true)
            .take(count as usize);
        Ok(woken.map(|(_, thread)| thread.unpark()).count() as u32)
    }

    /// Waits at an address if its 4 or 8 bytes hold `expected`. It calls `poll` now and then,
    /// with no lock held, and ends with any error from that.
    pub fn wait<E: From<Trap>>(
        &self,
        address: u64,
        is_64: bool,
        expected: u64,
        timeout: Option<Duration>,
        mut poll: Option<&mut dyn FnMut() -> Result<(), E>>,
    ) -> Result<Woken, E> {
        let cell = self.atomic_cell(address, if is_64 { 8 } else { 4 })?;
        if !self.ty.shared {
            return Err(Trap::AtomicWaitNonSharedMemory.into());
        }
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let mut queue = self.waiters.queue.lock();
        // SAFETY: the cell is aligned and in bounds, and a shared memory neither moves nor shrinks.
        let matches = unsafe {
            if is_64 {
                AtomicU64::from_ptr(cell.cast()).load(SeqCst) == expected
            } else {
                AtomicU32::from_ptr(cell.cast()).load(SeqCst) == expected as u32
            }
        };
        if !matches {
            return Ok(Woken::Mismatch);
        }
        let key = (address, self.waiters.tickets.fetch_add(1, SeqCst));
        queue.insert(key, this_thread());
        drop(queue);
        let outcome = loop {
            let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            if left == Some(Duration::ZERO) {
                break Ok(Woken::TimedOut);
            }
            match left.into_iter().chain(poll.is_some().then_some(POLL)).min() {
                Some(nap) => thread::park_timeout(nap),
                None => thread::park(),
            }
            if let Some(Err(error)) = poll.as_mut().map(|poll| poll()) {
                break Err(error);
            }
            // The poll may have been suspended, and resumed by another thread.
            match self.waiters.queue.lock().get_mut(&key) {
                Some(waiter) => *waiter = this_thread(),
                None => return Ok(Woken::Notified),
            }
        };
        match self.waiters.queue.lock().remove(&key) {
            Some(_) => outcome,
            None => outcome.map(|_| Woken::Notified),
        }
    }
}

/// Out of line, so that the compiler cannot keep a thread-local's address across a poll.
#[inline(never)]
fn this_thread() -> Thread {
    thread::current()
}
