//! Resolving a path beneath a folder.
//!
//! cap-std opens the folder that holds the last component, so neither `..`, an absolute path nor a
//! symlink leads out. The system is then given that one name, in calls that follow no symlink.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use breakeven_sys::io as sys;
use breakeven_sys::io::fs::AtFlags;
use cap_std::fs::Dir;

use super::{Errno, FileType, Metadata, Result};

/// Linux's limits on a path's bytes, with its NUL, and on the symlinks that one lookup follows.
const MAX_PATH: usize = 4096;
const MAX_SYMLINKS: usize = 40;

/// What a path's last component is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Last {
    Name,
    Dot,
    DotDot,
}

/// A name in a folder. For a path that ends in `.` or `..`, it is `.` in the folder so named.
pub(super) struct Place<'a> {
    root: &'a Dir,
    opened: Option<Dir>,
    /// The path before the name.
    prefix: &'a [u8],
    pub name: &'a [u8],
    pub last: Last,
    /// Whether slashes followed the name, which says that it is a folder's.
    pub slash: bool,
}

/// `bytes` as a path that is neither empty, too long nor absolute.
pub(super) fn relative_path(bytes: &[u8]) -> Result<&Path, Errno> {
    match bytes {
        [] => Err(Errno::NoEnt),
        _ if bytes.len() >= MAX_PATH => Err(Errno::NameTooLong),
        [b'/', ..] => Err(Errno::Perm),
        _ => Ok(Path::new(OsStr::from_bytes(bytes))),
    }
}

impl<'a> Place<'a> {
    /// Where `path` is or would be, without following its last component.
    pub fn locate(root: &'a Dir, path: &'a [u8]) -> Result<Self, Errno> {
        relative_path(path)?;
        let end = path
            .iter()
            .rposition(|&byte| byte != b'/')
            .map_or(0, |at| at + 1);
        let start = path[..end]
            .iter()
            .rposition(|&byte| byte == b'/')
            .map_or(0, |at| at + 1);
        let (prefix, name, last) = match &path[start..end] {
            b"." => (&path[..start], &b"."[..], Last::Dot),
            b".." => (&path[..end], &b"."[..], Last::DotDot),
            name => (&path[..start], name, Last::Name),
        };
        let open = || root.open_dir(OsStr::from_bytes(prefix));
        Ok(Self {
            root,
            opened: (!prefix.is_empty()).then(open).transpose()?,
            prefix,
            name,
            last,
            slash: end < path.len(),
        })
    }

    /// Hands `found` the thing that `path` names. A symlink at its end is followed if `follow` or a
    /// slash says so.
    pub fn resolve<T>(
        root: &Dir,
        path: &[u8],
        follow: bool,
        found: impl FnOnce(&Place, Metadata) -> Result<T, Errno>,
    ) -> Result<T, Errno> {
        let mut path = Cow::Borrowed(path);
        for _ in 0..=MAX_SYMLINKS {
            let place = Place::locate(root, &path)?;
            let metadata = place.metadata()?;
            match metadata.filetype {
                FileType::Symlink if follow || place.slash => {}
                FileType::Directory => return found(&place, metadata),
                _ if place.slash => return Err(Errno::NotDir),
                _ => return found(&place, metadata),
            }
            let slash: &[u8] = if place.slash { b"/" } else { b"" };
            path = [place.prefix, &place.read_link()?, slash].concat().into();
        }
        Err(Errno::Loop)
    }

    pub fn parent(&self) -> BorrowedFd<'_> {
        self.opened.as_ref().unwrap_or(self.root).as_fd()
    }

    pub fn metadata(&self) -> Result<Metadata, Errno> {
        Ok(sys::fs::statat(self.parent(), self.name, AtFlags::SYMLINK_NOFOLLOW)?.into())
    }

    /// The symlink's target. An absolute one would tell of the host's folders, and is refused.
    pub fn read_link(&self) -> Result<Vec<u8>, Errno> {
        let target = sys::fs::readlinkat(self.parent(), self.name, Vec::new())?.into_bytes();
        relative_path(&target)?;
        Ok(target)
    }

    /// Fails unless something other than a folder could be made here.
    pub fn allow_new_file(&self) -> Result<(), Errno> {
        if self.slash {
            self.metadata()?;
            return Err(Errno::Exist);
        }
        Ok(())
    }
}
