//! `wasi_unstable`, the snapshot before preview 1, which older toolchains and many tutorials import.

use breakeven::{Linker, Result};

use crate::WasiCtx;
use crate::p1::Snapshot;
use crate::p1::link::Binding;

/// Defines all 45 functions in `linker`. `get` finds the [`WasiCtx`] in the store's data.
///
/// # Errors
///
/// If one is defined already, and the linker does not allow shadowing.
pub fn add_to_linker_sync<T: 'static>(
    linker: &mut Linker<T>,
    get: impl Fn(&mut T) -> &mut WasiCtx + Copy + Send + Sync + 'static,
) -> Result<()> {
    Binding::blocking(linker, Snapshot::Preview0, get).define_all(linker)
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
    Binding::suspending(Snapshot::Preview0, get).define_all(linker)
}
