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

#[derive(Default)]
pub(super) struct Cards {
    /// For each card, 1 if it may hold a reference to a younger object.
    dirty: Vec<[u8; GROUP]>,
    /// For each card of old objects, the start of the one that has its first byte.
    starts: Vec<u32>,
}

impl Cards {
    /// Has a card for each of `bytes`.
    pub(super) fn cover(&mut self, bytes: usize) -> Result<(), Trap> {
        resize(&mut self.dirty, bytes.div_ceil(CARD * GROUP))
    }

    /// The first card's address, for compiled code to write through.
    pub(super) fn address(&mut self) -> usize {
        self.dirty.as_mut_ptr().expose_provenance()
    }

    /// Makes room for [`Self::note_start`], which a heap that is never collected does without.
    pub(super) fn prepare_starts(&mut self) -> Result<(), Trap> {
        resize(&mut self.starts, self.dirty.len() * GROUP)
    }

    #[inline(always)]
    pub(super) fn dirty(&mut self, offset: usize) {
        self.dirty.as_flattened_mut()[offset / CARD] = 1;
    }

    #[inline]
    pub(super) fn dirty_range(&mut self, bytes: Range<usize>) {
        self.dirty.as_flattened_mut()[bytes.start / CARD..bytes.end.div_ceil(CARD)].fill(1);
    }

    /// Cleans every card, given that none past `end` is dirty.
    pub(super) fn clean(&mut self, end: usize) {
        self.dirty[..end.div_ceil(CARD * GROUP)].fill([0; GROUP]);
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

    /// Visits each reference in a range that is on a dirty card. A card that lies within the range
    /// stays dirty only if `visit` says so for one of them. Returns the work that this took.
    ///
    /// # Safety
    /// The range starts with the heap's first object and holds whole ones, whose starts are noted.
    #[inline]
    pub(super) unsafe fn scan(
        &mut self,
        base: *mut u8,
        range: Range<usize>,
        mut visit: impl FnMut(&mut u32) -> bool,
    ) -> usize {
        let groups = &mut self.dirty[..range.end.div_ceil(CARD * GROUP)];
        let mut work = groups.len();
        for (index, group) in groups.iter_mut().enumerate() {
            if *group == [0; GROUP] {
                continue;
            }
            for (card, is_dirty) in (index * GROUP..).zip(group) {
                let bytes = card * CARD..range.end.min((card + 1) * CARD);
                if *is_dirty == 0 || bytes.is_empty() {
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
                    let object = unsafe { Object::at(base, at) };
                    let elements = object.elements();
                    let elements = elements.start.max(bytes.start)..elements.end.min(bytes.end);
                    let fields = object.fields().filter(|slot| bytes.contains(slot));
                    fields.chain(elements.step_by(4)).for_each(|slot| {
                        // SAFETY: the object has a reference there.
                        stays |= visit(unsafe { &mut *base.add(slot).cast() });
                    });
                    at = object.extent().end;
                }
                *is_dirty = stays.into();
                work += CARD / 2;
            }
        }
        work
    }
}
