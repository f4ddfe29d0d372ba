//! Moving values between registers and memory.

use super::Codegen;
use super::value::{Loc, Ty, Value};
use crate::x64::{Alu, Assembler, RAX, Reg, RegSet, Rm, XMM15, op};

/// Copies between registers that are to happen at once.
#[derive(Default)]
pub struct Shuffle {
    targets: RegSet,
    sources: [Reg; 32],
}

impl Shuffle {
    #[inline]
    pub fn add(&mut self, to: Reg, from: Reg) {
        if to != from {
            self.targets |= to.set();
            self.sources[to.index()] = from;
        }
    }

    /// Emits them in an order that overwrites no source, breaking cycles with the scratch registers.
    #[inline(always)]
    pub fn emit(&mut self, asm: &mut Assembler) {
        if !self.targets.is_empty() {
            self.emit_some(asm);
        }
    }

    fn emit_some(&mut self, asm: &mut Assembler) {
        while let Some(first) = self.targets.first() {
            let read = self.targets.iter().fold(RegSet::EMPTY, |read, to| {
                read | self.sources[to.index()].set()
            });
            let ready = self.targets - read;
            for to in ready.iter() {
                asm.copy(to, self.sources[to.index()]);
            }
            self.targets -= ready;
            if ready.is_empty() {
                let scratch = if first.is_vector() { XMM15 } else { RAX };
                let source = std::mem::replace(&mut self.sources[first.index()], scratch);
                asm.copy(scratch, source);
            }
        }
    }
}

impl Codegen<'_> {
    /// Copies a value to a register.
    #[inline]
    pub(super) fn load(&mut self, to: Reg, value: Value) {
        match value.loc() {
            Loc::Reg(from) if from == to => {}
            Loc::Reg(from) if to.is_vector() => self.asm.copy(to, from),
            Loc::Reg(from) => self.asm.mov(value.ty().is_wide(), to, from),
            Loc::Mem(from) => self.asm.load(value.ty().bytes(), to, from),
            _ => self.load_constant(to, value),
        }
    }

    fn load_constant(&mut self, to: Reg, value: Value) {
        match value
            .unsigned()
            .expect("a condition is taken by the next opcode")
        {
            0 if to.is_vector() => self.asm.vex(op::XORPS, to, to, to),
            bits if to.is_vector() => {
                let constant = self.asm.constant(bits.into());
                self.asm.load(value.ty().bytes(), to, constant);
            }
            0 if !self.flags_are_live => self.asm.alu(Alu::Xor, false, to, to),
            bits => self.asm.mov_imm(to, bits),
        }
    }

    /// Copies a value to memory, by way of a scratch register that the address does not use.
    pub(super) fn store(&mut self, to: Rm, value: Value) {
        self.store_low(value.ty().bytes(), to, value);
    }

    /// Copies a value's low bytes to memory, in one store.
    #[inline]
    pub(super) fn store_low(&mut self, bytes: u32, to: Rm, value: Value) {
        match value.loc() {
            Loc::Reg(from) => self.asm.store(bytes, to, from),
            Loc::Mem(from) if from == to => {}
            _ => match value.imm() {
                Some(imm) if bytes < 16 => self.asm.store_imm(bytes, to, imm),
                _ => {
                    let scratch = if value.ty().is_vector() || to.regs().has(RAX) {
                        XMM15
                    } else {
                        RAX
                    };
                    self.load(scratch, value);
                    self.asm.store(bytes, to, scratch);
                }
            },
        }
    }

    /// A register with a popped value in it, which must not be written.
    #[inline(always)]
    pub(super) fn in_reg(&mut self, value: Value) -> Reg {
        match value.loc() {
            Loc::Reg(reg) => reg,
            _ => self.in_temp(value),
        }
    }

    /// A register with a popped value in it: its own, or else `scratch`.
    #[inline]
    pub(super) fn in_reg_or(&mut self, value: Value, scratch: Reg) -> Reg {
        match value.loc() {
            Loc::Reg(reg) => reg,
            _ => {
                self.load(scratch, value);
                scratch
            }
        }
    }

    /// A new register with a copy of a value.
    pub(super) fn in_temp(&mut self, value: Value) -> Reg {
        let reg = self.temp(value.ty());
        self.load(reg, value);
        reg
    }

    /// A popped value as an instruction's operand.
    #[inline(always)]
    pub(super) fn operand(&mut self, value: Value) -> Rm {
        match value.loc() {
            Loc::Reg(reg) => reg.into(),
            Loc::Mem(rm) => rm,
            _ => self.constant_operand(value),
        }
    }

    fn constant_operand(&mut self, value: Value) -> Rm {
        match value.unsigned() {
            Some(bits) if value.ty().is_vector() => self.asm.constant(bits.into()),
            _ => self.in_temp(value).into(),
        }
    }

    #[inline]
    pub(super) fn pop_operand(&mut self) -> Rm {
        let value = self.pop();
        self.operand(value)
    }

    /// Pushes a copy of what is at an address.
    pub(super) fn push_loaded(&mut self, ty: Ty, from: Rm) {
        let to = self.result(ty, from.regs());
        self.asm.load(ty.bytes(), to, from);
    }

    /// Pushes a copy of `rax`.
    pub(super) fn push_rax(&mut self, ty: Ty) {
        let to = self.result(ty, RegSet::GENERAL);
        self.asm.mov(ty.is_wide(), to, RAX);
    }
}
