//! Calls and tail calls.

use std::mem::offset_of;

use breakeven_module::{FuncType, TypeId};
use breakeven_runtime::abi::Locator;
use breakeven_runtime::{FuncRecord, Instance, Slot, Store, Trap, View, helpers};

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
            self.aim_at_record(Rm::field(RDI, self.module.layout.import(func)));
        } else {
            self.asm
                .mov_imm(RSI, std::ptr::from_ref(self.module.slot(func)) as u64);
        }
        self.enter_slot(ty, kind);
    }

    pub(super) fn call_indirect(&mut self, kind: Call) {
        let (id, table) = (
            self.reader.type_id(),
            self.module.layout.table(self.reader.u32()),
        );
        let ty = self.info.registry.func_type(id);
        self.pass_arguments(ty, kind, Some(RSI));
        let undefined = self.asm.trap_label(self.position, Trap::UndefinedElement);
        self.copy_index_below(RSI, undefined, |asm| {
            asm.alu(Alu::Cmp, true, RSI, Rm::field(RDI, table + View::LEN))
        });
        self.asm.mov(true, RSI, Rm::field(RDI, table + View::BASE));
        self.asm.mov(false, RSI, Rm::indexed(RSI, RAX, 2, 0));
        self.find_record();
        self.asm.alu_imm(
            Alu::Cmp,
            false,
            Rm::field(RSI, offset_of!(FuncRecord, ty)),
            id.0 as i32,
        );
        self.rarely(Cond::NE, |this| this.check_callee(id, ty));
        self.aim_at_record(Rm::at(RSI, 0));
        self.enter_slot(ty, kind);
    }

    pub(super) fn call_ref(&mut self, kind: Call) {
        let ty = self.info.registry.func_type(self.reader.type_id());
        self.pass_arguments(ty, kind, Some(RSI));
        self.trap_if_null(RSI, Trap::NullFunctionReference);
        self.find_record();
        self.aim_at_record(Rm::at(RSI, 0));
        self.enter_slot(ty, kind);
    }

    /// Turns the reference in `rsi` into its record's address.
    fn find_record(&mut self) {
        self.asm.alu(
            Alu::Add,
            true,
            RSI,
            Rm::field(RDI, offset_of!(Instance, records)),
        );
    }

    /// Decides an indirect call whose callee's record, at `rsi`, does not have exactly the expected type.
    fn check_callee(&mut self, id: TypeId, ty: &FuncType) {
        if self.info.registry.get(id).is_final {
            self.asm.alu_imm(
                Alu::Cmp,
                false,
                Rm::field(RSI, offset_of!(FuncRecord, reference)),
                0,
            );
            self.trap_if(Cond::EQ, Trap::IndirectCallToNull);
            return self.asm.trap(self.position, Trap::BadSignature);
        }
        let mut locator = Locator::params();
        let arguments = ty
            .params()
            .iter()
            .filter_map(|&ty| argument_reg(locator.next(ty)));
        self.pushing(
            arguments.fold(RDI.set() | RSI.set(), |set, reg| set | reg.set()),
            |this| {
                this.asm.mov(
                    false,
                    RDX,
                    Rm::field(RSI, offset_of!(FuncRecord, reference)),
                );
                this.asm.mov_imm(RCX, id.0.into());
                this.enter_helper(helpers::check_callee as *const ());
            },
        );
    }

    /// Pops the arguments, and perhaps the callee, into place, and puts this instance in `rdi`.
    fn pass_arguments(&mut self, ty: &FuncType, kind: Call, callee: Option<Reg>) {
        let count = ty.params().len() + usize::from(callee.is_some());
        self.pay_fuel();
        if kind == Call::Nested {
            self.prepare_throwing_call(count);
        }
        self.pass(ty.params().len(), Locator::params(), argument_reg, callee);
        self.truncate(self.stack.len() - count);
        self.load_instance(RDI);
    }

    /// Replaces this instance, in `rdi`, by a record's, and puts the record's slot in `rsi`.
    fn aim_at_record(&mut self, record: Rm) {
        self.asm
            .mov(true, RAX, Rm::field(RDI, offset_of!(Instance, store)));
        self.asm
            .store(8, Rm::field(RAX, offset_of!(Store, caller)), RDI);
        let mut fields = [
            (RSI, offset_of!(FuncRecord, slot)),
            (RDI, offset_of!(FuncRecord, instance)),
        ];
        if record.regs().has(RSI) {
            fields.reverse();
        }
        for (reg, offset) in fields {
            self.asm.mov(true, reg, record.plus(offset as i32));
        }
    }

    /// Goes to the code of the slot in `rsi`.
    fn enter_slot(&mut self, ty: &FuncType, kind: Call) {
        let entry = Rm::field(RSI, Slot::ENTRY);
        if kind == Call::Tail {
            self.asm.mov(true, RAX, entry);
            self.leave_for_rax();
            return self.skip_dead_code();
        }
        let landing_pad = self.use_landing_pad();
        self.emit_call(entry, landing_pad);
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
        // No call preserves these two, so they are free.
        self.asm.copy(RCX, RAX);
        self.load_store(RAX);
        let mut locator = Locator::results();
        for &result in ty.results() {
            let (ty, index) = (self.ty(result), locator.next(result));
            match result_reg(index) {
                Some(XMM0) => self.push_reg(ty, XMM0),
                Some(_) => {
                    self.asm.mov(ty.is_wide(), RCX, RCX);
                    self.push_reg(ty, RCX);
                }
                None => {
                    let (via, slot) =
                        (if ty.is_vector() { XMM15 } else { RDX }, self.push_slot(ty));
                    self.load(via, Value::new(ty, Loc::Mem(overflow(index))));
                    self.asm.store(ty.bytes(), slot, via);
                }
            }
        }
    }
}
