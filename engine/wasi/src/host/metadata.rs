//! What the file system records of a file.

use std::os::fd::BorrowedFd;

use breakeven_sys::io as sys;
pub(crate) use breakeven_sys::io::fs::FileType;
use breakeven_sys::io::fs::{Stat, Timespec, Timestamps, UTIME_NOW, UTIME_OMIT};

use super::{Errno, Result};

const SECOND: u64 = 1_000_000_000;

/// A file's attributes. Times are nanoseconds since 1970.
#[derive(Clone, Copy)]
pub(crate) struct Metadata {
    pub device: u64,
    pub inode: u64,
    pub filetype: FileType,
    pub links: u64,
    pub size: u64,
    pub accessed: u64,
    pub modified: u64,
    pub changed: u64,
}

impl Metadata {
    pub(super) fn of(fd: BorrowedFd) -> Result<Self, Errno> {
        Ok(sys::fs::fstat(fd)?.into())
    }

    /// That of something which is not in the file system.
    pub(super) fn blank(filetype: FileType) -> Self {
        Self {
            device: 0,
            inode: 0,
            filetype,
            links: 0,
            size: 0,
            accessed: 0,
            modified: 0,
            changed: 0,
        }
    }
}

impl From<Stat> for Metadata {
    #[allow(clippy::unnecessary_cast, reason = "the fields' types vary by host")]
    fn from(stat: Stat) -> Self {
        Self {
            device: stat.st_dev as u64,
            inode: stat.st_ino as u64,
            filetype: FileType::from_raw_mode(stat.st_mode),
            links: stat.st_nlink as u64,
            size: stat.st_size as u64,
            accessed: nanoseconds(stat.st_atime as i64, stat.st_atime_nsec as i64),
            modified: nanoseconds(stat.st_mtime as i64, stat.st_mtime_nsec as i64),
            changed: nanoseconds(stat.st_ctime as i64, stat.st_ctime_nsec as i64),
        }
    }
}

/// A time in one number. Those before 1970 read as 0.
#[inline]
pub(super) fn nanoseconds(seconds: i64, nanoseconds: i64) -> u64 {
    let total = i128::from(seconds) * i128::from(SECOND) + i128::from(nanoseconds);
    total.clamp(0, u64::MAX.into()) as u64
}

/// What to do with one of a file's times.
#[derive(Clone, Copy)]
pub(crate) enum NewTime {
    Keep,
    /// The file system's own present, which needs only the permission to write, not ownership.
    Now,
    At(u64),
}

/// The times of access and of modification, for the system.
pub(super) fn timestamps(times: [NewTime; 2]) -> Timestamps {
    let [last_access, last_modification] = times.map(|time| {
        let (tv_sec, tv_nsec) = match time {
            NewTime::Keep => (0, UTIME_OMIT),
            NewTime::Now => (0, UTIME_NOW),
            NewTime::At(time) => ((time / SECOND) as i64, (time % SECOND) as _),
        };
        Timespec { tv_sec, tv_nsec }
    });
    Timestamps {
        last_access,
        last_modification,
    }
}
