//! Collection: mark what is reachable, and slide it down over what is not.
//!
//! A full collection does that to the whole heap. A minor one does it to the young objects, and takes
//! the old ones' dirty cards as further roots. Either leaves every survivor old, and no card dirty.
//!
//! Sliding needs no second space, and keeps together the objects that were made together. Those below
//! the first dead one stay where they are, and only their flagged cards are read again.

use std::any::Any;
use std::{mem, panic};

use breakeven_module::{Gate, ValType};

use super::cards::{DIRTY, UPWARD};
use super::marks::Marks;
use super::object::Object;
use super::{FIRST_FIELD, Heap};
use crate::{Store, Trap};

/// How much is traced between two looks at the deadline.
const STEP_BYTES: usize = 256 << 10;
/// What visiting a root, and walking a frame, cost in bytes that survive.
const ROOT_WEIGHT: usize = 4;
const FRAME_WEIGHT: usize = 256;

/// Which objects a collection may free.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scope {
    Minor,
    Full,
}

/// What a collection had to do, in bytes that survive or their equivalent.
#[derive(Clone, Copy, Default)]
pub(super) struct Work {
    /// On the roots.
    pub(super) roots: usize,
    /// On the old objects, or in a minor collection on their cards.
    pub(super) old: usize,
    /// On the young objects.
    pub(super) young: usize,
}

impl Work {
    pub(super) fn total(self) -> usize {
        self.roots + self.old + self.young
    }
}

impl Store {
    /// Collects all garbage, unless there is no memory to do it with.
    pub fn collect(&mut self) {
        let _ = self.collect_until(Scope::Full, |_| false);
    }

    /// Collects, unless `gives_up` says so while it marks. After an error, no object has changed.
    pub(super) fn collect_until(
        &mut self,
        scope: Scope,
        gives_up: impl Fn(&Self) -> bool,
    ) -> Result<Work, Trap> {
        if self.heap.limit == 0 {
            return Ok(Work::default());
        }
        let (floor, young, end) = (self.heap.floor, self.heap.young, self.heap.next);
        let (start, upward) = match scope {
            Scope::Minor => (young, DIRTY),
            Scope::Full => (floor, UPWARD),
        };
        self.heap.marking.take_if(|_| scope == Scope::Full);
        let mut marks = mem::take(&mut self.heap.marks);
        marks.reset(start..end, upward)?;
        self.heap.cards.prepare_starts()?;

        let roots = self.reach_roots(&mut marks);
        let (base, keeps_cards) = (self.heap.base(), self.heap.marking.is_some());
        let reach = |reference: &mut u32| marks.reach(*reference) | keeps_cards;
        // SAFETY: the range holds old objects, whose starts are noted.
        let cards = unsafe { self.heap.cards.scan(base, floor..start, DIRTY, reach) };
        // SAFETY: roots and old objects refer only to whole objects, and so do those.
        while unsafe { marks.trace(STEP_BYTES, base, young, &mut self.heap.cards) }? {
            if gives_up(self) {
                self.heap.was_interrupted = true;
                return Err(Trap::Interrupt);
            }
        }
        // SAFETY: the marks are complete.
        let work = unsafe { self.reclaim(marks, scope) }?;
        Ok(Work {
            roots,
            old: work.old + cards,
            ..work
        })
    }

    /// Has what the roots name traced, and returns the work that this took.
    pub(super) fn reach_roots(&mut self, marks: &mut Marks) -> usize {
        let mut roots = 0;
        let frames = self.visit_roots(&mut |root| {
            roots += 1;
            marks.reach(*root);
        });
        roots * ROOT_WEIGHT + frames * FRAME_WEIGHT
    }

