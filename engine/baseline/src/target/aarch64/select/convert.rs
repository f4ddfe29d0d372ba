//! Conversions between integers and floats. The instructions saturate.

use breakeven_runtime::Trap;

use crate::codegen::{Codegen, Ty};
use crate::target::aarch64::encode::bits;
use crate::target::aarch64::*;

impl Conversions for Codegen<'_> {
    fn move_bits(&mut self, wide: bool, to: Reg, from: Reg) {
        let opcode = if to.is_vector() {
            op::FMOV_IN
        } else {
            op::FMOV_OUT
        };
        self.asm.op2(opcode.wide(wide).double(wide), to, from);
    }

    fn convert(&mut self, ty: Ty, is_signed: bool) {
        let wide = self.stack[self.stack.len() - 1].ty().is_wide();
        let opcode = if is_signed { op::SCVTF } else { op::UCVTF };
        self.unary(ty, opcode.wide(wide).double(ty.is_wide()));
    }

    fn truncate_float(&mut self, truncation: Truncation) {
        let value = self.pop();
        let (double, from) = (value.ty().is_wide(), self.first(value));
        if !truncation.saturates {
            self.check_range(truncation, double, from);
        }
        let opcode = if truncation.is_signed {
            op::FCVTZS
        } else {
            op::FCVTZU
        };
        let to = self.output(truncation.to);
        self.asm.op2(
            opcode.wide(truncation.to.is_wide()).double(double),
            to,
            from,
        );
    }
}

impl Codegen<'_> {
    /// Traps unless a float's whole part fits the integer.
    fn check_range(
        &mut self,
        Truncation { to, is_signed, .. }: Truncation,
        double: bool,
        from: Reg,
    ) {
        let end = (1u128 << (bits(to.is_wide()) - u32::from(is_signed))) as f64;
        // One less than the least integer does not fit, but a float may be unable to tell the two apart.
        let (start, is_less) = match (is_signed, double && !to.is_wide()) {
            (false, _) => (-1.0, Cond::BELOW_EQ),
            (true, true) => (-end - 1.0, Cond::BELOW_EQ),
            (true, false) => (-end, Cond::SIGN),
        };
        self.compare_with_constant(double, from, start);
        self.trap_if(Cond::OVERFLOW, Trap::BadConversionToInteger);
        self.trap_if(is_less, Trap::IntegerOverflow);
        self.compare_with_constant(double, from, end);
        self.trap_if(Cond::GREATER_EQ, Trap::IntegerOverflow);
    }

    fn compare_with_constant(&mut self, double: bool, reg: Reg, value: f64) {
        match double {
            true => self.asm.load_float(8, V30, value.to_bits()),
            false => self.asm.load_float(4, V30, (value as f32).to_bits().into()),
        }
        self.asm.emit(
            op::FCMP
                .double(double)
                .with(V30.number(), 16)
                .with(reg.number(), 5),
        );
    }
}
