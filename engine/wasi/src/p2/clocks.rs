//! `wasi:clocks`.

use breakeven_component::{ComponentType, Lift, Lower};

use super::WasiView;
use super::io::Pollable;
use super::link::Definer;
use crate::host::{Clock, Errno, Timers};

const SECOND: u64 = 1_000_000_000;

#[derive(Clone, Copy, ComponentType, Lift, Lower)]
#[component(record)]
pub(super) struct Datetime {
    seconds: u64,
    nanoseconds: u32,
}

impl Datetime {
    pub fn new(nanoseconds: u64) -> Self {
        Self {
            seconds: nanoseconds / SECOND,
            nanoseconds: (nanoseconds % SECOND) as u32,
        }
    }

    pub fn in_nanoseconds(self) -> Result<u64, Errno> {
        let whole = self.seconds.checked_mul(SECOND);
        whole
            .and_then(|whole| whole.checked_add(self.nanoseconds.into()))
            .ok_or(Errno::Overflow)
    }
}

pub(super) fn define<T: WasiView>(definer: &mut Definer<T>) -> breakeven::Result<()> {
    let mut wall = definer.interface("clocks/wall-clock")?;
    wall.func("now", |call, &()| {
        Ok(Datetime::new(call.ctx.clocks.now(Clock::Wall)))
    })?;
    wall.func("resolution", |call, &()| {
        Ok(Datetime::new(call.ctx.clocks.resolution(Clock::Wall)))
    })?;

    let mut monotonic = definer.interface("clocks/monotonic-clock")?;
    monotonic.func("now", |call, &()| Ok(call.ctx.clocks.now(Clock::Monotonic)))?;
    monotonic.func("resolution", |call, &()| {
        Ok(call.ctx.clocks.resolution(Clock::Monotonic))
    })?;
    for (name, absolute) in [("subscribe-instant", true), ("subscribe-duration", false)] {
        monotonic.func(name, move |call, &(time,)| {
            let when =
                Timers::default().when(&call.ctx.clocks, Clock::Monotonic, time, absolute)?;
            call.push(Pollable::Until(when))
        })?;
    }
    Ok(())
}
