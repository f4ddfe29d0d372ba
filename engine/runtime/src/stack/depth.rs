//! How deep a guest may call.
//!
//! Each function has a [cost](frame_cost) that follows from its code alone, and no tier's frame for it
//! takes more than twice that. So every mix of tiers reaches any depth whose costs add up to half of the
//! stack. Past that, where a guest overflows depends on the tiers that it met.
//!
//! A [deterministic](Settings::deterministic) engine counts instead. A function takes its cost from
//! [`Run::budget`](crate::Run::budget) on entry, before it polls, and overflows at its first opcode if
//! that leaves less than nothing. Before a call it writes back what it left, and before a tail call, or
//! leaving by on-stack replacement, what it found. So returns and exceptions have nothing to do. No frame
//! then takes more than its cost, so the budget runs out before the stack does.

use breakeven_module::BodyFacts;

use super::trim::SHALLOW_BYTES;
use super::{BYTES_PER_SLOT, MAX_GUEST_STACK};
use crate::code::Declined;
use crate::{Module, Settings};

/// What the least frame costs: enough for an entry into the interpreter on aarch64, where that is largest.
/// It is the same on every architecture, so that a deterministic guest overflows at the same depth.
const FRAME_COST: u32 = 368;
const _: () = assert!(crate::arch::INTERPRETER_FRAME + 16 <= FRAME_COST as usize);
/// What a call from a host function takes from the budget.
const REENTRY_COST: i32 = 1024;
/// How much more stack a deterministic guest has than budget, for the host's frames.
const MARGIN: usize = 64 << 10;

/// What a frame of a function counts for, in bytes.
pub fn frame_cost(facts: &BodyFacts) -> i32 {
    // The limits on a body keep this below 2^28.
    (FRAME_COST + 16 * (facts.num_locals + facts.max_height) + 4 * facts.max_depth) as i32
}

/// The cost of a function that has been validated, if the engine counts it.
#[inline]
pub fn counted_cost(module: &Module, func: u32) -> Option<i32> {
    (module.engine.settings.deterministic).then(|| frame_cost(module.info.facts(func)))
}

/// Declines a frame of `bytes`, below its frame pointer, that is more than the function's cost allows.
/// Code that does not check for overflow is exempt.
pub fn check_frame(module: &Module, func: u32, bytes: u32) -> Result<(), Declined> {
    let times = if module.engine.settings.deterministic {
        1
    } else {
        2
    };
    if bytes + 16 > times * frame_cost(module.info.facts(func)) as u32 {
        return Err(Declined::Limit("its frame would be too large".into()));
    }
    Ok(())
}

/// What a call gets on a new stack.
#[derive(Clone, Copy)]
pub(crate) struct Allowance {
    /// Of native stack: a multiple of 16.
    pub(super) bytes: u32,
    /// Of the value stack, until the interpreter asks for the rest.
    pub(crate) shallow_slots: u32,
    pub(crate) budget: i32,
}

impl Allowance {
    /// That of a store's outermost call.
    pub(crate) fn new(settings: &Settings) -> Self {
        if settings.deterministic {
            Self::counted(settings.stack_bytes.min(MAX_GUEST_STACK - MARGIN) as i32)
        } else {
            Self::uncounted(settings.stack_bytes)
        }
    }

    pub(crate) fn uncounted(bytes: usize) -> Self {
        let bytes = bytes.min(MAX_GUEST_STACK) & !15;
        Self {
            bytes: bytes as u32,
            shallow_slots: (bytes / BYTES_PER_SLOT).min(SHALLOW_BYTES / 8) as u32,
            budget: 0,
        }
    }

    fn counted(budget: i32) -> Self {
        Self {
            budget,
            ..Self::uncounted(MAX_GUEST_STACK)
        }
    }

    /// That of a deterministic call from a host function, which was left `budget`.
    pub(crate) fn after_reentry(budget: i32) -> Option<Self> {
        (budget >= REENTRY_COST).then(|| Self::counted(budget - REENTRY_COST))
    }

    /// Whether its budget would run out before so many bytes of stack.
    pub(crate) fn fits_in(self, bytes: usize) -> bool {
        self.budget as usize + MARGIN / 2 <= bytes
    }
}
