//! The interpreter's table of branch targets (Titzer, "A fast in-place interpreter for WebAssembly", 2022).
//!
//! A function's table has an entry for each way that its code can jump, in the code's order: one for
//! each `if` (taken when false), `else`, `br`, `br_if` and `br_on_*`, and one for each label of a
//! `br_table`, the default last. The interpreter keeps a pointer to the next entry beside its
//! position, so it never searches.
//!
//! A branch to a loop goes to the `loop` opcode; one to the function's own label goes to the final
//! `end` opcode; every other goes just past an `end` or an `else`.

use std::ops::Range;

/// One way that the code can jump.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Branch {
    /// The target's offset less that of the branch's opcode; for a wide entry, an index into
    /// [`SideTable::wide`].
    pub pc_delta: i32,
    /// [`entry_delta`](Self::entry_delta) in the high 24 bits and [`adjust`](Self::adjust) in the low 8.
    pub packed: i32,
}

impl Branch {
    /// The value of [`adjust`](Self::adjust) for an entry that continues in a [`WideBranch`].
    pub const WIDE: u8 = 255;

    /// The index of the first entry at or after the target, less the index of this one.
    #[inline(always)]
    pub fn entry_delta(self) -> i32 {
        self.packed >> 8
    }

    /// How the stack changes: 0 for not at all, [`WIDE`](Self::WIDE), or else `drop << 1 | keep`.
    #[inline(always)]
    pub fn adjust(self) -> u8 {
        self.packed as u8
    }
}

/// The rest of an entry whose change to the stack does not fit in a byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct WideBranch {
    /// The target's offset less that of the branch's opcode.
    pub pc_delta: i32,
    /// How many operands the label takes.
    pub keep: u32,
    /// How many operands beneath those are discarded.
    pub drop: u32,
}

/// A function's branch targets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SideTable<'a> {
    /// The entries, in the code's order.
    pub branches: &'a [Branch],
    /// What the wide entries point to.
    pub wide: &'a [WideBranch],
}

/// The side tables of some functions, end to end.
#[derive(Debug, Default)]
pub(crate) struct Tables {
    pub(super) branches: Vec<Branch>,
    pub(super) wide: Vec<WideBranch>,
}

/// Where a function's side table lies.
#[derive(Clone, Debug)]
pub(crate) struct TableLocation {
    /// Which of the module's [`Tables`].
    pub store: u32,
    pub(super) branches: Range<u32>,
    pub(super) wide: Range<u32>,
}

impl Tables {
    pub fn get(&self, location: &TableLocation) -> SideTable<'_> {
        let widen = |range: &Range<u32>| range.start as usize..range.end as usize;
        SideTable {
            branches: &self.branches[widen(&location.branches)],
            wide: &self.wide[widen(&location.wide)],
        }
    }
}
