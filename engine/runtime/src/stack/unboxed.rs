//! A boxed future, moved to the stack.
//!
//! An async host function boxes a future for each call, and allocating takes longer than all the rest of
//! that call. Once the function is inlined here, the compiler sees a box that is filled, copied and freed,
//! and leaves it out.

use std::alloc::{Layout, dealloc};
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::ptr;

/// What an async host function returns.
pub type BoxedFuture<'a, T> = Box<dyn Future<Output = T> + Send + 'a>;

/// Space for most futures.
#[repr(C, align(16))]
pub(super) struct Room(MaybeUninit<[u8; 256]>);

impl Room {
    #[inline]
    pub(super) fn new() -> Self {
        Self(MaybeUninit::uninit())
    }
}

/// Owns a future that stays where it is: in a room, or else still in its box.
pub(super) struct Unboxed<'room, 'a, T> {
    future: *mut (dyn Future<Output = T> + Send + 'a),
    is_boxed: bool,
    room: PhantomData<&'room mut Room>,
}

impl<'room, 'a, T> Unboxed<'room, 'a, T> {
    #[inline(always)]
    pub(super) fn new(boxed: BoxedFuture<'a, T>, room: &'room mut Room) -> Self {
        let layout = Layout::for_value(&*boxed);
        let mut future = Box::into_raw(boxed);
        let (from, to) = (future.cast::<u8>(), ptr::from_mut(room).cast::<u8>());
        // Stable Rust cannot give a wide pointer another address, so this writes its first word, having
        // checked that the address is there.
        let address = (&raw mut future).cast::<*mut u8>();
        // SAFETY: a wide pointer is two words.
        let moves = unsafe { *address } == from
            && (1..=size_of::<Room>()).contains(&layout.size())
            && layout.align() <= align_of::<Room>();
        if moves {
            // SAFETY: the future fits, and may move as it has never been pinned. The box had this layout.
            unsafe {
                to.copy_from_nonoverlapping(from, layout.size());
                dealloc(from, layout);
                *address = to;
            }
        }
        Self {
            future,
            is_boxed: !moves,
            room: PhantomData,
        }
    }

    #[inline]
    pub(super) fn as_mut(&mut self) -> Pin<&mut (dyn Future<Output = T> + Send + 'a)> {
        // SAFETY: the future does not move again, and its one user drops this before the room.
        unsafe { Pin::new_unchecked(&mut *self.future) }
    }
}

impl<T> Drop for Unboxed<'_, '_, T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: this owns the future, and any box.
        unsafe {
            if self.is_boxed {
                drop(Box::from_raw(self.future));
            } else {
                self.future.drop_in_place();
            }
        }
    }
}
