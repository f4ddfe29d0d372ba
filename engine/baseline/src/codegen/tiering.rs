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
use super::calls::Call;
use super::convention::argument_reg;
use super::runtime::HELPER_ARGS;
use super::value::{Loc, Ty, Value};
use crate::target::*;

/// How much heat a frame borrows at a time: a power of two.
const LOAN: i32 = 1 << 16;
const BUDGET: usize = offset_of!(Slot, baseline_budget);
/// A loop above more operands than this does not leave for a higher tier, which keeps code linear in size.
const MAX_OSR_OPERANDS: usize = 32;

/// A function's ways in from a lower tier and out to a higher one, by on-stack replacement.
pub struct Osr {
    /// The offset of the loop that needs an entry.
    at_loop: Option<u32>,
    entry: Option<Label>,
    /// Where a loop goes to leave, if any may.
    exit: Option<Label>,
}

impl Osr {
    pub fn new(at_loop: Option<u32>) -> Self {
        Self {
            at_loop,
            entry: None,
            exit: None,
        }
    }

    /// Where the entry into the loop continues after its prologue, once the loop has been found.
    pub fn entry(&self) -> Option<Label> {
        self.entry
    }
}

/// It holds the address of the buffer for on-stack replacement, which is an entry's one argument.
const OSR_VALUES: Reg = REGS.args[0];

/// Where the value with an index lies in that buffer.
fn osr_value(index: usize) -> Address {
    Address::field(OSR_VALUES, 16 * index)
}

