//! Labels: where control flow joins, and variables get block parameters.
//!
//! A label *carries* the variables that may differ between the branches to it. Each branch to a label
//! ahead leaves a copy of their values. When the label is reached, those that do differ become
//! parameters, and the branches get their arguments. A loop's header has a parameter for all it carries.

use breakeven_module::ValType;
use cranelift_codegen::ir::{Block, BlockArg, Function, Inst, InstBuilder, Opcode, Value};

use super::Translator;
use super::meter::FUEL;
use crate::outline::{Mark, Set};

/// An index into [`Translator::labels`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct LabelId(u32);

#[derive(Default)]
pub(super) struct Label {
    /// Made when something first branches here.
    block: Option<Block>,
    /// How many variables lie beneath the operands that a branch passes.
    height: usize,
    /// How many operands a branch passes.
    arity: usize,
    carried: Vec<usize>,
    is_loop: bool,
    /// The branches so far, unless this is a loop.
    branches: Vec<Inst>,
    /// For each of them, the carried variables and then the operands passed.
    incoming: Vec<Value>,
}

impl Translator<'_> {
    /// A label that carries the given variables, and the fuel.
    pub(super) fn new_label(
        &mut self,
        height: usize,
        arity: usize,
        mut carried: Vec<usize>,
    ) -> LabelId {
        carried.extend(self.has_fuel().then_some(FUEL));
        self.labels.push(Label {
            height,
            arity,
            carried,
            ..Label::default()
        });
        LabelId(self.labels.len() as u32 - 1)
    }

    /// A label of the block that starts here, at which the locals in `live` are live.
    pub(super) fn block_label(
        &mut self,
        mark: Mark,
        live: Set,
        height: usize,
        arity: usize,
    ) -> LabelId {
        let (frame, outline) = (&self.frame, &self.frame.outline);
        // An entry into a loop assigns every variable.
        let is_entered = self.is_entered_within(mark);
        let changes = |&variable: &usize| is_entered || mark.collects && self.is_root(variable);
        let locals = outline
            .members(live)
            .filter(|&local| {
                outline.contains(mark.assigned(), local) || changes(&(frame.locals + local))
            })
            .map(|local| frame.locals + local);
        let others = frame
            .outer_roots
            .iter()
            .copied()
            .chain(frame.operands()..height);
        let carried = locals.chain(others.filter(changes)).collect();
        self.new_label(height, arity, carried)
    }

    /// The block to name in a branch to a label. [`Self::branched`] must follow.
    fn destination(&mut self, label: LabelId) -> Block {
        self.pay_fuel();
        let dfg = &mut self.cursor.func.dfg;
        *self.labels[label.0 as usize]
            .block
            .get_or_insert_with(|| dfg.make_block())
    }

    /// Hands the variables' present values to a label, through the branch just emitted.
    fn branched(&mut self, label: LabelId, branch: Inst) {
        let label = &mut self.labels[label.0 as usize];
        let carried = label
            .carried
            .iter()
            .map(|&variable| self.variables[variable]);
        let values = carried.chain(
            self.variables[self.variables.len() - label.arity..]
                .iter()
                .copied(),
        );
        match label.block {
            Some(header) if label.is_loop => {
                self.listed_values += label.carried.len() + label.arity;
                pass(self.cursor.func, branch, header, values);
            }
            _ => {
                label.branches.push(branch);
                label.incoming.extend(values);
            }
        }
    }

    pub(super) fn jump(&mut self, label: LabelId) {
        let block = self.destination(label);
        let jump = self.ins().jump(block, &[]);
        self.branched(label, jump);
        self.is_reachable = false;
    }

    /// Branches to a label if the condition is not zero, and otherwise to a new block, and goes on there.
    pub(super) fn jump_if(&mut self, condition: Value, label: LabelId) {
        let (block, next) = (self.destination(label), self.new_block());
        let branch = self.ins().brif(condition, block, &[], next, &[]);
        self.branched(label, branch);
        self.switch_to(next);
    }

    /// The same, if the condition is zero.
    pub(super) fn jump_unless(&mut self, condition: Value, label: LabelId) {
        let opposite = self.is_zero(condition);
        self.jump_if(opposite, label);
    }

    /// Puts a label here, which only earlier code branches to. Control falls into it.
    pub(super) fn bind(&mut self, id: LabelId) {
        if self.is_reachable {
            let label = &self.labels[id.0 as usize];
            if label.branches.is_empty() {
                self.variables
                    .drain(label.height..self.variables.len() - label.arity);
                self.labels[id.0 as usize] = Label::default();
                return;
            }
            self.jump(id);
        }
        let mut label = std::mem::take(&mut self.labels[id.0 as usize]);
        self.variables.truncate(label.height);
        let Some(block) = label.block else { return };
        self.variables
            .resize(label.height + label.arity, self.places.instance);
        label
            .carried
            .extend(label.height..label.height + label.arity);

        let (width, mut differing) = (label.carried.len(), Vec::new());
        for (column, &variable) in label.carried.iter().enumerate() {
            let (first, values) = (
                label.incoming[column],
                label.incoming[column..].iter().step_by(width),
            );
            self.variables[variable] = first;
            if values.clone().any(|&value| value != first) {
                let param = self.add_param(block, first);
                self.facts[param] = values.fold(self.facts[first], |facts, &value| {
                    facts.either(self.facts[value])
                });
                self.variables[variable] = param;
                differing.push(column);
            }
        }
        self.listed_values += differing.len() * label.branches.len();
        if !differing.is_empty() {
            for (&branch, values) in label.branches.iter().zip(label.incoming.chunks(width)) {
                pass(
                    self.cursor.func,
                    branch,
                    block,
                    differing.iter().map(|&column| values[column]),
                );
            }
        }

        let func = &mut *self.cursor.func;
        if let [only] = label.branches[..]
            && func.dfg.insts[only].opcode() == Opcode::Jump
            && let Some(from) = func
                .layout
                .inst_block(only)
                .filter(|&from| !func.layout.is_cold(from))
        {
            func.layout.remove_inst(only);
            return self.switch_to(from);
        }
        self.switch_to(block);
    }

    /// Puts a loop's label here.
    pub(super) fn bind_loop(&mut self, id: LabelId, mark: Mark, params: &[ValType]) {
        self.labels[id.0 as usize].is_loop = true;
        let header = self.destination(id);
        self.jump(id);
        self.switch_to(header);
        let (label, outline) = (&self.labels[id.0 as usize], self.frame.outline.clone());
        let (height, carried) = (label.height, label.carried.clone());
        for variable in carried {
            let param = self.add_param(header, self.variables[variable]);
            match variable.checked_sub(self.frame.locals) {
                Some(local)
                    if local < outline.locals.len() && outline.contains(mark.assigned(), local) =>
                {
                    self.assume(param, outline.locals[local])
                }
                _ => self.facts[param] = self.facts[self.variables[variable]],
            }
            self.variables[variable] = param;
        }
        for (variable, &ty) in (height..).zip(params) {
            self.variables[variable] = self.add_param(header, self.variables[variable]);
            self.assume(self.variables[variable], ty);
        }
    }

    /// Gives a block a parameter with the type of a value.
    fn add_param(&mut self, block: Block, like: Value) -> Value {
        let ty = self.type_of(like);
        self.cursor.func.dfg.append_block_param(block, ty)
    }
}

/// Gives a branch its arguments for a block.
fn pass(func: &mut Function, branch: Inst, block: Block, values: impl Iterator<Item = Value>) {
    let dfg = &mut func.dfg;
    let calls =
        dfg.insts[branch].branch_destination_mut(&mut dfg.jump_tables, &mut dfg.exception_tables);
    let call = calls
        .iter_mut()
        .find(|call| call.block(&dfg.value_lists) == block);
    call.expect("the branch names the block")
        .extend(values.map(BlockArg::Value), &mut dfg.value_lists);
}
