//! The loop over a body's opcodes.

use breakeven_module::{Op, Operand, RefType, ValType};
use breakeven_runtime::abi::fuel_cost;
use breakeven_runtime::code::Declined;
use breakeven_runtime::ops::Floats;

use super::Codegen;
use super::calls::Call::{Nested, Tail};
use super::control::Kind;
use super::convert::Truncation;
use super::divide::Division;
use super::value::{Loc, Ty};
use crate::x64::op::{ext, predicate, rounding};
use crate::x64::{Alu, Cond, RegSet, Shift, op};

/// What an opcode costs in fuel, by its first byte. No prefixed opcode is free.
const FUEL: [u8; 256] = {
    let (mut costs, mut byte) = ([1; 256], 0);
    while byte < costs.len() {
        if let Some(op) = Op::from_byte(byte as u8) {
            costs[byte] = fuel_cost(op) as u8;
        }
        byte += 1;
    }
    costs
};

impl Codegen<'_> {
    /// Compiles the body. The commonest opcodes are told apart by their one byte.
    #[allow(
        non_upper_case_globals,
        reason = "opcodes are spelled as in the op table"
    )]
    #[inline(never)]
    pub(super) fn body(&mut self) -> Result<(), Declined> {
        use breakeven_module::ops::code::*;
        let division = |is_signed, is_remainder| Division {
            is_signed,
            is_remainder,
        };
        loop {
            (self.regs.locked, self.flags_are_live) = (RegSet::EMPTY, false);
            self.position = self.reader.offset();
            let code = u32::from(self.reader.byte());
            self.unpaid += i32::from(FUEL[code as usize]);
            match code {
                LocalGet => {
                    self.bound_stack();
                    self.local_get();
                }
                LocalSet => self.local_set(false),
                LocalTee => self.local_set(true),
                I32Const | I64Const => {
                    self.bound_stack();
                    let bits = self.reader.i64();
                    self.constant(Ty::int(code == I64Const), bits);
                }
                Drop => _ = self.pop(),
                Select => self.select(),
                GlobalGet => {
                    self.bound_stack();
                    self.global_get();
                }
                GlobalSet => self.global_set(),

                Block => {
                    let ty = self.reader.block_type();
                    self.open(Kind::Plain, ty);
                }
                Loop => self.enter_loop(),
                Else => self.enter_else(),
                End => {
                    self.end();
                    if self.blocks.is_empty() {
                        return self.check_size();
                    }
                    self.check_size()?;
                }
                If => self.check_size().map(|()| self.enter_if())?,
                BrIf => self.check_size().map(|()| self.br_if())?,
                Br => {
                    let depth = self.reader.u32();
                    self.br(depth);
                }
                Return => self.br(self.blocks.len() as u32 - 1),
                Call => {
                    self.bound_stack();
                    self.check_size()?;
                    self.call(Nested);
                    self.poll_after_call();
                }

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
                I32Store8 | I64Store8 => self.store_value(1),
                I32Store16 | I64Store16 => self.store_value(2),
                I32Store | F32Store | I64Store32 => self.store_value(4),
                I64Store | F64Store => self.store_value(8),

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
                _ => {
                    self.check_size()?;
                    self.reader.seek(self.position);
                    self.uncommon();
                }
            }
        }
    }

    /// This comes between any two opcodes that can each make much code.
    #[inline(always)]
    pub(super) fn check_size(&self) -> Result<(), Declined> {
        if self.asm.size() > self.size_limit {
            return Err(Declined::Limit("its code would be too large".into()));
        }
        Ok(())
    }

    #[inline(always)]
    fn constant(&mut self, ty: Ty, bits: i64) {
        self.push(ty, Loc::Const(bits));
    }

    #[inline(never)]
    fn uncommon(&mut self) {
        use Op::*;
        let op = self.reader.op();
        self.bound_stack();
        match op {
            Nop | AnyConvertExtern | ExternConvertAny => {}
            Unreachable => self.unreachable(),
            BrTable => self.br_table(),
            CallIndirect | CallRef => {
                if op == CallRef {
                    self.call_ref(Nested);
                } else {
                    self.call_indirect(Nested);
                }
                self.poll_after_call();
            }
            ReturnCall => self.call(Tail),
            ReturnCallIndirect => self.call_indirect(Tail),
            ReturnCallRef => self.call_ref(Tail),
            TryTable => self.enter_try(),
            Throw | ThrowRef => {
                self.poll();
                if op == Throw {
                    self.throw();
                } else {
                    self.throw_ref();
                }
            }
            TypedSelect => {
                self.reader.skip_immediates(op);
                self.select();
            }
            RefIsNull => self.eqz(),
            RefEq => self.compare(Cond::EQ),
            MemorySize => self.memory_size(),
            MemoryCopy => self.memory_copy(),
            MemoryFill => self.memory_fill(),
            TableGet => self.table_get(),
            TableSet => self.table_set(),
            TableSize => self.table_size(),
            MemoryGrow | TableGrow | TableFill | DataDrop | ElemDrop | ArrayFill => {
                let index = self.reader.u32();
                let result = match op {
                    MemoryGrow => Some(Ty::int(self.info.memories[index as usize].is_64)),
                    TableGrow => Some(self.table_index_ty(index)),
                    _ => None,
                };
                self.perform(op, [index.into(), 0], result);
            }
            MemoryInit | TableInit | TableCopy | ArrayCopy | ArrayInitData | ArrayInitElem
            | ArrayNewData | ArrayNewElem => {
                let immediates = [self.reader.u64(), self.reader.u64()];
                self.perform(
                    op,
                    immediates,
                    matches!(op, ArrayNewData | ArrayNewElem).then_some(Ty::REF),
                );
            }
            MemoryAtomicNotify | MemoryAtomicWait32 | MemoryAtomicWait64 => {
                let memarg = self.reader.memarg();
                self.perform(op, [memarg.memory.into(), memarg.offset], Some(Ty::I32));
            }
            AtomicFence => {
                self.reader.byte();
                self.asm.mfence();
            }
            _ => match op.info().prefix {
                Some(0xfd) => self.simd(op),
                Some(0xfe) => self.atomic(op),
                _ if [op.info().params, op.info().results]
                    .iter()
                    .any(|types| types.contains(&Operand::Varies)) =>
                {
                    self.reference(op)
                }
                _ => self.numeric(op),
            },
        }
        if self.module.engine.settings.deterministic
            && let Some(floats) = Floats::of(op)
        {
            self.canonicalize(floats);
        }
    }

    fn reference(&mut self, op: Op) {
        use Op::*;
        match op {
            RefNull => {
                let ty = ValType::Ref(RefType::null(self.reader.heap_type()));
                self.constant(self.ty(ty), 0);
            }
            RefFunc => self.ref_func(),
            RefAsNonNull => self.ref_as_non_null(),
            BrOnNull => self.br_on_null(),
            BrOnNonNull => self.br_on_non_null(),
            BrOnCast => self.br_on_cast(Cond::EQ),
            BrOnCastFail => self.br_on_cast(Cond::NE),
            RefTestNonNull | RefTestNullable => self.ref_test(op == RefTestNullable),
            RefCastNonNull | RefCastNullable => self.ref_cast(op == RefCastNullable),
            StructNew | StructNewDefault => self.struct_new(op == StructNewDefault),
            StructGet | StructGetS | StructGetU => self.struct_get(op == StructGetS),
            StructSet => self.struct_set(),
            ArrayNew | ArrayNewDefault => self.array_new(op == ArrayNewDefault),
            ArrayNewFixed => self.array_new_fixed(),
            ArrayGet | ArrayGetS | ArrayGetU => self.array_get(op == ArrayGetS),
            ArraySet => self.array_set(),
            ArrayLen => self.array_len(),
            RefI31 => self.ref_i31(),
            I31GetS => self.i31_get(Shift::Arithmetic),
            I31GetU => self.i31_get(Shift::Right),
            _ => unreachable!("{op} is not about references"),
        }
    }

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
            F32Const => {
                let bits = self.reader.f32_bits();
                self.constant(ty, (bits as i32).into());
            }
            F64Const => {
                let bits = self.reader.f64_bits();
                self.constant(ty, bits as i64);
            }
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
