//! The host's say in how much a store holds.

use crate::Cause;

/// Decides whether a memory or a table may be made or grow. The GC heap counts as a memory.
pub trait Limiter: Send + Sync {
    /// Sizes are in bytes. `Ok(false)` makes `memory.grow` fail, and an error ends the call.
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> Result<bool, Cause>;
    /// The same for a table, in elements.
    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> Result<bool, Cause>;
}
