//! References into a store's garbage-collected heap.
//!
//! The collector moves objects, so the host holds a handle to a root and never an object's bits.
//! Bits that this crate reads from a root are good only until the store next allocates.
#![allow(unsafe_code)]

mod aggregates;
mod any;
mod exception;
mod external;
mod object;
mod rooting;

pub use aggregates::{ArrayRef, ArrayRefPre, StructRef, StructRefPre};
pub use any::{AnyRef, EqRef, I31};
pub use exception::{ExnRef, ExnRefPre, ExnType};
pub use external::ExternRef;
pub(crate) use rooting::RootBook;
pub use rooting::{GcRef, OwnedRooted, RootScope, Rooted};
