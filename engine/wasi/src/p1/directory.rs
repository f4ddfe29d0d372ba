//! Finding the folders that were given, and listing folders.

use super::abi::{self, Rights};
use super::error::Result;
use super::{Call, Descriptor};
use crate::host::{Errno, Resource, Table};

impl Call<'_> {
    pub fn fd_prestat_get(&mut self, fd: u32, out: u32) -> Result {
        let name = preopen_name(&self.ctx.descriptors, fd)?;
        // The tag in the low half is 0, for a folder.
        self.memory.write_words(out, [(name.len() as u64) << 32])
    }

    pub fn fd_prestat_dir_name(&mut self, fd: u32, buf: u32, buf_len: u32) -> Result {
        let name = preopen_name(&self.ctx.descriptors, fd)?;
        if name.len() > buf_len as usize {
            return Err(Errno::NameTooLong.into());
        }
        self.memory.write(buf, name.as_bytes())
    }

    /// A cookie is an entry's number in the listing that cookie 0 started.
    pub fn fd_readdir(&mut self, fd: u32, buf: u32, buf_len: u32, cookie: u64, out: u32) -> Result {
        let descriptor = self.ctx.descriptors.allowed_mut(fd, Rights::FD_READDIR)?;
        let Resource::Dir(dir) = &mut descriptor.resource else {
            return Err(Errno::NotDir.into());
        };
        let mut room = self.memory.range(buf, buf_len.into())?;
        if cookie == 0 && !self.waiter.is_resumed() {
            dir.rewind();
        }
        dir.list(cookie, self.waiter, |number, entry| {
            let sizes = entry.name.len() as u64 | abi::filetype(entry.filetype) << 32;
            let dirent = [number + 1, entry.inode, sizes].map(u64::to_le_bytes);
            // The last entry is cut off where the buffer ends, which tells the guest to ask again.
            self.memory.fill(&mut room, dirent.as_flattened());
            self.memory.fill(&mut room, entry.name);
            !room.is_empty()
        })?;
        self.memory.write_size(out, buf_len as usize - room.len())
    }
}

fn preopen_name(descriptors: &Table<Descriptor>, fd: u32) -> Result<&str, Errno> {
    descriptors.get(fd)?.preopen.as_deref().ok_or(Errno::BadF)
}
