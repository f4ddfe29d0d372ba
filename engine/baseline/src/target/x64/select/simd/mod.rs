//! Vector opcodes. Those that are one instruction are rows of a table here.

mod floats;
mod integers;
mod lanes;

use breakeven_module::Op;

use crate::codegen::{Codegen, Ty, is_double};
use crate::target::x64::op::*;
use crate::target::x64::*;

/// How one instruction, or nearly one, does an opcode.
#[derive(Clone, Copy)]
enum Form {
    Unary(Opcode),
    UnaryImm(Opcode, u8),
    /// On the high half of its operand.
    High(Opcode),
    Binary(Opcode),
    BinaryImm(Opcode, u8),
    /// With the operands exchanged.
    Swapped(Opcode),
    /// With its result inverted.
    Inverted(Opcode),
    InvertedSwapped(Opcode),
    /// The first instruction picks one operand, and the second says whether that is the first operand.
    Picks(Opcode, Opcode),
    /// The same, with its result inverted.
    PicksNot(Opcode, Opcode),
    /// Subtracts from zero.
    Negate(Opcode),
}

#[rustfmt::skip]
fn form(op: Op) -> Option<Form> {
    use {Form::*, Op::*};
    let float = |opcode: Opcode| opcode.packed(is_double(op));
    let round = |mode| UnaryImm(if is_double(op) { ROUNDPD } else { ROUNDPS }, mode);
    Some(match op {
        V128And => Binary(PAND), V128Or => Binary(POR), V128Xor => Binary(PXOR), V128AndNot => Swapped(PANDN),

        I8x16Eq => Binary(PCMPEQB), I8x16Ne => Inverted(PCMPEQB), I8x16GtS => Binary(PCMPGTB), I8x16LtS => Swapped(PCMPGTB),
        I16x8Eq => Binary(PCMPEQW), I16x8Ne => Inverted(PCMPEQW), I16x8GtS => Binary(PCMPGTW), I16x8LtS => Swapped(PCMPGTW),
        I32x4Eq => Binary(PCMPEQD), I32x4Ne => Inverted(PCMPEQD), I32x4GtS => Binary(PCMPGTD), I32x4LtS => Swapped(PCMPGTD),
        I64x2Eq => Binary(PCMPEQQ), I64x2Ne => Inverted(PCMPEQQ), I64x2GtS => Binary(PCMPGTQ), I64x2LtS => Swapped(PCMPGTQ),
        I8x16LeS => Picks(PMINSB, PCMPEQB), I8x16GeS => Picks(PMAXSB, PCMPEQB),
        I16x8LeS => Picks(PMINSW, PCMPEQW), I16x8GeS => Picks(PMAXSW, PCMPEQW),
        I32x4LeS => Picks(PMINSD, PCMPEQD), I32x4GeS => Picks(PMAXSD, PCMPEQD),
        I64x2LeS => Inverted(PCMPGTQ), I64x2GeS => InvertedSwapped(PCMPGTQ),
        I8x16LeU => Picks(PMINUB, PCMPEQB), I8x16GeU => Picks(PMAXUB, PCMPEQB),
        I16x8LeU => Picks(PMINUW, PCMPEQW), I16x8GeU => Picks(PMAXUW, PCMPEQW),
        I32x4LeU => Picks(PMINUD, PCMPEQD), I32x4GeU => Picks(PMAXUD, PCMPEQD),
        I8x16GtU => PicksNot(PMINUB, PCMPEQB), I8x16LtU => PicksNot(PMAXUB, PCMPEQB),
        I16x8GtU => PicksNot(PMINUW, PCMPEQW), I16x8LtU => PicksNot(PMAXUW, PCMPEQW),
        I32x4GtU => PicksNot(PMINUD, PCMPEQD), I32x4LtU => PicksNot(PMAXUD, PCMPEQD),

        I8x16Add => Binary(PADDB), I16x8Add => Binary(PADDW), I32x4Add => Binary(PADDD), I64x2Add => Binary(PADDQ),
        I8x16Sub => Binary(PSUBB), I16x8Sub => Binary(PSUBW), I32x4Sub => Binary(PSUBD), I64x2Sub => Binary(PSUBQ),
        I8x16Neg => Negate(PSUBB), I16x8Neg => Negate(PSUBW), I32x4Neg => Negate(PSUBD), I64x2Neg => Negate(PSUBQ),
        I8x16Abs => Unary(PABSB), I16x8Abs => Unary(PABSW), I32x4Abs => Unary(PABSD),
        I8x16AddSatS => Binary(PADDSB), I8x16AddSatU => Binary(PADDUSB), I8x16SubSatS => Binary(PSUBSB), I8x16SubSatU => Binary(PSUBUSB),
        I16x8AddSatS => Binary(PADDSW), I16x8AddSatU => Binary(PADDUSW), I16x8SubSatS => Binary(PSUBSW), I16x8SubSatU => Binary(PSUBUSW),
        I8x16MinS => Binary(PMINSB), I8x16MinU => Binary(PMINUB), I8x16MaxS => Binary(PMAXSB), I8x16MaxU => Binary(PMAXUB),
        I16x8MinS => Binary(PMINSW), I16x8MinU => Binary(PMINUW), I16x8MaxS => Binary(PMAXSW), I16x8MaxU => Binary(PMAXUW),
        I32x4MinS => Binary(PMINSD), I32x4MinU => Binary(PMINUD), I32x4MaxS => Binary(PMAXSD), I32x4MaxU => Binary(PMAXUD),
        I8x16AvgrU => Binary(PAVGB), I16x8AvgrU => Binary(PAVGW),
        I16x8Mul => Binary(PMULLW), I32x4Mul => Binary(PMULLD), I32x4DotI16x8S => Binary(PMADDWD),

        I8x16NarrowI16x8S => Binary(PACKSSWB), I8x16NarrowI16x8U => Binary(PACKUSWB),
        I16x8NarrowI32x4S => Binary(PACKSSDW), I16x8NarrowI32x4U => Binary(PACKUSDW),
        I16x8ExtendLowI8x16S => Unary(PMOVSXBW), I16x8ExtendHighI8x16S => High(PMOVSXBW),
        I16x8ExtendLowI8x16U => Unary(PMOVZXBW), I16x8ExtendHighI8x16U => High(PMOVZXBW),
        I32x4ExtendLowI16x8S => Unary(PMOVSXWD), I32x4ExtendHighI16x8S => High(PMOVSXWD),
        I32x4ExtendLowI16x8U => Unary(PMOVZXWD), I32x4ExtendHighI16x8U => High(PMOVZXWD),
        I64x2ExtendLowI32x4S => Unary(PMOVSXDQ), I64x2ExtendHighI32x4S => High(PMOVSXDQ),
        I64x2ExtendLowI32x4U => Unary(PMOVZXDQ), I64x2ExtendHighI32x4U => High(PMOVZXDQ),

        F32x4Eq | F64x2Eq => BinaryImm(float(CMPPS), predicate::EQ), F32x4Ne | F64x2Ne => BinaryImm(float(CMPPS), predicate::NE),
        F32x4Lt | F64x2Lt => BinaryImm(float(CMPPS), predicate::LT), F32x4Gt | F64x2Gt => BinaryImm(float(CMPPS), predicate::GT),
        F32x4Le | F64x2Le => BinaryImm(float(CMPPS), predicate::LE), F32x4Ge | F64x2Ge => BinaryImm(float(CMPPS), predicate::GE),
        F32x4Add | F64x2Add => Binary(float(ADDPS)), F32x4Sub | F64x2Sub => Binary(float(SUBPS)),
        F32x4Mul | F64x2Mul => Binary(float(MULPS)), F32x4Div | F64x2Div => Binary(float(DIVPS)),
        F32x4PMin | F64x2PMin => Swapped(float(MINPS)), F32x4PMax | F64x2PMax => Swapped(float(MAXPS)),
        F32x4Sqrt | F64x2Sqrt => Unary(float(SQRTPS)),
        F32x4Ceil | F64x2Ceil => round(rounding::CEIL), F32x4Floor | F64x2Floor => round(rounding::FLOOR),
        F32x4Trunc | F64x2Trunc => round(rounding::TRUNC), F32x4Nearest | F64x2Nearest => round(rounding::NEAREST),
        F32x4DemoteF64x2Zero => Unary(CVTPS2PD.packed(true)), F64x2PromoteLowF32x4 => Unary(CVTPS2PD),
        F32x4ConvertI32x4S => Unary(CVTDQ2PS), F64x2ConvertLowI32x4S => Unary(CVTDQ2PD),
        _ => return None,
    })
}

