//! Preview 1, `wasi_snapshot_preview1`, under wasmtime's names.

// Each function is a method of `Call`, with the parameters in the table of signatures. It decodes
// them, asks `crate::host`, and encodes the answer. Only `link` knows the engine.

#![expect(clippy::too_many_arguments, reason = "preview 1 fixes the signatures")]

mod abi;
mod clock;
mod describe;
mod descriptor;
mod directory;
pub(crate) mod error;
mod fd;
mod io;
pub(crate) mod link;
mod memory;
mod path;
mod poll;
mod process;
pub(crate) mod signatures;
mod socket;

use breakeven::{Linker, Result};

pub(crate) use abi::Snapshot;
pub(crate) use descriptor::Descriptor;

use crate::host::Waiter;
use crate::{MODULE, WasiCtx};
use link::Binding;
use memory::GuestMemory;

/// wasmtime's name for a [`WasiCtx`] that serves preview 1.
pub type WasiP1Ctx = WasiCtx;

/// Defines all 46 functions in `linker`. `get` finds the [`WasiCtx`] in the store's data.
///
/// # Errors
///
/// If one is defined already, and the linker does not allow shadowing.
pub fn add_to_linker_sync<T: 'static>(
    linker: &mut Linker<T>,
    get: impl Fn(&mut T) -> &mut WasiCtx + Copy + Send + Sync + 'static,
) -> Result<()> {
    Binding::blocking(linker, Snapshot::Preview1, get).define_all(linker)
}

/// Like [`add_to_linker_sync`], for [async calls](breakeven::Func::call_async) on a tokio runtime
/// that has its I/O and time drivers. A guest that waits is suspended, and holds no thread.
///
/// # Errors
///
/// As for [`add_to_linker_sync`].
#[cfg(feature = "tokio")]
pub fn add_to_linker_async<T: Send + 'static>(
    linker: &mut Linker<T>,
    get: impl Fn(&mut T) -> &mut WasiCtx + Copy + Send + Sync + 'static,
) -> Result<()> {
    Binding::suspending(Snapshot::Preview1, get).define_all(linker)
}

/// What one attempt at a call from the guest works on.
struct Call<'a> {
    ctx: &'a mut WasiCtx,
    memory: GuestMemory<'a>,
    waiter: &'a mut Waiter,
    snapshot: Snapshot,
}
