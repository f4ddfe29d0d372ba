//! Every call that the engine makes to the operating system, and every `cfg(target_os)`.
//!
//! This is the one crate to edit for a new system. It knows nothing of WebAssembly.

#![allow(unsafe_code, reason = "this crate is the boundary with the system")]

#[cfg_attr(target_os = "macos", path = "darwin/code.rs")]
mod code;
pub mod fork;
pub mod io;
pub mod limits;
mod mapped_bytes;
#[cfg_attr(
    target_os = "macos",
    allow(dead_code, reason = "its code pages need no second view")
)]
mod mapping;
mod memory_file;
mod perf;
mod prefault;
pub mod process;
mod program;
pub mod signal;
mod sync;
pub mod thread;
pub mod trust;
mod word;
mod written;

pub use code::CodePages;
pub use libc::{memmove, memset};
pub use mapped_bytes::MappedBytes;
pub use mapping::{Mapping, PAGE};
pub use memory_file::MemoryFile;
pub use perf::name_for_perf;
pub use prefault::{FEW_PAGES, HUGE_PAGE, expect_items, expect_writes};
pub use sync::{Mutex, MutexGuard};

/// Whether this system has all that compiled code needs: [`CodePages`], and [`signal`] for its traps.
pub const RUNS_COMPILED_CODE: bool = cfg!(any(target_os = "linux", target_os = "macos"));

/// Whether compiled code has yet to be seen running on this system.
pub const COMPILED_CODE_IS_UNTRIED: bool = cfg!(target_os = "macos");

/// The outcome of a call that returns a negative number and sets `errno` if it fails.
fn checked(result: i32) -> std::io::Result<i32> {
    if result < 0 {
        return Err(std::io::Error::last_os_error());
    }
    Ok(result)
}
