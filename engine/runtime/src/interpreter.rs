//! What the runtime needs from tier 0.
//!
//! An interpreted function's entry is one assembly stub. It copies the argument registers to the
//! scratch array, makes room for an [`Activation`] in its frame, and calls [`Interpreter::enter`].
//! The interpreter runs, through any number of interpreted and host calls, until it has an [`Action`]
//! for the stub. It never calls compiled code itself, so nothing has to unwind a Rust frame.
//!
//! An activation's values start at [`Run::value_top`] and end before [`Run::value_end`]. It raises
//! `value_top` past its live values before a call or a poll, and puts it back before any action but
//! [`Action::Call`]. `enter` checks [`stack::exhausted`](crate::stack::exhausted).

use std::mem::MaybeUninit;

use crate::{Instance, Module, Slot};
#[cfg(doc)]
use crate::{Run, Store};

/// The interpreter's own state for one entry into it, in the stub's frame.
pub type Activation = MaybeUninit<[usize; 24]>;

/// What the stub is to do. Values travel in the scratch array, as [`crate::abi`] lays them out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Action {
    /// Return from the activation.
    Return = 0,
    /// Call [`Store::callee`], then [`Interpreter::resume`].
    Call = 1,
    /// End the activation and jump to [`Store::callee`].
    TailCall = 2,
    /// End the activation, because a fault was raised or none of its frames catches the exception.
    Unwind = 3,
}

/// Takes a frame's module and instruction offset, and says whether to go on.
pub type VisitPosition<'a> = &'a mut dyn FnMut(&Module, u32) -> bool;
/// Takes a reference, and may move it.
pub type VisitRoot<'a> = &'a mut dyn FnMut(&mut u32);

/// Tier 0's entry points.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Interpreter {
    /// Starts an activation with a call of the slot's function.
    pub enter: unsafe extern "C" fn(*mut Instance, *const Slot, *mut Activation) -> Action,
    /// Continues after [`Action::Call`]. If [`Store::exception`] is not null, the callee threw it:
    /// a handler that catches it clears the field.
    pub resume: unsafe extern "C" fn(*mut Activation) -> Action,
    /// Visits each frame's module and instruction offset, innermost first, until told `false`.
    pub positions: unsafe fn(*mut Activation, VisitPosition<'_>),
    /// Visits each live local and operand of a [traced](breakeven_module::TypeView::is_traced) type.
    pub roots: unsafe fn(*mut Activation, VisitRoot<'_>),
}
