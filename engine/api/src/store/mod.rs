//! Stores, and the ways of borrowing one.

mod context;
mod core;
mod extension;
mod fibers;
mod limits;
mod meter;

pub use context::{AsContext, AsContextMut, StoreContext, StoreContextMut};
pub use fibers::Coroutine;
pub use limits::{ResourceLimiter, StoreLimits, StoreLimitsBuilder};

pub use self::core::Store;
pub(crate) use self::core::{Core, StoreId, Stored};
