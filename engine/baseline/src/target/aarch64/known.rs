//! What the instructions since the last label have left behind, which spares later ones work.
//!
//! Each fact is about the value that a register has now, and goes when an instruction writes to that.

use super::op::Modifier;
use super::{Reg, RegSet};
use crate::target::Tracking;

/// The registers that hold sums.
const SUMS: [Reg; 2] = [Reg(0), Reg(1)];

/// An instruction that a later one can do as part of its own work.
#[derive(Clone, Copy)]
pub enum Fusable {
    Modified(Reg, Modifier),
    Product(Reg, Reg),
}

/// One that ends at an offset, and has written a register, of 64 bits or 32.
#[derive(Clone, Copy)]
pub struct Last {
    pub end: u32,
    pub to: Reg,
    pub wide: bool,
    pub operation: Fusable,
}

/// The facts. An index is one into the first memory, and that memory's own register stands for index 0.
#[derive(Default)]
pub struct Known {
    /// The indices from which an access has succeeded, and for each, how far the furthest reached.
    /// A memory never shrinks.
    accessed: RegSet,
    reach: [u32; 32],
    /// The registers in [`SUMS`], and the indices in `sums`, that are unchanged since their sum was made.
    summed: RegSet,
    /// The index and the displacement that each adds to the memory's address.
    sums: [(Reg, i32); 2],
    /// Which of the two was used last.
    newer: bool,
    pub(super) last: Option<Last>,
}

impl Tracking for Known {
    #[inline(always)]
    fn forget(&mut self) {
        (self.accessed, self.summed, self.last) = (RegSet::EMPTY, RegSet::EMPTY, None);
    }
}

impl Known {
    #[inline(always)]
    pub(super) fn overwrite(&mut self, regs: RegSet) {
        self.accessed -= regs;
        self.summed -= regs;
    }

    /// Notes an access that ends `end` bytes past an index, and says whether one has succeeded that went as far.
    #[inline(always)]
    pub(super) fn access(&mut self, index: Reg, end: u32) -> bool {
        let reach = &mut self.reach[index.index() % 32];
        let before = if self.accessed.has(index) { *reach } else { 0 };
        *reach = before.max(end);
        self.accessed |= index.set();
        end <= before
    }

    /// The register that has a sum, or else the one to make it in.
    #[inline(always)]
    pub(super) fn find_sum(&mut self, index: Reg, disp: i32) -> Result<Reg, Reg> {
        let is_valid = |at: usize| self.summed.has(SUMS[at]) && self.summed.has(self.sums[at].0);
        let found = (0..2).find(|&at| self.sums[at] == (index, disp) && is_valid(at));
        let newer = usize::from(self.newer);
        let at = found.unwrap_or(newer ^ usize::from(is_valid(newer)));
        self.newer = at == 1;
        found.map(|at| SUMS[at]).ok_or(SUMS[at])
    }

    /// Notes the sum that [`find_sum`](Self::find_sum) has just asked for.
    #[inline(always)]
    pub(super) fn add_sum(&mut self, index: Reg, disp: i32) {
        let (at, other) = (usize::from(self.newer), usize::from(!self.newer));
        // The other may be of an earlier value of the same register.
        let is_stale = self.sums[other].0 == index && !self.summed.has(index);
        self.summed -= SUMS[other].set().when(is_stale);
        self.summed |= SUMS[at].set() | index.set();
        self.sums[at] = (index, disp);
    }
}
