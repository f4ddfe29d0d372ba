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
