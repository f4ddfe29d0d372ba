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

use super::Validator;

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
#[derive(Clone, Debug, Default)]
pub(crate) struct Tables {
    branches: Vec<Branch>,
    wide: Vec<WideBranch>,
    /// Where the last function's table starts in each.
    first_branch: usize,
    first_wide: usize,
}

/// Where a function's side table lies.
#[derive(Clone, Debug)]
pub(crate) struct TableLocation {
    /// Which of the module's [`Tables`].
    pub store: u32,
    branches: Range<u32>,
    wide: Range<u32>,
}

/// The entries that wait for one target, as a list linked through their `entry_delta`.
///
/// It is the last one's index in its function plus one, or 0. A waiting entry's `pc_delta` holds
/// its opcode's offset.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Waiting(u32);

/// A place to jump to.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Target {
    pub offset: u32,
    /// The index in its function of the first entry at or after `offset`.
    pub entry: u32,
}

impl Tables {
    pub(super) fn clear(&mut self) {
        self.branches.clear();
        self.wide.clear();
    }

    /// Starts the next function's table.
    pub(super) fn begin(&mut self) {
        (self.first_branch, self.first_wide) = (self.branches.len(), self.wide.len());
    }

    pub(super) fn location(&self, store: u32) -> TableLocation {
        TableLocation {
            store,
            branches: self.first_branch as u32..self.branches.len() as u32,
            wide: self.first_wide as u32..self.wide.len() as u32,
        }
    }

    pub fn get(&self, location: &TableLocation) -> SideTable<'_> {
        let widen = |range: &Range<u32>| range.start as usize..range.end as usize;
        SideTable {
            branches: &self.branches[widen(&location.branches)],
            wide: &self.wide[widen(&location.wide)],
        }
    }

    /// The code at `offset`, which comes after every entry so far.
    #[inline(always)]
    pub(super) fn here(&self, offset: usize) -> Target {
        Target {
            offset: offset as u32,
            entry: (self.branches.len() - self.first_branch) as u32,
        }
    }

    #[inline(always)]
    fn add(&mut self, mut pc_delta: i32, entry_delta: i32, keep: u32, drop: u32) {
        let adjust = match (keep, drop) {
            (_, 0) => 0,
            (..=1, ..=126) => (drop << 1 | keep) as u8,
            _ => {
                pc_delta = self.add_wide(WideBranch {
                    pc_delta,
                    keep,
                    drop,
                });
                Branch::WIDE
            }
        };
        self.branches.push(Branch {
            pc_delta,
            packed: entry_delta << 8 | i32::from(adjust),
        });
    }

    #[cold]
    fn add_wide(&mut self, wide: WideBranch) -> i32 {
        self.wide.push(wide);
        (self.wide.len() - 1 - self.first_wide) as i32
    }

    /// Adds the entry of the opcode at `from`, which jumps back to `target`.
    #[inline(always)]
    pub(super) fn add_backward(&mut self, from: usize, target: Target, keep: u32, drop: u32) {
        let here = self.here(from);
        self.add(
            target.offset as i32 - here.offset as i32,
            target.entry as i32 - here.entry as i32,
            keep,
            drop,
        );
    }

    /// Adds the entry of the opcode at `from`, whose target is still to come, to `waiting`.
    #[inline(always)]
    pub(super) fn add_forward(&mut self, from: usize, waiting: &mut Waiting, keep: u32, drop: u32) {
        let previous = std::mem::replace(waiting, Waiting(self.here(from).entry + 1));
        self.add(from as i32, previous.0 as i32, keep, drop);
    }

    /// Takes the entry `first`, which has waited longest, out of `waiting` and points it at `offset`.
    ///
    /// Another must be waiting behind it.
    pub(super) fn resolve_first(&mut self, Waiting(mut link): Waiting, first: u32, offset: usize) {
        while link != first + 1 {
            let branch = &mut self.branches[self.first_branch + link as usize - 1];
            link = branch.entry_delta() as u32;
            if link == first + 1 {
                branch.packed = branch.adjust().into();
            }
        }
        self.resolve(Waiting(link), offset);
    }

    /// Points the entries in `waiting` at `offset`.
    #[inline(always)]
    pub(super) fn resolve(&mut self, Waiting(mut link): Waiting, offset: usize) {
        let target = self.here(offset);
        while let Some(entry) = link.checked_sub(1) {
            let branch = &mut self.branches[self.first_branch + entry as usize];
            link = branch.entry_delta() as u32;
            branch.packed = ((target.entry - entry) << 8) as i32 | i32::from(branch.adjust());
            let pc_delta = match branch.adjust() {
                Branch::WIDE => &mut self.wide[self.first_wide + branch.pc_delta as usize].pc_delta,
                _ => &mut branch.pc_delta,
            };
            *pc_delta = target.offset as i32 - *pc_delta;
        }
    }
}

impl Validator<'_> {
    /// Builds side tables from now on, with room for those of about `code_bytes` of code.
    pub fn build_tables(&mut self, code_bytes: usize) {
        self.builds_tables = true;
        // Room that is never touched costs nothing, and growing would copy.
        self.tables.branches.reserve(code_bytes / 10);
    }

    pub fn take_tables(&mut self) -> Tables {
        std::mem::take(&mut self.tables)
    }
}
