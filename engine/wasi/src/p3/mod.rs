//! WASI 0.3 for components, under wasmtime's names: `cli`, `clocks`, `filesystem`, `random` and `sockets`,
//! at any 0.3.x version. The feature `http` adds the module `http`. Most guests import 0.2 as well.
//!
//! ```
//! use breakeven::{Engine, Store};
//! use breakeven_component::{Component, ConcurrentStore, Linker, ResourceTable};
//! use breakeven_wasi::{WasiCtx, WasiCtxView, WasiView, p2, p3};
//!
//! struct Host(WasiCtx, ResourceTable);
//!
//! impl WasiView for Host {
//!     fn ctx(&mut self) -> WasiCtxView<'_> {
//!         WasiCtxView { ctx: &mut self.0, table: &mut self.1 }
//!     }
//! }
//!
//! async fn run(engine: &Engine, component: &Component) -> breakeven::Result<Result<(), ()>> {
//!     let mut linker = Linker::new(engine);
//!     p2::add_to_linker_async(&mut linker)?;
//!     p3::add_to_linker(&mut linker)?;
//!     let host = Host(WasiCtx::builder().inherit_stdio().build(), ResourceTable::new());
//!     let mut store = Store::new(engine, host);
//!     let command = p3::Command::instantiate_async(&mut store, component, &linker).await?;
//!     store.run_concurrent(async |store| command.wasi_cli_run().call_run(store).await).await?
//! }
//! ```

pub mod bindings;
mod cli;
mod clocks;
mod command;
mod filesystem;
#[cfg(feature = "http")]
pub mod http;
mod link;
mod sockets;
mod streams;

use breakeven::Result;
use breakeven_component::Linker;

pub use command::{Command, Run};

use crate::WasiView;
use crate::common::link::{Definer, Version};
use crate::common::random;

/// Defines every interface that `wasi:cli/command` imports. Guests are to be called on a tokio runtime that
/// has its I/O and time drivers.
///
/// # Errors
///
/// If a function is defined already, and the linker does not allow shadowing.
pub fn add_to_linker<T: WasiView>(linker: &mut Linker<T>) -> Result<()> {
    let definer = &mut Definer::suspending(linker, Version::P3);
    cli::define(definer)?;
    clocks::define(definer)?;
    random::define(definer)?;
    filesystem::define(definer)?;
    sockets::define(definer)
}