impl Codegen<'_> {
    fn load_slot(&mut self, to: Reg) {
        self.asm.load_symbol(to, Symbol::Slot(self.func));
    }

    /// Charges the slot for a call, while the arguments are where they arrived.
    pub fn charge_entry_heat(&mut self) {
        if !self.options.count_heat {
            return;
        }
        self.load_slot(SCRATCH);
        if self.options.osr && !self.scan.loops.is_empty() {
            self.asm
                .store_imm(1, Address::field(SCRATCH, Slot::CALLED_AGAIN), 1);
        }
        let span = self.info.body(self.func).span;
        self.asm.sub(
            false,
            Address::field(SCRATCH, BUDGET),
            heat(span.end - span.start),
        );
        let mut locator = Locator::params();
        let params = (0..self.facts.num_params as u16).map(|local| self.locals[local]);
        let arguments =
            params.filter_map(|local| argument_reg(locator.next_of_class(local.ty.is_vector())));
        let saved = RegSet::of(arguments) | SCRATCH.set();
        self.rarely(Cond::SIGN, |this| {
            this.pushing(saved, |this| {
                this.asm.copy(HELPER_ARGS[0], SCRATCH);
                this.asm.clear(HELPER_ARGS[1]);
                this.enter_helper(Helper::Hot);
            })
        });
        self.start_counting(SCRATCH);
    }

    /// Starts the frame's count, if it has one, given the slot in a register that is then overwritten.
    fn start_counting(&mut self, slot: Reg) {
        if let Some(count) = self.frame.heat {
            self.asm.load(4, slot, Address::field(slot, BUDGET));
            self.asm.and(slot, LOAN - 1);
            self.asm.store(4, count, slot);
        }
    }

    /// Charges the slot for one turn of a loop of `span` bytes, at its head.
    pub fn charge_loop_heat(&mut self, span: u32) {
        let Some(count) = self.frame.heat else { return };
        self.asm.sub(false, count, heat(span));
        let may_leave = self.options.osr && self.stack.len() <= MAX_OSR_OPERANDS;
        let body = self.asm.label();
        let report = self.cold(|this| {
            this.asm.add(false, count, LOAN);
            this.load_slot(SCRATCH);
            this.asm.sub(false, Address::field(SCRATCH, BUDGET), LOAN);
            this.asm.jump_if(!Cond::SIGN, body);
            this.preserving(|this| {
                this.asm.copy(HELPER_ARGS[0], SCRATCH);
                this.asm.load_imm(
                    HELPER_ARGS[1],
                    if may_leave { this.position.into() } else { 0 },
                );
                this.call_helper(Helper::Hot);
                this.load_slot(HELPER_ARGS[1]);
                this.start_counting(HELPER_ARGS[1]);
            });
            if !may_leave {
                return this.asm.jump(body);
            }
            this.asm.test(true, SCRATCH);
            this.asm.jump_if(Cond::EQ, body);
            this.store_locals(this.regs.residents.dirty & RegSet::PRESERVED);
            if !this.stack.is_empty() {
                this.load_osr_values();
            }
            for height in 0..this.stack.len() {
                this.store_keeping_scratch(
                    osr_value(usize::from(this.locals.count()) + height),
                    this.stack[height],
                );
            }
            let exit = *this.osr.exit.get_or_insert_with(|| this.asm.label());
            this.asm.jump(exit);
        });
        self.asm.jump_if(Cond::SIGN, report);
        self.asm.bind(body);
    }

    fn load_osr_values(&mut self) {
        self.load_store(OSR_VALUES);
        self.asm.load(
            8,
            OSR_VALUES,
            Address::field(OSR_VALUES, offset_of!(Store, osr.values)),
        );
    }

    fn store_keeping_scratch(&mut self, to: Address, value: Value) {
        let via = if value.ty().is_vector() {
            REGS.vector_scratch
        } else {
            HELPER_ARGS[1]
        };
        self.load(via, value);
        self.asm.store(value.ty().bytes(), to, via);
    }

    /// Emits the part of leaving that all loops share: it hands over the locals, and goes to the entry
    /// in the scratch register.
    pub fn emit_osr_exit(&mut self) {
        let Some(exit) = self.osr.exit else {
            return;
        };
        self.cold(|this| {
            this.asm.bind(exit);
            this.pass_depth(Call::Tail, [OSR_VALUES, HELPER_ARGS[1]]);
            this.load_osr_values();
            for index in 0..this.locals.count() {
                // A local without a home is dead at every loop's head, but may be taken for a root.
                let loc = match this.locals[this.scan.shared(index)].existing_home() {
                    Some(home) => Loc::Mem(home),
                    None if this.locals[index].ty == Ty::REF => Loc::Const(0),
                    _ => continue,
                };
                this.store_keeping_scratch(
                    osr_value(index.into()),
                    Value::new(this.locals[index].ty, loc),
                );
            }
            this.load_instance(REGS.instance);
            this.leave_for_scratch();
        });
    }

    /// Gives the loop whose head has just been reached an entry, if it is the one that needs it.
    pub fn offer_loop_entry(&mut self, head: Label) {
        if self.osr.at_loop == Some(self.position) {
            self.osr.entry = Some(self.cold(|this| this.emit_osr_entry(head)));
        }
    }

    /// Emits what follows the prologue of that entry.
    fn emit_osr_entry(&mut self, head: Label) {
        self.charge_depth();
        self.load_slot(SCRATCH);
        self.start_counting(SCRATCH);
        self.load_memory();
        let live = self.scan.scopes[self.next.scope as usize - 1].future.live;
        let own = self.info.facts(self.func).num_locals as u16;
        // A shared or an inlined reference may be a root here, and have no value in the lower tier.
        let references = (0..self.locals.count()).filter(|&it| self.locals[it].ty == Ty::REF);
        let nulls = references.filter(|_| self.guide.is_following());
        let mut values: Vec<_> = nulls.map(|local| (local, Loc::Const(0))).collect();
        let sources = (0..own).filter(|&local| self.scan.occupies(local, self.next.access));
        values.extend(sources.map(|it| (self.scan.shared(it), Loc::Mem(osr_value(it.into())))));
        for (local, loc) in values {
            if self.locals[local].usage.is_accessed && self.locals[local].is_in(live) {
                let home = self.home(local);
                self.store(home, Value::new(self.locals[local].ty, loc));
            }
        }
        for height in 0..self.stack.len() {
            let (slot, loc) = (
                self.slot(height),
                Loc::Mem(osr_value(usize::from(own) + height)),
            );
            self.store(slot, Value::new(self.stack[height].ty(), loc));
        }
        for reg in self.regs.residents.held.iter() {
            self.load_local(reg, self.regs.residents.local(reg));
        }
        self.asm.jump(head);
    }
}
