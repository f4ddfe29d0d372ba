//! The card table, by which a collection finds the references to what it moves without reading the rest
//! of the heap.

use std::ops::Range;

use super::object::Object;
use super::size::resize;
use crate::Trap;

/// The base-2 logarithm of how many bytes of the heap share a card.
pub const CARD_SHIFT: u32 = 8;
const CARD: usize = 1 << CARD_SHIFT;
/// How many cards are tested at once.
const GROUP: usize = 32;

/// A card's flag: it has been written to since the last collection. The write barrier stores this.
pub(super) const DIRTY: u8 = 1;
/// A card's flag: it may refer to an object far above it, which a full collection will need to know.
pub(super) const UPWARD: u8 = 2;

#[derive(Default)]
pub(super) struct Cards {
    /// Each card's flags.
    flags: Vec<[u8; GROUP]>,
    /// For each card of old objects, the start of the one that has its first byte.
    starts: Vec<u32>,
}

impl Cards {
    /// Has a card for each of `bytes`.
    pub(super) fn cover(&mut self, bytes: usize) -> Result<(), Trap> {
        resize(&mut self.flags, bytes.div_ceil(CARD * GROUP))
    }

    /// The first card's address, for compiled code to write through.
    pub(super) fn address(&mut self) -> usize {
        self.flags.as_mut_ptr().expose_provenance()
    }

    /// Makes room for [`Self::note_start`], which a heap that is never collected does without.
    pub(super) fn prepare_starts(&mut self) -> Result<(), Trap> {
        resize(&mut self.starts, self.flags.len() * GROUP)
    }

    #[inline(always)]
    pub(super) fn flag(&mut self, offset: usize, flag: u8) {
        self.flags.as_flattened_mut()[offset / CARD] |= flag;
    }

    #[inline]
    pub(super) fn dirty_range(&mut self, bytes: Range<usize>) {
        self.flags.as_flattened_mut()[bytes.start / CARD..bytes.end.div_ceil(CARD)].fill(DIRTY);
    }

    /// Leaves no card dirty, given that none past `end` has a flag. Those below `kept` that have one become
    /// [`UPWARD`].
    pub(super) fn clean(&mut self, kept: usize, end: usize) {
        let cards = &mut self.flags.as_flattened_mut()[..end.div_ceil(CARD)];
        let (kept, cleared) = cards.split_at_mut(kept.div_ceil(CARD));
        kept.iter_mut()
            .for_each(|flags| *flags = (*flags).min(1) * UPWARD);
        cleared.fill(0);
    }

    /// Notes where an object lies that will be old.
    #[inline(always)]
    pub(super) fn note_start(&mut self, object: Range<usize>) {
        let mut card = (object.start + CARD - 1) >> CARD_SHIFT;
        while card * CARD < object.end {
            self.starts[card] = object.start as u32;
            card += 1;
        }
    }

    /// Visits each reference in a range whose card has one of `flags`. A card that lies within the range
    /// keeps its flags only if `visit` says so for one of them. Returns the work that this took.
    ///
    /// # Safety
    /// The range starts with the heap's first object and holds whole ones, whose starts are noted.
    #[inline]
    pub(super) unsafe fn scan(
        &mut self,
        base: *mut u8,
        range: Range<usize>,
        flags: u8,
        mut visit: impl FnMut(&mut u32) -> bool,
    ) -> usize {
        let groups = &mut self.flags[..range.end.div_ceil(CARD * GROUP)];
        let mut work = groups.len();
        for (index, group) in groups.iter_mut().enumerate() {
            let words = group
                .as_chunks()
                .0
                .iter()
                .map(|&word| u64::from_ne_bytes(word));
            if words.fold(0, |any, word| any | word) & u64::from_ne_bytes([flags; 8]) == 0 {
                continue;
            }
            for (card, has) in (index * GROUP..).zip(group) {
                let bytes = card * CARD..range.end.min((card + 1) * CARD);
                if *has & flags == 0 || bytes.is_empty() {
                    continue;
                }
                let mut at = if bytes.start <= range.start {
                    range.start
                } else {
                    self.starts[card] as usize
                };
                let mut stays = bytes.len() < CARD;
                while at < bytes.end {
                    // SAFETY: as required of the caller.
                    unsafe {
                        let object = Object::at(base, at);
                        object.visit(base, bytes.clone(), |reference| stays |= visit(reference));
                        at = object.extent().end;
                    }
                }
                *has *= u8::from(stays);
                work += CARD / 2;
            }
        }
        work
    }
}
