//! The guest's memory as calls see it. Every access is checked. Buffers are lent to the system, not
//! copied, unless other threads share the memory.

use std::borrow::Cow;
use std::io::{IoSlice, IoSliceMut};
use std::ops::Range;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use smallvec::SmallVec;

use super::error::{Failure, Result};
use crate::BadPointer;
use crate::host::{self, Errno};

/// The most buffers that one system call takes. A longer list makes a short read or write.
const MAX_BUFFERS: usize = 1024;
/// The most bytes that one call moves, so that the count fits the guest's `ssize_t`.
const MAX_TRANSFER: usize = i32::MAX as usize;
/// Longer than any path that a host resolves; bounds the copy of one.
const MAX_PATH: u32 = 1 << 16;

type List<T> = SmallVec<[T; 4]>;

/// At least one of the two is empty. An access tries the first, and only where that would be out of
/// bounds the second, so an unshared memory pays nothing for the other kind.
pub(super) struct GuestMemory<'a> {
    pub own: &'a mut [u8],
    pub shared: &'a [AtomicU8],
}

/// Ranges of the memory that are in bounds, taken as one run of bytes.
#[derive(Default)]
pub(super) struct Buffers {
    ranges: List<Range<usize>>,
    len: usize,
}

impl Buffers {
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    fn push(&mut self, range: Range<usize>) {
        if !range.is_empty() {
            self.len += range.len();
            self.ranges.push(range);
        }
    }

    /// The ranges of the memory that hold `part` of the run.
    #[inline]
    fn part(&self, part: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let (mut skip, mut left) = (part.start, part.len());
        self.ranges.iter().filter_map(move |range| {
            let skipped = skip.min(range.len());
            let len = left.min(range.len() - skipped);
            (skip, left) = (skip - skipped, left - len);
            (len > 0).then(|| range.start + skipped..range.start + skipped + len)
        })
    }

    /// The range that holds `part`, if there is only one buffer.
    #[inline]
    fn single(&self, part: &Range<usize>) -> Option<Range<usize>> {
        match &self.ranges[..] {
            [only] => Some(only.start + part.start..only.start + part.end),
            _ => None,
        }
    }
}

