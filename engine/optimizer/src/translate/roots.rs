//! References across the calls during which objects may move.
//!
//! Before such a call each live reference is stored in its variable's cell of the frame, and after it
//! the variable takes a new value, loaded from there. So between calls references stay in registers,
//! an allocation that does not collect costs them nothing, and no IR value outlives a move.

use std::collections::BTreeMap;

use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{
    Inst, InstBuilder, StackSlot, StackSlotData, StackSlotKind, UserStackMapEntry, Value,
};

use super::Translator;
use super::labels::LabelId;
use super::meter::FUEL;
use crate::outline::{Mark, Set};

#[derive(Default)]
pub(super) struct Roots {
    /// The cell of each variable that has been a root.
    cells: BTreeMap<usize, StackSlot>,
    /// The cell that a value was loaded from. It is still there while any live variable has that value.
    origins: SecondaryMap<Value, Option<StackSlot>>,
}

impl Translator<'_> {
    /// Whether the collector must see a variable, if it is live.
    pub(super) fn is_root(&self, variable: usize) -> bool {
        self.facts[self.variables[variable]].may_be_object
    }

    /// The roots that outlive the current instruction, among the variables beneath `height`.
    pub(super) fn live_roots(&self, height: usize) -> Vec<usize> {
        let mark = self.frame.outline.mark(self.offset);
        self.roots_among(mark.map(Mark::live), height)
    }

    /// The roots among some locals, and the other variables beneath `height`.
    pub(super) fn roots_among(&self, locals: Option<Set>, height: usize) -> Vec<usize> {
        let (frame, outline) = (&self.frame, &self.frame.outline);
        let mut roots = frame.outer_roots.clone();
        if let Some(locals) = locals {
            roots.extend(outline.members(locals).map(|local| frame.locals + local));
        }
        roots.extend(frame.operands()..height);
        roots.retain(|&variable| self.is_root(variable));
        roots
    }

    /// If the condition holds, runs what `rare` emits, which may move the roots and take fuel, and then goes
    /// to `label`, which carries them. Otherwise they stay as they are.
    pub(super) fn detour(
        &mut self,
        condition: Value,
        label: LabelId,
        roots: &[usize],
        rare: impl FnOnce(&mut Self),
    ) {
        self.pay_fuel();
        let (height, changing) = (self.variables.len(), roots.iter().copied().chain([FUEL]));
        let before: Vec<_> = changing
            .map(|variable| (variable, self.variables[variable]))
            .collect();
        self.rarely(condition, |this| {
            rare(this);
            this.jump(label);
        });
        self.variables.truncate(height);
        for (variable, value) in before {
            self.variables[variable] = value;
        }
    }

    pub(super) fn save_roots(&mut self, roots: &[usize]) {
        for &variable in roots {
            let (func, value) = (&mut *self.cursor.func, self.variables[variable]);
            let new_cell = || {
                func.create_sized_stack_slot(StackSlotData::new(StackSlotKind::ExplicitSlot, 4, 2))
            };
            let cell = *self.roots.cells.entry(variable).or_insert_with(new_cell);
            if self.roots.origins[value] != Some(cell) {
                let address = self.ins().stack_addr(I64, cell, 0);
                self.cursor
                    .ins()
                    .store(self.places.runtime, value, address, 0);
            }
        }
    }

    /// Tells the collector where the saved roots are during a call.
    pub(super) fn declare_roots(&mut self, roots: &[usize], call: Inst) {
        self.listed_values += roots.len();
        for variable in roots {
            let entry = UserStackMapEntry {
                ty: I32,
                slot: self.roots.cells[variable],
                offset: 0,
            };
            self.cursor
                .func
                .dfg
                .append_user_stack_map_entry(call, entry);
        }
    }

    pub(super) fn reload_roots(&mut self, roots: &[usize]) {
        for &variable in roots {
            let cell = self.roots.cells[&variable];
            let address = self.ins().stack_addr(I64, cell, 0);
            let value = self.cursor.ins().load(I32, self.places.runtime, address, 0);
            self.mark_speculative(value);
            self.roots.origins[value] = Some(cell);
            self.facts[value] = self.facts[self.variables[variable]];
            self.variables[variable] = value;
        }
    }
}
