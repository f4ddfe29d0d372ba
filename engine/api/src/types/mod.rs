//! Wasm's types as an embedder sees them.
//!
//! Inside the engine a defined type is an id that means something in one engine only. Each type
//! here that holds an id also holds its [`Engine`](crate::Engine), so that a type from another
//! engine is noticed. `lift` wraps an inner type, and `lower` checks and unwraps one.

mod defined;
mod external;
mod value;

pub use defined::*;
pub use external::*;
pub use value::*;
