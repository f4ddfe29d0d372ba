//! Reading bytes that have not been checked: numbers, names and opcodes.

use crate::legacy::LegacyOp;
use crate::{Catch, Error, MemArg, Op, Result, Span};

/// A position in unchecked bytes. Every error that it returns is about the grammar.
#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a> {
    /// The module from its first byte, so that `position` is an offset in it.
    pub bytes: &'a [u8],
    pub position: usize,
}

impl<'a> Cursor<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8], position: u32) -> Self {
        Self {
            bytes,
            position: position as usize,
        }
    }

    #[inline]
    pub fn remaining(&self) -> usize {
        self.bytes.len().saturating_sub(self.position)
    }

    /// The bytes from `start` to here.
    #[inline]
    pub fn span_from(&self, start: usize) -> Span {
        Span {
            start: start as u32,
            end: self.position as u32,
        }
    }

    /// An error about the byte that was read last.
    #[cold]
    pub fn malformed(&self, message: impl std::fmt::Display) -> Error {
        Error::malformed(self.position.saturating_sub(1), message)
    }

    #[cold]
    fn unexpected_end(&self) -> Error {
        Error::malformed(self.bytes.len(), "unexpected end of section or function")
    }

    #[inline]
    pub fn peek(&self) -> Result<u8> {
        self.bytes
            .get(self.position)
            .copied()
            .ok_or_else(|| self.unexpected_end())
    }

    #[inline]
    pub fn byte(&mut self) -> Result<u8> {
        let byte = self.peek()?;
        self.position += 1;
        Ok(byte)
    }

    /// Consumes the next byte if it is `byte`.
    #[inline]
    pub fn eat(&mut self, byte: u8) -> bool {
        let found = self.bytes.get(self.position) == Some(&byte);
        self.position += usize::from(found);
        found
    }

    /// Reads a byte that is reserved for later use.
    pub fn zero(&mut self) -> Result<()> {
        if self.byte()? == 0 {
            Ok(())
        } else {
            Err(self.malformed("zero byte expected"))
        }
    }

    #[inline]
    pub fn take(&mut self, len: usize) -> Result<&'a [u8]> {
        let bytes = self.bytes.get(self.position..self.position + len);
        let bytes = bytes.ok_or_else(|| self.unexpected_end())?;
        self.position += len;
        Ok(bytes)
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        Ok(self.take(N)?.try_into().expect("N bytes were taken"))
    }

    /// Reads a LEB128 of at most `BITS` bits. A signed one is sign-extended.
    #[inline(always)]
    pub fn leb<const BITS: u32, const SIGNED: bool>(&mut self) -> Result<u64> {
        let (mut value, mut shift) = (0, 0);
        loop {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if shift + 7 >= BITS {
                self.check_last_byte(byte, BITS - shift, SIGNED)?;
            }
            shift += 7;
            if byte < 0x80 {
                let unused = if SIGNED {
                    64u32.saturating_sub(shift)
                } else {
                    0
                };
                return Ok(((value << unused) as i64 >> unused) as u64);
            }
        }
    }

    /// Checks the byte of a LEB128 that has room for only `bits` more bits.
    #[inline]
    fn check_last_byte(&self, byte: u8, bits: u32, signed: bool) -> Result<()> {
        let excess = (0x7f << (bits - u32::from(signed))) & 0x7f;
        if byte & excess != 0 && !(signed && byte & excess == excess) {
            Err(self.malformed("integer too large"))
        } else if byte >= 0x80 {
            Err(self.malformed("integer representation too long"))
        } else {
            Ok(())
        }
    }

    #[inline(always)]
    pub fn u32(&mut self) -> Result<u32> {
        match self.bytes.get(self.position) {
            Some(&byte @ ..0x80) => {
                self.position += 1;
                Ok(byte.into())
            }
            _ => self.long_u32(),
        }
    }

    fn long_u32(&mut self) -> Result<u32> {
        Ok(self.leb::<32, false>()? as u32)
    }

    pub fn u64(&mut self) -> Result<u64> {
        self.leb::<64, false>()
    }

    #[inline]
    pub fn i32(&mut self) -> Result<i32> {
        Ok(self.leb::<32, true>()? as i32)
    }

    pub fn i64(&mut self) -> Result<i64> {
        Ok(self.leb::<64, true>()? as i64)
    }

    /// Reads the length of a vector, whose items take at least a byte each.
    #[inline]
    pub fn len(&mut self) -> Result<usize> {
        let (start, available) = (self.position, self.remaining());
        let len = self.u32()? as usize;
        if len <= available {
            Ok(len)
        } else {
            Err(out_of_bounds(start, len))
        }
    }

    /// Reads a vector of bytes.
    #[inline]
    pub fn blob(&mut self) -> Result<Span> {
        let len = self.len()?;
        let start = self.position;
        self.take(len)?;
        Ok(self.span_from(start))
    }

    pub fn name(&mut self) -> Result<Span> {
        let span = self.blob()?;
        match std::str::from_utf8(&self.bytes[span.range()]) {
            Ok(_) => Ok(span),
            Err(error) => {
                let offset = span.start as usize + error.valid_up_to();
                Err(Error::malformed(offset, "malformed UTF-8 encoding"))
            }
        }
    }

    #[inline]
    pub fn op(&mut self) -> Result<Op> {
        let byte = self.byte()?;
        Op::from_byte(byte).map_or_else(|| self.prefixed_op(byte), Ok)
    }

    /// Reads the next opcode if it is one of legacy exceptions, which [`op`](Self::op) refuses.
    #[inline]
    pub fn legacy_op(&mut self) -> Option<LegacyOp> {
        let op = LegacyOp::from_byte(*self.bytes.get(self.position)?)?;
        self.position += 1;
        Some(op)
    }

    fn prefixed_op(&mut self, byte: u8) -> Result<Op> {
        let start = self.position - 1;
        if !Op::is_prefix(byte) {
            return Err(self.malformed(format_args!("illegal opcode {byte:02x}")));
        }
        let code = self.u32()?;
        Op::from_prefixed(byte, code).ok_or_else(|| {
            Error::malformed(start, format_args!("illegal opcode {byte:02x} {code:02x}"))
        })
    }

    /// Reads a memory argument, and whether it names its memory.
    #[inline]
    pub fn memarg(&mut self) -> Result<(MemArg, bool)> {
        let flags = self.u32()?;
        if flags >= 2 * MemArg::HAS_MEMORY {
            return Err(self.malformed("malformed memop flags"));
        }
        let named = flags & MemArg::HAS_MEMORY != 0;
        let memory = if named { self.u32()? } else { 0 };
        let align = (flags & !MemArg::HAS_MEMORY) as u8;
        Ok((
            MemArg {
                align,
                memory,
                offset: self.u64()?,
            },
            named,
        ))
    }

    pub fn catch(&mut self) -> Result<Catch> {
        let kind = self.byte()?;
        let tag = match kind {
            0 | 1 => Some(self.u32()?),
            2 | 3 => None,
            _ => return Err(self.malformed("malformed catch clause")),
        };
        Ok(Catch {
            tag,
            with_ref: kind & 1 != 0,
            label: self.u32()?,
        })
    }
}

#[cold]
fn out_of_bounds(offset: usize, len: usize) -> Error {
    let message =
        format_args!("length out of bounds: {len} is more than is left; is the file cut short?");
    Error::malformed(offset, message)
}
