//! A deterministic engine's exact depth: see [`breakeven_runtime::stack::depth`].
//!
//! The budget is loaded once. What the inlined frames have taken from it is known at each instruction.

use std::mem::offset_of;

use breakeven_runtime::stack::depth::frame_cost;
use breakeven_runtime::{Store, Trap};
use cranelift_codegen::ir::InstBuilder;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I32;

use super::Translator;

const BUDGET: usize = offset_of!(Store, run.budget);

impl Translator<'_> {
    /// Loads the budget, in the entry block, if the engine keeps one.
    pub(super) fn load_budget(&mut self) {
        if self.module.engine.settings.deterministic {
            self.entry.budget = Some(self.store_field(I32, BUDGET));
        }
    }

    /// What has been taken from the budget by the time that a call from the current frame starts.
    pub(super) fn cost_at_call(&self, is_tail: bool) -> i32 {
        let own = frame_cost(self.info.facts(self.frame.func));
        self.frame.outer_cost + if is_tail { 0 } else { own }
    }

    /// Overflows unless the budget covers the current frame.
    pub(super) fn charge_depth(&mut self) {
        let Some(budget) = self.entry.budget else {
            return;
        };
        self.pay_fuel();
        let cost = i64::from(self.cost_at_call(false));
        let is_short = self.ins().icmp_imm_s(IntCC::SignedLessThan, budget, cost);
        self.rarely(is_short, |this| {
            this.save_fuel();
            this.trap(Trap::StackOverflow);
        });
    }

    /// Hands the budget to a callee.
    pub(super) fn pass_depth(&mut self, is_tail: bool) {
        if let Some(budget) = self.entry.budget {
            let cost = i64::from(self.cost_at_call(is_tail));
            let left = self.ins().iadd_imm_s(budget, -cost);
            self.set_store_field(BUDGET, left);
        }
    }
}
