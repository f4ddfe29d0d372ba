//! Pages for machine code on macOS: one private `MAP_JIT` mapping.
//!
//! On Apple silicon each thread sees all such pages as either writable or executable, and switches
//! between the two without a system call and without disturbing the others. On x86-64 they are both at
//! once. A `fork` copies them like any private memory.

use std::ffi::c_void;
use std::fs::File;
use std::ops::Range;
use std::{io, slice};

use crate::mapping::READ_WRITE;
use crate::{Mapping, PAGE, fork};

unsafe extern "C" {
    fn sys_icache_invalidate(start: *mut c_void, len: usize);
}

/// While one exists, its thread may write code pages and cannot execute them.
struct Writing;

impl Writing {
    fn begin() -> Self {
        // SAFETY: the thread runs no compiled code until the result is dropped.
        unsafe { libc::pthread_jit_write_protect_np(0) };
        Self
    }
}

impl Drop for Writing {
    fn drop(&mut self) {
        // SAFETY: this is the state in which every thread starts.
        unsafe { libc::pthread_jit_write_protect_np(1) };
    }
}

/// Executable address space, which takes memory only where it is written.
#[derive(Debug)]
pub struct CodePages(Mapping);

impl CodePages {
    /// What its size is a multiple of.
    pub const PIECE: usize = 256 << 10;

    /// At least `len` bytes. The hardened runtime refuses them to a program that lacks the entitlement
    /// `com.apple.security.cs.allow-jit`.
    pub fn new(len: usize) -> io::Result<Self> {
        let access = READ_WRITE | libc::PROT_EXEC;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANON | libc::MAP_JIT;
        Mapping::map(len.next_multiple_of(Self::PIECE), access, flags, -1, 0).map(Self)
    }

    /// The addresses to execute.
    pub fn addresses(&self) -> Range<usize> {
        let start = self.0.base().expose_provenance();
        start..start + self.0.size()
    }

    /// Lets `fill` write a range of offsets, and makes that visible to every thread's instruction fetch.
    ///
    /// # Safety
    /// No thread can execute or read those bytes, and `fill` runs no compiled code.
    pub unsafe fn write<T>(
        &mut self,
        range: Range<usize>,
        fill: impl FnOnce(&mut [u8]) -> T,
    ) -> io::Result<T> {
        let len = range.len();
        Ok(self.change(range, |start| {
            // SAFETY: the range is mapped, and nothing else refers to it.
            fill(unsafe { slice::from_raw_parts_mut(start, len) })
        }))
    }

    /// Replaces four bytes in one store, which do not cross a multiple of eight.
    ///
    /// # Safety
    /// The code is right with either value, since other threads may be running it, and may see the
    /// old one for a while yet.
    pub unsafe fn patch(&mut self, offset: usize, word: u32) -> io::Result<()> {
        // SAFETY: the bytes are writable, and `&mut self` excludes other writers.
        self.change(offset..offset + 4, |at| unsafe {
            crate::word::store(at, word)
        });
        Ok(())
    }

    /// Always fails: only a signed file may be mapped to be executed. Its code has to be copied.
    ///
    /// # Safety
    /// Nothing is required here. Other systems need the pieces to be unused.
    pub unsafe fn map_file(
        &mut self,
        _start: usize,
        _len: usize,
        _file: &File,
        _offset: u64,
    ) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// Does nothing, since no piece maps a file.
    ///
    /// # Safety
    /// As for [`map_file`](Self::map_file).
    pub unsafe fn forget_pieces(&mut self, _range: Range<usize>) {}

    fn change<T>(&mut self, range: Range<usize>, write: impl FnOnce(*mut u8) -> T) -> T {
        assert!(range.start <= range.end && range.end <= self.0.size());
        let (_hold, start) = (fork::hold(), self.0.base().wrapping_add(range.start));
        let writing = Writing::begin();
        let result = write(start);
        drop(writing);
        // SAFETY: the range is mapped, and no memory changes.
        unsafe { sys_icache_invalidate(start.cast(), range.len()) };
        result
    }

    /// Says that the code in `dead` will not run again, and that nothing in `unused`, a range around
    /// it, is needed. Whole pages of that may give their memory back.
    pub fn release(&mut self, dead: Range<usize>, unused: Range<usize>) {
        let start = (dead.start / PAGE).max(unused.start.div_ceil(PAGE)) * PAGE;
        let end = dead.end.div_ceil(PAGE).min(unused.end / PAGE) * PAGE;
        if start < end && end <= self.0.size() {
            // SAFETY: the range is ours, and nobody needs its contents. A refusal costs only memory.
            unsafe {
                libc::madvise(
                    self.0.base().add(start).cast(),
                    end - start,
                    libc::MADV_FREE,
                )
            };
        }
    }
}