impl Codegen<'_> {
    pub(super) fn vector_arithmetic(&mut self, op: Op) {
        match form(op) {
            Some(form) => self.simple_vector(form),
            None if op.info().name.contains("f32x4") || op.info().name.contains("f64x2") => {
                self.float_vector(op)
            }
            None => self.integer_vector(op),
        }
    }

    /// Emits the instruction that makes the result.
    fn finish_vector(&mut self, opcode: Opcode, first: Reg, second: impl Into<Rm>) {
        let to = self.vector_result();
        self.asm.vex(opcode, to, first, second);
    }

    fn zero(&mut self, reg: Reg) -> Reg {
        self.asm.vex(PXOR, reg, reg, reg);
        reg
    }

    fn invert(&mut self, from: Reg) {
        // Making the ones takes no load.
        let ones = if from == XMM15 {
            self.temp(Ty::V128)
        } else {
            XMM15
        };
        self.asm.vex(PCMPEQD, ones, ones, ones);
        self.finish_vector(PXOR, from, ones);
    }

    fn simple_vector(&mut self, form: Form) {
        match form {
            Form::Binary(opcode) => self.vector_binary(opcode),
            Form::Unary(opcode) => {
                let (from, to) = (self.pop_operand(), self.vector_result());
                self.asm.vex2(opcode, to, from);
            }
            Form::UnaryImm(opcode, imm) => {
                let (from, to) = (self.pop_operand(), self.vector_result());
                self.asm.vex2_imm(opcode, to, from, imm);
            }
            Form::High(opcode) => {
                let (from, to) = self.vector_in_out(Ty::V128);
                self.asm.vex(PUNPCKHQDQ, to, from, from);
                self.asm.vex2(opcode, to, to);
            }
            Form::Negate(opcode) => {
                let (from, zero) = (self.pop_operand(), self.zero(XMM15));
                self.finish_vector(opcode, zero, from);
            }
            Form::BinaryImm(opcode, imm) => {
                let (b, a, to) = (self.pop_operand(), self.pop_reg(), self.vector_result());
                self.asm.vex_imm(opcode, to, a, b, imm);
            }
            Form::Swapped(opcode) => {
                let (b, a) = (self.pop_reg(), self.pop_operand());
                self.finish_vector(opcode, b, a);
            }
            Form::Inverted(opcode) | Form::InvertedSwapped(opcode) => {
                let (a, b) = self.pop_vectors();
                let (first, second) = if matches!(form, Form::Inverted(_)) {
                    (a, b)
                } else {
                    (b, a)
                };
                self.asm.vex(opcode, XMM15, first, second);
                self.invert(XMM15);
            }
            Form::Picks(pick, equal) | Form::PicksNot(pick, equal) => {
                let (b, a) = (self.pop_operand(), self.pop_reg());
                self.asm.vex(pick, XMM15, a, b);
                if let Form::Picks(..) = form {
                    return self.finish_vector(equal, XMM15, a);
                }
                self.asm.vex(equal, XMM15, XMM15, a);
                self.invert(XMM15);
            }
        }
    }
}
