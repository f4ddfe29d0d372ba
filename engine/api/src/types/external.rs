//! The types of what a module imports and exports.

use std::fmt;

use breakeven_module as inner;

use super::{Defined, FuncType, RefType, ValType};
use crate::{Engine, Result, ensure};

/// Whether a global, a field or an element can change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mutability {
    /// It keeps its first value.
    Const,
    /// It can be set.
    Var,
}

impl Mutability {
    /// Whether this is [`Mutability::Const`].
    pub fn is_const(&self) -> bool {
        *self == Self::Const
    }

    /// Whether this is [`Mutability::Var`].
    pub fn is_var(&self) -> bool {
        *self == Self::Var
    }

    pub(super) fn lift(mutable: bool) -> Self {
        if mutable { Self::Var } else { Self::Const }
    }
}

/// The type of a global.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct GlobalType {
    content: ValType,
    mutability: Mutability,
}

impl GlobalType {
    /// The type of a global that holds `content`.
    pub fn new(content: ValType, mutability: Mutability) -> Self {
        Self {
            content,
            mutability,
        }
    }

    /// The type of its value.
    pub fn content(&self) -> &ValType {
        &self.content
    }

    /// Whether it can be set.
    pub fn mutability(&self) -> Mutability {
        self.mutability
    }

    pub(crate) fn lift(engine: &Engine, ty: inner::GlobalType) -> Self {
        let content = ValType::lift(engine, ty.content);
        Self::new(content, Mutability::lift(ty.mutable))
    }

    pub(crate) fn lower(&self, engine: &Engine) -> Result<inner::GlobalType> {
        self.content.lower(engine).map(|_| self.unchecked())
    }

    fn unchecked(&self) -> inner::GlobalType {
        inner::GlobalType {
            content: self.content.unchecked(),
            mutable: self.mutability.is_var(),
        }
    }
}

/// The type of a table.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TableType {
    element: RefType,
    min: u64,
    max: Option<u64>,
    is_64: bool,
}

impl TableType {
    /// The type of a table with `i32` indices.
    pub fn new(element: RefType, min: u32, max: Option<u32>) -> Self {
        Self {
            is_64: false,
            ..Self::new64(element, min.into(), max.map(u64::from))
        }
    }

    /// The type of a table with `i64` indices.
    pub fn new64(element: RefType, min: u64, max: Option<u64>) -> Self {
        Self {
            element,
            min,
            max,
            is_64: true,
        }
    }

    /// Whether its indices are `i64`.
    pub fn is_64(&self) -> bool {
        self.is_64
    }

    /// The type of its elements.
    pub fn element(&self) -> &RefType {
        &self.element
    }

    /// Its least size, in elements.
    pub fn minimum(&self) -> u64 {
        self.min
    }

    /// The size past which it cannot grow.
    pub fn maximum(&self) -> Option<u64> {
        self.max
    }

    pub(crate) fn lift(engine: &Engine, ty: inner::TableType) -> Self {
        Self {
            is_64: ty.is_64,
            ..Self::new64(RefType::lift(engine, ty.element), ty.min, ty.max)
        }
    }

    pub(crate) fn lower(&self, engine: &Engine) -> Result<inner::TableType> {
        check_order(self.min, self.max, self)?;
        self.element.lower(engine).map(|_| self.unchecked())
    }

    fn unchecked(&self) -> inner::TableType {
        inner::TableType {
            element: self.element.unchecked(),
            min: self.min,
            max: self.max,
            is_64: self.is_64,
        }
    }
}

fn check_order(min: u64, max: Option<u64>, ty: &dyn fmt::Display) -> Result<()> {
    ensure!(
        max.is_none_or(|max| min <= max),
        "the minimum of {ty} is greater than its maximum"
    );
    Ok(())
}

/// The type of a linear memory.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MemoryType(pub(crate) inner::MemoryType);

impl MemoryType {
    /// The type of a memory with `i32` addresses, by its sizes in 64 KiB pages.
    pub fn new(minimum: u32, maximum: Option<u32>) -> Self {
        let (min, max) = (minimum.into(), maximum.map(u64::from));
        Self(inner::MemoryType::new(min, max))
    }

    /// The type of a memory with `i64` addresses, by its sizes in 64 KiB pages.
    pub fn new64(minimum: u64, maximum: Option<u64>) -> Self {
        Self(inner::MemoryType {
            is_64: true,
            ..inner::MemoryType::new(minimum, maximum)
        })
    }

    /// The type of a [`SharedMemory`](crate::SharedMemory) with `i32` addresses.
    pub fn shared(minimum: u32, maximum: u32) -> Self {
        Self(inner::MemoryType {
            shared: true,
            ..Self::new(minimum, Some(maximum)).0
        })
    }

    /// Starts a type that has any combination of properties.
    pub fn builder() -> MemoryTypeBuilder {
        MemoryTypeBuilder::new()
    }

    /// Whether its addresses are `i64`.
    pub fn is_64(&self) -> bool {
        self.0.is_64
    }

    /// Whether threads can share it.
    pub fn is_shared(&self) -> bool {
        self.0.shared
    }

    /// Its least size, in pages.
    pub fn minimum(&self) -> u64 {
        self.0.min
    }

