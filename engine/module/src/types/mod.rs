//! Wasm's types, in canonical form.

mod composite;
mod external;
mod matching;
mod registry;
mod value;

pub use composite::*;
pub use external::*;
pub use registry::*;
pub use value::*;
