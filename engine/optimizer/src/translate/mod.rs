//! From a function's instructions to Cranelift's IR, in one pass.
//!
//! The translator runs the function on IR values. All that it knows is one stack of *variables*,
//! each holding the value that it has at this point:
//!
//! ```text
//! | fuel | locals | operands | an inlined callee's locals | its operands | ...
//! ```
//!
//! `labels` merges that state where control flow joins, which makes the IR SSA. `roots` gives
//! references new values wherever objects may move. The other modules each take a family of opcodes.

mod allocation;
mod barrier;
mod bounds;
mod bulk;
mod calls;
mod casts;
mod control;
mod depth;
mod division;
mod entry;
mod exceptions;
mod helpers;
mod indirect;
mod inlining;
mod ir;
mod items;
mod labels;
mod memory;
mod meter;
mod nan;
mod numeric;
mod objects;
mod roots;
mod stack;
mod symbols;
mod vector;

use std::collections::BTreeMap;
use std::rc::Rc;

use breakeven_module::{ModuleInfo, Observer, Op, Reader, for_each_op};
use breakeven_runtime::abi::fuel_cost;
use breakeven_runtime::code::{Declined, Inlined, Site, Symbol};
use breakeven_runtime::ops::Floats;
use breakeven_runtime::{Module, Trap};
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{Function, GlobalValue, Inst, InstBuilder, SourceLoc, Value};
use cranelift_codegen::isa::TargetIsa;

use crate::Options;
use crate::outline::Outline;

/// The most instructions, block arguments and roots that a function's IR may have.
pub const MAX_IR_SIZE: usize = 1 << 18;

/// What the later steps need besides the IR.
#[derive(Default)]
pub(crate) struct Notes {
    /// The positions in inlined functions that source locations refer to.
    pub(crate) inlined: Vec<Inlined>,
    /// The symbol for each external name, or none for the code being compiled.
    pub(crate) symbols: Vec<Option<Symbol>>,
    /// The loads that were emitted in case their results are needed.
    pub(crate) speculative_loads: Vec<Inst>,
    /// Whether the translation added checks and loads that may repeat each other: see [`crate`].
    pub(crate) has_redundancy: bool,
    /// Whether the code calls guest or host code, and so can exhaust the stack.
    pub(crate) checks_stack: bool,
}

/// Fills `out` with the IR of a function, or of an entry into the loop at an offset.
pub(crate) fn function(
    out: &mut Function,
    isa: &dyn TargetIsa,
    module: &Module,
    func: u32,
    options: Options,
    at_loop: Option<u32>,
) -> Result<Notes, Declined> {
    let outline = Rc::new(Outline::new(module, func)?);
    let mut translator = Translator::new(
        out,
        isa,
        module,
        FunctionState::new(func, outline, 1),
        options,
        at_loop,
    );
    translator.body();
    translator.finish()
}

/// A function under translation: the one being compiled, or a callee being inlined.
struct FunctionState {
    func: u32,
    outline: Rc<Outline>,
    /// The variable of its first local.
    locals: usize,
    /// The index of its body in [`Translator::controls`].
    body: usize,
    /// The position of the call that it returns to, unless its return is the compiled function's.
    call: Option<u32>,
    /// Its callers' variables that hold live traced references.
    outer_roots: Vec<usize>,
    /// What its callers' frames cost: see [`depth`].
    outer_cost: i32,
}

impl FunctionState {
    fn new(func: u32, outline: Rc<Outline>, locals: usize) -> Self {
        Self {
            func,
            outline,
            locals,
            body: 0,
            call: None,
            outer_roots: Vec::new(),
            outer_cost: 0,
        }
    }

    /// The variable of its deepest operand.
    fn operands(&self) -> usize {
        self.locals + self.outline.locals.len()
    }
}

struct Translator<'a> {
    module: &'a Module,
    info: &'a ModuleInfo,
    cursor: FuncCursor<'a>,
    reader: Reader<'a>,
    /// The offset of the opcode being translated.
    offset: u32,
    /// Whether control can get here. If not, the current IR block is finished.
    is_reachable: bool,

    variables: Vec<Value>,
    facts: SecondaryMap<Value, stack::Facts>,
    labels: Vec<labels::Label>,
    controls: Vec<control::Control>,
    handlers: Vec<exceptions::Handler>,
    frame: FunctionState,
    /// The functions that `frame` is inlined in, outermost first.
    callers: Vec<u32>,

    entry: entry::Entry,
    places: ir::Places,
    roots: roots::Roots,
    signatures: calls::Signatures,
    symbol_values: BTreeMap<Symbol, GlobalValue>,
    inliner: inlining::Inliner,
    notes: Notes,
    /// The cost of the opcodes since the fuel variable was last brought up to date.
    unpaid_fuel: u32,
    /// How many block arguments and roots the IR has.
    listed_values: usize,
}

