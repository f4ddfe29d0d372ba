//! The grammar of instructions, without their typing rules.
//!
//! A module that is both malformed and invalid counts as malformed. So once validation has refused
//! a module, the rest of its code is read by these functions, which look for grammar errors alone.

use super::{Cursor, Raw};
use crate::legacy::LegacyOp;
use crate::{Error, Immediates, Op, Result, Span, ValType};

/// The part of an open block that is being read, which decides what may end it besides `end`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    Then,
    Try,
    Catch,
    Last,
}

impl Cursor<'_> {
    /// Reads a body's declarations of locals, and returns how many locals there are.
    #[inline]
    pub fn local_runs(
        &mut self,
        mut each: impl FnMut(u32, Raw<ValType>, usize) -> Result<()>,
    ) -> Result<u32> {
        let mut total = 0u32;
        for _ in 0..self.len()? {
            let start = self.position;
            let (count, ty) = (self.u32()?, self.val_type()?);
            total = total
                .checked_add(count)
                .ok_or_else(|| Error::malformed(start, "too many locals"))?;
            each(count, ty, start)?;
        }
        Ok(total)
    }

    /// Skips instructions up to the `end` that closes them, and says whether one names a data segment.
    pub fn skip_expr(&mut self) -> Result<bool> {
        let mut names_data = false;
        let mut blocks = vec![Part::Last];
        while let Some(part) = blocks.last_mut() {
            if let Some(op) = self.legacy_op() {
                self.skip_legacy(op, &mut blocks)?;
                continue;
            }
            let op = self.op()?;
            match op {
                Op::Block | Op::Loop | Op::TryTable => blocks.push(Part::Last),
                Op::If => blocks.push(Part::Then),
                Op::Else if *part == Part::Then => *part = Part::Last,
                Op::Else => {
                    return Err(self.malformed("END opcode expected: found `else` outside an `if`"));
                }
                Op::End => _ = blocks.pop(),
                _ => {}
            }
            let immediates = op.info().immediates;
            names_data |= matches!(
                immediates,
                Immediates::Data | Immediates::DataMemory | Immediates::TypeData
            );
            self.skip_immediates(immediates)?;
        }
        Ok(names_data)
    }

    /// Skips the rest of a legacy instruction in the innermost of `blocks`.
    fn skip_legacy(&mut self, op: LegacyOp, blocks: &mut Vec<Part>) -> Result<()> {
        let part = blocks.last_mut().expect("a block is open");
        match (op, *part) {
            (LegacyOp::Try, _) => blocks.push(Part::Try),
            (LegacyOp::Catch, Part::Try | Part::Catch) => *part = Part::Catch,
            (LegacyOp::CatchAll, Part::Try | Part::Catch) => *part = Part::Last,
            (LegacyOp::Delegate, Part::Try) => _ = blocks.pop(),
            (LegacyOp::Rethrow, _) => {}
            _ => {
                let op = op.text();
                return Err(self.malformed(format_args!(
                    "END opcode expected: found `{op}` where no `try` can take it"
                )));
            }
        }
        match op {
            LegacyOp::Try => self.block_type().map(drop),
            LegacyOp::CatchAll => Ok(()),
            _ => self.skip_indices(1),
        }
    }

    pub fn skip_immediates(&mut self, immediates: Immediates) -> Result<()> {
        use Immediates as I;
        match immediates {
            I::None => Ok(()),
            I::Label | I::Func | I::Local | I::Global | I::Tag => self.skip_indices(1),
            I::Table | I::Memory | I::Data | I::Elem | I::Type => self.skip_indices(1),
            I::TypeTable | I::TypeField | I::TypeCount | I::TypeData | I::TypeElem => {
                self.skip_indices(2)
            }
            I::TypeType | I::DataMemory | I::ElemTable | I::MemoryMemory | I::TableTable => {
                self.skip_indices(2)
            }
            I::Labels => self.len().and_then(|len| self.skip_indices(len + 1)),
            I::Block => self.block_type().map(drop),
            I::TryTable => {
                self.block_type()?;
                (0..self.len()?).try_for_each(|_| self.catch().map(drop))
            }
            I::Cast => self.br_on_cast().map(drop),
            I::ValTypes => (0..self.len()?).try_for_each(|_| self.val_type().map(drop)),
            I::HeapType => self.heap_type().map(drop),
            I::I32 => self.i32().map(drop),
            I::I64 => self.i64().map(drop),
            I::F32 => self.take(4).map(drop),
            I::F64 => self.take(8).map(drop),
            I::V128 | I::Shuffle => self.take(16).map(drop),
            I::MemArg(_) => self.memarg().map(drop),
            I::MemLane(..) => self.memarg().and_then(|_| self.byte()).map(drop),
            I::Lane(_) => self.byte().map(drop),
            I::ZeroByte => self.zero(),
        }
    }

    fn skip_indices(&mut self, count: usize) -> Result<()> {
        (0..count).try_for_each(|_| self.u32().map(drop))
    }
}

/// Checks the grammar of the function body at `span` of `module`.
pub(crate) fn check_body(module: &[u8], span: Span, has_data_count: bool) -> Result<()> {
    let mut cursor = Cursor::new(module, span.start);
    cursor.local_runs(|_, _, _| Ok(()))?;
    let names_data = cursor.skip_expr()?;
    check_size(&cursor, span, "function body")?;
    if names_data && !has_data_count {
        return Err(Error::malformed(
            span.start as usize,
            "data count section required",
        ));
    }
    Ok(())
}

/// Checks that the contents of a section or a body, just read, have the size declared for them.
pub(super) fn check_size(cursor: &Cursor<'_>, span: Span, what: &str) -> Result<()> {
    if cursor.position == span.end as usize {
        return Ok(());
    }
    let (declared, actual) = (span.len(), cursor.position - span.start as usize);
    let message = format_args!(
        "section size mismatch: the {what} declares {declared} bytes and has {actual}"
    );
    Err(Error::malformed(span.start as usize, message))
}
