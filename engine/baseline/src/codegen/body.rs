//! The loop over a body's opcodes.

use breakeven_module::{Op, RefType, ValType};

use breakeven_runtime::code::Declined;
use breakeven_runtime::ops::Floats;

use super::Codegen;
use super::calls::Call::{Nested, Tail};

use super::guidance::Guide;
use super::value::{Loc, Ty};

use crate::target::*;

impl Codegen<'_> {
    /// Compiles the body.
    pub fn body(&mut self) -> Result<(), Declined> {
        if self.module.engine.settings.fuel || !matches!(self.guide, Guide::None) {
            self.opcodes::<true>()
        } else {
            self.opcodes::<false>()
        }
    }

    /// The commonest opcodes are told apart by their one byte. Only fuel or a profile needs `HAS_HOOKS`.
    #[allow(
        non_upper_case_globals,
        reason = "opcodes are spelled as in the op table"
    )]
    #[inline(never)]
    fn opcodes<const HAS_HOOKS: bool>(&mut self) -> Result<(), Declined> {
        use breakeven_module::ops::code::*;
        loop {
            (self.regs.locked, self.regs.flags_are_live) = (RegSet::EMPTY, false);
            self.position = self.reader.offset();
            let code = u32::from(self.reader.byte());
            if HAS_HOOKS {
                self.consult_guide();
                self.meter.count(code);
            }
            match code {
                LocalGet => {
                    self.bound_stack();
                    self.local_get();
                    if HAS_HOOKS {
                        self.recall_local();
                    }
                }
                LocalSet | LocalTee if HAS_HOOKS => {
                    self.remember_local();
                    self.local_set(code == LocalTee);
                }
                LocalSet => self.local_set(false),
                LocalTee => self.local_set(true),
                I32Const | I64Const => {
                    self.bound_stack();
                    let bits = self.reader.i64();
                    self.constant(Ty::int(code == I64Const), bits);
                }
                Drop => _ = self.pop(),
                GlobalGet => {
                    self.bound_stack();
                    self.global_get();
                }
                GlobalSet => self.global_set(),

                Block => self.enter_block(),
                Loop => self.enter_loop(),
                Else => self.enter_else(),
                End => {
                    self.end();
                    if self.control.depth() == 0 {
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
                Return => self.br(self.control.depth() - 1),
                Call => {
                    self.bound_stack();
                    self.check_size()?;
                    self.call(Nested);
                    self.poll_after_call();
                }

                I32Store8 | I64Store8 => self.store_value(1),
                I32Store16 | I64Store16 => self.store_value(2),
                I32Store | F32Store | I64Store32 => self.store_value(4),
                I64Store | F64Store => self.store_value(8),

                _ if self.common_opcode(code) => {}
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
    pub fn check_size(&self) -> Result<(), Declined> {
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
            Nop if self.guide.is_following() => self.meter.refund(),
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
            MemorySize => self.memory_size(),
            MemoryCopy => self.memory_copy(),
            MemoryFill => self.memory_fill(),
            TableGet => self.table_get(),
            TableSet => self.table_set(),
            TableSize => self.table_size(),
            TableFill | ArrayFill => self.fill_elements(op),
            TableCopy | ArrayCopy => self.copy_elements(op),
            MemoryGrow | TableGrow | DataDrop | ElemDrop => {
                let index = self.reader.u32();
                let result = match op {
                    MemoryGrow => Some(Ty::int(self.info.memories[index as usize].is_64)),
                    TableGrow => Some(self.table_index_ty(index)),
                    _ => None,
                };
                self.perform(op, [index.into(), 0], result);
            }
            MemoryInit | ArrayInitData => self.copy_data(op),
            TableInit | ArrayInitElem | ArrayNewData | ArrayNewElem => {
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
            F32Const => {
                let bits = self.reader.f32_bits();
                self.constant(Ty::F32, (bits as i32).into());
            }
            F64Const => {
                let bits = self.reader.f64_bits();
                self.constant(Ty::F64, bits as i64);
            }
            _ => self.reference(op),
        }
        if self.module.engine.settings.deterministic
            && let Some(floats) = Floats::of(op)
        {
            self.canonicalize(floats);
        }
    }

    /// Compiles an opcode on references, or else on numbers or vectors.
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
            I31GetS => self.i31_get(true),
            I31GetU => self.i31_get(false),
            _ => self.other_opcode(op),
        }
    }
}
