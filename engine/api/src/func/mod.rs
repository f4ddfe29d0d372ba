//! Functions: calls into the guest, and the host's own.

mod caller;
mod dynamic;
mod host;
mod raw;
mod typed;
mod wasm_ty;

pub use caller::Caller;
pub use dynamic::Func;
pub(crate) use host::Host;
pub use host::{IntoFunc, WasmRet};
pub use raw::RawFunc;
pub use typed::TypedFunc;
pub use wasm_ty::{WasmParams, WasmResults, WasmTy, WasmTyList};
