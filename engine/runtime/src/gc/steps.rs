//! Marking a large heap in steps, one after each minor collection.
//!
//! At that moment every object is old, and old objects stay where they are. The dirty cards say which
//! references the guest has written since the last step, and those are traced again with the roots. So
//! marking is complete as soon as a step runs out of objects.

use breakeven_module::Gate;

use super::Heap;
use super::cards::{DIRTY, UPWARD};
use super::collect::{Scope, Work};
use super::marks::Marks;
use crate::{Store, Trap};

/// About how many steps marking takes.
pub(super) const STEPS: usize = 24;
/// A heap of which less than one part in this many is garbage is not worth moving.
const TOLERATED: usize = 8;
/// How much more a step traces for each unit of work on cards. Tracing those again is the price of steps,
/// so a guest that writes all over its heap gets few and long ones.
const CARD_WEIGHT: usize = 32;

impl Store {
    /// Takes the first or the next step of a full collection, and returns its work if that ends it. A
    /// `minor` collection has just finished.
    pub(super) fn mark_a_step(&mut self, minor: Work) -> Result<Option<Work>, Trap> {
        let (base, floor, end) = (self.heap.base(), self.heap.floor, self.heap.next);
        let mut marks = match self.heap.marking.take() {
            Some(marks) => marks,
            None => {
                let mut marks = Box::<Marks>::default();
                marks.reset(floor..end, UPWARD)?;
                marks
            }
        };
        let roots = self.reach_roots(&mut marks);
        let bytes = (end - floor) / STEPS + CARD_WEIGHT * minor.old + 1;
        // SAFETY: nothing that was reached has moved, or been freed.
        if unsafe { marks.trace(bytes, base, end, &mut self.heap.cards) }? {
            self.heap.marking = Some(marks);
            return Ok(None);
        }
        let old = marks.marked_bytes();
        let is_stressed = self.engine.settings.gates.is_on(Gate::GcStress);
        if is_stressed || end - floor - old >= end / TOLERATED {
            // SAFETY: the marks are complete.
            unsafe { self.reclaim(*marks, Scope::Full) }?;
        } else {
            // Dead objects stay whole, and so does all that they refer to.
            self.heap.cards.clean(0, end);
            self.heap.sweep_host_data(&marks, floor);
        }
        Ok(Some(Work {
            roots,
            old,
            young: 0,
        }))
    }
}

impl Heap {
    /// At the end of a minor collection, has marking trace what was written to the objects below `old`.
    /// Returns how far it needs the cards' flags kept.
    pub(super) fn reach_written(&mut self, old: usize) -> usize {
        // Without the memory for its marks, it is given up.
        self.marking
            .take_if(|marks| marks.extend(self.next).is_err());
        let base = self.base();
        let Some(marks) = &mut self.marking else {
            return 0;
        };
        let reach = |reference: &mut u32| {
            marks.reach(*reference);
            true
        };
        // SAFETY: the range holds old objects, whose starts are noted.
        unsafe { self.cards.scan(base, self.floor..old, DIRTY, reach) };
        old
    }
}
