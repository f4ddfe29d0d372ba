//! What the tests of WASI 0.2 and 0.3 have in common.

pub mod guest;
mod wit;
