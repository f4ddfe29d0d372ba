//! Calls that name a path.

use super::abi::{self, FdFlags, LookupFlags, OpenFlags, Rights};
use super::error::Result;
use super::{Call, Descriptor};
use crate::host::{Errno, OpenOptions, Resource};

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
        let how = OpenOptions {
            read: wanted.contains(Rights::FD_READ) || !wanted.contains(Rights::FD_WRITE),
            write: wanted.contains(Rights::FD_WRITE),
            follow: follows(dirflags)?,
            create: oflags.contains(OpenFlags::CREAT),
            exclusive: oflags.contains(OpenFlags::EXCL),
            truncate: oflags.contains(OpenFlags::TRUNC),
            directory: oflags.contains(OpenFlags::DIRECTORY),
            append: fdflags.contains(FdFlags::APPEND),
            nonblocking: fdflags.contains(FdFlags::NONBLOCK),
            sync: fdflags.intersects(FdFlags::DSYNC | FdFlags::RSYNC | FdFlags::SYNC),
        };
        let mut needed = Rights::PATH_OPEN;
        needed.set(Rights::PATH_CREATE_FILE, how.create);
        needed.set(Rights::PATH_FILESTAT_SET_SIZE, how.truncate);

        let opened = self
            .ctx
            .descriptors
            .insert_with(|descriptors| -> Result<_> {
                let dir = descriptors.dir(fd, needed)?;
                let revoked = descriptors.get(fd)?.revoked_inheriting;
                if (wanted & revoked).intersects(Rights::FD_READ | Rights::FD_WRITE) {
                    return Err(Errno::NotCapable.into());
                }
                let resource = dir.open(&self.memory.path(path, path_len)?, how, self.waiter)?;
                let mut unopened = Rights::empty();
                if let Resource::File(_) = resource {
                    unopened.set(Rights::FD_READ, !how.read);
                    // In a read-only folder, it is the folder that refuses.
                    unopened.set(Rights::CHANGE_FILE, !how.write && !resource.is_read_only());
                }
                Ok(Descriptor {
                    unopened,
                    ..Descriptor::new(resource, fdflags, revoked)
                })
            })?;
        self.memory.write(out, &opened.to_le_bytes())
    }

    pub fn path_create_directory(&mut self, fd: u32, path: u32, path_len: u32) -> Result {
        let dir = self
            .ctx
            .descriptors
            .dir(fd, Rights::PATH_CREATE_DIRECTORY)?;
        Ok(dir.create_dir(&self.memory.path(path, path_len)?)?)
    }

    pub fn path_remove_directory(&mut self, fd: u32, path: u32, path_len: u32) -> Result {
        let dir = self
            .ctx
            .descriptors
            .dir(fd, Rights::PATH_REMOVE_DIRECTORY)?;
        Ok(dir.remove_dir(&self.memory.path(path, path_len)?)?)
    }

    pub fn path_unlink_file(&mut self, fd: u32, path: u32, path_len: u32) -> Result {
        let dir = self.ctx.descriptors.dir(fd, Rights::PATH_UNLINK_FILE)?;
        Ok(dir.remove_file(&self.memory.path(path, path_len)?)?)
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
        let metadata = dir.metadata(&self.memory.path(path, path_len)?, follows(flags)?)?;
        self.write_filestat(out, metadata)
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
        let times = abi::new_times(atim, mtim, fst_flags)?;
        Ok(dir.set_times(&path, follows(flags)?, times)?)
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
        let old_path = self.memory.path(old_path, old_path_len)?;
        let new_path = self.memory.path(new_path, new_path_len)?;
        Ok(old_dir.link(&old_path, follows(old_flags)?, new_dir, &new_path)?)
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
        Ok(old_dir.rename(
            &old_path,
            new_dir,
            &self.memory.path(new_path, new_path_len)?,
        )?)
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
        Ok(dir.symlink(&target, &self.memory.path(new_path, new_path_len)?)?)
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
        let target = dir.read_link(&self.memory.path(path, path_len)?)?;
        let size = target.len().min(buf_len as usize);
        self.memory.write(buf, &target[..size])?;
        self.memory.write_size(out, size)
    }
}

fn follows(lookup_flags: u32) -> Result<bool, Errno> {
    Ok(abi::flags::<LookupFlags>(lookup_flags)?.contains(LookupFlags::SYMLINK_FOLLOW))
}
