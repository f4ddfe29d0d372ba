//! Calls that name a path. cap-std resolves every one beneath its folder, so neither `..`, an
//! absolute path nor a symlink leads out.

use std::os::unix::ffi::OsStrExt;

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, SystemTimeSpec};
use cap_std::fs::{OpenOptions, OpenOptionsExt};
use rustix::fs::OFlags;

use super::Call;
use crate::abi::{self, FdFlags, Filetype, LookupFlags, OpenFlags, Rights};
use crate::descriptor::{Descriptor, Resource};
use crate::error::{Errno, Result};

impl Call<'_> {
    pub fn path_open(
        &mut self,
        fd: u32,
        dirflags: u32,
        path: u32,
        path_len: u32,
        oflags: u32,
        base: u64,
        _inheriting: u64,
        fdflags: u32,
        out: u32,
    ) -> Result {
        let (oflags, fdflags): (OpenFlags, FdFlags) = (abi::flags(oflags)?, abi::flags(fdflags)?);
        let wanted = Rights::from_bits_truncate(base);
        let mut needed = Rights::PATH_OPEN;
        needed.set(Rights::PATH_CREATE_FILE, oflags.contains(OpenFlags::CREAT));
        needed.set(
            Rights::PATH_FILESTAT_SET_SIZE,
            oflags.contains(OpenFlags::TRUNC),
        );
        let dir = self.ctx.descriptors.dir(fd, needed)?;
        let revoked = self.ctx.descriptors.get(fd, needed)?.revoked_inheriting;
        if (wanted & revoked).intersects(Rights::FD_READ | Rights::FD_WRITE) {
            return Err(Errno::NotCapable.into());
        }

        let write = wanted.contains(Rights::FD_WRITE);
        let read = wanted.contains(Rights::FD_READ) || !write;
        let mut options = open_options(oflags, fdflags, read, write)?;
        options.follow(FollowSymlinks::follow(follows(dirflags)?));
        let file = dir.open_with(self.memory.path(path, path_len)?, &options)?;

        let mut unopened = Rights::empty();
        let resource = match Filetype::from(&file.metadata()?) {
            Filetype::Directory => Resource::directory(file.into_std(), None),
            _ if oflags.contains(OpenFlags::DIRECTORY) => return Err(Errno::NotDir.into()),
            filetype => {
                unopened.set(Rights::FD_READ, !read);
                unopened.set(Rights::CHANGE_FILE, !write);
                Resource::File(file.into_std(), filetype)
            }
        };
        let descriptor = Descriptor {
            flags: fdflags,
            ..Descriptor::new(resource, unopened, revoked)
        };
        let opened = self.ctx.descriptors.insert(descriptor);
        self.memory.write(out, &opened.to_le_bytes())
    }

    pub fn path_create_directory(&mut self, fd: u32, path: u32, path_len: u32) -> Result {
        let dir = self
            .ctx
            .descriptors
            .dir(fd, Rights::PATH_CREATE_DIRECTORY)?;
        Ok(dir.create_dir(self.memory.path(path, path_len)?)?)
    }

    pub fn path_remove_directory(&mut self, fd: u32, path: u32, path_len: u32) -> Result {
        let dir = self
            .ctx
            .descriptors
            .dir(fd, Rights::PATH_REMOVE_DIRECTORY)?;
        let path = self.memory.path(path, path_len)?;
        // cap-std reads `name/` as `name/.`, which cannot be removed.
        let mut bytes = path.as_os_str().as_bytes();
        while let [rest @ .., b'/'] = bytes
            && !rest.is_empty()
        {
            bytes = rest;
        }
        Ok(dir.remove_dir(std::ffi::OsStr::from_bytes(bytes))?)
    }

    pub fn path_unlink_file(&mut self, fd: u32, path: u32, path_len: u32) -> Result {
        let dir = self.ctx.descriptors.dir(fd, Rights::PATH_UNLINK_FILE)?;
        Ok(dir.remove_file(self.memory.path(path, path_len)?)?)
    }

    pub fn path_filestat_get(
        &mut self,
        fd: u32,
        flags: u32,
        path: u32,
        path_len: u32,
        out: u32,
    ) -> Result {
        let dir = self.ctx.descriptors.dir(fd, Rights::PATH_FILESTAT_GET)?;
        let path = self.memory.path(path, path_len)?;
        let metadata = if follows(flags)? {
            dir.metadata(path)
        } else {
            dir.symlink_metadata(path)
        };
        self.memory.write_words(out, &abi::filestat(&metadata?))
    }

    pub fn path_filestat_set_times(
        &mut self,
        fd: u32,
        flags: u32,
        path: u32,
        path_len: u32,
        atim: u64,
        mtim: u64,
        fst_flags: u32,
    ) -> Result {
        let dir = self
            .ctx
            .descriptors
            .dir(fd, Rights::PATH_FILESTAT_SET_TIMES)?;
        let path = self.memory.path(path, path_len)?;
        let absolute = |time| SystemTimeSpec::Absolute(cap_std::time::SystemTime::from_std(time));
        let [atime, mtime] = abi::new_times(atim, mtim, fst_flags)?.map(|time| time.map(absolute));
        if follows(flags)? {
            Ok(dir.set_times(path, atime, mtime)?)
        } else {
            Ok(dir.set_symlink_times(path, atime, mtime)?)
        }
    }

    pub fn path_link(
        &mut self,
        old_fd: u32,
        old_flags: u32,
        old_path: u32,
        old_path_len: u32,
        new_fd: u32,
        new_path: u32,
        new_path_len: u32,
    ) -> Result {
        let old_dir = self.ctx.descriptors.dir(old_fd, Rights::PATH_LINK_SOURCE)?;
        let new_dir = self.ctx.descriptors.dir(new_fd, Rights::PATH_LINK_TARGET)?;
        let mut old_path = self.memory.path(old_path, old_path_len)?.to_owned();
        if follows(old_flags)? {
            old_path = old_dir.canonicalize(old_path)?;
        }
        Ok(old_dir.hard_link(old_path, new_dir, self.memory.path(new_path, new_path_len)?)?)
    }

    pub fn path_rename(
        &mut self,
        fd: u32,
        old_path: u32,
        old_path_len: u32,
        new_fd: u32,
        new_path: u32,
        new_path_len: u32,
    ) -> Result {
        let old_dir = self.ctx.descriptors.dir(fd, Rights::PATH_RENAME_SOURCE)?;
        let new_dir = self
            .ctx
            .descriptors
            .dir(new_fd, Rights::PATH_RENAME_TARGET)?;
        let old_path = self.memory.path(old_path, old_path_len)?;
        Ok(old_dir.rename(old_path, new_dir, self.memory.path(new_path, new_path_len)?)?)
    }

    pub fn path_symlink(
        &mut self,
        old_path: u32,
        old_path_len: u32,
        fd: u32,
        new_path: u32,
        new_path_len: u32,
    ) -> Result {
        let dir = self.ctx.descriptors.dir(fd, Rights::PATH_SYMLINK)?;
        let target = self.memory.path(old_path, old_path_len)?;
        Ok(dir.symlink(target, self.memory.path(new_path, new_path_len)?)?)
    }

    pub fn path_readlink(
        &mut self,
        fd: u32,
        path: u32,
        path_len: u32,
        buf: u32,
        buf_len: u32,
        out: u32,
    ) -> Result {
        let dir = self.ctx.descriptors.dir(fd, Rights::PATH_READLINK)?;
        let target = dir.read_link(self.memory.path(path, path_len)?)?;
        let target = target.as_os_str().as_bytes();
        let size = target.len().min(buf_len as usize);
        self.memory.write(buf, &target[..size])?;
        self.memory.write_size(out, size)
    }
}

