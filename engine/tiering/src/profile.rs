//! What has been learned about a module. Each function's part is in the two bytes that its slot has
//! for that.
//!
//! A race on these costs at most a compilation that was not needed, or a late one.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use breakeven_module::ModuleInfo;
use breakeven_runtime::abi::Entry;
use breakeven_runtime::{Slot, Tier};
use breakeven_sys::Mutex;

use crate::archive::Learned;
use crate::watch::Watches;

/// Each compiler may make this many bytes of code and tables for any module,
const CODE_FOR_ANY: usize = 4 << 20;
/// and this many more for each byte of its bodies. Real programs need under a quarter of that.
const CODE_PER_BYTE: usize = 32;

/// What belongs to the module as a whole.
pub(crate) struct Profile {
    /// The entries into its loops, by the loop's offset and the entry's tier. `None` stands for one that
    /// was asked for and is not there, so that it is asked for once.
    loops: Mutex<BTreeMap<(u32, Tier), Option<usize>>>,
    pub(crate) watches: Watches,
    /// How many bytes each compiler may make, and has made.
    code_allowed: usize,
    code_made: [AtomicUsize; 2],
    pub(crate) learned: Learned,
}

impl Profile {
    pub(crate) fn new(info: &ModuleInfo) -> Self {
        Self {
            loops: Mutex::default(),
            watches: Watches::default(),
            code_allowed: CODE_FOR_ANY + CODE_PER_BYTE * info.code_range().len(),
            code_made: Default::default(),
            learned: Learned::default(),
        }
    }

    /// The best entry into a loop that is above tier `from`.
    pub(crate) fn loop_entry(&self, offset: u32, from: Tier) -> Option<Entry> {
        let loops = self.loops.lock();
        let better = loops
            .range((offset, from)..=(offset, Tier::Optimized))
            .filter(|((_, tier), _)| *tier > from);
        better
            .rev()
            .find_map(|(_, &entry)| entry)
            .map(std::ptr::with_exposed_provenance)
    }

    /// Whether a compiler has been asked for an entry into a loop.
    pub(crate) fn has_tried_loop(&self, offset: u32, tier: Tier) -> bool {
        self.loops.lock().contains_key(&(offset, tier))
    }

    /// Notes what came of asking for one.
    pub(crate) fn note_loop(&self, offset: u32, tier: Tier, entry: Option<Entry>) {
        let entry = entry.map(|entry| entry.expose_provenance());
        self.loops.lock().entry((offset, tier)).or_insert(entry);
    }

    /// Adds to what a compiler has made, and says whether that is still within its allowance.
    pub(crate) fn spend(&self, tier: Tier, bytes: usize) -> bool {
        let made = &self.code_made[usize::from(tier == Tier::Optimized)];
        made.fetch_add(bytes, Relaxed) + bytes <= self.code_allowed
    }
}

/// A fact about a function.
#[derive(Clone, Copy)]
pub(crate) enum Note {
    /// The baseline compiler has turned it down.
    BaselineDeclined = 1,
    /// The optimizer has turned it down.
    OptimizerDeclined = 2,
    /// A thread is compiling its baseline code.
    Claimed = 4,
    /// It has been hot enough for the top tier, and has any profile that it needs.
    Hot = 128,
}

impl Note {
    pub(crate) fn declined(tier: Tier) -> Self {
        if tier == Tier::Optimized {
            Self::OptimizerDeclined
        } else {
            Self::BaselineDeclined
        }
    }

    pub(crate) fn holds(self, slot: &Slot) -> bool {
        slot.notes[0].load(Relaxed) & self as u8 != 0
    }

    /// Makes it hold, and says whether that is new.
    pub(crate) fn set(self, slot: &Slot) -> bool {
        slot.notes[0].fetch_or(self as u8, Relaxed) & self as u8 == 0
    }

    pub(crate) fn clear(self, slot: &Slot) {
        slot.notes[0].fetch_and(!(self as u8), Relaxed);
    }
}

/// How many budgets the interpreter has spent on the function since it was last compiled.
pub(crate) fn steps(slot: &Slot) -> u8 {
    slot.notes[1].load(Relaxed)
}

pub(crate) fn set_steps(slot: &Slot, steps: u8) {
    slot.notes[1].store(steps, Relaxed);
}
