//! Collection: mark what is reachable, and slide it down over what is not.
//!
//! A full collection does that to the whole heap. A minor one does it to the young objects, and takes
//! the old ones' dirty cards as further roots. Either leaves every survivor old, and every card clean.
//!
//! Sliding needs no second space, and keeps together the objects that were made together. Those below
//! the first dead one stay where they are, and only their dirty cards are read again.

use std::any::Any;
use std::{mem, panic};

use breakeven_module::{Gate, ValType};

use super::marks::Marks;
use super::object::Object;
use super::{FIRST_FIELD, Heap};
use crate::{Store, Trap};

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
        let start = if scope == Scope::Full { floor } else { young };
        let (mut marks, mut work) = (mem::take(&mut self.heap.marks), Work::default());
        marks.reset(start..end)?;
        self.heap.cards.prepare_starts()?;

        let frames = self.visit_roots(&mut |root| {
            work.roots += ROOT_WEIGHT;
            marks.reach(*root);
        });
        work.roots += frames * FRAME_WEIGHT;
        let base = self.heap.base();
        // SAFETY: the range holds old objects, whose starts are noted.
        work.old = unsafe {
            (self.heap.cards).scan(base, floor..start, |reference| marks.reach(*reference))
        };
        // SAFETY: roots and old objects refer only to whole objects, and so do those.
        while unsafe { marks.trace_some(base, young, &mut self.heap.cards) }? {
            if gives_up(self) {
                self.heap.was_interrupted = true;
                return Err(Trap::Interrupt);
            }
        }

        // Under stress every object moves, so that a reference which is not updated goes wrong.
        let is_stressed = self.engine.settings.gates.is_on(Gate::GcStress);
        let sinks = is_stressed && scope == Scope::Full && floor > 8;
        let target = if sinks { floor - 8 } else { start };
        let moved = if sinks {
            start
        } else {
            marks.first_unmarked(start)
        };
        let next = marks.plan(target, moved);
        let first_young = marks.destination(young);
        (work.old, work.young) = (work.old + first_young - target, next - first_young);

        let dead = self.heap.sweep_host_data(&marks, start);
        if next > moved || sinks {
            self.visit_roots(&mut |root| marks.update(root));
            // SAFETY: the marks are complete, and every reference to what moves is updated once.
            unsafe { self.heap.compact(&marks, moved) };
        }
        let heap = &mut self.heap;
        if is_stressed {
            // SAFETY: the range is mapped and dead. A missed root then finds no plausible object.
            unsafe { base.add(next).write_bytes(0xdc, end - next) };
        }
        heap.cards.clean(end);
        heap.floor = floor.min(target);
        (heap.young, heap.next, heap.touched) = (next, next, heap.touched.max(end));
        heap.marks = marks.recycled();
        heap.collections += 1;
        heap.was_interrupted = false;
        // The host's destructors run last, on a whole heap. A panic must not unwind into guest frames,
        // and the hook has already reported it.
        let _ = panic::catch_unwind(panic::AssertUnwindSafe(|| drop(dead)));
        Ok(work)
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
    /// there to a moving object is near that boundary or on a dirty card.
    unsafe fn compact(&mut self, marks: &Marks, moved: usize) {
        let (base, cards) = (self.base(), &mut self.cards);
        cards.dirty_range(moved.saturating_sub(Marks::NEAR)..moved);
        // SAFETY: as required of the caller. A run is of whole objects, and goes down to where no
        // marked object is left.
        unsafe {
            cards.scan(base, self.floor..moved, |reference| {
                marks.update(reference);
                false
            });
            for run in marks.runs(moved) {
                let mut at = marks.destination(run.start);
                let end = at + run.len();
                base.add(at).copy_from(base.add(run.start), run.len());
                while at < end {
                    let object = Object::at(base, at);
                    cards.note_start(object.extent());
                    object
                        .fields()
                        .chain(object.elements().step_by(4))
                        .for_each(|slot| {
                            marks.update(&mut *base.add(slot).cast());
                        });
                    at = object.extent().end;
                }
            }
        }
    }

    /// Takes out the host's data whose objects, from `start` on, are not marked.
    fn sweep_host_data(&mut self, marks: &Marks, start: usize) -> Vec<Box<dyn Any + Send + Sync>> {
        let first = (self.host_data).partition_point(|&(object, _)| (object as usize) < start);
        let is_dead = |(object, _): &mut (u32, _)| !marks.is_marked(*object as usize);
        let dead = self.host_data.extract_if(first.., is_dead);
        let dead = dead.map(|(_, data)| data).collect();
        let base = self.base();
        for (index, (object, _)) in self.host_data.iter_mut().enumerate().skip(first) {
            // SAFETY: the object has not moved yet, and has the field for its index.
            unsafe { *base.add((*object + FIRST_FIELD) as usize).cast() = index as u32 };
            marks.update(object);
        }
        dead
    }
}
