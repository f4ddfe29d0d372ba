//! Fuel and timeouts. The fuel is a variable, written back wherever other code may read it.

use std::mem::offset_of;

use breakeven_runtime::{Store, Trap};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{InstBuilder, MemFlagsData};

use super::Translator;

/// The variable that holds the fuel left, but for [`Translator::unpaid_fuel`].
pub(super) const FUEL: usize = 0;

impl Translator<'_> {
    pub(super) fn has_fuel(&self) -> bool {
        self.module.engine.settings.fuel
    }

    /// Brings the variable up to date, as every branch must.
    pub(super) fn pay_fuel(&mut self) {
        let cost = std::mem::take(&mut self.unpaid_fuel);
        if self.has_fuel() && cost > 0 {
            self.variables[FUEL] = self
                .cursor
                .ins()
                .iadd_imm_s(self.variables[FUEL], -i64::from(cost));
        }
    }

    pub(super) fn save_fuel(&mut self) {
        self.pay_fuel();
        if self.has_fuel() {
            self.set_store_field(offset_of!(Store, fuel), self.variables[FUEL]);
        }
    }

    pub(super) fn load_fuel(&mut self) {
        if self.has_fuel() {
            self.variables[FUEL] = self.store_field(I64, offset_of!(Store, fuel));
        }
    }

    /// The tests at the start of a function or a loop.
    pub(super) fn poll(&mut self) {
        if self.has_fuel() {
            self.pay_fuel();
            let is_spent =
                self.cursor
                    .ins()
                    .icmp_imm_s(IntCC::SignedLessThan, self.variables[FUEL], 0);
            self.rarely(is_spent, |this| {
                this.save_fuel();
                this.trap(Trap::OutOfFuel);
            });
        }
        if self.module.engine.settings.epochs {
            let clock = self.address_of(&raw const self.module.engine.epoch);
            // Atomic, so that Cranelift does not reuse an earlier reading.
            let now = self.ins().atomic_load(I64, MemFlagsData::trusted(), clock);
            let deadline = self.store_field(I64, offset_of!(Store, deadline));
            self.trap_if(
                now,
                IntCC::UnsignedGreaterThanOrEqual,
                deadline,
                Trap::Interrupt,
            );
        }
    }
}
