//! Calls on a descriptor itself, and on the attributes of the file behind it.

use super::Call;
use super::abi::{self, FdFlags, Rights, Snapshot};
use super::error::Result;
use crate::host::{Errno, Metadata};

impl Call<'_> {
    pub fn fd_close(&mut self, fd: u32) -> Result {
        self.ctx.descriptors.remove(fd)?;
        Ok(())
    }

    pub fn fd_renumber(&mut self, fd: u32, to: u32) -> Result {
        let descriptors = &mut self.ctx.descriptors;
        descriptors.get(to)?;
        if fd != to {
            let moved = descriptors.remove(fd)?;
            *descriptors.get_mut(to)? = moved;
        }
        Ok(())
    }

    pub fn fd_fdstat_get(&mut self, fd: u32, out: u32) -> Result {
        let descriptor = self.ctx.descriptors.get(fd)?;
        let (base, inheriting) = descriptor.rights();
        let filetype = abi::filetype(descriptor.resource.filetype());
        let head = filetype | u64::from(descriptor.flags.bits()) << 16;
        self.memory
            .write_words(out, [head, base.bits(), inheriting.bits()])
    }

    pub fn fd_fdstat_set_flags(&mut self, fd: u32, flags: u32) -> Result {
        let descriptor = self
            .ctx
            .descriptors
            .allowed_mut(fd, Rights::FD_FDSTAT_SET_FLAGS)?;
        let flags: FdFlags = abi::flags(flags)?;
        // As with `fcntl`, the flags for synchronous writes stay as the file was opened.
        let fixed = descriptor.flags - FdFlags::APPEND - FdFlags::NONBLOCK;
        if !(fixed | FdFlags::APPEND | FdFlags::NONBLOCK).contains(flags) {
            return Err(Errno::NotSup.into());
        }
        if (flags ^ descriptor.flags).contains(FdFlags::APPEND) {
            descriptor
                .resource
                .set_append(flags.contains(FdFlags::APPEND))?;
        }
        descriptor
            .resource
            .set_nonblocking(flags.contains(FdFlags::NONBLOCK));
        descriptor.flags = flags | fixed;
        Ok(())
    }

    pub fn fd_fdstat_set_rights(&mut self, fd: u32, base: u64, inheriting: u64) -> Result {
        let descriptor = self.ctx.descriptors.get_mut(fd)?;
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
        let descriptor = self.ctx.descriptors.allowed(fd, Rights::FD_FILESTAT_GET)?;
        self.write_filestat(out, descriptor.resource.metadata()?)
    }

    #[inline]
    pub(super) fn write_filestat(&mut self, out: u32, of: Metadata) -> Result {
        let Metadata {
            device,
            inode,
            size,
            accessed,
            modified,
            changed,
            ..
        } = of;
        let filetype = abi::filetype(of.filetype);
        if self.snapshot == Snapshot::Preview0 {
            // The count of links has 32 bits, and shares the type's word.
            let both = filetype | of.links.min(u32::MAX.into()) << 32;
            return self.memory.write_words(
                out,
                [device, inode, both, size, accessed, modified, changed],
            );
        }
        self.memory.write_words(
            out,
            [
                device, inode, filetype, of.links, size, accessed, modified, changed,
            ],
        )
    }

    pub fn fd_filestat_set_size(&mut self, fd: u32, size: u64) -> Result {
        let file = self
            .ctx
            .descriptors
            .file(fd, Rights::FD_FILESTAT_SET_SIZE)?;
        Ok(file.set_size(size)?)
    }

    pub fn fd_filestat_set_times(
        &mut self,
        fd: u32,
        atim: u64,
        mtim: u64,
        fst_flags: u32,
    ) -> Result {
        let descriptor = self
            .ctx
            .descriptors
            .allowed(fd, Rights::FD_FILESTAT_SET_TIMES)?;
        Ok(descriptor
            .resource
            .set_times(abi::new_times(atim, mtim, fst_flags)?)?)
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
        Ok(file.allocate(offset, len, self.waiter)?)
    }

    pub fn fd_sync(&mut self, fd: u32) -> Result {
        let descriptor = self.ctx.descriptors.allowed(fd, Rights::FD_SYNC)?;
        Ok(descriptor.resource.sync(false, self.waiter)?)
    }

    pub fn fd_datasync(&mut self, fd: u32) -> Result {
        let descriptor = self.ctx.descriptors.allowed(fd, Rights::FD_DATASYNC)?;
        Ok(descriptor.resource.sync(true, self.waiter)?)
    }
}
