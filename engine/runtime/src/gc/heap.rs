//! The heap, and allocation in it.

use std::any::Any;

use breakeven_sys::Mapping;

use super::cards::Cards;
use super::marks::Marks;
use super::pace::Pace;
use super::{FIRST_FIELD, Kind, Shape, is_object};
use crate::{Cause, Store, Trap};

/// What a host's object is taken to weigh, so that dead ones are dropped before there are very many.
pub(super) const HOST_DATA_WEIGHT: usize = 240;
/// The most that is zeroed without asking whether it is zero already.
const SMALL_BYTES: usize = 4096;
/// How much of a new array is written between two looks at the deadline.
const STEP_BYTES: usize = 1 << 20;

/// A store's GC heap. It takes no address space until something needs it.
///
/// Objects lie end to end, in the order of their allocation. The old ones have survived a collection.
///
/// ```text
/// | null | old objects ... | young objects ... | free ...   | ...
///        ^ floor           ^ young             ^ next       ^ limit
/// ```
#[derive(Default)]
#[repr(C)]
pub struct Heap {
    /// The offset of the next object.
    pub next: usize,
    /// The offset past which allocation must ask the runtime.
    pub limit: usize,
    /// Where the card of address 0 would be, for the write barrier.
    pub card_base: usize,
    pub(super) mapping: Option<Mapping>,
    pub(super) has_huge_pages: bool,
    pub(super) floor: usize,
    pub(super) young: usize,
    /// How far `next` had been when it last went back. Memory past both is zero.
    pub(super) touched: usize,
    pub(super) cards: Cards,
    /// The last collection's, if they are small enough to keep for their memory.
    pub(super) marks: Marks,
    /// Those of a full collection that is marking in steps.
    pub(super) marking: Option<Box<Marks>>,
    pub(super) pace: Pace,
    /// The largest capacity that the limiter has allowed. A limiter hears only of growth, so a heap
    /// that has shrunk does not ask again below this.
    pub(super) granted: usize,
    /// The host's data, each with its object, in the objects' order.
    pub(super) host_data: Vec<(u32, Box<dyn Any + Send + Sync>)>,
    pub(super) collections: u64,
    /// Whether a deadline ended the last collection. The next then runs to its end, or else a series of
    /// short calls might never get past it.
    pub(super) was_interrupted: bool,
}

impl Heap {
    /// What references are offsets from. An allocation may change it.
    #[inline]
    pub fn base(&self) -> *mut u8 {
        self.mapping
            .as_ref()
            .map_or(std::ptr::null_mut(), Mapping::base)
    }

    /// An object's address, until the next allocation.
    #[inline]
    pub fn address(&self, object: u32) -> *mut u8 {
        self.base().wrapping_add(object as usize)
    }

    /// An object's shape.
    ///
    /// # Safety
    /// The reference is to a live object of this heap.
    #[inline]
    pub unsafe fn shape<'a>(&self, object: u32) -> &'a Shape {
        // SAFETY: an object starts with its shape, which its store keeps.
        unsafe { &**self.address(object).cast::<*const Shape>() }
    }

    /// An array's length, or an exception's tag.
    ///
    /// # Safety
    /// The reference is to a live array, exception or host object of this heap.
    #[inline]
    pub unsafe fn first_field(&self, object: u32) -> u32 {
        // SAFETY: as required of the caller.
        unsafe { *self.address(object + FIRST_FIELD).cast() }
    }

    /// How many collections there have been.
    pub fn collections(&self) -> u64 {
        self.collections
    }

    unsafe fn host_index(&self, reference: u32) -> Option<usize> {
        // SAFETY: the callers require a live reference.
        unsafe {
            (is_object(reference) && self.shape(reference).kind == Kind::Host)
                .then(|| self.first_field(reference) as usize)
        }
    }

