//! Moving values between registers and memory.

use super::Codegen;
use super::value::{Loc, Ty, Value};
use crate::target::*;

/// The scratch register of a kind.
#[inline]
pub fn scratch(is_vector: bool) -> Reg {
    if is_vector {
        REGS.vector_scratch
    } else {
        SCRATCH
    }
}

/// Copies between registers that are to happen at once.
pub struct Shuffle {
    targets: RegSet,
    sources: [Reg; REGISTERS],
}

impl Shuffle {
    pub const EMPTY: Self = Self {
        targets: RegSet::EMPTY,
        sources: [Reg::from_index(0); REGISTERS],
    };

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
                let scratch = scratch(first.is_vector());
                let source = std::mem::replace(&mut self.sources[first.index()], scratch);
                asm.copy(scratch, source);
            }
        }
    }
}

impl Codegen<'_> {
    /// Copies a value to a register.
    #[inline]
    pub fn load(&mut self, to: Reg, value: Value) {
        match value.loc() {
            Loc::Reg(from) if from == to => {}
            Loc::Reg(from) if to.is_vector() => self.asm.copy(to, from),
            Loc::Reg(from) => self.asm.copy_int(value.ty().is_wide(), to, from),
            Loc::Mem(from) => self.asm.load(value.ty().bytes(), to, from),
            _ => self.load_constant(to, value),
        }
    }

    fn load_constant(&mut self, to: Reg, value: Value) {
        match value
            .unsigned()
            .expect("a condition is taken by the next opcode")
        {
            bits if to.is_vector() => self.asm.load_float(value.ty().bytes(), to, bits),
            0 if !self.regs.flags_are_live => self.asm.clear(to),
            bits => self.asm.load_imm(to, bits),
        }
    }

    /// Copies a value to memory, by way of a scratch register that the address does not use.
    pub fn store(&mut self, to: Address, value: Value) {
        self.store_low(value.ty().bytes(), to, value);
    }

    /// Copies a value's low bytes to memory, in one store.
    #[inline]
    pub fn store_low(&mut self, bytes: u32, to: Address, value: Value) {
        match value.loc() {
            Loc::Reg(from) => self.asm.store(bytes, to, from),
            Loc::Mem(from) if from == to => {}
            _ => match value.imm() {
                Some(imm) if bytes < 16 => self.asm.store_imm(bytes, to, imm),
                _ => {
                    let scratch = scratch(value.ty().is_vector() || to.regs().has(SCRATCH));
                    self.load(scratch, value);
                    self.asm.store(bytes, to, scratch);
                }
            },
        }
    }

    /// A register with a popped value in it, which must not be written.
    #[inline(always)]
    pub fn in_reg(&mut self, value: Value) -> Reg {
        match value.loc() {
            Loc::Reg(reg) => reg,
            _ => self.in_temp(value),
        }
    }

    /// A register with a popped value in it: its own, or else `scratch`.
    #[inline]
    pub fn in_reg_or(&mut self, value: Value, scratch: Reg) -> Reg {
        match value.loc() {
            Loc::Reg(reg) => reg,
            _ => {
                self.load(scratch, value);
                scratch
            }
        }
    }

    /// A new register with a copy of a value.
    pub fn in_temp(&mut self, value: Value) -> Reg {
        let reg = self.temp(value.ty());
        self.load(reg, value);
        reg
    }

    /// Pushes a register for a result that starts as a copy of `value`.
    #[inline(always)]
    pub fn result_from(&mut self, value: Value) -> Reg {
        let to = self.result(value.ty(), value.regs());
        self.load(to, value);
        to
    }

    /// Pushes a copy of what is at an address.
    pub fn push_loaded(&mut self, ty: Ty, from: Address) {
        let to = self.result(ty, from.regs());
        self.asm.load(ty.bytes(), to, from);
    }

    /// Pushes a copy of an integer in a register that holds nothing else.
    pub fn push_copy(&mut self, ty: Ty, from: Reg) {
        let to = self.result(ty, RegSet::GENERAL);
        self.asm.copy_int(ty.is_wide(), to, from);
    }
}
