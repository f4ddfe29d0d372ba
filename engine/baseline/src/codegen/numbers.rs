//! Opcodes on numbers, as far as no instruction has to be chosen.

use breakeven_module::Op;

use super::Codegen;
use super::value::{Loc, Ty, Value};
use crate::target::*;

impl Codegen<'_> {
    /// Compiles the one-byte opcode that was just read, if it is one that is worth telling by that byte, and
    /// says whether it was. Each makes little code, and pushes no more than it pops.
    #[allow(
        non_upper_case_globals,
        reason = "opcodes are spelled as in the op table"
    )]
    #[inline(always)]
    pub fn common_opcode(&mut self, code: u32) -> bool {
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
            I32Load8S => self.load_part(Ty::I32, 1, true),
            I32Load8U => self.load_part(Ty::I32, 1, false),
            I32Load16S => self.load_part(Ty::I32, 2, true),
            I32Load16U => self.load_part(Ty::I32, 2, false),
            I64Load8S => self.load_part(Ty::I64, 1, true),
            I64Load8U => self.load_part(Ty::I64, 1, false),
            I64Load16S => self.load_part(Ty::I64, 2, true),
            I64Load16U => self.load_part(Ty::I64, 2, false),
            I64Load32S => self.load_part(Ty::I64, 4, true),
            I64Load32U => self.load_part(Ty::I64, 4, false),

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
            I32And | I64And => self.and_or_test(code == I64And),
            I32Or | I64Or => self.logic(Logic::Or),
            I32Xor | I64Xor => self.logic(Logic::Xor),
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

    /// Compiles any other opcode on numbers or vectors. Its immediates are yet to be read.
    pub fn other_opcode(&mut self, op: Op) {
        use Op::*;
        let ty = || Ty::of_operand(op.info().results[0]);
        let truncation = |is_signed, saturates| Truncation {
            to: ty(),
            is_signed,
            saturates,
        };
        match op {
            TypedSelect => {
                self.reader.skip_immediates(op);
                self.select();
            }
            RefIsNull => self.eqz(),
            RefEq => self.compare(Cond::EQ),
            F32ConvertI32S | F32ConvertI64S | F64ConvertI32S | F64ConvertI64S => {
                self.convert(ty(), true)
            }
            F32ConvertI32U | F32ConvertI64U | F64ConvertI32U | F64ConvertI64U => {
                self.convert(ty(), false)
            }
            I32ReinterpretF32 | I64ReinterpretF64 | F32ReinterpretI32 | F64ReinterpretI64 => {
                self.reinterpret(ty())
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
            _ => match op.info().prefix {
                Some(0xfd) => self.simd(op),
                Some(0xfe) => self.atomic(op),
                _ => self.scalar_opcode(op),
            },
        }
    }

    /// Pops the operands of a commutative operation, with any constant second.
    #[inline(always)]
    pub fn pop_commuting(&mut self) -> (Value, Value) {
        let (a, b) = self.pop_two();
        if a.is_const() { (b, a) } else { (a, b) }
    }

    #[inline(never)]
    fn divide(&mut self, division: Division) {
        let divisor = *self.stack.last().expect("validated code");
        let (ty, Loc::Const(constant @ 2..)) = (divisor.ty(), divisor.loc()) else {
            return self.divide_by_variable(division);
        };
        if division.is_signed || constant.count_ones() != 1 {
            return self.divide_by_constant(division, ty, constant as u64);
        }
        self.pop();
        if division.is_remainder {
            self.push(ty, Loc::Const(constant - 1));
            return self.logic(Logic::And);
        }
        self.push(ty, Loc::Const(constant.ilog2().into()));
        self.shift(Shift::Right);
    }

    #[inline(never)]
    fn wrap(&mut self) {
        let value = self.pop();
        match value.loc() {
            Loc::Const(bits) => self.push(Ty::I32, Loc::Const((bits as i32).into())),
            Loc::Reg(from) if !value.is_narrow() => {
                let to = self.result(Ty::I32, from.set());
                self.asm.copy_int(false, to, from);
            }
            loc => self.push(Ty::I32, loc),
        }
    }

    #[inline(never)]
    fn extend_unsigned(&mut self) {
        let value = self.pop();
        let loc = match value.unsigned() {
            Some(bits) => Loc::Const(bits as i64),
            None => Loc::Reg(self.in_reg(value)),
        };
        self.push(Ty::I64, loc);
        self.mark_narrow();
    }

    fn reinterpret(&mut self, ty: Ty) {
        let value = self.pop();
        let Loc::Reg(from) = value.loc() else {
            return self.push(ty, value.loc());
        };
        let to = self.result(ty, RegSet::EMPTY);
        self.move_bits(ty.is_wide(), to, from);
    }
}
