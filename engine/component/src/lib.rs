//! The WebAssembly component model for [Breakeven](breakeven), with the names and shapes of
//! `wasmtime::component`.
//!
//! ```
//! use breakeven::{Engine, Store};
//! use breakeven_component::{Component, Linker};
//!
//! let engine = Engine::default();
//! let component = Component::new(&engine, r#"(component
//!     (import "base" (func $base (result u32)))
//!     (core func $base (canon lower (func $base)))
//!     (core module $code
//!       (import "" "base" (func $base (result i32)))
//!       (func (export "add") (param i32) (result i32) (i32.add (call $base) (local.get 0))))
//!     (core instance $code (instantiate $code (with "" (instance (export "base" (func $base))))))
//!     (func (export "add") (param "n" u32) (result u32) (canon lift (core func $code "add"))))"#)?;
//!
//! let mut linker = Linker::<u32>::new(&engine);
//! linker.root().func_wrap("base", |store, (): ()| Ok((*store.data(),)))?;
//!
//! let mut store = Store::new(&engine, 40);
//! let instance = linker.instantiate(&mut store, &component)?;
//! let add = instance.get_typed_func::<(u32,), (u32,)>(&mut store, "add")?;
//! assert_eq!(add.call(&mut store, (2,))?, (42,));
//! # Ok::<(), breakeven::Error>(())
//! ```
//!
//! This crate uses only the engine's public API.

pub mod abi;
mod component;
mod concurrent;
mod fiber;
mod func;
mod host;
mod instance;
mod linker;
mod names;
mod plan;
mod pre;
mod resource;
mod runtime;
mod table;
pub mod types;
mod values;

#[cfg(feature = "bindgen")]
pub use breakeven_component_macros::bindgen;
pub use breakeven_component_macros::{ComponentType, Lift, Lower};
pub use component::{Component, ComponentExportIndex, InstanceExportLookup};
pub use concurrent::host::{
    Access, Accessor, AccessorTask, AsAccessor, ConcurrentStore, Destination, DirectDestination,
    DirectSource, FutureAny, FutureConsumer, FutureProducer, FutureReader, JoinHandle, ReadBuffer,
    Source, StreamAny, StreamConsumer, StreamProducer, StreamReader, StreamResult, VecBuffer,
    WriteBuffer,
};
pub use func::{Func, TypedFunc};
pub use host::{ConcurrentFuture, HasData, HasSelf, HostFuture};
pub use instance::Instance;
pub use linker::{Linker, LinkerInstance};
pub use plan::GatedError;
pub use pre::{InstancePre, UnknownImportError};
pub use resource::{Resource, ResourceAny, ResourceType};
pub use runtime::ComponentLimits;
pub use table::{ResourceTable, ResourceTableError};
pub use types::Type;
pub use values::{ComponentNamedList, ComponentType, Lift, Lower, Val};
#[cfg(feature = "wave")]
pub use wasm_wave;
