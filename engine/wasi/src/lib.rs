//! WASI for Breakeven: preview 1 for modules and, with the features `p2` and `p3`, 0.2 and 0.3 for components.
//!
//! Describe what the guest is given with a [`WasiCtxBuilder`], keep the [`WasiCtx`] in the store,
//! and define the functions with [`add_to_linker`]. A guest gets nothing that it is not given.
//!
//! ```
//! use breakeven::{Engine, Linker, Module, Store};
//! use breakeven_wasi::{I32Exit, MemoryOutputPipe, WasiCtx};
//!
//! let engine = Engine::default();
//! let module = Module::new(&engine, r#"(module
//!     (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
//!     (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
//!     (memory (export "memory") 1)
//!     (data (i32.const 0) "\08\00\00\00\02\00\00\00hi")
//!     (func (export "_start")
//!         (call $exit (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 16)))))"#)?;
//!
//! let mut linker = Linker::new(&engine);
//! breakeven_wasi::add_to_linker(&mut linker, |wasi| wasi)?;
//! let stdout = MemoryOutputPipe::new(1024);
//! let mut store = Store::new(&engine, WasiCtx::builder().stdout(stdout.clone()).build());
//!
//! let instance = linker.instantiate(&mut store, &module)?;
//! let start = instance.get_typed_func::<(), ()>(&mut store, "_start")?;
//! let ending = start.call(&mut store, ()).unwrap_err();
//! assert_eq!(ending.downcast_ref(), Some(&I32Exit(0)));
//! assert_eq!(stdout.contents(), b"hi");
//! # Ok::<(), breakeven::Error>(())
//! ```

// Part of the core serves only 0.2.
#![cfg_attr(not(feature = "p2"), allow(dead_code, unused_imports))]

#[cfg(feature = "p2")]
#[macro_use]
mod common;
mod context;
mod error;
mod host;
pub mod p0;
pub mod p1;
#[cfg(feature = "p2")]
pub mod p2;
#[cfg(feature = "p3")]
pub mod p3;
mod pipe;
pub mod trace;
mod waiting;

#[cfg(feature = "p2")]
pub use common::{WasiCtxView, WasiView};
pub use context::{WasiCtx, WasiCtxBuilder};
pub use error::{BadPointer, I32Exit};
/// wasmtime's name for [`Access`].
pub use host::Access as FsPerms;
pub use host::{Access, Deterministic, HostMonotonicClock, HostWallClock, ResolvedHost};
pub use p1::error::errno_name;
pub use p1::link::{add_imports_to_linker, add_to_linker};
pub use p1::signatures::{FUNCTIONS, MODULE, Param, Signature};
pub use pipe::MemoryOutputPipe;
pub use rand_core::Rng;
