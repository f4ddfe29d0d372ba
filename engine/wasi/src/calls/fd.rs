//! Calls on a descriptor itself, and on the attributes of the file behind it.

use std::time::SystemTime;

use cap_std::fs::Metadata;
use rustix::fs::{FallocateFlags, Timespec, Timestamps, UTIME_OMIT};

use super::Call;
use crate::abi::{self, FdFlags, Rights};
use crate::descriptor::Resource;
use crate::error::{Errno, Result};

impl Call<'_> {
    pub fn fd_close(&mut self, fd: u32) -> Result {
        self.ctx.descriptors.remove(fd)?;
        Ok(())
    }

    pub fn fd_renumber(&mut self, fd: u32, to: u32) -> Result {
        let descriptors = &mut self.ctx.descriptors;
        descriptors.get(to, Rights::empty())?;
        if fd != to {
            let moved = descriptors.remove(fd)?;
            *descriptors.get_mut(to, Rights::empty())? = moved;
        }
        Ok(())
    }

    pub fn fd_fdstat_get(&mut self, fd: u32, out: u32) -> Result {
        let descriptor = self.ctx.descriptors.get(fd, Rights::empty())?;
        let (base, inheriting) = descriptor.rights();
        let head = descriptor.resource.filetype() as u64 | u64::from(descriptor.flags.bits()) << 16;
        self.memory
            .write_words(out, &[head, base.bits(), inheriting.bits()])
    }

    pub fn fd_fdstat_set_flags(&mut self, fd: u32, flags: u32) -> Result {
        let descriptor = self
            .ctx
            .descriptors
            .get_mut(fd, Rights::FD_FDSTAT_SET_FLAGS)?;
        let flags: FdFlags = abi::flags(flags)?;
        // As with `fcntl`, the flags for synchronous writes stay as the file was opened.
        let fixed = descriptor.flags - FdFlags::APPEND - FdFlags::NONBLOCK;
        if !(fixed | FdFlags::APPEND | FdFlags::NONBLOCK).contains(flags) {
            return Err(Errno::NotSup.into());
        }
        if !matches!(descriptor.resource, Resource::Stdio(_))
            && let Some(fd) = descriptor.resource.host_fd()
        {
            rustix::fs::fcntl_setfl(fd, (flags | fixed).to_host())?;
        }
        descriptor.flags = flags | fixed;
        Ok(())
    }

    pub fn fd_fdstat_set_rights(&mut self, fd: u32, base: u64, inheriting: u64) -> Result {
        let descriptor = self.ctx.descriptors.get_mut(fd, Rights::empty())?;
        let [base, inheriting] = [base, inheriting].map(Rights::from_bits_retain);
        let (old_base, old_inheriting) = descriptor.rights();
        if !old_base.contains(base) || !old_inheriting.contains(inheriting) {
            return Err(Errno::NotCapable.into());
        }
        descriptor.revoked |= old_base - base;
        descriptor.revoked_inheriting |= old_inheriting - inheriting;
        Ok(())
    }

    pub fn fd_filestat_get(&mut self, fd: u32, out: u32) -> Result {
        let filestat = match &self
            .ctx
            .descriptors
            .get(fd, Rights::FD_FILESTAT_GET)?
            .resource
        {
            Resource::File(file, _) => abi::filestat(&Metadata::from_file(file)?),
            Resource::Directory(directory) => abi::filestat(&directory.dir.dir_metadata()?),
            stream => [0, 0, stream.filetype() as u64, 0, 0, 0, 0, 0],
        };
        self.memory.write_words(out, &filestat)
    }

    pub fn fd_filestat_set_size(&mut self, fd: u32, size: u64) -> Result {
        Ok(self
            .ctx
            .descriptors
            .file(fd, Rights::FD_FILESTAT_SET_SIZE)?
            .set_len(size)?)
    }

    pub fn fd_filestat_set_times(
        &mut self,
        fd: u32,
        atim: u64,
        mtim: u64,
        fst_flags: u32,
    ) -> Result {
        let fd = self.stored(fd, Rights::FD_FILESTAT_SET_TIMES)?;
        let [last_access, last_modification] = abi::new_times(atim, mtim, fst_flags)?.map(timespec);
        Ok(rustix::fs::futimens(
            fd,
            &Timestamps {
                last_access,
                last_modification,
            },
        )?)
    }

    /// Advice is a hint, and changes nothing that a guest can see, so it is checked and dropped.
    pub fn fd_advise(&mut self, fd: u32, _offset: u64, _len: u64, advice: u32) -> Result {
        const LAST_ADVICE: u32 = 5;
        self.ctx.descriptors.file(fd, Rights::FD_ADVISE)?;
        if advice > LAST_ADVICE {
            Err(Errno::Inval.into())
        } else {
            Ok(())
        }
    }

    pub fn fd_allocate(&mut self, fd: u32, offset: u64, len: u64) -> Result {
        let file = self.ctx.descriptors.file(fd, Rights::FD_ALLOCATE)?;
        Ok(rustix::fs::fallocate(
            file,
            FallocateFlags::empty(),
            offset,
            len,
        )?)
    }

    pub fn fd_sync(&mut self, fd: u32) -> Result {
        Ok(rustix::fs::fsync(self.stored(fd, Rights::FD_SYNC)?)?)
    }

    pub fn fd_datasync(&mut self, fd: u32) -> Result {
        match self.ctx.descriptors.file(fd, Rights::FD_DATASYNC) {
            Ok(file) => Ok(file.sync_data()?),
            Err(_) => Ok(rustix::fs::fsync(self.stored(fd, Rights::FD_DATASYNC)?)?),
        }
    }

    /// The host's descriptor for something in the file system: a file or a folder.
    fn stored(&self, fd: u32, rights: Rights) -> Result<std::os::fd::BorrowedFd<'_>, Errno> {
        match &self.ctx.descriptors.get(fd, rights)?.resource {
            stored @ (Resource::File(..) | Resource::Directory(_)) => stored.host_fd(),
            _ => None,
        }
        .ok_or(Errno::Inval)
    }
}

fn timespec(time: Option<SystemTime>) -> Timespec {
    let since_epoch = time.and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
    let keep = Timespec {
        tv_sec: 0,
        tv_nsec: UTIME_OMIT,
    };
    since_epoch
        .and_then(|time| time.try_into().ok())
        .unwrap_or(keep)
}
