//! Floating-point arithmetic. What works on whole registers serves vectors too.

use crate::codegen::{Codegen, Ty};
use crate::target::x64::op::{ext, predicate};
use crate::target::x64::*;

/// Every lane's sign bit.
fn signs(double: bool) -> u128 {
    if double {
        1 << 127 | 1 << 63
    } else {
        1 << 127 | 1 << 95 | 1 << 63 | 1 << 31
    }
}

impl Codegen<'_> {
    /// An operation that is one instruction with two sources.
    pub(super) fn vector_binary(&mut self, opcode: Opcode) {
        let (a, b) = self.pop_two();
        let (second, first) = (self.operand(b), self.in_reg_or(a, XMM15));
        let to = self.result(a.ty(), RegSet::VECTOR);
        self.asm.vex(opcode, to, first, second);
    }

    /// A scalar instruction, which takes the rest of its result from its source too.
    pub(super) fn float_unary(&mut self, ty: Ty, opcode: Opcode) {
        let (from, to) = self.vector_in_out(ty);
        self.asm.vex(opcode, to, from, from);
    }

    pub(super) fn round(&mut self, ty: Ty, mode: u8) {
        let (from, to) = self.vector_in_out(ty);
        self.asm.vex_imm(
            if ty.is_wide() {
                op::ROUNDSD
            } else {
                op::ROUNDSS
            },
            to,
            from,
            from,
            mode,
        );
    }

    pub(super) fn abs(&mut self, ty: Ty, double: bool) {
        let ((from, to), mask) = (self.vector_in_out(ty), self.asm.constant(!signs(double)));
        self.asm.vex(op::ANDPS, to, from, mask);
    }

    pub(super) fn neg(&mut self, ty: Ty, double: bool) {
        let ((from, to), mask) = (self.vector_in_out(ty), self.asm.constant(signs(double)));
        self.asm.vex(op::XORPS, to, from, mask);
    }

    pub(super) fn copysign(&mut self, ty: Ty) {
        let (sign, (magnitude, to)) = (self.pop_reg(), self.vector_in_out(ty));
        let mask = self.asm.constant(signs(ty.is_wide()));
        self.asm.vex(op::XORPS, XMM15, magnitude, sign);
        self.asm.vex(op::ANDPS, XMM15, XMM15, mask);
        self.asm.vex(op::XORPS, to, magnitude, XMM15);
    }

    /// `min` or `max`. The instruction takes its second operand when they are zeros or unordered, so it is
    /// done both ways, and a NaN is made canonical.
    pub(super) fn min_max(&mut self, ty: Ty, double: bool, is_min: bool) {
        let (b, a, mask) = (self.pop_reg(), self.pop_reg(), self.temp(ty));
        let (choose, merge) = if is_min {
            (op::MINPS, op::ORPS)
        } else {
            (op::MAXPS, op::ANDPS)
        };
        let (shift, payload_start) = if double {
            (op::PSHIFTQ_IMM, 13)
        } else {
            (op::PSHIFTD_IMM, 10)
        };
        self.asm.vex(choose.packed(double), XMM15, a, b);
        self.asm.vex(choose.packed(double), mask, b, a);
        self.asm.vex(merge, XMM15, XMM15, mask);
        self.asm
            .vex_imm(op::CMPPS.packed(double), mask, a, b, predicate::UNORDERED);
        self.asm.vex(op::ORPS, XMM15, XMM15, mask);
        self.asm
            .vex_imm(shift, ext::PSRL, mask, mask, payload_start);
        let to = self.result(ty, RegSet::VECTOR);
        self.asm.vex(op::ANDNPS, to, mask, XMM15);
    }
}
