//! Fuel and the deadline.

use std::mem::offset_of;

use breakeven_module::Op;
use breakeven_runtime::abi::fuel_cost;
use breakeven_runtime::code::Symbol;
use breakeven_runtime::helpers::Helper;
use breakeven_runtime::{Settings, Store};

use super::Codegen;
use super::frame::in_store;
use super::value::Ty;
use crate::target::*;

/// What an opcode costs in fuel, by its first byte. No prefixed opcode is free.
const FUEL: [u8; 256] = {
    let (mut costs, mut byte) = ([1; 256], 0);
    while byte < costs.len() {
        if let Some(op) = Op::from_byte(byte as u8) {
            costs[byte] = fuel_cost(op) as u8;
        }
        byte += 1;
    }
    costs
};

/// What the code is metered by, and what it owes.
pub struct Meter {
    uses_fuel: bool,
    polls: bool,
    /// The fuel that the opcodes since the last charge cost.
    unpaid: i32,
}

impl Meter {
    pub fn new(settings: &Settings) -> Self {
        Self {
            uses_fuel: settings.fuel,
            polls: settings.polls(),
            unpaid: 0,
        }
    }

    /// Whether the code tests fuel or the deadline.
    pub fn polls(&self) -> bool {
        self.polls
    }

    /// Owes for the opcode with this first byte.
    #[inline(always)]
    pub fn count(&mut self, code: u32) {
        self.unpaid += i32::from(FUEL[code as usize]);
    }

    /// Takes back the cost of an opcode that [inlining](crate::inline) added.
    pub fn refund(&mut self) {
        self.unpaid -= 1;
    }

    /// Forgets what is owed, where control cannot arrive from the code before.
    #[inline]
    pub fn reset(&mut self) {
        self.unpaid = 0;
    }
}

impl Codegen<'_> {
    /// Charges the fuel that is owed. This changes the flags.
    #[inline(always)]
    pub fn pay_fuel(&mut self) {
        if self.meter.uses_fuel {
            self.emit_payment();
        }
    }

    /// The same, and in advance for the next opcode, which costs 1.
    #[inline(always)]
    pub fn pay_fuel_for_next(&mut self) {
        if self.meter.uses_fuel {
            self.meter.unpaid += 1;
            self.emit_payment();
            self.meter.unpaid = -1;
        }
    }

    fn emit_payment(&mut self) {
        if self.meter.unpaid != 0 {
            self.load_store(SCRATCH);
            let unpaid = std::mem::take(&mut self.meter.unpaid);
            self.asm
                .sub(true, in_store(offset_of!(Store, meter.fuel)), unpaid);
        }
    }

    /// Has the runtime poll, if fuel or time has run out.
    #[inline(always)]
    pub fn poll(&mut self) {
        if self.meter.polls {
            self.emit_poll();
        }
    }

    /// The poll after a call, which belongs to the opcode that follows.
    #[inline(always)]
    pub fn poll_after_call(&mut self) {
        if self.meter.polls {
            self.position = self.reader.offset();
            self.emit_poll();
        }
    }

    fn emit_poll(&mut self) {
        let engine = &self.module.engine;
        self.pay_fuel();
        self.regs.locked = RegSet::EMPTY;
        let store = if engine.settings.epochs {
            self.temp(Ty::I64)
        } else {
            SCRATCH
        };
        let back = self.asm.label();
        let due = self.cold(|this| {
            this.preserving(|this| this.call_helper(Helper::Poll));
            this.asm.jump(back);
        });
        self.load_store(store);
        if engine.settings.fuel {
            self.asm.compare(
                true,
                Address::field(store, offset_of!(Store, meter.fuel)),
                0,
            );
            self.asm.jump_if(Cond::LESS, due);
        }
        if engine.settings.epochs {
            self.asm.load_symbol(SCRATCH, Symbol::Epoch);
            self.asm.load(8, SCRATCH, Address::at(SCRATCH, 0));
            self.asm.compare(
                true,
                SCRATCH,
                Address::field(store, offset_of!(Store, meter.deadline)),
            );
            self.asm.jump_if(Cond::ABOVE_EQ, due);
        }
        self.asm.bind(back);
        self.regs.locked = RegSet::EMPTY;
    }
}
