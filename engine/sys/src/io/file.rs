//! Files on a disk.

use std::os::fd::BorrowedFd;

use rustix::fs::{FallocateFlags, OFlags, fallocate};
use rustix::io::{Errno, Result, retry_on_intr};

/// The flags, if there are any, that open any file only for `fstat`, with no effect on it.
pub const OPEN_TO_INSPECT: Option<OFlags> = cfg_select! {
    target_os = "linux" => { Some(OFlags::PATH) }
    _ => { None }
};

/// Claims space for a range of a file, which grows if need be and never shrinks.
pub fn allocate(file: BorrowedFd, offset: u64, len: u64) -> Result<()> {
    // There, rustix's `fallocate` ends by truncating the file at the range's end.
    if cfg!(target_vendor = "apple") {
        if len == 0 {
            return Err(Errno::INVAL);
        }
        if offset.saturating_add(len) <= rustix::fs::fstat(file)?.st_size as u64 {
            return Ok(());
        }
    }
    fallocate(file, FallocateFlags::empty(), offset, len)
}

/// Returns once a file or folder is on the disk: all of it, or only what reading it back needs.
pub fn sync(fd: BorrowedFd, data_only: bool) -> Result<()> {
    retry_on_intr(|| sync_once(fd, data_only))
}

#[cfg(not(target_vendor = "apple"))]
fn sync_once(fd: BorrowedFd, data_only: bool) -> Result<()> {
    if data_only {
        rustix::fs::fdatasync(fd)
    } else {
        rustix::fs::fsync(fd)
    }
}

/// XNU's `fsync` stops at the drive's cache. Some network file systems have nothing more.
#[cfg(target_vendor = "apple")]
fn sync_once(fd: BorrowedFd, _data_only: bool) -> Result<()> {
    match rustix::fs::fcntl_fullfsync(fd) {
        Err(Errno::NOTSUP | Errno::NOTTY | Errno::INVAL) => rustix::fs::fsync(fd),
        result => result,
    }
}