    /// Frees the objects in scope that are not marked.
    ///
    /// # Safety
    /// The marks are of all those objects, and complete.
    pub(super) unsafe fn reclaim(&mut self, mut marks: Marks, scope: Scope) -> Result<Work, Trap> {
        let (floor, young, end) = (self.heap.floor, self.heap.young, self.heap.next);
        let (start, flags) = match scope {
            Scope::Minor => (young, DIRTY),
            Scope::Full => (floor, DIRTY | UPWARD),
        };
        // Under stress every object moves, so that a reference which is not updated goes wrong.
        let is_stressed = self.engine.settings.gates.is_on(Gate::GcStress);
        let sinks = is_stressed && scope == Scope::Full && floor > 8;
        let (target, moved) = match sinks {
            true => (floor - 8, floor),
            false => (start, marks.first_unmarked(start)),
        };
        let next = marks.plan(target, moved)?;
        let first_young = marks.destination(young);

        let dead = self.heap.sweep_host_data(&marks, start);
        if next > moved || sinks {
            self.visit_roots(&mut |root| marks.update(root));
            // SAFETY: the marks are complete, and every reference to what moves is updated once.
            unsafe { self.heap.compact(&marks, moved, flags) };
        }
        let heap = &mut self.heap;
        (heap.host_data.iter_mut().rev())
            .take_while(|(object, _)| *object as usize >= moved)
            .for_each(|(object, _)| marks.update(object));
        if is_stressed {
            // SAFETY: the range is mapped and dead. A missed root then finds no plausible object.
            unsafe { heap.base().add(next).write_bytes(0xdc, end - next) };
        }
        heap.floor = floor.min(target);
        (heap.young, heap.next, heap.touched) = (next, next, heap.touched.max(end));
        let kept = heap.reach_written(young);
        heap.cards.clean(kept, end);
        heap.marks = marks.recycled();
        heap.collections += 1;
        heap.was_interrupted = false;
        drop(dead);
        Ok(Work {
            roots: 0,
            old: first_young - target,
            young: next - first_young,
        })
    }

    /// Visits every root once, and returns how many frames it walked.
    fn visit_roots(&mut self, visit: &mut dyn FnMut(&mut u32)) -> usize {
        let types = &self.engine.types;
        visit(&mut self.exception);
        self.roots.visit(visit);
        self.stacks.coroutines.parked_roots().for_each(&mut *visit);
        self.tables.roots().for_each(&mut *visit);
        self.globals.roots(types).for_each(&mut *visit);
        for &instance in &self.instances {
            // SAFETY: the store owns its instances, and nothing borrows their segments across an allocation.
            let (segments, module) = unsafe { (&mut (*instance).elements, &(*instance).module) };
            for (items, element) in segments.iter_mut().zip(&module.info.elements) {
                if types.is_traced(ValType::Ref(element.ty)) {
                    items.iter_mut().for_each(&mut *visit);
                }
            }
        }
        self.stack_roots(visit)
    }
}

impl Heap {
    /// Moves the marked objects from `moved` on, and updates the references in all objects.
    ///
    /// # Safety
    /// The marks are complete and planned. Below `moved` all is old or marked, and a reference from
    /// there to a moving object is near that boundary or on a card with one of `flags`.
    unsafe fn compact(&mut self, marks: &Marks, moved: usize, flags: u8) {
        let (base, cards) = (self.base(), &mut self.cards);
        cards.dirty_range(moved.saturating_sub(Marks::NEAR)..moved);
        // SAFETY: as required of the caller. A run is of whole objects, and goes down to where no
        // marked object is left.
        unsafe {
            cards.scan(base, self.floor..moved, flags, |reference| {
                marks.update(reference);
                true
            });
            for run in marks.runs(moved) {
                let mut at = marks.destination(run.start);
                let end = at + run.len();
                base.add(at).copy_from(base.add(run.start), run.len());
                while at < end {
                    let object = Object::at(base, at);
                    cards.note_start(object.extent());
                    object.visit(base, 0..usize::MAX, |reference| marks.update(reference));
                    at = object.extent().end;
                }
            }
        }
    }

    /// Takes out the host's data whose objects, from `start` on, are not marked. None has moved yet.
    pub(super) fn sweep_host_data(&mut self, marks: &Marks, start: usize) -> DeadHostData {
        let first = (self.host_data).partition_point(|&(object, _)| (object as usize) < start);
        let is_dead = |(object, _): &mut (u32, _)| !marks.is_marked(*object as usize);
        let dead = self.host_data.extract_if(first.., is_dead);
        let dead = DeadHostData(dead.map(|(_, data)| data).collect());
        for (index, &(object, _)) in self.host_data.iter().enumerate().skip(first) {
            // SAFETY: the object has the field for its index.
            unsafe { *self.address(object + FIRST_FIELD).cast() = index as u32 };
        }
        dead
    }
}

/// The host's data that a collection has found dead. It is dropped last, on a whole heap.
pub(super) struct DeadHostData(Vec<Box<dyn Any + Send + Sync>>);

impl Drop for DeadHostData {
    fn drop(&mut self) {
        // A panic must not unwind into guest frames, and the hook has already reported it.
        let _ = panic::catch_unwind(panic::AssertUnwindSafe(|| self.0.clear()));
    }
}
