//! Wasm's types, in canonical form.

mod composite;
mod external;
mod group;
mod matching;
mod registry;
mod value;
mod view;

pub use composite::*;
pub use external::*;
pub use group::HeldType;
pub(crate) use group::SubType;
pub use registry::*;
pub use value::*;
pub use view::*;
