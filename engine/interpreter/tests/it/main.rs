//! The interpreter on the bare runtime. The board covers what each opcode computes; these cover what
//! it cannot see: the native stack, positions, fuel, counts and heat, in every mode.

mod control;
mod memory;
mod metering;
mod opcodes;
mod support;
