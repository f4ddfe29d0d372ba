//! Conditions. One stays in the flags if a branch or a `select` comes next.

use breakeven_module::ops::code;

use super::Codegen;
use super::value::{Loc, Ty};

use crate::target::*;

/// What becomes of a condition.
#[derive(Clone, Copy)]
pub struct Use {
    is_negated: bool,
    /// Whether the next opcode takes it from the flags.
    is_fused: bool,
}

/// Whether the opcode with this first byte takes a condition.
#[inline]
fn takes_condition(byte: u8) -> bool {
    matches!(
        byte.into(),
        code::BrIf | code::If | code::Select | code::TypedSelect
    )
}

impl Codegen<'_> {
    /// Consumes the opcode that comes next, if it is this one-byte one.
    #[inline(always)]
    pub fn consume(&mut self, code: u32) -> bool {
        let is_next = u32::from(self.reader.peek()) == code;
        if is_next {
            self.reader.byte();
            self.meter.count(code);
        }
        is_next
    }

    /// Looks at what follows a condition. This comes before the instruction that sets the flags.
    #[inline(always)]
    pub fn begin_condition(&mut self) -> Use {
        let mut is_negated = false;
        while self.consume(code::I32Eqz) {
            is_negated = !is_negated;
        }
        let is_fused = takes_condition(self.reader.peek());
        if is_fused {
            // Paying changes the flags.
            self.pay_fuel_for_next();
        }
        Use {
            is_negated,
            is_fused,
        }
    }

    /// Pushes the condition that is in the flags.
    #[inline(always)]
    pub fn push_condition(&mut self, usage: Use, cond: Cond) {
        let cond = if usage.is_negated { !cond } else { cond };
        if usage.is_fused {
            return self.push(Ty::I32, Loc::Flags(cond));
        }
        let to = self.result(Ty::I32, RegSet::GENERAL);
        self.asm.set_if(cond, to);
    }

    /// Pays for the code so far, and takes the top operand into the flags.
    #[inline(always)]
    pub fn pop_condition(&mut self) -> Cond {
        self.pay_fuel();
        let value = self.pop();
        self.regs.flags_are_live = true;
        if let Loc::Flags(cond) = value.loc() {
            return cond;
        }
        self.nonzero(value)
    }

    #[inline(never)]
    pub fn eqz(&mut self) {
        let (usage, value) = (self.begin_condition(), self.pop());
        let is_set = self.nonzero(value);
        self.push_condition(usage, !is_set);
    }

    pub fn compare(&mut self, mut cond: Cond) {
        let (usage, (mut a, mut b)) = (self.begin_condition(), self.pop_two());
        if a.is_const() {
            (a, b, cond) = (b, a, cond.swapped());
        }
        let cond = self.relation(cond, a, b);
        self.push_condition(usage, cond);
    }

    /// An `and`, which needs no result if that would only be tested.
    #[inline(never)]
    pub fn and_or_test(&mut self, wide: bool) {
        let next = self.reader.peek();
        let is_tested = if wide {
            self.consume(code::I64Eqz)
        } else {
            u32::from(next) == code::I32Eqz || takes_condition(next)
        };
        if !is_tested {
            return self.and(wide);
        }
        let (usage, (a, b)) = (self.begin_condition(), self.pop_two());
        let cond = self.overlap(a, b);
        self.push_condition(usage, if wide { !cond } else { cond });
    }
}
