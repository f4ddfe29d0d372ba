//! The sections that declare, import and export functions, tables, memories, globals and tags.

use super::{Decoder, Raw, reserve};
use crate::validate::Ty;
use crate::{
    ConstExpr, Error, Export, ExternKind, ExternType, Func, Global, GlobalType, Import, MemoryType,
    Proposal, RefType, Result, Table, TableType, TypeId, ValType, limits,
};

// The flags before the limits of a table or a memory.
const HAS_MAX: u8 = 1;
const SHARED: u8 = 2;
const IS_64: u8 = 4;
const HAS_PAGE_SIZE: u8 = 8;

impl Decoder<'_> {
    /// Notes that `what`, which has just been read, needs `proposal`.
    pub(super) fn require(&mut self, proposal: Proposal, what: &str) {
        self.check(|decoder| {
            decoder
                .features
                .require(proposal, what, decoder.cursor.position - 1)
        });
    }

    /// Refuses what has just been read unless `holds`.
    pub(super) fn ensure(&mut self, holds: bool, message: impl std::fmt::Display) {
        if !holds {
            self.check::<()>(|decoder| Err(Error::invalid(decoder.cursor.position - 1, message)));
        }
    }

    pub(super) fn import_section(&mut self) -> Result<()> {
        let count = self.count(limits::IMPORTS, 0)?;
        reserve(&mut self.module.imports, count);
        for _ in 0..count {
            let (module, name) = (self.cursor.name()?, self.cursor.name()?);
            let ty = match self.extern_kind("import")? {
                ExternKind::Func => ExternType::Func(self.add_func()?),
                ExternKind::Table => {
                    let ty = self.table_type()?;
                    self.add_table(Table { ty, init: None })?;
                    ExternType::Table(ty)
                }
                ExternKind::Memory => ExternType::Memory(self.add_memory()?),
                ExternKind::Global => {
                    let ty = self.global_type()?;
                    self.add_global(Global { ty, init: None });
                    ExternType::Global(ty)
                }
                ExternKind::Tag => ExternType::Tag(self.add_tag()?),
            };
            self.module.imports.push(Import { module, name, ty });
        }
        let module = &mut self.module;
        module.imported.funcs = module.funcs.len() as u32;
        module.imported.tables = module.tables.len() as u32;
        module.imported.memories = module.memories.len() as u32;
        module.imported.globals = module.globals.len() as u32;
        module.imported.tags = module.tags.len() as u32;
        Ok(())
    }

    fn extern_kind(&mut self, what: &str) -> Result<ExternKind> {
        use ExternKind::{Func, Global, Memory, Table, Tag};
        let byte = self.cursor.byte()?;
        let kind = [Func, Table, Memory, Global, Tag]
            .get(usize::from(byte))
            .copied();
        kind.ok_or_else(|| {
            self.cursor
                .malformed(format_args!("malformed {what} kind {byte:#04x}"))
        })
    }

    pub(super) fn function_section(&mut self) -> Result<()> {
        self.declared_funcs = self.count(limits::FUNCS, 0)?;
        let read = |decoder: &mut Self| decoder.add_func().map(drop);
        self.fill(self.declared_funcs, |module| &mut module.funcs, read)
    }

    /// Reads the index of a function type.
    #[inline(always)]
    fn func_type_use(&mut self) -> Result<(u32, TypeId)> {
        let start = self.cursor.position;
        let index = self.cursor.u32()?;
        let id = self.check(|Self { module, .. }| {
            module
                .context
                .signature(index, start)
                .map(|_| module.types[index as usize])
        });
        Ok((index, id.unwrap_or(TypeId(0))))
    }

    #[inline(always)]
    fn add_func(&mut self) -> Result<TypeId> {
        let (type_index, ty) = self.func_type_use()?;
        self.module.funcs.push(Func {
            ty,
            type_index,
            ref_index: None,
        });
        Ok(ty)
    }

    pub(super) fn table_section(&mut self) -> Result<()> {
        for _ in 0..self.count(limits::TABLES, 0)? {
            let has_init = self.cursor.eat(0x40);
            if has_init {
                self.cursor.zero()?;
                self.require(Proposal::FunctionReferences, "table initializers");
            }
            let ty = self.table_type()?;
            self.ensure(
                has_init || ty.element.nullable,
                "type mismatch: a table of non-null references needs an initializer",
            );
            let init = if has_init {
                Some(self.const_expr(ty.element.into())?)
            } else {
                None
            };
            self.add_table(Table { ty, init })?;
        }
        Ok(())
    }

    fn add_table(&mut self, table: Table) -> Result<()> {
        self.ensure(
            self.module.tables.is_empty() || !self.module.gates.single_table(),
            "multiple tables",
        );
        self.module.tables.push(table);
        limits::TABLES.check(self.module.tables.len(), self.cursor.position)
    }

    pub(super) fn ref_type(&mut self) -> Result<RefType> {
        let start = self.cursor.position;
        let Raw(raw) = self.cursor.ref_type()?;
        Ok(self.resolve(Raw(raw.into()), start).as_ref().unwrap_or(raw))
    }

    fn resolve(&mut self, raw: Raw<ValType>, offset: usize) -> ValType {
        self.check(
            |Self {
                 features, module, ..
             }| features.resolve(raw, |index| module.types.get(index).copied(), offset),
        )
        .unwrap_or(raw.0)
    }

    /// Reads the flags, which must be among `known`, the minimum and the maximum.
    fn size_limits(&mut self, known: u8) -> Result<(u8, u64, Option<u64>)> {
        let flags = self.cursor.byte()?;
        // A known flag with nothing after it is likelier a stray byte than the start of a type.
        if flags & !known != 0 || (flags & HAS_PAGE_SIZE != 0 && self.cursor.remaining() < 2) {
            return Err(self.cursor.malformed("malformed limits flags"));
        }
        let min = self.cursor.u64()?;
        let max = if flags & HAS_MAX != 0 {
            Some(self.cursor.u64()?)
        } else {
            None
        };
        if flags & IS_64 != 0 {
            self.require(Proposal::Memory64, "64-bit addresses");
        }
        Ok((flags, min, max))
    }

    fn check_sizes(&mut self, what: &str, min: u64, max: Option<u64>, most: u64, unit: &str) {
        self.ensure(
            min.max(max.unwrap_or(0)) <= most,
            format_args!("{what} size must be at most {most} {unit}"),
        );
        self.ensure(
            max.is_none_or(|max| min <= max),
            "size minimum must not be greater than maximum",
        );
    }

    fn table_type(&mut self) -> Result<TableType> {
        let element = self.ref_type()?;
        let (flags, min, max) = self.size_limits(HAS_MAX | IS_64)?;
        let is_64 = flags & IS_64 != 0;
        self.check_sizes(
            "table",
            min,
            max,
            if is_64 { u64::MAX } else { u32::MAX.into() },
            "elements",
        );
        Ok(TableType {
            element,
            min,
            max,
            is_64,
        })
    }

    pub(super) fn memory_section(&mut self) -> Result<()> {
        (0..self.count(limits::MEMORIES, 0)?).try_for_each(|_| self.add_memory().map(drop))
    }

    fn add_memory(&mut self) -> Result<MemoryType> {
        let (flags, min, max) = self.size_limits(HAS_MAX | SHARED | IS_64 | HAS_PAGE_SIZE)?;
        let mut ty = MemoryType {
            is_64: flags & IS_64 != 0,
            shared: flags & SHARED != 0,
            ..MemoryType::new(min, max)
        };
        if ty.shared {
            self.require(Proposal::Threads, "shared memory");
            self.ensure(max.is_some(), "shared memory must have maximum");
        }
        if flags & HAS_PAGE_SIZE != 0 {
            let log2 = self.cursor.u32()?;
            if log2 >= 64 {
                return Err(self.cursor.malformed("invalid custom page size"));
            }
            self.require(Proposal::CustomPageSizes, "custom page size");
            self.ensure(
                log2 == 0 || log2 == 16,
                "invalid custom page size: it must be 1 or 65536",
            );
            ty.page_size_log2 = log2 as u8;
        }
        let unit = if ty.addressable_pages() == 1 << 16 {
            "pages (4GiB)"
        } else {
            "pages"
        };
        self.check_sizes("memory", min, max, ty.addressable_pages(), unit);
        if !self.module.memories.is_empty() {
            self.require(Proposal::MultiMemory, "multiple memories");
        }
        self.module.memories.push(ty);
        limits::MEMORIES.check(self.module.memories.len(), self.cursor.position)?;
        Ok(ty)
    }

    pub(super) fn global_section(&mut self) -> Result<()> {
        let count = self.count(limits::GLOBALS, 0)?;
        reserve(&mut self.module.globals, count);
        for _ in 0..count {
            let ty = self.global_type()?;
            let init = Some(self.const_expr(ty.content)?);
            self.add_global(Global { ty, init });
        }
        Ok(())
    }

    fn global_type(&mut self) -> Result<GlobalType> {
        let start = self.cursor.position;
        let raw = self.cursor.val_type()?;
        Ok(GlobalType {
            content: self.resolve(raw, start),
            mutable: self.cursor.mutability()?,
        })
    }

    fn add_global(&mut self, global: Global) {
        if self.refusal.is_none() {
            let ty = Ty::new(global.ty.content, &self.module.registry);
            self.module.context.globals.push((ty, global.ty.mutable));
            self.module.globals.push(global);
        }
    }

    pub(super) fn tag_section(&mut self) -> Result<()> {
        (0..self.count(limits::TAGS, 0)?).try_for_each(|_| self.add_tag().map(drop))
    }

    fn add_tag(&mut self) -> Result<TypeId> {
        self.cursor.zero()?;
        self.require(Proposal::Exceptions, "tags");
        let (index, ty) = self.func_type_use()?;
        if self.refusal.is_none() {
            self.ensure(
                self.module.registry.func_type(ty).results().is_empty(),
                "non-empty tag result type",
            );
        }
        self.module.context.tag_types.push(index);
        self.module.tags.push(ty);
        Ok(ty)
    }

    pub(super) fn export_section(&mut self) -> Result<()> {
        let count = self.count(limits::EXPORTS, 0)?;
        reserve(&mut self.module.exports, count);
        for _ in 0..count {
            let (name, kind) = (self.cursor.name()?, self.extern_kind("export")?);
            let index = self.index(kind)?;
            if kind == ExternKind::Func {
                self.escape(ConstExpr::RefFunc(index));
            }
            self.module.exports.push(Export { name, kind, index });
        }
        self.check(Self::sort_exports);
        Ok(())
    }

    fn sort_exports(&mut self) -> Result<()> {
        let module = &mut self.module;
        let span = |index: u32| module.exports[index as usize].name;
        let name = |index: u32| module.slice(span(index));
        let mut sorted: Vec<_> = (0..module.exports.len() as u32).collect();
        sorted.sort_unstable_by(|&a, &b| name(a).cmp(name(b)));
        if let Some(pair) = sorted
            .windows(2)
            .find(|pair| name(pair[0]) == name(pair[1]))
        {
            let later = span(pair[0].max(pair[1]));
            let message = format_args!("duplicate export name {:?}", module.str(later));
            return Err(Error::invalid(later.start as usize, message));
        }
        module.exports_by_name = sorted;
        Ok(())
    }

    /// Reads an index into the space `kind`.
    #[inline]
    pub(super) fn index(&mut self, kind: ExternKind) -> Result<u32> {
        let start = self.cursor.position;
        let index = self.cursor.u32()?;
        self.check_index(kind, index, start);
        Ok(index)
    }

    #[inline]
    pub(super) fn check_index(&mut self, kind: ExternKind, index: u32, offset: usize) {
        let len = match kind {
            ExternKind::Func => self.module.funcs.len(),
            ExternKind::Table => self.module.tables.len(),
            ExternKind::Memory => self.module.memories.len(),
            ExternKind::Global => self.module.globals.len(),
            ExternKind::Tag => self.module.tags.len(),
        };
        if index as usize >= len {
            self.check::<()>(|_| Err(Error::unknown(offset, kind, index)));
        }
    }

    pub(super) fn start_section(&mut self) -> Result<()> {
        let func = self.index(ExternKind::Func)?;
        if self.refusal.is_none() {
            let is_plain = self.module.func_type(func).types.is_empty();
            self.ensure(
                is_plain,
                "start function must have no parameters and no results",
            );
        }
        self.module.start = Some(func);
        Ok(())
    }
}
