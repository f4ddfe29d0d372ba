//! Chooses the instructions for numbers, vectors, loads and atomics.

mod atomic;
mod conditions;
mod convert;
mod divide;
mod integer;
mod simd;

use breakeven_module::Op;
use breakeven_runtime::ops::Floats;

use super::op::neon;
use super::*;
use crate::codegen::{Codegen, Ty, Value};

impl Loads for Codegen<'_> {
    fn load_value(&mut self, ty: Ty) {
        let from = self.pop_address(ty.bytes());
        self.push_loaded(ty, from);
    }

    #[inline(never)]
    fn load_part(&mut self, ty: Ty, bytes: u32, is_signed: bool) {
        let (from, to) = (self.pop_address(bytes), self.result(ty, RegSet::GENERAL));
        if is_signed {
            return self
                .asm
                .read(Transfer::load_signed(bytes, ty.is_wide()), to, from);
        }
        self.asm.load(bytes, to, from);
        self.mark_narrow();
    }
}

impl Arithmetic for Codegen<'_> {
    fn scalar_opcode(&mut self, op: Op) {
        use Op::*;
        let ty = Ty::of_operand(op.info().results[0]);
        let wide = ty.is_wide();
        match op {
            I32Clz | I64Clz => self.unary(ty, op::CLZ.wide(wide)),
            I32Ctz | I64Ctz => {
                self.unary(ty, op::RBIT.wide(wide));
                self.unary(ty, op::CLZ.wide(wide));
            }
            I32Popcnt | I64Popcnt => self.count_ones(ty),
            I32Extend8S | I64Extend8S => self.extend_signed(ty, 1),
            I32Extend16S | I64Extend16S => self.extend_signed(ty, 2),
            I64Extend32S | I64ExtendI32S => self.extend_signed(ty, 4),
            I64Add128 => self.arithmetic_128(op::ADDS, op::ADC),
            I64Sub128 => self.arithmetic_128(op::SUBS, op::SBC),
            I64MulWideS => self.mul_wide(op::SMULH),
            I64MulWideU => self.mul_wide(op::UMULH),

            // Of these conditions, only "not equal" holds of unordered operands.
            F32Eq | F64Eq => self.compare_floats(Cond::EQ),
            F32Ne | F64Ne => self.compare_floats(Cond::NE),
            F32Lt | F64Lt => self.compare_floats(Cond::SIGN),
            F32Gt | F64Gt => self.compare_floats(Cond::GREATER),
            F32Le | F64Le => self.compare_floats(Cond::BELOW_EQ),
            F32Ge | F64Ge => self.compare_floats(Cond::GREATER_EQ),
            F32Add | F64Add => self.binary(op::FADD.double(wide)),
            F32Sub | F64Sub => self.binary(op::FSUB.double(wide)),
            F32Mul | F64Mul => self.binary(op::FMUL.double(wide)),
            F32Div | F64Div => self.binary(op::FDIV.double(wide)),
            F32Min | F64Min => self.binary(op::FMIN.double(wide)),
            F32Max | F64Max => self.binary(op::FMAX.double(wide)),
            F32Copysign | F64Copysign => self.copysign(ty),
            F32Abs | F64Abs => self.unary(ty, op::FABS.double(wide)),
            F32Neg | F64Neg => self.unary(ty, op::FNEG.double(wide)),
            F32Sqrt | F64Sqrt => self.unary(ty, op::FSQRT.double(wide)),
            F32Ceil | F64Ceil => self.unary(ty, op::FRINTP.double(wide)),
            F32Floor | F64Floor => self.unary(ty, op::FRINTM.double(wide)),
            F32Trunc | F64Trunc => self.unary(ty, op::FRINTZ.double(wide)),
            F32Nearest | F64Nearest => self.unary(ty, op::FRINTN.double(wide)),
            F32DemoteF64 => self.unary(ty, op::FCVT_DOWN),
            F64PromoteF32 => self.unary(ty, op::FCVT_UP),
            _ => unreachable!("{op} is not numeric"),
        }
    }

    fn vector_opcode(&mut self, op: Op) {
        self.vector_arithmetic(op);
    }

    fn canonicalize(&mut self, floats: Floats) {
        let (from, to) = self.vector_in_out(self.stack[self.stack.len() - 1].ty());
        let nans = self.asm.constant(floats.canonical_nans());
        self.asm.load(16, V30, nans);
        self.asm
            .op3(neon::FCMEQ.double(floats.is_double), V31, from, from);
        self.asm.blend(to, V31, from, V30);
    }
}

impl Codegen<'_> {
    /// A register with an instruction's first operand in it: its own, or else a scratch one.
    #[inline(always)]
    fn first(&mut self, value: Value) -> Reg {
        self.in_reg_or(value, if value.ty().is_vector() { V31 } else { SCRATCH })
    }

    /// The same for its second operand, where an integer zero is the zero register.
    #[inline(always)]
    fn second(&mut self, value: Value) -> Reg {
        match value.imm() {
            _ if value.ty().is_vector() => self.in_reg_or(value, V30),
            Some(0) => ZR,
            _ => self.in_reg_or(value, X17),
        }
    }

    /// Pops two operands, and returns their type and registers.
    #[inline(always)]
    fn pop_operands(&mut self) -> (Ty, Reg, Reg) {
        let (a, b) = self.pop_two();
        (a.ty(), self.first(a), self.second(b))
    }

    /// Pushes a register for a result, which may be any operand's.
    #[inline(always)]
    fn output(&mut self, ty: Ty) -> Reg {
        self.result(ty, !RegSet::EMPTY)
    }

    /// Emits the instruction that makes a result.
    #[inline(always)]
    fn finish(&mut self, ty: Ty, opcode: Opcode, a: Reg, b: Reg) {
        let to = self.output(ty);
        self.asm.op3(opcode, to, a, b);
    }

    /// An operation that is one instruction.
    fn unary(&mut self, ty: Ty, opcode: Opcode) {
        let value = self.pop();
        let (from, to) = (self.first(value), self.output(ty));
        self.asm.op2(opcode, to, from);
    }

    /// The same, with two operands.
    fn binary(&mut self, opcode: Opcode) {
        let (ty, a, b) = self.pop_operands();
        self.finish(ty, opcode, a, b);
    }

    fn copysign(&mut self, ty: Ty) {
        let (log, count) = (ty.bytes().ilog2() as usize, 8 * ty.bytes() - 1);
        let (magnitude, sign) = self.pop_two();
        let sign = self.second(sign);
        self.asm.op2(neon::USHR.right(log, count), V30, sign);
        let to = self.result_from(magnitude);
        self.asm.op2(neon::SLI.left(log, count), to, V30);
    }
}
