//! An object as the collector sees it: its extent, and where its references are.

use std::ops::Range;

use super::{FIRST_FIELD, Kind, Shape};

/// An object. All positions are offsets from the heap's base.
#[derive(Clone, Copy)]
pub(super) struct Object<'a> {
    shape: &'a Shape,
    start: usize,
    end: usize,
    /// How many traced elements it has.
    traced_len: usize,
}

impl Object<'_> {
    /// # Safety
    /// A whole object starts there.
    #[inline(always)]
    pub(super) unsafe fn at(base: *const u8, start: usize) -> Self {
        // SAFETY: an object starts with its shape, which its store keeps.
        let shape = unsafe { &**base.add(start).cast::<*const Shape>() };
        let (mut bytes, mut traced_len) = (shape.size as usize, 0);
        if shape.kind == Kind::Array {
            // SAFETY: an array has its length there.
            let len = unsafe { *base.add(start + FIRST_FIELD as usize).cast() };
            bytes = shape.bytes(len);
            traced_len = if shape.traced_elements {
                len as usize
            } else {
                0
            };
        }
        Self {
            shape,
            start,
            end: start + bytes,
            traced_len,
        }
    }

    #[inline(always)]
    pub(super) fn extent(self) -> Range<usize> {
        self.start..self.end
    }

    /// Where its traced fields are.
    #[inline(always)]
    pub(super) fn fields(self) -> impl Iterator<Item = usize> {
        (self.shape.traced.iter()).map(move |&offset| self.start + offset as usize)
    }

    /// Visits each of its references that lies in a range.
    ///
    /// # Safety
    /// It is in the heap at `base`, and nothing else refers to it.
    #[inline(always)]
    pub(super) unsafe fn visit(
        self,
        base: *mut u8,
        within: Range<usize>,
        mut visit: impl FnMut(&mut u32),
    ) {
        // SAFETY: the object has a reference at each of these places.
        let at = |slot: usize| unsafe { &mut *base.add(slot).cast() };
        for slot in self.fields() {
            if within.contains(&slot) {
                visit(at(slot));
            }
        }
        let elements = self.elements();
        let mut slot = elements.start.max(within.start);
        while slot < elements.end.min(within.end) {
            visit(at(slot));
            slot += size_of::<u32>();
        }
    }

    /// The bytes of its traced elements, which take four each.
    #[inline(always)]
    pub(super) fn elements(self) -> Range<usize> {
        let first = self.start + self.shape.size as usize;
        first..first + self.traced_len * size_of::<u32>()
    }
}
