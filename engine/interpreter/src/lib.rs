//! Tier 0: runs a module's bytes in place.
//!
//! Each opcode has a handler, which ends by jumping to the next opcode's. Read `machine` for what
//! they pass each other, `activation` for the frames, and `dispatch` for how the gates and settings
//! choose among handlers.
//!
//! # Safety
//!
//! Nothing here checks again what validation has proved, so nearly every function is unsafe, and all
//! have one contract: *the machine is running valid code*. That is, its position is in a validated
//! body, where the function's name says; the frame's slots hold values of the types that validation
//! found there; function entry has checked that the deepest stack fits; and the activation's
//! instance, store and module are alive and borrowed by no one else. A handler keeps that true for the
//! next one. Whatever validation cannot prove (bounds, null, a callee's type) the handlers test.

#![allow(
    unsafe_code,
    unsafe_op_in_unsafe_fn,
    reason = "every unsafe function here relies on the one contract above, in nearly every line"
)]

#[macro_use]
mod machine;
#[macro_use]
mod handlers;

mod activation;
mod catches;
mod dispatch;
mod function;
mod immediates;
mod inspect;
mod operands;

use breakeven_runtime::interpreter::Interpreter;

/// The entry points that an engine is made with.
pub const INTERPRETER: Interpreter = Interpreter {
    enter: activation::enter,
    resume: activation::resume,
    positions: inspect::positions,
    roots: inspect::roots,
};
