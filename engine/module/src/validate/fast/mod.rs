//! The fast loop, which validates nearly all of real code without branching on the opcode.
//!
//! Opcodes follow each other unpredictably, so a `match` on each costs more in mispredicted branches
//! than in work. Here every common instruction runs the same thirty or so machine instructions:
//!
//! - [`window`] finds where instructions start;
//! - [`plan`] looks up each one's [`Effect`];
//! - [`effect`] applies it to a stack held in one register.
//!
//! [`irregular`] finds the effect of a less common instruction. At anything else, an error included,
//! the loop hands its state back, and [`Validator::step`] decides. So the loop can only accept: it
//! builds no errors and knows nothing of references.

mod effect;
mod irregular;
mod plan;
mod window;

pub(crate) use effect::Effect;

pub(crate) use plan::Cases;

use super::control::ControlFrame;
use super::table_builder::{Event, LOOPS, TableBuilder};
use super::{Signature, Ty, Types, Validator};
use crate::ops::code;
use crate::{BodyFlags, ModuleInfo};
use effect::{DEAD, Nibbles};
use plan::{CALL, LOOP, NO_RESULT, Note, PLAN, Standing};
use window::{LARGE, NOWHERE, SMALL, WIDTH, Window};

/// The fast loop's tables for one module.
#[derive(Debug)]
pub(super) struct Fast {
    window: Window,
    /// The offset of the code that the window is in.
    base: u32,
    /// The regions that [`plan`] describes.
    columns: Vec<u8>,
    /// The place of the body's frame in the columns.
    frames: usize,
    /// Where the last run met control instructions, if it was asked to list them.
    events: [u8; 256],
    num_events: u8,
}

/// What the loop keeps in registers.
#[derive(Clone, Copy)]
struct State {
    position: usize,
    stack: Nibbles,
    /// Every stack so far, joined by `|`.
    stacks: Nibbles,
    /// The innermost frame's place in the columns.
    frame: u32,
    /// The greatest place of a frame so far.
    deepest: u32,
    /// The [`BodyFlags`] so far.
    flags: u8,
    /// How many operands the outer frames have. Only a step can change it.
    outer_height: u32,
}

/// Each opcode's cases.
pub(super) type CasesByOp<'a> = [&'a Cases; 256];

pub(super) fn cases_by_op(module: &ModuleInfo) -> Box<CasesByOp<'_>> {
    let is_64 = module.memories.first().map(|memory| memory.is_64);
    let mut cases = Box::new(std::array::from_fn(|code| PLAN.cases(code, is_64)));
    cases[code::Call as usize] = module.context.calls();
    cases
}

impl Fast {
    pub fn new(module: &ModuleInfo) -> Box<Self> {
        let most = module.funcs.len().clamp(SMALL, LARGE);
        let frames = plan::FUNCS + most + 1 + SMALL;
        let mut columns = vec![0; frames + 2 * WIDTH];
        columns[plan::ALIGNMENTS..][..=plan::MAX_ALIGN].fill(1);
        columns[plan::BLOCK_TYPES + 0x40] = NO_RESULT;
        for (byte, ty) in [
            (0x7f, Ty::I32),
            (0x7e, Ty::I64),
            (0x7d, Ty::F32),
            (0x7c, Ty::F64),
        ] {
            columns[plan::BLOCK_TYPES + byte] = ty.column();
        }
        for (index, &(ty, mutable)) in module.context.globals.iter().take(SMALL).enumerate() {
            columns[plan::GLOBALS + index] = ty.column();
            columns[plan::MUTABLE_GLOBALS + index] = if mutable { ty.column() } else { 0 };
        }
        for (column, func) in columns[plan::FUNCS..][..most].iter_mut().zip(&module.funcs) {
            *column = u8::try_from(func.type_index + 1).unwrap_or(0);
        }
        Box::new(Self {
            window: Window::new(most as u16),
            base: 0,
            columns,
            frames,
            events: [0; 256],
            num_events: 0,
        })
    }

