//! The vocabulary of the op table's columns.

use super::Op;
use crate::Proposal;

/// One row of the op table.
#[derive(Debug)]
pub struct OpInfo {
    /// The opcode.
    pub op: Op,
    /// The name of the runtime's function for it, such as `i32_add`.
    pub name: &'static str,
    /// Its name in the text format, such as `i32.add`.
    pub text: &'static str,
    /// The byte before its code, if it has one.
    pub prefix: Option<u8>,
    /// Its one byte, or the number after its prefix.
    pub code: u32,
    /// What follows it in the binary.
    pub immediates: Immediates,
    /// The operands that it takes, the deepest first.
    pub params: &'static [Operand],
    /// The operands that it leaves.
    pub results: &'static [Operand],
    /// The proposal that it needs, if any.
    pub proposal: Option<Proposal>,
    /// What it does with the interpreter's position and fuel.
    pub observer: Observer,
}

/// What follows an opcode in the binary. Two index spaces in a name are two indices, in that order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Immediates {
    /// Nothing.
    None,
    /// A block type.
    Block,
    /// A block type and a vector of catch clauses.
    TryTable,
    /// A label.
    Label,
    /// A vector of labels, then the default.
    Labels,
    /// A byte of nullability flags, a label and two heap types.
    Cast,
    /// A vector of value types.
    ValTypes,
    /// A heap type.
    HeapType,
    /// A function index.
    Func,
    /// A local index.
    Local,
    /// A global index.
    Global,
    /// A tag index.
    Tag,
    /// A table index.
    Table,
    /// A memory index.
    Memory,
    /// A data segment's index.
    Data,
    /// An element segment's index.
    Elem,
    /// A type index.
    Type,
    /// A type and a table.
    TypeTable,
    /// A type and one of its fields.
    TypeField,
    /// A type and a number of operands.
    TypeCount,
    /// A type and a data segment.
    TypeData,
    /// A type and an element segment.
    TypeElem,
    /// The destination's type and the source's.
    TypeType,
    /// A data segment and a memory.
    DataMemory,
    /// An element segment and a table.
    ElemTable,
    /// The destination memory and the source.
    MemoryMemory,
    /// The destination table and the source.
    TableTable,
    /// A signed 32-bit LEB128.
    I32,
    /// A signed 64-bit LEB128.
    I64,
    /// Four bytes.
    F32,
    /// Eight bytes.
    F64,
    /// Sixteen bytes.
    V128,
    /// Sixteen lane indices.
    Shuffle,
    /// A memory argument. The field is the logarithm of the bytes accessed: the natural alignment.
    MemArg(u8),
    /// A memory argument and a lane index, with the natural alignment and the number of lanes.
    MemLane(u8, u8),
    /// A lane index, with the number of lanes.
    Lane(u8),
    /// A byte that must be zero.
    ZeroByte,
}

/// An entry of an opcode's stack signature.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    /// An `i32`.
    I32,
    /// An `i64`.
    I64,
    /// An `f32`.
    F32,
    /// An `f64`.
    F64,
    /// A `v128`.
    V128,
    /// An address in the memory or table that the immediates name: an `i32` or an `i64`.
    Addr,
    /// A type that the context decides. `[Varies] -> [Varies]` leaves the numbers open too, for the
    /// `control` group, `struct.new` and `array.new_fixed`.
    Varies,
}

/// What an opcode does with the position and fuel that the interpreter has yet to write back.
#[allow(clippy::upper_case_acronyms)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Observer {
    /// It can observe them, so they must be exact beforehand.
    READS,
    /// It sets them, as a branch does, and does not observe them.
    WRITES,
    /// It reaches them only for diagnostics, and writes them back on that slow path alone.
    DIAG,
    /// It never touches them.
    NONE,
}

impl Observer {
    /// Every class.
    pub const ALL: [Self; 4] = [Self::READS, Self::WRITES, Self::DIAG, Self::NONE];

    /// The word for it in the table.
    pub fn name(self) -> &'static str {
        match self {
            Self::READS => "READS",
            Self::WRITES => "WRITES",
            Self::DIAG => "DIAG",
            Self::NONE => "NONE",
        }
    }
}
