//! Preview 1's flags and records, and how those of the snapshot before it differ.

use bitflags::{Flags, bitflags};
use breakeven_sys::io::fs::SeekFrom;

use crate::host::{Clock, Errno, FileType, NewTime};

bitflags! {
    #[derive(Debug, Clone, Copy, PartialEq, Eq)]
    pub(crate) struct Rights: u64 {
        const FD_DATASYNC = 1 << 0;
        const FD_READ = 1 << 1;
        const FD_SEEK = 1 << 2;
        const FD_FDSTAT_SET_FLAGS = 1 << 3;
        const FD_SYNC = 1 << 4;
        const FD_TELL = 1 << 5;
        const FD_WRITE = 1 << 6;
        const FD_ADVISE = 1 << 7;
        const FD_ALLOCATE = 1 << 8;
        const PATH_CREATE_DIRECTORY = 1 << 9;
        const PATH_CREATE_FILE = 1 << 10;
        const PATH_LINK_SOURCE = 1 << 11;
        const PATH_LINK_TARGET = 1 << 12;
        const PATH_OPEN = 1 << 13;
        const FD_READDIR = 1 << 14;
        const PATH_READLINK = 1 << 15;
        const PATH_RENAME_SOURCE = 1 << 16;
        const PATH_RENAME_TARGET = 1 << 17;
        const PATH_FILESTAT_GET = 1 << 18;
        const PATH_FILESTAT_SET_SIZE = 1 << 19;
        const PATH_FILESTAT_SET_TIMES = 1 << 20;
        const FD_FILESTAT_GET = 1 << 21;
        const FD_FILESTAT_SET_SIZE = 1 << 22;
        const FD_FILESTAT_SET_TIMES = 1 << 23;
        const PATH_SYMLINK = 1 << 24;
        const PATH_REMOVE_DIRECTORY = 1 << 25;
        const PATH_UNLINK_FILE = 1 << 26;
        const POLL_FD_READWRITE = 1 << 27;
        const SOCK_SHUTDOWN = 1 << 28;
        const SOCK_ACCEPT = 1 << 29;
    }

    #[derive(Debug, Clone, Copy, PartialEq, Eq)]
    pub(crate) struct FdFlags: u32 {
        const APPEND = 1 << 0;
        const DSYNC = 1 << 1;
        const NONBLOCK = 1 << 2;
        const RSYNC = 1 << 3;
        const SYNC = 1 << 4;
    }

    #[derive(Clone, Copy)]
    pub(crate) struct OpenFlags: u32 {
        const CREAT = 1 << 0;
        const DIRECTORY = 1 << 1;
        const EXCL = 1 << 2;
        const TRUNC = 1 << 3;
    }

    #[derive(Clone, Copy)]
    pub(crate) struct LookupFlags: u32 {
        const SYMLINK_FOLLOW = 1 << 0;
    }

    #[derive(Clone, Copy)]
    pub(crate) struct RecvFlags: u32 {
        const PEEK = 1 << 0;
        const WAITALL = 1 << 1;
    }
}

/// Unites rights in a constant.
macro_rules! rights {
    ($($right:ident)|*) => { Rights::empty()$(.union(Rights::$right))* };
}