    /// Prepares for positions in the code at offset `base`.
    pub fn set_code(&mut self, base: u32) {
        if std::mem::replace(&mut self.base, base) != base {
            self.window.start = NOWHERE;
        }
    }

    pub fn set_locals(&mut self, locals: &[Ty]) {
        let region = &mut self.columns[plan::LOCALS..][..SMALL];
        region.fill(0);
        region
            .iter_mut()
            .zip(locals)
            .for_each(|(column, ty)| *column = ty.column());
    }

    /// The notes of the open frames, the outermost first.
    fn notes(&mut self, state: &State) -> &mut [u8] {
        &mut self.columns[self.frames..=state.frame as usize]
    }

    /// Makes room for the frame at `place` and for all that one window can open above it.
    #[inline]
    fn reserve_frames(&mut self, place: usize) {
        if self.columns.len() < place + WIDTH {
            self.columns.resize(place + 2 * WIDTH, 0);
        }
    }

    /// Runs to `limit` in the window, or to an instruction that does not fit.
    ///
    /// It is kept apart from its caller so that all of its state stays in registers.
    #[inline(never)]
    #[allow(unsafe_code)]
    fn run<const TABLES: bool>(&mut self, state: &mut State, limit: usize, cases: &CasesByOp<'_>) {
        self.reserve_frames(state.frame as usize);
        let Self {
            window,
            columns,
            events,
            ..
        } = self;
        let (columns, keys) = (&mut columns[..], &PLAN.keys);
        let State {
            mut stack,
            mut stacks,
            mut deepest,
            ..
        } = *state;
        // The innermost frame's place in the low half, and counts of loops and calls in the high.
        let mut counts = u64::from(state.frame);
        let (mut at, limit) = (state.position - window.start, limit.min(WIDTH));
        let mut num_events = 0u8;
        while at < limit {
            let (op, frame) = (usize::from(window.op[at]), counts as u32);
            let place = (frame & keys.from_frame[op] | keys.region[op])
                .wrapping_add_signed(window.argument[at].into());
            // SAFETY: a region and its greatest argument end before the frames. A label is less than
            // the `SMALL` zeros before them, and `frame` stays within them: the body's cannot close,
            // and there is room for one to open at each byte of the window.
            let column = unsafe { *columns.get_unchecked(place as usize) };
            let effect = &cases[op][usize::from(column)];
            let Some(after) = effect.apply(stack) else {
                break;
            };
            stack = after;
            stacks |= after;
            // SAFETY: as above. Unless a frame opens here, this place is unused.
            unsafe { *columns.get_unchecked_mut(frame as usize + 1) = effect.frame };
            counts = counts.wrapping_add_signed(keys.count_change[op]);
            deepest = deepest.max(counts as u32);
            if TABLES {
                events[usize::from(num_events)] = at as u8;
                num_events = num_events.wrapping_add(keys.is_event[op]);
            }
            at = window.next[at].into();
        }
        self.num_events = num_events;
        let flag = |unit: u64, flag: u8| if (counts / unit) as u8 == 0 { 0 } else { flag };
        let flags = state.flags | flag(LOOP, BodyFlags::LOOPS) | flag(CALL, BodyFlags::CALLS);
        *state = State {
            position: window.start + at,
            stack,
            stacks,
            frame: counts as u32,
            deepest,
            flags,
            ..*state
        };
    }

    /// Tells `builder` of the control instructions that the last run met.
    #[inline(never)]
    fn report(&self, builder: &mut TableBuilder, height: u32) {
        let events = self.events[..self.num_events.into()].iter().map(|&at| {
            let at = usize::from(at);
            let (action, argument) = (
                PLAN.keys.action[usize::from(self.window.op[at])],
                self.window.argument[at],
            );
            // The argument is a label negated, or else a block type.
            let (depth, keep) = (
                argument.min(0).unsigned_abs().into(),
                ((argument > 0x40) & (action & LOOPS == 0)).into(),
            );
            Event {
                action,
                at: (self.window.start + at) as u32,
                depth,
                keep,
            }
        });
        match height {
            // The usual case is compiled on its own, since no branch in it can have operands to drop.
            0 => builder.record(events, 0),
            _ => builder.record(events, height),
        }
    }
}

