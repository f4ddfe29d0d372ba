//! Floating-point vector opcodes that take several instructions.

use breakeven_module::Op;

use crate::codegen::{Codegen, Ty, is_double};
use crate::target::x64::op::*;
use crate::target::x64::*;

/// Added to this, an integer below 2^32 becomes the low half of the double's bits.
const TWO_TO_52: u64 = ((1u64 << 52) as f64).to_bits();
const TWO_TO_31: u64 = ((1u32 << 31) as f32).to_bits() as u64;

impl Codegen<'_> {
    pub(super) fn float_vector(&mut self, op: Op) {
        use Op::*;
        let double = is_double(op);
        match op {
            F32x4Abs | F64x2Abs => self.abs(Ty::V128, double),
            F32x4Neg | F64x2Neg => self.neg(Ty::V128, double),
            F32x4Min | F64x2Min | F32x4RelaxedMin | F64x2RelaxedMin => {
                self.min_max(Ty::V128, double, true)
            }
            F32x4Max | F64x2Max | F32x4RelaxedMax | F64x2RelaxedMax => {
                self.min_max(Ty::V128, double, false)
            }
            F32x4RelaxedMadd | F64x2RelaxedMadd | F32x4RelaxedNmadd | F64x2RelaxedNmadd => {
                let (addend, b, a) = (self.pop_reg(), self.pop_operand(), self.pop_reg());
                let combine = if matches!(op, F32x4RelaxedMadd | F64x2RelaxedMadd) {
                    ADDPS
                } else {
                    SUBPS
                };
                self.asm.vex(MULPS.packed(double), XMM15, a, b);
                self.finish_vector(combine.packed(double), addend, XMM15);
            }
            F32x4ConvertI32x4U => self.convert_unsigned_words(),
            F64x2ConvertLowI32x4U => {
                let (from, bias) = (self.pop_operand(), self.splatted(64, TWO_TO_52));
                self.asm.vex2(PMOVZXDQ, XMM15, from);
                self.asm.vex(POR, XMM15, XMM15, bias);
                self.finish_vector(SUBPS.packed(true), XMM15, bias);
            }
            I32x4TruncSatF32x4S | I32x4RelaxedTruncF32x4S => self.truncate_floats(),
            I32x4TruncSatF32x4U | I32x4RelaxedTruncF32x4U => self.truncate_floats_unsigned(),
            I32x4TruncSatF64x2SZero | I32x4RelaxedTruncF64x2SZero => self.truncate_doubles(),
            I32x4TruncSatF64x2UZero | I32x4RelaxedTruncF64x2UZero => {
                self.truncate_doubles_unsigned()
            }
            _ => unreachable!("{op} is not a floating-point vector opcode"),
        }
    }

    /// Converts the two halves of each lane exactly, so that only their sum is rounded.
    fn convert_unsigned_words(&mut self) {
        let (from, to) = self.vector_in_out(Ty::V128);
        let (low, scale) = (
            self.splatted(32, 0xffff),
            self.splatted(32, 65536f32.to_bits().into()),
        );
        self.asm.vex_imm(PSHIFTD_IMM, ext::PSRL, XMM15, from, 16);
        self.asm.vex2(CVTDQ2PS, XMM15, XMM15);
        self.asm.vex(MULPS, XMM15, XMM15, scale);
        self.asm.vex(PAND, to, from, low);
        self.asm.vex2(CVTDQ2PS, to, to);
        self.asm.vex(ADDPS, to, to, XMM15);
    }

    /// The instruction gives the least value for anything out of range, which flips to the greatest.
    fn truncate_floats(&mut self) {
        let ((from, to), limit) = (self.vector_in_out(Ty::V128), self.splatted(32, TWO_TO_31));
        self.asm.vex_imm(CMPPS, XMM15, from, from, predicate::EQ);
        self.asm.vex(ANDPS, to, from, XMM15);
        self.asm.vex_imm(CMPPS, XMM15, to, limit, predicate::GE);
        self.asm.vex2(CVTTPS2DQ, to, to);
        self.asm.vex(PXOR, to, to, XMM15);
    }

    /// From 2^31 up the instruction gives 2^31, and the excess is converted separately.
    fn truncate_floats_unsigned(&mut self) {
        let ((from, to), excess) = (self.vector_in_out(Ty::V128), self.temp(Ty::V128));
        let (limit, zero) = (self.splatted(32, TWO_TO_31), self.asm.constant(0));
        self.asm.vex(MAXPS, to, from, zero);
        self.asm.vex(SUBPS, excess, to, limit);
        self.asm.vex(MAXPS, excess, excess, zero);
        self.asm.vex_imm(CMPPS, XMM15, excess, limit, predicate::GE);
        self.asm.vex2(CVTTPS2DQ, excess, excess);
        self.asm.vex(POR, excess, excess, XMM15);
        self.asm.vex2(CVTTPS2DQ, to, to);
        self.asm.vex(POR, to, to, excess);
    }

    fn truncate_doubles(&mut self) {
        let (from, to) = self.vector_in_out(Ty::V128);
        let greatest = self.splatted(64, f64::from(i32::MAX).to_bits());
        self.asm
            .vex_imm(CMPPS.packed(true), XMM15, from, from, predicate::EQ);
        self.asm.vex(ANDPS, to, from, XMM15);
        self.asm.vex(MINPS.packed(true), to, to, greatest);
        self.asm.vex2(CVTTPD2DQ, to, to);
    }

    fn truncate_doubles_unsigned(&mut self) {
        let ((from, to), zero) = (self.vector_in_out(Ty::V128), self.zero(XMM15));
        let (greatest, bias) = (
            self.splatted(64, f64::from(u32::MAX).to_bits()),
            self.splatted(64, TWO_TO_52),
        );
        self.asm.vex(MAXPS.packed(true), to, from, zero);
        self.asm.vex(MINPS.packed(true), to, to, greatest);
        self.asm.vex2_imm(ROUNDPD, to, to, rounding::TRUNC);
        self.asm.vex(ADDPS.packed(true), to, to, bias);
        self.asm.vex_imm(SHUFPS, to, to, zero, 0b10_00_10_00);
    }
}
