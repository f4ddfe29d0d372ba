//! The stacks that guests run on, so that runaway recursion is a trap on any host thread.
//!
//! A [`Stack`] is a value. A call takes one from the [`pool`] and gives it back, and in between it
//! serves one store alone. From an address aligned to twice [`STACK_BIT`]:
//!
//! ```text
//! | guard | host functions | guest frames | header | values | their high halves |
//! 0                     8 MiB                  16 MiB
//! ```
//!
//! The native stack grows down from the header. Guest frames stop where [`STACK_BIT`] clears, which
//! leaves host functions and the runtime almost 8 MiB below even the deepest of them. The values are
//! the interpreter's. They start in the header's page, so a shallow call touches only that one.

mod coroutine;
pub mod depth;
mod fiber;
pub(crate) mod pool;
mod task;
mod trim;
mod unboxed;

use std::io;
use std::ptr::{self, NonNull};

use breakeven_sys::{Mapping, PAGE};

use coroutine::Coroutines;
pub use coroutine::{Coroutine, Work};
use depth::Allowance;
pub use fiber::Dropped;
use fiber::Fibers;
pub use task::{Suspender, Task};
use trim::CallCount;
use trim::Trims;
pub use unboxed::BoxedFuture;

use crate::abi::STACK_BIT;
use crate::{Settings, Store, arch};

/// The most native stack that a guest can be given.
pub const MAX_GUEST_STACK: usize = HEADER - STACK_BIT;
/// How many 8-byte slots the value stack has. A `v128`'s high half lies this many slots above its low.
///
/// The distance is no multiple of a page, because a processor mistakes such addresses for each other.
pub const VALUE_SLOTS: usize = MAX_GUEST_STACK / BYTES_PER_SLOT;
/// How many stacks may be in use, one inside another, on one thread.
pub const MAX_NESTING: u32 = 1000;

/// The interpreter gets a slot for this many bytes of native stack, as its frames are the larger.
const BYTES_PER_SLOT: usize = 4;
const NATIVE_BYTES: usize = 2 * STACK_BIT;
const VALUES: usize = NATIVE_BYTES - 1024;
const HEADER: usize = VALUES - 256;
const TOTAL_BYTES: usize = (VALUES + 2 * 8 * VALUE_SLOTS).next_multiple_of(PAGE);
const _: () = assert!(size_of::<Header>() <= VALUES - HEADER);

/// Whether the guest has used up its native stack. Meaningful only on a guest stack.
#[inline]
pub fn exhausted() -> bool {
    arch::stack_pointer() & STACK_BIT == 0
}

/// What a store keeps of its stacks, besides its [`Run`](crate::Run).
pub(crate) struct Stacks {
    /// What an outermost call gets.
    pub(crate) allowance: Allowance,
    pub(crate) fibers: Fibers,
    pub(crate) coroutines: Coroutines,
    calls: CallCount,
}

impl Stacks {
    pub(crate) fn new(settings: &Settings) -> Self {
        Self {
            allowance: Allowance::new(settings),
            fibers: Fibers::default(),
            coroutines: Coroutines::default(),
            calls: CallCount::default(),
        }
    }

    /// Hears that the call on a stack is over.
    #[inline]
    pub(crate) fn leave(&mut self, stack: &mut Stack) {
        stack.trim_after_call(&mut self.calls);
    }
}

impl Drop for Stacks {
    fn drop(&mut self) {
        if self.calls.is_high() {
            pool::tidy();
        }
    }
}

/// What a stack knows of itself.
pub(crate) struct Header {
    /// The store that the stack serves.
    pub(crate) store: *mut Store,
    /// Where the guest's native frames start.
    start: *mut u8,
    /// The next in the thread's list of idle stacks.
    next_idle: Option<Stack>,
    /// Whether the stack is known to have been used past [`trim::SHALLOW_BYTES`].
    is_deep: bool,
    fiber: Option<fiber::State>,
    trims: Option<Trims>,
    mapping: Mapping,
}

/// Names a stack without owning it, or none.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct StackRef(*mut Header);

impl StackRef {
    pub(crate) const NONE: Self = Self(ptr::null_mut());

