//! Whatever is opened in a folder and is not a folder.

use std::io::{IoSlice, IoSliceMut};
use std::os::fd::{AsFd, OwnedFd};

use breakeven_sys::io as sys;
use breakeven_sys::io::fs::{OFlags, SeekFrom};
use breakeven_sys::io::{Errno as OsErrno, pread, preadv, pwrite, pwritev, retry_on_intr};

use super::{Access, Channel, Errno, FileType, Result, Waiter};

/// The bytes that are allocated between two looks at the deadline. In memory, they are zeroed.
const ALLOCATION_STEP: u64 = 16 << 20;

#[derive(Clone)]
pub(crate) struct File {
    pub(super) channel: Channel,
    pub(super) filetype: FileType,
    /// That of the folder it is in.
    pub(super) access: Access,
}

impl File {
    pub(super) fn new(fd: OwnedFd, filetype: FileType, nonblocking: bool, access: Access) -> Self {
        Self {
            channel: Channel::private(fd, filetype, nonblocking),
            filetype,
            access,
        }
    }

    pub fn seek(&self, target: SeekFrom) -> Result<u64> {
        Ok(sys::fs::seek(&self.channel, target)?)
    }

    pub fn read_at(&self, into: &mut [IoSliceMut], offset: u64) -> Result<usize> {
        Ok(retry_on_intr(|| match into {
            [] => pread(&self.channel, &mut [0_u8; 0], offset),
            [one] => pread(&self.channel, &mut **one, offset),
            _ => preadv(&self.channel, into, offset),
        })?)
    }

    pub fn write_at(&self, from: &[IoSlice], offset: u64) -> Result<usize> {
        self.change(|| match from {
            [] => pwrite(&self.channel, &[], offset),
            [one] => pwrite(&self.channel, one, offset),
            _ => pwritev(&self.channel, from, offset),
        })
    }

    pub fn set_size(&self, size: u64) -> Result {
        self.change(|| sys::fs::ftruncate(&self.channel, size))
    }

    /// Claims disk space for a range, making the file longer if need be and never shorter.
    pub fn allocate(&self, offset: u64, len: u64, waiter: &mut Waiter) -> Result {
        let (Ok(start), Ok(size)) = (i64::try_from(offset), i64::try_from(len)) else {
            return Err(Errno::Inval.into());
        };
        let end = start.checked_add(size).ok_or(Errno::FBig)? as u64;
        let allocate = |at, len| self.change(|| sys::allocate(self.channel.as_fd(), at, len));
        if waiter.may_block() || len <= ALLOCATION_STEP {
            return allocate(offset, len);
        }
        // The end comes first, so that a size which the file system refuses claims nothing.
        let start = || allocate(end - 1, 1).map(|()| offset);
        waiter.with_state(start, |waiter, at| {
            while *at < end {
                let len = ALLOCATION_STEP.min(end - *at);
                allocate(*at, len)?;
                *at += len;
                waiter.pause()?;
            }
            Ok(())
        })
    }

    pub(super) fn set_append(&self, append: bool) -> Result {
        let mut flags = sys::fs::fcntl_getfl(&self.channel)?;
        flags.set(OFlags::APPEND, append);
        Ok(sys::fs::fcntl_setfl(&self.channel, flags)?)
    }

    fn change<T>(&self, call: impl FnMut() -> Result<T, OsErrno>) -> Result<T> {
        self.access.allow_change()?;
        let (may_signal, fd) = (sys::file_size_is_limited(), self.channel.as_fd());
        Ok(sys::without_signals(may_signal, fd, || {
            retry_on_intr(call)
        })?)
    }
}
