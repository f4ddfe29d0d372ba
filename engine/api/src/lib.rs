//! Breakeven is a WebAssembly engine that prepares each function only as far as its measured
//! break-even justifies. This crate embeds it, with the names and shapes of `wasmtime` and `wasmi`.
//!
//! ```
//! use breakeven::{Caller, Engine, Linker, Module, Store};
//!
//! let engine = Engine::default();
//! let module = Module::new(&engine, r#"
//!     (import "host" "note" (func $note (param i32)))
//!     (func (export "double") (param i32) (result i32)
//!       (call $note (local.get 0))
//!       (i32.shl (local.get 0) (i32.const 1)))"#)?;
//!
//! let mut linker = Linker::new(&engine);
//! linker.func_wrap("host", "note", |mut caller: Caller<'_, Vec<i32>>, value: i32| {
//!     caller.data_mut().push(value);
//! })?;
//!
//! let mut store = Store::new(&engine, Vec::new());
//! let instance = linker.instantiate(&mut store, &module)?;
//! let double = instance.get_typed_func::<i32, i32>(&mut store, "double")?;
//! assert_eq!(double.call(&mut store, 21)?, 42);
//! assert_eq!(store.data(), &[21]);
//! # Ok::<(), breakeven::Error>(())
//! ```
//!
//! An [`Engine`] holds a [`Config`]. A [`Module`] is validated once and shared between threads. A
//! [`Store`] owns instances and all that they create; [`Instance`], [`Func`], [`Memory`] and the like
//! are small handles into one store. A [`Linker`] supplies imports by name.
//!
//! A guest can also be suspended, to wait for a future or to let other tasks run: start at
//! [`Func::call_async`] and [`Linker::func_wrap_async`].
//!
//! # Handles of another store
//!
//! A handle, module or type used with a store or an engine that it does not belong to is always
//! noticed. A method that returns a [`Result`] returns an error, and any other method panics.
//!
//! # Cargo features
//!
//! | Feature | Adds |
//! | --- | --- |
//! | `wat` | modules in the text format |
//! | `addr2line` | files and lines in backtraces, from DWARF |
//! | `baseline` | the single-pass compiler |
//! | `optimizer` | the optimizing compiler, which brings in Cranelift |
//!
//! All are on by default. Without either compiler, the interpreter runs everything.

mod asynchronous;
mod backtrace;
mod binary;
mod config;
mod engine;
mod error;
mod externs;
mod file;
mod func;
mod gc;
mod imports;
mod instance;
mod linker;
mod module;
mod store;
#[cfg(feature = "wat")]
#[doc(hidden)]
pub mod text;
mod types;
mod values;
mod visits;

pub use anyhow::{Context, Error, Result, bail, ensure, format_err};
pub use breakeven_module::{Error as ModuleError, ErrorKind as ModuleErrorKind, ModuleBytes};
pub use breakeven_runtime::meter::UpdateDeadline;
pub use breakeven_runtime::{Counts as WorkCounts, Tier, Trap};
pub use breakeven_tiering::TierEvent;
pub use breakeven_tiering::archive::ArchiveError as DeserializeError;
pub use breakeven_tiering::cache::{Cache, CacheConfig, CacheEntry};

pub use backtrace::{FrameInfo, FrameSymbol, WasmBacktrace};
pub use binary::Binary;
pub use config::Config;
pub use engine::{Engine, EngineWeak};
pub use error::{LinkError, LinkErrorKind, ThrownException};
pub use externs::*;
pub use file::{Sections, read_file};
pub use func::*;
pub use gc::*;
pub use imports::InstancePre;
pub use instance::Instance;
pub use linker::Linker;
pub use module::{ExportType, ImportType, Module, ModuleExport, to_binary};
pub use store::*;
pub use types::*;
pub use values::{Ref, V128, Val};

/// The registry of gates: the switches for proposals and strategies.
pub mod gates {
    pub use breakeven_module::gates::*;
}

/// The table of operations: each opcode's encoding, signature, proposal and observer class.
pub mod ops {
    pub use breakeven_module::{Immediates, OPS, Observer, Op, OpInfo, Operand};
}

/// What the decoder found in a module, for tools that report on one: see [`Module::info`].
pub mod info {
    pub use breakeven_module::{
        Body, BodyFacts, ExternKind, ModuleInfo, Section, Span, demangle, limits,
    };
}

/// The manual's examples, which run as doctests.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/embedding/embedding.md")]
#[doc = include_str!("../../../docs/embedding/async.md")]
mod manual {}
