//! Where an instance keeps each of its module's items, for code that reads them.

use breakeven_module::ModuleInfo;

use crate::{FuncRecord, Instance, Value, View};

/// Byte offsets from the start of an [`Instance`], whose cells follow its fixed fields.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    tables: usize,
    globals: usize,
    imports: usize,
    tags: usize,
    size: usize,
}

impl Layout {
    /// The offset of the first memory's view. A module with no memory has an empty one there.
    pub const MEMORIES: usize = size_of::<Instance>();

    pub(crate) fn new(info: &ModuleInfo) -> Self {
        let tables = Self::MEMORIES + info.memories.len().max(1) * size_of::<View>();
        let globals =
            (tables + info.tables.len() * size_of::<View>()).next_multiple_of(align_of::<Value>());
        let imports = globals + info.globals.len() * size_of::<Value>();
        let tags = imports + info.imported.funcs as usize * size_of::<FuncRecord>();
        Self {
            tables,
            globals,
            imports,
            tags,
            size: tags + info.tags.len() * size_of::<u32>(),
        }
    }

    /// A memory's [`View`], in bytes.
    #[inline]
    pub fn memory(&self, index: u32) -> usize {
        Self::MEMORIES + index as usize * size_of::<View>()
    }

    /// A table's [`View`], in 32-bit references.
    #[inline]
    pub fn table(&self, index: u32) -> usize {
        self.tables + index as usize * size_of::<View>()
    }

    /// A defined global's [`Value`], or a pointer to an imported global's.
    #[inline]
    pub fn global(&self, index: u32) -> usize {
        self.globals + index as usize * size_of::<Value>()
    }

    /// A copy of an imported function's [`FuncRecord`].
    #[inline]
    pub fn import(&self, func: u32) -> usize {
        self.imports + func as usize * size_of::<FuncRecord>()
    }

    /// A tag's identity in the store, a `u32`, which is the first field of its exceptions.
    #[inline]
    pub fn tag(&self, index: u32) -> usize {
        self.tags + index as usize * size_of::<u32>()
    }

    pub(crate) fn allocation(&self) -> std::alloc::Layout {
        std::alloc::Layout::from_size_align(self.size, align_of::<Value>())
            .expect("counts are limited")
    }
}
