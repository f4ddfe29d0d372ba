//! Clocks.

use rustix::time::{ClockId, clock_getres, clock_gettime};

use super::Call;
use crate::abi::timestamp;
use crate::error::{Errno, Result};

pub(super) fn clock(id: u32) -> Result<ClockId, Errno> {
    match id {
        0 => Ok(ClockId::Realtime),
        1 => Ok(ClockId::Monotonic),
        2 => Ok(ClockId::ProcessCPUTime),
        3 => Ok(ClockId::ThreadCPUTime),
        _ => Err(Errno::Inval),
    }
}

pub(super) fn now(clock: ClockId) -> u64 {
    let time = clock_gettime(clock);
    timestamp(time.tv_sec, time.tv_nsec)
}

impl Call<'_> {
    pub fn clock_res_get(&mut self, id: u32, out: u32) -> Result {
        let step = clock_getres(clock(id)?);
        self.memory
            .write_words(out, &[timestamp(step.tv_sec, step.tv_nsec)])
    }

    pub fn clock_time_get(&mut self, id: u32, _precision: u64, out: u32) -> Result {
        self.memory.write_words(out, &[now(clock(id)?)])
    }
}
