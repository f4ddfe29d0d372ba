//! Chooses the instructions for numbers, vectors, loads and atomics.

mod atomic;
mod conditions;
mod convert;
mod divide;
mod float;
mod integer;
mod loads;
mod simd;

use breakeven_module::Op;
use breakeven_runtime::ops::Floats;

use super::op::{ext, predicate, rounding};
use super::*;
use crate::codegen::{Codegen, Ty};
use crate::target::InstructionSelection;
use convert::Truncation;
use divide::Division;

impl InstructionSelection for Codegen<'_> {
    #[allow(
        non_upper_case_globals,
        reason = "opcodes are spelled as in the op table"
    )]
    #[inline(always)]
    fn common_opcode(&mut self, code: u32) -> bool {
        use breakeven_module::ops::code::*;
        let division = |is_signed, is_remainder| Division {
            is_signed,
            is_remainder,
        };
        match code {
            Select => self.select(),
            I32Load => self.load_value(Ty::I32),
            I64Load => self.load_value(Ty::I64),
            F32Load => self.load_value(Ty::F32),
            F64Load => self.load_value(Ty::F64),
            I32Load8S => self.load_part(Ty::I32, 1, op::MOVSX8_ANY),
            I32Load8U => self.load_part(Ty::I32, 1, op::MOVZX8_ANY),
            I32Load16S => self.load_part(Ty::I32, 2, op::MOVSX16),
            I32Load16U => self.load_part(Ty::I32, 2, op::MOVZX16),
            I64Load8S => self.load_part(Ty::I64, 1, op::MOVSX8.w()),
            I64Load8U => self.load_part(Ty::I64, 1, op::MOVZX8_ANY),
            I64Load16S => self.load_part(Ty::I64, 2, op::MOVSX16.w()),
            I64Load16U => self.load_part(Ty::I64, 2, op::MOVZX16),
            I64Load32S => self.load_part(Ty::I64, 4, op::MOVSXD.w()),
            I64Load32U => self.load_part(Ty::I64, 4, op::MOV),

            I32Eqz | I64Eqz => self.eqz(),
            I32Eq | I64Eq => self.compare(Cond::EQ),
            I32Ne | I64Ne => self.compare(Cond::NE),
            I32LtS | I64LtS => self.compare(Cond::LESS),
            I32LtU | I64LtU => self.compare(Cond::BELOW),
            I32GtS | I64GtS => self.compare(Cond::GREATER),
            I32GtU | I64GtU => self.compare(Cond::ABOVE),
            I32LeS | I64LeS => self.compare(Cond::LESS_EQ),
            I32LeU | I64LeU => self.compare(Cond::BELOW_EQ),
            I32GeS | I64GeS => self.compare(Cond::GREATER_EQ),
            I32GeU | I64GeU => self.compare(Cond::ABOVE_EQ),

            I32Add | I64Add => self.add(),
            I32Sub | I64Sub => self.sub(),
            I32Mul | I64Mul => self.mul(),
            I32DivS | I64DivS => self.divide(division(true, false)),
            I32DivU | I64DivU => self.divide(division(false, false)),
            I32RemS | I64RemS => self.divide(division(true, true)),
            I32RemU | I64RemU => self.divide(division(false, true)),
            I32And | I64And => self.and(code == I64And),
            I32Or | I64Or => self.logic(Alu::Or),
            I32Xor | I64Xor => self.logic(Alu::Xor),
            I32Shl | I64Shl => self.shift(Shift::Left),
            I32ShrS | I64ShrS => self.shift(Shift::Arithmetic),
            I32ShrU | I64ShrU => self.shift(Shift::Right),
            I32Rotl | I64Rotl => self.rotate(true),
            I32Rotr | I64Rotr => self.rotate(false),
            I32WrapI64 => self.wrap(),
            I64ExtendI32U => self.extend_unsigned(),
            _ => return false,
        }
        true
    }

    fn other_opcode(&mut self, op: Op) {
        match op {
            Op::TypedSelect => {
                self.reader.skip_immediates(op);
                self.select();
            }
            Op::RefIsNull => self.eqz(),
            Op::RefEq => self.compare(Cond::EQ),
            Op::AtomicFence => {
                self.reader.byte();
                self.asm.mfence();
            }
            _ => match op.info().prefix {
                Some(0xfd) => self.simd(op),
                Some(0xfe) => self.atomic(op),
                _ => self.numeric(op),
            },
        }
    }

    fn canonicalize(&mut self, floats: Floats) {
        let (from, to) = self.vector_in_out(self.stack[self.stack.len() - 1].ty());
        let nans = self.asm.constant(floats.canonical_nans());
        let compare = op::CMPPS.packed(floats.is_double);
        self.asm
            .vex_imm(compare, XMM15, from, from, predicate::UNORDERED);
        self.asm.vex_imm(op::BLENDVPS, to, from, nans, XMM15.0 << 4);
    }
}

