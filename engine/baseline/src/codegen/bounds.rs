//! Explicit bounds checks. Each ends in a conditional move, which changes nothing unless the processor has
//! wrongly guessed that the check passes: see [`breakeven_runtime::speculation`].

use breakeven_runtime::Trap;

use super::Codegen;
use crate::x64::*;

impl Codegen<'_> {
    /// Traps unless an index is below a length.
    pub(super) fn check_index(&mut self, wide: bool, index: Reg, len: Rm, trap: Trap) {
        self.asm.alu(Alu::Cmp, wide, index, len);
        self.trap_if(Cond::ABOVE_EQ, trap);
        self.replace_if(Cond::ABOVE_EQ, index, 0);
    }

    /// Traps unless the end of a range, in `rax`, is within a memory's size. Then each register is given its
    /// harmless value on a wrong guess. With `may_overflow`, the carry flag is the end's.
    pub(super) fn check_end(&mut self, size: Rm, may_overflow: bool, harmless: &[(Reg, u64)]) {
        if may_overflow {
            self.replace_if(Cond::BELOW, RAX, u64::MAX);
        }
        self.asm.alu(Alu::Cmp, true, RAX, size);
        self.trap_if(Cond::ABOVE, Trap::MemoryOutOfBounds);
        for &(reg, value) in harmless {
            self.replace_if(Cond::ABOVE, reg, value);
        }
    }

    /// Goes to `outside` unless an index is below the bound that `compare` sets it against, and puts it in `rax`.
    pub(super) fn copy_index_below(
        &mut self,
        index: Reg,
        outside: Label,
        compare: impl FnOnce(&mut Assembler),
    ) {
        self.asm.alu(Alu::Xor, false, RAX, RAX);
        compare(&mut self.asm);
        self.asm.jump_if(Cond::ABOVE_EQ, outside);
        self.asm.cmov(Cond::BELOW, false, RAX, index);
    }

    fn replace_if(&mut self, cond: Cond, reg: Reg, value: u64) {
        let value = self.asm.constant(value.into());
        self.asm.cmov(cond, true, reg, value);
    }
}