fn follows(lookup_flags: u32) -> Result<bool, Errno> {
    Ok(abi::flags::<LookupFlags>(lookup_flags)?.contains(LookupFlags::SYMLINK_FOLLOW))
}

fn open_options(
    oflags: OpenFlags,
    fdflags: FdFlags,
    read: bool,
    write: bool,
) -> Result<OpenOptions, Errno> {
    let mut host_flags = fdflags.to_host() | OFlags::NOCTTY;
    if oflags.contains(OpenFlags::DIRECTORY) {
        if oflags.intersects(OpenFlags::CREAT | OpenFlags::EXCL | OpenFlags::TRUNC) {
            return Err(Errno::Inval);
        }
        // The type is checked once it is open, and opening a named pipe must not block till then.
        host_flags |= OFlags::NONBLOCK;
    }
    // `OpenOptions::create` insists on write access, which preview 1 does not.
    host_flags.set(OFlags::CREATE, oflags.contains(OpenFlags::CREAT));
    let create_new = oflags.contains(OpenFlags::CREAT | OpenFlags::EXCL);
    let truncate = oflags.contains(OpenFlags::TRUNC);
    let mut options = OpenOptions::new();
    options
        .read(read)
        .write(write || create_new || truncate)
        .create_new(create_new)
        .truncate(truncate)
        .custom_flags(host_flags.bits() as i32);
    Ok(options)
}
