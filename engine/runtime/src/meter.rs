//! Fuel and deadlines.
//!
//! With [`Settings::fuel`], each opcode costs [`fuel_cost`], taken from [`Meter::fuel`]. One that writes
//! or allocates more than [`SHORT_BYTES`] also costs one unit for each [`BYTES_PER_FUEL`].
//!
//! Code *polls* wherever it could otherwise go on for longer than one function's body takes:
//!
//! - at a function's entry, and each time that control reaches a `loop`;
//! - after a call returns, and before a throw, which bounds the way back up a recursion;
//! - before such a long opcode, and between the steps of one that fills or copies.
//!
//! There, every opcode so far has been charged. If fuel is negative, or with [`Settings::epochs`] if
//! [`Engine::epoch`] has reached [`Meter::deadline`], it calls [`Store::poll`] from a safepoint. The count
//! of fuel is also exact at every call, return and throw.
//!
//! [`fuel_cost`]: crate::abi::fuel_cost
//! [`Engine::epoch`]: crate::Engine::epoch

use std::mem;
use std::num::NonZeroU64;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;

use breakeven_module::Op;

use crate::gc::{Kind, Shape};
use crate::{Cause, DefaultFloatMode, Settings, Store, Trap};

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

/// What a guest does when its deadline has come.
pub enum UpdateDeadline {
    /// It traps with [`Trap::Interrupt`].
    Interrupt,
    /// It goes on, for this many more ticks of the epoch.
    Continue(u64),
    /// It yields to the executor, and then goes on for this many ticks. A synchronous call fails.
    Yield(u64),
    /// The same, but it yields by waiting for this future, such as `tokio::task::yield_now()`.
    YieldCustom(u64, Pin<Box<dyn Future<Output = ()> + Send>>),
}

/// Decides at a deadline. It neither panics nor throws.
pub type DeadlineCallback =
    Box<dyn FnMut(&mut Store) -> Result<UpdateDeadline, Cause> + Send + Sync>;

#[derive(Default)]
enum OnDeadline {
    #[default]
    Trap,
    Ask(DeadlineCallback),
    /// The callback is running. A guest that it calls traps at the deadline.
    Asking,
}

/// A store's fuel and deadline. It starts with no fuel, and with a deadline that has passed.
#[derive(Default)]
#[repr(C)]
pub struct Meter {
    /// The fuel left until the guest must poll.
    pub fuel: i64,
    /// The epoch at which it must poll.
    pub deadline: u64,
    /// The rest of the fuel.
    reserve: u64,
    /// How much fuel an async call may use between two yields.
    yield_interval: Option<NonZeroU64>,
    on_deadline: OnDeadline,
}

impl Meter {
    /// All the fuel that is left, unless the guest has overdrawn it.
    pub fn total_fuel(&self) -> Option<u64> {
        self.reserve.checked_add_signed(self.fuel)
    }

    /// Sets all the fuel that is left.
    pub fn set_total_fuel(&mut self, total: u64) {
        let interval = self.yield_interval.map_or(u64::MAX, NonZeroU64::get);
        // Half the range leaves the tiers room to add to the count.
        let slice = total.min(interval).min(1 << 62);
        (self.fuel, self.reserve) = (slice as i64, total - slice);
    }

    /// Sets how much fuel an async call may use between two yields.
    pub fn set_yield_interval(&mut self, interval: Option<NonZeroU64>) {
        self.yield_interval = interval;
        self.set_total_fuel(self.total_fuel().unwrap_or(0));
    }

    /// Sets who decides at a deadline. Without a callback the guest traps.
    pub fn set_deadline_callback(&mut self, callback: Option<DeadlineCallback>) {
        self.on_deadline = callback.map_or(OnDeadline::Trap, OnDeadline::Ask);
    }
}

impl Store {
    /// Sets the deadline to this many ticks from now.
    pub fn set_deadline(&mut self, ticks: u64) {
        self.meter.deadline = self.engine.epoch.load(Relaxed).saturating_add(ticks);
    }

