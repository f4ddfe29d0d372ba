//! Calls and tail calls.

use std::mem::offset_of;

use breakeven_module::{FuncType, TypeId};
use breakeven_runtime::abi::Locator;
use breakeven_runtime::code::Symbol;
use breakeven_runtime::helpers::Helper;
use breakeven_runtime::{FuncRecord, Instance, Slot, Store, Trap, View};

use super::Codegen;
use super::frame::{argument_reg, overflow, result_reg};
use super::value::{Loc, Value};
use crate::x64::*;

/// Whether a call comes back.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Call {
    Nested,
    Tail,
}

impl Codegen<'_> {
    pub(super) fn call(&mut self, kind: Call) {
        let func = self.reader.u32();
        let ty = self.info.func_type(func);
        self.pass_arguments(ty, kind, None);
        if func < self.info.imported.funcs {
            return self.call_record(Rm::field(R15, self.module.layout.import(func)), ty, kind);
        }
        if kind == Call::Tail {
            self.leave_for_func(func);
            return self.skip_dead_code();
        }
        let landing_pad = self.use_landing_pad();
        self.emit_call(landing_pad, |asm| asm.call_func(func));
        self.come_back(ty, self.module.may_switch_instance(func));
    }

    pub(super) fn call_indirect(&mut self, kind: Call) {
        let (index, table) = (
            self.reader.u32(),
            self.module.layout.table(self.reader.u32()),
        );
        let id = self.info.types[index as usize];
        let ty = self.info.registry.func_type(id);
        self.pass_arguments(ty, kind, Some(R10));
        let undefined = self.asm.trap_label(self.position, Trap::UndefinedElement);
        self.copy_index_below(R10, undefined, |asm| {
            asm.alu(Alu::Cmp, true, R10, Rm::field(R15, table + View::LEN))
        });
        self.asm.mov(true, R10, Rm::field(R15, table + View::BASE));
        self.asm.mov(false, R10, Rm::indexed(R10, RAX, 2, 0));
        self.find_record();
        self.asm.cmp_type(
            Rm::field(R10, offset_of!(FuncRecord, ty)),
            Symbol::Type(index),
        );
        self.rarely(Cond::NE, |this| this.check_callee(id, ty));
        self.call_record(Rm::at(R10, 0), ty, kind);
    }

    pub(super) fn call_ref(&mut self, kind: Call) {
        let ty = self.info.registry.func_type(self.reader.type_id());
        self.pass_arguments(ty, kind, Some(R10));
        self.trap_if_null(R10, Trap::NullFunctionReference);
        self.find_record();
        self.call_record(Rm::at(R10, 0), ty, kind);
    }

    /// Turns the reference in `r10` into its record's address.
    fn find_record(&mut self) {
        self.asm.alu(
            Alu::Add,
            true,
            R10,
            Rm::field(R15, offset_of!(Instance, records)),
        );
    }

    /// Decides an indirect call whose callee's record, at `r10`, does not have exactly the expected type.
    fn check_callee(&mut self, id: TypeId, ty: &FuncType) {
        let reference = Rm::field(R10, offset_of!(FuncRecord, reference));
        if self.info.registry.get(id).is_final {
            self.asm.alu_imm(Alu::Cmp, false, reference, 0);
            self.trap_if(Cond::EQ, Trap::IndirectCallToNull);
            return self.asm.trap(self.position, Trap::BadSignature);
        }
        let mut locator = Locator::params();
        let arguments = ty
            .params()
            .iter()
            .filter_map(|&ty| argument_reg(locator.next(ty)));
        self.pushing(
            arguments.fold(R10.set(), |set, reg| set | reg.set()),
            |this| {
                this.asm.mov(false, RDX, reference);
                this.asm.mov_symbol(RCX, Symbol::type_id(this.module, id));
                this.enter_helper(Helper::CheckCallee);
            },
        );
    }

    /// Pops the arguments, and perhaps the callee, into place, and sees that this instance is in `r15`.
    fn pass_arguments(&mut self, ty: &FuncType, kind: Call, callee: Option<Reg>) {
        let count = ty.params().len() + usize::from(callee.is_some());
        self.pay_fuel();
        if kind == Call::Nested {
            self.prepare_throwing_call(count);
        }
        self.pass(ty.params().len(), Locator::params(), argument_reg, callee);
        self.truncate(self.stack.len() - count);
        self.load_instance(R15);
    }

    /// Calls the function that a record describes, which may be another instance's or the host's.
    fn call_record(&mut self, record: Rm, ty: &FuncType, kind: Call) {
        let field = |offset| record.plus(offset as i32);
        self.asm
            .mov(true, RAX, Rm::field(R15, offset_of!(Instance, store)));
        self.asm
            .store(8, Rm::field(RAX, offset_of!(Store, caller)), R15);
        self.asm.mov(true, R11, field(offset_of!(FuncRecord, slot)));
        self.asm
            .mov(true, R15, field(offset_of!(FuncRecord, instance)));
        self.asm
            .store(8, Rm::field(RAX, offset_of!(Store, callee.slot)), R11);
        let entry = Rm::field(R11, Slot::ENTRY);
        if kind == Call::Tail {
            self.asm.mov(true, RAX, entry);
            self.leave_for_rax();
            return self.skip_dead_code();
        }
        let landing_pad = self.use_landing_pad();
        self.emit_call(landing_pad, |asm| asm.call(entry));
        self.come_back(ty, true);
    }

    /// Carries on after a call, which may have left another instance in `r15`.
    fn come_back(&mut self, ty: &FuncType, may_have_switched: bool) {
        if may_have_switched {
            self.reload_fixed();
        } else {
            self.load_memory_by(R15);
        }
        self.regs.locked = RegSet::EMPTY;
        match *ty.results() {
            [] => {}
            [result] => match self.ty(result) {
                ty if ty.is_vector() => self.push_reg(ty, XMM0),
                ty => self.push_rax(ty),
            },
            _ => self.receive_results(ty),
        }
    }

    /// Pushes several results.
    fn receive_results(&mut self, ty: &FuncType) {
        let (mut locator, mut has_store) = (Locator::results(), false);
        // No call preserves the registers named here, so they are free.
        self.asm.copy(RSI, RAX);
        for &result in ty.results() {
            let (ty, index) = (self.ty(result), locator.next(result));
            match result_reg(index) {
                Some(XMM0) => self.push_reg(ty, XMM0),
                Some(from) => {
                    let reg = if from == RAX { RSI } else { from };
                    if !ty.is_wide() {
                        self.asm.mov(false, reg, reg);
                    }
                    self.push_reg(ty, reg);
                }
                None => {
                    if !std::mem::replace(&mut has_store, true) {
                        self.load_store(RAX);
                    }
                    let (via, slot) =
                        (if ty.is_vector() { XMM15 } else { RDX }, self.push_slot(ty));
                    self.load(via, Value::new(ty, Loc::Mem(overflow(index))));
                    self.asm.store(ty.bytes(), slot, via);
                }
            }
        }
    }
}
