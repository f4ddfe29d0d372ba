//! The types of a component's values, functions, imports and exports.

mod display;
mod item;
mod value;

pub use item::{ComponentFunc, ComponentItem, Items};
pub(crate) use value::{AbiKind, Layout};
pub use value::{Case, Field, FixedLengthList, Flags, List, Payload, Record, Type, Variant};
