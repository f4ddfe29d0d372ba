//! Scalar arithmetic, comparisons and conversions. Cranelift's trap where WebAssembly's do.

use breakeven_module::Op::{self, *};
use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::{CondCode, FloatCC, IntCC};
use cranelift_codegen::ir::types::{I8, I16, I32, I128};
use cranelift_codegen::ir::{InstBuilder, InstructionData, Opcode, Value};

use super::Translator;
use super::stack::operand_type;

impl Translator<'_> {
    /// Pushes a comparison's result. It stays a byte if the next instruction only tests it.
    pub(super) fn push_condition(&mut self, condition: Value) {
        let is_tested = matches!(
            Op::from_byte(self.reader.peek()),
            Some(BrIf | If | Select | TypedSelect | I32Eqz)
        );
        let value = if is_tested {
            condition
        } else {
            self.ins().uextend(I32, condition)
        };
        self.push(value);
    }

    /// Pops an operand that is only tested: the comparison itself, if one was kept in a local just now.
    pub(super) fn pop_condition(&mut self) -> Value {
        let (value, func) = (self.pop(), &*self.cursor.func);
        let is_local = func
            .dfg
            .value_def(value)
            .inst()
            .and_then(|inst| func.layout.inst_block(inst))
            == self.cursor.current_block();
        match self.definition(value) {
            Some(InstructionData::Unary {
                opcode: Opcode::Uextend,
                arg,
            }) if is_local => arg,
            _ => value,
        }
    }

    pub(super) fn is_zero(&mut self, value: Value) -> Value {
        match self.definition(value) {
            Some(InstructionData::IntCompare {
                cond, args: [a, b], ..
            }) => self.ins().icmp(cond.complement(), a, b),
            _ => self.ins().icmp_imm_u(IntCC::Equal, value, 0),
        }
    }

    pub(super) fn compare(&mut self, op: Op) {
        let b = self.pop();
        if matches!(op, I32Eqz | I64Eqz) {
            let holds = self.is_zero(b);
            return self.push_condition(holds);
        }
        let (a, ins) = (self.pop(), self.ins());
        let holds = match op {
            I32Eq | I64Eq => ins.icmp(IntCC::Equal, a, b),
            I32Ne | I64Ne => ins.icmp(IntCC::NotEqual, a, b),
            I32LtS | I64LtS => ins.icmp(IntCC::SignedLessThan, a, b),
            I32LtU | I64LtU => ins.icmp(IntCC::UnsignedLessThan, a, b),
            I32GtS | I64GtS => ins.icmp(IntCC::SignedGreaterThan, a, b),
            I32GtU | I64GtU => ins.icmp(IntCC::UnsignedGreaterThan, a, b),
            I32LeS | I64LeS => ins.icmp(IntCC::SignedLessThanOrEqual, a, b),
            I32LeU | I64LeU => ins.icmp(IntCC::UnsignedLessThanOrEqual, a, b),
            I32GeS | I64GeS => ins.icmp(IntCC::SignedGreaterThanOrEqual, a, b),
            I32GeU | I64GeU => ins.icmp(IntCC::UnsignedGreaterThanOrEqual, a, b),
            F32Eq | F64Eq => ins.fcmp(FloatCC::Equal, a, b),
            F32Ne | F64Ne => ins.fcmp(FloatCC::NotEqual, a, b),
            F32Lt | F64Lt => ins.fcmp(FloatCC::LessThan, a, b),
            F32Gt | F64Gt => ins.fcmp(FloatCC::GreaterThan, a, b),
            F32Le | F64Le => ins.fcmp(FloatCC::LessThanOrEqual, a, b),
            F32Ge | F64Ge => ins.fcmp(FloatCC::GreaterThanOrEqual, a, b),
            _ => unreachable!("{op} is in another group"),
        };
        self.push_condition(holds);
    }

    pub(super) fn unary(&mut self, op: Op) {
        let (mut a, ty) = (self.pop(), operand_type(op.info().results[0]));
        match op {
            I32Extend8S | I64Extend8S => a = self.resize(a, I8),
            I32Extend16S | I64Extend16S => a = self.resize(a, I16),
            I64Extend32S => a = self.resize(a, I32),
            _ => {}
        }
        let result = match op {
            I32Clz | I64Clz => self.ins().clz(a),
            I32Ctz | I64Ctz => self.ins().ctz(a),
            I32Popcnt | I64Popcnt => self.ins().popcnt(a),
            F32Abs | F64Abs => self.ins().fabs(a),
            F32Neg | F64Neg => self.ins().fneg(a),
            F32Ceil | F64Ceil => self.ins().ceil(a),
            F32Floor | F64Floor => self.ins().floor(a),
            F32Trunc | F64Trunc => self.ins().trunc(a),
            F32Nearest | F64Nearest => self.ins().nearest(a),
            F32Sqrt | F64Sqrt => self.ins().sqrt(a),
            I32WrapI64 | I64ExtendI32U => self.resize(a, ty),
            I64ExtendI32S | I32Extend8S | I32Extend16S | I64Extend8S | I64Extend16S
            | I64Extend32S => self.ins().sextend(ty, a),
            F32ConvertI32S | F32ConvertI64S | F64ConvertI32S | F64ConvertI64S => {
                self.ins().fcvt_from_sint(ty, a)
            }
            F32ConvertI32U | F32ConvertI64U | F64ConvertI32U | F64ConvertI64U => {
                self.ins().fcvt_from_uint(ty, a)
            }
            I32TruncF32S | I32TruncF64S | I64TruncF32S | I64TruncF64S => {
                self.ins().fcvt_to_sint(ty, a)
            }
            I32TruncF32U | I32TruncF64U | I64TruncF32U | I64TruncF64U => {
                self.ins().fcvt_to_uint(ty, a)
            }
            I32TruncSatF32S | I32TruncSatF64S | I64TruncSatF32S | I64TruncSatF64S => {
                self.ins().fcvt_to_sint_sat(ty, a)
            }
            I32TruncSatF32U | I32TruncSatF64U | I64TruncSatF32U | I64TruncSatF64U => {
                self.ins().fcvt_to_uint_sat(ty, a)
            }
            F32DemoteF64 => self.ins().fdemote(ty, a),
            F64PromoteF32 => self.ins().fpromote(ty, a),
            I32ReinterpretF32 | I64ReinterpretF64 | F32ReinterpretI32 | F64ReinterpretI64 => {
                self.cast(a, ty)
            }
            _ => unreachable!("{op} is in another group"),
        };
        self.push(result);
    }

    pub(super) fn binary(&mut self, op: Op) {
        let ([a, b], ins) = (self.pop_array(), self.ins());
        let result = match op {
            I32Add | I64Add => ins.iadd(a, b),
            I32Sub | I64Sub => ins.isub(a, b),
            I32Mul | I64Mul => ins.imul(a, b),

            I32And | I64And => ins.band(a, b),
            I32Or | I64Or => ins.bor(a, b),
            I32Xor | I64Xor => ins.bxor(a, b),
            I32Shl | I64Shl => ins.ishl(a, b),
            I32ShrS | I64ShrS => ins.sshr(a, b),
            I32ShrU | I64ShrU => ins.ushr(a, b),
            I32Rotl | I64Rotl => ins.rotl(a, b),
            I32Rotr | I64Rotr => ins.rotr(a, b),
            F32Add | F64Add => ins.fadd(a, b),
            F32Sub | F64Sub => ins.fsub(a, b),
            F32Mul | F64Mul => ins.fmul(a, b),
            F32Div | F64Div => ins.fdiv(a, b),
            F32Min | F64Min => ins.fmin(a, b),
            F32Max | F64Max => ins.fmax(a, b),
            F32Copysign | F64Copysign => ins.fcopysign(a, b),
            _ => unreachable!("{op} is in another group"),
        };
        self.push(result);
    }

    pub(super) fn wide(&mut self, op: Op) {
        let mut operand = || match op {
            I64MulWideS | I64MulWideU => {
                let (value, ins) = (self.pop(), self.ins());
                if op == I64MulWideS {
                    ins.sextend(I128, value)
                } else {
                    ins.uextend(I128, value)
                }
            }
            _ => {
                let [low, high] = self.pop_array();
                self.ins().iconcat(low, high)
            }
        };
        let (b, a) = (operand(), operand());
        let result = match op {
            I64Add128 => self.ins().iadd(a, b),
            I64Sub128 => self.ins().isub(a, b),
            _ => self.ins().imul(a, b),
        };
        let (low, high) = self.ins().isplit(result);
        self.variables.extend([low, high]);
    }
}
