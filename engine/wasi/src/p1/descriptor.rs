//! A resource with the flags and rights that preview 1 gives it.

use super::abi::{FdFlags, Rights};
use crate::I32Exit;
use crate::host::{Connection, Dir, Errno, File, Listener, Resource, Stream, Table};

/// Toolchains disagree on which rights to ask for in `path_open`, so only the wish to read or write
/// is taken from there. Every other right holds until the guest takes it away.
pub(crate) struct Descriptor {
    pub resource: Resource,
    pub(super) flags: FdFlags,
    /// What the mode that it was opened in rules out. Using one of these is `badf`, as in POSIX.
    pub(super) unopened: Rights,
    /// The rights taken from it. Using one of these is `notcapable`.
    pub(super) revoked: Rights,
    /// The rights taken from whatever is opened through it.
    pub(super) revoked_inheriting: Rights,
    /// The name by which the guest finds a folder that it was given.
    pub preopen: Option<String>,
    /// Whether a write has told the guest that nothing reads it.
    pub(super) is_broken: bool,
}

impl Descriptor {
    pub(super) fn new(resource: Resource, flags: FdFlags, revoked: Rights) -> Self {
        Self {
            resource,
            flags,
            unopened: Rights::empty(),
            revoked,
            revoked_inheriting: revoked,
            preopen: None,
            is_broken: false,
        }
    }

    pub fn given(resource: Resource) -> Self {
        Self::new(resource, FdFlags::empty(), Rights::empty())
    }

    pub fn input(stream: Stream) -> Self {
        Self {
            unopened: Rights::FD_WRITE,
            ..Self::given(Resource::Stream(stream))
        }
    }

    pub fn output(stream: Stream) -> Self {
        Self {
            unopened: Rights::FD_READ,
            ..Self::given(Resource::Stream(stream))
        }
    }

    pub fn preopen(dir: Dir, name: String) -> Self {
        Self {
            preopen: Some(name),
            ..Self::given(Resource::Dir(dir))
        }
    }

    pub fn listener(listener: Listener) -> Self {
        let mut flags = FdFlags::empty();
        flags.set(FdFlags::NONBLOCK, listener.is_nonblocking());
        Self::new(Resource::Listener(listener), flags, Rights::empty())
    }

    /// Notes that a write found nothing reading. If the guest is to exit for that, it does so the
    /// second time, having been told once. A peer that leaves a connection never ends it.
    pub fn note_broken_pipe(&mut self, exits: bool) -> Result<(), I32Exit> {
        let was_told = std::mem::replace(&mut self.is_broken, true);
        match self.resource {
            Resource::Connection(_) => Ok(()),
            _ if was_told && exits => Err(I32Exit::BROKEN_PIPE),
            _ => Ok(()),
        }
    }

    /// The base and inheriting rights that the guest is told of.
    #[inline]
    pub(super) fn rights(&self) -> (Rights, Rights) {
        let (mut base, mut inheriting) = match self.resource {
            Resource::Stream(_) => (Rights::STREAM, Rights::empty()),
            Resource::File(_) => (Rights::FILE, Rights::empty()),
            Resource::Dir(_) => (Rights::DIRECTORY, Rights::DIRECTORY | Rights::FILE),
            Resource::Listener(_) => (Rights::SOCKET, Rights::SOCKET),
            Resource::Connection(_) => (Rights::SOCKET, Rights::empty()),
        };
        if self.resource.is_read_only() {
            base -= Rights::CHANGE_DIRECTORY | Rights::CHANGE_FILE;
            // The rights to change a file stay. wasi-libc asks only for what is inherited, and
            // without them it would take a file opened for reading as one that it can write.
            inheriting -= Rights::CHANGE_DIRECTORY;
        }
        (
            base - self.unopened - self.revoked,
            inheriting - self.revoked_inheriting,
        )
    }

    #[inline]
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

impl Table<Descriptor> {
    /// The descriptor `fd`, if it may be used for `rights`.
    #[inline]
    pub(super) fn allowed(&self, fd: u32, rights: Rights) -> Result<&Descriptor, Errno> {
        let descriptor = self.get(fd)?;
        descriptor.require(rights).map(|()| descriptor)
    }

    #[inline]
    pub(super) fn allowed_mut(
        &mut self,
        fd: u32,
        rights: Rights,
    ) -> Result<&mut Descriptor, Errno> {
        let descriptor = self.get_mut(fd)?;
        descriptor.require(rights).map(|()| descriptor)
    }

    /// A file, for a call that needs positions within it.
    #[inline]
    pub(super) fn file(&self, fd: u32, rights: Rights) -> Result<&File, Errno> {
        match &self.allowed(fd, rights)?.resource {
            Resource::File(file) => Ok(file),
            Resource::Dir(_) => Err(Errno::BadF),
            _ => Err(Errno::SPipe),
        }
    }

    pub(super) fn dir(&self, fd: u32, rights: Rights) -> Result<&Dir, Errno> {
        match &self.allowed(fd, rights)?.resource {
            Resource::Dir(dir) => Ok(dir),
            _ => Err(Errno::NotDir),
        }
    }

    pub(super) fn connection(&mut self, fd: u32, rights: Rights) -> Result<&mut Connection, Errno> {
        let descriptor = self.get_mut(fd)?;
        let allowed = descriptor.require(rights);
        match &mut descriptor.resource {
            Resource::Connection(connection) => allowed.map(|()| connection),
            Resource::Listener(_) => Err(Errno::NotConn),
            _ => Err(Errno::NotSock),
        }
    }
}
