//! The typing rules of blocks, branches, calls and throws.

use super::table_builder::{Action, CLOSES, Event, JUMPS, LOOPS, OPENS};
use super::{Signature, Ty, Types, Validator};
use crate::decode::Raw;
use crate::{BlockType, BodyFlags, Error, HeapType, RefType, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum BlockKind {
    /// A `block`, a `try_table`, or an `if` past its `else`.
    Block,
    Loop,
    /// An `if` before its `else`.
    If,
    /// A whole function or constant expression.
    Body,
    /// A legacy `try`, before its arms and in each kind of arm.
    Try,
    Catch,
    CatchAll,
}

/// An open block.
#[derive(Clone, Copy, Debug)]
pub(super) struct ControlFrame {
    pub kind: BlockKind,
    /// Whether the rest of it cannot be reached, so that its stack has any operand asked for.
    pub unreachable: bool,
    /// How many operands lie under its own.
    pub base: u32,
    pub signature: Signature,
    /// How many locals had been assigned when it opened.
    pub assigned: u32,
}

impl ControlFrame {
    /// The operands that a branch to it takes.
    #[inline(always)]
    pub fn label(&self) -> Types {
        if self.kind == BlockKind::Loop {
            self.signature.params
        } else {
            self.signature.results
        }
    }
}

impl Validator<'_> {
    #[inline]
    pub(super) fn frame(&self) -> &ControlFrame {
        self.frames
            .last()
            .expect("an instruction is inside a frame")
    }

    #[inline]
    pub(super) fn frame_mut(&mut self) -> &mut ControlFrame {
        self.frames
            .last_mut()
            .expect("an instruction is inside a frame")
    }

    /// Opens a frame with no operands.
    #[inline]
    pub(super) fn open(&mut self, kind: BlockKind, signature: Signature) {
        self.push_frame(kind, signature);
        self.facts.max_depth = self.facts.max_depth.max(self.frames.len() as u32);
        if kind == BlockKind::Loop {
            self.facts.flags.0 |= BodyFlags::LOOPS;
        }
        let action = match kind {
            BlockKind::Loop => OPENS | LOOPS,
            BlockKind::If => OPENS | JUMPS,
            _ => OPENS,
        };
        self.record(action, 0, self.frame().label().len, self.height());
    }

    /// Tells the side table, if one is being built, of the instruction being validated.
    #[inline]
    fn record(&mut self, action: Action, depth: u32, keep: u32, height: u32) {
        if self.builds_tables {
            self.builder.record_one(
                Event {
                    action,
                    at: self.at as u32,
                    depth,
                    keep,
                },
                height,
            );
        }
    }

    #[inline]
    pub(super) fn push_frame(&mut self, kind: BlockKind, signature: Signature) {
        let (base, assigned) = (self.height(), self.locals.assigned.len() as u32);
        self.frames.push(ControlFrame {
            kind,
            unreachable: false,
            base,
            signature,
            assigned,
        });
    }

    pub(super) fn mark_unreachable(&mut self) {
        self.frame_mut().unreachable = true;
        self.stack.truncate(self.frame().base as usize);
    }

    fn block_type(&mut self) -> Result<Signature> {
        if self.is_translation()
            && let Some(signature) = self.landing()
        {
            return Ok(signature);
        }
        Ok(match self.cursor.block_type()?.0 {
            BlockType::Empty => Signature::default(),
            BlockType::Value(ty) => Signature {
                params: Types::NONE,
                results: Types::one(self.resolve(Raw(ty))?),
            },
            BlockType::Func(index) => self.module.context.signature(index.0, self.at)?.signature,
            BlockType::Landing(_) => unreachable!("the grammar has no landings"),
        })
    }

    fn enter(&mut self, kind: BlockKind, signature: Signature) -> Result<()> {
        self.pop_all(signature.params)?;
        self.open(kind, signature);
        self.push_all(signature.params)
    }

    pub(super) fn block(&mut self, kind: BlockKind) -> Result<()> {
        let signature = self.block_type()?;
        if kind == BlockKind::If {
            self.pop(&[Ty::I32])?;
        }
        self.enter(kind, signature)
    }

    pub(super) fn try_table(&mut self) -> Result<()> {
        self.facts.flags.0 |= BodyFlags::TRY_TABLE;
        let signature = self.block_type()?;
        let context = &self.module.context;
        for _ in 0..self.cursor.len()? {
            let catch = self.cursor.catch()?;
            let payload = catch
                .tag
                .map_or(Ok(Types::NONE), |tag| self.tag_payload(tag))?;
            let exception = catch
                .with_ref
                .then(|| self.pack(RefType::non_null(HeapType::Exn)));
            let label = self.label(catch.label)?;
            let sent = || context.list(&payload).iter().chain(&exception).copied();
            if !self.all_match(sent(), label) {
                let (sent, label) = (
                    self.show(&sent().collect::<Vec<_>>()),
                    self.show(context.list(&label)),
                );
                return Err(self.invalid(format_args!(
                    "type mismatch: a catch clause sends {sent} to a label of {label}"
                )));
            }
        }
        self.enter(BlockKind::Block, signature)
    }

    /// Whether values of the types `actual` are exactly as many as `expected`, and match them.
    fn all_match(&self, mut actual: impl Iterator<Item = Ty>, expected: Types) -> bool {
        let matches = |&expected: &Ty| {
            actual
                .next()
                .is_some_and(|ty| ty.matches(expected, &self.module.registry))
        };
        self.module.context.list(&expected).iter().all(matches) && actual.next().is_none()
    }

    /// Pops the innermost frame's results, which must be all that it has.
    pub(super) fn finish_arm(&mut self) -> Result<()> {
        let ControlFrame {
            signature: Signature { results, .. },
            assigned,
            ..
        } = *self.frame();
        if self.operands().len() > results.len as usize {
            return Err(self.mismatch(&self.show(self.module.context.list(&results)), usize::MAX));
        }
        self.locals.forget_since(assigned);
        self.pop_all(results)
    }

    /// Starts the second arm of the innermost frame, an `if`.
    fn begin_else(&mut self) -> Result<()> {
        let frame = self.frame_mut();
        (frame.kind, frame.unreachable) = (BlockKind::Block, false);
        let params = frame.signature.params;
        self.push_all(params)
    }

    pub(super) fn r#else(&mut self) -> Result<()> {
        if self.frame().kind != BlockKind::If {
            return Err(self.cursor.malformed("END opcode expected"));
        }
        self.finish_arm()?;
        if self.builds_tables {
            self.builder.record_else(self.at as u32);
        }
        self.begin_else()
    }

    pub(super) fn end(&mut self) -> Result<()> {
        self.finish_arm()?;
        if self.frame().kind == BlockKind::If {
            self.begin_else()?;
            self.finish_arm()?;
        }
        let signature = self.frame().signature;
        self.record(CLOSES, 0, 0, 0);
        self.frames.pop();
        self.push_all(signature.results)
    }

    /// The operands that the label `depth` frames out takes.
    pub(super) fn label(&self, depth: u32) -> Result<Types> {
        let frame = self.frames.iter().nth_back(depth as usize);
        frame
            .map(ControlFrame::label)
            .ok_or_else(|| Error::unknown(self.at, "label", depth))
    }

    fn add_branch(&mut self, depth: u32, label: Types) {
        // Unreachable code can have too few operands.
        self.record(JUMPS, depth, 0, self.height().saturating_sub(label.len));
    }

    /// Validates a jump to the label `depth` frames out, and leaves the stack as it is.
    fn branch(&mut self, depth: u32) -> Result<Types> {
        let label = self.label(depth)?;
        self.peek(self.module.context.list(&label))?;
        self.add_branch(depth, label);
        Ok(label)
    }

    /// Validates a jump that may not be taken, which leaves operands of the label's types.
    fn branch_or_continue(&mut self, depth: u32) -> Result<()> {
        let label = self.branch(depth)?;
        self.pop_all(label)?;
        self.push_all(label)
    }

    /// Validates a jump that, if it is taken, takes a reference of type `sent` with it.
    pub(super) fn branch_with_ref(&mut self, depth: u32, sent: Ty) -> Result<()> {
        self.ensure(
            self.label(depth)?.len > 0,
            "type mismatch: the label must take a reference",
        )?;
        self.push(sent);
        self.branch_or_continue(depth)?;
        self.pop_any().map(drop)
    }

    pub(super) fn br(&mut self) -> Result<()> {
        let depth = self.cursor.u32()?;
        self.branch(depth)?;
        self.mark_unreachable();
        Ok(())
    }

    pub(super) fn br_if(&mut self) -> Result<()> {
        let depth = self.cursor.u32()?;
        self.label(depth)?;
        self.pop(&[Ty::I32])?;
        self.branch_or_continue(depth)
    }

    pub(super) fn br_table(&mut self) -> Result<()> {
        let count = self.cursor.len()?;
        self.pop(&[Ty::I32])?;
        let mut checked = None;
        for _ in 0..=count {
            let depth = self.cursor.u32()?;
            let label = self.label(depth)?;
            if checked != Some(label) {
                let same_arity = checked.is_none_or(|other: Types| other.len == label.len);
                self.ensure(
                    same_arity,
                    "type mismatch: the labels of `br_table` take different numbers of operands",
                )?;
                self.peek(self.module.context.list(&label))?;
                checked = Some(label);
            }
            self.add_branch(depth, label);
        }
        self.mark_unreachable();
        Ok(())
    }

    pub(super) fn br_on_null(&mut self) -> Result<()> {
        let depth = self.cursor.u32()?;
        let ty = self.pop_ref()?;
        self.branch_or_continue(depth)?;
        self.push(ty.with_null(false));
        Ok(())
    }

    pub(super) fn br_on_non_null(&mut self) -> Result<()> {
        let depth = self.cursor.u32()?;
        let ty = self.pop_ref()?;
        self.branch_with_ref(depth, ty.with_null(false))
    }

    /// Validates an instruction that pops `operands` and does not continue.
    pub(super) fn leave(&mut self, operands: Types) -> Result<()> {
        self.pop_all(operands)?;
        self.mark_unreachable();
        Ok(())
    }

    pub(super) fn tag_payload(&self, tag: u32) -> Result<Types> {
        let context = &self.module.context;
        Ok(context
            .signature(*self.item("tag", &context.tag_types, tag)?, self.at)?
            .signature
            .params)
    }

    /// Reads the immediate of a direct call, and returns the callee's type index.
    pub(super) fn direct_callee(&mut self) -> Result<u32> {
        Ok(self.read_item("function", &self.module.funcs)?.type_index)
    }

    /// As [`direct_callee`](Self::direct_callee), for a call through a table; pops the index.
    pub(super) fn indirect_callee(&mut self) -> Result<u32> {
        let index = self.cursor.u32()?;
        let table = self.table()?;
        self.module.context.signature(index, self.at)?;
        let holds_funcs = self
            .module
            .registry
            .ref_matches(table.element, RefType::FUNCREF);
        self.ensure(
            holds_funcs,
            "type mismatch: an indirect call needs a table of functions",
        )?;
        self.pop(&[Ty::address(table.is_64)]).map(|()| index)
    }

    /// As [`direct_callee`](Self::direct_callee), for a call through a reference; pops the reference.
    pub(super) fn referenced_callee(&mut self) -> Result<u32> {
        let index = self.cursor.u32()?;
        let id = *self.item("type", &self.module.types, index)?;
        self.pop(&[self.pack(RefType::null(HeapType::Concrete(id)))])
            .map(|()| index)
    }

    fn callee_signature(&mut self, callee: fn(&mut Self) -> Result<u32>) -> Result<Signature> {
        let type_index = callee(self)?;
        let callee = self.module.context.signature(type_index, self.at)?;
        self.facts.flags.0 |= callee.flags | BodyFlags::CALLS;
        Ok(callee.signature)
    }

    pub(super) fn call(&mut self, callee: fn(&mut Self) -> Result<u32>) -> Result<()> {
        let signature = self.callee_signature(callee)?;
        self.pop_all(signature.params)?;
        self.push_all(signature.results)
    }

    pub(super) fn tail_call(&mut self, callee: fn(&mut Self) -> Result<u32>) -> Result<()> {
        let signature = self.callee_signature(callee)?;
        self.facts.flags.0 |= BodyFlags::TAIL_CALLS;
        let results = self.module.context.list(&signature.results).iter().copied();
        let fits = self.all_match(results, self.frames[0].signature.results);
        self.ensure(
            fits,
            "type mismatch: a tail call must return what its caller does",
        )?;
        self.leave(signature.params)
    }
}
