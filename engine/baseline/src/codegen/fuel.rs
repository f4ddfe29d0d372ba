//! Fuel and the deadline.

use std::mem::offset_of;

use breakeven_runtime::Store;
use breakeven_runtime::code::Symbol;
use breakeven_runtime::helpers::Helper;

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
                Rm::field(RAX, offset_of!(Store, meter.fuel)),
                unpaid,
            );
        }
    }

    /// Has the runtime poll, if fuel or time has run out.
    #[inline(always)]
    pub(super) fn poll(&mut self) {
        if self.polls {
            self.emit_poll();
        }
    }

    /// The poll after a call, which belongs to the opcode that follows.
    #[inline(always)]
    pub(super) fn poll_after_call(&mut self) {
        if self.polls {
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
            RAX
        };
        let back = self.asm.label();
        let due = self.cold(|this| {
            this.preserving(|this| this.call_helper(Helper::Poll));
            this.asm.jump(back);
        });
        self.load_store(store);
        if engine.settings.fuel {
            self.asm.alu_imm(
                Alu::Cmp,
                true,
                Rm::field(store, offset_of!(Store, meter.fuel)),
                0,
            );
            self.asm.jump_if(Cond::LESS, due);
        }
        if engine.settings.epochs {
            self.asm.mov_symbol(RAX, Symbol::Epoch);
            self.asm.mov(true, RAX, Rm::at(RAX, 0));
            self.asm.alu(
                Alu::Cmp,
                true,
                RAX,
                Rm::field(store, offset_of!(Store, meter.deadline)),
            );
            self.asm.jump_if(Cond::ABOVE_EQ, due);
        }
        self.asm.bind(back);
        self.regs.locked = RegSet::EMPTY;
    }
}
