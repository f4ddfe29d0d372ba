//! Fuel and the deadline.

use std::mem::offset_of;

use breakeven_runtime::{Store, Trap};

use super::Codegen;
use super::value::Ty;
use crate::x64::*;

impl Codegen<'_> {
    /// Charges the fuel that is owed. This changes the flags.
    #[inline(always)]
    pub(super) fn pay_fuel(&mut self) {
        if self.uses_fuel {
            self.emit_payment();
        }
    }

    fn emit_payment(&mut self) {
        if self.unpaid != 0 {
            self.load_store(RAX);
            let unpaid = std::mem::take(&mut self.unpaid);
            self.asm.alu_imm(
                Alu::Sub,
                true,
                Rm::field(RAX, offset_of!(Store, fuel)),
                unpaid,
            );
        }
    }

    /// Traps if fuel or time has run out.
    pub(super) fn poll(&mut self) {
        let engine = &self.module.engine;
        if engine.settings.fuel {
            self.load_store(RAX);
            self.asm
                .alu_imm(Alu::Cmp, true, Rm::field(RAX, offset_of!(Store, fuel)), 0);
            self.trap_if(Cond::LESS, Trap::OutOfFuel);
        }
        if engine.settings.epochs {
            let store = self.temp(Ty::I64);
            self.load_store(store);
            self.asm.mov_imm(RAX, engine.epoch.as_ptr() as u64);
            self.asm.mov(true, RAX, Rm::at(RAX, 0));
            self.asm.alu(
                Alu::Cmp,
                true,
                RAX,
                Rm::field(store, offset_of!(Store, deadline)),
            );
            self.trap_if(Cond::ABOVE_EQ, Trap::Interrupt);
        }
    }
}
