//! How operations wait.
//!
//! A guest with no deadline, called synchronously, simply blocks in the system call. For any other,
//! an operation that has to wait, or has worked for a while, notes its progress and what it waits
//! for in the [`Waiter`], and fails with [`Error::Pending`]. Its caller, who by then has borrowed
//! nothing from the store, tests the deadline, waits in its own way and repeats the operation with
//! the same waiter. Repeating it early is harmless.

use std::any::Any;
use std::mem;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use breakeven_sys::io as sys;
use breakeven_sys::io::Errno as OsErrno;
use breakeven_sys::io::event::{PollFd, PollFlags, Timespec};
use smallvec::{SmallVec, smallvec};

use super::{Bell, Errno, Error, Handle, Result};

/// The bytes that a long operation handles between two looks at the deadline: a few milliseconds
/// of the slowest, which is making random ones.
const STEP: usize = 1 << 20;
/// How soon to try again what the system has no way to wait for.
pub(crate) const RETRY: Duration = Duration::from_millis(5);

pub(super) type Few<T> = SmallVec<[T; 4]>;

/// Something to wait for: the first source to be ready or the bell to ring, or else the timeout.
#[derive(Default)]
pub(crate) struct Wait {
    pub sources: Few<(Handle, PollFlags)>,
    pub timeout: Option<Duration>,
    pub bell: Option<Arc<Bell>>,
}

impl Wait {
    pub fn on(handle: &Handle, events: PollFlags) -> Self {
        Self {
            sources: smallvec![(handle.clone(), events)],
            ..Self::default()
        }
    }

    /// Blocks for the wait, or for `limit` if that is shorter, and says what each source is ready
    /// for. A signal may cut it short.
    pub fn block(&self, limit: Duration) -> Result<Few<PollFlags>, Errno> {
        // Some hosts refuse a longer wait.
        let limit = limit.min(Duration::from_secs(86_400));
        let timeout = self.timeout.map_or(limit, |timeout| timeout.min(limit));
        let bell = self.bell.as_deref().map(Bell::handle).transpose()?;
        let bell = bell.map(|handle| (handle, PollFlags::IN));
        if self.sources.is_empty() && bell.is_none() && timeout.is_zero() {
            return Ok(Few::new());
        }
        let sources = self.sources.iter().chain(&bell);
        let mut fds: Few<_> = sources
            .map(|(fd, events)| PollFd::new(fd, *events))
            .collect();
        match sys::event::poll(&mut fds, Timespec::try_from(timeout).ok().as_ref()) {
            Ok(_) | Err(OsErrno::INTR) => Ok(fds.iter().map(PollFd::revents).collect()),
            Err(error) => Err(error.into()),
        }
    }
}

/// When a transfer of several steps is over, short of an error or the end of the stream.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Finish {
    AfterOneStep,
    AtShortStep,
    WhenComplete,
}

/// The manner in which one operation waits, and what it remembers between attempts.
pub(crate) struct Waiter {
    may_block: bool,
    step: usize,
    pending: Option<Box<Pending>>,
}

#[derive(Default)]
struct Pending {
    wait: Wait,
    moved: usize,
    state: Option<Box<dyn Any + Send>>,
}

impl Waiter {
    #[inline]
    pub fn new(may_block: bool) -> Self {
        Self {
            may_block,
            step: if may_block { usize::MAX } else { STEP },
            pending: None,
        }
    }

    /// Makes transfers go in steps even if they may block, since each step's bytes are copied.
    pub fn take_small_steps(&mut self) {
        self.step = STEP;
    }

    #[inline]
    pub fn may_block(&self) -> bool {
        self.may_block
    }

    /// Whether an earlier attempt at this operation was left pending.
    pub fn is_resumed(&self) -> bool {
        self.pending.is_some()
    }

    /// What the attempt that was just left pending waits for.
    pub fn take_wait(&mut self) -> Wait {
        mem::take(&mut self.pending.get_or_insert_default().wait)
    }

    /// Makes the attempt that was just left pending wait for a bell too.
    pub fn listen_for(&mut self, bell: &Arc<Bell>) {
        self.pending.get_or_insert_default().wait.bell = Some(Arc::clone(bell));
    }

    /// Blocks for `wait`, or leaves the operation pending on it.
    pub fn wait(&mut self, wait: Wait) -> Result {
        if self.may_block {
            wait.block(Duration::MAX)?;
            return Ok(());
        }
        self.pending.get_or_insert_default().wait = wait;
        Err(Error::Pending)
    }

    pub fn wait_for(&mut self, handle: &Handle, events: PollFlags) -> Result {
        self.wait(Wait::on(handle, events))
    }

    pub fn sleep(&mut self, time: Duration) -> Result {
        self.wait(Wait {
            timeout: Some(time),
            ..Wait::default()
        })
    }

    /// Lets the caller test the deadline and run other tasks.
    pub fn pause(&mut self) -> Result {
        self.sleep(Duration::ZERO)
    }

    /// Runs `work` on the state that the last attempt left, or else on the one that `start` makes.
    pub fn with_state<S: Any + Send, T>(
        &mut self,
        start: impl FnOnce() -> Result<S>,
        work: impl FnOnce(&mut Self, &mut S) -> Result<T>,
    ) -> Result<T> {
        let mut state = self.take_state().map_or_else(start, Ok)?;
        let result = work(self, &mut state);
        if let Err(Error::Pending) = result {
            self.keep_state(state);
        }
        result
    }

    /// Leaves something for the next attempt.
    pub fn keep_state<S: Any + Send>(&mut self, state: S) {
        self.pending.get_or_insert_default().state = Some(Box::new(state));
    }

    pub fn take_state<S: Any>(&mut self) -> Option<S> {
        Some(*self.pending.as_mut()?.state.take()?.downcast().ok()?)
    }

    /// Moves up to `total` bytes, and says how many. `step` moves what it can of a range of them.
    /// As with a system call, an error after some have moved only makes the count short.
    #[inline]
    pub fn transfer(
        &mut self,
        total: usize,
        finish: Finish,
        mut step: impl FnMut(&mut Self, Range<usize>) -> Result<usize>,
    ) -> Result<usize> {
        let mut moved = self
            .pending
            .as_ref()
            .map_or(0, |last| last.moved.min(total));
        let error = loop {
            let end = total.min(moved.saturating_add(self.step));
            let size = match step(self, moved..end) {
                Ok(size) => size,
                Err(error) => break error,
            };
            moved += size;
            let is_over = match finish {
                _ if moved == total => true,
                Finish::AfterOneStep => true,
                Finish::AtShortStep => moved < end,
                Finish::WhenComplete => size == 0,
            };
            if is_over {
                return Ok(moved);
            }
            if let Err(error) = self.pause() {
                break error;
            }
        };
        match error {
            Error::Pending => self.pending.get_or_insert_default().moved = moved,
            Error::Errno(_) if moved > 0 => return Ok(moved),
            Error::Errno(_) => {}
        }
        Err(error)
    }
}
