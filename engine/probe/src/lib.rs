//! Tells what a WASI preview 1 host really does.
//!
//! The probe generates small modules and has a [`Host`] run each. One for every function only
//! imports it; the others call it and check the effect from inside the guest. The host is any
//! engine's [`Command`], or the [`Trace`] of calls that it recorded while it ran them.
//!
//! ```no_run
//! use breakeven_probe::{Command, probe};
//!
//! let mut wasmtime = Command::new(["wasmtime", "--dir", "{dir}", "{module}"])?;
//! println!("{}", probe(&mut wasmtime)?);
//! # anyhow::Ok(())
//! ```

mod checks;
mod command;
mod guest;
mod host;
mod judge;
mod report;
mod trace;

pub use command::Command;
pub use host::{Ending, Host, Observation, Trial};
pub use judge::probe;
pub use report::{Finding, Report, State};
pub use trace::Trace;
