//! x86-64, with AVX2, BMI1, BMI2, LZCNT and POPCNT.
//!
//! [`operand`], [`op`], [`encode`] and [`jumps`] encode instructions. [`macros`] and [`select`] choose them.

mod encode;
mod jumps;
mod macros;
mod op;
mod operand;
mod select;

use encode::Alu;
pub use jumps::LabelUse;
use op::Opcode;
use operand::Rm;
pub use operand::{Cond, Rm as Address};

use super::selection::*;
use super::{Addressing, Assembler, Condition, Label, MacroAssembler, Reg, RegSet, Roles};

/// Sixteen general registers, and sixteen vector ones.
pub type RegisterBits = u32;

/// Nothing: no choice of instruction depends on an earlier one.
#[derive(Default)]
pub struct Known;

impl super::Tracking for Known {
    fn forget(&mut self) {}
}

const RAX: Reg = Reg(0);
const RCX: Reg = Reg(1);
const RDX: Reg = Reg(2);
const RSP: Reg = Reg(4);
const RBP: Reg = Reg(5);
const RSI: Reg = Reg(6);
const RDI: Reg = Reg(7);
const XMM15: Reg = Reg(31);

pub const REGS: Roles = Roles {
    scratch: RAX,
    vector_scratch: XMM15,
    stack: RSP,
    frame: RBP,
    frame_grows_up: false,
    instance: Reg(15),
    memory: Reg(11),
    preserved_memory: None,
    callee: Reg(10),
    args: [RDI, RSI, RDX, RCX, Reg(8), Reg(9)],
    results: [RAX, RCX],
    c_args: [RDI, RSI, RDX, RCX],
    // `rbx`, and `r12` to `r14`.
    preserved: RegSet(0x7008),
    preserved_vectors: RegSet::EMPTY,
    reserved: RegSet::EMPTY,
};

/// Whether this processor has the instructions.
pub fn is_supported() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("lzcnt")
        && is_x86_feature_detected!("popcnt")
}
