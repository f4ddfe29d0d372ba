//! Reading instructions that have already been validated.

use crate::legacy::LegacyOp;
use crate::{Code, HeapType, Immediates, Landing, ModuleInfo, Op, RefType, Span, TypeId, ValType};

/// The type of a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlockType {
    /// No parameters and no results.
    Empty,
    /// No parameters and one result.
    Value(ValType),
    /// The parameters and results of a function type.
    Func(TypeId),
    /// A type that only the translation of legacy exceptions has.
    Landing(Landing),
}

impl BlockType {
    /// Its parameters and its results.
    #[inline]
    pub fn signature<'a>(&'a self, module: &'a ModuleInfo) -> (&'a [ValType], &'a [ValType]) {
        match self {
            Self::Empty => (&[], &[]),
            Self::Value(ty) => (&[], std::slice::from_ref(ty)),
            Self::Func(id) => {
                let ty = module.registry.func_type(*id);
                (ty.params(), ty.results())
            }
            Self::Landing(landing) => landing.signature(module),
        }
    }
}

/// The immediates of a memory access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemArg {
    /// What is added to the address.
    pub offset: u64,
    /// The memory's index.
    pub memory: u32,
    /// The logarithm of the promised alignment.
    pub align: u8,
}

impl MemArg {
    /// The bit of the alignment field which says that a memory index follows.
    pub const HAS_MEMORY: u32 = 1 << 6;
}

/// A clause of a `try_table`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Catch {
    /// The index of the tag that it catches, or `None` if it catches all.
    pub tag: Option<u32>,
    /// Whether it passes an `exnref` after the payload.
    pub with_ref: bool,
    /// Its label, counted from outside the `try_table`.
    pub label: u32,
}

/// The immediates of `br_on_cast` and `br_on_cast_fail`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BrOnCast {
    /// The label.
    pub label: u32,
    /// The operand's type.
    pub from: RefType,
    /// The type that it is tested for.
    pub to: RefType,
}

/// A position in validated code.
///
/// It checks nothing but the end of the module: on other bytes it panics or returns nonsense.
#[derive(Clone, Copy, Debug)]
pub struct Reader<'a> {
    code: Code<'a>,
    /// An index into the code's bytes.
    position: usize,
    module: &'a ModuleInfo,
}

impl ModuleInfo {
    /// A reader at `offset`, which must be where an instruction or a body starts.
    #[inline]
    pub fn reader(&self, offset: u32) -> Reader<'_> {
        let code = self.code_at(offset);
        Reader {
            code,
            position: (offset - code.base) as usize,
            module: self,
        }
    }

    /// A reader at the start of code that was put together from this module's.
    pub fn reader_of<'a>(&'a self, code: Code<'a>) -> Reader<'a> {
        Reader {
            code,
            position: 0,
            module: self,
        }
    }

    /// The locals of the validated function `func`, parameters first, as runs of one type.
    pub fn locals(&self, func: u32) -> impl Iterator<Item = (u32, ValType)> {
        let mut reader = self.reader(self.code(func).start);
        let declared = (0..reader.u32()).map(move |_| (reader.u32(), reader.val_type()));
        self.func_type(func)
            .params()
            .iter()
            .map(|&ty| (1, ty))
            .chain(declared)
    }
}

