//! The GC heap: objects, and a precise, generational collector that compacts them in place.
//!
//! A reference of a traced type (any but a function's) is 32 bits: 0 for null, odd for an `i31`, and
//! otherwise an object's offset from the heap's base. `extern` and `any` share that form, so converting
//! between them does nothing. An object starts with a pointer to its [`Shape`]:
//!
//! ```text
//! struct     | shape | fields ...
//! array      | shape | length: u32 | elements, from Shape::size ...
//! exception  | shape | tag: u32 | payload ...           the tag is fields[0]
//! host data  | shape | index: u32
//! ```
//!
//! Null has a shape too, the same as host data's, so a cast can read it without testing for null.
//!
//! Code may allocate inline: if `heap.next + size <= heap.limit`, the object is
//! at `next`, which moves on by the size, a multiple of 8. Such an object is not zeroed, so its shape
//! and every field are written before the next safepoint. Otherwise code calls [`Store::allocate`],
//! with the future fields' values still among its roots. `throw` allocates and fills an exception in
//! the same way, and then does what `throw_ref` does.
//!
//! With `gc-nursery` on there is a write barrier. Code that stores a reference to an object at `address`,
//! in any object but the one that it has just allocated, also stores 1 in the byte at
//! `heap.card_base + (address >> CARD_SHIFT)`, before the next safepoint. Any call may change
//! `card_base`, and the heap's base.
//!
//! [`Store::allocate`]: crate::Store::allocate

mod cards;
mod cast;
mod collect;
mod heap;
mod marks;
mod object;
mod pace;
mod roots;
mod shape;
mod size;
mod steps;
mod write;

pub use cards::CARD_SHIFT;
pub use heap::Heap;
pub use roots::{Root, Roots, ScopedRoots};
pub use shape::{DISPLAY_LEN, Field, Kind, Shape};

/// The offset of an array's length, an exception's tag, or host data's index.
pub const FIRST_FIELD: u32 = 8;

/// Whether a traced reference is an object's offset.
#[inline]
pub const fn is_object(reference: u32) -> bool {
    reference != 0 && reference & 1 == 0
}

/// The meaning of `ref.i31`. The `i31.get`s shift right by one.
#[inline]
pub const fn ref_i31(value: u32) -> u32 {
    value << 1 | 1
}
