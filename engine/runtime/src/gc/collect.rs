//! Collection, by Cheney's algorithm: copy what the roots reach to the other half, breadth first.

use std::slice;

use breakeven_module::{Gate, ValType};

use super::{FIRST_FIELD, Kind, Shape, is_object};
use crate::Store;

/// Set in the header of an object that has been copied. The new offset is in the upper half.
const FORWARDED: u64 = 1;
/// What visiting a root, and walking a frame, cost in bytes copied.
const ROOT_WEIGHT: usize = 4;
const FRAME_WEIGHT: usize = 256;

struct Copier {
    base: *mut u8,
    /// The offset of the next copy.
    next: usize,
}

impl Copier {
    /// Copies the object that a reference names, unless that is done, and updates the reference.
    ///
    /// # Safety
    /// The reference is null, an `i31`, or to an object in the half being left.
    #[inline(always)]
    unsafe fn forward(&mut self, reference: &mut u32) {
        if !is_object(*reference) {
            return;
        }
        // SAFETY: the object is whole unless forwarded, and the other half has room for all of this one.
        unsafe {
            let from = self.base.add(*reference as usize).cast::<u64>();
            if *from & FORWARDED != 0 {
                *reference = (*from >> 32) as u32;
                return;
            }
            let (_, _, bytes) = describe(from.cast());
            let to = self.base.add(self.next).cast::<u64>();
            if bytes <= 64 {
                // Volatile, so that the few words are not handed to `memcpy`.
                (0..bytes / 8).for_each(|word| to.add(word).write_volatile(*from.add(word)));
            } else {
                to.copy_from_nonoverlapping(from, bytes / 8);
            }
            *from = (self.next as u64) << 32 | FORWARDED;
            *reference = self.next as u32;
            self.next += bytes;
        }
    }

    /// Forwards the fields of each copy from `scanned` on, those that this makes included.
    ///
    /// # Safety
    /// Copies lie end to end from `scanned` to `next`, and none has been scanned.
    unsafe fn scan(&mut self, mut scanned: usize) {
        while scanned < self.next {
            // SAFETY: a copy's shape says where its references are, and they still name the old half.
            unsafe {
                let object = self.base.add(scanned);
                let (shape, len, bytes) = describe(object);
                for &offset in &shape.traced {
                    self.forward(&mut *object.add(offset as usize).cast());
                }
                if shape.traced_elements {
                    for element in slice::from_raw_parts_mut(
                        object.add(shape.size as usize).cast(),
                        len as usize,
                    ) {
                        self.forward(element);
                    }
                }
                scanned += bytes;
            }
        }
    }
}

/// An object's shape, length and size.
///
/// # Safety
/// There is a whole object at the address.
#[inline(always)]
unsafe fn describe<'a>(object: *const u8) -> (&'a Shape, u32, usize) {
    // SAFETY: as required of the caller.
    unsafe {
        let shape = &**object.cast::<*const Shape>();
        if shape.kind != Kind::Array {
            return (shape, 0, shape.size as usize);
        }
        let len = *object.add(FIRST_FIELD as usize).cast();
        (shape, len, shape.bytes(len))
    }
}

impl Store {
    /// Collects garbage, and returns the work that it took, in bytes.
    pub fn collect(&mut self) -> usize {
        if self.heap.extent == 0 {
            return 0;
        }
        let (old, start) = (
            self.heap.start + 8..self.heap.next,
            self.heap.half() - self.heap.start,
        );
        let mut copier = Copier {
            base: self.heap.base(),
            next: start + 8,
        };
        let mut roots = 0;
        let frames = self.visit_roots(&mut |root| {
            roots += 1;
            // SAFETY: each root is visited once, and holds a reference of a traced type.
            unsafe { copier.forward(root) };
        });
        // SAFETY: the roots' copies are all that is in the new half.
        unsafe { copier.scan(start + 8) };

        let heap = &mut self.heap;
        let mut dead = Vec::new();
        for (object, data) in std::mem::take(&mut heap.host_data) {
            // SAFETY: the old half is still whole, and a copy of host data has the field for its index.
            unsafe {
                let header = *heap.address(object).cast::<u64>();
                if header & FORWARDED == 0 {
                    dead.push(data);
                    continue;
                }
                let object = (header >> 32) as u32;
                *heap.address(object + FIRST_FIELD).cast() = heap.host_data.len() as u32;
                heap.host_data.push((object, data));
            }
        }
        if self.engine.settings.gates.is_on(Gate::GcStress) {
            // SAFETY: the range is mapped and dead. A missed root then finds no plausible object.
            unsafe { heap.base().add(old.start).write_bytes(0xdc, old.len()) };
        }
        heap.limit = start + heap.limit.saturating_sub(heap.start);
        (heap.start, heap.next) = (start, copier.next);
        heap.collections += 1;
        // The host's destructors run last, on a whole heap. A panic must not unwind into guest frames,
        // and the hook has already reported it.
        let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| drop(dead)));
        copier.next - start + roots * ROOT_WEIGHT + frames * FRAME_WEIGHT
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