    /// The stack that would contain `sp`, were it a guest stack.
    #[inline]
    pub(crate) fn around(sp: usize) -> Self {
        Self(ptr::with_exposed_provenance_mut(
            (sp & !(NATIVE_BYTES - 1)) + HEADER,
        ))
    }

    /// Whether this thread is running on it.
    #[inline]
    pub(crate) fn is_current(self) -> bool {
        self == Self::around(arch::stack_pointer())
    }

    #[inline]
    pub(crate) fn header(self) -> *mut Header {
        self.0
    }

    #[inline]
    fn at(self, offset: usize) -> *mut u8 {
        self.0
            .cast::<u8>()
            .wrapping_sub(HEADER)
            .wrapping_add(offset)
    }

    /// The first slot of the value stack.
    #[inline]
    pub(crate) fn values(self) -> *mut u64 {
        self.at(VALUES).cast()
    }

    /// Notes that the call is deep, and returns the end of all the values that it may have.
    ///
    /// # Safety
    /// The caller's store is running on this stack.
    pub(crate) unsafe fn deepen(self) -> *mut u64 {
        // SAFETY: a stack in use is mapped, and its header is its store's to write.
        unsafe {
            (*self.0).is_deep = true;
            self.values_end()
        }
    }

    /// # Safety
    /// The stack is in use.
    unsafe fn values_end(self) -> *mut u64 {
        // SAFETY: as required of the caller.
        let bytes = unsafe { (*self.0).start }.addr() - self.at(STACK_BIT).addr();
        self.values().wrapping_add(bytes / BYTES_PER_SLOT)
    }

    /// The bytes of stack that are left below `address`, with values up to `value_top`.
    ///
    /// # Safety
    /// The stack is in use.
    pub(crate) unsafe fn bytes_left(self, address: usize, value_top: *mut u64) -> usize {
        // SAFETY: as required of the caller.
        let slots = unsafe { self.values_end().offset_from(value_top) }.max(0) as usize;
        address
            .saturating_sub(self.at(STACK_BIT).addr())
            .min(slots * BYTES_PER_SLOT)
    }
}

/// A native stack and a value stack, which are unmapped on drop.
pub(crate) struct Stack(NonNull<Header>);

// SAFETY: it is owned memory, tied to no thread. Whoever suspends a fiber answers for the frames that it leaves there.
unsafe impl Send for Stack {}

impl Stack {
    fn map() -> io::Result<Self> {
        // The slack stays mapped, so that the kernel can merge neighbouring stacks into one mapping.
        let mut mapping = Mapping::sparse(TOTAL_BYTES + NATIVE_BYTES)?;
        let padding = mapping.base().align_offset(NATIVE_BYTES);
        mapping.guard(padding..padding + PAGE)?;
        let stack = StackRef::around(mapping.base().expose_provenance() + padding);
        let header = Header {
            store: ptr::null_mut(),
            start: stack.at(HEADER),
            next_idle: None,
            is_deep: false,
            fiber: None,
            trims: None,
            mapping,
        };
        // SAFETY: the header's place is aligned, and in the writable part of the mapping.
        unsafe {
            stack.0.write(header);
            Ok(Self(NonNull::new_unchecked(stack.0)))
        }
    }

    #[inline]
    pub(crate) fn as_ref(&self) -> StackRef {
        StackRef(self.0.as_ptr())
    }

    /// The header, while no code is running on the stack.
    #[inline]
    fn header(&mut self) -> &mut Header {
        // SAFETY: this owns the mapping.
        unsafe { self.0.as_mut() }
    }

    /// Gives the stack to a store, and returns the stack pointer that leaves the guest its allowance.
    #[inline]
    pub(crate) fn assign(&mut self, store: *mut Store, allowance: Allowance) -> *mut u8 {
        let start = self.as_ref().at(STACK_BIT + allowance.bytes as usize);
        let header = self.header();
        (header.store, header.start) = (store, start);
        start
    }
}

impl Drop for Stack {
    fn drop(&mut self) {
        // SAFETY: the header is moved out of the mapping that it owns, and not used again.
        drop(unsafe { self.0.read() });
    }
}
