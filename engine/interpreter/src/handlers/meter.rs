//! Fuel, timeouts and counts of work.

use std::hint::cold_path;

use breakeven_module::Op;
use breakeven_runtime::abi::fuel_cost;
use breakeven_runtime::{Cause, Raised, Store};

use crate::activation::Act;
use crate::dispatch::Row;
use crate::machine::{Exit, Ip, Machine};

/// What executing an opcode adds up to.
#[derive(Clone, Copy)]
struct Tally {
    fuel: u8,
    is_block: bool,
    is_call: bool,
}

/// By an opcode's first byte. Every prefixed opcode tallies alike.
static TALLIES: [Tally; 256] = {
    let mut tallies = [Tally {
        fuel: 1,
        is_block: false,
        is_call: false,
    }; 256];
    let mut byte = 0;
    while byte < 256 {
        if let Some(op) = Op::from_byte(byte as u8) {
            use Op::*;
            tallies[byte] = Tally {
                fuel: fuel_cost(op) as u8,
                is_block: matches!(op, Block | Loop | If | TryTable),
                is_call: matches!(
                    op,
                    Call | CallIndirect | CallRef | ReturnCall | ReturnCallIndirect | ReturnCallRef
                ),
            };
        }
        byte += 1;
    }
    tallies
};

/// Accounts for the opcode at the position, and then runs it.
#[inline(always)]
pub unsafe fn meter(mut m: Machine) -> Exit {
    let (byte, store) = (usize::from(*m.ip), m.act.store());
    let (tally, settings) = (TALLIES[byte], &store.engine.settings);
    if settings.fuel {
        m.act.fuel = m.act.fuel.wrapping_sub(tally.fuel.into());
    }
    if settings.count_work {
        store.counts.instructions += 1;
        store.counts.block_entries += u64::from(tally.is_block);
        store.counts.calls += u64::from(tally.is_call);
    }
    m.jump(m.table.handler(Row::Metered, *m.ip))
}

/// Whether a poll has anything to do.
#[inline(always)]
pub unsafe fn is_due(act: Act) -> bool {
    let store = act.store();
    store.engine.settings.fuel && act.fuel < 0 || store.is_late()
}

/// Polls before the opcode at the position, if the function does, and goes on.
#[inline(always)]
pub unsafe fn poll_and_next(m: Machine) -> Exit {
    if m.act.function().polls && is_due(m.act) {
        return poll_at(m, m.ip);
    }
    m.next()
}

/// Has the runtime poll, with the operands as they are before the opcode at `position`, and goes on.
#[inline(always)]
pub unsafe fn poll_at(mut m: Machine, position: Ip) -> Exit {
    cold_path();
    m.act.position = position;
    m.jump(handler!(|mut m: Machine| match m.lend_store(Store::poll) {
        Some(()) => m.pause(),
        None => Exit::Unwind,
    }))
}

impl Machine {
    /// Runs something that may poll, and raises its error.
    #[inline(always)]
    pub unsafe fn lend_store<T>(
        &mut self,
        job: impl FnOnce(&mut Store) -> Result<T, Cause>,
    ) -> Option<T> {
        self.lend(|store| job(store).map_err(|cause| store.raise(cause)))
    }

    /// Runs something that may take fuel, collect and grow memories.
    #[inline(always)]
    pub unsafe fn lend<T>(
        &mut self,
        job: impl FnOnce(&mut Store) -> Result<T, Raised>,
    ) -> Option<T> {
        self.expose_frames();
        self.act.store().meter.fuel = self.act.fuel;
        let outcome = job(self.act.store());
        self.act.fuel = self.act.store().meter.fuel;
        self.act.refresh_memory();
        self.fill();
        outcome.ok()
    }
}