    /// Whether the engine has epochs, and the deadline has come.
    #[inline]
    pub fn is_late(&self) -> bool {
        self.engine.settings.epochs && self.engine.epoch.load(Relaxed) >= self.meter.deadline
    }

    /// Whether a guest is running that will trap at its next poll, so that long work for it can stop.
    pub(crate) fn must_interrupt(&self) -> bool {
        let traps = !matches!(self.meter.on_deadline, OnDeadline::Ask(_));
        traps && !self.run.entrance.is_null() && self.is_late()
    }

    /// Returns once the guest has fuel and time to go on. An error is never an exception.
    ///
    /// This is for the tiers and the runtime. They allow for anything that an async host function can do
    /// meanwhile: collect, grow memories and tables, and go on in another thread.
    pub fn poll(&mut self) -> Result<(), Cause> {
        // SAFETY: the callers hold nothing that is tied to their thread.
        let suspender = unsafe { self.suspender() };
        if self.engine.settings.fuel && self.meter.fuel < 0 {
            let total = self.meter.total_fuel().ok_or(Trap::OutOfFuel)?;
            self.meter.set_total_fuel(total);
            if let (Some(suspender), Some(_)) = (&suspender, self.meter.yield_interval) {
                suspender.yield_now()?;
            }
        }
        if !self.is_late() {
            return Ok(());
        }
        let ticks = match (self.ask_at_deadline()?, suspender) {
            (UpdateDeadline::Interrupt, _) => return Err(Trap::Interrupt.into()),
            (UpdateDeadline::Continue(ticks), _) => ticks,
            (_, None) => return Err(cannot_yield()),
            (UpdateDeadline::Yield(ticks), Some(suspender)) => {
                suspender.yield_now().map(|()| ticks)?
            }
            (UpdateDeadline::YieldCustom(ticks, future), Some(suspender)) => {
                // A panic must not unwind into guest frames.
                let wait = AssertUnwindSafe(|| suspender.block_on(|| future));
                catch_unwind(wait).map_err(Cause::Panic)??;
                ticks
            }
        };
        self.set_deadline(ticks);
        Ok(())
    }

    /// The test of the deadline for a host function, whose frames cannot be suspended. A yield is left
    /// for the guest's next poll.
    pub fn check_deadline(&mut self) -> Result<(), Cause> {
        if !self.is_late() {
            return Ok(());
        }
        match self.ask_at_deadline()? {
            UpdateDeadline::Interrupt => return Err(Trap::Interrupt.into()),
            UpdateDeadline::Continue(ticks) => self.set_deadline(ticks),
            _ if self.task().is_some() => {}
            _ => return Err(cannot_yield()),
        }
        Ok(())
    }

    #[inline(never)]
    fn ask_at_deadline(&mut self) -> Result<UpdateDeadline, Cause> {
        let mut callback = match mem::replace(&mut self.meter.on_deadline, OnDeadline::Asking) {
            OnDeadline::Ask(callback) => callback,
            other => {
                self.meter.on_deadline = other;
                return Ok(UpdateDeadline::Interrupt);
            }
        };
        let update = callback(self);
        DefaultFloatMode::reassert();
        // The callback may have set another.
        if matches!(self.meter.on_deadline, OnDeadline::Asking) {
            self.meter.on_deadline = OnDeadline::Ask(callback);
        }
        update
    }

    /// Charges an opcode that the engine [meters](Settings::meters) for its size, and polls.
    #[cold]
    pub(crate) fn charge(&mut self, bytes: u64) -> Result<(), Cause> {
        if self.engine.settings.fuel {
            self.meter.fuel = self
                .meter
                .fuel
                .saturating_sub_unsigned(bytes / BYTES_PER_FUEL);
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

#[cold]
fn cannot_yield() -> Cause {
    Cause::Resources(
        "the deadline has come, and a synchronous call cannot yield; use call_async".into(),
    )
}
