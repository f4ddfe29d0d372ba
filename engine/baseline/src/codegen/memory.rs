//! Loads and stores.

use breakeven_module::MemArg;
use breakeven_module::ops::code;
use breakeven_runtime::memory::GUARD_BYTES;
use breakeven_runtime::{Trap, View};

use super::Codegen;
use super::value::{Loc, Ty, Value};
use crate::x64::*;

/// Whether the opcode with this first byte can take its second operand straight from linear memory.
#[inline]
fn folds_load(byte: u8) -> bool {
    use code::*;
    #[allow(
        non_upper_case_globals,
        reason = "opcodes are spelled as in the op table"
    )]
    {
        matches!(
            byte.into(),
            I32Eq..=I32GeU | I64Eq..=I64GeU | I32Add..=I32Mul | I32Or | I32Xor | I64Add..=I64Mul | I64Or | I64Xor
                | F32Add..=F32Div | F64Add..=F64Div
        )
    }
}

impl Codegen<'_> {
    /// Whether a fault is all the check that an access needs.
    fn is_guarded(&self, memarg: MemArg, bytes: u32) -> bool {
        memarg.offset < GUARD_BYTES - u64::from(bytes)
            && self
                .module
                .engine
                .is_guarded(&self.info.memories[memarg.memory as usize])
    }

    /// The operand for an access at a popped address, which may use `rax`.
    #[inline(always)]
    pub(super) fn address(&mut self, memarg: MemArg, bytes: u32, address: Value) -> Rm {
        let is_near = memarg.memory == 0 && memarg.offset < GUARD_BYTES - u64::from(bytes);
        let (Some(base), false, true) = (self.frame.memory, self.frame.memory_moves, is_near)
        else {
            return self.uncommon_address(memarg, bytes, address);
        };
        self.asm.site(self.position, Some(Trap::MemoryOutOfBounds));
        match address.loc() {
            Loc::Reg(index) => Rm::indexed(base, index, 0, memarg.offset as i32),
            _ => self.unloaded_address(base, memarg.offset, address),
        }
    }

    #[inline(never)]
    fn unloaded_address(&mut self, base: Reg, offset: u64, address: Value) -> Rm {
        match address.unsigned().map(|start| start + offset) {
            Some(start) if start < GUARD_BYTES / 2 => Rm::at(base, start as i32),
            _ => Rm::indexed(base, self.in_reg_or(address, RAX), 0, offset as i32),
        }
    }

    #[inline(never)]
    fn uncommon_address(&mut self, memarg: MemArg, bytes: u32, address: Value) -> Rm {
        let (view, index) = (
            self.module.layout.memory(memarg.memory),
            self.in_reg(address),
        );
        if self.is_guarded(memarg, bytes) {
            self.load_from_instance(RAX, view + View::BASE);
            self.asm.site(self.position, Some(Trap::MemoryOutOfBounds));
            return Rm::indexed(RAX, index, 0, memarg.offset as i32);
        }
        let instance = self.instance_in_temp();
        let reach = memarg.offset.saturating_add(bytes.into());
        let near = i32::try_from(reach)
            .ok()
            .filter(|_| !address.ty().is_wide());
        match near {
            Some(reach) => self.asm.lea(true, RAX, Rm::at(index, reach)),
            None => {
                self.asm.mov_imm(RAX, reach);
                self.asm.alu(Alu::Add, true, RAX, index);
            }
        }
        let size = Rm::field(instance, view + View::LEN);
        self.check_end(size, near.is_none(), &[(RAX, bytes.into())]);
        if let (Some(base), 0) = (self.frame.memory, memarg.memory) {
            return Rm::indexed(base, RAX, 0, -(bytes as i32));
        }
        self.asm
            .alu(Alu::Add, true, RAX, Rm::field(instance, view + View::BASE));
        Rm::at(RAX, -(bytes as i32))
    }

    /// Reads a memory argument and pops an address, and returns the operand for the access.
    pub(super) fn pop_address(&mut self, bytes: u32) -> Rm {
        let (memarg, address) = (self.reader.memarg(), self.pop());
        self.address(memarg, bytes, address)
    }

    /// A load of a whole value.
    pub(super) fn load_value(&mut self, ty: Ty) {
        let from = self.pop_address(ty.bytes());
        // The next opcode may use `rax` before it reads this operand.
        if folds_load(self.reader.peek()) && !from.regs().has(RAX) {
            return self.push(ty, Loc::Mem(from));
        }
        self.push_loaded(ty, from);
    }

    /// A load that an instruction extends.
    pub(super) fn load_part(&mut self, ty: Ty, bytes: u32, opcode: Opcode) {
        let from = self.pop_address(bytes);
        let to = self.result(ty, from.regs());
        self.asm.op(opcode, to, from);
        if opcode != opcode.w() {
            self.mark_narrow();
        }
    }

    #[inline(never)]
    pub(super) fn store_value(&mut self, bytes: u32) {
        let value = self.pop_storable();
        let to = self.pop_address(bytes);
        self.store_low(bytes, to, value);
    }

    /// Pops a value that one instruction can store.
    #[inline]
    pub(super) fn pop_storable(&mut self) -> Value {
        let value = self.pop();
        match value.imm() {
            Some(_) => value,
            None => Value::new(value.ty(), Loc::Reg(self.in_reg(value))),
        }
    }

    pub(super) fn memory_size(&mut self) {
        let index = self.reader.u32();
        let ty = self.info.memories[index as usize];
        let to = self.result(Ty::int(ty.is_64), RegSet::EMPTY);
        self.load_from_instance(to, self.module.layout.memory(index) + View::LEN);
        self.asm
            .shift_imm(Shift::Right, true, to, ty.page_size_log2.into());
    }
}
