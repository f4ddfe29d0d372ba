//! Files that live in memory alone.

use std::ffi::CStr;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::{AsRawFd, RawFd};

use crate::limits;

/// A file with no name, whose holes take no memory. It is shared with any process forked later.
#[derive(Debug)]
pub struct MemoryFile {
    file: File,
    has_quota: bool,
}

impl MemoryFile {
    /// A file of `len` zeros. The name is only for `/proc`.
    pub fn new(name: &CStr, len: u64) -> io::Result<Self> {
        if limits::file_size() < len {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let file = Self::open(name)?;
        file.file.set_len(len)?;
        Ok(file)
    }

    #[cfg(target_os = "linux")]
    fn open(name: &CStr) -> io::Result<Self> {
        use std::os::fd::FromRawFd;
        use std::os::unix::fs::OpenOptionsExt;

        // SAFETY: the name is a C string.
        let memfd = crate::checked(unsafe { libc::memfd_create(name.as_ptr(), libc::MFD_CLOEXEC) });
        let has_quota = memfd.is_err();
        let file = match memfd {
            // SAFETY: the descriptor was just opened, and nothing else owns it.
            Ok(fd) => unsafe { File::from_raw_fd(fd) },
            Err(_) => File::options()
                .read(true)
                .write(true)
                .mode(0o600)
                .custom_flags(libc::O_TMPFILE | libc::O_EXCL)
                .open("/dev/shm")?,
        };
        Ok(Self { file, has_quota })
    }

    #[cfg(not(target_os = "linux"))]
    fn open(_name: &CStr) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// Whether it is on a file system that can fill up. Touching a hole through a mapping is then a
    /// fault, so whatever is mapped must be [allocated](Self::allocate) first.
    pub fn has_quota(&self) -> bool {
        self.has_quota
    }

    /// Puts memory behind the holes in a range.
    pub fn allocate(&self, range: Range<u64>) -> io::Result<()> {
        self.fallocate(range, false)
    }

    /// Makes a range a hole. Pages that a private mapping has written to keep their contents.
    pub fn punch(&self, range: Range<u64>) -> io::Result<()> {
        self.fallocate(range, true)
    }

    fn fallocate(&self, range: Range<u64>, is_hole: bool) -> io::Result<()> {
        cfg_select! {
            target_os = "linux" => {
                let mode = if is_hole { libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE } else { 0 };
                let (start, len) = (range.start as _, (range.end - range.start) as _);
                // SAFETY: the call takes no pointer.
                crate::checked(unsafe { libc::fallocate(self.as_raw_fd(), mode, start, len) }).map(drop)
            }
            _ => {
                let _ = (range, is_hole);
                Err(io::ErrorKind::Unsupported.into())
            }
        }
    }
}

impl AsRawFd for MemoryFile {
    fn as_raw_fd(&self) -> RawFd {
        self.file.as_raw_fd()
    }
}
