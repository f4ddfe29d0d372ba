//! aarch64: Armv8.0, and the atomics of Armv8.1 where the processor has them.
//!
//! [`operand`], [`op`], [`encode`], [`access`] and [`jumps`] encode instructions. [`macros`], [`frame`] and
//! [`select`] choose them, with the help of what is [`known`] of the instructions before.
//!
//! | Registers | Job |
//! | --- | --- |
//! | `x0`, `x1` | the memory's address plus an index, for accesses to share |
//! | `x2` to `x7`, `x9` to `x15` | values; the first six are the arguments |
//! | `x8`, `v31` | scratch |
//! | `x16`, `x17`, `x30`, `v30` | temporaries within one operation |
//! | `x18` | the platform's: never read or written |
//! | `x19`, `x20`, `x22` to `x28` | values, which calls preserve |
//! | `x21` | the instance |
//! | `v0` to `v7`, `v16` to `v29` | floats and vectors |
//! | `v8` to `v15` | none, since calls preserve only half of each |
//!
//! The memory's address takes `x28` in a function that makes calls, and otherwise `x15`.

mod access;
mod encode;
mod frame;
mod jumps;
mod known;
mod macros;
mod op;
mod operand;
mod select;

use access::Transfer;
pub use jumps::LabelUse;
pub use known::Known;
use op::Opcode;
pub use operand::{Address, Cond};

use super::selection::*;
use super::{Addressing, Assembler, Condition, Label, MacroAssembler, Reg, RegSet, Roles, SCRATCH};

/// Thirty-two general registers, and thirty-two vector ones.
pub type RegisterBits = u64;

/// The temporary that an address or an immediate is worked out in.
const X16: Reg = Reg(16);
/// The temporary for an operand that is in no register.
const X17: Reg = Reg(17);
const FP: Reg = Reg(29);
/// The link register, which the prologue has saved.
const LR: Reg = Reg(30);
/// Each instruction takes the last number for either the stack pointer or zero.
const SP: Reg = Reg(31);
const ZR: Reg = Reg(31);
const V30: Reg = Reg::vector(30);
const V31: Reg = Reg::vector(31);

pub const REGS: Roles = Roles {
    scratch: Reg(8),
    vector_scratch: V31,
    stack: SP,
    frame: FP,
    // A load reaches 256 bytes below a register, but 4,096 values above it.
    frame_grows_up: true,
    instance: Reg(21),
    memory: Reg(15),
    preserved_memory: Some(Reg(28)),
    callee: Reg(9),
    args: [Reg(2), Reg(3), Reg(4), Reg(5), Reg(6), Reg(7)],
    results: [Reg(2), Reg(3)],
    c_args: [Reg(0), Reg(1), Reg(2), Reg(3)],
    preserved: RegSet(0x1fd8_0000),
    preserved_vectors: RegSet(0xff00 << 32),
    reserved: RegSet(0x4000_ff00_4007_0003),
};

/// Whether this processor has the instructions.
pub fn is_supported() -> bool {
    std::arch::is_aarch64_feature_detected!("neon")
}

/// Whether it can read, modify and write memory in one instruction.
fn has_atomics() -> bool {
    std::arch::is_aarch64_feature_detected!("lse")
}
