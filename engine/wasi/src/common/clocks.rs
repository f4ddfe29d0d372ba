//! `wasi:clocks`: calendar times, and reading the monotonic clock.

use breakeven_component::{ComponentType, Lift, Lower};

use super::link::{Definer, Interface};
use crate::WasiView;
use crate::host::{Clock, Errno};

const SECOND: u64 = 1_000_000_000;

/// A time since the start of 1970. Its seconds are a `u64` in 0.2, and an `i64` in 0.3.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ComponentType, Lift, Lower)]
#[component(record)]
pub struct Time<Seconds> {
    /// Whole seconds.
    pub seconds: Seconds,
    /// The rest.
    pub nanoseconds: u32,
}

impl<Seconds: TryFrom<u64> + TryInto<u64> + Default> Time<Seconds> {
    pub(crate) fn new(nanoseconds: u64) -> Self {
        Self {
            // They take 35 bits at most.
            seconds: (nanoseconds / SECOND).try_into().unwrap_or_default(),
            nanoseconds: (nanoseconds % SECOND) as u32,
        }
    }

    pub(crate) fn in_nanoseconds(self) -> Result<u64, Errno> {
        let seconds: Option<u64> = self.seconds.try_into().ok();
        seconds
            .and_then(|seconds| {
                seconds
                    .checked_mul(SECOND)?
                    .checked_add(self.nanoseconds.into())
            })
            .ok_or(Errno::Overflow)
    }
}

/// Defines the readings of `monotonic-clock`, and gives the interface for its waits.
pub(crate) fn define_monotonic<'a, T: WasiView>(
    definer: &'a mut Definer<T>,
) -> breakeven::Result<Interface<'a, T>> {
    let mut clock = definer.interface("clocks/monotonic-clock")?;
    let resolution = clock.version.getter("resolution");
    clock.func("now", |call, &()| Ok(call.ctx.clocks.now(Clock::Monotonic)))?;
    clock.func(&resolution, |call, &()| {
        Ok(call.ctx.clocks.resolution(Clock::Monotonic))
    })?;
    Ok(clock)
}
