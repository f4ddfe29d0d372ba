//! Validating instructions, in one pass that can also build the interpreter's side table.
//!
//! [`Validator::step`] has the typing rule of every instruction, and is the only source of errors.
//! The loop in [`fast`] passes over the instructions that are plainly valid.

mod control;
mod fast;
mod gc;
mod legacy;
mod locals;
mod queries;

mod rules;

mod side_table;
mod stack;
mod stack_maps;
mod table_builder;
mod ty;

pub use queries::Handler;
pub use side_table::{Branch, SideTable, WideBranch};
pub(crate) use side_table::{TableLocation, Tables};
pub use stack_maps::StackMaps;
pub(crate) use ty::{Context, Ty};

use crate::decode::{Cursor, Features, Raw};
use crate::{
    BodyFacts, BodyFlags, Code, Error, ModuleInfo, Op, Proposal, Reader, RefType, Result, Span,
    ValType, limits,
};
use control::{BlockKind, ControlFrame};
use fast::{CasesByOp, Fast};
use locals::Locals;
use table_builder::TableBuilder;
use ty::{Signature, Types};

/// The buffers of a [`Validator`], kept so that the next one allocates nothing.
#[derive(Debug, Default)]
pub(crate) struct Scratch {
    stack: Vec<Ty>,
    frames: Vec<ControlFrame>,
    locals: Locals,
    builder: TableBuilder,
    /// Made at the first body.
    fast: Option<Box<Fast>>,
}

pub(crate) struct Validator<'a> {
    module: &'a ModuleInfo,
    pub features: Features,
    /// What positions count from: the module, or a body's translation.
    code: Code<'a>,
    /// It ends where the code being validated does.
    cursor: Cursor<'a>,
    /// The position of the instruction being validated.
    at: usize,
    /// The operands' types.
    stack: Vec<Ty>,
    frames: Vec<ControlFrame>,
    locals: Locals,
    builder: TableBuilder,
    /// Made at the first body.
    fast: Option<Box<Fast>>,
    cases: Option<Box<CasesByOp<'a>>>,
    builds_tables: bool,
    /// Whether the body has a legacy instruction so far.
    has_legacy: bool,
    facts: BodyFacts,
}

impl<'a> Validator<'a> {
    pub fn new(module: &'a ModuleInfo, features: Features, scratch: Scratch) -> Self {
        let Scratch {
            stack,
            frames,
            locals,
            builder,
            fast,
        } = scratch;
        let cursor = Cursor::new(&[], 0);
        Self {
            module,
            features,
            code: module.code_at(0),
            cursor,
            at: 0,
            stack,
            frames,
            locals,
            builder,
            fast,
            cases: None,
            builds_tables: false,
            has_legacy: false,
            facts: BodyFacts::default(),
        }
    }

    pub fn into_scratch(mut self) -> Scratch {
        self.builder.tables.branches.clear();
        self.builder.tables.wide.clear();
        let Self {
            stack,
            frames,
            locals,
            builder,
            fast,
            ..
        } = self;
        Scratch {
            stack,
            frames,
            locals,
            builder,
            fast,
        }
    }

    /// Builds side tables from now on, with room for those of about `code_bytes` of code.
    pub fn build_tables(&mut self, code_bytes: usize) {
        self.builds_tables = true;
        // Room that is never touched costs nothing, and growing would copy.
        self.builder.tables.branches.reserve(code_bytes / 10);
    }

    pub fn take_tables(&mut self) -> Tables {
        std::mem::take(&mut self.builder.tables)
    }

    /// Starts on the code at `span`, which must leave `results`.
    fn begin(&mut self, span: Span, results: Types) {
        self.code = self.module.code_at(span.start);
        let Code { bytes, base } = self.code;
        self.cursor = Cursor::new(&bytes[..(span.end - base) as usize], span.start - base);
        self.has_legacy = false;
        self.at = self.cursor.position;
        self.stack.clear();

        self.frames.clear();
        self.locals.clear();
        self.facts = BodyFacts::default();
        self.builder.begin();
        self.open(
            BlockKind::Body,
            Signature {
                params: Types::NONE,
                results,
            },
        );
    }

    /// Starts on the body of `func`, and stops before its first instruction.
    fn begin_body(&mut self, func: u32) -> Result<()> {
        let span = self.module.code(func);
        let type_index = self.module.funcs[func as usize].type_index;
        let &ty::Callee {
            signature, flags, ..
        } = self
            .module
            .context
            .signature(type_index, span.start as usize)?;
        self.begin(span, signature.results);
        self.facts.flags = BodyFlags(flags);
        self.facts.num_params = signature.params.len;
        self.facts.num_results = signature.results.len;
        self.declare_locals(signature.params)?;
        self.facts.code_start = self.code.base + self.cursor.position as u32;
        Ok(())
    }

    fn is_translation(&self) -> bool {
        self.code.base != 0
    }