impl<'a> Reader<'a> {
    /// The bytes that it reads.
    #[inline(always)]
    pub fn code(&self) -> Code<'a> {
        self.code
    }

    /// Another reader, at `offset`.
    #[inline(always)]
    #[must_use]
    pub fn at(mut self, offset: u32) -> Self {
        self.seek(offset);
        self
    }

    /// The offset of the next byte.
    #[inline(always)]
    pub fn offset(&self) -> u32 {
        self.code.base + self.position as u32
    }

    /// Moves to `offset`, in any function.
    #[inline(always)]
    pub fn seek(&mut self, offset: u32) {
        self.position = offset.wrapping_sub(self.code.base) as usize;
        if self.position > self.code.bytes.len() {
            *self = self.module.reader(offset);
        }
    }

    /// Whether it has reached the end of `span`.
    #[inline(always)]
    pub fn is_past(&self, span: Span) -> bool {
        self.offset() >= span.end
    }

    /// The next byte, without consuming it.
    #[inline(always)]
    pub fn peek(&self) -> u8 {
        self.code.bytes[self.position]
    }

    /// Reads a byte, such as a lane index.
    #[inline(always)]
    pub fn byte(&mut self) -> u8 {
        let byte = self.peek();
        self.position += 1;
        byte
    }

    /// Reads `N` bytes, such as a float's, a vector's or a shuffle's.
    #[inline(always)]
    pub fn array<const N: usize>(&mut self) -> [u8; N] {
        let bytes = self.code.bytes[self.position..]
            .first_chunk()
            .expect("validated code");
        self.position += N;
        *bytes
    }

    /// Reads an opcode, and leaves its immediates.
    #[inline(always)]
    pub fn op(&mut self) -> Op {
        let byte = self.byte();
        match Op::from_byte(byte) {
            Some(op) => op,
            None => Op::from_prefixed(byte, self.u32()).expect("validated code"),
        }
    }

    /// Reads the next opcode if it is one of legacy exceptions.
    #[inline]
    pub(crate) fn legacy_op(&mut self) -> Option<LegacyOp> {
        let op = LegacyOp::from_byte(self.peek())?;
        self.position += 1;
        Some(op)
    }

    /// Reads a LEB128's bits, and how many there are.
    #[inline(always)]
    fn leb(&mut self) -> (u64, u32) {
        let mut byte = self.byte();
        let (mut value, mut bits) = (u64::from(byte & 0x7f), 7);
        while byte >= 0x80 {
            byte = self.byte();
            value |= u64::from(byte & 0x7f).wrapping_shl(bits);
            bits += 7;
        }
        (value, bits)
    }

    /// Reads an index, a label or a count.
    #[inline(always)]
    pub fn u32(&mut self) -> u32 {
        self.u64() as u32
    }

    /// Reads an unsigned 64-bit number.
    #[inline(always)]
    pub fn u64(&mut self) -> u64 {
        self.leb().0
    }

    /// Reads the immediate of `i32.const`.
    #[inline(always)]
    pub fn i32(&mut self) -> i32 {
        self.i64() as i32
    }

    /// Reads the immediate of `i64.const`.
    #[inline(always)]
    pub fn i64(&mut self) -> i64 {
        let (value, bits) = self.leb();
        let unused = 64u32.saturating_sub(bits);
        (value << unused) as i64 >> unused
    }

    /// Reads the immediate of `f32.const`, as bits.
    #[inline(always)]
    pub fn f32_bits(&mut self) -> u32 {
        u32::from_le_bytes(self.array())
    }

    /// Reads the immediate of `f64.const`, as bits.
    #[inline(always)]
    pub fn f64_bits(&mut self) -> u64 {
        u64::from_le_bytes(self.array())
    }

    /// Reads a type index, and gives the canonical type.
    #[inline]
    pub fn type_id(&mut self) -> TypeId {
        self.module.types[self.u32() as usize]
    }

    /// Reads a memory argument.
    #[inline(always)]
    pub fn memarg(&mut self) -> MemArg {
        let flags = self.u32();
        let memory = if flags & MemArg::HAS_MEMORY == 0 {
            0
        } else {
            self.u32()
        };
        MemArg {
            align: (flags & !MemArg::HAS_MEMORY) as u8,
            memory,
            offset: self.u64(),
        }
    }

    /// Reads a heap type.
    #[inline]
    pub fn heap_type(&mut self) -> HeapType {
        match HeapType::from_byte(self.peek()) {
            Some(heap) => {
                self.position += 1;
                heap
            }
            None => HeapType::Concrete(self.type_id()),
        }
    }

    /// Reads a value type.
    #[inline]
    pub fn val_type(&mut self) -> ValType {
        let byte = self.byte();
        ValType::from_byte(byte).unwrap_or_else(|| {
            ValType::Ref(RefType {
                nullable: byte == RefType::NULLABLE_BYTE,
                heap: self.heap_type(),
            })
        })
    }

    /// Reads a block type.
    #[inline(always)]
    pub fn block_type(&mut self) -> BlockType {
        match self.peek() {
            0x40 => {
                self.position += 1;
                BlockType::Empty
            }
            0x41..0x80 => BlockType::Value(self.val_type()),
            _ => {
                let (index, types) = (self.u64(), &self.module.types);
                match index.checked_sub(types.len() as u64) {
                    None => BlockType::Func(types[index as usize]),
                    Some(number) => BlockType::Landing(Landing::from_number(number)),
                }
            }
        }
    }

    /// Reads one clause of a `try_table`. The clauses follow the block type and their count.
    pub fn catch(&mut self) -> Catch {
        let kind = self.byte();
        let tag = (kind & 2 == 0).then(|| self.u32());
        Catch {
            tag,
            with_ref: kind & 1 != 0,
            label: self.u32(),
        }
    }

    /// Reads the immediates of `br_on_cast` or `br_on_cast_fail`.
    pub fn br_on_cast(&mut self) -> BrOnCast {
        let flags = self.byte();
        BrOnCast {
            label: self.u32(),
            from: RefType {
                nullable: flags & 1 != 0,
                heap: self.heap_type(),
            },
            to: RefType {
                nullable: flags & 2 != 0,
                heap: self.heap_type(),
            },
        }
    }

    #[inline(always)]
    fn skip_lebs(&mut self, count: u32) {
        for _ in 0..count {
            while self.byte() >= 0x80 {}
        }
    }

    /// Skips the immediates of `op`, which has just been read.
    #[inline]
    pub fn skip_immediates(&mut self, op: Op) {
        use Immediates as I;
        match op.info().immediates {
            I::None => {}
            I::Label | I::Func | I::Local | I::Global | I::Tag | I::Table | I::Memory => {
                self.skip_lebs(1)
            }
            I::Data | I::Elem | I::Type | I::HeapType | I::I32 | I::I64 => self.skip_lebs(1),
            I::TypeTable | I::TypeField | I::TypeCount | I::TypeData | I::TypeElem => {
                self.skip_lebs(2)
            }
            I::TypeType | I::DataMemory | I::ElemTable | I::MemoryMemory | I::TableTable => {
                self.skip_lebs(2)
            }
            I::Lane(_) | I::ZeroByte => self.position += 1,
            I::F32 => self.position += 4,
            I::F64 => self.position += 8,
            I::V128 | I::Shuffle => self.position += 16,
            I::Block => _ = self.block_type(),
            I::MemArg(_) => _ = self.memarg(),
            I::MemLane(..) => _ = (self.memarg(), self.byte()),
            I::Cast => self.skip_lebs(4),
            I::ValTypes => (0..self.u32()).for_each(|_| _ = self.val_type()),
            I::Labels => {
                let count = self.u32();
                self.skip_lebs(count + 1);
            }
            I::TryTable => {
                self.block_type();
                (0..self.u32()).for_each(|_| _ = self.catch());
            }
        }
    }
}
