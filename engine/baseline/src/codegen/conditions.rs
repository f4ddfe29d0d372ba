//! Conditions. One stays in the flags if a branch or a `select` comes next.

use breakeven_module::ops::code;

use super::Codegen;
use super::value::{Loc, Ty, Value};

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
pub fn takes_condition(byte: u8) -> bool {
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
        self.compare_with_zero(value);
        Cond::NE
    }

    #[inline]
    pub fn compare_with_zero(&mut self, value: Value) {
        match value.loc() {
            Loc::Mem(address) => self.asm.compare(value.ty().is_wide(), address, 0),
            _ => {
                let reg = self.in_reg_or(value, SCRATCH);
                self.asm.test(value.ty().is_wide(), reg);
            }
        }
    }
}
