//! The values of `wasi:filesystem/types`.

use std::hash::{DefaultHasher, Hash, Hasher};

use breakeven_component::{ComponentType, Lift, Lower, flags};

use crate::host::{Errno, FileType, Metadata, NewTime};
use crate::p2::clocks::Datetime;
use crate::p2::link::{self, Call};

macro_rules! error_codes {
    ($($errno:ident = $wit:literal,)+) => {
        wit_enum!(ErrorCode { $($errno = $wit,)+ });

        impl From<Errno> for ErrorCode {
            fn from(errno: Errno) -> Self {
                match errno {
                    $(Errno::$errno => Self::$errno,)+
                    Errno::NotCapable => Self::Perm,
                    _ => Self::Io,
                }
            }
        }
    };
}

error_codes! {
    Acces = "access", Again = "would-block", Already = "already", BadF = "bad-descriptor", Busy = "busy",
    Deadlk = "deadlock", Dquot = "quota", Exist = "exist", FBig = "file-too-large",
    IlSeq = "illegal-byte-sequence", InProgress = "in-progress", Intr = "interrupted", Inval = "invalid",
    Io = "io", IsDir = "is-directory", Loop = "loop", MLink = "too-many-links", MsgSize = "message-size",
    NameTooLong = "name-too-long", NoDev = "no-device", NoEnt = "no-entry", NoLck = "no-lock",
    NoMem = "insufficient-memory", NoSpc = "insufficient-space", NotDir = "not-directory",
    NotEmpty = "not-empty", NotRecoverable = "not-recoverable", NotSup = "unsupported", NoTty = "no-tty",
    NxIo = "no-such-device", Overflow = "overflow", Perm = "not-permitted", Pipe = "pipe", RoFs = "read-only",
    SPipe = "invalid-seek", TxtBsy = "text-file-busy", XDev = "cross-device",
}

impl link::ErrorCode for ErrorCode {
    fn new(errno: Errno, _: &mut Call) -> link::Result<Self> {
        Ok(errno.into())
    }
}

wit_enum! {
    DescriptorType {
        Unknown = "unknown", BlockDevice = "block-device", CharacterDevice = "character-device",
        Directory = "directory", Fifo = "fifo", Symlink = "symbolic-link", RegularFile = "regular-file",
        Socket = "socket",
    }
}

impl From<FileType> for DescriptorType {
    fn from(filetype: FileType) -> Self {
        match filetype {
            FileType::BlockDevice => Self::BlockDevice,
            FileType::CharacterDevice => Self::CharacterDevice,
            FileType::Directory => Self::Directory,
            FileType::Fifo => Self::Fifo,
            FileType::Symlink => Self::Symlink,
            FileType::RegularFile => Self::RegularFile,
            FileType::Socket => Self::Socket,
            FileType::Unknown => Self::Unknown,
        }
    }
}

wit_enum! {
    Advice {
        Normal = "normal", Sequential = "sequential", Random = "random", WillNeed = "will-need",
        DontNeed = "dont-need", NoReuse = "no-reuse",
    }
}

flags! {
    DescriptorFlags {
        #[component(name = "read")] const READ;
        #[component(name = "write")] const WRITE;
        #[component(name = "file-integrity-sync")] const FILE_INTEGRITY_SYNC;
        #[component(name = "data-integrity-sync")] const DATA_INTEGRITY_SYNC;
        #[component(name = "requested-write-sync")] const REQUESTED_WRITE_SYNC;
        #[component(name = "mutate-directory")] const MUTATE_DIRECTORY;
    }
}

flags! {
    PathFlags {
        #[component(name = "symlink-follow")] const SYMLINK_FOLLOW;
    }
}

impl PathFlags {
    pub(super) fn follows(self) -> bool {
        self.contains(Self::SYMLINK_FOLLOW)
    }
}

flags! {
    OpenFlags {
        #[component(name = "create")] const CREATE;
        #[component(name = "directory")] const DIRECTORY;
        #[component(name = "exclusive")] const EXCLUSIVE;
        #[component(name = "truncate")] const TRUNCATE;
    }
}

#[derive(ComponentType, Lower)]
#[component(record)]
pub(super) struct DescriptorStat {
    #[component(name = "type")]
    filetype: DescriptorType,
    #[component(name = "link-count")]
    links: u64,
    size: u64,
    #[component(name = "data-access-timestamp")]
    accessed: Option<Datetime>,
    #[component(name = "data-modification-timestamp")]
    modified: Option<Datetime>,
    #[component(name = "status-change-timestamp")]
    changed: Option<Datetime>,
}

impl From<Metadata> for DescriptorStat {
    fn from(metadata: Metadata) -> Self {
        Self {
            filetype: metadata.filetype.into(),
            links: metadata.links,
            size: metadata.size,
            accessed: Some(Datetime::new(metadata.accessed)),
            modified: Some(Datetime::new(metadata.modified)),
            changed: Some(Datetime::new(metadata.changed)),
        }
    }
}

/// Guests take it for an inode's number, so it depends on nothing but which file it is.
#[derive(ComponentType, Lower)]
#[component(record)]
pub(super) struct MetadataHash {
    lower: u64,
    upper: u64,
}

impl From<Metadata> for MetadataHash {
    fn from(metadata: Metadata) -> Self {
        let mut hasher = DefaultHasher::new();
        let [lower, upper] = [(); 2].map(|()| {
            (metadata.device, metadata.inode).hash(&mut hasher);
            hasher.finish()
        });
        Self { lower, upper }
    }
}

#[derive(Clone, Copy, ComponentType, Lift)]
#[component(variant)]
pub(super) enum NewTimestamp {
    #[component(name = "no-change")]
    NoChange,
    #[component(name = "now")]
    Now,
    #[component(name = "timestamp")]
    Timestamp(Datetime),
}

impl NewTimestamp {
    pub fn to_host(self) -> Result<NewTime, Errno> {
        Ok(match self {
            Self::NoChange => NewTime::Keep,
            Self::Now => NewTime::Now,
            Self::Timestamp(time) => NewTime::At(time.in_nanoseconds()?),
        })
    }
}

#[derive(ComponentType, Lower)]
#[component(record)]
pub(super) struct DirectoryEntry {
    #[component(name = "type")]
    pub filetype: DescriptorType,
    pub name: String,
}
