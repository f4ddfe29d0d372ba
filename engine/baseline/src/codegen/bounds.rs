//! Explicit bounds checks. Each ends in a conditional move, which changes nothing unless the processor has
//! wrongly guessed that the check passes: see [`breakeven_runtime::speculation`].

use breakeven_runtime::Trap;

use super::Codegen;
use crate::target::*;

impl Codegen<'_> {
    /// Traps unless an index is below a length.
    pub fn check_index(&mut self, wide: bool, index: Reg, len: Address, trap: Trap) {
        self.asm.compare(wide, index, len);
        self.trap_if(Cond::ABOVE_EQ, trap);
        self.asm.replace_if(Cond::ABOVE_EQ, index, 0);
    }

    /// Traps unless the end of a range, in the scratch register, is within a memory's size. Then each
    /// register is given its harmless value on a wrong guess. With `may_overflow`, the carry flag is the end's.
    pub fn check_end(&mut self, size: Address, may_overflow: bool, harmless: &[(Reg, u64)]) {
        if may_overflow {
            self.asm.replace_if(Cond::CARRY, SCRATCH, u64::MAX);
        }
        self.asm.compare(true, SCRATCH, size);
        self.trap_if(Cond::ABOVE, Trap::MemoryOutOfBounds);
        for &(reg, value) in harmless {
            self.asm.replace_if(Cond::ABOVE, reg, value);
        }
    }

    /// Traps unless an index is below a length that fits 32 bits, and puts it in the scratch register.
    pub fn copy_index_below(&mut self, index: Reg, len: Address, trap: Trap) {
        self.asm.clear(SCRATCH);
        self.asm.compare(true, index, len);
        self.trap_if(Cond::ABOVE_EQ, trap);
        self.asm.copy_if(Cond::BELOW, false, SCRATCH, index);
    }
}
