//! Giving a deep call's pages back to the system.
//!
//! The interpreter says when its values go deep, and so does an overflow. Compiled code keeps no count.
//! But the words just past the shallow part of the native stack are zero until a frame is there, and
//! each frame has a return address. So a look at some of them finds any frames that are no larger, and
//! larger ones unless they left all those words unwritten. A look at a page takes longer than several
//! calls, so a store does that after its first few, and then looks at one cache line. Once it has made so
//! many that more are sure to follow, it looks at a page now and then.

use std::slice;
use std::time::{Duration, Instant};

use breakeven_sys::PAGE;

use super::{NATIVE_BYTES, Stack, TOTAL_BYTES};

/// A call that takes more than this of either stack is deep.
pub(super) const SHALLOW_BYTES: usize = 256 << 10;
const LINE_WORDS: usize = 8;
const PAGE_WORDS: usize = 512;
const MANY_CALLS: u64 = 1 << 14;
const NOW_AND_THEN: u64 = 256;

/// Faulting pages in again costs several times what a deep call does. So after this many deep calls in
/// quick succession, they are given back only once in each interval.
const BURST: u32 = 16;
const INTERVAL: Duration = Duration::from_millis(100);

/// When a stack's pages were last given back, and how many times in a row that came quickly.
#[derive(Clone, Copy)]
pub(super) struct Trims {
    last: Instant,
    streak: u32,
}

/// How many stacks a store's calls have given back.
#[derive(Default)]
pub(super) struct CallCount(u64);

impl CallCount {
    /// Whether some call may have left deep pages behind.
    #[inline]
    pub(super) fn is_high(&self) -> bool {
        self.0 > BURST.into()
    }
}

impl Stack {
    /// Gives back the pages of the call that has just ended, if it was deep.
    #[inline]
    pub(super) fn trim_after_call(&mut self, calls: &mut CallCount) {
        calls.0 += 1;
        let is_suspect = if calls.0 > MANY_CALLS {
            self.header().is_deep
        } else {
            !calls.is_high() || self.was_deep(LINE_WORDS)
        };
        if is_suspect || calls.0.is_multiple_of(NOW_AND_THEN) {
            self.trim_unless_busy();
        }
    }

    #[cold]
    fn trim_unless_busy(&mut self) {
        if !self.was_deep(PAGE_WORDS) {
            return;
        }
        let (now, header) = (Instant::now(), self.header());
        let recent = header.trims.filter(|trims| now - trims.last < INTERVAL);
        let streak = recent.map_or(0, |trims| trims.streak + 1);
        if streak < BURST {
            header.trims = Some(Trims { last: now, streak });
            self.trim();
        }
    }

    /// Gives back the pages of any deep call, however busy the stack is.
    pub(super) fn trim_if_deep(&mut self) {
        self.header().trims = None;
        if self.was_deep(PAGE_WORDS) {
            self.trim();
        }
    }

    #[inline(always)]
    fn was_deep(&mut self, words: usize) -> bool {
        let header = self.header();
        // Half a page more keeps a processor from mistaking these words for the frames just written.
        let past = header
            .start
            .wrapping_sub(SHALLOW_BYTES + 2048)
            .cast::<u64>();
        // SAFETY: even a guest with no stack has the host functions' part below its start.
        let words = unsafe { slice::from_raw_parts(past.sub(words), words) };
        header.is_deep || words.iter().fold(0, |any, word| any | word) != 0
    }

    /// Gives back all the memory but that around the header.
    fn trim(&mut self) {
        let (bottom, header) = (self.as_ref().at(0), self.header());
        let padding = bottom.addr() - header.mapping.base().addr();
        for part in [PAGE..NATIVE_BYTES - PAGE, NATIVE_BYTES..TOTAL_BYTES] {
            // Pages that stay cost only memory.
            let _ = (header.mapping).discard(padding + part.start..padding + part.end);
        }
        header.is_deep = false;
    }
}
