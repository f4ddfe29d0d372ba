//! From bytes to a validated module.
//!
//! [`ModuleInfo::decode`] checks a module against the [`Gates`] and keeps its bytes. Every type
//! that it exposes is canonical in a [`TypeRegistry`], so equal types have equal [`TypeId`]s.

mod decode;
mod demangle;
mod error;
pub mod gates;
mod info;
mod legacy;
pub mod limits;
pub mod ops;
mod reader;
mod types;
mod validate;

pub use decode::{System, share};
pub use demangle::demangle;
pub use error::{Error, ErrorKind, Result};
pub use gates::{Gate, Gates, Proposal, Proposals};
pub use info::*;
pub use legacy::{Code, Landing};
pub use ops::{Immediates, OPS, Observer, Op, OpInfo, Operand};
pub use reader::*;
pub use types::*;
pub use validate::{Branch, Handler, SideTable, StackMaps, WideBranch};
