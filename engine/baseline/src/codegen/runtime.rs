//! Calls into the runtime, and keeping registers across them.

use std::mem::offset_of;

use breakeven_module::Op;
use breakeven_runtime::Store;
use breakeven_runtime::code::{NO_LINK, Symbol};
use breakeven_runtime::helpers::Helper;

use super::Codegen;
use super::frame::in_store;
use super::value::{Loc, Ty};
use crate::target::*;

/// The registers for a helper's own arguments, which follow the instance and the helper.
pub const HELPER_ARGS: [Reg; 3] = [REGS.args[2], REGS.args[3], REGS.args[4]];

/// Where the runtime finds an operand of what it performs, given the store in the scratch register.
pub fn performed_operand(index: usize) -> Address {
    in_store(offset_of!(Store, operands) + 8 * index)
}

impl Codegen<'_> {
    /// The registers whose contents a call destroys, or leaves stale by moving objects.
    #[inline]
    pub fn clobbered(&self) -> RegSet {
        let mut clobbered = self.regs.usable - RegSet::PRESERVED;
        if self.facts.flags.has_traced_refs() {
            let residents = &self.regs.residents;
            for reg in (residents.held & RegSet::PRESERVED).iter() {
                if self.locals[residents.local(reg)].ty == Ty::REF {
                    clobbered |= reg.set();
                }
            }
            let operands = self.stack.unsettled().iter();
            for value in operands.filter(|value| value.ty() == Ty::REF) {
                clobbered |= value.regs() & self.regs.usable;
            }
        }
        clobbered
    }

    /// Moves to the frame whatever a call would destroy, except for the top `count` operands.
    #[inline]
    pub fn prepare_call(&mut self, count: usize) {
        let clobbered = self.clobbered();
        self.send_home(clobbered);
        self.spill_where(self.stack.len() - count, |value| {
            clobbered.has(value.holder())
        });
    }

    /// Emits a call, with its site, and its safepoint if it has roots or a handler.
    #[inline]
    pub fn emit_call(&mut self, landing_pad: Option<Label>, call: impl FnOnce(&mut Assembler)) {
        self.asm.site(self.position, None);
        call(&mut self.asm);
        let roots = if self.facts.flags.has_traced_refs() {
            self.frame_roots()
        } else {
            NO_LINK
        };
        if roots != NO_LINK || landing_pad.is_some() {
            self.asm.safepoint(roots, landing_pad);
        }
    }

    /// Loads the arguments of the stub that calls a helper, and puts its address in the scratch register.
    pub fn aim_at_helper(&mut self, helper: Helper) {
        self.load_instance(REGS.args[0]);
        self.asm.load_symbol(REGS.args[1], Symbol::Helper(helper));
        self.asm.load_symbol(SCRATCH, Symbol::HelperStub);
    }

    /// Calls a helper that neither collects nor throws, given its arguments.
    pub fn enter_helper(&mut self, helper: Helper) {
        self.aim_at_helper(helper);
        self.asm.site(self.position, None);
        self.asm.call(SCRATCH);
    }

    /// Calls a helper that does not throw, given its arguments. Its result is left in the scratch register.
    pub fn call_helper(&mut self, helper: Helper) {
        self.aim_at_helper(helper);
        self.emit_call(None, |asm| asm.call(SCRATCH));
        self.asm.copy(SCRATCH, REGS.results[0]);
        self.reload_memory();
    }

    /// Emits `call` with some registers kept below the frame meanwhile.
    pub fn pushing(&mut self, regs: RegSet, call: impl FnOnce(&mut Self)) {
        let places = || {
            regs.iter()
                .zip(0..)
                .map(|(reg, at)| (reg, Address::at(REGS.stack, 16 * at)))
        };
        let bytes = |reg: Reg| if reg.is_vector() { 16 } else { 8 };
        self.asm.sub(true, REGS.stack, 16 * regs.len() as i32);
        places().for_each(|(reg, place)| self.asm.store(bytes(reg), place, reg));
        call(self);
        places().for_each(|(reg, place)| self.asm.load(bytes(reg), reg, place));
        self.asm.add(true, REGS.stack, 16 * regs.len() as i32);
    }

    /// Emits `call` so that every local and operand ends where it was, for a path that rejoins the code.
    /// Registers that are only locked are lost, and the scratch register is left alone.
    pub fn preserving(&mut self, call: impl FnOnce(&mut Self)) {
        let clobbered = self.clobbered();
        let operands = |this: &mut Self, transfer: fn(&mut Assembler, u32, Address, Reg)| {
            for height in this.stack.unsettled_heights() {
                if let (ty, Loc::Reg(reg)) = (this.stack[height].ty(), this.stack[height].loc())
                    && clobbered.has(reg)
                {
                    let slot = this.slot(height);
                    transfer(&mut this.asm, ty.bytes(), slot, reg);
                }
            }
        };
        self.store_locals(self.regs.residents.dirty & clobbered);
        operands(self, Assembler::store);
        call(self);
        operands(self, |asm, bytes, slot, reg| asm.load(bytes, reg, slot));
        for reg in (self.regs.residents.held & clobbered).iter() {
            self.load_local(reg, self.regs.residents.local(reg));
        }
    }

    /// Has the runtime execute the current opcode, whose immediates have been read.
    pub fn perform(&mut self, op: Op, immediates: [u64; 2], result: Option<Ty>) {
        let count = op.info().params.len();
        self.pay_fuel();
        self.prepare_call(count);
        self.load_store(SCRATCH);
        for index in (0..count).rev() {
            let value = self.pop_storable();
            if value.ty() == Ty::V128 {
                let vector = self.in_reg_or(value, REGS.vector_scratch);
                self.pass_to_runtime(index, Ty::V128, vector);
            } else {
                self.store_low(8, performed_operand(index), value);
            }
        }
        self.call_perform(op, immediates);
        if let Some(ty) = result {
            self.push_copy(ty, SCRATCH);
        }
    }

    /// The call of [`Self::perform`], once the operands are in place.
    pub fn call_perform(&mut self, op: Op, immediates: [u64; 2]) {
        let arguments = [op as u64, immediates[0], immediates[1]];
        for (reg, argument) in HELPER_ARGS.into_iter().zip(arguments) {
            self.asm.load_imm(reg, argument);
        }
        self.call_helper(Helper::Perform);
    }
}
