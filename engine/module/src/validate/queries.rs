//! What is learnt about a function only when it is asked for, by validating it again.

use std::sync::OnceLock;

use super::control::BlockKind;
use super::table_builder::Target;
use super::{Scratch, SideTable, Tables, Validator};
use crate::decode::Features;
use crate::gates::Endtable;
use crate::info::Analysis;
use crate::{BodyFacts, ModuleInfo, Op, Proposals, Result, Span};

/// A catch clause, and where it goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Handler {
    /// The instructions that it guards: from the first inside its `try_table` to just past the `end`.
    pub range: Span,
    /// The index of the tag that it catches, or `None` if it catches all.
    pub tag: Option<u32>,
    /// Whether it passes an `exnref` after the payload.
    pub with_ref: bool,
    /// The offset at which execution goes on, as for a branch to its label.
    pub target: u32,
    /// How many operands stay on the stack, under the payload.
    pub height: u32,
    /// The index of the first side-table entry at or after `target`.
    pub entry: u32,
    /// How many blocks are open at `target`, counting neither the function's nor a loop that starts there.
    pub open_blocks: u32,
}

impl ModuleInfo {
    pub(crate) fn features(&self) -> Features {
        Features {
            allowed: self.gates.proposals(),
            needs: Proposals::NONE,
        }
    }

    /// Sets aside a place for side tables, so that locations can name it before it is filled.
    pub(crate) fn tables_store(&self) -> u32 {
        self.side_tables.push(OnceLock::new()) as u32
    }

    pub(crate) fn fill_tables_store(&self, store: u32, tables: Tables) {
        self.side_tables[store as usize]
            .set(tables)
            .expect("a store is filled once");
    }

    /// Runs `job` on a validator that reuses the module's buffers, unless another thread has them.
    pub(super) fn with_validator<T>(&self, job: impl FnOnce(&mut Validator<'_>) -> T) -> T {
        let mut spare = Scratch::default();
        let mut kept = self.scratch.try_lock();
        let scratch = kept.as_deref_mut().unwrap_or(&mut spare);
        let mut validator = Validator::new(self, self.features(), std::mem::take(scratch));
        let result = job(&mut validator);
        *scratch = validator.into_scratch();
        result
    }

    /// Validates the body of `func`, and publishes its facts and, if it is to have one, its side table.
    #[inline(never)]
    fn analyse(&self, func: u32) -> Result<&Analysis> {
        let with_table = self.gates.endtable() != Endtable::Scan;
        self.with_validator(|validator| {
            validator.builds_tables = with_table;
            let facts = validator.body(func);
            let facts = facts
                .map_err(|error| self.grammar_error_in(func).unwrap_or(error.in_func(func)))?;
            let location = with_table.then(|| {
                let store = self.tables_store();
                let location = validator.builder.finish(store);
                self.fill_tables_store(store, validator.take_tables());
                location
            });
            Ok(self.body(func).publish(facts, location))
        })
    }

    #[inline]
    fn analysis(&self, func: u32) -> Result<&Analysis> {
        let kept = self.body(func).analysis.get();
        kept.map_or_else(|| self.analyse(func), Ok)
    }

    /// The facts about the defined function `func`. Only under `lazy-validate` can this fail.
    #[inline]
    pub fn ensure_valid(&self, func: u32) -> Result<&BodyFacts> {
        Ok(&self.analysis(func)?.facts)
    }

    /// The side table of the defined function `func`, which is built now unless it has been already.
    /// Under `endtable=scan` there is none.
    ///
    /// It stays at the same address for as long as the module lives. Only under `lazy-validate` can
    /// this fail.
    pub fn side_table(&self, func: u32) -> Result<Option<SideTable<'_>>> {
        Ok(self.analysis(func)?.table.as_ref().map(|location| {
            let store = self.side_tables[location.store as usize].get();
            store
                .expect("a store is filled before the module is shared")
                .get(location)
        }))
    }

    /// The catch clauses of the valid function `func`, in the order of their ranges' ends.
    ///
    /// Those of an inner `try_table` come before those of an outer one, so the first that guards an
    /// offset and matches an exception is the one that catches it.
    pub fn handlers(&self, func: u32) -> Vec<Handler> {
        self.with_validator(|validator| validator.handlers(func))
            .expect("the function is valid")
    }
}

/// The handlers that one open block has a part in, by their indices.
#[derive(Default)]
struct Roles {
    /// Its opcode.
    start: Target,
    guards: std::ops::Range<usize>,
    is_target_of: Vec<usize>,
}

impl Validator<'_> {
    fn handlers(&mut self, func: u32) -> Result<Vec<Handler>> {
        self.builds_tables = true;
        self.begin_body(func)?;
        let mut handlers: Vec<Handler> = Vec::new();
        let mut blocks = vec![Roles::default()];
        while let Some(&innermost) = self.frames.last() {
            let start = self.builder.here(self.cursor.position);
            let mut reader = self.reader_at(self.cursor.position);
            self.step()?;
            let after = self.cursor.position;
            let first = handlers.len();
            match reader.op() {
                Op::TryTable => {
                    reader.block_type();
                    for _ in 0..reader.u32() {
                        let catch = reader.catch();
                        let index = blocks.len() - 1 - catch.label as usize;
                        blocks[index].is_target_of.push(handlers.len());
                        handlers.push(Handler {
                            range: self.cursor.span_from(after),
                            tag: catch.tag,
                            with_ref: catch.with_ref,
                            target: 0,
                            height: self.frames[index].base,
                            entry: 0,
                            open_blocks: index.saturating_sub(1) as u32,
                        });
                    }
                }
                Op::End => {
                    let roles = blocks.pop().expect("each frame has its roles");
                    let target = match innermost.kind {
                        BlockKind::Loop => roles.start,
                        BlockKind::Body => self.builder.here(self.at),
                        _ => self.builder.here(after),
                    };
                    handlers[roles.guards]
                        .iter_mut()
                        .for_each(|handler| handler.range.end = after as u32);
                    for index in roles.is_target_of {
                        (handlers[index].target, handlers[index].entry) =
                            (target.offset, target.entry);
                    }
                }
                _ => {}
            }
            blocks.resize_with(self.frames.len(), || Roles {
                start,
                guards: first..handlers.len(),
                ..Roles::default()
            });
        }
        for Handler { range, target, .. } in &mut handlers {
            for position in [&mut range.start, &mut range.end, target] {
                *position += self.code.base;
            }
        }
        handlers.sort_by_key(|handler| handler.range.end);
        Ok(handlers)
    }
}