impl Validator<'_> {
    /// Validates instructions until the body ends or one needs [`step`](Self::step).
    pub(super) fn run_fast<const TABLES: bool>(&mut self, fast: &mut Fast, cases: &CasesByOp<'_>) {
        let Some(mut state) = self.take_state(fast) else {
            return;
        };
        let (start, end) = (state.position, self.cursor.bytes.len());
        while state.position < end {
            if state.position.wrapping_sub(fast.window.start) >= WIDTH {
                fast.window.move_to(self.code.bytes, state.position);
            }
            let limit = end.min(fast.window.start + WIDTH);
            fast.run::<TABLES>(&mut state, limit - fast.window.start, cases);
            if TABLES {
                fast.report(&mut self.builder, state.outer_height);
            }
            if state.position < limit && self.irregular(fast, &mut state).is_none() {
                break;
            }
        }
        // If an immediate ran past the body's end, the next step reports it.
        self.cursor.position = state.position;
        if state.position > start {
            self.return_state(fast, &state);
        }
    }

    /// The validator's state in the loop's form, if it has one. Every step is followed by this, which
    /// keeps the note of the innermost frame true.
    fn take_state(&self, fast: &mut Fast) -> Option<State> {
        let place = fast.frames + self.frames.len() - 1;
        fast.reserve_frames(place);
        fast.columns[place] = self.note().map_or(0, Note::column);
        fast.columns[plan::BODY] = fast.columns[fast.frames];
        let under = if self.frame().unreachable { DEAD } else { 0 };
        Some(State {
            position: self.cursor.position,
            stack: effect::pack(self.operands(), under)?,
            stacks: 0,
            frame: place as u32,
            deepest: place as u32,
            flags: 0,
            outer_height: self.height() - self.operands().len() as u32,
        })
    }

    fn note(&self) -> Option<Note> {
        let ControlFrame {
            kind,
            signature: Signature { params, results },
            base,
            ..
        } = *self.frame();
        let result = match (params.len, results.len) {
            (0, 0) => NO_RESULT,
            (0, 1) => Some(results.one_or_start.column()).filter(|&column| column != 0)?,
            _ => return None,
        };
        let is_bare = matches!(&self.frames[..], [.., parent, _] if parent.base == base && !parent.unreachable);
        Some(Note {
            standing: if is_bare {
                Standing::Shared
            } else {
                Standing::Pinned
            },
            kind,
            result,
        })
    }

    /// Brings the validator's frames, stack and facts up to date with the loop's.
    fn return_state(&mut self, fast: &mut Fast, state: &State) {
        let max_depth = state.deepest + 1 - fast.frames as u32;
        let notes = fast.notes(state);
        let known = notes
            .iter()
            .rposition(|&column| !Note::is_private(column))
            .expect("the body is pinned")
            + 1;
        self.frames.truncate(known);
        self.frame_mut().unreachable = false;
        self.stack.truncate(self.frame().base as usize);
        for column in &mut notes[known..] {
            let note = Note::of_column(*column);
            *column = Note {
                standing: Standing::Shared,
                ..note
            }
            .column();
            let results = note
                .results()
                .first()
                .map_or(Types::NONE, |&ty| Types::one(ty));
            self.push_frame(
                note.kind,
                Signature {
                    params: Types::NONE,
                    results,
                },
            );
        }
        let height = effect::height(state.stack);
        // Under the operands of unreachable code lies one more nibble, which is no operand.
        self.frame_mut().unreachable = state.stack.checked_shr(4 * height) == Some(DEAD);
        self.stack.extend(
            (0..height)
                .rev()
                .map(|depth| effect::operand(state.stack, depth)),
        );
        let facts = &mut self.facts;
        facts.max_height = facts
            .max_height
            .max(state.outer_height + effect::height(state.stacks));
        facts.max_depth = facts.max_depth.max(max_depth);
        facts.flags.0 |= state.flags;
    }
}
