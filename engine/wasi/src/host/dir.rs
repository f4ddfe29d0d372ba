//! Folders, and the operations that name a path in one. Within the folder, each has the effect and
//! the error that Linux gives it.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

use breakeven_sys::io as sys;
use breakeven_sys::io::fs::{AtFlags, Mode, OFlags};
use cap_fs_ext::{FollowSymlinks, OpenOptionsFollowExt};
use cap_std::fs::OpenOptionsExt;

use super::listing::{Budget, Entry, Listing};
use super::metadata::timestamps;
use super::place::{Last, Place, relative_path};
use super::{Errno, File, FileType, Metadata, NewTime, RETRY, Resource, Result, Waiter};

/// What a guest may do in a folder that it is given.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// List, inspect and read.
    ReadOnly,
    /// Also create, change, rename and remove.
    ReadWrite,
}

impl Access {
    #[inline]
    pub(super) fn allow_change(self) -> Result<(), Errno> {
        match self {
            Self::ReadOnly => Err(Errno::NotCapable),
            Self::ReadWrite => Ok(()),
        }
    }
}

/// The flags of `open`.
#[derive(Clone, Copy)]
pub(crate) struct OpenOptions {
    pub read: bool,
    pub write: bool,
    pub follow: bool,
    pub create: bool,
    pub exclusive: bool,
    pub truncate: bool,
    pub directory: bool,
    pub append: bool,
    pub nonblocking: bool,
    pub sync: bool,
}

impl OpenOptions {
    /// Whether the system's descriptor is writable. cap-std insists on it for more than `write`.
    fn host_writes(&self) -> bool {
        self.write || self.truncate || self.create && self.exclusive
    }

    fn to_host(self, nonblocking: bool) -> cap_std::fs::OpenOptions {
        let mut flags = OFlags::NOCTTY;
        flags.set(OFlags::CREATE, self.create);
        flags.set(OFlags::APPEND, self.append);
        flags.set(OFlags::SYNC, self.sync);
        flags.set(OFlags::NONBLOCK, nonblocking);
        flags.set(OFlags::DIRECTORY, self.directory && !self.follow);
        let mut options = cap_std::fs::OpenOptions::new();
        options
            .read(self.read || !self.write)
            .write(self.host_writes())
            .create_new(self.create && self.exclusive)
            .truncate(self.truncate)
            .follow(FollowSymlinks::follow(self.follow))
            .custom_flags(flags.bits() as i32);
        options
    }
}

/// A descriptor for the same folder that can be listed. On a Linux without `openat2`, cap-std opens a path
/// that ends in a slash with `O_PATH`, which cannot.
fn listable(dir: OwnedFd) -> Result<OwnedFd, Errno> {
    if sys::fs::tell(&dir).is_ok() {
        return Ok(dir);
    }
    Ok(cap_std::fs::Dir::from(dir).open(".")?.into())
}

pub(crate) struct Dir {
    dir: cap_std::fs::Dir,
    pub(super) access: Access,
    /// Shared with every folder that is opened from the same grant.
    budget: Budget,
    listing: Option<Box<Listing>>,
}

