//! What the policy remembers about a function, in the two bytes that its slot has for that.
//!
//! A race on these costs at most a compilation that was not needed, or a late one.

use std::sync::atomic::Ordering::Relaxed;

use breakeven_runtime::{Slot, Tier};

/// A fact about a function.
#[derive(Clone, Copy)]
pub(super) enum Note {
    /// The baseline compiler has turned it down.
    BaselineDeclined = 1,
    /// The optimizer has turned it down.
    OptimizerDeclined = 2,
    /// A thread is compiling its baseline code.
    Claimed = 4,
}

impl Note {
    pub(super) fn declined(tier: Tier) -> Self {
        if tier == Tier::Optimized {
            Self::OptimizerDeclined
        } else {
            Self::BaselineDeclined
        }
    }

    pub(super) fn holds(self, slot: &Slot) -> bool {
        slot.notes[0].load(Relaxed) & self as u8 != 0
    }

    /// Makes it hold, and says whether that is new.
    pub(super) fn set(self, slot: &Slot) -> bool {
        slot.notes[0].fetch_or(self as u8, Relaxed) & self as u8 == 0
    }

    pub(super) fn clear(self, slot: &Slot) {
        slot.notes[0].fetch_and(!(self as u8), Relaxed);
    }
}

/// How many budgets the interpreter has spent on the function since it was last compiled.
pub(super) fn steps(slot: &Slot) -> u8 {
    slot.notes[1].load(Relaxed)
}

pub(super) fn set_steps(slot: &Slot, steps: u8) {
    slot.notes[1].store(steps, Relaxed);
}
