//! Blocks and branches.

use std::collections::BTreeMap;

use breakeven_module::Op;
use breakeven_runtime::Trap;
use cranelift_codegen::ir::{BlockCall, InstBuilder, JumpTableData};

use super::Translator;
use super::labels::LabelId;
use crate::outline::Mark;

/// An open block.
pub(super) struct Control {
    kind: Kind,
    mark: Mark,
    label: LabelId,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Body,
    Block,
    Loop,
    /// The first arm of an `if` that has a second, which starts at the label.
    Then(LabelId),
    Try,
}

impl Translator<'_> {
    pub(super) fn control(&mut self, op: Op) {
        match op {
            Op::Unreachable => self.trap(Trap::UnreachableCodeReached),
            Op::Nop => {}
            Op::Block | Op::Loop | Op::If | Op::TryTable => self.open(op),
            Op::Else => self.second_arm(),
            Op::End => self.close(),
            Op::Br => {
                let label = self.read_label();
                self.jump(label);
            }
            Op::BrIf => {
                let (condition, label) = (self.pop_condition(), self.read_label());
                self.jump_if(condition, label);
            }
            Op::BrTable => self.br_table(),
            Op::Return if self.frame.call.is_none() => self.return_results(),
            Op::Return => self.jump(self.controls[self.frame.body].label),
            Op::BrOnNull => {
                let (reference, label) = (self.pop(), self.read_label());
                self.jump_unless(reference, label);
                self.push(reference);
            }
            Op::BrOnNonNull => {
                let label = self.read_label();
                self.jump_if(self.top(), label);
                self.pop();
            }
            Op::BrOnCast | Op::BrOnCastFail => {
                let cast = self.reader.br_on_cast();
                let (passes, label) = (
                    self.has_type(self.top(), cast.to),
                    self.label_at(cast.label),
                );
                if op == Op::BrOnCast {
                    self.jump_if(passes, label)
                } else {
                    self.jump_unless(passes, label)
                }
            }
            Op::Call | Op::ReturnCall => self.call(op == Op::ReturnCall),
            Op::CallIndirect | Op::ReturnCallIndirect => {
                self.call_indirect(op == Op::ReturnCallIndirect)
            }
            Op::CallRef | Op::ReturnCallRef => self.call_ref(op == Op::ReturnCallRef),
            Op::Throw => {
                self.poll();
                self.throw();
            }
            Op::ThrowRef => {
                self.poll();
                self.throw_ref();
            }
            _ => unreachable!("{op} is in another group"),
        }
        if matches!(op, Op::Call | Op::CallIndirect | Op::CallRef)
            && self.is_reachable
            && self.polls()
        {
            self.locate(self.reader.offset());
            self.poll();
        }
    }

    pub(super) fn label_at(&self, depth: u32) -> LabelId {
        self.controls[self.controls.len() - 1 - depth as usize].label
    }

    fn read_label(&mut self) -> LabelId {
        let depth = self.reader.u32();
        self.label_at(depth)
    }

    /// Moves to the `else` or `end` that control cannot get to from here.
    pub(super) fn skip_unreachable(&mut self) {
        let Control { kind, mark, .. } = self.controls[self.controls.len() - 1];
        let middle = mark.middle.filter(|_| matches!(kind, Kind::Then(_)));
        self.reader.seek(middle.unwrap_or(mark.end));
        self.unpaid_fuel = 0;
    }

    /// Starts the current frame's function.
    pub(super) fn open_body(&mut self) {
        let (outline, facts) = (self.frame.outline.clone(), self.info.facts(self.frame.func));
        let mark = outline.body();
        // A local that is written before it is read needs no value.
        self.variables
            .resize(self.frame.operands(), self.places.instance);
        for local in outline.members(mark.live_otherwise()) {
            if local >= facts.num_params as usize {
                self.variables[self.frame.locals + local] = self.default_of(outline.locals[local]);
            }
        }
        let label = self.block_label(
            mark,
            mark.live(),
            self.frame.locals,
            facts.num_results as usize,
        );
        self.frame.body = self.controls.len();
        self.controls.push(Control {
            kind: Kind::Body,
            mark,
            label,
        });
        self.reader.seek(facts.code_start);
        self.locate(facts.code_start);
        self.charge_depth();
        if self.polls() {
            self.poll_with(&self.roots_among(Some(mark.live_otherwise()), self.variables.len()));
        }
    }

    fn open(&mut self, op: Op) {
        let mark = self
            .frame
            .outline
            .mark(self.offset)
            .expect("every block has a mark");
        let ty = self.reader.block_type();
        let (params, results) = ty.signature(self.info);
        let condition = (op == Op::If).then(|| self.pop_condition());
        let height = self.variables.len() - params.len();

        if op == Op::Loop {
            self.join_loop_entry(mark);
        }
        let arity = if op == Op::Loop {
            params.len()
        } else {
            results.len()
        };
        let label = self.block_label(mark, mark.live(), height, arity);
        let kind = match condition {
            Some(condition) if mark.middle.is_some() => {
                let second = self.block_label(mark, mark.live_otherwise(), height, params.len());
                self.jump_unless(condition, second);
                Kind::Then(second)
            }
            Some(condition) => {
                self.jump_unless(condition, label);
                Kind::Block
            }
            None if op == Op::Loop => {
                self.bind_loop(label, mark, params);
                self.inliner.loop_depth += 1;
                self.poll();
                Kind::Loop
            }
            None if op == Op::TryTable => {
                self.open_handler(mark, height);
                Kind::Try
            }
            None => Kind::Block,
        };
        self.controls.push(Control { kind, mark, label });
    }

    fn second_arm(&mut self) {
        let control = self.controls.last_mut().expect("validated code");
        let (Kind::Then(second), label) = (
            std::mem::replace(&mut control.kind, Kind::Block),
            control.label,
        ) else {
            unreachable!("validated code");
        };
        if self.is_reachable {
            self.jump(label);
        }
        self.bind(second);
    }

    fn close(&mut self) {
        let Control { kind, label, .. } = self.controls.pop().expect("validated code");
        match kind {
            Kind::Loop => return self.inliner.loop_depth -= 1,
            Kind::Try => self.close_handler(label),
            Kind::Body | Kind::Block | Kind::Then(_) => {}
        }
        self.bind(label);
        if kind == Kind::Body && self.is_reachable && self.frame.call.is_none() {
            self.return_results();
        }
    }

    /// Goes through one block for each distinct label. Most become the start of their label's code.
    fn br_table(&mut self) {
        let index = self.pop();
        self.pay_fuel();
        let (mut blocks, mut calls) = (BTreeMap::new(), Vec::new());
        for _ in 0..=self.reader.u32() {
            let dfg = &mut self.cursor.func.dfg;
            let block = *blocks
                .entry(self.reader.u32())
                .or_insert_with(|| dfg.make_block());
            calls.push(BlockCall::new(block, [], &mut dfg.value_lists));
        }
        let (default, cases) = calls.split_last().expect("there is a default");
        let table = self
            .cursor
            .func
            .create_jump_table(JumpTableData::new(*default, cases));
        self.ins().br_table(index, table);
        for (depth, block) in blocks {
            self.switch_to(block);
            self.jump(self.label_at(depth));
        }
    }
}
