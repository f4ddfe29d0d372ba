//! Clocks.

use super::error::Result;
use super::{Call, abi};

impl Call<'_> {
    pub fn clock_res_get(&mut self, id: u32, out: u32) -> Result {
        let resolution = self.ctx.clocks.resolution(abi::clock(id)?);
        self.memory.write(out, &resolution.to_le_bytes())
    }

    pub fn clock_time_get(&mut self, id: u32, _precision: u64, out: u32) -> Result {
        let now = self.ctx.clocks.now(abi::clock(id)?);
        self.memory.write(out, &now.to_le_bytes())
    }
}
