//! Comparisons and `select`. A test for zero, of a sign or of one bit is left for its branch to make.

use crate::codegen::{Codegen, Loc, Ty, Value};
use crate::target::aarch64::encode::bits;
use crate::target::aarch64::op::neon;
use crate::target::aarch64::*;

impl Comparisons for Codegen<'_> {
    #[inline(always)]
    fn nonzero(&mut self, value: Value) -> Cond {
        Cond::nonzero(value.ty().is_wide(), self.in_reg(value))
    }

    #[inline(always)]
    fn relation(&mut self, cond: Cond, a: Value, b: Value) -> Cond {
        let wide = a.ty().is_wide();
        let Loc::Const(imm) = b.loc() else {
            let (a, b) = (self.first(a), self.second(b));
            self.asm.compare(wide, a, b);
            return cond;
        };
        let a = self.in_reg(a);
        match (imm, cond) {
            (0, Cond::NE) => Cond::nonzero(wide, a),
            (0, Cond::EQ) => !Cond::nonzero(wide, a),
            (0, Cond::LESS) | (-1, Cond::LESS_EQ) => Cond::bit_set(a, bits(wide) - 1),
            (0, Cond::GREATER_EQ) | (-1, Cond::GREATER) => !Cond::bit_set(a, bits(wide) - 1),
            _ => {
                self.asm.arithmetic_imm(op::SUBS.wide(wide), ZR, a, imm);
                cond
            }
        }
    }

    #[inline(always)]
    fn overlap(&mut self, a: Value, b: Value) -> Cond {
        let (test, a) = (op::ANDS.wide(a.ty().is_wide()), self.in_reg(a));
        match b.unsigned() {
            Some(mask) if mask.is_power_of_two() => return Cond::bit_set(a, mask.ilog2()),
            Some(mask) => self.asm.logic_imm(test, ZR, a, mask),
            None => {
                let b = self.second(b);
                self.asm.op3(test, ZR, a, b);
            }
        }
        Cond::NE
    }

    #[inline(never)]
    fn select(&mut self) {
        let cond = self.pop_condition();
        let (mut code, (mut chosen, mut other)) = (self.asm.in_flags(cond), self.pop_two());
        let ty = chosen.ty();
        if ty == Ty::V128 {
            self.asm.choose(op::CSINV, code ^ 1, SCRATCH, ZR, ZR);
            self.asm.splat(1, V31, SCRATCH);
            let (chosen, other, to) = (self.in_reg(chosen), self.second(other), self.output(ty));
            return self.asm.blend(to, V31, chosen, other);
        }
        if ty.is_vector() {
            let (chosen, other) = (self.first(chosen), self.second(other));
            return self.finish(
                ty,
                op::FCSEL.double(ty.is_wide()).with(code, 12),
                chosen,
                other,
            );
        }
        // The last operand can be made from the zero register.
        if matches!(chosen.imm(), Some(-1..=1)) {
            (chosen, other, code) = (other, chosen, code ^ 1);
        }
        let (opcode, other) = match other.imm() {
            Some(1) => (op::CSINC, ZR),
            Some(-1) => (op::CSINV, ZR),
            _ => (op::CSEL, self.second(other)),
        };
        let chosen = if chosen.imm() == Some(0) {
            ZR
        } else {
            self.first(chosen)
        };
        self.finish(ty, opcode.wide(ty.is_wide()).with(code, 12), chosen, other);
    }
}

impl Codegen<'_> {
    pub(super) fn compare_floats(&mut self, cond: Cond) {
        let (usage, (a, b)) = (self.begin_condition(), self.pop_two());
        let (double, a) = (a.ty().is_wide(), self.first(a));
        let compare = match b.imm() {
            Some(0) => op::FCMP_ZERO,
            _ => op::FCMP.with(self.second(b).number(), 16),
        };
        self.asm.emit(compare.double(double).with(a.number(), 5));
        self.push_condition(usage, cond);
    }

    /// `v128.any_true`, or given the logarithm of the lanes' size, `all_true`.
    pub(super) fn test_vector(&mut self, all_of: Option<usize>) {
        let (usage, mut from) = (self.begin_condition(), self.pop_reg());
        if let Some(log) = all_of {
            self.asm.op2(neon::CMEQ_ZERO.lanes(log), V31, from);
            from = V31;
        }
        let any = self.temp(Ty::I64);
        self.asm.op3(neon::UMAXP.lanes(2), V31, from, from);
        self.move_bits(true, any, V31);
        let is_any = Cond::nonzero(true, any);
        self.push_condition(usage, if all_of.is_some() { !is_any } else { is_any });
    }
}
