//! Arithmetic on vectors. What is one instruction, or two, is a row of a table.

mod lanes;

use breakeven_module::Op;

use crate::codegen::{Codegen, Loc, Ty, is_double};
use crate::target::aarch64::op::neon::*;
use crate::target::aarch64::*;

/// How one instruction, or two, do an opcode.
#[derive(Clone, Copy)]
enum Form {
    Unary(Opcode),
    /// The second takes the result of the first.
    Chain(Opcode, Opcode),
    Binary(Opcode),
    /// With the operands exchanged.
    Swapped(Opcode),
    /// With its result inverted.
    Inverted(Opcode),
    /// Once for each operand, and each half of the result.
    Narrow(Opcode),
}

/// The logarithm of the size of the lanes that an opcode's name starts with.
fn lane_log(op: Op) -> usize {
    match op.info().name.as_bytes()[1] {
        b'8' => 0,
        b'1' => 1,
        b'3' => 2,
        _ => 3,
    }
}

#[rustfmt::skip]
fn form(op: Op) -> Option<Form> {
    use {Form::*, Op::*};
    let (name, log) = (op.info().name, lane_log(op));
    let (int, float) = (|opcode: Opcode| opcode.lanes(log), |opcode: Opcode| opcode.double(is_double(op)));
    let half = |opcode: Opcode| opcode.high(name.contains("high")).unsigned(name.ends_with('u'));
    Some(match op {
        V128And => Binary(AND), V128Or => Binary(ORR), V128Xor => Binary(EOR), V128AndNot => Binary(BIC), V128Not => Unary(NOT),
        I8x16Swizzle | I8x16RelaxedSwizzle => Binary(TBL), I8x16Popcnt => Unary(CNT),

        I8x16Eq | I16x8Eq | I32x4Eq | I64x2Eq => Binary(int(CMEQ)), I8x16Ne | I16x8Ne | I32x4Ne | I64x2Ne => Inverted(int(CMEQ)),
        I8x16GtS | I16x8GtS | I32x4GtS | I64x2GtS => Binary(int(CMGT)), I8x16LtS | I16x8LtS | I32x4LtS | I64x2LtS => Swapped(int(CMGT)),
        I8x16GeS | I16x8GeS | I32x4GeS | I64x2GeS => Binary(int(CMGE)), I8x16LeS | I16x8LeS | I32x4LeS | I64x2LeS => Swapped(int(CMGE)),
        I8x16GtU | I16x8GtU | I32x4GtU => Binary(int(CMHI)), I8x16LtU | I16x8LtU | I32x4LtU => Swapped(int(CMHI)),
        I8x16GeU | I16x8GeU | I32x4GeU => Binary(int(CMHS)), I8x16LeU | I16x8LeU | I32x4LeU => Swapped(int(CMHS)),

        I8x16Add | I16x8Add | I32x4Add | I64x2Add => Binary(int(ADD)), I8x16Sub | I16x8Sub | I32x4Sub | I64x2Sub => Binary(int(SUB)),
        I8x16Neg | I16x8Neg | I32x4Neg | I64x2Neg => Unary(int(NEG)), I8x16Abs | I16x8Abs | I32x4Abs | I64x2Abs => Unary(int(ABS)),
        I8x16AddSatS | I16x8AddSatS => Binary(int(SQADD)), I8x16AddSatU | I16x8AddSatU => Binary(int(UQADD)),
        I8x16SubSatS | I16x8SubSatS => Binary(int(SQSUB)), I8x16SubSatU | I16x8SubSatU => Binary(int(UQSUB)),
        I8x16MinS | I16x8MinS | I32x4MinS => Binary(int(SMIN)), I8x16MinU | I16x8MinU | I32x4MinU => Binary(int(UMIN)),
        I8x16MaxS | I16x8MaxS | I32x4MaxS => Binary(int(SMAX)), I8x16MaxU | I16x8MaxU | I32x4MaxU => Binary(int(UMAX)),
        I8x16AvgrU | I16x8AvgrU => Binary(int(URHADD)), I16x8Mul | I32x4Mul => Binary(int(MUL)),
        I16x8Q15MulrSatS | I16x8RelaxedQ15mulrS => Binary(int(SQRDMULH)),

        I8x16NarrowI16x8S | I16x8NarrowI32x4S => Narrow(int(SQXTN)), I8x16NarrowI16x8U | I16x8NarrowI32x4U => Narrow(int(SQXTUN)),
        I16x8ExtAddPairwiseI8x16S | I32x4ExtAddPairwiseI16x8S => Unary(SADDLP.lanes(log - 1)),
        I16x8ExtAddPairwiseI8x16U | I32x4ExtAddPairwiseI16x8U => Unary(UADDLP.lanes(log - 1)),

        F32x4Eq | F64x2Eq => Binary(float(FCMEQ)), F32x4Ne | F64x2Ne => Inverted(float(FCMEQ)),
        F32x4Gt | F64x2Gt => Binary(float(FCMGT)), F32x4Lt | F64x2Lt => Swapped(float(FCMGT)),
        F32x4Ge | F64x2Ge => Binary(float(FCMGE)), F32x4Le | F64x2Le => Swapped(float(FCMGE)),
        F32x4Add | F64x2Add => Binary(float(FADD)), F32x4Sub | F64x2Sub => Binary(float(FSUB)),
        F32x4Mul | F64x2Mul => Binary(float(FMUL)), F32x4Div | F64x2Div => Binary(float(FDIV)),
        F32x4Min | F64x2Min | F32x4RelaxedMin | F64x2RelaxedMin => Binary(float(FMIN)),
        F32x4Max | F64x2Max | F32x4RelaxedMax | F64x2RelaxedMax => Binary(float(FMAX)),
        F32x4Abs | F64x2Abs => Unary(float(FABS)), F32x4Neg | F64x2Neg => Unary(float(FNEG)), F32x4Sqrt | F64x2Sqrt => Unary(float(FSQRT)),
        F32x4Ceil | F64x2Ceil => Unary(float(FRINTP)), F32x4Floor | F64x2Floor => Unary(float(FRINTM)),
        F32x4Trunc | F64x2Trunc => Unary(float(FRINTZ)), F32x4Nearest | F64x2Nearest => Unary(float(FRINTN)),

        F32x4DemoteF64x2Zero => Unary(FCVTN), F64x2PromoteLowF32x4 => Unary(FCVTL),
        F32x4ConvertI32x4S => Unary(SCVTF), F64x2ConvertLowI32x4S => Chain(SSHLL.left(2, 0), float(SCVTF)),
        F32x4ConvertI32x4U => Unary(UCVTF), F64x2ConvertLowI32x4U => Chain(USHLL.left(2, 0), float(UCVTF)),
        I32x4TruncSatF32x4S | I32x4RelaxedTruncF32x4S => Unary(FCVTZS), I32x4TruncSatF32x4U | I32x4RelaxedTruncF32x4U => Unary(FCVTZU),
        I32x4TruncSatF64x2SZero | I32x4RelaxedTruncF64x2SZero => Chain(FCVTZS.double(true), int(SQXTN)),
        I32x4TruncSatF64x2UZero | I32x4RelaxedTruncF64x2UZero => Chain(FCVTZU.double(true), int(UQXTN)),

        _ if name.contains("_extend_") => Unary(half(SSHLL).left(log - 1, 0)),
        _ if name.contains("_extmul_") => Binary(half(SMULL).lanes(log - 1)),
        _ => return None,
    })
}

