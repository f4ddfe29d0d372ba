//! What a module declares.

use super::Span;
use crate::{ExternKind, ExternType, GlobalType, RefType, TableType, TypeId};

/// An import. [`ModuleInfo::str`](super::ModuleInfo::str) gives the text of its names.
#[derive(Clone, Copy, Debug)]
pub struct Import {
    /// The name of the module that it comes from.
    pub module: Span,
    /// Its name in that module.
    pub name: Span,
    /// The type that it must match.
    pub ty: ExternType,
}

/// An export. [`ModuleInfo::str`](super::ModuleInfo::str) gives the text of its name.
#[derive(Clone, Copy, Debug)]
pub struct Export {
    /// Its name.
    pub name: Span,
    /// Its index space.
    pub kind: ExternKind,
    /// Its index in that space.
    pub index: u32,
}

/// How many items of each index space are imported. They come first in their space.
#[derive(Clone, Copy, Debug, Default)]
pub struct ImportCounts {
    /// Functions.
    pub funcs: u32,
    /// Tables.
    pub tables: u32,
    /// Memories.
    pub memories: u32,
    /// Globals.
    pub globals: u32,
    /// Tags.
    pub tags: u32,
}

/// A function, imported or defined.
#[derive(Clone, Copy, Debug)]
pub struct Func {
    /// Its type.
    pub ty: TypeId,
    /// Its type, as an index into the module's types.
    pub type_index: u32,
    /// Its position in [`ModuleInfo::escaping_funcs`](super::ModuleInfo::escaping_funcs), if a
    /// reference to it can exist.
    pub ref_index: Option<u32>,
}

/// A table, imported or defined.
#[derive(Clone, Copy, Debug)]
pub struct Table {
    /// Its type.
    pub ty: TableType,
    /// The value of its initial elements; `None` for null, and for an import.
    pub init: Option<ConstExpr>,
}

/// A global, imported or defined.
#[derive(Clone, Copy, Debug)]
pub struct Global {
    /// Its type.
    pub ty: GlobalType,
    /// Its initial value; `None` for an import.
    pub init: Option<ConstExpr>,
}

/// A validated constant expression.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConstExpr {
    /// A lone `i32.const`.
    I32(i32),
    /// A lone `i64.const`.
    I64(i64),
    /// A lone `f32.const`, by its bits.
    F32(u32),
    /// A lone `f64.const`, by its bits.
    F64(u64),
    /// A lone `ref.null`.
    RefNull,
    /// A lone `ref.func`, by its function index.
    RefFunc(u32),
    /// A lone `global.get`, by its global index.
    GlobalGet(u32),
    /// Anything else, `v128.const` included: instructions, of which the last is `end`.
    Code(Span),
}

/// An element segment.
#[derive(Clone, Debug)]
pub struct Element {
    /// The type of its items.
    pub ty: RefType,
    /// When it is used.
    pub mode: ElementMode,
    /// Its items.
    pub items: ElementItems,
}

/// When an element segment is used.
#[derive(Clone, Copy, Debug)]
pub enum ElementMode {
    /// By instructions.
    Passive,
    /// Never: it only declares functions for `ref.func`.
    Declared,
    /// At instantiation.
    Active {
        /// The table that it is copied to.
        table: u32,
        /// Where in the table.
        offset: ConstExpr,
    },
}

/// The items of an element segment.
#[derive(Clone, Debug)]
pub enum ElementItems {
    /// Function indices.
    Funcs(Box<[u32]>),
    /// Expressions.
    Exprs(Box<[ConstExpr]>),
}

impl ElementItems {
    /// How many there are.
    pub fn len(&self) -> usize {
        match self {
            Self::Funcs(funcs) => funcs.len(),
            Self::Exprs(exprs) => exprs.len(),
        }
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The item at `index`, as an expression.
    pub fn get(&self, index: usize) -> Option<ConstExpr> {
        match self {
            Self::Funcs(funcs) => funcs.get(index).copied().map(ConstExpr::RefFunc),
            Self::Exprs(exprs) => exprs.get(index).copied(),
        }
    }
}

/// A data segment.
#[derive(Clone, Copy, Debug)]
pub struct DataSegment<'a> {
    /// When it is used.
    pub mode: DataMode,
    /// Its contents.
    pub bytes: &'a [u8],
}

/// When a data segment is used.
#[derive(Clone, Copy, Debug)]
pub enum DataMode {
    /// By instructions.
    Passive,
    /// At instantiation.
    Active {
        /// The memory that it is copied to.
        memory: u32,
        /// Where in the memory.
        offset: ConstExpr,
    },
}

/// A section of the binary.
#[derive(Clone, Copy, Debug)]
pub struct Section {
    /// Its id: 0 for a custom section.
    pub id: u8,
    /// The name of a custom section.
    pub custom_name: Option<Span>,
    /// Its contents, after the size and after a custom section's name.
    pub contents: Span,
}

impl Section {
    /// The specification's name for sections with its id.
    pub fn kind(&self) -> &'static str {
        const NAMES: [&str; 14] = [
            "custom",
            "type",
            "import",
            "function",
            "table",
            "memory",
            "global",
            "export",
            "start",
            "element",
            "code",
            "data",
            "data count",
            "tag",
        ];
        NAMES[self.id as usize]
    }
}
