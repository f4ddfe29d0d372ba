//! What code counts and polls: fuel, the deadline and heat; and moving a running loop between tiers.

use std::mem::offset_of;

use breakeven_runtime::abi::Locator;
use breakeven_runtime::tiering::heat;
use breakeven_runtime::{Slot, Store, Trap, helpers};

use super::Codegen;
use super::frame::argument_reg;
use super::value::{Loc, Ty, Value};
use crate::x64::*;

/// A loop above more operands than this does not leave for a higher tier, which keeps code linear in size.
const MAX_OSR_OPERANDS: usize = 32;

/// Where the value with an index lies in the buffer for on-stack replacement, whose address is in `rdx`.
fn osr_value(index: usize) -> Rm {
    Rm::field(RDX, 16 * index)
}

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

    fn slot_address(&self) -> u64 {
        std::ptr::from_ref(self.module.slot(self.func)) as u64
    }

    /// Charges the slot for a call, while the arguments are where they arrived.
    pub(super) fn charge_entry_heat(&mut self) {
        if !self.options.count_heat {
            return;
        }
        if self.options.osr && !self.scan.loops.is_empty() {
            self.asm.store_imm(1, Rm::field(RSI, Slot::CALLED_AGAIN), 1);
        }
        let span = self.info.body(self.func).span;
        self.asm.alu_imm(
            Alu::Sub,
            false,
            Rm::field(RSI, offset_of!(Slot, baseline_budget)),
            heat(span.end - span.start),
        );
        let mut locator = Locator::params();
        let params = self.locals[..self.facts.num_params as usize].iter();
        let arguments =
            params.filter_map(|local| argument_reg(locator.next_of_class(local.ty.is_vector())));
        let saved = arguments.fold(RDI.set(), |set, reg| set | reg.set());
        self.rarely(Cond::SIGN, |this| {
            this.pushing(saved, |this| {
                this.asm.copy(RDX, RSI);
                this.asm.alu(Alu::Xor, false, RCX, RCX);
                this.enter_helper(helpers::hot as *const ());
            })
        });
    }

    /// Charges the slot for one turn of a loop of `span` bytes, at its head.
    pub(super) fn charge_loop_heat(&mut self, span: u32) {
        if !self.options.count_heat {
            return;
        }
        self.asm.mov_imm(RAX, self.slot_address());
        self.asm.alu_imm(
            Alu::Sub,
            false,
            Rm::field(RAX, offset_of!(Slot, baseline_budget)),
            heat(span),
        );
        let may_leave = self.options.osr && self.stack.len() <= MAX_OSR_OPERANDS;
        let body = self.asm.label();
        let report = self.cold(|this| {
            this.preserving(|this| {
                this.asm.copy(RDX, RAX);
                this.asm
                    .mov_imm(RCX, if may_leave { this.position.into() } else { 0 });
                this.call_helper(helpers::hot as *const ());
            });
            if !may_leave {
                return this.asm.jump(body);
            }
            this.asm.test(true, RAX);
            this.asm.jump_if(Cond::EQ, body);
            this.store_locals(this.regs.residents.dirty & RegSet::PRESERVED);
            if !this.stack.is_empty() {
                this.load_osr_values();
            }
            for height in 0..this.stack.len() {
                this.store_keeping_rax(osr_value(this.locals.len() + height), this.stack[height]);
            }
            let exit = *this.frame.osr_exit.get_or_insert_with(|| this.asm.label());
            this.asm.jump(exit);
        });
        self.asm.jump_if(Cond::SIGN, report);
        self.asm.bind(body);
    }

    fn load_osr_values(&mut self) {
        self.load_store(RDX);
        self.asm
            .mov(true, RDX, Rm::field(RDX, offset_of!(Store, osr_values)));
    }

    fn store_keeping_rax(&mut self, to: Rm, value: Value) {
        let via = if value.ty().is_vector() { XMM15 } else { RCX };
        self.load(via, value);
        self.asm.store(value.ty().bytes(), to, via);
    }

    /// Emits the part of leaving that all loops share: it hands over the locals, and goes to `rax`.
    pub(super) fn emit_osr_exit(&mut self) {
        let Some(exit) = self.frame.osr_exit else {
            return;
        };
        self.cold(|this| {
            this.asm.bind(exit);
            this.load_osr_values();
            for index in 0..this.locals.len() {
                // A local without a home is dead at every loop's head, but may be taken for a root.
                let loc = match this.locals[index].home {
                    Some(home) => Loc::Mem(home),
                    None if this.locals[index].ty == Ty::REF => Loc::Const(0),
                    _ => continue,
                };
                this.store_keeping_rax(osr_value(index), Value::new(this.locals[index].ty, loc));
            }
            this.load_instance(RDI);
            this.asm.mov_imm(RSI, this.slot_address());
            this.leave_for_rax();
        });
    }

    /// Emits what follows the prologue of the entry into the loop whose head has just been reached.
    pub(super) fn emit_osr_entry(&mut self, head: Label) {
        self.load_fixed(RDI);
        let live = self.scan.scopes[self.scope as usize - 1].future.live;
        for local in 0..self.locals.len() as u16 {
            let index = usize::from(local);
            if self.locals[index].usage.is_accessed && self.is_in(local, live) {
                let home = self.home(local);
                self.store(
                    home,
                    Value::new(self.locals[index].ty, Loc::Mem(osr_value(index))),
                );
            }
        }
        for height in 0..self.stack.len() {
            let (slot, loc) = (
                self.slot(height),
                Loc::Mem(osr_value(self.locals.len() + height)),
            );
            self.store(slot, Value::new(self.stack[height].ty(), loc));
        }
        for reg in self.regs.residents.held.iter() {
            self.load_local(reg, self.regs.residents.local(reg));
        }
        self.asm.jump(head);
    }
}
