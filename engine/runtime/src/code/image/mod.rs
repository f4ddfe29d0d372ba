//! Images: many functions, linked to each other, which another process can run where it maps them.
//!
//! Nothing in an image's code depends on its address. What does is in a tail that the loader writes:
//!
//! ```text
//! code:       function, function, ...     calls between these are direct
//! veneers:    one for each function that is called, and is not in the image
//! addresses:  one for each slot, shape and helper that the code loads
//! ```
//!
//! The code is not patched when a function in it moves up a tier, except for one instruction: callers
//! enter such a function through a `nop`, which then becomes a jump.

mod build;
mod load;

use std::ops::Range;

use breakeven_module::ModuleBytes;
use breakeven_sys::{CodePages, PAGE};
pub use build::ImageBuilder;
use bytemuck::{Pod, Zeroable, cast_slice};

use super::branch::VENEER_BYTES;
use super::info::Tables;
use super::{Inlined, RootLink, Safepoint, Site};
use crate::Tier;

/// One function of an image.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ImageFunc {
    /// Its index in its module.
    pub func: u32,
    /// The offset of its code in the image.
    pub start: u32,
    /// The size of its code.
    pub len: u32,
    /// From `start`.
    entry: u32,
    frame_bytes: u32,
    /// Where its sites, safepoints, roots, inlined positions and fixups end. The next function's start there.
    ends: [u32; 5],
    tier: u16,
    /// 1 if it may move up a tier.
    may_move_up: u16,
}

impl ImageFunc {
    /// The tier of its code.
    pub fn tier(&self) -> Tier {
        Tier::ALL[usize::from(self.tier)]
    }

    fn code(&self) -> Range<usize> {
        self.start as usize..(self.start + self.len) as usize
    }

    /// The offset in the image at which direct calls enter it.
    fn call_target(&self) -> usize {
        let entry = (self.start + self.entry) as usize;
        match self.may_move_up {
            0 => entry,
            _ => (entry - 8) & !7,
        }
    }
}

/// A [`Fixup`](super::Fixup), with its symbol [packed](super::Symbol::pack).
#[derive(Clone, Copy, Debug)]
#[repr(C)]
struct PackedFixup {
    offset: u32,
    symbol: u32,
}

macro_rules! plain_data {
    ($($ty:ty),+) => {$(
        // SAFETY: it is `repr(C)`, of integers with no padding between them.
        unsafe impl Zeroable for $ty {}
        // SAFETY: as above.
        unsafe impl Pod for $ty {}
    )+};
}

plain_data!(ImageFunc, PackedFixup, Site, Safepoint, RootLink, Inlined);

/// An image's contents, wherever they are.
#[derive(Clone, Copy)]
pub struct ImageView<'a> {
    code: &'a [u8],
    /// Its functions, in the order of their code.
    pub funcs: &'a [ImageFunc],
    sites: &'a [Site],
    safepoints: &'a [Safepoint],
    roots: &'a [RootLink],
    inlined: &'a [Inlined],
    fixups: &'a [PackedFixup],
    /// The packed symbols that have a veneer, and those that have an address in the tail.
    veneers: &'a [u32],
    addresses: &'a [u32],
    /// The id that the code has for each of the module's types.
    type_ids: &'a [u32],
}

impl<'a> ImageView<'a> {
    /// What is to be stored, for [`Image`].
    pub fn parts(&self) -> [&'a [u8]; Image::PARTS] {
        [
            self.code,
            cast_slice(self.funcs),
            cast_slice(self.sites),
            cast_slice(self.safepoints),
            cast_slice(self.roots),
            cast_slice(self.inlined),
            cast_slice(self.fixups),
            cast_slice(self.veneers),
            cast_slice(self.addresses),
            cast_slice(self.type_ids),
        ]
    }

    /// The position in [`funcs`](Self::funcs) of the function that has the code at `offset`.
    pub(super) fn position_at(&self, offset: usize) -> Option<usize> {
        let after = (self.funcs).partition_point(|func| func.start as usize <= offset);
        let position = after.checked_sub(1)?;
        (offset < self.funcs[position].code().end).then_some(position)
    }

    fn ranges(&self, position: usize) -> [Range<usize>; 5] {
        let starts = (position.checked_sub(1)).map_or([0; 5], |before| self.funcs[before].ends);
        let ends = self.funcs[position].ends;
        std::array::from_fn(|table| starts[table] as usize..ends[table] as usize)
    }

    pub(super) fn tables(&self, position: usize) -> Tables<'a> {
        let [sites, safepoints, roots, inlined, _] = self.ranges(position);
        Tables {
            sites: &self.sites[sites],
            safepoints: &self.safepoints[safepoints],
            roots: &self.roots[roots],
            inlined: &self.inlined[inlined],
            frame_bytes: self.funcs[position].frame_bytes,
        }
    }

    fn fixups(&self, position: usize) -> &'a [PackedFixup] {
        let [.., fixups] = self.ranges(position);
        &self.fixups[fixups]
    }
}

/// An image that was stored: the [parts](ImageView::parts) of a linked [`ImageBuilder`], each aligned to
/// four bytes. The first is the code.
#[derive(Clone)]
pub struct Image(pub [ModuleBytes; Self::PARTS]);

impl Image {
    /// How many parts it has.
    pub const PARTS: usize = 10;

    /// Its contents.
    #[inline]
    pub fn view(&self) -> ImageView<'_> {
        ImageView {
            code: &self.0[0],
            funcs: cast_slice(&self.0[1]),
            sites: cast_slice(&self.0[2]),
            safepoints: cast_slice(&self.0[3]),
            roots: cast_slice(&self.0[4]),
            inlined: cast_slice(&self.0[5]),
            fixups: cast_slice(&self.0[6]),
            veneers: cast_slice(&self.0[7]),
            addresses: cast_slice(&self.0[8]),
            type_ids: cast_slice(&self.0[9]),
        }
    }
}

/// Where the parts of a tail are, from the start of the code.
struct Tail {
    veneers: usize,
    addresses: usize,
}

impl Tail {
    /// Less code than this is copied sooner than it is mapped.
    const LEAST_MAPPED: usize = PAGE;

    fn new(code_bytes: usize, veneers: usize) -> Self {
        let start = code_bytes.next_multiple_of(match code_bytes {
            ..Self::LEAST_MAPPED => VENEER_BYTES,
            _ => CodePages::PIECE,
        });
        Self {
            veneers: start,
            addresses: start + veneers * VENEER_BYTES,
        }
    }
}
