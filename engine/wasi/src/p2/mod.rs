//! WASI 0.2 for components, under wasmtime's names: `cli`, `clocks`, `filesystem`, `io`, `random` and
//! `sockets`, at any 0.2.x version. The feature `http` adds the module `http`.
//!
//! ```
//! use breakeven::{Engine, Store};
//! use breakeven_component::{Component, Linker, ResourceTable};
//! use breakeven_wasi::{WasiCtx, WasiCtxView, WasiView, p2};
//!
//! struct Host(WasiCtx, ResourceTable);
//!
//! impl WasiView for Host {
//!     fn ctx(&mut self) -> WasiCtxView<'_> {
//!         WasiCtxView { ctx: &mut self.0, table: &mut self.1 }
//!     }
//! }
//!
//! let engine = Engine::default();
//! let component = Component::new(&engine, r#"(component
//!     (core module $code (func (export "run") (result i32) (i32.const 0)))
//!     (core instance $code (instantiate $code))
//!     (func $run (result (result)) (canon lift (core func $code "run")))
//!     (instance $run (export "run" (func $run)))
//!     (export "wasi:cli/run@0.2.0" (instance $run)))"#)?;
//!
//! let mut linker = Linker::new(&engine);
//! p2::add_to_linker_sync(&mut linker)?;
//! let host = Host(WasiCtx::builder().inherit_stdio().build(), ResourceTable::new());
//! let mut store = Store::new(&engine, host);
//! let command = p2::Command::instantiate(&mut store, &component, &linker)?;
//! assert_eq!(command.wasi_cli_run().call_run(&mut store)?, Ok(()));
//! # Ok::<(), breakeven::Error>(())
//! ```

pub mod bindings;
mod cli;
mod clocks;
mod command;
mod filesystem;
#[cfg(feature = "http")]
pub mod http;
mod io;
mod sockets;

use breakeven::Result;
use breakeven_component::Linker;

pub use command::{Command, Run};
pub use io::{
    InputStream as DynInputStream, OutputStream as DynOutputStream, Pollable as DynPollable,
};

use crate::WasiView;
use crate::common::link::Definer;
use crate::common::random;

/// Defines every interface that `wasi:cli/command` imports. A guest that waits blocks its thread.
///
/// # Errors
///
/// If a function is defined already, and the linker does not allow shadowing.
pub fn add_to_linker_sync<T: WasiView>(linker: &mut Linker<T>) -> Result<()> {
    define_all(&mut Definer::blocking(linker))
}

/// Like [`add_to_linker_sync`], for async calls on a tokio runtime that has its I/O and time drivers.
/// A guest that waits is suspended, and holds no thread.
///
/// # Errors
///
/// As for [`add_to_linker_sync`].
#[cfg(feature = "tokio")]
pub fn add_to_linker_async<T: WasiView>(linker: &mut Linker<T>) -> Result<()> {
    define_all(&mut Definer::suspending(
        linker,
        crate::common::link::Version::P2,
    ))
}

fn define_all<T: WasiView>(definer: &mut Definer<T>) -> Result<()> {
    io::define(definer)?;
    cli::define(definer)?;
    clocks::define(definer)?;
    random::define(definer)?;
    filesystem::define(definer)?;
    sockets::define(definer)
}
