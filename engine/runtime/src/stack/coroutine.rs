//! Fibers that a store owns, any number of which may be suspended at once.

use std::mem;

use super::fiber::{Dropped, Job, Resumer, on_this_thread};
use super::{MAX_NESTING, Stack, pool};
use crate::gc::ScopedRoots;
use crate::{Cause, Store, Trap};

/// What a coroutine does.
pub type Work = Box<dyn FnOnce(&mut Store) -> Result<(), Cause> + Send>;

/// Names one of a store's coroutines, until that ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Coroutine {
    index: usize,
    serial: u64,
}

enum Status {
    New(Work),
    Suspended(Stack),
    /// It is running or has ended.
    Away,
}

struct Entry {
    serial: u64,
    status: Status,
    /// Its scopes of roots or, while it runs, its resumer's. They do not nest with each other.
    roots: ScopedRoots,
}

/// A store's coroutines.
#[derive(Default)]
pub(crate) struct Coroutines {
    entries: Vec<Entry>,
    free: Vec<usize>,
}

impl Coroutines {
    /// The scoped roots of all the code that is not running.
    pub(crate) fn parked_roots(&mut self) -> impl Iterator<Item = &mut u32> {
        let roots = self.entries.iter_mut().flat_map(|entry| &mut entry.roots);
        roots.map(|(reference, _)| reference)
    }
}

impl Store {
    /// Adds a coroutine, which takes no stack until it is resumed.
    ///
    /// # Safety
    /// As for [`Task::new`](super::Task::new).
    #[inline]
    pub unsafe fn spawn_coroutine(&mut self, work: Work) -> Coroutine {
        let Coroutines { entries, free } = &mut self.stacks.coroutines;
        let index = free.pop().unwrap_or_else(|| {
            entries.push(Entry {
                serial: 0,
                status: Status::Away,
                roots: Vec::new(),
            });
            entries.len() - 1
        });
        let entry = &mut entries[index];
        (entry.serial, entry.status) = (entry.serial + 1, Status::New(work));
        let serial = entry.serial;
        Coroutine { index, serial }
    }

    /// Runs a coroutine until it is suspended or ends, and says whether it ended.
    ///
    /// # Errors
    ///
    /// If the work fails or cannot start, which ends it; or if the coroutine is not suspended.
    /// It may wait only where a guest that was called instead could.
    pub fn resume(&mut self, coroutine: Coroutine) -> Result<bool, Cause> {
        let depth = match self.resumer() {
            Some(Resumer::Store { depth, .. }) => depth + 1,
            _ => 1,
        };
        if depth > MAX_NESTING {
            return Err(Trap::StackOverflow.into());
        }
        let task = self.task().filter(|_| self.run.is_vouched());
        self.run_coroutine(coroutine, Resumer::Store { task, depth })
    }

    fn run_coroutine(&mut self, coroutine: Coroutine, resumer: Resumer) -> Result<bool, Cause> {
        let Coroutine { index, serial } = coroutine;
        let entry = self.stacks.coroutines.entries.get_mut(index);
        let status = entry
            .filter(|entry| entry.serial == serial)
            .map(|entry| mem::replace(&mut entry.status, Status::Away));
        let (stack, work) = match status {
            Some(Status::Suspended(fiber)) => (fiber, None),
            Some(Status::New(work)) => {
                let stack = on_this_thread(pool::take).map_err(|fault| {
                    self.stacks.coroutines.free.push(index);
                    fault.cause
                })?;
                (stack, Some(work))
            }
            Some(Status::Away) | None => {
                let message = "the coroutine is running or has ended";
                return Err(Cause::Resources(message.into()));
            }
        };
        let mut job = Job::<Work, Result<(), Cause>>::new(work);
        self.swap_scoped_roots(index);
        // SAFETY: either the job has its work, or the stack is a fiber of this store's that was started with
        // such a job and is suspended.
        let fiber = unsafe {
            if job.work.is_some() {
                stack.start(self, self.stacks.allowance, &raw mut job, resumer)
            } else {
                stack.resume(self, &raw mut job, resumer);
                stack
            }
        };
        self.swap_scoped_roots(index);

        let entry = &mut self.stacks.coroutines.entries[index];
        let Some(outcome) = job.outcome else {
            entry.status = Status::Suspended(fiber);
            return Ok(false);
        };
        entry.roots.clear();
        self.stacks.coroutines.free.push(index);
        on_this_thread(|| fiber.retire(self));
        outcome.map_err(Cause::Panic)?.map(|()| true)
    }

    fn swap_scoped_roots(&mut self, index: usize) {
        let parked = &mut self.stacks.coroutines.entries[index].roots;
        mem::swap(&mut self.roots.scoped, parked);
    }

    /// Goes back to the running coroutine's resumer, until the coroutine is resumed again.
    ///
    /// # Errors
    ///
    /// If the store is dropped instead, or if the running code is no coroutine's.
    ///
    /// # Safety
    /// As for [`Self::suspender`].
    pub unsafe fn suspend(&mut self) -> Result<(), Cause> {
        match self.resumer() {
            Some(Resumer::Store { .. }) => {}
            Some(Resumer::Drop) => return Err(Dropped.into()),
            _ => {
                return Err(Cause::Resources(
                    "no coroutine can be suspended here".into(),
                ));
            }
        }
        let stack = self.run.stack;
        // SAFETY: the thread is running on that fiber. Other code uses the store meanwhile, which the
        // compiler allows for once the pointer has escaped.
        unsafe {
            (*stack.header()).store = self;
            stack.suspend();
            match (*stack.state()).resumer {
                Resumer::Drop => Err(Dropped.into()),
                _ => Ok(()),
            }
        }
    }

    /// Drops the coroutines that have not started, and runs the suspended ones to their end with each
    /// suspension failing. Their frames may hold the host's data, so this comes before that is dropped.
    #[inline]
    pub fn end_coroutines(&mut self) {
        let mut index = 0;
        while let Some(entry) = self.stacks.coroutines.entries.get_mut(index) {
            if let (Status::Suspended(_), serial) = (&entry.status, entry.serial) {
                // Nobody is left to hear how it ends.
                let _ = self.run_coroutine(Coroutine { index, serial }, Resumer::Drop);
            } else {
                entry.status = Status::Away;
            }
            index += 1;
        }
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        // Only a coroutine that started while the others were ending is still suspended. Its frames may
        // hold pinned values, whose memory must not be reused unless they have been dropped.
        if let Status::Suspended(fiber) = mem::replace(&mut self.status, Status::Away) {
            mem::forget(fiber);
        }
    }
}
