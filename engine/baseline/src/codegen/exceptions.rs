//! `try_table`, and throwing.
//!
//! An exception arrives at a landing pad with no register restored, so a call inside a `try_table`
//! first brings every local's home up to date.

use std::mem::offset_of;

use breakeven_module::Catch;
use breakeven_runtime::gc::FIRST_FIELD;
use breakeven_runtime::helpers::Helper;
use breakeven_runtime::{Instance, Store, Trap};

use super::Codegen;
use super::control::Kind;

use super::value::{Loc, Ty, Value};
use crate::x64::*;

impl Codegen<'_> {
    pub(super) fn enter_try(&mut self) {
        let (ty, clauses) = (self.reader.block_type(), self.reader.offset());
        (0..self.reader.u32()).for_each(|_| _ = self.reader.catch());
        self.scope += 1;
        self.open(
            Kind::Try {
                clauses,
                outer: self.handler,
                pad: None,
            },
            ty,
        );
        self.handler = Some(self.blocks.len() - 1);
    }

    /// The landing pad of the innermost `try_table`, which is emitted only if this is called.
    #[inline]
    pub(super) fn use_landing_pad(&mut self) -> Option<Label> {
        match &mut self.blocks[self.handler?].kind {
            Kind::Try { pad, .. } => Some(*pad.get_or_insert_with(|| self.asm.label())),
            _ => unreachable!("a handler is a `try_table`"),
        }
    }

    /// [`prepare_call`](Self::prepare_call), for a call that may throw.
    #[inline]
    pub(super) fn prepare_throwing_call(&mut self, count: usize) {
        if self.handler.is_some() {
            self.write_back(RegSet::PRESERVED);
        }
        self.prepare_call(count);
    }

    pub(super) fn throw(&mut self) {
        let tag = self.reader.u32();
        let (shape, payload) = (
            self.module.tag_shape(tag),
            self.info.registry.func_type(self.info.tags[tag as usize]),
        );
        let exception = self.allocate_fixed(shape, None);
        self.pop_fields(&shape.fields[1..][..payload.params().len()]);
        let identity = self.temp(Ty::I32);
        self.load_tag(identity, tag);
        self.asm.store(4, Rm::at(RAX, FIRST_FIELD as i32), identity);
        self.push_reg(Ty::REF, exception);
        self.throw_ref();
    }

    fn load_tag(&mut self, to: Reg, tag: u32) {
        let instance = self.instance(to);
        self.asm
            .mov(false, to, Rm::field(instance, self.module.layout.tag(tag)));
    }

    pub(super) fn throw_ref(&mut self) {
        self.pay_fuel();
        self.prepare_throwing_call(1);
        let exception = self.pop();
        self.load(RDX, exception);
        self.trap_if_null(RDX, Trap::NullExceptionReference);
        self.throw_rdx();
        self.skip_dead_code();
    }

    fn throw_rdx(&mut self) {
        self.load_instance(RDI);
        self.aim_at_helper(Helper::Throw);
        let landing_pad = self.use_landing_pad();
        self.emit_call(landing_pad, |asm| asm.call(RAX));
    }

    /// Emits the landing pad of the `try_table` that has just been closed, above a height of the stack.
    pub(super) fn landing_pad(&mut self, pad: Label, clauses: u32, height: usize) {
        self.truncate(height);
        self.forget_all();
        (self.is_reachable, self.unpaid) = (false, 0);
        let pending = Rm::field(RCX, offset_of!(Store, exception));
        self.cold(|this| {
            this.asm.bind(pad);
            this.reload_fixed();
            this.load_store(RCX);
            this.asm.mov(false, RDX, pending);
            this.load_from_instance(R8, offset_of!(Instance, heap_base));
            let mut reader = this.info.reader(clauses);
            for _ in 0..reader.u32() {
                if this.check_size().is_err() {
                    break;
                }
                let (clause, next) = (reader.catch(), this.asm.label());
                if let Some(tag) = clause.tag {
                    this.load_tag(RAX, tag);
                    this.asm.alu(
                        Alu::Cmp,
                        false,
                        RAX,
                        Rm::indexed(R8, RDX, 0, FIRST_FIELD as i32),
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
                    this.throw_rdx();
                }
            }
        });
    }

    /// Takes a clause's branch, given the exception in `rdx` and the heap's address in `r8`.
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
                    Value::new(ty, Loc::Mem(Rm::indexed(R8, RDX, 0, field.offset as i32))),
                );
            }
        }
        if clause.with_ref {
            self.push_reg(Ty::REF, RDX);
        }
        self.branch(clause.label);
    }
}