impl GuestMemory<'_> {
    #[inline]
    pub fn range(&self, address: u32, len: u64) -> Result<Range<usize>> {
        let end = u64::from(address) + len;
        if len == 0 {
            // Nothing is dereferenced, and allocators hand out dangling pointers for empty buffers.
            Ok(0..0)
        } else if end <= self.own.len() as u64 || end <= self.shared.len() as u64 {
            Ok(address as usize..end as usize)
        } else {
            Err(Failure::BadPointer(BadPointer { address, len }))
        }
    }

    #[inline]
    fn load(&self, range: Range<usize>) -> Cow<'_, [u8]> {
        match self.own.get(range.clone()) {
            Some(bytes) => Cow::Borrowed(bytes),
            None => Cow::Owned(load_shared(self.shared, range)),
        }
    }

    /// `range` is in bounds, and as long as `from`.
    #[inline(always)]
    fn store(&mut self, range: Range<usize>, from: &[u8]) {
        match self.own.get_mut(range.clone()) {
            Some(bytes) => bytes.copy_from_slice(from),
            None => store_shared(self.shared, range, from),
        }
    }

    /// Writes as much of `from` as fits in `room`, and takes that off the front of `room`.
    #[inline]
    pub fn fill(&mut self, room: &mut Range<usize>, from: &[u8]) -> usize {
        let len = from.len().min(room.len());
        self.store(room.start..room.start + len, &from[..len]);
        room.start += len;
        len
    }

    #[inline]
    pub fn bytes(&self, address: u32, len: u64) -> Result<Cow<'_, [u8]>> {
        Ok(self.load(self.range(address, len)?))
    }

    /// A path's bytes are taken as they are, so that any name from `fd_readdir` can be opened.
    pub fn path(&self, address: u32, len: u32) -> Result<Cow<'_, [u8]>> {
        let range = self.range(address, len.into())?;
        if len > MAX_PATH {
            return Err(Errno::NameTooLong.into());
        }
        Ok(self.load(range))
    }

    #[inline(always)]
    pub fn write(&mut self, address: u32, from: &[u8]) -> Result {
        let start = address as usize;
        match self.own.get_mut(start..start + from.len()) {
            Some(bytes) => {
                bytes.copy_from_slice(from);
                Ok(())
            }
            None => self.write_elsewhere(address, from),
        }
    }

    #[cold]
    fn write_elsewhere(&mut self, address: u32, from: &[u8]) -> Result {
        self.store(self.range(address, from.len() as u64)?, from);
        Ok(())
    }

    #[inline]
    pub fn write_size(&mut self, address: u32, size: usize) -> Result {
        let size = u32::try_from(size).map_err(|_| Errno::Overflow)?;
        self.write(address, &size.to_le_bytes())
    }

    #[inline(always)]
    pub fn write_words<const N: usize>(&mut self, address: u32, words: [u64; N]) -> Result {
        self.write(address, words.map(u64::to_le_bytes).as_flattened())
    }

    pub fn buffer(&self, address: u32, len: u32) -> Result<Buffers> {
        let mut buffers = Buffers::default();
        buffers.push(self.range(address, len.into())?);
        Ok(buffers)
    }

    /// The buffers of an `iovec` array, as far as one system call takes them.
    #[inline(always)]
    pub fn iovecs(&self, iovs: u32, count: u32) -> Result<Buffers> {
        let mut buffers = Buffers::default();
        for iovec in self.bytes(iovs, 8 * u64::from(count))?.as_chunks().0 {
            let iovec = u64::from_le_bytes(*iovec);
            let range = self.range(iovec as u32, iovec >> 32)?;
            buffers.push(range.start..range.end.min(range.start + MAX_TRANSFER - buffers.len));
            if buffers.ranges.len() == MAX_BUFFERS {
                break;
            }
        }
        Ok(buffers)
    }

    pub fn copy_out(&self, buffers: &Buffers, part: Range<usize>) -> Vec<u8> {
        let pieces = buffers.part(part).map(|range| self.load(range));
        pieces.collect::<List<_>>().concat()
    }

    /// Lends `part` of `buffers` for writing out.
    #[inline]
    pub fn gather<R>(
        &self,
        buffers: &Buffers,
        part: Range<usize>,
        write: impl FnOnce(&[IoSlice]) -> R,
    ) -> R {
        let (copy, one, several): (_, _, List<_>);
        write(match buffers.single(&part) {
            _ if part.is_empty() => &[],
            _ if self.own.is_empty() => {
                copy = self.copy_out(buffers, part);
                one = [IoSlice::new(&copy)];
                &one
            }
            Some(range) => {
                one = [IoSlice::new(&self.own[range])];
                &one
            }
            None => {
                several = buffers
                    .part(part)
                    .map(|range| IoSlice::new(&self.own[range]))
                    .collect();
                &several
            }
        })
    }

    /// Lends `part` of `buffers` for reading into. `read` says how many bytes it filled.
    #[inline]
    pub fn scatter(
        &mut self,
        buffers: &Buffers,
        part: Range<usize>,
        read: impl FnOnce(&mut [IoSliceMut]) -> host::Result<usize>,
    ) -> host::Result<usize> {
        match buffers.single(&part) {
            _ if part.is_empty() => read(&mut []),
            _ if self.own.is_empty() => {
                let mut copy = vec![0; part.len()];
                let size = read(&mut [IoSliceMut::new(&mut copy)])?;
                let mut rest = &copy[..size.min(copy.len())];
                for mut room in buffers.part(part) {
                    rest = &rest[self.fill(&mut room, rest)..];
                }
                Ok(size)
            }
            Some(range) => read(&mut [IoSliceMut::new(&mut self.own[range])]),
            None => read(&mut split(
                self.own,
                &buffers.part(part).collect::<List<_>>(),
            )),
        }
    }
}

#[cold]
fn load_shared(memory: &[AtomicU8], range: Range<usize>) -> Vec<u8> {
    memory[range]
        .iter()
        .map(|byte| byte.load(Relaxed))
        .collect()
}

#[cold]
fn store_shared(memory: &[AtomicU8], range: Range<usize>, from: &[u8]) {
    for (cell, &byte) in memory[range].iter().zip(from) {
        cell.store(byte, Relaxed);
    }
}

/// Borrows each of `ranges`. Ranges that overlap cannot be borrowed together, so then only the
/// first is, which makes a short read.
fn split<'a>(mut bytes: &'a mut [u8], ranges: &[Range<usize>]) -> List<IoSliceMut<'a>> {
    let mut by_address: List<usize> = (0..ranges.len()).collect();
    by_address.sort_unstable_by_key(|&index| ranges[index].start);
    if by_address
        .windows(2)
        .any(|pair| ranges[pair[0]].end > ranges[pair[1]].start)
    {
        by_address = List::from_slice(&[0]);
    }
    let mut buffers: List<_> = by_address
        .iter()
        .map(|_| IoSliceMut::new(&mut []))
        .collect();
    for &index in by_address.iter().rev() {
        let (below, buffer) = bytes[..ranges[index].end].split_at_mut(ranges[index].start);
        buffers[index] = IoSliceMut::new(buffer);
        bytes = below;
    }
    buffers
}
