//! Division and remainder. The instructions never fault, so the code tests for each trap.

use breakeven_runtime::Trap;
use breakeven_runtime::code::Reciprocal;

use crate::codegen::{Codegen, Ty};
use crate::target::aarch64::encode::bits;
use crate::target::aarch64::op::Modifier;
use crate::target::aarch64::*;

impl Divisions for Codegen<'_> {
    fn divide_by_variable(&mut self, division: Division) {
        let (a, b) = self.pop_two();
        let (ty, wide, a, b) = (a.ty(), a.ty().is_wide(), self.in_reg(a), self.in_reg(b));
        self.trap_if(!Cond::nonzero(wide, b), Trap::IntegerDivisionByZero);
        let divide = if division.is_signed {
            op::SDIV
        } else {
            op::UDIV
        }
        .wide(wide);
        if division.is_remainder {
            self.asm.op3(divide, SCRATCH, a, b);
            return self.push_remainder(ty, a, b);
        }
        if division.is_signed {
            // If the divisor is -1, see whether the dividend overflows when 1 is taken from it.
            self.asm.compare(wide, b, -1);
            self.asm
                .emit(op::CCMP_IMM.wide(wide).with(1, 16).with(a.number(), 5));
            self.trap_if(Cond::OVERFLOW, Trap::IntegerOverflow);
        }
        self.finish(ty, divide, a, b);
    }

    fn divide_by_constant(&mut self, division: Division, ty: Ty, divisor: u64) {
        let ((dividend, _), wide) = (self.pop_two(), ty.is_wide());
        let (dividend, reciprocal) = (
            self.in_reg(dividend),
            Reciprocal::new(divisor, wide, division.is_signed),
        );
        let to = if division.is_remainder {
            SCRATCH
        } else {
            self.output(ty)
        };
        let count = self.scale_quotient(dividend, reciprocal, wide, division.is_signed);
        if division.is_signed {
            self.asm
                .shift_imm(Shift::Arithmetic, true, SCRATCH, SCRATCH, count);
            let sign = Modifier::shift(Shift::Arithmetic, bits(wide) - 1);
            self.asm
                .op3(sign.on(op::SUB).wide(wide), to, SCRATCH, dividend);
        } else {
            self.asm.shift_imm(Shift::Right, true, to, SCRATCH, count);
        }
        if division.is_remainder {
            self.asm.move_imm(X17, divisor);
            self.push_remainder(ty, dividend, X17);
        }
    }
}

impl Codegen<'_> {
    /// Given the quotient in the scratch register.
    fn push_remainder(&mut self, ty: Ty, dividend: Reg, divisor: Reg) {
        let to = self.output(ty);
        self.asm.multiply_add(
            op::MSUB.wide(ty.is_wide()),
            to,
            [SCRATCH, divisor],
            dividend,
        );
    }

    /// Leaves a multiple of the quotient in the scratch register, and returns how far that has to be shifted.
    fn scale_quotient(
        &mut self,
        dividend: Reg,
        reciprocal: Reciprocal,
        wide: bool,
        is_signed: bool,
    ) -> u32 {
        let asm = &mut self.asm;
        asm.move_imm(X17, reciprocal.multiplier);
        match (wide, is_signed) {
            (false, false) => {
                let increment = if reciprocal.increment { X17 } else { ZR };
                asm.multiply_add(op::UMADDL, SCRATCH, [dividend, X17], increment);
            }
            (false, true) => {
                asm.extend_signed(true, 4, SCRATCH, dividend);
                asm.op3(op::MUL.wide(true), SCRATCH, SCRATCH, X17);
            }
            (true, false) => {
                asm.op3(op::UMULH, X17, dividend, X17);
                asm.op3(op::SUB.wide(true), SCRATCH, dividend, X17);
                asm.op3(
                    Modifier::shift(Shift::Right, 1).on(op::ADD).wide(true),
                    SCRATCH,
                    X17,
                    SCRATCH,
                );
            }
            (true, true) => {
                asm.op3(op::SMULH, X17, dividend, X17);
                asm.op3(op::ADD.wide(true), SCRATCH, dividend, X17);
            }
        }
        if wide {
            reciprocal.log - 1
        } else {
            reciprocal.log + 31
        }
    }
}
