//! Preview 1's flags and records, and their counterparts on the host.

use bitflags::{Flags, bitflags};
use cap_std::fs::{Metadata, MetadataExt};
use rustix::fs::{FileType, OFlags};

use crate::error::{Errno, Result};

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

impl FdFlags {
    pub fn to_host(self) -> OFlags {
        let mut host = OFlags::empty();
        host.set(OFlags::APPEND, self.contains(Self::APPEND));
        host.set(OFlags::NONBLOCK, self.contains(Self::NONBLOCK));
        if self.intersects(Self::DSYNC | Self::RSYNC | Self::SYNC) {
            host |= OFlags::SYNC;
        }
        host
    }
}

/// Reads a flags argument, refusing bits that preview 1 does not define.
pub(crate) fn flags<F: Flags>(bits: F::Bits) -> Result<F, Errno> {
    F::from_bits(bits).ok_or(Errno::Inval)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Filetype {
    Unknown = 0,
    BlockDevice = 1,
    CharacterDevice = 2,
    Directory = 3,
    RegularFile = 4,
    SocketStream = 6,
    SymbolicLink = 7,
}

impl From<FileType> for Filetype {
    fn from(host: FileType) -> Self {
        match host {
            FileType::BlockDevice => Self::BlockDevice,
            FileType::CharacterDevice => Self::CharacterDevice,
            FileType::Directory => Self::Directory,
            FileType::RegularFile => Self::RegularFile,
            FileType::Socket => Self::SocketStream,
            FileType::Symlink => Self::SymbolicLink,
            FileType::Fifo | FileType::Unknown => Self::Unknown,
        }
    }
}

impl From<&Metadata> for Filetype {
    fn from(metadata: &Metadata) -> Self {
        FileType::from_raw_mode(metadata.mode() as rustix::fs::RawMode).into()
    }
}

/// A WASI timestamp. Times before 1970 read as 0.
pub(crate) fn timestamp(seconds: i64, nanoseconds: i64) -> u64 {
    let total = i128::from(seconds) * 1_000_000_000 + i128::from(nanoseconds);
    total.clamp(0, u64::MAX.into()) as u64
}

/// The `filestat` record, whose fields each take one 64-bit word.
pub(crate) fn filestat(metadata: &Metadata) -> [u64; 8] {
    [
        metadata.dev(),
        metadata.ino(),
        Filetype::from(metadata) as u64,
        metadata.nlink(),
        metadata.size(),
        timestamp(metadata.atime(), metadata.atime_nsec()),
        timestamp(metadata.mtime(), metadata.mtime_nsec()),
        timestamp(metadata.ctime(), metadata.ctime_nsec()),
    ]
}

/// The access and modification times that a `set_times` call asks for; `None` keeps the old one.
pub(crate) fn new_times(
    atim: u64,
    mtim: u64,
    fst_flags: u32,
) -> Result<[Option<std::time::SystemTime>; 2], Errno> {
    // Each time has two bits: "set to the argument" and "set to now".
    let time = |bits, nanoseconds| match bits {
        0 => Ok(None),
        1 => Ok(Some(
            std::time::UNIX_EPOCH + std::time::Duration::from_nanos(nanoseconds),
        )),
        2 => Ok(Some(std::time::SystemTime::now())),
        _ => Err(Errno::Inval),
    };
    Ok([time(fst_flags & 3, atim)?, time(fst_flags >> 2, mtim)?])
}
