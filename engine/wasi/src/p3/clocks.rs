//! `wasi:clocks`.

use crate::WasiView;
use crate::common::clocks::{Time, define_monotonic};
use crate::common::link::Definer;
use crate::host::{Clock, Pollable, Timers};

/// A time since the start of 1970.
pub type Instant = Time<i64>;

pub(super) fn define<T: WasiView>(definer: &mut Definer<T>) -> breakeven::Result<()> {
    let mut system = definer.interface("clocks/system-clock")?;
    system.func("now", |call, &()| {
        Ok(Instant::new(call.ctx.clocks.now(Clock::Wall)))
    })?;
    system.func("get-resolution", |call, &()| {
        Ok(call.ctx.clocks.resolution(Clock::Wall))
    })?;

    let mut monotonic = define_monotonic(definer)?;
    for (name, absolute) in [("wait-until", true), ("wait-for", false)] {
        monotonic.concurrent(name, move |call, &(time,)| {
            let when = || {
                Ok(Timers::default().when(&call.ctx.clocks, Clock::Monotonic, time, absolute)?)
            };
            Ok(call
                .waiter
                .with_state(when, |waiter, when| Pollable::Until(*when).wait(waiter))?)
        })?;
    }
    Ok(())
}
