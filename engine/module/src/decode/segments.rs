//! Constant expressions, and the element and data segments that are made of them.

use super::{Cursor, Decoder, reserve};
use crate::ops::code;
use crate::validate::Validator;
use crate::{
    ConstExpr, DataMode, DataSegment, Element, ElementItems, ElementMode, ExternKind, HeapType,
    ModuleInfo, Op, RefType, Result, Span, ValType, limits,
};

const END: u8 = code::End as u8;

impl Cursor<'_> {
    /// Reads an expression of one instruction that [`ConstExpr`] has a case for, or else nothing.
    #[inline(always)]
    fn lone_constant(&mut self) -> Option<ConstExpr> {
        let mut ahead = *self;
        let expr = match Op::from_byte(ahead.byte().ok()?)? {
            Op::I32Const => ConstExpr::I32(ahead.i32().ok()?),
            Op::I64Const => ConstExpr::I64(ahead.i64().ok()?),
            Op::F32Const => ConstExpr::F32(u32::from_le_bytes(ahead.array().ok()?)),
            Op::F64Const => ConstExpr::F64(u64::from_le_bytes(ahead.array().ok()?)),
            Op::RefNull => ahead.heap_type().map(|_| ConstExpr::RefNull).ok()?,
            Op::RefFunc => ConstExpr::RefFunc(ahead.u32().ok()?),
            Op::GlobalGet => ConstExpr::GlobalGet(ahead.u32().ok()?),
            _ => return None,
        };
        ahead.eat(END).then(|| {
            *self = ahead;
            expr
        })
    }

    /// Reads an expression, checking only its grammar.
    #[inline(always)]
    fn const_expr(&mut self) -> Result<ConstExpr> {
        let start = self.position;
        match self.lone_constant() {
            Some(expr) => Ok(expr),
            None => self
                .skip_expr()
                .map(|_| ConstExpr::Code(self.span_from(start))),
        }
    }

    /// Reads the start of a data segment: its memory, if it is active.
    #[inline(always)]
    fn data_memory(&mut self) -> Result<Option<u32>> {
        match self.u32()? {
            0 => Ok(Some(0)),
            1 => Ok(None),
            2 => self.u32().map(Some),
            _ => Err(self.malformed("malformed data segment kind")),
        }
    }

    /// Reads a segment of memory 0 at a small constant 32-bit address, or else nothing.
    ///
    /// A Go program has tens of thousands, so this finds the lengths of their numbers without branching.
    #[inline(always)]
    fn plain_data_segment(&mut self) -> Option<(i32, Span)> {
        /// The bits of the LEB128 of up to four bytes at `start`, and how many bytes it has.
        #[inline(always)]
        fn short_leb(bytes: &[u8; 16], start: usize) -> Option<(u32, usize)> {
            let word = u32::from_le_bytes(*bytes[start..].first_chunk()?);
            let stops = std::num::NonZero::new(!word & 0x8080_8080)?;
            let word = word & (stops.get() ^ (stops.get() - 1));
            let value = word & 0x7f
                | word >> 1 & 0x7f << 7
                | word >> 2 & 0x7f << 14
                | word >> 3 & 0x7f << 21;
            Some((value, stops.trailing_zeros() as usize / 8 + 1))
        }
        let ahead = self.bytes.get(self.position..)?.first_chunk()?;
        let (address, address_len) = short_leb(ahead, 2)?;
        let (len, len_len) = short_leb(ahead, 3 + address_len)?;
        let start = self.position + 3 + address_len + len_len;
        let end = start + len as usize;
        if ahead[..2] != [0, code::I32Const as u8]
            || ahead[2 + address_len] != END
            || end > self.bytes.len()
        {
            return None;
        }
        self.position = end;
        let unused = 32 - 7 * address_len;
        Some(((address << unused) as i32 >> unused, self.span_from(start)))
    }

    #[inline(always)]
    fn data_segment(&mut self) -> Result<(DataMode, Span)> {
        if let Some((address, contents)) = self.plain_data_segment() {
            return Ok((
                DataMode::Active {
                    memory: 0,
                    offset: ConstExpr::I32(address),
                },
                contents,
            ));
        }
        let mode = match self.data_memory()? {
            Some(memory) => DataMode::Active {
                memory,
                offset: self.const_expr()?,
            },
            None => DataMode::Passive,
        };
        Ok((mode, self.blob()?))
    }
}

