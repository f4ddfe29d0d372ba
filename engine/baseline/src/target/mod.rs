//! The seam: all that [`codegen`](crate::codegen) and the [`assembler`](crate::assembler) know of a processor.
//!
//! A target is a private module here, chosen when the crate is built. It supplies:
//!
//! | What | As |
//! | --- | --- |
//! | which register has which job | [`REGS`], and an integer type with a bit for each register |
//! | its places in memory, and its conditions | [`Address`] and [`Cond`], with [`Addressing`] and [`Condition`] |
//! | the operations that everything neutral is written in | [`MacroAssembler`] |
//! | how a use of a label is filled in | [`LabelUse`], with [`Encoding`] |
//! | the code for numbers, vectors, loads and atomics | [`InstructionSelection`] |
//!
//! Nothing else of a target can be named outside it.

mod macro_assembler;
mod registers;
#[cfg(target_arch = "x86_64")]
mod x64;

use std::ops::Not;

use breakeven_module::Op;
use breakeven_runtime::ops::Floats;

pub use macro_assembler::{FrameShape, Input, MacroAssembler};
pub use native::{Address, Cond, LabelUse, REGS, is_supported};
pub use registers::{REGISTERS, Reg, RegSet, Roles, SCRATCH};
#[cfg(target_arch = "x86_64")]
use x64 as native;

pub use crate::assembler::{Assembler, Label};

/// What an operand's one word can hold.
pub trait Packed: Copy + Eq {
    fn pack(self) -> u64;
    fn unpack(word: u64) -> Self;
}

/// A place in memory. Any base, index and displacement will do: where no instruction takes them, the target
/// works the address out in a register that it [keeps to itself](Roles::reserved).
pub trait Addressing: Packed {
    /// `base + disp`.
    fn at(base: Reg, disp: i32) -> Self;

    /// The field at `offset` of what `base` points to.
    #[inline(always)]
    fn field(base: Reg, offset: usize) -> Self {
        Self::at(base, offset as i32)
    }

    /// `base + (index << shift) + disp`, for a shift of at most 3.
    fn indexed(base: Reg, index: Reg, shift: u8, disp: i32) -> Self;

    /// The place `bytes` further on.
    fn plus(self, bytes: i32) -> Self;

    /// The same place, where a guard page may be met. Each instruction that reads or writes it, or a place
    /// further on, starts with [`Assembler::access_site`].
    fn guarded(self) -> Self;

    fn disp(self) -> i32;

    /// The registers that it reads, and perhaps the stack or frame pointer.
    fn regs(self) -> RegSet;
}

/// A condition on the flags. "Below" and "above" are unsigned.
pub trait Condition: Packed + Not<Output = Self> {
    const EQ: Self;
    const NE: Self;
    const BELOW: Self;
    const ABOVE_EQ: Self;
    const ABOVE: Self;
    const LESS: Self;
    /// The result is negative.
    const SIGN: Self;
    /// An addition has carried.
    const CARRY: Self;
}

/// How an instruction refers to a label.
pub trait Encoding: Copy {
    /// Room for the longest prologue, and a multiple of the alignment that code is published at.
    const PROLOGUE_BYTES: usize;
    /// A byte that traps, to fill gaps with.
    const FILLER: u8;

    /// Fills in the use that starts `code`, whose label lies `distance` bytes on.
    fn resolve(self, code: &mut [u8], distance: i32);
}

/// The opcodes whose code is a choice of instructions. Each method pops operands and pushes results.
pub trait InstructionSelection {
    /// Compiles the one-byte opcode that was just read, if it is one that is worth telling by that byte, and
    /// says whether it was. It must make little code, and push no more than it pops.
    fn common_opcode(&mut self, code: u32) -> bool;

    /// Compiles any other opcode on numbers or vectors: a load, an atomic access, a `select`, `ref.eq` or
    /// `ref.is_null`. Its immediates are yet to be read.
    fn other_opcode(&mut self, op: Op);

    /// Makes the NaNs in the top operand canonical.
    fn canonicalize(&mut self, floats: Floats);
}
