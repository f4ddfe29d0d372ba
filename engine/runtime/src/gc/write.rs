//! Writes to objects that may be old: to one field, and to ranges of an array's elements.

use super::cards::DIRTY;
use super::{Field, Heap, Shape};
use crate::speculation::within;
use crate::{Trap, Value};

impl Heap {
    /// The meaning of `struct.set` and `array.set`, with the write barrier.
    ///
    /// # Safety
    /// The object is a live one of this heap that has this field, and the value has the field's type.
    #[inline]
    pub unsafe fn set(&mut self, object: u32, field: Field, value: Value) {
        // SAFETY: as required of the caller.
        unsafe { field.write(self.address(object), value) };
        if field.is_traced {
            self.cards.flag((object + field.offset) as usize, DIRTY);
        }
    }

    /// The array's shape, and the address of `len` elements from `start`.
    ///
    /// # Safety
    /// The reference is null or a live array of this heap.
    pub(crate) unsafe fn elements<'a>(
        &self,
        array: u32,
        start: u32,
        len: u32,
    ) -> Result<(&'a Shape, *mut u8), Trap> {
        if array == 0 {
            return Err(Trap::NullArrayReference);
        }
        // SAFETY: as required of the caller.
        let (shape, size) = unsafe { (self.shape(array), self.first_field(array)) };
        let range = within(start.into(), len.into(), size as usize);
        let start = range.ok_or(Trap::ArrayOutOfBounds)?.start as u32;
        Ok((shape, self.address(array + shape.element(start).offset)))
    }

    /// The write barrier, for `len` elements from an address.
    #[inline]
    pub(crate) fn note_elements(&mut self, shape: &Shape, first: *mut u8, len: u32) {
        if shape.traced_elements && len != 0 {
            let start = first.addr() - self.base().addr();
            self.cards
                .dirty_range(start..start + len as usize * size_of::<u32>());
        }
    }

    /// The meaning of `array.fill`.
    ///
    /// # Safety
    /// The reference is null or a live array of this heap, and the value has its elements' type.
    pub unsafe fn fill_array(
        &mut self,
        array: u32,
        start: u32,
        value: Value,
        len: u32,
    ) -> Result<(), Trap> {
        unsafe fn fill<T: Copy>(first: *mut u8, value: T, len: u32) {
            // SAFETY: the caller has checked the range.
            (0..len as usize)
                .for_each(|index| unsafe { first.cast::<T>().add(index).write_unaligned(value) });
        }
        // SAFETY: as required of the caller, and `elements` checks the range.
        unsafe {
            let (shape, first) = self.elements(array, start, len)?;
            match shape.element_size {
                1 => fill(first, value.low as u8, len),
                2 => fill(first, value.low as u16, len),
                4 => fill(first, value.low as u32, len),
                8 => fill(first, value.low, len),
                _ => fill(first, value, len),
            }
            self.note_elements(shape, first, len);
        }
        Ok(())
    }

    /// The meaning of `array.copy`, between (array, index) pairs.
    ///
    /// # Safety
    /// Each reference is null or a live array of this heap, and their elements' types match.
    pub unsafe fn copy_array(
        &mut self,
        to: (u32, u32),
        from: (u32, u32),
        len: u32,
    ) -> Result<(), Trap> {
        if from.0 == 0 {
            return Err(Trap::NullArrayReference);
        }
        // SAFETY: as required of the caller, and `elements` checks both ranges.
        unsafe {
            let ((shape, target), (_, source)) = (
                self.elements(to.0, to.1, len)?,
                self.elements(from.0, from.1, len)?,
            );
            target.copy_from(source, len as usize * shape.element_size as usize);
            self.note_elements(shape, target, len);
        }
        Ok(())
    }
}
