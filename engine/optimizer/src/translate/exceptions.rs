//! Throwing and catching.
//!
//! An exception in flight is in [`Store::exception`]. Each `try_table` has a label at which its clauses
//! are tried, reached from the landing pads of its calls, from the throws within it, and from the
//! `try_table`s within it. So only an exception that leaves the compiled function is unwound.

use std::mem::offset_of;

use breakeven_module::{Catch, HeapType, RefType};
use breakeven_runtime::gc::FIRST_FIELD;
use breakeven_runtime::helpers::Helper;
use breakeven_runtime::{Store, Trap};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I32;
use cranelift_codegen::ir::{InstBuilder, Value};

use super::Translator;
use super::ir::{BETWEEN_CALLS, FIXED};
use super::labels::LabelId;
use super::stack::ir_type;
use crate::outline::Mark;

const EXCEPTION: usize = offset_of!(Store, exception);
/// How many clauses a `throw` looks through for the one that is sure to catch it.
const MAX_SEARCHED: usize = 32;

/// An open `try_table`.
pub(super) struct Handler {
    /// Where its clauses are tried.
    catching: LabelId,
    clauses: Vec<(Catch, LabelId)>,
}

impl Translator<'_> {
    /// Reads a `try_table`'s clauses, before its own label is in scope.
    pub(super) fn open_handler(&mut self, mark: Mark, height: usize) {
        let clauses = (0..self.reader.u32())
            .map(|_| {
                let clause = self.reader.catch();
                (clause, self.label_at(clause.label))
            })
            .collect();
        let catching = self.block_label(mark, mark.live_otherwise(), height, 0);
        self.handlers.push(Handler { catching, clauses });
    }

    /// Ends a `try_table`'s body with a jump to its label, and emits its clauses.
    pub(super) fn close_handler(&mut self, end: LabelId) {
        let handler = self.handlers.pop().expect("a try_table is open");
        if self.is_reachable {
            self.jump(end);
        }
        self.bind(handler.catching);
        if !self.is_reachable {
            return;
        }
        self.locate(self.offset);
        let exception = self.store_field(I32, EXCEPTION);
        self.assume(exception, RefType::non_null(HeapType::Exn).into());
        let address = self.object_address(exception);
        let thrown = self
            .ins()
            .load(I32, BETWEEN_CALLS, address, FIRST_FIELD as i32);
        let height = self.variables.len();
        for (clause, label) in handler.clauses {
            let Some(tag) = clause.tag else {
                return self.catch(exception, clause, label);
            };
            let (identity, matched, next) =
                (self.tag_identity(tag), self.new_block(), self.new_block());
            let matches = self.ins().icmp(IntCC::Equal, thrown, identity);
            self.ins().brif(matches, matched, &[], next, &[]);
            self.switch_to(matched);
            let types = self
                .info
                .registry
                .func_type(self.info.tags[tag as usize])
                .params();
            for (&ty, field) in types.iter().zip(&self.module.tag_shape(tag).fields[1..]) {
                let value =
                    self.ins()
                        .load(ir_type(ty), BETWEEN_CALLS, address, field.offset as i32);
                self.push_typed(value, ty);
            }
            self.catch(exception, clause, label);
            self.variables.truncate(height);
            self.switch_to(next);
        }
        self.raise(exception);
    }

    /// Takes a clause, whose payload has been pushed.
    fn catch(&mut self, exception: Value, clause: Catch, label: LabelId) {
        if clause.with_ref {
            self.push(exception);
        }
        let null = self.null();
        self.set_store_field(EXCEPTION, null);
        self.jump(label);
    }

    fn tag_identity(&mut self, tag: u32) -> Value {
        self.instance_field(I32, FIXED, self.module.layout.tag(tag))
    }

    /// Passes the exception in flight to the innermost open `try_table`.
    pub(super) fn propagate(&mut self) {
        self.jump(self.handlers[self.handlers.len() - 1].catching);
    }

    fn raise(&mut self, exception: Value) {
        if self.handlers.is_empty() {
            self.save_fuel();
            self.call_helper(Helper::Throw, &[exception], &[]);
            self.trap(Trap::UnreachableCodeReached);
        } else {
            self.set_store_field(EXCEPTION, exception);
            self.propagate();
        }
    }

    /// The label that is sure to catch a tag's exception here, if it needs no object for it.
    fn certain_catch(&self, thrown: u32) -> Option<LabelId> {
        // Two imports may be one tag.
        let may_match = |tag: u32| tag == thrown || tag.max(thrown) < self.info.imported.tags;
        let handlers = self.handlers.iter().rev().take(MAX_SEARCHED);
        let mut clauses = handlers
            .flat_map(|handler| &handler.clauses)
            .take(MAX_SEARCHED);
        let &(clause, label) = clauses.find(|(clause, _)| clause.tag.is_none_or(may_match))?;
        (!clause.with_ref && clause.tag.is_none_or(|tag| tag == thrown)).then_some(label)
    }

    pub(super) fn throw(&mut self) {
        let tag = self.reader.u32();
        if let Some(label) = self.certain_catch(tag) {
            return self.jump(label);
        }
        let (shape, identity) = (self.module.tag_shape(tag), self.tag_identity(tag));
        self.variables
            .insert(self.variables.len() + 1 - shape.fields.len(), identity);
        let exception = self.new_record(shape);
        self.raise(exception);
    }

    pub(super) fn throw_ref(&mut self) {
        let exception = self.pop();
        self.require_non_null(exception, Trap::NullExceptionReference);
        self.raise(exception);
    }
}
