//! Rewriting a valid body with `try_table` and `throw_ref`, in time and space linear in its size.
//!
//! ```text
//! try T              block T
//!                      block (lands $b)
//!                        block (lands $a)
//!                          try_table T (catch $a 0) (catch_ref $b 1)
//!   BODY                     BODY
//!                          end  br 2
//! catch $a               end
//!   A                    A  br 1
//! catch $b             end  local.set $caught
//!   B  rethrow 0       B  local.get $caught  throw_ref
//! end                end
//! ```
//!
//! A `try` that delegates becomes a `try_table` that sends every exception to a relay. That is a block
//! around all the code of the guard that it delegates to, followed by a `throw_ref`.

use super::outline::{self, Guard};
use super::{Landing, LegacyOp, Run};
use crate::{BlockType, Immediates, ModuleInfo, Op, Reader, Span};

/// The value type `exnref`.
const EXNREF: u8 = 0x69;

/// An open block of the original. A level counts the translation's open blocks, the body's being 1.
#[derive(Clone, Copy, Default)]
struct Block {
    /// The level of the block that its label names.
    level: u32,
    /// Its number among the guards, if it is one.
    guard: Option<usize>,
    /// How many of its arms have begun.
    arms: usize,
    /// The local that holds the exception of its current arm, if that is rethrown.
    caught: Option<u32>,
}

struct Translator<'a> {
    module: &'a ModuleInfo,
    reader: Reader<'a>,
    guards: Vec<Guard>,
    /// For each guard that has opened, the level of its relay.
    relays: Vec<u32>,
    open: Vec<Block>,
    level: u32,
    /// The first local that no open arm has, and the greatest that it has been.
    next_local: u32,
    num_locals: u32,
    bytes: Vec<u8>,
    runs: Vec<Run>,
    /// The offset up to which the original has been copied or replaced.
    done: u32,
}

/// The translation of the valid body at `span`, and where each part comes from.
pub(super) fn body(module: &ModuleInfo, span: Span, num_locals: u32) -> (Vec<u8>, Vec<Run>) {
    let mut reader = module.reader(span.start);
    let local_runs = reader.u32();
    let first_run = reader.offset();
    (0..local_runs).for_each(|_| _ = (reader.u32(), reader.val_type()));
    let mut translator = Translator {
        module,
        reader,
        guards: outline::guards(reader),
        relays: Vec::new(),
        open: Vec::new(),
        level: 1,
        next_local: num_locals,
        num_locals,
        bytes: Vec::with_capacity(span.len() as usize * 3 / 2),
        runs: Vec::new(),
        done: span.start,
    };
    let mut arms = translator.guards.iter().flat_map(|guard| &guard.arms);
    let rethrows = arms.any(|arm| arm.is_rethrown);

    translator.replace(span.start, first_run);
    translator.number(u64::from(local_runs) + u64::from(rethrows));
    translator.replace(reader.offset(), reader.offset());
    // How many locals the arms take is known last, so their count has a fixed width.
    let count_at = translator.bytes.len();
    if rethrows {
        translator.bytes.extend([0x80, 0x80, 0x80, 0, EXNREF]);
    }
    translator.open_guard(1, None);
    while !translator.open.is_empty() {
        translator.instruction();
    }
    translator.copy_to(span.end);

    let count = translator.num_locals - num_locals;
    for (byte, shift) in translator.bytes[count_at..].iter_mut().zip([0, 7, 14, 21]) {
        *byte |= (count >> shift) as u8 & 0x7f;
    }
    (translator.bytes, translator.runs)
}

