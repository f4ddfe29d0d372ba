//! How large the heap is, in address space and in memory.
//!
//! A heap is mapped as far as it is needed, and may move when it grows. Optimized code that works on
//! objects is faster if it does not, so [such a module](Module::pins_heap) gives the heap all the
//! address space that it can ever use.

use std::io;

use breakeven_module::Gate;
use breakeven_sys::{Mapping, PAGE, limits};

use super::{Heap, Shape};
use crate::{Cause, Module, Store, Trap};

/// Both halves must be within reach of a 32-bit offset.
const LARGEST_HALF: usize = 1 << 31;
/// The least that is allocated between two collections.
const LEAST_ROOM: usize = 1 << 20;
const FIRST_HALF: usize = LEAST_ROOM + PAGE;

impl Store {
    /// Makes the heap ready for a module's code.
    pub(crate) fn prepare_heap(&mut self, module: &Module) -> Result<(), Cause> {
        if module.pins_heap() && !self.heap.is_pinned {
            // Where the system will not promise so much, less will do, if it leaves as much again.
            let mut smaller = (1..10).map(|halvings| LARGEST_HALF >> halvings);
            let _ = self.widen_heap(LARGEST_HALF).is_ok()
                || smaller.any(|half| {
                    Mapping::reserve(4 * half).is_ok() && self.widen_heap(half).is_ok()
                });
        }
        // Casts read the heap's first word, whereas exceptions touch only what has been allocated.
        if module.uses_objects() {
            self.map_heap()?;
            self.heap.is_pinned |= module.pins_heap();
        }
        Ok(())
    }

    fn map_heap(&mut self) -> Result<(), Cause> {
        self.widen_heap(FIRST_HALF)
            .map_err(|error| Cause::Resources(format!("cannot map the GC heap: {error}")))
    }

    /// Makes each half at least `half` bytes long. This may collect.
    fn widen_heap(&mut self, half: usize) -> io::Result<()> {
        let (old_half, half) = (self.heap.half(), half.next_multiple_of(PAGE));
        if half <= old_half {
            return Ok(());
        }
        if self.heap.is_pinned {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        if self.heap.start != 0 {
            // Only the lower half keeps its offsets.
            self.collect();
        }
        let heap = &mut self.heap;
        let mapping = match &mut heap.mapping {
            Some(mapping) => {
                mapping.extend(2 * half)?;
                // Pages that stay cost only memory.
                let _ = mapping.discard(old_half..2 * old_half);
                mapping
            }
            none => {
                limits::check_room_to_grow(2 * half)?;
                let mapping = none.insert(Mapping::zeroed(2 * half)?);
                // SAFETY: the mapping's first word is writable, and no object is ever put there.
                unsafe { *mapping.base().cast::<*const Shape>() = Shape::host() };
                // Offset 0 is null, and `limit` stays 0 so that the first allocation asks the limiter.
                heap.next = 8;
                mapping
            }
        };
        if self.engine.settings.gates.is_on(Gate::HugePages) && half > 2 * LEAST_ROOM {
            if half == LARGEST_HALF {
                // The start of each half keeps small pages, so that a small program never waits for one.
                for start in [0, half] {
                    mapping.prefer_huge_pages(start + 2 * LEAST_ROOM..start + half);
                }
            } else {
                // It has to stay one mapping, to be extended again.
                mapping.prefer_huge_pages(0..2 * half);
            }
        }
        for &instance in &self.instances {
            // SAFETY: the store owns its instances.
            unsafe { (*instance).heap_base = mapping.base() };
        }
        Ok(())
    }

    /// Collects, and leaves room for `bytes` and for enough more to repay the next collection.
    #[cold]
    pub(super) fn make_room(&mut self, bytes: usize) -> Result<(), Cause> {
        if bytes > LARGEST_HALF {
            return Err(Trap::AllocationTooLarge.into());
        }
        self.map_heap()?;
        let work = self.collect();
        let needed = self.heap.next - self.heap.start + bytes;
        let mut room = 2 * work + LEAST_ROOM;
        let extent = loop {
            // The last 8 bytes stay free, so that no offset within or just after an object overflows.
            let extent = (needed + room).min(LARGEST_HALF - 8);
            if extent >= needed && self.permits_extent(extent)? && self.fits_half(extent + 8) {
                break extent;
            }
            // With less room than this, collections would take nearly all the time.
            if room <= (work / 16).max(4096) {
                return Err(Trap::AllocationTooLarge.into());
            }
            room /= 2;
        };
        self.heap.resize(extent);
        let is_stressed = self.engine.settings.gates.is_on(Gate::GcStress);
        self.heap.limit = self.heap.start + if is_stressed { needed } else { extent };
        Ok(())
    }

    /// Whether a half has `bytes`, or can be given them.
    fn fits_half(&mut self, bytes: usize) -> bool {
        // Some to spare makes the next widening rare, but is not worth failing for.
        let ample = (bytes + bytes / 4).min(LARGEST_HALF);
        bytes <= self.heap.half()
            || self
                .widen_heap(ample)
                .or_else(|_| self.widen_heap(bytes))
                .is_ok()
    }

    fn permits_extent(&mut self, extent: usize) -> Result<bool, Cause> {
        let granted = self.heap.granted;
        if let Some(limiter) = &mut self.limiter
            && extent > granted
            && !limiter.memory_growing(2 * granted, 2 * extent, None)?
        {
            return Ok(false);
        }
        self.heap.granted = granted.max(extent);
        Ok(true)
    }
}

impl Heap {
    /// Notes how much of each half will be used, and gives memory back once that has halved.
    fn resize(&mut self, extent: usize) {
        let (half, kept) = (self.half(), extent.next_multiple_of(PAGE));
        if let Some(mapping) = &mut self.mapping
            && 2 * kept < self.extent
        {
            for start in [0, half] {
                // Pages that stay cost only memory.
                let _ = mapping.discard(start + kept..start + self.extent);
            }
            self.extent = 0;
        }
        self.extent = self.extent.max(extent);
    }
}
