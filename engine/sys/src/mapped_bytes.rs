//! Bytes that start on a page, and are never written to.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::{io, slice};

use crate::Mapping;

/// A file's contents, or a copy of some bytes.
#[derive(Debug)]
pub struct MappedBytes(Mapping);

impl MappedBytes {
    /// Maps the first `len` bytes of a file, which must not be none.
    ///
    /// # Safety
    /// The file has that many, and nothing changes them while the result lives.
    pub unsafe fn of_file(file: &File, len: usize) -> io::Result<Self> {
        Mapping::map(len, libc::PROT_READ, libc::MAP_PRIVATE, file.as_raw_fd(), 0).map(Self)
    }

    /// Copies some bytes, which must not be none.
    pub fn copy_of(bytes: &[u8]) -> io::Result<Self> {
        let mapping = Mapping::zeroed(bytes.len())?;
        mapping.expect_writes(0..bytes.len());
        // SAFETY: the mapping is new, writable, and as long.
        unsafe { (mapping.base()).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Ok(Self(mapping))
    }
}

impl AsRef<[u8]> for MappedBytes {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: the whole mapping is readable, and does not change.
        unsafe { slice::from_raw_parts(self.0.base(), self.0.size()) }
    }
}
