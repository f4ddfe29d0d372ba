//! Fuel and timeouts. The fuel is a variable, written back wherever other code may read it.

use std::mem::offset_of;

use breakeven_runtime::Store;
use breakeven_runtime::code::Symbol;
use breakeven_runtime::helpers::Helper;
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
            self.set_store_field(offset_of!(Store, meter.fuel), self.variables[FUEL]);
        }
    }

    pub(super) fn load_fuel(&mut self) {
        if self.has_fuel() {
            self.variables[FUEL] = self.store_field(I64, offset_of!(Store, meter.fuel));
        }
    }

    pub(super) fn polls(&self) -> bool {
        self.module.engine.settings.polls()
    }

    /// Polls at the current instruction, with the locals that are live after it.
    pub(super) fn poll(&mut self) {
        if self.polls() {
            self.poll_with(&self.live_roots(self.variables.len()));
        }
    }

    /// Has the runtime poll, if fuel or time has run out.
    pub(super) fn poll_with(&mut self, roots: &[usize]) {
        self.pay_fuel();
        let is_spent = self.has_fuel().then(|| {
            let fuel = self.variables[FUEL];
            self.ins().icmp_imm_s(IntCC::SignedLessThan, fuel, 0)
        });
        let is_late = self.module.engine.settings.epochs.then(|| {
            let clock = self.symbol(Symbol::Epoch);
            // Atomic, so that Cranelift does not reuse an earlier reading.
            let now = self.ins().atomic_load(I64, MemFlagsData::trusted(), clock);
            let deadline = self.store_field(I64, offset_of!(Store, meter.deadline));
            self.ins()
                .icmp(IntCC::UnsignedGreaterThanOrEqual, now, deadline)
        });
        let conditions = is_spent.into_iter().chain(is_late);
        let is_due = conditions.reduce(|a, b| self.ins().bor(a, b));
        let done = self.new_label(self.variables.len(), 0, roots.to_vec());
        self.detour(is_due.expect("the engine polls"), done, roots, |this| {
            this.call_polling(Helper::Poll, &[], roots);
        });
        self.bind(done);
    }
}
