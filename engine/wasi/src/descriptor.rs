//! The guest's file descriptors, and what stands behind each.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{IsTerminal, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::fd::{AsFd, BorrowedFd};

use cap_std::fs::Dir;

use crate::abi::{FdFlags, Filetype, Rights};
use crate::error::{Errno, Result};

pub(crate) enum Resource {
    /// One of the host's standard streams. It is shared with other processes, so the guest can
    /// neither seek in it, truncate it, change its flags nor really close it.
    Stdio(BorrowedFd<'static>),
    Reader(Box<dyn Read + Send>),
    Writer(Box<dyn Write + Send>),
    File(File, Filetype),
    Directory(Directory),
    Listener(TcpListener),
    Connection(TcpStream),
}

pub(crate) struct Directory {
    pub dir: Dir,
    /// The name by which the guest finds a folder that it was given.
    pub preopen: Option<String>,
    /// The listing that `fd_readdir`'s cookies index, taken when it last started from the top.
    pub listing: Vec<Entry>,
}

pub(crate) struct Entry {
    pub name: Box<[u8]>,
    pub inode: u64,
    pub filetype: Filetype,
}

impl Resource {
    pub fn directory(dir: File, preopen: Option<String>) -> Self {
        Self::Directory(Directory {
            dir: Dir::from_std_file(dir),
            preopen,
            listing: Vec::new(),
        })
    }

    /// The host's descriptor, unless the embedder's own reader or writer stands here.
    pub fn host_fd(&self) -> Option<BorrowedFd<'_>> {
        match self {
            Self::Stdio(fd) => Some(*fd),
            Self::Reader(_) | Self::Writer(_) => None,
            Self::File(file, _) => Some(file.as_fd()),
            Self::Directory(directory) => Some(directory.dir.as_fd()),
            Self::Listener(listener) => Some(listener.as_fd()),
            Self::Connection(stream) => Some(stream.as_fd()),
        }
    }

    pub fn filetype(&self) -> Filetype {
        match self {
            // A guest's `isatty` looks for a character device that cannot seek.
            Self::Stdio(fd) if fd.is_terminal() => Filetype::CharacterDevice,
            Self::Stdio(_) | Self::Reader(_) | Self::Writer(_) => Filetype::Unknown,
            Self::File(_, filetype) => *filetype,
            Self::Directory(_) => Filetype::Directory,
            Self::Listener(_) | Self::Connection(_) => Filetype::SocketStream,
        }
    }

    /// The rights that mean something for this kind of resource, and for what is opened from it.
    fn applicable_rights(&self) -> (Rights, Rights) {
        match self {
            Self::Stdio(_) | Self::Reader(_) | Self::Writer(_) => (Rights::STREAM, Rights::empty()),
            Self::File(..) => (Rights::FILE, Rights::empty()),
            Self::Directory(_) => (Rights::DIRECTORY, Rights::DIRECTORY | Rights::FILE),
            Self::Listener(_) => (Rights::SOCKET, Rights::SOCKET),
            Self::Connection(_) => (Rights::SOCKET, Rights::empty()),
        }
    }
}

/// Toolchains disagree on which rights to ask for in `path_open`, so only the wish to read or write
/// is taken from there. Every other right holds until the guest or the embedder takes it away.
pub(crate) struct Descriptor {
    pub resource: Resource,
    pub flags: FdFlags,
    /// What the mode that it was opened in rules out. Using one of these is `badf`, as in POSIX.
    pub unopened: Rights,
    /// The rights taken from it. Using one of these is `notcapable`.
    pub revoked: Rights,
    /// The rights taken from whatever is opened through it.
    pub revoked_inheriting: Rights,
}

impl Descriptor {
    pub fn new(resource: Resource, unopened: Rights, revoked: Rights) -> Self {
        Self {
            resource,
            flags: FdFlags::empty(),
            unopened,
            revoked,
            revoked_inheriting: revoked,
        }
    }

    /// The base and inheriting rights that the guest is told of.
    pub fn rights(&self) -> (Rights, Rights) {
        let (base, inheriting) = self.resource.applicable_rights();
        (
            base - self.unopened - self.revoked,
            inheriting - self.revoked_inheriting,
        )
    }

    fn require(&self, rights: Rights) -> Result<(), Errno> {
        if self.revoked.intersects(rights) {
            Err(Errno::NotCapable)
        } else if self.unopened.intersects(rights) {
            Err(Errno::BadF)
        } else {
            Ok(())
        }
    }
}

#[derive(Default)]
pub(crate) struct Descriptors {
    slots: Vec<Option<Descriptor>>,
    free: BinaryHeap<Reverse<u32>>,
}

impl Descriptors {
    /// Adds a descriptor under the lowest free number.
    pub fn insert(&mut self, descriptor: Descriptor) -> u32 {
        let fd = self.free.pop().map_or_else(
            || {
                self.slots.push(None);
                self.slots.len() as u32 - 1
            },
            |Reverse(fd)| fd,
        );
        self.slots[fd as usize] = Some(descriptor);
        fd
    }

    pub fn remove(&mut self, fd: u32) -> Result<Descriptor, Errno> {
        let descriptor = self
            .slots
            .get_mut(fd as usize)
            .and_then(Option::take)
            .ok_or(Errno::BadF)?;
        self.free.push(Reverse(fd));
        Ok(descriptor)
    }

    /// The descriptor `fd`, if it may be used for `rights`.
    pub fn get(&self, fd: u32, rights: Rights) -> Result<&Descriptor, Errno> {
        let descriptor = self
            .slots
            .get(fd as usize)
            .and_then(Option::as_ref)
            .ok_or(Errno::BadF)?;
        descriptor.require(rights)?;
        Ok(descriptor)
    }

    pub fn get_mut(&mut self, fd: u32, rights: Rights) -> Result<&mut Descriptor, Errno> {
        let slot = self.slots.get_mut(fd as usize);
        let descriptor = slot.and_then(Option::as_mut).ok_or(Errno::BadF)?;
        descriptor.require(rights)?;
        Ok(descriptor)
    }

    /// A file, for a call that needs positions within it.
    pub fn file(&self, fd: u32, rights: Rights) -> Result<&File, Errno> {
        match &self.get(fd, rights)?.resource {
            Resource::File(file, _) => Ok(file),
            Resource::Directory(_) => Err(Errno::BadF),
            _ => Err(Errno::SPipe),
        }
    }

    pub fn dir(&self, fd: u32, rights: Rights) -> Result<&Dir, Errno> {
        match &self.get(fd, rights)?.resource {
            Resource::Directory(directory) => Ok(&directory.dir),
            _ => Err(Errno::NotDir),
        }
    }

    pub fn connection(&self, fd: u32, rights: Rights) -> Result<&TcpStream, Errno> {
        match &self.get(fd, Rights::empty())?.resource {
            Resource::Connection(stream) => self.get(fd, rights).map(|_| stream),
            Resource::Listener(_) => Err(Errno::NotConn),
            _ => Err(Errno::NotSock),
        }
    }
}
