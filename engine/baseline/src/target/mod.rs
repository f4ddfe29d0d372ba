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
//! | what it remembers between instructions | [`Known`], with [`Tracking`] |
//! | the code for numbers, vectors, loads and atomics | the traits in [`selection`] |
//!
//! Nothing else of a target can be named outside it.

#[cfg(target_arch = "aarch64")]
mod aarch64;
mod macro_assembler;
mod registers;
mod selection;
#[cfg(target_arch = "x86_64")]
mod x64;

use std::ops::Not;

#[cfg(target_arch = "aarch64")]
use aarch64 as native;
pub use macro_assembler::{FrameShape, Input, MacroAssembler};
pub use native::{Address, Cond, Known, LabelUse, REGS, is_supported};
pub use registers::{REGISTERS, Reg, RegSet, Roles, SCRATCH};
pub use selection::*;
#[cfg(target_arch = "x86_64")]
use x64 as native;

pub use crate::assembler::{Assembler, Event, Label};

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
///
/// One that a target has returned may instead be a test of a register, which a branch then makes for itself.
/// So until it is used, code writes only to memory and the scratch registers.
pub trait Condition: Packed + Not<Output = Self> {
    const EQ: Self;
    const NE: Self;
    const BELOW: Self;
    const ABOVE_EQ: Self;
    const ABOVE: Self;
    const BELOW_EQ: Self;
    const LESS: Self;
    const GREATER_EQ: Self;
    const GREATER: Self;
    const LESS_EQ: Self;
    /// The result is negative.
    const SIGN: Self;
    /// An addition has carried.
    const CARRY: Self;

    /// The same relation, with the operands of the comparison exchanged.
    fn swapped(self) -> Self;
}

/// How an instruction refers to a label.
pub trait Encoding: Copy {
    /// Room for the longest prologue, and a multiple of the alignment that code is published at.
    const PROLOGUE_BYTES: usize;
    /// A byte that traps, to fill gaps with.
    const FILLER: u8;
    /// How far a [short jump](MacroAssembler::short_jump) reaches from its start, and its size.
    const SHORT_REACH: usize = 0;
    const SHORT_JUMP_BYTES: usize = 0;

    /// Fills in the use that starts `code`, whose label lies `distance` bytes on, and says whether that is in
    /// reach. It must be, if the code is no larger than [expected](Assembler::expected_size).
    fn resolve(self, code: &mut [u8], distance: i32) -> bool;
}

/// What a target remembers of the instructions since the last label.
pub trait Tracking: Default {
    /// Control may arrive here from elsewhere.
    fn forget(&mut self);
}
