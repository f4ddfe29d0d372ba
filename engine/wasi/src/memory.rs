//! The guest's memory as calls see it: every access is checked, and buffers are lent, not copied.

use std::ffi::OsStr;
use std::io::{IoSlice, IoSliceMut};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use smallvec::{SmallVec, smallvec};

use crate::error::{BadPointer, Errno, Failure, Result};

/// The most buffers that one system call takes. A longer list makes a short read or write.
const MAX_BUFFERS: usize = 1024;
/// The most bytes that one call moves, so that the count fits the guest's `ssize_t`.
const MAX_TRANSFER: usize = i32::MAX as usize;
/// Longer than any path that a host resolves; bounds the copies that a lookup makes.
const MAX_PATH: u32 = 1 << 16;

pub(crate) type Buffers<T> = SmallVec<[T; 4]>;

pub(crate) struct GuestMemory<'a>(pub &'a mut [u8]);

impl GuestMemory<'_> {
    fn range(&self, address: u32, len: u64) -> Result<Range<usize>> {
        let end = u64::from(address) + len;
        if len == 0 {
            // Nothing is dereferenced, and allocators hand out dangling pointers for empty buffers.
            Ok(0..0)
        } else if end <= self.0.len() as u64 {
            Ok(address as usize..end as usize)
        } else {
            Err(Failure::BadPointer(BadPointer { address, len }))
        }
    }

    pub fn bytes(&self, address: u32, len: impl Into<u64>) -> Result<&[u8]> {
        Ok(&self.0[self.range(address, len.into())?])
    }

    pub fn bytes_mut(&mut self, address: u32, len: impl Into<u64>) -> Result<&mut [u8]> {
        let range = self.range(address, len.into())?;
        Ok(&mut self.0[range])
    }

    /// An array of `count` records of `N` bytes each.
    pub fn records<const N: usize>(&self, address: u32, count: u32) -> Result<&[[u8; N]]> {
        Ok(self
            .bytes(address, u64::from(count) * N as u64)?
            .as_chunks()
            .0)
    }

    /// A path's bytes are taken as they are, so that any name from `fd_readdir` can be opened.
    pub fn path(&self, address: u32, len: u32) -> Result<&Path> {
        let bytes = self.bytes(address, len)?;
        if len > MAX_PATH {
            return Err(Errno::NameTooLong.into());
        }
        Ok(Path::new(OsStr::from_bytes(bytes)))
    }

    pub fn write(&mut self, address: u32, bytes: &[u8]) -> Result {
        self.bytes_mut(address, bytes.len() as u64)?
            .copy_from_slice(bytes);
        Ok(())
    }

    pub fn write_size(&mut self, address: u32, size: usize) -> Result {
        let size = u32::try_from(size).map_err(|_| Errno::Overflow)?;
        self.write(address, &size.to_le_bytes())
    }

    pub fn write_words(&mut self, address: u32, words: &[u64]) -> Result {
        let bytes = self.bytes_mut(address, size_of_val(words) as u64)?;
        for (slot, word) in bytes.as_chunks_mut().0.iter_mut().zip(words) {
            *slot = word.to_le_bytes();
        }
        Ok(())
    }

    /// The non-empty buffers of an `iovec` array, as far as one system call takes them.
    #[inline(always)]
    fn ranges(&self, iovs: u32, count: u32) -> Result<Buffers<Range<usize>>> {
        let mut ranges = Buffers::new();
        let mut room = MAX_TRANSFER;
        for iovec in self.records::<8>(iovs, count)? {
            let iovec = u64::from_le_bytes(*iovec);
            let range = self.range(iovec as u32, iovec >> 32)?;
            let len = range.len().min(room);
            if len > 0 {
                ranges.push(range.start..range.start + len);
                room -= len;
            }
            if ranges.len() == MAX_BUFFERS {
                break;
            }
        }
        Ok(ranges)
    }

    /// Lends the buffers of a `ciovec` array for writing out.
    #[inline]
    pub fn gather(&self, ciovs: u32, count: u32) -> Result<Buffers<IoSlice<'_>>> {
        let ranges = self.ranges(ciovs, count)?;
        Ok(ranges
            .into_iter()
            .map(|range| IoSlice::new(&self.0[range]))
            .collect())
    }

    /// Lends the buffers of an `iovec` array for reading into. Buffers that overlap cannot be lent
    /// together, so then only the first is, which makes a short read.
    #[inline]
    pub fn scatter(&mut self, iovs: u32, count: u32) -> Result<Buffers<IoSliceMut<'_>>> {
        let ranges = self.ranges(iovs, count)?;
        if let [only] = &ranges[..] {
            return Ok(smallvec![IoSliceMut::new(&mut self.0[only.clone()])]);
        }
        let mut by_address: Buffers<usize> = (0..ranges.len()).collect();
        by_address.sort_unstable_by_key(|&index| ranges[index].start);
        if by_address
            .windows(2)
            .any(|pair| ranges[pair[0]].end > ranges[pair[1]].start)
        {
            by_address = Buffers::from_slice(&[0]);
        }
        let mut buffers: Buffers<_> = by_address
            .iter()
            .map(|_| IoSliceMut::new(&mut []))
            .collect();
        let mut rest = &mut *self.0;
        for &index in by_address.iter().rev() {
            let (below, buffer) = rest[..ranges[index].end].split_at_mut(ranges[index].start);
            buffers[index] = IoSliceMut::new(buffer);
            rest = below;
        }
        Ok(buffers)
    }
}
