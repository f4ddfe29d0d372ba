//! Folders.

use std::os::fd::BorrowedFd;

use rustix::fs::{AtFlags, FileType, renameat, statat};
use rustix::io::{Errno, Result};

/// Renames one name in a folder to another, if it is itself a folder's. It follows no symlink.
pub fn rename_dir(from: (BorrowedFd, &[u8]), to: (BorrowedFd, &[u8])) -> Result<()> {
    // Elsewhere, a final slash would follow a symlink.
    if cfg!(target_os = "linux") {
        return renameat(from.0, [from.1, b"/"].concat(), to.0, to.1);
    }
    let found = statat(from.0, from.1, AtFlags::SYMLINK_NOFOLLOW)?;
    if FileType::from_raw_mode(found.st_mode) != FileType::Directory {
        return Err(Errno::NOTDIR);
    }
    renameat(from.0, from.1, to.0, to.1)
}

/// A position in a folder. On Linux it is the descriptor's own, so it takes neither a buffer nor a
/// second descriptor.
pub struct DirReader {
    #[cfg(not(target_os = "linux"))]
    stream: rustix::fs::Dir,
}

#[cfg(target_os = "linux")]
impl DirReader {
    /// Starts at the top of `dir`, whose position nothing else may move.
    pub fn start(dir: BorrowedFd) -> Result<Self> {
        rustix::fs::seek(dir, rustix::fs::SeekFrom::Start(0))?;
        Ok(Self {})
    }

    /// Hands `each` the name, inode and type of about `bytes` worth of entries, and says whether
    /// there may be more.
    pub fn read(
        &mut self,
        dir: BorrowedFd,
        bytes: usize,
        mut each: impl FnMut(&[u8], u64, FileType),
    ) -> Result<bool> {
        let mut buffer = Vec::with_capacity(bytes);
        let mut entries = rustix::fs::RawDir::new(dir, buffer.spare_capacity_mut());
        loop {
            match entries.next() {
                // The error is that the folder has been removed.
                None | Some(Err(Errno::NOENT)) => return Ok(false),
                Some(entry) => {
                    let entry = entry?;
                    each(entry.file_name().to_bytes(), entry.ino(), entry.file_type());
                }
            }
            if entries.is_buffer_empty() {
                return Ok(true);
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
impl DirReader {
    /// Starts at the top of `dir`.
    pub fn start(dir: BorrowedFd) -> Result<Self> {
        rustix::fs::Dir::read_from(dir).map(|stream| Self { stream })
    }

    /// Hands `each` the name, inode and type of about `bytes` worth of entries, and says whether
    /// there may be more.
    pub fn read(
        &mut self,
        _dir: BorrowedFd,
        bytes: usize,
        mut each: impl FnMut(&[u8], u64, FileType),
    ) -> Result<bool> {
        const TYPICAL_ENTRY: usize = 32;
        for _ in 0..=bytes / TYPICAL_ENTRY {
            let Some(entry) = self.stream.read().transpose()? else {
                return Ok(false);
            };
            each(entry.file_name().to_bytes(), entry.ino(), entry.file_type());
        }
        Ok(true)
    }
}
