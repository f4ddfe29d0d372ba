//! Finding the folders that were given, and listing folders.

use cap_std::fs::Dir;
use rustix::fs::{AtFlags, FileType};

use super::Call;
use crate::abi::Rights;
use crate::descriptor::{Descriptors, Directory, Entry, Resource};
use crate::error::{Errno, Result};

impl Call<'_> {
    pub fn fd_prestat_get(&mut self, fd: u32, out: u32) -> Result {
        let name = preopen_name(&self.ctx.descriptors, fd)?;
        // The tag in the low half is 0, for a folder.
        self.memory.write_words(out, &[(name.len() as u64) << 32])
    }

    pub fn fd_prestat_dir_name(&mut self, fd: u32, buf: u32, buf_len: u32) -> Result {
        let name = preopen_name(&self.ctx.descriptors, fd)?;
        if name.len() > buf_len as usize {
            return Err(Errno::NameTooLong.into());
        }
        self.memory.write(buf, name.as_bytes())
    }

    /// A cookie is an index into a listing taken at cookie 0. So a long folder read through a small
    /// buffer takes linear time, and a guest that removes entries as it reads misses none.
    pub fn fd_readdir(&mut self, fd: u32, buf: u32, buf_len: u32, cookie: u64, out: u32) -> Result {
        let descriptor = self.ctx.descriptors.get_mut(fd, Rights::FD_READDIR)?;
        let Resource::Directory(directory) = &mut descriptor.resource else {
            return Err(Errno::NotDir.into());
        };
        if cookie == 0 || directory.listing.is_empty() {
            directory.listing = list(&directory.dir)?;
        }
        let start = usize::try_from(cookie).unwrap_or(usize::MAX);
        let mut room = self.memory.bytes_mut(buf, buf_len)?;
        for (index, entry) in directory.listing.iter().enumerate().skip(start) {
            let sizes = entry.name.len() as u64 | (entry.filetype as u64) << 32;
            let dirent = [index as u64 + 1, entry.inode, sizes].map(u64::to_le_bytes);
            // The last entry is cut off where the buffer ends, which tells the guest to ask again.
            for part in [dirent.as_flattened(), &entry.name] {
                std::io::Write::write(&mut room, part)?;
            }
            if room.is_empty() {
                break;
            }
        }
        let used = buf_len as usize - room.len();
        self.memory.write_size(out, used)
    }
}

fn preopen_name(descriptors: &Descriptors, fd: u32) -> Result<&str, Errno> {
    match &descriptors.get(fd, Rights::empty())?.resource {
        Resource::Directory(Directory {
            preopen: Some(name),
            ..
        }) => Ok(name),
        _ => Err(Errno::BadF),
    }
}

/// Every entry of `dir`, with `.` and `..` first.
fn list(dir: &Dir) -> Result<Vec<Entry>> {
    let mut listing = Vec::new();
    for entry in rustix::fs::Dir::read_from(dir)? {
        let entry = entry?;
        let filetype = match entry.file_type() {
            // Some file systems keep no types in their folders.
            FileType::Unknown => {
                rustix::fs::statat(dir, entry.file_name(), AtFlags::SYMLINK_NOFOLLOW)
                    .map_or(FileType::Unknown, |stat| {
                        FileType::from_raw_mode(stat.st_mode)
                    })
            }
            known => known,
        };
        let name = entry.file_name().to_bytes().into();
        listing.push(Entry {
            name,
            inode: entry.ino(),
            filetype: filetype.into(),
        });
    }
    listing.sort_by_key(|entry| (*entry.name != *b".", *entry.name != *b".."));
    Ok(listing)
}
