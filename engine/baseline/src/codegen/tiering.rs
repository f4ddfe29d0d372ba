//! Counting heat, and moving a running loop between tiers.
//!
//! A loop counts in the frame, which slows a tight one less than the slot does. The count starts as the low bits of the
//! slot's budget, and borrows from the slot whenever it runs out. So one long call spends the budget
//! exactly, and as those bits change with each call, many short ones do on average.

use std::mem::offset_of;

use breakeven_runtime::abi::Locator;
use breakeven_runtime::code::Symbol;
use breakeven_runtime::helpers::Helper;
use breakeven_runtime::tiering::heat;
use breakeven_runtime::{Slot, Store};

use super::Codegen;
use super::frame::argument_reg;
use super::value::{Loc, Ty, Value};
use crate::x64::*;

/// How much heat a frame borrows at a time: a power of two.
const LOAN: i32 = 1 << 16;
const BUDGET: usize = offset_of!(Slot, baseline_budget);
/// A loop above more operands than this does not leave for a higher tier, which keeps code linear in size.
const MAX_OSR_OPERANDS: usize = 32;

/// Where the value with an index lies in the buffer for on-stack replacement, whose address is in `rdi`.
fn osr_value(index: usize) -> Rm {
    Rm::field(RDI, 16 * index)
}

impl Codegen<'_> {
    fn load_slot(&mut self, to: Reg) {
        self.asm.mov_symbol(to, Symbol::Slot(self.func));
    }

    /// Charges the slot for a call, while the arguments are where they arrived.
    pub(super) fn charge_entry_heat(&mut self) {
        if !self.options.count_heat {
            return;
        }
        self.load_slot(RAX);
        if self.options.osr && !self.scan.loops.is_empty() {
            self.asm.store_imm(1, Rm::field(RAX, Slot::CALLED_AGAIN), 1);
        }
        let span = self.info.body(self.func).span;
        self.asm.alu_imm(
            Alu::Sub,
            false,
            Rm::field(RAX, BUDGET),
            heat(span.end - span.start),
        );
        let mut locator = Locator::params();
        let params = self.locals[..self.facts.num_params as usize].iter();
        let arguments =
            params.filter_map(|local| argument_reg(locator.next_of_class(local.ty.is_vector())));
        let saved = arguments.fold(RAX.set(), |set, reg| set | reg.set());
        self.rarely(Cond::SIGN, |this| {
            this.pushing(saved, |this| {
                this.asm.copy(RDX, RAX);
                this.asm.alu(Alu::Xor, false, RCX, RCX);
                this.enter_helper(Helper::Hot);
            })
        });
        self.start_counting(RAX);
    }

    /// Starts the frame's count, if it has one, given the slot in a register that is then overwritten.
    fn start_counting(&mut self, slot: Reg) {
        if let Some(count) = self.frame.heat {
            self.asm.mov(false, slot, Rm::field(slot, BUDGET));
            self.asm.alu_imm(Alu::And, false, slot, LOAN - 1);
            self.asm.store(4, count, slot);
        }
    }

    /// Charges the slot for one turn of a loop of `span` bytes, at its head.
    pub(super) fn charge_loop_heat(&mut self, span: u32) {
        let Some(count) = self.frame.heat else { return };
        self.asm.alu_imm(Alu::Sub, false, count, heat(span));
        let may_leave = self.options.osr && self.stack.len() <= MAX_OSR_OPERANDS;
        let body = self.asm.label();
        let report = self.cold(|this| {
            this.asm.alu_imm(Alu::Add, false, count, LOAN);
            this.load_slot(RAX);
            this.asm
                .alu_imm(Alu::Sub, false, Rm::field(RAX, BUDGET), LOAN);
            this.asm.jump_if(!Cond::SIGN, body);
            this.preserving(|this| {
                this.asm.copy(RDX, RAX);
                this.asm
                    .mov_imm(RCX, if may_leave { this.position.into() } else { 0 });
                this.call_helper(Helper::Hot);
                this.load_slot(RCX);
                this.start_counting(RCX);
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
        self.load_store(RDI);
        self.asm
            .mov(true, RDI, Rm::field(RDI, offset_of!(Store, osr_values)));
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
            this.load_instance(R15);
            this.leave_for_rax();
        });
    }

    /// Emits what follows the prologue of the entry into the loop whose head has just been reached.
    pub(super) fn emit_osr_entry(&mut self, head: Label) {
        self.load_slot(RAX);
        self.start_counting(RAX);
        self.load_memory();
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
