//! `--max-memory`, and the limits of `-W`.

use anyhow::{Result, ensure};
use breakeven::{ResourceLimiter, StoreLimits, StoreLimitsBuilder};

use super::GuestOptions;

/// Keeps the sum of a store's memories within a limit, so that declaring several is no way round
/// it. The GC heap counts as one of them. The store's tables get as much again.
pub struct MemoryBudget {
    limit: u64,
    memory_bytes: u64,
    table_bytes: u64,
    /// The total that the last refused request would have made.
    refused: Option<u64>,
    /// Limits on each memory and table, and on how many there are.
    each: StoreLimits,
    /// Whether growth that fails ends the guest.
    traps: bool,
    /// Whether there is any limit, so that the store has to ask.
    pub is_binding: bool,
}

impl MemoryBudget {
    /// The budget that the options set, which may be no limit at all.
    pub fn new(options: &GuestOptions) -> Self {
        let asked = &options.wasmtime;
        let setters: [(_, fn(_, _) -> _); 5] = [
            (asked.max_memory_size, StoreLimitsBuilder::memory_size),
            (asked.max_table_elements, StoreLimitsBuilder::table_elements),
            (asked.max_instances, StoreLimitsBuilder::instances),
            (asked.max_tables, StoreLimitsBuilder::tables),
            (asked.max_memories, StoreLimitsBuilder::memories),
        ];
        let mut each = StoreLimitsBuilder::new().trap_on_grow_failure(asked.trap_on_grow_failure);
        for (most, set) in setters {
            each = most.into_iter().fold(each, set);
        }
        Self {
            limit: options.max_memory.unwrap_or(u64::MAX),
            memory_bytes: 0,
            table_bytes: 0,
            refused: None,
            each: each.build(),
            traps: asked.trap_on_grow_failure,
            is_binding: options.max_memory.is_some()
                || asked.trap_on_grow_failure
                || setters.iter().any(|(most, _)| most.is_some()),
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
    ) -> Result<Option<u64>> {
        let total =
            used.saturating_add((desired.saturating_sub(current) as u64).saturating_mul(item_size));
        if maximum.is_none_or(|maximum| desired <= maximum) {
            if total <= self.limit {
                return Ok(Some(total));
            }
            self.refused = Some(total);
        }
        ensure!(
            !self.traps,
            "growth failed, and -W trap-on-grow-failure is on"
        );
        Ok(None)
    }
}

impl ResourceLimiter for MemoryBudget {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> Result<bool> {
        if !self.each.memory_growing(current, desired, maximum)? {
            return Ok(false);
        }
        let total = self.grow(self.memory_bytes, 1, current, desired, maximum)?;
        Ok(total.inspect(|&total| self.memory_bytes = total).is_some())
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> Result<bool> {
        if !self.each.table_growing(current, desired, maximum)? {
            return Ok(false);
        }
        let total = self.grow(
            self.table_bytes,
            size_of::<usize>() as u64,
            current,
            desired,
            maximum,
        )?;
        Ok(total.inspect(|&total| self.table_bytes = total).is_some())
    }

    fn instances(&self) -> usize {
        self.each.instances()
    }

    fn tables(&self) -> usize {
        self.each.tables()
    }

    fn memories(&self) -> usize {
        self.each.memories()
    }
}
