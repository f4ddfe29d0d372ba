//! The meaning of each pure operation, as one function named as the op table names it.
//!
//! The interpreter inlines these functions, and the compilers emit code that must give the same
//! results. A parameter's Rust type says how the operation reads it (`u32` or `i32` for an `i32`),
//! a comparison returns `bool`, and an operation that can trap returns a `Result`. An immediate
//! comes after the operands. A memory access is given its bytes or its atomic cell, so the bounds
//! check is the caller's.

/// Defines inlinable functions from one-line equations.
macro_rules! define {
    ($($name:ident($($arg:ident: $ty:ty),*) -> $result:ty = $body:expr;)*) => {$(
        #[doc = concat!("The meaning of `", stringify!($name), "`.")]
        #[inline(always)]
        pub fn $name($($arg: $ty),*) -> $result {
            $body
        }
    )*};
}

mod access;
mod atomic;
mod convert;
mod float;
mod integer;
mod nan;
mod relaxed;
mod slot;
mod v128;
mod vector_float;
mod vector_integer;
mod vector_native;
mod vector_shape;

#[cfg(test)]
mod tests;

pub use access::*;
pub use atomic::*;
pub use convert::*;
pub use float::*;
pub use integer::*;
pub use nan::*;
pub use relaxed::*;
pub use slot::SlotValue;
pub use v128::V128;
pub use vector_float::*;
pub use vector_integer::*;
pub use vector_shape::*;
