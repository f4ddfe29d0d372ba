//! The values of `wasi:filesystem/types`.

use std::hash::{DefaultHasher, Hash, Hasher};

use breakeven_component::{ComponentType, Lift, Lower, flags};

use super::Dialect;
use crate::common::clocks::Time;
use crate::host::{Errno, Metadata, NewTime};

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
    pub(crate) fn follows(self) -> bool {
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
pub(crate) struct DescriptorStat<DescriptorType, Seconds> {
    #[component(name = "type")]
    filetype: DescriptorType,
    #[component(name = "link-count")]
    links: u64,
    size: u64,
    #[component(name = "data-access-timestamp")]
    accessed: Option<Time<Seconds>>,
    #[component(name = "data-modification-timestamp")]
    modified: Option<Time<Seconds>>,
    #[component(name = "status-change-timestamp")]
    changed: Option<Time<Seconds>>,
}

pub(crate) fn stat<D: Dialect>(
    metadata: Metadata,
) -> DescriptorStat<D::DescriptorType, D::Seconds> {
    DescriptorStat {
        filetype: metadata.filetype.into(),
        links: metadata.links,
        size: metadata.size,
        accessed: Some(Time::new(metadata.accessed)),
        modified: Some(Time::new(metadata.modified)),
        changed: Some(Time::new(metadata.changed)),
    }
}

/// Guests take it for an inode's number, so it depends on nothing but which file it is.
#[derive(ComponentType, Lower)]
#[component(record)]
pub(crate) struct MetadataHash {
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
pub(crate) enum NewTimestamp<Seconds> {
    #[component(name = "no-change")]
    NoChange,
    #[component(name = "now")]
    Now,
    #[component(name = "timestamp")]
    Timestamp(Time<Seconds>),
}

impl<Seconds: Copy + TryFrom<u64> + TryInto<u64> + Default> NewTimestamp<Seconds> {
    pub fn new_time(&self) -> Result<NewTime, Errno> {
        Ok(match self {
            Self::NoChange => NewTime::Keep,
            Self::Now => NewTime::Now,
            Self::Timestamp(time) => NewTime::At(time.in_nanoseconds()?),
        })
    }
}

#[derive(ComponentType, Lift, Lower)]
#[component(record)]
pub(crate) struct DirectoryEntry<DescriptorType> {
    #[component(name = "type")]
    pub filetype: DescriptorType,
    pub name: String,
}
