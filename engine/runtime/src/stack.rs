//! The stacks that guests run on, so that runaway recursion is a trap on any host thread.
//!
//! Each thread has one, made at its first call. From an address aligned to twice [`STACK_BIT`]:
//!
//! ```text
//! | guard | host functions | guest frames | header | values | their high halves |
//! 0                     8 MiB                   16 MiB
//! ```
//!
//! The native stack grows down from the header. Guest frames stop where [`STACK_BIT`] clears, which
//! leaves host functions and the runtime almost 8 MiB below even the deepest of them. The values are
//! the interpreter's.

use std::cell::{Cell, UnsafeCell};
use std::{io, ptr};

use breakeven_sys::{Mapping, PAGE};

use crate::abi::STACK_BIT;
use crate::{Store, arch};

/// The most native stack that a guest can be given.
pub const MAX_GUEST_STACK: usize = STACK_BIT - 64;
/// How many 8-byte slots the value stack has. A `v128`'s high half lies this many slots above its low.
///
/// The distance is no multiple of a page, because a processor mistakes such addresses for each other.
pub const VALUE_SLOTS: usize = (1 << 21) + (1 << 8);

const NATIVE_BYTES: usize = 2 * STACK_BIT;
const TOTAL_BYTES: usize = (NATIVE_BYTES + 2 * 8 * VALUE_SLOTS).next_multiple_of(PAGE);
const HEADER: usize = NATIVE_BYTES - 64;

/// Whether the guest has used up its native stack. Meaningful only on a guest stack.
#[inline]
pub fn exhausted() -> bool {
    arch::stack_pointer() & STACK_BIT == 0
}

/// The aligned start of a stack.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Stack(*mut u8);

impl Stack {
    /// The stack that would contain `sp`, were it a guest stack.
    #[inline]
    pub(crate) fn around(sp: usize) -> Self {
        Self(ptr::with_exposed_provenance_mut(sp & !(NATIVE_BYTES - 1)))
    }

    /// The header: the store whose call is innermost on this stack, or null while it is idle.
    #[inline]
    pub(crate) fn running(self) -> *mut *mut Store {
        self.0.wrapping_add(HEADER).cast()
    }

    /// The stack pointer that leaves the guest `bytes` of stack.
    #[inline]
    pub(crate) fn start(self, bytes: usize) -> *mut u8 {
        self.0
            .wrapping_add(STACK_BIT + (bytes.min(MAX_GUEST_STACK) & !15))
    }

    /// The first slot of the value stack.
    #[inline]
    pub(crate) fn values(self) -> *mut u64 {
        self.0.wrapping_add(NATIVE_BYTES).cast()
    }

    /// Whether a call may go on here: the caller is on this stack already, or nobody is.
    ///
    /// # Safety
    /// The stack is mapped.
    #[inline]
    unsafe fn is_usable(self) -> bool {
        // SAFETY: the header is part of the mapping.
        self == Self::around(arch::stack_pointer()) || unsafe { self.running().read() }.is_null()
    }

    /// Maps a stack, which lasts as long as the mapping.
    fn map() -> io::Result<(Self, Mapping)> {
        let mapping = Mapping::reserve(TOTAL_BYTES + NATIVE_BYTES)?;
        let padding = mapping.base().align_offset(NATIVE_BYTES);
        mapping.commit(padding + PAGE..padding + TOTAL_BYTES)?;
        Ok((
            Self::around(mapping.base().expose_provenance() + padding),
            mapping,
        ))
    }
}

/// A thread has several stacks only if a host function switches stacks and then calls a guest.
struct Owned(UnsafeCell<Vec<(Stack, Mapping)>>);

impl Drop for Owned {
    fn drop(&mut self) {
        LATEST.set(Stack(ptr::null_mut()));
        for (stack, mapping) in self.0.get_mut().drain(..) {
            // A host function that exits the process runs this destructor on the guest stack.
            // SAFETY: the stack is still mapped.
            if !unsafe { stack.running().read() }.is_null() {
                std::mem::forget(mapping);
            }
        }
    }
}

thread_local! {
    static LATEST: Cell<Stack> = const { Cell::new(Stack(ptr::null_mut())) };
    static OWNED: Owned = const { Owned(UnsafeCell::new(Vec::new())) };
}

/// Finds the stack for a call. Any mapping returned must outlive that call.
#[inline]
pub(crate) fn acquire() -> io::Result<(Stack, Option<Mapping>)> {
    let latest = LATEST.get();
    // SAFETY: `LATEST` is cleared before the thread's stacks are unmapped.
    if !latest.0.is_null() && unsafe { latest.is_usable() } {
        return Ok((latest, None));
    }
    acquire_another()
}

#[cold]
fn acquire_another() -> io::Result<(Stack, Option<Mapping>)> {
    let owned = OWNED.try_with(|owned| {
        // SAFETY: the list is this thread's, and nothing here reaches it a second time.
        let stacks = unsafe { &mut *owned.0.get() };
        // SAFETY: each listed stack is mapped.
        let usable = stacks
            .iter()
            .position(|(stack, _)| unsafe { stack.is_usable() });
        if usable.is_none() {
            stacks.push(Stack::map()?);
        }
        LATEST.set(stacks[usable.unwrap_or(stacks.len() - 1)].0);
        Ok((LATEST.get(), None))
    });
    // The thread is ending, and this call comes from another of its destructors.
    owned.unwrap_or_else(|_| Stack::map().map(|(stack, mapping)| (stack, Some(mapping))))
}
