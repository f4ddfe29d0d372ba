//! Pages for code, mapped twice so that none is ever reprotected, or both writable and executable.

use std::io;

use crate::os::{self, Mapping, PAGE};

/// Functions start on a fetch block, so that a compiler can align loops relative to their start.
const ALIGNMENT: usize = 32;
const FIRST_CHUNK: usize = 1 << 20;
/// How much is backed at a time. One fault in the executable view then maps all of it.
const PREFAULT: usize = 32 << 10;

#[derive(Default)]
pub(super) struct Arena {
    /// Writable and executable views. Only the last chunk takes more code.
    chunks: Vec<(Mapping, Mapping)>,
    used: usize,
    backed: usize,
}

impl Arena {
    /// Copies code in, and returns the address to execute it at.
    pub(super) fn append(&mut self, code: &[u8], for_perf: bool) -> io::Result<*const u8> {
        let capacity = self
            .chunks
            .last()
            .map_or(0, |(writable, _)| writable.size());
        if self.chunks.is_empty() || self.used + code.len() > capacity {
            let size = (2 * capacity)
                .max(FIRST_CHUNK)
                .max(code.len().next_multiple_of(PAGE));
            self.chunks
                .push(Mapping::writable_and_executable(size, for_perf)?);
            (self.used, self.backed) = (0, 0);
        }
        let (writable, executable) = &self.chunks[self.chunks.len() - 1];
        let (start, end) = (self.used, self.used + code.len());
        if end > self.backed {
            let backed = end.next_multiple_of(PREFAULT);
            writable.expect_writes(self.backed..backed);
            self.backed = backed;
        }
        // SAFETY: `start..end` lies in the writable view, and no published code is in that range.
        unsafe {
            writable
                .base()
                .add(start)
                .copy_from_nonoverlapping(code.as_ptr(), code.len())
        };
        self.used = end.next_multiple_of(ALIGNMENT);
        let entry = executable.base().wrapping_add(start).cast_const();
        os::synchronise_instructions(entry..entry.wrapping_add(code.len()));
        Ok(entry)
    }
}
