//! The fast loop, which validates nearly all of real code.
//!
//! It accepts only the common forms of common instructions, on operands of exactly the types
//! required. At anything else it stops, having changed nothing, and [`Validator::step`] decides.
//! So it builds no errors, knows nothing of subtyping, and keeps its state in registers.
//!
//! No pop checks for an empty stack: under a block's operands lies a floor, which equals no type.
#![allow(unsafe_code)]

use super::control::BlockKind;
use super::raw_stack::{RawStack, WINDOW};
use super::shapes::{Shape, Shapes};
use super::{Signature, Ty, Types, Validator};
use crate::ops::code;
use crate::{BodyFlags, Proposal, for_each_op};

/// The bytes from an opcode on. No instruction that the loop accepts is longer.
type Ahead = [u8; 16];

/// The pattern that matches the codes of some rows of the op table.
macro_rules! codes {
    ($($op:ident $name:ident $text:literal $prefix:literal $code:literal
       $immediates:ident $(($($argument:literal),+))? [$($param:ident)*] -> [$($result:ident)*]
       $proposal:ident $class:ident;)*) => { $(code::$op)|* };
}

/// The eight bytes from `start` on, and the length of the LEB128 there, or 9 if it is longer.
#[inline(always)]
fn leb(ahead: &Ahead, start: usize) -> (u64, usize) {
    let word = u64::from_le_bytes(*ahead[start..].first_chunk().expect("within the window"));
    (
        word,
        (!word & 0x8080_8080_8080_8080).trailing_zeros() as usize / 8 + 1,
    )
}

/// The length of the LEB128 at `start`, if it is surely a `u32`.
#[inline(always)]
fn u32_len(ahead: &Ahead, start: usize) -> Option<usize> {
    let (word, len) = leb(ahead, start);
    // Adding one carries into the fifth byte's high bits only if four bytes said that more follows.
    let reaches_fifth = ((word & 0x8080_8080) | 0x7f7f_7f7f) + 1;
    (word & (reaches_fifth >> 32).wrapping_mul(0xf0 << 32) == 0).then_some(len)
}

/// The `u32` after the opcode, and the length of the instruction that ends with it.
#[inline(always)]
fn wide_index(ahead: &Ahead) -> Option<(usize, usize)> {
    let len = u32_len(ahead, 1)?;
    let word = leb(ahead, 1).0 & !(u64::MAX << (8 * len));
    let groups = (0..5).map(|group| (word >> group) & (0x7f << (7 * group)));
    Some((groups.sum::<u64>() as usize, 1 + len))
}

/// As [`wide_index`], for an index that mostly takes one byte.
#[inline(always)]
fn index(ahead: &Ahead) -> Option<(usize, usize)> {
    match *ahead {
        [_, low @ ..0x80, ..] => Some((low.into(), 2)),
        [_, low, high @ ..0x80, ..] => Some((usize::from(low & 0x7f) | usize::from(high) << 7, 3)),
        _ => wide_index(ahead),
    }
}

/// Validates an access to memory 0 whose argument is at `start`, and returns where it ends.
#[inline(always)]
fn access(stack: &mut RawStack, shape: &Shape, ahead: &Ahead, start: usize) -> Option<usize> {
    let len = u32_len(ahead, start + 1).filter(|_| ahead[start] <= shape.align)?;
    stack.apply(shape).map(|()| start + 1 + len)
}

/// Whether the slots under the top `above` hold `types`, which must be at most one.
#[inline(always)]
fn holds(stack: &RawStack, above: usize, types: Types) -> bool {
    types.len == 0 || (types.len == 1 && stack.get(above + 1) == types.one_or_start)
}

