//! Calls through tables and references.
//!
//! Where only a few small functions of the module can be the callee, the reference is compared with
//! each, and their bodies are inlined. A call of any other follows.

use std::mem::offset_of;

use breakeven_module::TypeId;
use breakeven_runtime::helpers::Helper;
use breakeven_runtime::{FuncRecord, Instance, Trap};
use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{InstBuilder, Value};

use super::Translator;
use super::ir::BETWEEN_CALLS;

impl Translator<'_> {
    pub(super) fn call_indirect(&mut self, is_tail: bool) {
        let (ty, table, index) = (self.reader.type_id(), self.reader.u32(), self.pop());
        let element = self.table_element(table, index, Trap::UndefinedElement);
        let reference = self.cursor.ins().load(I32, self.places.heap, element, 0);
        self.call_reference(reference, ty, is_tail, |this, record| {
            let (actual, expected) = (this.type_in(record), this.type_id(ty));
            let differs = this.ins().icmp(IntCC::NotEqual, actual, expected);
            this.rarely(differs, |this| {
                if this.info.registry.get(ty).is_final {
                    this.trap_unless(reference, Trap::IndirectCallToNull);
                    this.trap(Trap::BadSignature);
                } else {
                    let expected = this.type_id(ty);
                    this.call_helper(Helper::CheckCallee, &[reference, expected], &[]);
                }
            });
        });
    }

    pub(super) fn call_ref(&mut self, is_tail: bool) {
        let (ty, reference) = (self.reader.type_id(), self.pop());
        self.call_reference(reference, ty, is_tail, |this, _| {
            this.require_non_null(reference, Trap::NullFunctionReference);
        });
    }

    /// The address of a function reference's record.
    pub(super) fn record(&mut self, reference: Value) -> Value {
        let records = self.instance_field(I64, BETWEEN_CALLS, offset_of!(Instance, records));
        self.element(records, reference, 1)
    }

    /// The id of the exact type in a record, which for null's is no type's.
    pub(super) fn type_in(&mut self, record: Value) -> Value {
        self.ins().load(
            I32,
            BETWEEN_CALLS,
            record,
            offset_of!(FuncRecord, ty) as i32,
        )
    }

    /// `check` is given the record of a callee that is not inlined.
    fn call_reference(
        &mut self,
        reference: Value,
        id: TypeId,
        is_tail: bool,
        check: impl FnOnce(&mut Self, Value),
    ) {
        let (ty, likely) = (
            self.info.registry.func_type(id),
            self.likely_callees(id, is_tail),
        );
        let height = self.variables.len() - ty.params().len();
        let roots = if is_tail || likely.is_empty() {
            Vec::new()
        } else {
            self.live_roots(height)
        };
        let returned = self.new_label(height, ty.results().len(), roots.clone());
        let position = self.cursor.srcloc();
        for func in likely {
            let other = self.new_label(height, ty.params().len(), roots.clone());
            let guess = self.func_reference(func);
            let differs = self.ins().icmp(IntCC::NotEqual, reference, guess);
            self.jump_if(differs, other);
            self.inline(func, is_tail);
            if self.is_reachable {
                self.jump(returned);
            }
            self.bind(other);
            self.cursor.set_srcloc(position);
        }
        let record = self.record(reference);
        check(self, record);
        let callee = self.callee_of(record, 0);
        self.call_guest(callee, id, is_tail);
        self.bind(returned);
    }
}