impl Translator<'_> {
    fn instruction(&mut self) {
        let at = self.reader.offset();
        match self.reader.legacy_op() {
            Some(LegacyOp::Try) => self.r#try(at),
            Some(LegacyOp::Catch) => {
                self.reader.u32();
                self.begin_arm(at);
            }
            Some(LegacyOp::CatchAll) => self.begin_arm(at),
            Some(LegacyOp::Delegate) => {
                self.reader.u32();
                self.close_guard(at);
            }
            Some(LegacyOp::Rethrow) => {
                let depth = self.reader.u32();
                let caught = self.block(depth).caught.expect("the arm is rethrown");
                self.replace(at, self.reader.offset());
                self.op_with(Op::LocalGet, caught);
                self.op(Op::ThrowRef);
            }
            None => self.standard_instruction(at),
        }
    }

    fn standard_instruction(&mut self, at: u32) {
        let op = self.reader.op();
        match (op, op.info().immediates) {
            (Op::End, _) if self.block(0).guard.is_some() => self.close_guard(at),
            (Op::End, _) => {
                self.open.pop();
                self.level -= 1;
            }
            (_, Immediates::Block) => {
                self.reader.block_type();
                self.level += 1;
                self.open.push(Block {
                    level: self.level,
                    ..Block::default()
                });
            }
            (_, Immediates::TryTable) => self.try_table(at),
            (_, Immediates::Label) => self.relabel(),
            (_, Immediates::Labels) => (0..=self.reader.u32()).for_each(|_| self.relabel()),
            (_, Immediates::Cast) => {
                self.reader.byte();
                self.relabel();
                self.reader.heap_type();
                self.reader.heap_type();
            }
            _ => self.reader.skip_immediates(op),
        }
    }

    /// Reads a block type, and gives its bytes and the index of the type that has its parameters.
    fn block_type(&mut self) -> (Span, Option<u32>) {
        let mut before = self.reader;
        let has_params = match self.reader.block_type() {
            BlockType::Func(ty) => !self.module.registry.func_type(ty).params().is_empty(),
            _ => false,
        };
        let (start, end) = (before.offset(), self.reader.offset());
        (Span { start, end }, has_params.then(|| before.u32()))
    }

    fn try_table(&mut self, at: u32) {
        let (_, params) = self.block_type();
        for _ in 0..self.reader.u32() {
            let names_tag = self.reader.byte() & 2 == 0;
            if names_tag {
                self.reader.u32();
            }
            self.relabel();
        }
        self.copy_to(self.reader.offset());
        self.stand_for(at);
        self.level += 1;
        self.open_guard(self.level, params);
    }

    fn r#try(&mut self, at: u32) {
        let (ty, params) = self.block_type();
        self.replace(at, ty.end);
        let Guard { arms, delegate, .. } = &self.guards[self.relays.len()];
        let (arms, delegate, level) = (arms.clone(), *delegate, self.level + 1);
        if let Some(target) = delegate {
            let label = self.level - self.relays[target];
            self.open_typed(Op::TryTable, ty);
            self.number(1);
            self.clause(None, true, label);
        } else {
            self.open_typed(Op::Block, ty);
        }
        if !arms.is_empty() {
            for arm in arms.iter().rev() {
                self.open_landing(Landing::new(params, arm.tag, arm.is_rethrown));
            }
            self.open_typed(Op::TryTable, ty);
            self.number(arms.len() as u64);
            for (arm, label) in arms.iter().zip(0..) {
                self.clause(arm.tag, arm.is_rethrown, label);
            }
        }
        self.open_guard(level, params);
    }

    /// Notes that the next guard has opened, with its label at `level`, and opens its relay.
    fn open_guard(&mut self, level: u32, params: Option<u32>) {
        let guard = self.relays.len();
        if self.guards[guard].is_target {
            self.open_landing(Landing::new(params, None, true));
        }
        self.relays.push(self.level);
        self.open.push(Block {
            level,
            guard: Some(guard),
            ..Block::default()
        });
    }

    /// Ends the guarded code or the current arm of the innermost block, at the instruction just read.
    fn end_part(&mut self, at: u32) -> (Block, usize) {
        self.replace(at, self.reader.offset());
        let block = self.open.pop().expect("a block is open");
        let guard = block.guard.expect("it is a guard");
        if block.arms == 0 && self.guards[guard].is_target {
            self.leave_and_end(block);
            self.op(Op::ThrowRef);
        }
        self.next_local -= u32::from(block.caught.is_some());
        (block, guard)
    }

    fn begin_arm(&mut self, at: u32) {
        let (mut block, guard) = self.end_part(at);
        if block.arms == 0 {
            self.end();
        }
        self.leave_and_end(block);
        block.caught = self.guards[guard].arms[block.arms]
            .is_rethrown
            .then_some(self.next_local);
        if let Some(local) = block.caught {
            self.op_with(Op::LocalSet, local);
            self.next_local += 1;
            self.num_locals = self.num_locals.max(self.next_local);
        }
        block.arms += 1;
        self.open.push(block);
    }

    fn close_guard(&mut self, at: u32) {
        self.end_part(at);
        self.end();
    }

    /// Reads a label, and renumbers it if blocks have been added on the way to it.
    fn relabel(&mut self) {
        let at = self.reader.offset();
        let depth = self.reader.u32();
        let new_depth = self.level - self.block(depth).level;
        if new_depth != depth {
            self.replace(at, self.reader.offset());
            self.number(new_depth.into());
        }
    }

    fn block(&self, depth: u32) -> Block {
        self.open[self.open.len() - 1 - depth as usize]
    }
}

/// Writing the translation.
impl Translator<'_> {
    fn copy_to(&mut self, end: u32) {
        let span = Span {
            start: self.done,
            end,
        };
        if !span.is_empty() {
            self.begin_run(span.start, true);
            self.bytes.extend_from_slice(self.module.slice(span));
        }
        self.done = end;
    }

    /// Copies up to `start`, and lets what is written next replace the bytes from there to `end`.
    fn replace(&mut self, start: u32, end: u32) {
        self.copy_to(start);
        self.stand_for(start);
        self.done = end;
    }

    fn stand_for(&mut self, origin: u32) {
        self.begin_run(origin, false);
    }

    fn begin_run(&mut self, origin: u32, is_copy: bool) {
        self.runs.push(Run {
            start: self.bytes.len() as u32,
            origin,
            is_copy,
        });
    }

    /// Writes a LEB128 that reads the same signed and unsigned.
    fn number(&mut self, mut value: u64) {
        while value >= 0x40 {
            self.bytes.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.bytes.push(value as u8);
    }

    fn op(&mut self, op: Op) {
        self.bytes.push(op.info().code as u8);
    }

    fn op_with(&mut self, op: Op, index: u32) {
        self.op(op);
        self.number(index.into());
    }

    fn open_typed(&mut self, op: Op, ty: Span) {
        self.op(op);
        self.bytes.extend_from_slice(self.module.slice(ty));
        self.level += 1;
    }

    fn open_landing(&mut self, landing: Landing) {
        self.op(Op::Block);
        self.number(self.module.types.len() as u64 + landing.number());
        self.level += 1;
    }

    fn clause(&mut self, tag: Option<u32>, with_ref: bool, label: u32) {
        let kind = u8::from(tag.is_none()) << 1 | u8::from(with_ref);
        self.bytes.push(kind);
        (tag.into_iter().chain([label])).for_each(|index| self.number(index.into()));
    }

    fn end(&mut self) {
        self.op(Op::End);
        self.level -= 1;
    }

    /// Branches out of `block`, and ends the landing that it is in.
    fn leave_and_end(&mut self, block: Block) {
        self.op_with(Op::Br, self.level - block.level);
        self.end();
    }
}
