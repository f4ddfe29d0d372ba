//! Fuel and deadlines.
//!
//! With [`Settings::fuel`], each opcode costs [`fuel_cost`], taken from [`Store::fuel`]. One that writes
//! or allocates more than [`SHORT_BYTES`] also costs one unit for each [`BYTES_PER_FUEL`].
//!
//! Code *polls* wherever it could otherwise go on for longer than one function's body takes:
//!
//! - at a function's entry, and each time that control reaches a `loop`;
//! - after a call returns, and before a throw, which bounds the way back up a recursion;
//! - before such a long opcode, and between the steps of one that fills or copies.
//!
//! There, every opcode so far has been charged. If fuel is negative, or with [`Settings::epochs`] if
//! [`Engine::epoch`] has reached [`Store::deadline`], it calls [`Store::poll`] from a safepoint. The count
//! of fuel is also exact at every call, return and throw.
//!
//! [`fuel_cost`]: crate::abi::fuel_cost
//! [`Engine::epoch`]: crate::Engine::epoch

use std::sync::atomic::Ordering::Relaxed;

use breakeven_module::Op;

use crate::gc::{Kind, Shape};
use crate::{Cause, Settings, Store, Trap};

/// The most bytes that an opcode may write or allocate for the price of any other.
pub const SHORT_BYTES: u64 = 4096;
/// How many bytes of a longer one a unit of fuel pays for.
pub const BYTES_PER_FUEL: u64 = 64;

/// Whether [`perform`](crate::perform) may poll for this opcode.
pub const fn may_poll(op: Op) -> bool {
    use Op::*;
    matches!(
        op,
        MemoryFill
            | MemoryCopy
            | MemoryInit
            | MemoryAtomicWait32
            | MemoryAtomicWait64
            | TableFill
            | TableCopy
            | TableInit
            | TableGrow
            | ArrayFill
            | ArrayCopy
            | ArrayInitData
            | ArrayInitElem
            | ArrayNewData
            | ArrayNewElem
    )
}

impl Settings {
    /// Whether code polls.
    #[inline]
    pub fn polls(&self) -> bool {
        self.fuel || self.epochs
    }

    /// Whether an opcode on so many bytes is charged by size, and polls.
    #[inline]
    pub fn meters(&self, bytes: u64) -> bool {
        bytes > SHORT_BYTES && self.polls()
    }

    /// The same for allocating an object. A `throw` has paid by its operands, and may need no object.
    #[inline]
    pub fn meters_allocation(&self, shape: &Shape, len: u32) -> bool {
        self.meters(shape.bytes(len) as u64) && shape.kind != Kind::Exception
    }
}

impl Store {
    /// Whether the engine has epochs, and the deadline has come.
    #[inline]
    pub fn is_late(&self) -> bool {
        self.engine.settings.epochs && self.engine.epoch.load(Relaxed) >= self.deadline
    }

    /// Returns once the guest has fuel and time to go on. An error is never an exception.
    ///
    /// Callers allow for anything that a host function can do meanwhile, collecting included.
    pub fn poll(&mut self) -> Result<(), Cause> {
        if self.engine.settings.fuel && self.fuel < 0 {
            Err(Trap::OutOfFuel.into())
        } else if self.is_late() {
            Err(Trap::Interrupt.into())
        } else {
            Ok(())
        }
    }

    /// Charges an opcode that the engine [meters](Settings::meters) for its size, and polls.
    #[cold]
    pub(crate) fn charge(&mut self, bytes: u64) -> Result<(), Cause> {
        if self.engine.settings.fuel {
            self.fuel = self.fuel.saturating_sub_unsigned(bytes / BYTES_PER_FUEL);
        }
        self.poll()
    }

    /// Charges the guest for an object that it is about to allocate. This may poll.
    #[inline]
    pub fn charge_allocation(&mut self, shape: &Shape, len: u32) -> Result<(), Cause> {
        if self.engine.settings.meters_allocation(shape, len) {
            self.charge(shape.bytes(len) as u64)?;
        }
        Ok(())
    }
}
