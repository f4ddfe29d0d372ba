//! `try_table`, and throwing.
//!
//! An exception arrives at a landing pad with no register restored, so a call inside a `try_table`
//! first brings every local's home up to date.

use std::mem::offset_of;

use breakeven_module::Catch;
use breakeven_runtime::gc::FIRST_FIELD;
use breakeven_runtime::helpers::Helper;
use breakeven_runtime::{Instance, Store, Trap};

use super::Kind;
use crate::codegen::Codegen;
use crate::codegen::runtime::HELPER_ARGS;
use crate::codegen::value::{Loc, Ty, Value};
use crate::target::*;

/// Where a landing pad keeps the exception, the store and the heap's address. The first is also where the
/// helper that throws takes its argument.
const EXCEPTION: Reg = HELPER_ARGS[0];
const STORE: Reg = HELPER_ARGS[1];
const HEAP: Reg = HELPER_ARGS[2];

impl Codegen<'_> {
    pub fn enter_try(&mut self) {
        let (ty, clauses) = (self.reader.block_type(), self.reader.offset());
        (0..self.reader.u32()).for_each(|_| _ = self.reader.catch());
        self.next.scope += 1;
        self.open(
            Kind::Try {
                clauses,
                outer: self.control.handler,
                pad: None,
            },
            ty,
        );
        self.control.handler = Some(self.control.blocks.len() - 1);
    }

    /// The landing pad of the innermost `try_table`, which is emitted only if this is called.
    #[inline]
    pub fn use_landing_pad(&mut self) -> Option<Label> {
        match &mut self.control.blocks[self.control.handler?].kind {
            Kind::Try { pad, .. } => Some(*pad.get_or_insert_with(|| self.asm.label())),
            _ => unreachable!("a handler is a `try_table`"),
        }
    }

    /// [`prepare_call`](Self::prepare_call), for a call that may throw.
    #[inline]
    pub fn prepare_throwing_call(&mut self, count: usize) {
        if self.control.handler.is_some() {
            self.write_back(RegSet::PRESERVED);
        }
        self.prepare_call(count);
    }

    pub fn throw(&mut self) {
        let tag = self.reader.u32();
        let (shape, payload) = (
            self.module.tag_shape(tag),
            self.info.registry.func_type(self.info.tags[tag as usize]),
        );
        let exception = self.allocate_fixed(shape, None);
        self.pop_fields(&shape.fields[1..][..payload.params().len()]);
        let identity = self.temp(Ty::I32);
        self.load_tag(identity, tag);
        self.asm
            .store(4, Address::at(SCRATCH, FIRST_FIELD as i32), identity);
        self.push_reg(Ty::REF, exception);
        self.throw_ref();
    }

    fn load_tag(&mut self, to: Reg, tag: u32) {
        let instance = self.instance(to);
        self.asm
            .load(4, to, Address::field(instance, self.module.layout.tag(tag)));
    }

    pub fn throw_ref(&mut self) {
        self.pay_fuel();
        self.prepare_throwing_call(1);
        let exception = self.pop();
        self.load(EXCEPTION, exception);
        self.trap_if_null(EXCEPTION, Trap::NullExceptionReference);
        self.throw_loaded();
        self.skip_dead_code();
    }

    fn throw_loaded(&mut self) {
        self.aim_at_helper(Helper::Throw);
        let landing_pad = self.use_landing_pad();
        self.emit_call(landing_pad, |asm| asm.call(SCRATCH));
    }

    /// Emits the landing pad of the `try_table` that has just been closed, above a height of the stack.
    pub(super) fn landing_pad(&mut self, pad: Label, clauses: u32, height: usize) {
        self.truncate(height);
        self.forget_all();
        self.set_live(0);
        self.control.is_reachable = false;
        self.meter.reset();
        let pending = Address::field(STORE, offset_of!(Store, exception));
        self.cold(|this| {
            this.asm.bind(pad);
            this.reload_fixed();
            this.load_store(STORE);
            this.asm.load(4, EXCEPTION, pending);
            this.load_from_instance(HEAP, offset_of!(Instance, heap_base));
            let mut reader = this.reader.at(clauses);
            for _ in 0..reader.u32() {
                if this.check_size().is_err() {
                    break;
                }
                let (clause, next) = (reader.catch(), this.asm.label());
                if let Some(tag) = clause.tag {
                    this.load_tag(SCRATCH, tag);
                    this.asm.compare(
                        false,
                        SCRATCH,
                        Address::indexed(HEAP, EXCEPTION, 0, FIRST_FIELD as i32),
                    );
                    this.asm.jump_if(Cond::NE, next);
                }
                this.asm.store_imm(4, pending, 0);
                this.catch(clause);
                this.truncate(height);
                this.asm.bind(next);
            }
            match this.use_landing_pad() {
                Some(outer) => this.asm.jump(outer),
                None => {
                    this.asm.store_imm(4, pending, 0);
                    this.throw_loaded();
                    this.asm.note(Event::Stop(0));
                }
            }
        });
    }

    /// Takes a clause's branch, in a landing pad.
    fn catch(&mut self, clause: Catch) {
        if let Some(tag) = clause.tag {
            let payload = self
                .info
                .registry
                .func_type(self.info.tags[tag as usize])
                .params();
            for (&ty, field) in payload.iter().zip(&self.module.tag_shape(tag).fields[1..]) {
                let ty = self.ty(ty);
                let slot = self.push_slot(ty);
                self.store(
                    slot,
                    Value::new(
                        ty,
                        Loc::Mem(Address::indexed(HEAP, EXCEPTION, 0, field.offset as i32)),
                    ),
                );
            }
        }
        if clause.with_ref {
            self.push_reg(Ty::REF, EXCEPTION);
        }
        self.branch(clause.label);
    }
}
