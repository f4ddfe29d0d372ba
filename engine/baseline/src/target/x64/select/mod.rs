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

impl Arithmetic for Codegen<'_> {
    fn canonicalize(&mut self, floats: Floats) {
        let (from, to) = self.vector_in_out(self.stack[self.stack.len() - 1].ty());
        let nans = self.asm.constant(floats.canonical_nans());
        let compare = op::CMPPS.packed(floats.is_double);
        self.asm
            .vex_imm(compare, XMM15, from, from, predicate::UNORDERED);
        self.asm.vex_imm(op::BLENDVPS, to, from, nans, XMM15.0 << 4);
    }

    fn vector_opcode(&mut self, op: Op) {
        self.vector_arithmetic(op);
    }

    fn scalar_opcode(&mut self, op: Op) {
        use Op::*;
        let ty = Ty::of_operand(op.info().results[0]);
        let wide = ty.is_wide();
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
            _ => unreachable!("{op} is not numeric"),
        }
    }
}
