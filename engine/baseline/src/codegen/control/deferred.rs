//! Rare branches that come before their label's usual one.
//!
//! Such a branch would settle what the label expects, and leave the moves to the usual one. So it goes to a
//! stub instead, which is emitted at the block's end.

use crate::assembler::Event;
use crate::codegen::Codegen;
use crate::codegen::registers::Residents;
use crate::codegen::value::Value;
use crate::target::*;

/// A branch is rare if another way to its label is this many times as busy.
const RARE: f32 = 3.0;

/// A branch whose moves are yet to be emitted, and where it left things.
pub struct Deferred {
    stub: Label,
    residents: Residents,
    operand: Option<Value>,
    count: f32,
}

impl Codegen<'_> {
    /// Where a branch to a block's label goes, if it is rare, given how often it is taken.
    #[inline]
    pub(super) fn defer(&mut self, index: usize, count: Option<f32>) -> Option<Label> {
        let (count, target) = (count?, self.control.blocks[index].target);
        let is_rare = count * RARE < self.scan.scopes[target.scope as usize].busiest;
        (is_rare && index != 0 && !target.is_reached() && target.arity <= 1).then(|| {
            let stub = self.asm.label();
            self.control.blocks[index].deferred.push(Deferred {
                stub,
                residents: self.regs.residents,
                operand: self.stack.last().copied().filter(|_| target.arity == 1),
                count,
            });
            stub
        })
    }

    /// Emits the stubs of a block that has come to its end.
    pub(super) fn emit_deferred(&mut self, index: usize) {
        let target = self.control.blocks[index].target;
        for branch in std::mem::take(&mut self.control.blocks[index].deferred) {
            self.truncate(target.height as usize);
            self.adopt(branch.residents);
            branch.operand.inspect(|&operand| self.push_value(operand));
            self.cold(|this| {
                this.asm.bind(branch.stub);
                this.asm.note(Event::Count(branch.count));
                this.fall_into(index);
                this.asm.jump(target.label);
            });
        }
    }
}
