//! The errors with which a call ends the guest.

use std::fmt;

/// The guest called `proc_exit`, or raised a signal that ends it. A call into the guest fails with
/// this error; recover it with `downcast_ref`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct I32Exit(pub i32);

impl I32Exit {
    /// What a shell reports of a process that `SIGPIPE` ended.
    pub(crate) const BROKEN_PIPE: Self = Self(141);
}

impl fmt::Display for I32Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the guest exited with status {}", self.0)
    }
}

impl std::error::Error for I32Exit {}

/// The guest passed a pointer outside its memory, which preview 1 defines as a trap.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct BadPointer {
    /// The address that the guest passed.
    pub address: u32,
    /// How many bytes the call needed there.
    pub len: u64,
}

impl fmt::Display for BadPointer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { address, len } = self;
        write!(
            f,
            "out of bounds memory access: WASI was handed {len} bytes at {address:#x}"
        )
    }
}

impl std::error::Error for BadPointer {}
