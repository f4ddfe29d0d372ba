//! Fuel, timeouts and counts of work.

use std::sync::atomic::Ordering::Relaxed;

use breakeven_module::Op;
use breakeven_runtime::Trap;
use breakeven_runtime::abi::fuel_cost;

use crate::activation::Act;
use crate::machine::{Exit, Machine};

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
    m.jump(*m.table.0.add(256 + byte))
}

/// The test at a function's entry and at a `loop`.
#[inline(always)]
pub unsafe fn poll(act: Act) -> Result<(), Trap> {
    let store = act.store();
    let engine = &store.engine;
    if engine.settings.fuel && act.fuel < 0 {
        Err(Trap::OutOfFuel)
    } else if engine.settings.epochs && engine.epoch.load(Relaxed) >= store.deadline {
        Err(Trap::Interrupt)
    } else {
        Ok(())
    }
}
