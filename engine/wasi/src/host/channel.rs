//! Reading and writing the system's descriptors. Each transfer is one system call on the caller's
//! buffers, and for a single buffer the plain call, which costs the kernel less than the vectored
//! one. No write raises a signal in the host.

use std::io::{IoSlice, IoSliceMut};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;

use breakeven_sys::io as sys;
use breakeven_sys::io::event::PollFlags;
use breakeven_sys::io::{Errno as OsErrno, read, readv, write, writev};

use super::{Errno, FileType, Finish, Metadata, Result, Waiter};

/// One of the system's descriptors, which a wait can hold on to.
#[derive(Clone)]
pub(crate) enum Handle {
    Stdio(BorrowedFd<'static>),
    Owned(Arc<OwnedFd>),
}

impl From<OwnedFd> for Handle {
    fn from(fd: OwnedFd) -> Self {
        Self::Owned(Arc::new(fd))
    }
}

impl AsFd for Handle {
    #[inline]
    fn as_fd(&self) -> BorrowedFd<'_> {
        match self {
            Self::Stdio(fd) => *fd,
            Self::Owned(fd) => fd.as_fd(),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Read,
    Write,
}

impl Direction {
    pub(super) fn events(self) -> PollFlags {
        match self {
            Self::Read => PollFlags::IN,
            Self::Write => PollFlags::OUT,
        }
    }
}

/// How a descriptor is kept from blocking.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// It never waits for anyone.
    Disk,
    /// A FIFO, device or socket that is the guest's alone, so its flag is set to suit each call.
    Private { nonblocking: Option<bool> },
    /// Other processes may have it open, so its flags are left alone. Whether it leads to a disk is
    /// found out when that first matters.
    Shared { is_disk: Option<bool> },
}

/// A descriptor that bytes go through.
#[derive(Clone)]
pub(crate) struct Channel {
    handle: Handle,
    kind: Kind,
    /// Whether the guest wants `again` rather than a wait.
    nonblocking: bool,
    /// Whether a write could raise a signal that the host minds, once that is known.
    may_signal: Option<bool>,
}

impl Channel {
    /// A descriptor that was opened for the guest.
    pub(super) fn private(fd: OwnedFd, filetype: FileType, nonblocking: bool) -> Self {
        let (kind, may_signal) = if is_disk(filetype) {
            (Kind::Disk, Some(sys::file_size_is_limited()))
        } else {
            (Kind::Private { nonblocking: None }, None)
        };
        Self {
            handle: fd.into(),
            kind,
            nonblocking,
            may_signal,
        }
    }

    /// A descriptor that the embedder lends.
    pub fn shared(handle: Handle) -> Self {
        Self {
            handle,
            kind: Kind::Shared { is_disk: None },
            nonblocking: false,
            may_signal: None,
        }
    }

    pub(super) fn handle(&self) -> &Handle {
        &self.handle
    }

    pub(super) fn is_disk(&self) -> bool {
        self.kind == Kind::Disk
    }

    pub(super) fn set_nonblocking(&mut self, nonblocking: bool) {
        self.nonblocking = nonblocking;
    }

    /// Whether the guest expects a transfer to wait. Guests that set `nonblock` on their output
    /// often lose what `again` refuses, so writes to the embedder's descriptors always wait.
    #[inline]
    pub(super) fn waits(&self, direction: Direction) -> bool {
        !self.nonblocking
            || direction == Direction::Write && matches!(self.kind, Kind::Shared { .. })
    }

    #[inline]
    pub(super) fn finish(&self, direction: Direction) -> Finish {
        match (self.kind, direction) {
            (Kind::Disk, _) => Finish::AtShortStep,
            (_, Direction::Read) => Finish::AfterOneStep,
            (_, Direction::Write) if self.waits(direction) => Finish::WhenComplete,
            (_, Direction::Write) => Finish::AtShortStep,
        }
    }

    /// How many bytes a read would find now.
    pub(super) fn unread(&self) -> Result<u64, Errno> {
        if self.is_disk() {
            let size = Metadata::of(self.as_fd())?.size;
            return Ok(size.saturating_sub(sys::fs::tell(self)?));
        }
        Ok(sys::ioctl_fionread(self).unwrap_or(0))
    }

    #[inline]
    pub(super) fn read(&mut self, into: &mut [IoSliceMut], waiter: &mut Waiter) -> Result<usize> {
        self.when_ready(Direction::Read, waiter, |fd, careful| match into {
            // XNU refuses an empty list.
            [] => read(fd, &mut [0_u8; 0]),
            _ if careful => sys::read_without_waiting(fd, into),
            [one] => read(fd, &mut **one),
            _ => readv(fd, into),
        })
    }

    #[inline]
    pub(super) fn write(&mut self, from: &[IoSlice], waiter: &mut Waiter) -> Result<usize> {
        let may_signal = *self
            .may_signal
            .get_or_insert_with(|| !sys::sigpipe_is_ignored() || sys::file_size_is_limited());
        self.when_ready(Direction::Write, waiter, |fd, careful| {
            sys::without_signals(may_signal, fd, || match from {
                [] => write(fd, &[]),
                _ if careful => sys::write_without_waiting(fd, from),
                [one] => write(fd, one),
                _ => writev(fd, from),
            })
        })
    }

    /// Repeats `attempt` until it has a result for the guest. It is told if it must itself take
    /// care not to block.
    #[inline]
    pub(super) fn when_ready<T>(
        &mut self,
        direction: Direction,
        waiter: &mut Waiter,
        mut attempt: impl FnMut(BorrowedFd, bool) -> Result<T, OsErrno>,
    ) -> Result<T> {
        let waits = self.waits(direction);
        let careful = self.prepare(waits && waiter.may_block())?;
        loop {
            match attempt(self.handle.as_fd(), careful) {
                Err(OsErrno::INTR) => {}
                // Also when a parent process left a pipe non-blocking.
                Err(OsErrno::AGAIN) if waits => {
                    waiter.wait_for(&self.handle, direction.events())?
                }
                result => return Ok(result?),
            }
        }
    }

    /// Makes the descriptor block or not, and says whether it may block though it should not.
    #[inline]
    pub(super) fn prepare(&mut self, should_block: bool) -> Result<bool, Errno> {
        match &mut self.kind {
            Kind::Private { nonblocking } if *nonblocking != Some(!should_block) => {
                sys::ioctl_fionbio(&self.handle, !should_block)?;
                *nonblocking = Some(!should_block);
                Ok(false)
            }
            Kind::Shared { is_disk: known } if !should_block => {
                Ok(!*known.get_or_insert_with(|| {
                    Metadata::of(self.handle.as_fd()).is_ok_and(|found| is_disk(found.filetype))
                }))
            }
            _ => Ok(false),
        }
    }
}

impl AsFd for Channel {
    #[inline]
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.handle.as_fd()
    }
}

fn is_disk(filetype: FileType) -> bool {
    matches!(filetype, FileType::RegularFile | FileType::BlockDevice)
}
