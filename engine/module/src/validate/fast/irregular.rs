//! The instructions whose effect takes more than a look-up, but still needs no step.

use super::effect::{self, Effect};
use super::plan::{Note, PLAN, Standing, listed_effect};
use super::{Fast, State};
use crate::validate::control::BlockKind;
use crate::validate::table_builder::{Event, JUMPS};
use crate::validate::{Ty, Validator};
use crate::{Op, Operand, RefType};

impl Validator<'_> {
    /// Validates the instruction at which the loop has stopped, or else leaves `state` as it is.
    #[inline(never)]
    pub(super) fn irregular(&mut self, fast: &mut Fast, state: &mut State) -> Option<()> {
        self.at = state.position;
        self.cursor.position = state.position;
        let mut next = *state;
        let effect = self.irregular_effect(fast, &mut next)?;
        state.stack = effect.apply(next.stack)?;
        state.stacks |= state.stack;
        state.flags |= effect.flags;
        state.position = self.cursor.position;
        Some(())
    }

    /// Reads the instruction and returns its effect, after popping from `state` any index that it takes.
    fn irregular_effect(&mut self, fast: &mut Fast, state: &mut State) -> Option<Effect> {
        let module = self.module;
        let op = self.cursor.op().ok()?;
        match op {
            Op::LocalGet | Op::LocalSet | Op::LocalTee => {
                let index = self.cursor.u32().ok()?;
                Some(PLAN.effect(op, self.locals.listed.get(index as usize)?.column()))
            }
            Op::GlobalGet | Op::GlobalSet => {
                let &(ty, mutable) = module
                    .context
                    .globals
                    .get(self.cursor.u32().ok()? as usize)?;
                (mutable || op == Op::GlobalGet).then(|| PLAN.effect(op, ty.column()))
            }
            Op::Br | Op::BrIf => self.branches(op, 1, fast, state),
            Op::BrTable => {
                let labels = self.cursor.len().ok()? + 1;
                state.stack = Effect::new(&[Ty::I32], &[]).apply(state.stack)?;
                // Each label takes the whole stack, so all take the same.
                self.branches(Op::Br, labels, fast, state)
            }
            Op::Else => {
                let column = fast
                    .notes(state)
                    .last_mut()
                    .filter(|column| **column != 0)?;
                let note = Note::of_column(*column);
                let effect = note.effect(op);
                effect.apply(state.stack)?;
                *column = Note {
                    standing: Standing::Private,
                    kind: BlockKind::Block,
                    ..note
                }
                .column();
                if self.builds_tables {
                    self.builder.record_else(self.at as u32);
                }
                Some(effect)
            }
            Op::I32Const => self.cursor.i32().ok().map(|_| PLAN.effect(op, 0)),
            Op::I64Const => self.cursor.i64().ok().map(|_| PLAN.effect(op, 0)),
            Op::Call => {
                let func = module.funcs.get(self.cursor.u32().ok()? as usize)?;
                Some(module.context.get_signature(func.type_index)?.call)
            }
            Op::CallIndirect => {
                let callee = module.context.get_signature(self.cursor.u32().ok()?)?;
                let table = self
                    .table()
                    .ok()
                    .filter(|table| table.element == RefType::FUNCREF)?;
                state.stack = Effect::new(&[Ty::address(table.is_64)], &[]).apply(state.stack)?;
                Some(callee.call)
            }
            Op::Select if effect::height(state.stack) >= 3 => {
                let ty = effect::operand(state.stack, 1);
                Some(Effect::new(&[ty, ty, Ty::I32], &[ty]))
            }
            Op::MemoryCopy => {
                let (to, from) = (self.memory().ok()?, self.memory().ok()?);
                (to == from).then(|| listed_effect(op.info(), to))
            }
            Op::TableCopy => None,
            _ => {
                let info = op.info();
                if info.params.contains(&Operand::Varies) || info.results.contains(&Operand::Varies)
                {
                    return None;
                }
                self.require_for(info).ok()?;
                Some(listed_effect(info, self.immediates(info).ok()?))
            }
        }
    }

    /// Reads `count` labels, and returns the effect of `op` if the stack fits it for each.
    fn branches(&mut self, op: Op, count: usize, fast: &mut Fast, state: &State) -> Option<Effect> {
        let notes = fast.notes(state);
        let first_label = self.cursor.position;
        let mut fitted = None;
        for _ in 0..count {
            let column = *notes.iter().nth_back(self.cursor.u32().ok()? as usize)?;
            if fitted != Some(column) {
                PLAN.effect(op, column).apply(state.stack)?;
                fitted = Some(column);
            }
        }
        if self.builds_tables {
            let (mut labels, at) = (self.reader_at(first_label), self.at as u32);
            let events = (0..count).map(|_| Event {
                action: JUMPS,
                at,
                depth: labels.u32(),
                keep: 0,
            });
            self.builder.record(events, state.outer_height);
        }
        fitted.map(|column| PLAN.effect(op, column))
    }
}
