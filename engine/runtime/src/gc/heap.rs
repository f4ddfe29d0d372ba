//! The heap, and allocation in it.

use std::any::Any;

use breakeven_sys::Mapping;

use super::{FIRST_FIELD, Kind, Shape, is_object};
use crate::{Cause, Store};

/// What a host's object is taken to weigh, so that dead ones are dropped before there are very many.
const HOST_DATA_WEIGHT: usize = 240;

/// A store's GC heap. It takes no address space until something needs it.
#[derive(Default)]
#[repr(C)]
pub struct Heap {
    /// The offset of the next object.
    pub next: usize,
    /// The offset past which allocation must ask the runtime.
    pub limit: usize,
    pub(super) mapping: Option<Mapping>,
    /// The start of the half in use.
    pub(super) start: usize,
    /// How many bytes of each half may have been touched.
    pub(super) extent: usize,
    /// The largest extent that the limiter has allowed. A limiter hears only of growth, so a heap
    /// that has shrunk does not ask again below this.
    pub(super) granted: usize,
    /// Whether code relies on the mapping staying where it is. If not, it is enlarged as needed.
    pub(super) is_pinned: bool,
    /// The host's data, each with its object.
    pub(super) host_data: Vec<(u32, Box<dyn Any + Send + Sync>)>,
    pub(super) collections: u64,
}

impl Heap {
    /// What references are offsets from. Unless the heap is pinned, an allocation may change it.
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

    pub(super) fn half(&self) -> usize {
        self.mapping
            .as_ref()
            .map_or(0, |mapping| mapping.size() / 2)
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
        let object = self.heap.next as u32;
        self.heap.next += bytes;
        let address = self.heap.address(object);
        // SAFETY: those bytes are free, mapped and 8-aligned, and an array has room for its length.
        unsafe {
            address.write_bytes(0, bytes);
            *address.cast::<*const Shape>() = shape;
            if shape.kind == Kind::Array {
                *address.add(FIRST_FIELD as usize).cast() = len;
            }
        }
        Ok(object)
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
