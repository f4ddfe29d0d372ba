//! The assembly stubs between Rust and code that follows [`crate::abi`].
//!
//! - `enter` calls [`Store::callee`] from Rust, on the guest's stack. A trap comes back to it.
//! - `interpreter_stub` is every interpreted function's entry: see [`crate::interpreter`].
//! - `host_stub` is every host function's entry.
//! - `helper_stub` calls the [helper](crate::helpers) that is its second argument.
//! - `fault_stub` is where the signal handler sends a thread whose compiled code faulted.
//!
//! Before it calls Rust, a stub records the innermost guest frame in `Run::exit`, where walks start.
//! If Rust reports a failure, the stub jumps to where `walk::unwind` says, by then with no Rust frame
//! in between. Every stub keeps the chain of frame pointers.

#[cfg(target_arch = "aarch64")]
mod aarch64;
mod float_mode;
mod switch;
#[cfg(target_arch = "x86_64")]
mod x86_64;

use std::mem::offset_of;

#[cfg(target_arch = "aarch64")]
pub use aarch64::*;
pub use float_mode::DefaultFloatMode;
pub(crate) use switch::{prepare_switch, switch};
#[cfg(target_arch = "x86_64")]
pub use x86_64::*;

#[cfg(not(all(unix, any(target_arch = "x86_64", target_arch = "aarch64"))))]
compile_error!("Breakeven runs on x86-64 and aarch64, under Unix");

use crate::Store;

const SCRATCH: usize = offset_of!(Store, scratch);
const CALLEE: usize = offset_of!(Store, callee);
const EXIT: usize = offset_of!(Store, run.exit);
const RESUME: usize = offset_of!(Store, resume);
const INTERPRETER: usize = offset_of!(Store, interpreter);