    /// The host's data behind a reference, if it has any.
    ///
    /// # Safety
    /// The reference is a live one of this heap.
    pub unsafe fn host_data(&self, reference: u32) -> Option<&(dyn Any + Send + Sync)> {
        // SAFETY: as required of the caller.
        Some(&*self.host_data[unsafe { self.host_index(reference) }?].1)
    }

    /// The host's data behind a reference, if it has any.
    ///
    /// # Safety
    /// The reference is a live one of this heap.
    pub unsafe fn host_data_mut(&mut self, reference: u32) -> Option<&mut (dyn Any + Send + Sync)> {
        // SAFETY: as required of the caller.
        let index = unsafe { self.host_index(reference) }?;
        Some(&mut *self.host_data[index].1)
    }
}

impl Store {
    /// Allocates a zeroed object, with a length if it is an array. This may collect, and so move every
    /// other object. The store keeps the shape: it is one of its modules', or from [`Self::keep_type`].
    #[inline]
    pub fn allocate(&mut self, shape: &Shape, len: u32) -> Result<u32, Cause> {
        let bytes = shape.bytes(len);
        if self.heap.next + bytes > self.heap.limit {
            self.make_room(bytes)?;
        }
        if bytes > SMALL_BYTES {
            self.zero_large(bytes)?;
        }
        let object = self.heap.next as u32;
        self.heap.next += bytes;
        let address = self.heap.address(object);
        // SAFETY: those bytes are free, mapped and 8-aligned, and an array has room for its length.
        unsafe {
            address.write_bytes(0, bytes.min(SMALL_BYTES));
            *address.cast::<*const Shape>() = shape;
            if shape.kind == Kind::Array {
                *address.add(FIRST_FIELD as usize).cast() = len;
            }
        }
        Ok(object)
    }

    /// Zeroes all but the start of the next object. Pages that nothing has touched stay so.
    #[inline(never)]
    fn zero_large(&mut self, bytes: usize) -> Result<(), Trap> {
        let start = self.heap.next + SMALL_BYTES;
        let end = self.heap.touched.min(self.heap.next + bytes);
        for step in (start..end).step_by(STEP_BYTES) {
            if step != start && self.must_interrupt() {
                return Err(Trap::Interrupt);
            }
            // SAFETY: those bytes are free and mapped.
            unsafe { (self.heap.base().add(step)).write_bytes(0, STEP_BYTES.min(end - step)) };
        }
        Ok(())
    }

    /// Finishes a long `array.new`, by copying the first element to all the others.
    ///
    /// # Safety
    /// The array has just been allocated, and is not empty.
    pub unsafe fn repeat_first_element(&mut self, array: u32) -> Result<(), Trap> {
        // SAFETY: as required of the caller.
        let (shape, len) = unsafe { (self.heap.shape(array), self.heap.first_field(array)) };
        let (first, mut done) = (
            self.heap.address(array + shape.size),
            shape.element_size as usize,
        );
        let bytes = done * len as usize;
        while done < bytes {
            if done >= STEP_BYTES && self.must_interrupt() {
                return Err(Trap::Interrupt);
            }
            let step = done.min(STEP_BYTES).min(bytes - done);
            // SAFETY: both ranges are of the array's elements, and the first ends before the second.
            unsafe { first.add(done).copy_from_nonoverlapping(first, step) };
            done += step;
        }
        Ok(())
    }

    /// Makes an object for the host's data, which is dropped by the first collection that finds it dead.
    pub fn allocate_host_data(&mut self, data: Box<dyn Any + Send + Sync>) -> Result<u32, Cause> {
        let object = self.allocate(Shape::host(), 0)?;
        // SAFETY: the object was just made with that field.
        unsafe {
            *self.heap.address(object + FIRST_FIELD).cast() = self.heap.host_data.len() as u32
        };
        self.heap.host_data.push((object, data));
        self.heap.limit = self
            .heap
            .limit
            .saturating_sub(HOST_DATA_WEIGHT)
            .max(self.heap.next);
        Ok(object)
    }
}
