//! A guest's clocks, which are the host's unless the embedder replaces them.

use std::time::Duration;

use breakeven_sys::io::time::{ClockId, Timespec, clock_getres, clock_gettime};

use super::metadata::nanoseconds;
use super::{Errno, Result};

/// A calendar clock, for [`WasiCtxBuilder::wall_clock`](crate::WasiCtxBuilder::wall_clock).
pub trait HostWallClock: Send {
    /// The time between two of its ticks.
    fn resolution(&self) -> Duration;
    /// The time since the start of 1970.
    fn now(&self) -> Duration;
}

/// A clock that never goes back, for
/// [`WasiCtxBuilder::monotonic_clock`](crate::WasiCtxBuilder::monotonic_clock).
pub trait HostMonotonicClock: Send {
    /// The nanoseconds between two of its ticks.
    fn resolution(&self) -> u64;
    /// The nanoseconds since some fixed time.
    fn now(&self) -> u64;
}

#[derive(Clone, Copy)]
pub(crate) enum Clock {
    Wall,
    Monotonic,
    ProcessCpu,
    ThreadCpu,
}

impl Clock {
    #[inline]
    fn ask(self, call: fn(ClockId) -> Timespec) -> u64 {
        let time = call(match self {
            Self::Wall => ClockId::Realtime,
            Self::Monotonic => ClockId::Monotonic,
            Self::ProcessCpu => ClockId::ProcessCPUTime,
            Self::ThreadCpu => ClockId::ThreadCPUTime,
        });
        nanoseconds(time.tv_sec, time.tv_nsec)
    }
}

/// Clocks that read in nanoseconds. A monotonic clock of the embedder's stands for CPU time too, so
/// that no real time shows through.
#[derive(Default)]
pub(crate) struct Clocks {
    pub wall: Option<Box<dyn HostWallClock>>,
    pub monotonic: Option<Box<dyn HostMonotonicClock>>,
}

impl Clocks {
    #[inline]
    pub fn now(&self, clock: Clock) -> u64 {
        let replaced = match clock {
            Clock::Wall => self.wall.as_ref().map(|wall| saturate(wall.now())),
            _ => self.monotonic.as_ref().map(|monotonic| monotonic.now()),
        };
        replaced.unwrap_or_else(|| clock.ask(clock_gettime))
    }

    pub fn resolution(&self, clock: Clock) -> u64 {
        let replaced = match clock {
            Clock::Wall => self.wall.as_ref().map(|wall| saturate(wall.resolution())),
            _ => self.monotonic.as_ref().map(|clock| clock.resolution()),
        };
        replaced.unwrap_or_else(|| clock.ask(clock_getres))
    }
}

fn saturate(time: Duration) -> u64 {
    time.as_nanos().try_into().unwrap_or(u64::MAX)
}

/// A time on the host's monotonic clock, by which all waits go.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Instant(u64);

impl Instant {
    pub(super) fn now() -> Self {
        Self(Clock::Monotonic.ask(clock_gettime))
    }

    pub(super) fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }

    fn plus(self, nanoseconds: u64) -> Self {
        Self(self.0.saturating_add(nanoseconds))
    }
}

/// Turns the times in one wait into the host's. It reads each clock once, so it gives the same
/// answer each time, and a clock that stands still holds up nobody.
#[derive(Default)]
pub(crate) struct Timers {
    start: Option<Instant>,
    wall: Option<(u64, Instant)>,
    monotonic: Option<(u64, Instant)>,
}

impl Timers {
    /// When `clock` will read `time`, or, unless that is `absolute`, will have gone on by so much.
    pub fn when(
        &mut self,
        clocks: &Clocks,
        clock: Clock,
        time: u64,
        absolute: bool,
    ) -> Result<Instant, Errno> {
        let reading = match clock {
            Clock::Wall => &mut self.wall,
            Clock::Monotonic => &mut self.monotonic,
            // CPU time does not pass during a wait.
            Clock::ProcessCpu | Clock::ThreadCpu => return Err(Errno::NotSup),
        };
        if !absolute {
            return Ok(self.start.get_or_insert_with(Instant::now).plus(time));
        }
        let (read, at) = *reading.get_or_insert_with(|| (clocks.now(clock), Instant::now()));
        Ok(at.plus(time.saturating_sub(read)))
    }
}