impl Codegen<'_> {
    pub(super) fn vector_arithmetic(&mut self, op: Op) {
        use Op::*;
        if let Some(form) = form(op) {
            return self.simple_vector(form);
        }
        let (log, double) = (lane_log(op), is_double(op));
        match op {
            V128AnyTrue => self.test_vector(None),
            I8x16AllTrue | I16x8AllTrue | I32x4AllTrue | I64x2AllTrue => {
                self.test_vector(Some(log))
            }
            I8x16Bitmask | I16x8Bitmask | I32x4Bitmask | I64x2Bitmask => self.bitmask(log),
            I8x16Shl | I16x8Shl | I32x4Shl | I64x2Shl => self.shift_lanes(Shift::Left, log),
            I8x16ShrS | I16x8ShrS | I32x4ShrS | I64x2ShrS => {
                self.shift_lanes(Shift::Arithmetic, log)
            }
            I8x16ShrU | I16x8ShrU | I32x4ShrU | I64x2ShrU => self.shift_lanes(Shift::Right, log),
            V128Bitselect
            | I8x16RelaxedLaneselect
            | I16x8RelaxedLaneselect
            | I32x4RelaxedLaneselect
            | I64x2RelaxedLaneselect => {
                let (mask, (a, b), to) = (self.pop_reg(), self.pop_vectors(), self.vector_result());
                self.asm.blend(to, mask, a, b);
            }
            F32x4PMin | F64x2PMin | F32x4PMax | F64x2PMax => {
                let ((a, b), to) = (self.pop_vectors(), self.vector_result());
                let (greater, less) = if matches!(op, F32x4PMin | F64x2PMin) {
                    (a, b)
                } else {
                    (b, a)
                };
                self.asm.op3(FCMGT.double(double), V31, greater, less);
                self.asm.blend(to, V31, b, a);
            }
            F32x4RelaxedMadd | F64x2RelaxedMadd => self.multiply_and(FADD, double),
            F32x4RelaxedNmadd | F64x2RelaxedNmadd => self.multiply_and(FSUB, double),
            I64x2Mul => self.multiply_doublewords(),
            I32x4DotI16x8S => {
                self.multiply_halves(1);
                self.finish(Ty::V128, ADDP.lanes(2), V30, V31);
            }
            I16x8RelaxedDotI8x16I7x16S => self.dot_bytes(),
            I32x4RelaxedDotI8x16I7x16AddS => {
                let addend = self.pop_reg();
                let sums = self.temp(Ty::V128);
                self.dot_bytes_into(sums);
                self.asm.op2(SADDLP.lanes(1), sums, sums);
                self.finish(Ty::V128, ADD.lanes(2), sums, addend);
            }
            _ => unreachable!("{op} is not a vector opcode"),
        }
    }

    fn simple_vector(&mut self, form: Form) {
        match form {
            Form::Unary(opcode) => self.unary(Ty::V128, opcode),
            Form::Chain(first, second) => {
                self.unary(Ty::V128, first);
                self.unary(Ty::V128, second);
            }
            Form::Binary(opcode) => self.binary(opcode),
            Form::Swapped(opcode) => {
                let (ty, a, b) = self.pop_operands();
                self.finish(ty, opcode, b, a);
            }
            Form::Inverted(opcode) => {
                self.binary(opcode);
                self.unary(Ty::V128, NOT);
            }
            Form::Narrow(opcode) => {
                let ((_, a, b), to) = (self.pop_operands(), self.vector_result());
                let halves = if to == b { V31 } else { to };
                self.asm.op2(opcode, halves, a);
                self.asm.op2(opcode.high(true), halves, b);
                self.asm.copy(to, halves);
            }
        }
    }

    fn shift_lanes(&mut self, shift: Shift, log: usize) {
        let (count, mask) = (self.pop(), (8 << log) - 1);
        if let Loc::Const(count) = count.loc() {
            return match (shift, count as u32 & mask) {
                (_, 0) => {}
                (Shift::Left, count) => self.unary(Ty::V128, SHL.left(log, count)),
                (Shift::Right, count) => self.unary(Ty::V128, USHR.right(log, count)),
                (Shift::Arithmetic, count) => self.unary(Ty::V128, SSHR.right(log, count)),
            };
        }
        // The instruction takes a count from the low byte of each lane, and goes right if that is negative.
        let (count, from) = (self.first(count), self.pop_reg());
        self.asm.logic_imm(op::AND, SCRATCH, count, mask.into());
        if shift != Shift::Left {
            self.asm.op3(op::SUB, SCRATCH, ZR, SCRATCH);
        }
        self.asm.splat(1, V31, SCRATCH);
        self.finish(
            Ty::V128,
            SSHL.unsigned(shift == Shift::Right).lanes(log),
            from,
            V31,
        );
    }

    /// Gives each negative lane the weight of its bit, and adds those up.
    fn bitmask(&mut self, log: usize) {
        let weights = (0..16 >> log).fold(0, |all, lane| {
            all | 1u128 << (lane % 8) << (lane * (8 << log))
        });
        let (from, weights) = (self.pop_reg(), self.asm.constant(weights));
        self.asm.load(16, V30, weights);
        self.asm.op2(CMLT_ZERO.lanes(log), V31, from);
        self.asm.op3(AND, V31, V31, V30);
        if log == 0 {
            self.asm.op3(EXT.with(8, 11), V30, V31, V31);
            self.asm.op3(ZIP1, V31, V31, V30);
        }
        self.asm.op2(ADDV.lanes(log.clamp(1, 2)), V31, V31);
        let to = self.output(Ty::I32);
        self.move_bits(false, to, V31);
    }

    /// A relaxed multiply-add, which rounds its product as every tier does.
    fn multiply_and(&mut self, combine: Opcode, double: bool) {
        let (addend, (ty, a, b)) = (self.pop_reg(), self.pop_operands());
        self.asm.op3(FMUL.double(double), V31, a, b);
        self.finish(ty, combine.double(double), addend, V31);
    }

    /// No instruction does it, so add the product of the low halves to the two cross products.
    fn multiply_doublewords(&mut self) {
        let ((a, b), to) = (self.pop_vectors(), self.vector_result());
        self.asm.op2(REV64.lanes(2), V31, b);
        self.asm.op3(MUL.lanes(2), V31, V31, a);
        self.asm.op2(UADDLP.lanes(2), V31, V31);
        self.asm.op2(SHL.left(3, 32), V31, V31);
        self.asm.op2(XTN.lanes(2), V30, a);
        self.asm.op2(XTN.lanes(2), to, b);
        self.asm.op3(UMULL.lanes(2), to, to, V30);
        self.asm.op3(ADD.lanes(3), to, to, V31);
    }

    /// Pops two vectors, and leaves the products of their low lanes in `v30` and of their high lanes in `v31`.
    fn multiply_halves(&mut self, log: usize) {
        let (a, b) = self.pop_vectors();
        self.asm.op3(SMULL.lanes(log), V30, a, b);
        self.asm.op3(SMULL.lanes(log).high(true), V31, a, b);
    }

    fn dot_bytes(&mut self) {
        let to = self.temp(Ty::V128);
        self.dot_bytes_into(to);
        self.push_reg(Ty::V128, to);
    }

    /// Pops two vectors of bytes, and adds each pair of their products, saturating as every tier does.
    fn dot_bytes_into(&mut self, to: Reg) {
        self.multiply_halves(0);
        self.asm.op3(UZP1.lanes(1), to, V30, V31);
        self.asm.op3(UZP2.lanes(1), V31, V30, V31);
        self.asm.op3(SQADD.lanes(1), to, to, V31);
    }
}
