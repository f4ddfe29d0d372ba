//! Encoding x86-64: operands, opcodes as data, and a buffer with labels.

mod assembler;
mod encode;
pub mod op;
mod operand;

pub use assembler::{Assembler, Label, Stretch};
pub use encode::{Alu, Shift};
pub use op::Opcode;
pub use operand::*;