    /// The size past which it cannot grow, in pages.
    pub fn maximum(&self) -> Option<u64> {
        self.0.max
    }

    /// The size of a page, in bytes.
    pub fn page_size(&self) -> u64 {
        self.0.page_size()
    }

    /// The base-2 logarithm of [`page_size`](Self::page_size).
    pub fn page_size_log2(&self) -> u8 {
        self.0.page_size_log2
    }

    /// The inner type, if a module could have declared it.
    pub(crate) fn lower(&self) -> Result<inner::MemoryType> {
        let ty = self.0;
        ensure!(
            matches!(ty.page_size_log2, 0 | 16),
            "a page is 2^0 or 2^16 bytes, not 2^{}",
            ty.page_size_log2
        );
        check_order(ty.min, ty.max, self)?;
        let most = ty.addressable_pages();
        ensure!(
            ty.max.unwrap_or(ty.min) <= most,
            "{ty} is larger than the {most} pages that its addresses reach"
        );
        ensure!(!ty.shared || ty.max.is_some(), "{ty} needs a maximum");
        Ok(ty)
    }
}

/// Builds a [`MemoryType`], starting from an empty, unshared, 32-bit memory with 64 KiB pages.
#[derive(Clone, Debug)]
pub struct MemoryTypeBuilder(MemoryType);

impl Default for MemoryTypeBuilder {
    fn default() -> Self {
        Self(MemoryType::new(0, None))
    }
}

impl MemoryTypeBuilder {
    /// A builder with the defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the least size, in pages.
    pub fn min(&mut self, minimum: u64) -> &mut Self {
        self.0.0.min = minimum;
        self
    }

    /// Sets the greatest size, in pages.
    pub fn max(&mut self, maximum: Option<u64>) -> &mut Self {
        self.0.0.max = maximum;
        self
    }

    /// Sets whether addresses are `i64`.
    pub fn memory64(&mut self, memory64: bool) -> &mut Self {
        self.0.0.is_64 = memory64;
        self
    }

    /// Sets whether threads can share the memory.
    pub fn shared(&mut self, shared: bool) -> &mut Self {
        self.0.0.shared = shared;
        self
    }

    /// Sets the base-2 logarithm of the page size: 0 or 16.
    pub fn page_size_log2(&mut self, page_size_log2: u8) -> &mut Self {
        self.0.0.page_size_log2 = page_size_log2;
        self
    }

    /// The type.
    ///
    /// # Errors
    ///
    /// If it would be invalid in a module.
    pub fn build(&self) -> Result<MemoryType> {
        self.0.lower().map(MemoryType)
    }
}

/// The type of an exception tag.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TagType(FuncType);

impl TagType {
    /// The type of a tag whose exceptions carry the parameters of `ty`.
    pub fn new(ty: FuncType) -> Self {
        Self(ty)
    }

    /// The signature whose parameters its exceptions carry.
    pub fn ty(&self) -> &FuncType {
        &self.0
    }
}

macro_rules! extern_types {
    ($($variant:ident($ty:ident) $get:ident $unwrap:ident,)+) => {
        /// The type of an import or an export.
        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        pub enum ExternType {$(
            #[doc = concat!("A ", stringify!($get), "'s.")]
            $variant($ty),
        )+}

        impl ExternType {$(
            #[doc = concat!("The [`", stringify!($ty), "`], if this is one.")]
            pub fn $get(&self) -> Option<&$ty> {
                match self {
                    Self::$variant(ty) => Some(ty),
                    _ => None,
                }
            }

            #[doc = concat!("The [`", stringify!($ty), "`]. Panics if this is another kind of type.")]
            #[track_caller]
            pub fn $unwrap(&self) -> &$ty {
                self.$get().expect(concat!("the type of a ", stringify!($get)))
            }
        )+}

        $(impl From<$ty> for ExternType {
            fn from(ty: $ty) -> Self {
                Self::$variant(ty)
            }
        })+

        impl fmt::Display for ExternType {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self {
                    $(Self::$variant(ty) => ty.fmt(f),)+
                }
            }
        }
    };
}

extern_types! {
    Func(FuncType) func unwrap_func,
    Global(GlobalType) global unwrap_global,
    Table(TableType) table unwrap_table,
    Memory(MemoryType) memory unwrap_memory,
    Tag(TagType) tag unwrap_tag,
}

impl ExternType {
    pub(crate) fn lift(engine: &Engine, ty: inner::ExternType) -> Self {
        let func = |id| FuncType(Defined::new(engine, id));
        match ty {
            inner::ExternType::Func(id) => func(id).into(),
            inner::ExternType::Global(ty) => GlobalType::lift(engine, ty).into(),
            inner::ExternType::Table(ty) => TableType::lift(engine, ty).into(),
            inner::ExternType::Memory(ty) => MemoryType(ty).into(),
            inner::ExternType::Tag(id) => TagType(func(id)).into(),
        }
    }
}

impl fmt::Display for GlobalType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.unchecked().fmt(f)
    }
}

impl fmt::Display for TableType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.unchecked().fmt(f)
    }
}

impl fmt::Display for MemoryType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Display for TagType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Defined { engine, held } = &self.0.0;
        f.write_str(
            &engine
                .registry()
                .describe(&inner::ExternType::Tag(held.id())),
        )
    }
}
