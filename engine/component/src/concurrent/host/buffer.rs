//! Where a stream's items wait, on the host and in a guest.

use breakeven::{Result, StoreContextMut};

use crate::abi::{Context, Side};
use crate::concurrent::channel::{self, Buffer};
use crate::types::Type;
use crate::{Lift, Lower};

/// Items that a producer has made, and that the reader has yet to take.
pub trait WriteBuffer<T>: Send + 'static {
    /// The items.
    fn remaining(&self) -> &[T];

    /// Drops the first `count` items.
    fn skip(&mut self, count: usize) {
        self.take(count, &mut drop);
    }

    /// Hands over the first `count` items.
    fn take(&mut self, count: usize, receive: &mut dyn FnMut(T));
}

/// Room for the items that a consumer takes.
pub trait ReadBuffer<T> {
    /// Adds items, for which it has room.
    fn extend<I: IntoIterator<Item = T>>(&mut self, items: I);

    /// How many more it has room for.
    fn remaining_capacity(&self) -> usize;
}

impl<T: Send + 'static> WriteBuffer<T> for Option<T> {
    fn remaining(&self) -> &[T] {
        self.as_slice()
    }

    fn take(&mut self, count: usize, receive: &mut dyn FnMut(T)) {
        self.take_if(|_| count > 0).into_iter().for_each(receive);
    }
}

impl<T> ReadBuffer<T> for Option<T> {
    fn extend<I: IntoIterator<Item = T>>(&mut self, items: I) {
        items.into_iter().for_each(|item| *self = Some(item));
    }

    fn remaining_capacity(&self) -> usize {
        self.is_none().into()
    }
}

/// Its spare capacity is the room.
impl<T> ReadBuffer<T> for Vec<T> {
    fn extend<I: IntoIterator<Item = T>>(&mut self, items: I) {
        Extend::extend(self, items);
    }

    fn remaining_capacity(&self) -> usize {
        self.capacity() - self.len()
    }
}

/// A [`WriteBuffer`] that is made from a `Vec`.
pub struct VecBuffer<T>(std::vec::IntoIter<T>);

impl<T> Default for VecBuffer<T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<T> From<Vec<T>> for VecBuffer<T> {
    fn from(items: Vec<T>) -> Self {
        Self(items.into_iter())
    }
}

impl<T: Send + 'static> WriteBuffer<T> for VecBuffer<T> {
    fn remaining(&self) -> &[T] {
        self.0.as_slice()
    }

    fn skip(&mut self, count: usize) {
        if let Some(last) = count.checked_sub(1) {
            self.0.nth(last);
        }
    }

    fn take(&mut self, count: usize, receive: &mut dyn FnMut(T)) {
        self.0.by_ref().take(count).for_each(receive);
    }
}

#[cfg(feature = "bytes")]
impl WriteBuffer<u8> for bytes::Bytes {
    fn remaining(&self) -> &[u8] {
        self
    }

    fn skip(&mut self, count: usize) {
        bytes::Buf::advance(self, count);
    }

    fn take(&mut self, count: usize, receive: &mut dyn FnMut(u8)) {
        self.split_to(count).into_iter().for_each(receive);
    }
}

/// The memory that a guest has offered for a read or a write.
pub(in crate::concurrent) struct GuestBuffer {
    pub buffer: Buffer,
    /// The stream's or the future's type, as that guest has it.
    pub ty: Type,
}

impl GuestBuffer {
    pub fn remaining(&self) -> usize {
        self.buffer.remaining() as usize
    }

    #[track_caller]
    pub fn advance(&mut self, count: usize) {
        let room = self.remaining();
        assert!(count <= room, "{count} items were marked, of only {room}");
        self.buffer.progress += count as u32;
    }

    /// What is left of a buffer of bytes.
    pub fn bytes<'a, T>(&self, store: &'a mut StoreContextMut<'_, T>) -> &'a mut [u8] {
        if self.remaining() == 0 {
            return &mut [];
        }
        let start = self.buffer.address as usize + self.buffer.progress as usize;
        &mut self.buffer.options.bytes(store)[start..][..self.remaining()]
    }

    /// Moves in as many of `items` as fit.
    pub fn fill<T, I: Lower>(
        &mut self,
        store: &mut StoreContextMut<'_, T>,
        items: &mut impl WriteBuffer<I>,
    ) -> Result<()> {
        let count = items.remaining().len().min(self.remaining());
        if let Some(element) = channel::element(&self.ty).filter(|_| count > 0) {
            let mut side = Side::default();
            let cx = &mut Context::new(store, &self.buffer.options, &mut side);
            let first = self.buffer.next(element);
            I::lower_all(&items.remaining()[..count], cx, element, first)?;
        }
        items.skip(count);
        self.advance(count);
        Ok(())
    }

    /// Moves out as many items as fit in `room`.
    pub fn drain<T, I: Lift>(
        &mut self,
        store: &mut StoreContextMut<'_, T>,
        room: &mut impl ReadBuffer<I>,
    ) -> Result<()> {
        let count = room.remaining_capacity().min(self.remaining());
        // Only a unit has no type, and it reads nothing.
        let element = channel::element(&self.ty).unwrap_or(&self.ty);
        let (first, mut side) = (self.buffer.next(element), Side::default());
        let cx = &mut Context::new(store, &self.buffer.options, &mut side);
        match count {
            0 => {}
            1 => room.extend([I::lift(cx, element, first)?]),
            _ => room.extend(I::lift_all(cx, element, first, count)?),
        }
        self.advance(count);
        Ok(())
    }
}
