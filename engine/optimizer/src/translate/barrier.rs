//! The collector's write barrier: see [`breakeven_runtime::gc`].

use std::mem::offset_of;

use breakeven_module::Gate;
use breakeven_runtime::Store;
use breakeven_runtime::gc::CARD_SHIFT;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I64};
use cranelift_codegen::ir::{BlockArg, InstBuilder, Value};

use super::Translator;
use super::ir::BETWEEN_CALLS;
use super::memory::Address;

impl Translator<'_> {
    fn has_barrier(&self) -> bool {
        self.module.engine.settings.gates.is_on(Gate::GcNursery)
    }

    /// The address of the card of an address in the heap.
    fn card_of(&mut self, address: Value) -> Value {
        let (store, offset) = (self.store_pointer(), offset_of!(Store, heap.card_base));
        let cards = self.ins().load(I64, BETWEEN_CALLS, store, offset as i32);
        let index = self.ins().ushr_imm_u(address, i64::from(CARD_SHIFT));
        self.ins().iadd(cards, index)
    }

    fn dirty(&mut self, card: Value) {
        let (flags, one) = (self.places.heap, self.int(I8, 1));
        self.ins().store(flags, one, card, 0);
    }

    /// Follows a store of a traced reference.
    pub(super) fn dirty_card(&mut self, place: Address, reference: Value) {
        if self.has_barrier() && self.facts[reference].may_be_object {
            let address = self.ins().iadd_imm_s(place.base, i64::from(place.offset));
            let card = self.card_of(address);
            self.dirty(card);
        }
    }

    /// Follows a copy of `bytes` of traced references to `first`.
    pub(super) fn dirty_cards(&mut self, first: Value, bytes: Value) {
        if !self.has_barrier() {
            return;
        }
        // From the top down, since even if the range is empty the byte before its end is the array's.
        let end = self.ins().iadd(first, bytes);
        let last = self.ins().iadd_imm_s(end, -1);
        let (lowest, highest) = (self.card_of(first), self.card_of(last));
        let (body, done) = (self.new_block(), self.new_block());
        self.ins().jump(body, &[BlockArg::Value(highest)]);
        self.switch_to(body);
        let card = self.cursor.func.dfg.append_block_param(body, I64);
        self.dirty(card);
        let has_more = self.ins().icmp(IntCC::UnsignedGreaterThan, card, lowest);
        let below = self.ins().iadd_imm_s(card, -1);
        self.ins()
            .brif(has_more, body, &[BlockArg::Value(below)], done, &[]);
        self.switch_to(done);
    }
}
