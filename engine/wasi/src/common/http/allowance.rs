//! A bound on the host's memory that one guest's fields, bodies and connections take.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::common::link::{Failure, Result};

const MOST_BYTES: usize = 64 << 20;

/// The bytes in use.
#[derive(Clone, Default)]
pub(crate) struct Allowance(Arc<AtomicUsize>);

/// Some of them, until it is dropped.
pub(crate) struct Charge {
    allowance: Allowance,
    bytes: usize,
}

impl Allowance {
    pub(crate) fn charge(&self, bytes: usize) -> Result<Charge> {
        let mut charge = Charge {
            allowance: self.clone(),
            bytes: 0,
        };
        charge.add(bytes)?;
        Ok(charge)
    }
}

impl Charge {
    pub fn add(&mut self, bytes: usize) -> Result {
        self.bytes += bytes;
        if self.allowance.0.fetch_add(bytes, Relaxed) + bytes > MOST_BYTES {
            return Err(Failure::trap(format_args!(
                "the guest's HTTP fields, bodies and connections take more than {} MiB",
                MOST_BYTES >> 20
            )));
        }
        Ok(())
    }

    pub fn refund(&mut self, bytes: usize) {
        self.bytes -= bytes;
        self.allowance.0.fetch_sub(bytes, Relaxed);
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.refund(self.bytes);
    }
}
