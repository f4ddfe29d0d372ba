//! The way in: at a function's start, or at one of its loops.
//!
//! For a loop, the function is still translated from its start, but into a block that nothing
//! reaches. The real entry joins that code just before the loop, with every variable loaded from
//! the lower tier's frame. Cranelift then drops what cannot be reached from there. The loop keeps a
//! single way in, nothing is translated twice, and the loops around it are in effect rotated.

use breakeven_runtime::Module;
use breakeven_runtime::abi::STACK_BIT;
use breakeven_runtime::code::Declined;
use breakeven_runtime::{Trap, Value as Cell};
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{Block, Function, InstBuilder, SourceLoc, Value};
use cranelift_codegen::isa::TargetIsa;

use super::calls::{Signatures, signature};
use super::inlining::Inliner;
use super::ir::{BETWEEN_CALLS, Places};
use super::labels::LabelId;
use super::roots::Roots;
use super::stack::ir_type;
use super::{FunctionState, MAX_IR_SIZE, Notes, Translator};
use crate::Options;
use crate::outline::Mark;

pub(super) struct Entry {
    block: Block,
    /// The offset of the loop that the code enters, if it does not start at the function's start.
    pub(super) at_loop: Option<u32>,
    has_joined: bool,
    /// Where the function's tail calls of itself go.
    pub(super) restart: Option<LabelId>,
    /// The budget for frames that the code was given, if the engine keeps one.
    pub(super) budget: Option<Value>,
}

impl<'a> Translator<'a> {
    pub(super) fn new(
        out: &'a mut Function,
        isa: &dyn TargetIsa,
        module: &'a Module,
        frame: FunctionState,
        options: Options,
        at_loop: Option<u32>,
    ) -> Self {
        let (info, ty) = (&module.info, module.info.func_type(frame.func));
        let pointer = [breakeven_module::ValType::I64];
        out.signature = signature(
            if at_loop.is_some() {
                &pointer
            } else {
                ty.params()
            },
            ty.results(),
        );
        let block = out.dfg.make_block();
        out.layout.append_block(block);
        for param in &out.stencil.signature.params {
            out.stencil.dfg.append_block_param(block, param.value_type);
        }

        let mut cursor = FuncCursor::new(out).at_bottom(block);
        // Locations are kept relative to the first, and one just below it would read as none.
        cursor.set_srcloc(SourceLoc::new(0));
        let instance = cursor.ins().get_pinned_reg(I64);
        let mut this = Self {
            module,
            info,
            places: Places::new(&mut cursor, instance),
            cursor,
            reader: info.reader(0),
            offset: 0,
            is_reachable: true,
            // The fuel's place, until it is loaded.
            variables: vec![instance],
            facts: SecondaryMap::new(),
            labels: Vec::new(),
            controls: Vec::new(),
            handlers: Vec::new(),
            callers: Vec::new(),
            entry: Entry {
                block,
                at_loop,
                has_joined: false,
                restart: None,
                budget: None,
            },
            roots: Roots::default(),
            signatures: Signatures::new(isa),
            symbol_values: Default::default(),
            inliner: Inliner::new(module, frame.func, options),
            notes: Notes::default(),
            unpaid_fuel: 0,
            listed_values: 0,
            frame,
        };
        this.load_budget();
        if at_loop.is_some() {
            let unreached = this.new_block();
            this.switch_to(unreached);
            for &ty in ty.params() {
                let param = this
                    .cursor
                    .func
                    .dfg
                    .append_block_param(unreached, ir_type(ty));
                this.push_typed(param, ty);
            }
        } else {
            let registers = this.cursor.func.dfg.block_params(block).to_vec();
            this.receive_params(ty.params(), &registers);
        }
        this.mark_speculative(instance);
        this.mark_speculative(this.places.first_memory);
        this.load_fuel();
        if at_loop.is_none() && info.facts(this.frame.func).flags.makes_tail_calls() {
            let restart = this.new_label(this.frame.locals, ty.params().len(), Vec::new());
            this.bind_loop(restart, this.frame.outline.body(), ty.params());
            this.entry.restart = Some(restart);
        }

        this
    }

    /// Whether the code's entry is into a loop inside this block.
    pub(super) fn is_entered_within(&self, mark: Mark) -> bool {
        self.callers.is_empty()
            && self
                .entry
                .at_loop
                .is_some_and(|at| mark.offset < at && at < mark.end)
    }

    /// Whether this code comes before the loop that is entered, and is in no loop, so never runs.
    pub(super) fn is_before_entry(&self) -> bool {
        self.entry.at_loop.is_some() && !self.entry.has_joined && self.inliner.loop_depth == 0
    }

    /// Joins the entry to the code so far, if the loop that starts here is the one to enter.
    pub(super) fn join_loop_entry(&mut self, mark: Mark) {
        if !self.callers.is_empty() || self.entry.at_loop != Some(mark.offset) {
            return;
        }
        let (frame, height) = (&self.frame, self.variables.len());
        let locals = frame
            .outline
            .members(mark.live())
            .map(|local| frame.locals + local);
        let live: Vec<_> = locals.chain(frame.operands()..height).collect();
        let joined = self.new_label(height, 0, live.clone());
        self.jump(joined);

        self.switch_to(self.entry.block);

        let cells = self.cursor.func.dfg.block_params(self.entry.block)[0];
        for variable in live {
            let (known, offset) = (
                self.variables[variable],
                (variable - self.frame.locals) * size_of::<Cell>(),
            );
            let ty = self.type_of(known);
            let value = self.ins().load(ty, BETWEEN_CALLS, cells, offset as i32);

            self.variables[variable] = value;
        }
        self.load_fuel();
        // The lower tier came by a path that has been translated, so the facts from there hold of these too.
        self.bind(joined);
        self.entry.has_joined = true;
    }

    pub(super) fn finish(mut self) -> Result<Notes, Declined> {
        if self.is_too_large() {
            return Err(Declined::Limit(
                format!("its IR is over {MAX_IR_SIZE} items").into(),
            ));
        }
        if self.entry.at_loop.is_some() && !self.entry.has_joined {
            return Err(Declined::Bug(
                "no loop that can be reached starts there".into(),
            ));
        }
        if self.notes.checks_stack {
            self.cursor.goto_first_insertion_point(self.entry.block);
            self.locate(
                self.entry
                    .at_loop
                    .unwrap_or(self.info.facts(self.frame.func).code_start),
            );
            let pointer = self.ins().get_stack_pointer(I64);
            let room = self.ins().band_imm_u(pointer, STACK_BIT as i64);
            self.trap_unless(room, Trap::StackOverflow);
        }
        Ok(self.notes)
    }
}
