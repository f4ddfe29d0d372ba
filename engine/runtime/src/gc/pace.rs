//! When to collect, and how much.
//!
//! A full collection sets the heap's capacity: what survived, and some headroom. Minor collections then
//! work within that, until their survivors have used the headroom up.

use breakeven_module::Gate;

use super::collect::{Scope, Work};
use super::heap::HOST_DATA_WEIGHT;
use super::size::LARGEST;
use crate::{Cause, Store, Trap};

/// The least that is allocated between two collections, unless a limit forbids it.
pub(super) const LEAST_ROOM: usize = 1 << 20;
/// The most that is allocated before a minor collection, which bounds its pause.
const LARGEST_NURSERY: usize = 32 << 20;
/// The most headroom that a heap gets for being small.
const AMPLE_HEADROOM: usize = 64 << 20;

#[derive(Default)]
pub(super) struct Pace {
    /// The offset that no object may pass before the next full collection.
    capacity: usize,
    /// With less than this left of the capacity, the next collection is a full one.
    low_water: usize,
    /// How much to allocate before a minor collection, or `None` if the next is a full one.
    nursery: Option<usize>,
    /// The last full collection's work, and how many of the host's objects it left.
    full_work: usize,
    host_objects: usize,
}

impl Pace {
    /// Plans the next collection, given what a minor one has just taken or would have.
    fn plan(&mut self, minor: Work, free: usize) {
        // A nursery that stays in the cache is best, unless much of it survives.
        let wanted = (8 * minor.total()).clamp(LEAST_ROOM, LARGEST_NURSERY);
        let least = (2 * minor.roots).max(self.nursery.unwrap_or(0) / 4 * 3);
        let repays = 2 * minor.total() < self.full_work && free >= self.low_water;
        self.nursery = repays.then_some(wanted.max(least));
    }
}

impl Store {
    /// Collects, and leaves room for `bytes` and for enough more to repay the next collection.
    #[cold]
    pub(super) fn make_room(&mut self, bytes: usize) -> Result<(), Cause> {
        if bytes > LARGEST {
            return Err(Trap::AllocationTooLarge.into());
        }
        self.map_heap()?;
        let gates = &self.engine.settings.gates;
        let (has_nursery, is_stressed) =
            (gates.is_on(Gate::GcNursery), gates.is_on(Gate::GcStress));
        let heap = &self.heap;
        let may_suffice = heap.pace.nursery.is_some() && heap.young + bytes <= heap.pace.capacity;
        let minor = (has_nursery && (may_suffice || is_stressed))
            .then(|| self.collect_in_time(Scope::Minor));
        let (minor, free) = match minor.transpose()?.zip(self.free_after(bytes)) {
            Some(outcome) if !is_stressed => outcome,
            _ => {
                let work = self.collect_in_time(Scope::Full)?;
                (Work { old: 0, ..work }, self.set_capacity(bytes, work)?)
            }
        };
        let heap = &mut self.heap;
        heap.pace.plan(minor, free);
        let room = match heap.pace.nursery {
            _ if is_stressed => 0,
            Some(nursery) if has_nursery => nursery.min(free),
            _ => free,
        };
        heap.limit = heap.next + bytes + room;
        Ok(())
    }

    fn collect_in_time(&mut self, scope: Scope) -> Result<Work, Trap> {
        self.collect_until(scope, |store| {
            !store.heap.was_interrupted && store.must_interrupt()
        })
    }

    /// What would be left of the capacity after allocating `bytes`.
    fn free_after(&self, bytes: usize) -> Option<usize> {
        let (heap, pace) = (&self.heap, &self.heap.pace);
        let promoted = heap.host_data.len().saturating_sub(pace.host_objects);
        (pace.capacity).checked_sub(heap.next + promoted * HOST_DATA_WEIGHT + bytes)
    }

    /// Sizes the heap after a full collection, and returns what it has free beyond `bytes`.
    fn set_capacity(&mut self, bytes: usize, full: Work) -> Result<usize, Cause> {
        let (needed, work) = (self.heap.next + bytes, full.total());
        let mut headroom = (work / 2).max((4 * work).min(AMPLE_HEADROOM)) + LEAST_ROOM;
        let capacity = loop {
            let capacity = (needed + headroom).min(LARGEST);
            if capacity >= needed && self.resize_heap(capacity)? {
                break capacity;
            }
            // With less room than this, collections would take nearly all the time.
            if headroom <= (work / 16).max(4096) {
                return Err(Trap::AllocationTooLarge.into());
            }
            headroom /= 2;
        };
        let free = capacity - needed;
        self.heap.pace = Pace {
            capacity,
            low_water: free / 4,
            full_work: work,
            host_objects: self.heap.host_data.len(),
            nursery: self.heap.pace.nursery,
        };
        Ok(free)
    }
}