impl Dir {
    /// Opens one of the host's folders, to be given to a guest.
    pub fn grant(path: &Path, access: Access) -> std::io::Result<Self> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let fd = sys::fs::open(path, flags, Mode::empty())?;
        Ok(Self::new(fd, access, Budget::default()))
    }

    fn new(fd: OwnedFd, access: Access, budget: Budget) -> Self {
        Self {
            dir: fd.into(),
            access,
            budget,
            listing: None,
        }
    }

    pub fn open(&self, path: &[u8], how: OpenOptions, waiter: &mut Waiter) -> Result<Resource> {
        if how.write || how.create || how.truncate {
            self.access.allow_change()?;
        }
        if how.directory && (how.create || how.exclusive || how.truncate) {
            return Err(Errno::Inval.into());
        }
        let (fd, filetype) = if how.nonblocking || waiter.may_block() {
            self.open_fd(path, how, how.nonblocking)?
        } else {
            self.open_without_blocking(path, how, waiter)?
        };
        Ok(match filetype {
            FileType::Directory => {
                Resource::Dir(Self::new(listable(fd)?, self.access, self.budget.clone()))
            }
            _ => Resource::File(File::new(fd, filetype, how.nonblocking, self.access)),
        })
    }

    fn open_fd(
        &self,
        path: &[u8],
        how: OpenOptions,
        nonblocking: bool,
    ) -> Result<(OwnedFd, FileType), Errno> {
        let (path, options) = (relative_path(path)?, how.to_host(nonblocking));
        if how.directory {
            // Where cap-std follows symlinks itself, it heeds a final slash but not `O_DIRECTORY`.
            let path = if how.follow { &path.join("") } else { path };
            return Ok((
                self.dir.open_with(path, &options)?.into(),
                FileType::Directory,
            ));
        }
        let fd = OwnedFd::from(self.dir.open_with(path, &options)?);
        let filetype = Metadata::of(fd.as_fd())?.filetype;
        Ok((fd, filetype))
    }

    /// Waits as a blocking `open` does: for a FIFO's other end, or for a lease to be given up.
    fn open_without_blocking(
        &self,
        path: &[u8],
        how: OpenOptions,
        waiter: &mut Waiter,
    ) -> Result<(OwnedFd, FileType)> {
        let is_fifo = |metadata: Metadata| metadata.filetype == FileType::Fifo;
        waiter.with_state(
            || Ok(None::<OwnedFd>),
            |waiter, unpaired| loop {
                let opened = match unpaired.take() {
                    Some(fd) => Ok((fd, FileType::Fifo)),
                    None => self.open_fd(path, how, true),
                };
                match opened {
                    Ok((fd, FileType::Fifo))
                        if !how.host_writes() && !sys::fifo_met_writer(fd.as_fd()) =>
                    {
                        *unpaired = Some(fd);
                    }
                    Err(Errno::NxIo) if self.metadata(path, how.follow).is_ok_and(is_fifo) => {}
                    Err(Errno::Again) => {}
                    opened => return Ok(opened?),
                }
                waiter.sleep(RETRY)?;
            },
        )
    }

    /// Starts listing the folder afresh.
    pub fn rewind(&mut self) {
        self.listing = None;
    }

    /// Hands `take` the entries from number `first` on, `.` and `..` being 0 and 1, for as long as
    /// it wants more. Nothing is pending once it has had one.
    pub fn list(
        &mut self,
        first: u64,
        waiter: &mut Waiter,
        take: impl FnMut(u64, Entry) -> bool,
    ) -> Result {
        let listing = match &mut self.listing {
            Some(listing) => listing,
            none => none.insert(Box::new(Listing::start(self.dir.as_fd(), &self.budget)?)),
        };
        listing.read(self.dir.as_fd(), first, waiter, take)
    }

    pub fn metadata(&self, path: &[u8], follow: bool) -> Result<Metadata, Errno> {
        // For a path of several names, this is one lookup where a `Place` takes two.
        if let Some(flags) = sys::OPEN_TO_INSPECT
            && path.contains(&b'/')
        {
            let mut options = cap_std::fs::OpenOptions::new();
            options
                .read(true)
                .follow(FollowSymlinks::follow(follow))
                .custom_flags(flags.bits() as i32);
            return Metadata::of(self.dir.open_with(relative_path(path)?, &options)?.as_fd());
        }
        Place::resolve(&self.dir, path, follow, |_, metadata| Ok(metadata))
    }

    /// Opens nothing, so it neither waits on a FIFO nor needs the permission to read.
    pub fn set_times(&self, path: &[u8], follow: bool, times: [NewTime; 2]) -> Result<(), Errno> {
        self.access.allow_change()?;
        Place::resolve(&self.dir, path, follow, |place, _| {
            let (times, flags) = (timestamps(times), AtFlags::SYMLINK_NOFOLLOW);
            Ok(sys::fs::utimensat(
                place.parent(),
                place.name,
                &times,
                flags,
            )?)
        })
    }

    pub fn read_link(&self, path: &[u8]) -> Result<Vec<u8>, Errno> {
        if path.ends_with(b"/") {
            return self.metadata(path, true).and(Err(Errno::Inval));
        }
        Place::locate(&self.dir, path)?.read_link()
    }

    pub fn create_dir(&self, path: &[u8]) -> Result<(), Errno> {
        let place = self.locate_to_change(path)?;
        Ok(sys::fs::mkdirat(
            place.parent(),
            place.name,
            Mode::from_raw_mode(0o777),
        )?)
    }

    pub fn remove_dir(&self, path: &[u8]) -> Result<(), Errno> {
        let place = self.locate_to_change(path)?;
        match place.last {
            Last::Name => Ok(sys::fs::unlinkat(
                place.parent(),
                place.name,
                AtFlags::REMOVEDIR,
            )?),
            Last::Dot => Err(Errno::Inval),
            Last::DotDot => Err(Errno::NotEmpty),
        }
    }

    pub fn remove_file(&self, path: &[u8]) -> Result<(), Errno> {
        let place = self.locate_to_change(path)?;
        if place.slash {
            return Err(match place.metadata()?.filetype {
                FileType::Directory => Errno::IsDir,
                _ => Errno::NotDir,
            });
        }
        Ok(sys::fs::unlinkat(
            place.parent(),
            place.name,
            AtFlags::empty(),
        )?)
    }

    pub fn rename(&self, from: &[u8], to_dir: &Self, to: &[u8]) -> Result<(), Errno> {
        let (from, to) = (self.locate_to_change(from)?, to_dir.locate_to_change(to)?);
        if from.last != Last::Name || to.last != Last::Name {
            return Err(Errno::Busy);
        }
        let (old, new) = ((from.parent(), from.name), (to.parent(), to.name));
        if from.slash || to.slash {
            return Ok(sys::rename_dir(old, new)?);
        }
        Ok(sys::fs::renameat(old.0, old.1, new.0, new.1)?)
    }

    pub fn link(&self, from: &[u8], follow: bool, to_dir: &Self, to: &[u8]) -> Result<(), Errno> {
        // The file could be written to under its new name.
        self.access.allow_change()?;
        Place::resolve(&self.dir, from, follow, |from, _| {
            let (to, flags) = (to_dir.locate_to_change(to)?, AtFlags::empty());
            to.allow_new_file()?;
            Ok(sys::fs::linkat(
                from.parent(),
                from.name,
                to.parent(),
                to.name,
                flags,
            )?)
        })
    }

    pub fn symlink(&self, target: &[u8], path: &[u8]) -> Result<(), Errno> {
        relative_path(target)?;
        let place = self.locate_to_change(path)?;
        place.allow_new_file()?;
        Ok(sys::fs::symlinkat(target, place.parent(), place.name)?)
    }

    fn locate_to_change<'a>(&'a self, path: &'a [u8]) -> Result<Place<'a>, Errno> {
        self.access.allow_change()?;
        Place::locate(&self.dir, path)
    }
}

impl AsFd for Dir {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.dir.as_fd()
    }
}
