//! `wasi:clocks`.

use super::io::{Pollable, Subscription};
use crate::WasiView;
use crate::common::clocks::{Time, define_monotonic};
use crate::common::link::Definer;
use crate::host::{Clock, Timers};

/// A time since the start of 1970.
pub type Datetime = Time<u64>;

pub(super) fn define<T: WasiView>(definer: &mut Definer<T>) -> breakeven::Result<()> {
    let mut wall = definer.interface("clocks/wall-clock")?;
    wall.func("now", |call, &()| {
        Ok(Datetime::new(call.ctx.clocks.now(Clock::Wall)))
    })?;
    wall.func("resolution", |call, &()| {
        Ok(Datetime::new(call.ctx.clocks.resolution(Clock::Wall)))
    })?;

    let mut monotonic = define_monotonic(definer)?;
    for (name, absolute) in [("subscribe-instant", true), ("subscribe-duration", false)] {
        monotonic.func(name, move |call, &(time,)| {
            let when =
                Timers::default().when(&call.ctx.clocks, Clock::Monotonic, time, absolute)?;
            call.push(Pollable(Subscription::Until(when)))
        })?;
    }
    Ok(())
}
