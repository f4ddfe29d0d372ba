//! A decoded and validated module.

mod body;
mod bytes;
mod items;
mod unread;

use std::sync::{Arc, Mutex, OnceLock};

pub use body::*;
pub use bytes::*;
pub use items::*;
pub use unread::Unread;

use crate::decode::Names;
use crate::legacy::Translations;
use crate::validate::{Context, Scratch, Tables};
use crate::{
    ExternKind, ExternType, FuncType, Gates, MemoryType, Proposals, TypeId, TypeRegistry, TypeView,
};

/// A decoded and validated module, with its bytes.
///
/// Each list is a whole index space, imports first. Every offset counts from the module's first byte.
/// Those of [translated](Self::code) code lie past its last.
#[derive(Debug)]
pub struct ModuleInfo {
    /// The binary.
    pub bytes: ModuleBytes,
    /// Its types by id, which stay in their registry for as long as it lives.
    pub registry: TypeView,
    /// The gates that it was decoded under.
    pub gates: Gates,
    /// Its sections, in order.
    pub sections: Vec<Section>,
    /// Its types, by type index.
    pub types: Vec<TypeId>,
    /// Its imports, in order.
    pub imports: Vec<Import>,
    /// How many items of each kind it imports.
    pub imported: ImportCounts,
    /// Its exports, in order.
    pub exports: Vec<Export>,
    /// Its functions.
    pub funcs: Vec<Func>,
    /// The functions that exports, elements, tables and globals name, which are the only ones that
    /// `ref.func` may name.
    pub escaping_funcs: Vec<u32>,
    /// The bodies of its defined functions. [`body`](Self::body) finds one by function index.
    pub bodies: Vec<Body>,
    /// Its tables.
    pub tables: Vec<Table>,
    /// Its memories.
    pub memories: Vec<MemoryType>,
    /// Its globals.
    pub globals: Vec<Global>,
    /// Its tags, by the function types whose parameters are their payloads.
    pub tags: Vec<TypeId>,
    /// Its element segments.
    pub elements: Vec<Element>,
    /// How many data segments it has.
    pub num_data_segments: u32,
    /// Its start function.
    pub start: Option<u32>,
    /// The proposals that it uses. Under `lazy-validate`, those used outside function bodies.
    pub needs: Proposals,
    /// Indices into `exports`, sorted by name.
    pub(crate) exports_by_name: Vec<u32>,
    pub(crate) first_data_segment: u32,
    pub(crate) names: OnceLock<Names>,
    pub(crate) context: Context,
    /// The side tables: one store for each thread that built them at load, or for each function later.
    pub(crate) side_tables: boxcar::Vec<OnceLock<Tables>>,
    pub(crate) scratch: Mutex<Scratch>,
    /// Empty unless a body has legacy exceptions.
    pub(crate) translations: OnceLock<Translations>,
}

impl ModuleInfo {
    pub(crate) fn empty(bytes: ModuleBytes, registry: Arc<TypeRegistry>, gates: Gates) -> Self {
        Self {
            bytes,
            registry: TypeView::new(registry),
            gates,
            sections: Default::default(),
            types: Default::default(),
            imports: Default::default(),
            imported: Default::default(),
            exports: Default::default(),
            funcs: Default::default(),
            escaping_funcs: Default::default(),
            bodies: Default::default(),
            tables: Default::default(),
            memories: Default::default(),
            globals: Default::default(),
            tags: Default::default(),
            elements: Default::default(),
            num_data_segments: Default::default(),
            start: Default::default(),
            needs: Default::default(),
            exports_by_name: Default::default(),
            first_data_segment: Default::default(),
            names: Default::default(),
            context: Default::default(),
            side_tables: Default::default(),
            scratch: Default::default(),
            translations: Default::default(),
        }
    }

    /// The bytes of `span`.
    #[inline]
    pub fn slice(&self, span: Span) -> &[u8] {
        &self.bytes[span.range()]
    }

    /// The text of an import's, an export's or a custom section's name.
    ///
    /// # Panics
    ///
    /// If `name` is not the span of such a name.
    pub fn str(&self, name: Span) -> &str {
        std::str::from_utf8(self.slice(name)).expect("names are checked while decoding")
    }

    /// The position in [`exports`](Self::exports) of the export called `name`.
    pub fn export_position(&self, name: &str) -> Option<usize> {
        let name_of = |&index: &u32| self.slice(self.exports[index as usize].name);
        let found = self
            .exports_by_name
            .binary_search_by_key(&name.as_bytes(), name_of)
            .ok()?;
        Some(self.exports_by_name[found] as usize)
    }

    /// The export called `name`.
    pub fn export(&self, name: &str) -> Option<&Export> {
        self.export_position(name)
            .map(|position| &self.exports[position])
    }

    /// The declared type of the item at `index` in the index space `kind`.
    pub fn extern_type(&self, kind: ExternKind, index: u32) -> ExternType {
        let index = index as usize;
        match kind {
            ExternKind::Func => ExternType::Func(self.funcs[index].ty),
            ExternKind::Table => ExternType::Table(self.tables[index].ty),
            ExternKind::Memory => ExternType::Memory(self.memories[index]),
            ExternKind::Global => ExternType::Global(self.globals[index].ty),
            ExternKind::Tag => ExternType::Tag(self.tags[index]),
        }
    }

    /// The signature of the function with index `func`.
    #[inline]
    pub fn func_type(&self, func: u32) -> &FuncType {
        self.registry.func_type(self.funcs[func as usize].ty)
    }

    /// The body of the defined function with index `func`.
    #[inline]
    pub fn body(&self, func: u32) -> &Body {
        &self.bodies[(func - self.imported.funcs) as usize]
    }

    /// The facts about the defined function `func`, which are found now unless they were kept at load.
    ///
    /// # Panics
    ///
    /// Under `lazy-validate`, if `func` is invalid: see [`ensure_valid`](Self::ensure_valid).
    #[inline]
    pub fn facts(&self, func: u32) -> &BodyFacts {
        self.ensure_valid(func).expect("the body is valid")
    }

    /// Whether the facts about `func`, and its side table if it is to have one, are there already.
    #[inline]
    pub fn is_analysed(&self, func: u32) -> bool {
        self.body(func).analysis.get().is_some()
    }

    /// The index of the function whose body holds the byte at `offset`.
    pub fn func_at(&self, offset: u32) -> Option<u32> {
        let offset = self.original_offset(offset);
        let index = self.bodies.partition_point(|body| body.span.end <= offset);
        let body = self.bodies.get(index)?;
        (body.span.start <= offset).then_some(self.imported.funcs + index as u32)
    }

    /// The contents of each custom section called `name`.
    pub fn custom_sections<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a [u8]> {
        let is_named = move |section: &&Section| {
            section
                .custom_name
                .is_some_and(|span| self.slice(span) == name.as_bytes())
        };
        self.sections
            .iter()
            .filter(is_named)
            .map(|section| self.bytes.custom_contents(section.contents))
    }
}
