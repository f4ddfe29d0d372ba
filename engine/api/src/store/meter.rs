//! Fuel and deadlines.
#![allow(unsafe_code)]

use std::num::NonZeroU64;
use std::panic::{AssertUnwindSafe, catch_unwind};

use breakeven_runtime::{self as rt, Cause};

use super::{AsContext, AsContextMut, Core, Store, StoreContext, StoreContextMut};
use crate::error::cause_to_error;
use crate::{Caller, Result, UpdateDeadline, ensure};

impl Core {
    fn check_fuel_is_on(&self) -> Result<()> {
        ensure!(
            self.raw.engine.settings.fuel,
            "this engine does not count fuel; turn on Config::consume_fuel"
        );
        Ok(())
    }
}

impl<T> StoreContext<'_, T> {
    /// The fuel that is left: see [`Store::get_fuel`].
    pub fn get_fuel(&self) -> Result<u64> {
        self.core.check_fuel_is_on()?;
        Ok(self.core.raw.meter.total_fuel().unwrap_or(0))
    }
}

impl<T> StoreContextMut<'_, T> {
    fn ask_at_deadline(
        self,
        mut callback: impl FnMut(StoreContextMut<'_, T>) -> Result<UpdateDeadline>
        + Send
        + Sync
        + 'static,
    ) {
        let ask = move |raw: &mut rt::Store| {
            // SAFETY: a store passes itself to its callback, and is a `Store<T>`.
            let core = unsafe { Core::from_raw(raw) };
            let scope = core.enter_scope();
            // SAFETY: as above.
            let store = unsafe { StoreContextMut::new(core) };
            // A panic must not unwind into guest frames.
            let update = catch_unwind(AssertUnwindSafe(|| callback(store)));
            core.leave_scope(scope);
            update
                .map_err(Cause::Panic)?
                .map_err(|error| Cause::Host(Box::new(error)))
        };
        self.core
            .raw
            .meter
            .set_deadline_callback(Some(Box::new(ask)));
    }
}

macro_rules! meter_methods {
    ($($holder:ty),+) => {$(
        impl<T> $holder {
            /// The fuel that is left.
            ///
            /// # Errors
            ///
            /// Without [`Config::consume_fuel`](crate::Config::consume_fuel).
            pub fn get_fuel(&self) -> Result<u64> {
                self.as_context().get_fuel()
            }

            /// Sets the fuel that is left. A guest that uses it up traps with
            /// [`Trap::OutOfFuel`](crate::Trap::OutOfFuel) at its next call or loop.
            ///
            /// Each instruction costs 1, but for `nop`, `drop`, `block`, `loop`, `try_table`, `else`,
            /// `end`, `return` and `unreachable`, which are free. One that writes or allocates more than
            /// 4 KiB also costs 1 for each 64 bytes, and traps before it starts if they are not there.
            /// Every tier charges the same.
            ///
            /// # Errors
            ///
            /// Without [`Config::consume_fuel`](crate::Config::consume_fuel).
            pub fn set_fuel(&mut self, fuel: u64) -> Result<()> {
                let core = self.as_context_mut().core;
                core.check_fuel_is_on()?;
                core.raw.meter.set_total_fuel(fuel);
                Ok(())
            }

            /// Makes an [async call](crate::Func::call_async) yield to its executor each time that it
            /// has used this much fuel, or with `None` never. The guest still traps once all its fuel
            /// is gone, and a synchronous call just goes on.
            ///
            /// # Errors
            ///
            /// Without [`Config::consume_fuel`](crate::Config::consume_fuel), or if `interval` is 0.
            pub fn fuel_async_yield_interval(&mut self, interval: Option<u64>) -> Result<()> {
                let core = self.as_context_mut().core;
                core.check_fuel_is_on()?;
                ensure!(interval != Some(0), "the fuel between two yields must be at least 1");
                core.raw.meter.set_yield_interval(interval.and_then(NonZeroU64::new));
                Ok(())
            }

            /// Sets the deadline to this many more calls of
            /// [`Engine::increment_epoch`](crate::Engine::increment_epoch). A guest that reaches it
            /// [traps](Self::epoch_deadline_trap), unless it is told to
            /// [ask](Self::epoch_deadline_callback) or to
            /// [yield](Self::epoch_deadline_async_yield_and_update).
            ///
            /// It has no effect without
            /// [`Config::epoch_interruption`](crate::Config::epoch_interruption).
            pub fn set_epoch_deadline(&mut self, ticks_beyond_current: u64) {
                self.as_context_mut().core.raw.set_deadline(ticks_beyond_current);
            }

            /// Tests the deadline as a guest does. A host function that waits or works for long calls
            /// this now and then, and returns the error. It never yields: the guest does, afterwards.
            ///
            /// # Errors
            ///
            /// [`Trap::Interrupt`](crate::Trap::Interrupt), or the error of the deadline's callback.
            pub fn check_epoch_deadline(&mut self) -> Result<()> {
                self.as_context_mut().core.raw.check_deadline().map_err(cause_to_error)
            }

            /// Makes a guest trap with [`Trap::Interrupt`](crate::Trap::Interrupt) at the deadline.
            /// This is the default.
            pub fn epoch_deadline_trap(&mut self) {
                self.as_context_mut().core.raw.meter.set_deadline_callback(None);
            }

            /// Has `callback` decide what a guest does at the deadline. It may use the store as a host
            /// function may. Its error ends the guest's run, and no Wasm handler sees that.
            pub fn epoch_deadline_callback(
                &mut self,
                callback: impl FnMut(StoreContextMut<'_, T>) -> Result<UpdateDeadline> + Send + Sync + 'static,
            ) {
                self.as_context_mut().ask_at_deadline(callback);
            }

            /// Makes an [async call](crate::Func::call_async) yield to its executor at the deadline, and
            /// then go on for `delta` more ticks. A synchronous call fails there.
            pub fn epoch_deadline_async_yield_and_update(&mut self, delta: u64) {
                self.epoch_deadline_callback(move |_| Ok(UpdateDeadline::Yield(delta)));
            }
        }
    )+};
}

meter_methods!(Store<T>, StoreContextMut<'_, T>, Caller<'_, T>);
