//! The types of what a module imports and exports.

use std::fmt;

use super::{RefType, TypeId, ValType};

/// The type of a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TableType {
    /// The type of its elements.
    pub element: RefType,
    /// Its initial size, in elements.
    pub min: u64,
    /// The size past which it cannot grow.
    pub max: Option<u64>,
    /// Whether it is indexed by `i64`.
    pub is_64: bool,
}

impl TableType {
    /// The type of an index into the table.
    pub fn index_type(&self) -> ValType {
        index_type(self.is_64)
    }
}

/// The type of a linear memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MemoryType {
    /// Its initial size, in pages.
    pub min: u64,
    /// The size past which it cannot grow, in pages.
    pub max: Option<u64>,
    /// Whether it is addressed by `i64`.
    pub is_64: bool,
    /// Whether threads can share it.
    pub shared: bool,
    /// The base-2 logarithm of its page size: 16, or 0 with custom page sizes.
    pub page_size_log2: u8,
}

impl MemoryType {
    /// The logarithm of the usual page size, 64 KiB.
    pub const DEFAULT_PAGE_SIZE_LOG2: u8 = 16;

    /// An unshared 32-bit memory with 64 KiB pages.
    pub const fn new(min: u64, max: Option<u64>) -> Self {
        Self {
            min,
            max,
            is_64: false,
            shared: false,
            page_size_log2: Self::DEFAULT_PAGE_SIZE_LOG2,
        }
    }

    /// The size of a page, in bytes.
    pub fn page_size(&self) -> u64 {
        1 << self.page_size_log2
    }

    /// The most pages that its addresses can reach and `memory.size` can report.
    pub fn addressable_pages(&self) -> u64 {
        let bits = if self.is_64 { 64 } else { 32 };
        let pages = (1u128 << bits) >> self.page_size_log2;
        pages.min((1 << bits) - 1) as u64
    }

    /// The type of an address in the memory.
    pub fn index_type(&self) -> ValType {
        index_type(self.is_64)
    }
}

fn index_type(is_64: bool) -> ValType {
    if is_64 { ValType::I64 } else { ValType::I32 }
}

/// The type of a global.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct GlobalType {
    /// The type of its value.
    pub content: ValType,
    /// Whether `global.set` can change it.
    pub mutable: bool,
}

/// The five index spaces that can be imported and exported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ExternKind {
    /// Functions.
    Func,
    /// Tables.
    Table,
    /// Memories.
    Memory,
    /// Globals.
    Global,
    /// Exception tags.
    Tag,
}

/// The type of an import or an export.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ExternType {
    /// A function, by its function type.
    Func(TypeId),
    /// A table.
    Table(TableType),
    /// A memory.
    Memory(MemoryType),
    /// A global.
    Global(GlobalType),
    /// A tag, by the function type whose parameters are its payload.
    Tag(TypeId),
}

impl ExternType {
    /// Its index space.
    pub fn kind(&self) -> ExternKind {
        match self {
            Self::Func(_) => ExternKind::Func,
            Self::Table(_) => ExternKind::Table,
            Self::Memory(_) => ExternKind::Memory,
            Self::Global(_) => ExternKind::Global,
            Self::Tag(_) => ExternKind::Tag,
        }
    }
}

fn write_limits(
    f: &mut fmt::Formatter<'_>,
    is_64: bool,
    min: u64,
    max: Option<u64>,
) -> fmt::Result {
    write!(f, "{}{min}", if is_64 { "i64 " } else { "" })?;
    max.map_or(Ok(()), |max| write!(f, " {max}"))
}

impl fmt::Display for TableType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(table ")?;
        write_limits(f, self.is_64, self.min, self.max)?;
        write!(f, " {})", self.element)
    }
}

impl fmt::Display for MemoryType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(memory ")?;
        write_limits(f, self.is_64, self.min, self.max)?;
        if self.shared {
            f.write_str(" shared")?;
        }
        if self.page_size_log2 != Self::DEFAULT_PAGE_SIZE_LOG2 {
            write!(f, " (pagesize {})", self.page_size())?;
        }
        f.write_str(")")
    }
}

impl fmt::Display for GlobalType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.mutable {
            write!(f, "(global (mut {}))", self.content)
        } else {
            write!(f, "(global {})", self.content)
        }
    }
}

impl fmt::Display for ExternKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Func => "function",
            Self::Table => "table",
            Self::Memory => "memory",
            Self::Global => "global",
            Self::Tag => "tag",
        })
    }
}

/// Shows a function or a tag by its id. [`TypeRegistry::describe`](crate::TypeRegistry::describe)
/// spells out the signature.
impl fmt::Display for ExternType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Func(id) => write!(f, "(func (type {id}))"),
            Self::Table(ty) => ty.fmt(f),
            Self::Memory(ty) => ty.fmt(f),
            Self::Global(ty) => ty.fmt(f),
            Self::Tag(id) => write!(f, "(tag (type {id}))"),
        }
    }
}