impl Rights {
    /// What applies to anything that is read or written in sequence.
    pub const STREAM: Self =
        rights!(FD_READ | FD_WRITE | FD_FDSTAT_SET_FLAGS | FD_FILESTAT_GET | POLL_FD_READWRITE);
    pub const SOCKET: Self = rights!(STREAM | SOCK_SHUTDOWN | SOCK_ACCEPT);
    /// What only a file opened for writing allows.
    pub const CHANGE_FILE: Self = rights!(FD_WRITE | FD_ALLOCATE | FD_FILESTAT_SET_SIZE);
    /// Everything that changes a folder. A link's source counts, since the new name could be
    /// written to.
    pub const CHANGE_DIRECTORY: Self = rights!(
        PATH_CREATE_DIRECTORY
            | PATH_CREATE_FILE
            | PATH_LINK_SOURCE
            | PATH_LINK_TARGET
            | PATH_RENAME_SOURCE
            | PATH_RENAME_TARGET
            | PATH_FILESTAT_SET_SIZE
            | PATH_FILESTAT_SET_TIMES
            | PATH_SYMLINK
            | PATH_REMOVE_DIRECTORY
            | PATH_UNLINK_FILE
            | FD_FILESTAT_SET_TIMES
    );
    pub const FILE: Self = rights!(
        STREAM
            | CHANGE_FILE
            | FD_DATASYNC
            | FD_SYNC
            | FD_SEEK
            | FD_TELL
            | FD_ADVISE
            | FD_FILESTAT_SET_TIMES
    );
    pub const DIRECTORY: Self = rights!(
        CHANGE_DIRECTORY
            | PATH_OPEN
            | FD_READDIR
            | PATH_READLINK
            | PATH_FILESTAT_GET
            | FD_FILESTAT_GET
            | FD_FDSTAT_SET_FLAGS
            | FD_DATASYNC
            | FD_SYNC
    );
}

/// Reads a flags argument, refusing bits that preview 1 does not define.
pub(crate) fn flags<F: Flags>(bits: F::Bits) -> Result<F, Errno> {
    F::from_bits(bits).ok_or(Errno::Inval)
}

#[inline]
pub(crate) fn filetype(filetype: FileType) -> u64 {
    match filetype {
        FileType::Fifo | FileType::Unknown => 0,
        FileType::BlockDevice => 1,
        FileType::CharacterDevice => 2,
        FileType::Directory => 3,
        FileType::RegularFile => 4,
        FileType::Socket => 6,
        FileType::Symlink => 7,
    }
}

pub(crate) fn clock(id: u32) -> Result<Clock, Errno> {
    match id {
        0 => Ok(Clock::Wall),
        1 => Ok(Clock::Monotonic),
        2 => Ok(Clock::ProcessCpu),
        3 => Ok(Clock::ThreadCpu),
        _ => Err(Errno::Inval),
    }
}

/// The access and modification times that a `set_times` call asks for.
pub(crate) fn new_times(atim: u64, mtim: u64, fst_flags: u32) -> Result<[NewTime; 2], Errno> {
    // Each time has two bits: "set to the argument" and "set to now".
    let time = |bits, nanoseconds| match bits {
        0 => Ok(NewTime::Keep),
        1 => Ok(NewTime::At(nanoseconds)),
        2 => Ok(NewTime::Now),
        _ => Err(Errno::Inval),
    };
    Ok([time(fst_flags & 3, atim)?, time(fst_flags >> 2, mtim)?])
}

/// The two import modules. They differ as the methods here say, and in the `filestat` record.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Snapshot {
    /// `wasi_unstable`.
    Preview0,
    Preview1,
}

impl Snapshot {
    pub const ALL: [Self; 2] = [Self::Preview0, Self::Preview1];

    pub fn module(self) -> &'static str {
        match self {
            Self::Preview0 => "wasi_unstable",
            Self::Preview1 => super::MODULE,
        }
    }

    pub fn has(self, function: &str) -> bool {
        self == Self::Preview1 || function != "sock_accept"
    }

    pub fn seek_from(self, whence: u32, offset: i64) -> Result<SeekFrom, Errno> {
        match (self, whence) {
            (Self::Preview0, 2) | (Self::Preview1, 0) if offset >= 0 => {
                Ok(SeekFrom::Start(offset as u64))
            }
            (Self::Preview0, 0) | (Self::Preview1, 1) => Ok(SeekFrom::Current(offset)),
            (Self::Preview0, 1) | (Self::Preview1, 2) => Ok(SeekFrom::End(offset)),
            _ => Err(Errno::Inval),
        }
    }

    /// The word of a `subscription` record at which a clock's fields start. In the older one, an
    /// unused identifier comes before them. They take the last four.
    pub fn clock_fields(self) -> usize {
        match self {
            Self::Preview0 => 3,
            Self::Preview1 => 2,
        }
    }
}
