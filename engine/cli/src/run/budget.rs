//! `--max-memory`.

use anyhow::Result;
use breakeven::ResourceLimiter;

/// Keeps the sum of a store's memories within a limit, so that declaring several is no way round
/// it. The GC heap counts as one of them. The store's tables get as much again.
pub struct MemoryBudget {
    limit: u64,
    memory_bytes: u64,
    table_bytes: u64,
    /// The total that the last refused request would have made.
    refused: Option<u64>,
}

impl MemoryBudget {
    pub fn new(limit: u64) -> Self {
        Self {
            limit,
            memory_bytes: 0,
            table_bytes: 0,
            refused: None,
        }
    }

    /// What was refused, if anything, as it is the likely cause of an error that follows.
    pub fn refusal(&self) -> Option<String> {
        Some(format!(
            "the guest asked for {} bytes, and --max-memory allows {}",
            self.refused?, self.limit
        ))
    }

    /// The total after growing from `current` to `desired` items, if that is allowed.
    fn grow(
        &mut self,
        used: u64,
        item_size: u64,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> Option<u64> {
        let total =
            used.saturating_add((desired.saturating_sub(current) as u64).saturating_mul(item_size));
        if maximum.is_some_and(|maximum| desired > maximum) {
            return None;
        }
        if total > self.limit {
            self.refused = Some(total);
            return None;
        }
        Some(total)
    }
}

impl ResourceLimiter for MemoryBudget {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> Result<bool> {
        let total = self.grow(self.memory_bytes, 1, current, desired, maximum);
        Ok(total.inspect(|&total| self.memory_bytes = total).is_some())
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> Result<bool> {
        let total = self.grow(
            self.table_bytes,
            size_of::<usize>() as u64,
            current,
            desired,
            maximum,
        );
        Ok(total.inspect(|&total| self.table_bytes = total).is_some())
    }
}
