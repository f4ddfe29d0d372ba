//! Calls into the runtime, and keeping registers across them.

use std::mem::offset_of;

use breakeven_module::Op;
use breakeven_runtime::Store;
use breakeven_runtime::code::{NO_LINK, Symbol};
use breakeven_runtime::helpers::Helper;

use super::Codegen;
use super::value::{Loc, Ty};
use crate::x64::*;

/// Where the runtime finds an operand of what it performs, given the store in `rax`.
pub fn performed_operand(index: usize) -> Rm {
    Rm::field(RAX, offset_of!(Store, operands) + 8 * index)
}

impl Codegen<'_> {
    /// The registers whose contents a call destroys, or leaves stale by moving objects.
    #[inline]
    pub(super) fn clobbered(&self) -> RegSet {
        let mut clobbered = self.regs.usable - RegSet::PRESERVED;
        if self.facts.flags.has_traced_refs() {
            let residents = &self.regs.residents;
            for reg in (residents.held & RegSet::PRESERVED).iter() {
                if self.locals[usize::from(residents.local(reg))].ty == Ty::REF {
                    clobbered |= reg.set();
                }
            }
            for value in self.stack[self.settled..]
                .iter()
                .filter(|value| value.ty() == Ty::REF)
            {
                clobbered |= value.regs() & self.regs.usable;
            }
        }
        clobbered
    }

    /// Moves to the frame whatever a call would destroy, except for the top `count` operands.
    #[inline]
    pub(super) fn prepare_call(&mut self, count: usize) {
        let clobbered = self.clobbered();
        self.send_home(clobbered);
        self.spill_where(self.stack.len() - count, |value| {
            clobbered.has(value.holder())
        });
    }

    /// Emits a call, with its site, and its safepoint if it has roots or a handler.
    #[inline]
    pub(super) fn emit_call(
        &mut self,
        landing_pad: Option<Label>,
        call: impl FnOnce(&mut Assembler),
    ) {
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

    /// Loads the operands of the stub that calls a helper: `rsi` and its own address, in `rax`.
    pub(super) fn aim_at_helper(&mut self, helper: Helper) {
        self.asm.mov_symbol(RSI, Symbol::Helper(helper));
        self.asm.mov_symbol(RAX, Symbol::HelperStub);
    }

    /// Calls a helper that neither collects nor throws, given its arguments.
    pub(super) fn enter_helper(&mut self, helper: Helper) {
        self.load_instance(RDI);
        self.aim_at_helper(helper);
        self.asm.site(self.position, None);
        self.asm.call(RAX);
    }

    /// Calls a helper that does not throw, whose arguments are in `rdx`, `rcx` and `r8`.
    pub(super) fn call_helper(&mut self, helper: Helper) {
        self.load_instance(RDI);
        self.aim_at_helper(helper);
        self.emit_call(None, |asm| asm.call(RAX));
        self.load_memory();
    }

    /// Emits `call` with some registers kept below the frame meanwhile.
    pub(super) fn pushing(&mut self, regs: RegSet, call: impl FnOnce(&mut Self)) {
        let places = || {
            regs.iter()
                .zip(0..)
                .map(|(reg, at)| (reg, Rm::at(RSP, 16 * at)))
        };
        let bytes = |reg: Reg| if reg.is_vector() { 16 } else { 8 };
        self.asm
            .alu_imm(Alu::Sub, true, RSP, 16 * regs.len() as i32);
        places().for_each(|(reg, place)| self.asm.store(bytes(reg), place, reg));
        call(self);
        places().for_each(|(reg, place)| self.asm.load(bytes(reg), reg, place));
        self.asm
            .alu_imm(Alu::Add, true, RSP, 16 * regs.len() as i32);
    }

    /// Emits `call` so that every local and operand ends where it was, for a path that rejoins the code.
    /// Registers that are only locked are lost, and `rax` is left alone.
    pub(super) fn preserving(&mut self, call: impl FnOnce(&mut Self)) {
        let clobbered = self.clobbered();
        let operands = |this: &mut Self, transfer: fn(&mut Assembler, u32, Rm, Reg)| {
            for height in this.settled..this.stack.len() {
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
    pub(super) fn perform(&mut self, op: Op, immediates: [u64; 2], result: Option<Ty>) {
        let count = op.info().params.len();
        self.pay_fuel();
        self.prepare_call(count);
        self.load_store(RAX);
        for index in (0..count).rev() {
            let value = self.pop_storable();
            if value.ty() == Ty::V128 {
                let vector = self.in_reg_or(value, XMM15);
                self.asm.store(8, performed_operand(index), vector);
                self.asm
                    .vex2_imm(op::PEXTRD.w(), vector, performed_operand(4), 1);
            } else {
                // The runtime reads all eight bytes, and would stall on a narrower store.
                self.store_low(8, performed_operand(index), value);
            }
        }
        self.call_perform(op, immediates);
        if let Some(ty) = result {
            self.push_rax(ty);
        }
    }

    /// The call of [`Self::perform`], once the operands are in place.
    pub(super) fn call_perform(&mut self, op: Op, immediates: [u64; 2]) {
        for (reg, argument) in [(RDX, op as u64), (RCX, immediates[0]), (R8, immediates[1])] {
            self.asm.mov_imm(reg, argument);
        }
        self.call_helper(Helper::Perform);
    }
}