    /// A reader at `position`, in code that has been validated.
    fn reader_at(&self, position: usize) -> Reader<'a> {
        self.module.reader(self.code.base + position as u32)
    }

    /// Validates the body of `func`, and gives the facts of the code that is to run.
    fn body(&mut self, func: u32) -> Result<BodyFacts> {
        match self.instructions(func) {
            Ok(()) if self.has_legacy => self.translated_body(func),
            Ok(()) => Ok(self.facts),
            Err(error) if self.is_translation() => Err(self.in_original(error)),
            Err(error) => Err(error),
        }
    }

    fn instructions(&mut self, func: u32) -> Result<()> {
        self.begin_body(func)?;
        let mut fast = self.fast.take().unwrap_or_else(|| Fast::new(self.module));
        let cases = self
            .cases
            .take()
            .unwrap_or_else(|| fast::cases_by_op(self.module));
        fast.set_code(self.code.base);
        fast.set_locals(&self.locals.listed);
        while !self.frames.is_empty() {
            match (self.locals.all_start_set, self.builds_tables) {
                // The fast loop does not track which locals are set.
                (false, _) => {}
                (true, false) => self.run_fast::<false>(&mut fast, &cases),
                (true, true) => self.run_fast::<true>(&mut fast, &cases),
            }
            self.step()?;
        }
        (self.fast, self.cases) = (Some(fast), Some(cases));
        limits::OPERANDS.check(self.facts.max_height as usize, self.at)?;
        if self.cursor.remaining() > 0 {
            return Err(self
                .cursor
                .malformed("section size mismatch: instructions follow the body's end"));
        }
        Ok(())
    }

    /// Validates the body of `func`, and keeps nothing of it.
    pub fn check_body(&mut self, func: u32) -> Result<BodyFacts> {
        self.body(func).map_err(|error| error.in_func(func))
    }

    /// Validates the body of `func`, and publishes its facts and its side table's place in `store`.
    pub fn body_into(&mut self, func: u32, store: Option<u32>) -> Result<()> {
        let facts = self.check_body(func)?;
        self.module
            .body(func)
            .publish(facts, store.map(|store| self.builder.finish(store)));
        Ok(())
    }

    /// Validates the well-formed constant expression at `span`.
    pub fn constant(&mut self, span: Span, expected: ValType) -> Result<()> {
        self.begin(span, Types::one(self.pack(expected)));
        while !self.frames.is_empty() {
            self.at = self.cursor.position;
            if let Some(op) = self.cursor.legacy_op() {
                return Err(self.not_constant(op.text()));
            }
            let op = self.cursor.op()?;
            self.check_constant(op)?;
            match op {
                // Here `ref.func` declares its function, so it need not be declared elsewhere.
                Op::RefFunc => _ = self.ref_func()?,
                _ => self.instruction(op)?,
            }
        }
        Ok(())
    }

    fn check_constant(&mut self, op: Op) -> Result<()> {
        use Op::*;
        match op {
            End | I32Const | I64Const | F32Const | F64Const | V128Const | RefNull | RefFunc => {
                Ok(())
            }
            StructNew | StructNewDefault | ArrayNew | ArrayNewDefault | ArrayNewFixed => Ok(()),
            RefI31 | AnyConvertExtern | ExternConvertAny => Ok(()),
            I32Add | I32Sub | I32Mul | I64Add | I64Sub | I64Mul => self.require(
                Proposal::ExtendedConst,
                "arithmetic in a constant expression",
            ),
            GlobalGet => {
                let index = self.cursor.clone().u32()?;
                if self.item("global", &self.module.context.globals, index)?.1 {
                    Err(self.invalid(format_args!(
                        "constant expression required: global {index} is mutable"
                    )))
                } else if index >= self.module.imported.globals {
                    self.require(Proposal::Gc, "a defined global in a constant expression")
                } else {
                    Ok(())
                }
            }
            _ => Err(self.not_constant(op.info().text)),
        }
    }

    fn not_constant(&self, op: &str) -> Error {
        self.invalid(format_args!(
            "constant expression required: `{op}` is not constant"
        ))
    }

    /// Validates the next instruction.
    fn step(&mut self) -> Result<()> {
        self.at = self.cursor.position;
        if let Some(op) = self.cursor.legacy_op() {
            return self.legacy_instruction(op);
        }
        let op = self.cursor.op()?;
        self.instruction(op)
    }

    #[cold]
    fn invalid(&self, message: impl std::fmt::Display) -> Error {
        Error::invalid(self.at, message)
    }

    #[inline]
    fn ensure(&self, holds: bool, message: impl std::fmt::Display) -> Result<()> {
        if holds {
            Ok(())
        } else {
            Err(self.invalid(message))
        }
    }

    fn require(&mut self, proposal: Proposal, what: &str) -> Result<()> {
        self.features.require(proposal, what, self.at)
    }

    /// The item at `index` of the index space `items`.
    #[inline]
    fn item<T>(&self, what: &str, items: &'a [T], index: u32) -> Result<&'a T> {
        items
            .get(index as usize)
            .ok_or_else(|| Error::unknown(self.at, what, index))
    }

    /// Reads an index into `items`.
    #[inline]
    fn read_item<T>(&mut self, what: &str, items: &'a [T]) -> Result<&'a T> {
        let index = self.cursor.u32()?;
        self.item(what, items, index)
    }

    fn pack(&self, ty: impl Into<ValType>) -> Ty {
        Ty::new(ty.into(), &self.module.registry)
    }

    #[inline]
    fn resolve(&mut self, raw: Raw<ValType>) -> Result<Ty> {
        let ty =
            self.features
                .resolve(raw, |index| self.module.types.get(index).copied(), self.at)?;
        Ok(self.pack(ty))
    }

    fn resolve_ref(&mut self, raw: RefType) -> Result<RefType> {
        self.features.resolve_ref(
            Raw(raw),
            &|index| self.module.types.get(index).copied(),
            self.at,
        )
    }
}