impl Codegen<'_> {
    fn numeric(&mut self, op: Op) {
        use Op::*;
        let ty = Ty::of_operand(op.info().results[0]);
        let wide = ty.is_wide();
        let truncation = |is_signed, saturates| Truncation {
            to: ty,
            is_signed,
            saturates,
        };
        match op {
            I32Clz | I64Clz => self.unary(ty, op::LZCNT.wide(wide)),
            I32Ctz | I64Ctz => self.unary(ty, op::TZCNT.wide(wide)),
            I32Popcnt | I64Popcnt => self.unary(ty, op::POPCNT.wide(wide)),
            I32Extend8S | I64Extend8S => self.unary(ty, op::MOVSX8.wide(wide)),
            I32Extend16S | I64Extend16S => self.unary(ty, op::MOVSX16.wide(wide)),
            I64Extend32S | I64ExtendI32S => self.unary(ty, op::MOVSXD.w()),
            I64Add128 => self.arithmetic_128(Alu::Add, Alu::Adc),
            I64Sub128 => self.arithmetic_128(Alu::Sub, Alu::Sbb),
            I64MulWideS => self.mul_wide(ext::IMUL),
            I64MulWideU => self.mul_wide(ext::MUL),

            F32Eq | F64Eq => self.compare_floats(predicate::EQ),
            F32Ne | F64Ne => self.compare_floats(predicate::NE),
            F32Lt | F64Lt => self.compare_floats(predicate::LT),
            F32Gt | F64Gt => self.compare_floats(predicate::GT),
            F32Le | F64Le => self.compare_floats(predicate::LE),
            F32Ge | F64Ge => self.compare_floats(predicate::GE),
            F32Add | F64Add => self.vector_binary(op::ADDPS.scalar(wide)),
            F32Sub | F64Sub => self.vector_binary(op::SUBPS.scalar(wide)),
            F32Mul | F64Mul => self.vector_binary(op::MULPS.scalar(wide)),
            F32Div | F64Div => self.vector_binary(op::DIVPS.scalar(wide)),
            F32Min | F64Min => self.min_max(ty, wide, true),
            F32Max | F64Max => self.min_max(ty, wide, false),
            F32Copysign | F64Copysign => self.copysign(ty),
            F32Abs | F64Abs => self.abs(ty, wide),
            F32Neg | F64Neg => self.neg(ty, wide),
            F32Sqrt | F64Sqrt => self.float_unary(ty, op::SQRTPS.scalar(wide)),
            F32Ceil | F64Ceil => self.round(ty, rounding::CEIL),
            F32Floor | F64Floor => self.round(ty, rounding::FLOOR),
            F32Trunc | F64Trunc => self.round(ty, rounding::TRUNC),
            F32Nearest | F64Nearest => self.round(ty, rounding::NEAREST),

            F32DemoteF64 | F64PromoteF32 => self.float_unary(ty, op::CVTPS2PD.scalar(!wide)),
            F32ConvertI32S | F32ConvertI64S | F64ConvertI32S | F64ConvertI64S => {
                self.convert(ty, true)
            }
            F32ConvertI32U | F32ConvertI64U | F64ConvertI32U | F64ConvertI64U => {
                self.convert(ty, false)
            }
            I32ReinterpretF32 | I64ReinterpretF64 | F32ReinterpretI32 | F64ReinterpretI64 => {
                self.reinterpret(ty)
            }
            I32TruncF32S | I32TruncF64S | I64TruncF32S | I64TruncF64S => {
                self.truncate_float(truncation(true, false))
            }
            I32TruncF32U | I32TruncF64U | I64TruncF32U | I64TruncF64U => {
                self.truncate_float(truncation(false, false))
            }
            I32TruncSatF32S | I32TruncSatF64S | I64TruncSatF32S | I64TruncSatF64S => {
                self.truncate_float(truncation(true, true))
            }
            I32TruncSatF32U | I32TruncSatF64U | I64TruncSatF32U | I64TruncSatF64U => {
                self.truncate_float(truncation(false, true))
            }
            _ => unreachable!("{op} is not numeric"),
        }
    }
}
