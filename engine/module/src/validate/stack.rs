//! The operand stack.

use std::fmt::Write;

use super::{Ty, Types, Validator};
use crate::{Error, HeapType, RefType, Result, TypeId, ValType, limits};

impl Validator<'_> {
    /// How many operands there are, in all frames.
    #[inline]
    pub(super) fn height(&self) -> u32 {
        self.stack.len() as u32
    }

    /// The innermost frame's operands.
    #[inline]
    pub(super) fn operands(&self) -> &[Ty] {
        &self.stack[self.frame().base as usize..]
    }

    #[inline]
    pub(super) fn push(&mut self, ty: Ty) {
        self.stack.push(ty);
        self.facts.flags.0 |= ty.flags();
        self.facts.max_height = self.facts.max_height.max(self.height());
    }

    #[inline]
    pub(super) fn push_all(&mut self, types: Types) -> Result<()> {
        self.module
            .context
            .list(&types)
            .iter()
            .for_each(|&ty| self.push(ty));
        limits::OPERANDS.check(self.height() as usize, self.at)
    }

    /// Whether the top of the stack has the types `expected`.
    #[inline]
    pub(super) fn has(&self, expected: &[Ty]) -> bool {
        let operands = self.operands();
        let mut pairs = operands.iter().rev().zip(expected.iter().rev());
        (operands.len() >= expected.len() || self.frame().unreachable)
            && pairs.all(|(actual, &expected)| actual.matches(expected, &self.module.registry))
    }

    /// Checks the top of the stack, and leaves it as it is.
    #[inline]
    pub(super) fn peek(&self, expected: &[Ty]) -> Result<()> {
        if self.has(expected) {
            Ok(())
        } else {
            Err(self.mismatch(&self.show(expected), expected.len()))
        }
    }

    #[inline]
    pub(super) fn pop(&mut self, expected: &[Ty]) -> Result<()> {
        self.peek(expected)?;
        let popped = expected.len().min(self.operands().len());
        self.stack.truncate(self.stack.len() - popped);
        Ok(())
    }

    #[inline]
    pub(super) fn pop_all(&mut self, types: Types) -> Result<()> {
        self.pop(self.module.context.list(&types))
    }

    /// Pops `params` and pushes `result`.
    #[inline]
    pub(super) fn apply(&mut self, params: &[Ty], result: Ty) -> Result<()> {
        self.pop(params)?;
        self.push(result);
        Ok(())
    }

    /// Pops an operand of any type.
    pub(super) fn pop_any(&mut self) -> Result<Ty> {
        match self.operands().last().copied() {
            Some(ty) => {
                self.stack.pop();
                Ok(ty)
            }
            None if self.frame().unreachable => Ok(Ty::BOTTOM),
            None => Err(self.mismatch("a value", 1)),
        }
    }

    /// Pops a reference of any type.
    pub(super) fn pop_ref(&mut self) -> Result<Ty> {
        if self
            .operands()
            .last()
            .is_some_and(|&ty| ty != Ty::BOTTOM && !ty.is_ref())
        {
            return Err(self.mismatch("a reference", 1));
        }
        self.pop_any()
            .map(|ty| if ty == Ty::BOTTOM { Ty::BOTTOM_REF } else { ty })
    }

    /// The error for a stack whose top `count` operands are not what is `required`.
    #[cold]
    pub(super) fn mismatch(&self, required: &str, count: usize) -> Error {
        let operands = self.operands();
        let found = self.show(&operands[operands.len().saturating_sub(count)..]);
        let mut at = crate::decode::Cursor {
            position: self.at,
            ..self.cursor
        };
        let legacy = at.legacy_op().map(|op| op.text());
        let op = legacy.or_else(|| Some(at.op().ok()?.info().text));
        let op = op.map(|op| format!(" for `{op}`")).unwrap_or_default();
        self.invalid(format_args!(
            "type mismatch: instruction requires {required} but stack has {found}{op}"
        ))
    }

    /// The last of `types` in the text format, with the module's own type indices.
    #[cold]
    pub(super) fn show(&self, types: &[Ty]) -> String {
        const MOST: usize = 12;
        let mut text = String::from(if types.len() > MOST { "... " } else { "" });
        for ty in &types[types.len().saturating_sub(MOST)..] {
            let _ = match ty.unpack() {
                Some(ValType::Ref(RefType {
                    nullable,
                    heap: HeapType::Concrete(id),
                })) => {
                    write!(
                        text,
                        "(ref {}{}) ",
                        if nullable { "null " } else { "" },
                        self.type_index(id)
                    )
                }
                Some(ty) => write!(text, "{ty} "),
                None => write!(text, "_ "),
            };
        }
        format!("[{}]", text.trim_end())
    }

    fn type_index(&self, id: TypeId) -> usize {
        self.module
            .types
            .iter()
            .position(|&other| other == id)
            .unwrap_or_default()
    }
}