impl Validator<'_> {
    /// Validates instructions until the body ends or one needs [`step`](Self::step).
    #[inline(never)]
    pub(super) fn run_fast<const TABLES: bool>(&mut self) {
        let bytes = self.module.bytes.as_ptr();
        let readable = self.module.bytes.len().saturating_sub(size_of::<Ahead>());
        let stop = bytes.wrapping_add(readable.min(self.cursor.bytes.len()));
        let mut next = bytes.wrapping_add(self.cursor.position);
        let shapes = Shapes::for_memory(self.module.memories.first().map(|memory| memory.is_64));
        let peak = self.facts.max_height as usize + self.frames.len() + WINDOW;
        // SAFETY: `begin` laid the floors, and `fast_instruction` does not use `self.stack`. It
        // grows the stack by at most one for each byte, and pops only operands that it has compared
        // with a type, or the floor of a frame that it closes.
        let mut stack = unsafe { RawStack::open(&mut self.stack, self.cursor.remaining(), peak) };
        let locals = std::mem::take(&mut self.locals.listed);
        while next < stop {
            // SAFETY: `stop` is at least that many bytes before the module's end.
            let ahead = unsafe { &*next.cast::<Ahead>() };
            let at = next.addr() - bytes.addr();
            match self.fast_instruction::<TABLES>(ahead, at, &mut stack, &locals, shapes) {
                Some(len) => next = next.wrapping_add(len),
                None => break,
            }
        }
        self.locals.listed = locals;
        self.facts.max_height = (stack.close(&mut self.stack) - self.frames.len() - WINDOW) as u32;
        // If an immediate ran past the body's end, the next read reports it.
        self.cursor.position = next.addr() - bytes.addr();
    }

    /// Validates the instruction at offset `at` and returns its length, or else changes nothing.
    #[inline(always)]
    fn fast_instruction<const TABLES: bool>(
        &mut self,
        ahead: &Ahead,
        at: usize,
        stack: &mut RawStack,
        locals: &[Ty],
        shapes: &Shapes,
    ) -> Option<usize> {
        let mut push = |ty, len| {
            stack.push(ty);
            Some(len)
        };
        match u32::from(ahead[0]) {
            code::LocalGet => {
                let (local, len) = index(ahead)?;
                push(*locals.get(local)?, len)
            }
            code::LocalSet => {
                let (local, len) = index(ahead)?;
                stack.take(*locals.get(local)?).map(|()| len)
            }
            code::LocalTee => {
                let (local, len) = index(ahead)?;
                (stack.get(1) == *locals.get(local)?).then_some(len)
            }
            code::I32Const => {
                let (_, len) = leb(ahead, 1);
                let fits = (len < 5) | ((len == 5) & (ahead[5].wrapping_add(8) & 0x70 == 0));
                fits.then(|| push(Ty::I32, 1 + len))?
            }
            code::I64Const => match (leb(ahead, 1).1, ahead[9], ahead[10]) {
                (len @ ..9, _, _) | (len, ..0x80, _) => push(Ty::I64, 1 + len),
                (_, _, 0 | 0x7f) => push(Ty::I64, 11),
                _ => None,
            },
            code::F32Const => push(Ty::F32, 5),
            code::F64Const => push(Ty::F64, 9),
            code::GlobalGet => {
                let (global, len) = index(ahead)?;
                let (ty, _) = *self.module.context.globals.get(global)?;
                self.facts.flags.0 |= ty.flags();
                push(ty, len)
            }
            code::GlobalSet => {
                let (global, len) = index(ahead)?;
                let (ty, _) = self
                    .module
                    .context
                    .globals
                    .get(global)
                    .filter(|(_, mutable)| *mutable)?;
                stack.take(*ty).map(|()| len)
            }
            for_each_op!(compare, unary, binary, checked => codes) => stack
                .apply(&shapes.scalar[usize::from(ahead[0])])
                .map(|()| 1),
            for_each_op!(load, store => codes) => {
                access(stack, &shapes.scalar[usize::from(ahead[0])], ahead, 1)
            }
            code::Drop => (stack.get(1) != Ty::FLOOR)
                .then(|| stack.pop(1))
                .map(|()| 1),
            code::Select => {
                let [.., first, second, condition] = *stack.window();
                let fits = condition == Ty::I32
                    && first == second
                    && first != Ty::FLOOR
                    && !first.is_ref();
                fits.then(|| stack.pop(2)).map(|()| 1)
            }
            code::Call => {
                let (func, len) = wide_index(ahead)?;
                self.fast_call(self.module.funcs.get(func)?.type_index, stack)
                    .map(|()| len)
            }
            code::Block => self.fast_block::<TABLES>(BlockKind::Block, ahead, at, stack),
            code::Loop => self.fast_block::<TABLES>(BlockKind::Loop, ahead, at, stack),
            code::If => self.fast_block::<TABLES>(BlockKind::If, ahead, at, stack),
            code::End => self.fast_end::<TABLES>(at, stack),
            code::BrIf => self.fast_branch::<TABLES>(true, ahead, at, stack),
            code::Br => {
                let len = self.fast_branch::<TABLES>(false, ahead, at, stack)?;
                self.fast_leave(stack).map(|()| len)
            }
            code::Return if holds(stack, 0, self.frames.first()?.signature.results) => {
                self.fast_leave(stack).map(|()| 1)
            }
            code::Unreachable => self.fast_leave(stack).map(|()| 1),
            code::Nop => Some(1),
            0xfd if self.features.needs.contains(Proposal::Simd) => {
                let (code, len) = index(ahead).filter(|&(_, len)| len <= 3)?;
                let shape = shapes.vector.get(code)?;
                let len = if shape.is_access {
                    access(stack, shape, ahead, len)?
                } else {
                    stack.apply(shape).map(|()| len)?
                };
                self.facts.flags.0 |= BodyFlags::V128;
                Some(len)
            }
            _ => None,
        }
    }

    #[inline(always)]
    fn fast_call(&mut self, type_index: u32, stack: &mut RawStack) -> Option<()> {
        let callee = self.module.context.get_signature(type_index)?;
        let Signature { params, results } = callee.signature;
        let pairs = stack.window().iter().zip(&callee.last_params);
        let misfits = pairs.fold(0, |bits, (actual, param)| {
            bits | if *param == Ty::BOTTOM {
                0
            } else {
                actual.0 ^ param.0
            }
        });
        (misfits == 0 && params.len as usize <= WINDOW && results.len <= 1).then(|| {
            self.facts.flags.0 |= callee.flags | BodyFlags::CALLS;
            stack.pop(params.len as usize);
            stack.put(results.one_or_start, results.len as usize);
            stack.note_peak();
        })
    }

    #[inline(always)]
    fn fast_block<const TABLES: bool>(
        &mut self,
        kind: BlockKind,
        ahead: &Ahead,
        at: usize,
        stack: &mut RawStack,
    ) -> Option<usize> {
        let results = match ahead[1] {
            0x40 => Types::NONE,
            byte @ 0x7c..=0x7f => {
                Types::one([Ty::F64, Ty::F32, Ty::I64, Ty::I32][usize::from(byte - 0x7c)])
            }
            _ => return None,
        };
        if kind == BlockKind::If {
            stack.take(Ty::I32)?;
        }
        stack.push_floor();
        self.push_frame(
            kind,
            Signature {
                params: Types::NONE,
                results,
            },
            at,
            stack.len(),
            TABLES,
        );
        Some(2)
    }

    #[inline(always)]
    fn fast_end<const TABLES: bool>(&mut self, at: usize, stack: &mut RawStack) -> Option<usize> {
        // The function's own `end` needs `step`, which also stops the loop.
        let [_, .., frame] = &self.frames[..] else {
            return None;
        };
        let Signature { params, results } = frame.signature;
        let is_plain = holds(stack, 0, results)
            && stack.get(1 + results.len as usize) == Ty::FLOOR
            && (frame.kind != BlockKind::If) | (params.len | results.len == 0)
            && self.locals.assigned.is_empty();
        is_plain.then_some(())?;
        if TABLES {
            self.tables.resolve(frame.to_end, at + 1);
        }
        stack.pop(results.len as usize);
        stack.pop_floor();
        stack.put(results.one_or_start, results.len as usize);
        self.frames.pop();
        Some(1)
    }

    #[inline(always)]
    fn fast_branch<const TABLES: bool>(
        &mut self,
        conditional: bool,
        ahead: &Ahead,
        at: usize,
        stack: &mut RawStack,
    ) -> Option<usize> {
        let (depth, len) = index(ahead)?;
        let frame = self.frames.iter_mut().nth_back(depth)?;
        holds(stack, conditional.into(), frame.label()).then_some(())?;
        if conditional {
            stack.take(Ty::I32)?;
        }
        if TABLES {
            frame.add_branch(&mut self.tables, at, depth as u32, stack.len());
        }
        Some(len)
    }

    #[inline(always)]
    fn fast_leave(&mut self, stack: &mut RawStack) -> Option<()> {
        let frame = self.frames.last_mut()?;
        frame.unreachable = true;
        stack.truncate(frame.base);
        Some(())
    }
}
