//! The 46 functions, as methods over a context and the guest's memory. They know nothing of the
//! engine, and their parameters are the ones in the table of signatures.

#![expect(clippy::too_many_arguments, reason = "preview 1 fixes the signatures")]

mod clock;
mod directory;
mod fd;
mod io;
mod path;
mod poll;
mod process;
mod socket;

use crate::context::WasiCtx;
use crate::memory::GuestMemory;

/// What one call from the guest works on.
pub(crate) struct Call<'a> {
    pub ctx: &'a mut WasiCtx,
    pub memory: GuestMemory<'a>,
}
