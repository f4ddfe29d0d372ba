//! Conversions between integers and floats.

use breakeven_runtime::Trap;

use crate::codegen::{Codegen, Ty};
use crate::target::x64::op::ext;
use crate::target::x64::*;

impl Conversions for Codegen<'_> {
    fn move_bits(&mut self, wide: bool, to: Reg, from: Reg) {
        if to.is_vector() {
            self.asm.vex2(op::MOVD.wide(wide), to, from);
        } else {
            self.asm.vex2(op::MOVD_STORE.wide(wide), from, to);
        }
    }

    fn convert(&mut self, ty: Ty, is_signed: bool) {
        let value = self.pop();
        let (from, to) = (self.in_reg(value), self.result(ty, RegSet::EMPTY));
        let convert = op::CVTSI2F
            .scalar(ty.is_wide())
            .wide(value.ty().is_wide() || !is_signed);
        // The instruction keeps the rest of a register, so give it one that it need not wait for.
        self.asm.vex(op::XORPS, to, to, to);
        self.asm.vex(convert, to, to, from);
        if value.ty().is_wide() && !is_signed {
            self.asm.test(true, from);
            self.rarely(Cond::SIGN, |this| {
                // Halve it, keeping the lost bit for rounding, and double the result.
                this.asm.copy(RAX, from);
                this.asm.shift_imm(Shift::Right, true, RAX, 1);
                let skip = this.asm.skip_if(Cond::ABOVE_EQ);
                this.asm.alu_imm(Alu::Or, true, RAX, 1);
                this.asm.land(skip);
                this.asm.vex(convert, to, to, RAX);
                this.asm.vex(op::ADDPS.scalar(ty.is_wide()), to, to, to);
            });
        }
    }

    /// Every conversion goes by a signed 64-bit one, whose result says whether to look closer.
    fn truncate_float(&mut self, truncation: Truncation) {
        const TWO_TO_63: f64 = (1u64 << 63) as f64;
        let value = self.pop();
        let (double, from) = (value.ty().is_wide(), self.in_reg(value));
        let (to, done) = (self.result(truncation.to, RegSet::EMPTY), self.asm.label());
        let convert = op::CVTTF2SI.scalar(double).w();
        self.asm.vex2(convert, to, from);
        let is_doubtful = match (truncation.to, truncation.is_signed) {
            (Ty::I32, is_signed) => {
                self.asm
                    .op(if is_signed { op::MOVSXD.w() } else { op::MOV }, RAX, to);
                self.asm.alu(Alu::Cmp, true, RAX, to);
                self.asm.mov(false, to, to);
                Cond::NE
            }
            (_, true) => {
                self.asm.alu_imm(Alu::Cmp, true, to, 1);
                Cond::OVERFLOW
            }
            (_, false) => {
                self.asm.test(true, to);
                Cond::SIGN
            }
        };
        self.divert(is_doubtful, done, |this| {
            let out_of_range = this.asm.label();
            if truncation.to == Ty::I64 && truncation.is_signed {
                let least = this.float_constant(double, -TWO_TO_63);
                this.asm.vex2(op::UCOMISS.packed(double), from, least);
                this.asm.jump_if(Cond::UNORDERED, out_of_range);
                this.asm.jump_if(Cond::EQ, done);
            } else if truncation.to == Ty::I64 {
                let half = this.float_constant(double, TWO_TO_63);
                this.asm.vex(op::SUBPS.scalar(double), XMM15, from, half);
                this.asm.vex2(convert, to, XMM15);
                this.asm.op(op::BIT_IMM.w(), ext::BTS, to);
                this.asm.put(63, 1);
                this.asm.jump_if(Cond::ABOVE_EQ, done);
            }
            this.asm.bind(out_of_range);
            this.out_of_range(truncation, double, from, to);
        });
        self.asm.bind(done);
    }
}

impl Codegen<'_> {
    fn float_constant(&mut self, double: bool, value: f64) -> Rm {
        self.asm.constant(if double {
            value.to_bits().into()
        } else {
            (value as f32).to_bits().into()
        })
    }

    fn out_of_range(&mut self, truncation: Truncation, double: bool, from: Reg, to: Reg) {
        self.asm.vex(op::XORPS, XMM15, XMM15, XMM15);
        self.asm.vex2(op::UCOMISS.packed(double), from, XMM15);
        if !truncation.saturates {
            self.trap_if(Cond::UNORDERED, Trap::BadConversionToInteger);
            return self.asm.trap(self.position, Trap::IntegerOverflow);
        }
        let greatest =
            u64::MAX >> (64 - 8 * truncation.to.bytes() + u32::from(truncation.is_signed));
        let least = if truncation.is_signed {
            greatest + 1
        } else {
            0
        };
        self.asm.load_imm(to, greatest);
        for (cond, result) in [(Cond::BELOW, least), (Cond::UNORDERED, 0)] {
            self.asm.load_imm(RAX, result);
            self.asm.cmov(cond, true, to, RAX);
        }
    }
}