/// The pattern that matches the opcodes of some groups of the op table.
macro_rules! group {
    ($($group:ident),+) => { for_each_op!($($group),+ => any_row) };
}
macro_rules! any_row {
    ($($op:ident $name:ident $text:literal $prefix:literal $code:literal
       $immediates:ident $(($($argument:literal),+))? [$($param:ident)*] -> [$($result:ident)*]
       $proposal:ident $class:ident;)*) => { $(Op::$op)|* };
}

impl Translator<'_> {
    /// Translates the current frame's function, whose arguments are the top variables.
    fn body(&mut self) {
        self.open_body();
        while self.controls.len() > self.frame.body {
            self.step();
        }
    }

    /// Translates the next instruction that control can reach, or that ends a block.
    fn step(&mut self) {
        if self.is_reachable && self.is_too_large() {
            // The function will be declined, so make haste to its end.
            self.trap(Trap::UnreachableCodeReached);
        }
        if !self.is_reachable {
            self.skip_unreachable();
        }
        self.offset = self.reader.offset();
        let op = self.reader.op();
        self.unpaid_fuel += fuel_cost(op);
        if matches!(op.info().observer, Observer::READS | Observer::DIAG) {
            self.locate(self.offset);
        }
        match op {
            group!(control) => self.control(op),
            group!(variable) => self.variable(op),
            group!(constant) => self.constant(op),
            group!(compare) => self.compare(op),
            group!(unary, saturating) => self.unary(op),
            group!(binary) => self.binary(op),
            group!(checked) if op.info().params.len() == 1 => self.unary(op),
            group!(checked) => self.divide(op),
            group!(wide) => self.wide(op),
            group!(load, simd_load) => self.load(op),
            group!(store, simd_store) => self.store(op),
            group!(simd_load_lane, simd_store_lane) => self.access_lane(op),
            group!(atomic_load, atomic_store, atomic_rmw, atomic_cmpxchg) => self.atomic(op),
            group!(memory, atomic_sync) => self.whole_memory(op),
            group!(table) => self.table(op),
            group!(reference) => self.reference(op),
            group!(gc) => {
                self.notes.has_redundancy = true;
                self.object(op)
            }
            group!(simd_immediate, simd_extract, simd_replace, simd_plain) => self.vector(op),
        }
        if self.module.engine.settings.deterministic
            && let Some(floats) = Floats::of(op)
        {
            self.canonicalize(floats);
        }
    }

    fn is_too_large(&self) -> bool {
        self.cursor.func.dfg.num_insts() + self.listed_values > MAX_IR_SIZE
    }

    /// Attributes the IR that follows to the opcode at an offset in the current frame's function.
    fn locate(&mut self, offset: u32) {
        let position = match self.frame.call {
            None => offset,
            Some(caller) => {
                self.notes.inlined.push(Inlined { offset, caller });
                Site::INLINED + (self.notes.inlined.len() as u32 - 1)
            }
        };
        self.cursor.set_srcloc(SourceLoc::new(position));
    }

    fn variable(&mut self, op: Op) {
        match op {
            Op::Drop => _ = self.pop(),
            Op::Select | Op::TypedSelect => {
                self.reader.skip_immediates(op);
                let (condition, [a, b]) = (self.pop_condition(), self.pop_array());
                let chosen = self.ins().select(condition, a, b);
                self.facts[chosen] = self.facts[a].either(self.facts[b]);
                self.push(chosen);
            }
            Op::LocalGet => {
                let local = self.frame.locals + self.reader.u32() as usize;
                self.push(self.variables[local]);
            }
            Op::LocalSet | Op::LocalTee => {
                let local = self.frame.locals + self.reader.u32() as usize;
                self.variables[local] = if op == Op::LocalSet {
                    self.pop()
                } else {
                    self.top()
                };
            }
            Op::GlobalGet => self.global_get(),
            Op::GlobalSet => self.global_set(),
            _ => unreachable!("{op} is in another group"),
        }
    }

    fn reference(&mut self, op: Op) {
        match op {
            Op::RefNull => {
                self.reader.heap_type();
                let null = self.null();
                self.push(null);
            }
            Op::RefIsNull => self.compare(Op::I32Eqz),
            Op::RefEq => self.compare(Op::I32Eq),
            Op::RefFunc => {
                let func = self.reader.u32();
                let reference = self.func_reference(func);
                self.push(reference);
            }
            Op::RefAsNonNull => self.require_non_null(self.top(), Trap::NullReference),
            _ => unreachable!("{op} is in another group"),
        }
    }

    fn constant(&mut self, op: Op) {
        let (reader, builder) = (&mut self.reader, self.cursor.ins());
        let value = match op {
            Op::I32Const => builder.iconst(I32, i64::from(reader.i32() as u32)),
            Op::I64Const => builder.iconst(I64, reader.i64()),
            Op::F32Const => builder.f32const(f32::from_bits(reader.f32_bits())),
            Op::F64Const => builder.f64const(f64::from_bits(reader.f64_bits())),
            _ => unreachable!("{op} is in another group"),
        };
        self.push(value);
    }
}