impl Decoder<'_> {
    /// Reads a constant expression of type `expected`.
    #[inline(always)]
    pub(super) fn const_expr(&mut self, expected: ValType) -> Result<ConstExpr> {
        let start = self.cursor.position;
        let expr = self.cursor.const_expr()?;
        if !matches!(
            (expr, expected),
            (ConstExpr::I32(_), ValType::I32) | (ConstExpr::I64(_), ValType::I64)
        ) {
            self.validate_const_expr(expr, start, expected);
        }
        Ok(expr)
    }

    fn validate_const_expr(&mut self, expr: ConstExpr, start: usize, expected: ValType) {
        self.check(
            |Self {
                 module,
                 features,
                 scratch,
                 cursor,
                 ..
             }| {
                let mut validator = Validator::new(module, *features, std::mem::take(scratch));
                validator.constant(cursor.span_from(start), expected)?;
                *features = validator.features;
                *scratch = validator.into_scratch();
                Ok(())
            },
        );
        self.escape(expr);
    }

    /// Numbers the functions that the valid expression `expr` takes references to.
    #[inline]
    pub(super) fn escape(&mut self, expr: ConstExpr) {
        match expr {
            _ if self.refusal.is_some() => {}
            ConstExpr::RefFunc(func) => self.escape_func(func),
            ConstExpr::Code(span) => {
                let mut offset = span.start;
                while offset < span.end {
                    let mut reader = self.module.reader(offset);
                    let op = reader.op();
                    let func = (op == Op::RefFunc).then(|| reader.clone().u32());
                    reader.skip_immediates(op);
                    offset = reader.offset();
                    func.into_iter().for_each(|func| self.escape_func(func));
                }
            }
            _ => {}
        }
    }

    #[inline(always)]
    fn escape_func(&mut self, func: u32) {
        let escaping = &mut self.module.escaping_funcs;
        if let Some(it) = self.module.funcs.get_mut(func as usize) {
            it.ref_index.get_or_insert_with(|| {
                escaping.push(func);
                escaping.len() as u32 - 1
            });
        }
    }

    pub(super) fn element_section(&mut self) -> Result<()> {
        for _ in 0..self.count(limits::ELEMENTS, 0)? {
            let element = self.element()?;
            self.module.elements.push(element);
        }
        Ok(())
    }

    fn element(&mut self) -> Result<Element> {
        let start = self.cursor.position;
        let flags = self.cursor.u32()?;
        if flags > 7 {
            return Err(self.cursor.malformed("malformed elements segment kind"));
        }
        let mut target = None;
        let mode = match flags & 3 {
            1 => ElementMode::Passive,
            3 => ElementMode::Declared,
            kind => {
                let table = if kind == 2 { self.cursor.u32()? } else { 0 };
                self.check_index(ExternKind::Table, table, start);
                target = self.module.tables.get(table as usize).map(|table| table.ty);
                let offset = self.const_expr(target.map_or(ValType::I32, |ty| ty.index_type()))?;
                ElementMode::Active { table, offset }
            }
        };
        let (is_typed, has_exprs) = (flags & 3 != 0, flags & 4 != 0);
        let ty = match (has_exprs, is_typed) {
            (true, true) => self.ref_type()?,
            (true, false) => RefType::FUNCREF,
            (false, true) if self.cursor.byte()? != 0 => {
                return Err(self.cursor.malformed("malformed element kind"));
            }
            (false, _) => RefType::non_null(HeapType::Func),
        };
        if let Some(table) = target.filter(|_| self.refusal.is_none()) {
            let fits = self.module.registry.ref_matches(ty, table.element);
            self.ensure(
                fits,
                format_args!(
                    "type mismatch: a segment of {ty} cannot fill a table of {}",
                    table.element
                ),
            );
        }
        let items = if has_exprs {
            ElementItems::Exprs(self.element_items(|decoder| decoder.const_expr(ty.into()))?)
        } else {
            ElementItems::Funcs(self.element_items(|decoder| {
                decoder
                    .index(ExternKind::Func)
                    .inspect(|&func| decoder.escape_func(func))
            })?)
        };
        Ok(Element { ty, mode, items })
    }

    fn element_items<T>(&mut self, item: impl Fn(&mut Self) -> Result<T>) -> Result<Box<[T]>> {
        let count = self.count(limits::ELEMENT_ITEMS, 0)?;
        let mut items = Vec::new();
        reserve(&mut items, count);
        for _ in 0..count {
            items.push(item(self)?);
        }
        Ok(items.into())
    }

    pub(super) fn data_count_section(&mut self) -> Result<()> {
        self.module.num_data_segments = self.cursor.u32()?;
        self.module.context.has_data_count = true;
        Ok(())
    }

    pub(super) fn data_section_head(&mut self) -> Result<()> {
        self.data_segments = self.count(limits::DATA_SEGMENTS, 0)?;
        self.module.first_data_segment = self.cursor.position as u32;
        if !self.module.context.has_data_count {
            self.module.num_data_segments = self.data_segments as u32;
        }
        Ok(())
    }

    /// Checks the data segments and keeps none: a Go program has tens of thousands, which are
    /// cheaper to read again at instantiation than to store.
    pub(super) fn data_section(&mut self) -> Result<()> {
        self.data_section_head()?;
        let takes_i32 = self
            .module
            .memories
            .first()
            .is_some_and(|memory| !memory.is_64);
        for _ in 0..self.data_segments {
            if takes_i32 && self.cursor.plain_data_segment().is_some() {
                continue;
            }
            let start = self.cursor.position;
            if let Some(memory) = self.cursor.data_memory()? {
                self.check_index(ExternKind::Memory, memory, start);
                let memory = self.module.memories.get(memory as usize);
                self.const_expr(memory.map_or(ValType::I32, |ty| ty.index_type()))?;
            }
            self.cursor.blob()?;
        }
        Ok(())
    }
}

impl ModuleInfo {
    /// Reads the data segment at `offset`, and moves `offset` past it.
    #[inline(always)]
    fn read_data_segment(&self, offset: &mut u32) -> DataSegment<'_> {
        let mut cursor = Cursor::new(&self.bytes, *offset);
        let (mode, contents) = cursor
            .data_segment()
            .expect("data segments are checked while decoding");
        *offset = contents.end;
        DataSegment {
            mode,
            bytes: self.slice(contents),
        }
    }

    /// The data segments, in order.
    #[inline]
    pub fn data_segments(&self) -> impl ExactSizeIterator<Item = DataSegment<'_>> {
        let mut offset = self.first_data_segment;
        (0..self.num_data_segments).map(move |_| self.read_data_segment(&mut offset))
    }
}
