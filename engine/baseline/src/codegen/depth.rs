//! A deterministic engine's exact depth: see [`breakeven_runtime::stack::depth`].

use std::mem::offset_of;

use breakeven_runtime::{Store, Trap};

use super::Codegen;
use super::calls::Call;
use super::frame::in_store;
use crate::target::*;

const BUDGET: usize = offset_of!(Store, run.budget);

/// A function's cost, and where its frame keeps the budget that it leaves.
#[derive(Clone, Copy)]
pub struct Depth {
    pub cost: i32,
    pub left: Address,
}

impl Codegen<'_> {
    /// Takes the function's cost from the budget, at an entry. This uses only the scratch register.
    pub fn charge_depth(&mut self) {
        let Some(Depth { cost, left }) = self.frame.depth else {
            return;
        };
        self.load_store(SCRATCH);
        self.asm.load(4, SCRATCH, in_store(BUDGET));
        self.asm.sub(false, SCRATCH, cost);
        let overflow = (self.asm).trap_label(self.facts.code_start, Trap::StackOverflow);
        self.asm.jump_if(Cond::SIGN, overflow);
        self.asm.store(4, left, SCRATCH);
    }

    /// Hands the budget to a callee, by way of two free registers.
    #[inline]
    pub fn pass_depth(&mut self, kind: Call, [store, budget]: [Reg; 2]) {
        let Some(Depth { cost, left }) = self.frame.depth else {
            return;
        };
        self.load_store(store);
        self.asm.load(4, budget, left);
        if kind == Call::Tail {
            self.asm.add(false, budget, cost);
        }
        self.asm.store(4, Address::field(store, BUDGET), budget);
    }
}
