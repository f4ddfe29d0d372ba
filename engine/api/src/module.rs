//! Validated modules.
#![allow(unsafe_code, reason = "precompiled code is trusted")]

use std::fs::File;
use std::io::Write;
use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;
use std::{fmt, slice};

use breakeven_module::{self as inner, ModuleBytes, ModuleInfo};
use breakeven_runtime as rt;

use crate::{Binary, Context, Engine, ExternType, Result, Sections};

/// A validated module, with whatever code has been compiled for it so far.
///
/// A clone is another handle to the same module. Any number of threads may instantiate it at once,
/// and a function that becomes hot in one instance gets faster in all of them.
#[derive(Clone)]
pub struct Module {
    pub(crate) raw: Arc<rt::Module>,
    engine: Engine,
}

impl Module {
    /// Decodes and validates a module, in the binary format or, with the `wat` feature, as text.
    ///
    /// A module runs from its bytes, so this copies them. [`from_vec`](Self::from_vec) does not.
    ///
    /// # Errors
    ///
    /// A [`ModuleError`](crate::ModuleError), or the place where the text does not parse.
    pub fn new(engine: &Engine, bytes: impl AsRef<[u8]>) -> Result<Self> {
        Self::from_vec(engine, bytes.as_ref().to_vec())
    }

    /// Like [`new`](Self::new), but keeps `bytes` and copies nothing.
    pub fn from_vec(engine: &Engine, bytes: Vec<u8>) -> Result<Self> {
        Self::from_owned(engine, bytes)
    }

    /// Like [`from_vec`](Self::from_vec), for any owner of bytes, such as `&'static [u8]`.
    pub fn from_owned(
        engine: &Engine,
        bytes: impl AsRef<[u8]> + Send + Sync + 'static,
    ) -> Result<Self> {
        Self::from_bytes(engine, ModuleBytes::new(bytes))
    }

    /// Like [`from_vec`](Self::from_vec), for what [`read_file`](crate::read_file) gives.
    pub fn from_bytes(engine: &Engine, bytes: ModuleBytes) -> Result<Self> {
        Self::load(Binary::new(engine, bytes).assemble(None)?)
    }

    /// Like [`new`](Self::new), for the binary format alone.
    pub fn from_binary(engine: &Engine, binary: &[u8]) -> Result<Self> {
        Self::load(Binary::new(engine, binary.into()))
    }

    /// Like [`new`](Self::new), for the contents of a file, which any error names.
    pub fn from_file(engine: &Engine, file: impl AsRef<Path>) -> Result<Self> {
        let path = file.as_ref();
        let load = || Self::load(Binary::open(engine, path, Sections::All)?.assemble(Some(path))?);
        load().with_context(|| format!("cannot load `{}`", path.display()))
    }

    /// Like [`from_binary`](Self::from_binary), for what may have come with its code.
    pub fn load(binary: Binary) -> Result<Self> {
        // SAFETY: the one module is all of it.
        unsafe { binary.load(|bytes, module| module(0..bytes.len())) }
    }

    /// Itself with code for every function, for [`deserialize`](Self::deserialize).
    ///
    /// A function that has been hot in this process gets the top tier's code, so a sample run trains it.
    /// The rest get baseline code, and move up when they are hot.
    pub fn serialize(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.serialize_to(&mut bytes).map(|()| bytes)
    }

    /// Like [`serialize`](Self::serialize), to a writer.
    pub fn serialize_to(&self, out: impl Write) -> Result<()> {
        Binary::serialize(&self.engine, &self.info().bytes, slice::from_ref(self), out)
    }

    /// Loads what [`serialize`](Self::serialize) made, and neither validates nor compiles.
    ///
    /// # Errors
    ///
    /// A [`DeserializeError`](crate::DeserializeError), if the bytes are damaged, or were made by another
    /// build, with other settings, or for a processor with more features.
    ///
    /// # Safety
    /// The bytes hold machine code, which is run as it is. Nobody who is not trusted can have made them.
    pub unsafe fn deserialize(engine: &Engine, bytes: impl AsRef<[u8]>) -> Result<Self> {
        // SAFETY: as required of the caller.
        Self::load(unsafe { Binary::deserialize(engine, bytes.as_ref()) }?)
    }

    /// Like [`deserialize`](Self::deserialize), but maps a file, and reads only what is used.
    ///
    /// # Safety
    /// As for that. Moreover the file is as it was written, or only cut short, and does not change while
    /// the module or an instance of it lives.
    pub unsafe fn deserialize_file(engine: &Engine, file: impl AsRef<Path>) -> Result<Self> {
        let path = file.as_ref();
        // SAFETY: as required of the caller.
        let load = || unsafe { Self::deserialize_open_file(engine, File::open(path)?) };
        load().with_context(|| format!("cannot load `{}`", path.display()))
    }

    /// Like [`deserialize_file`](Self::deserialize_file), for a file that is open.
    ///
    /// # Safety
    /// As for that.
    pub unsafe fn deserialize_open_file(engine: &Engine, file: File) -> Result<Self> {
        // SAFETY: as required of the caller.
        Self::load(unsafe { Binary::deserialize_open_file(engine, file) }?)
    }

    /// Checks a binary module, every function's body included, and compiles nothing.
    pub fn validate(engine: &Engine, binary: &[u8]) -> Result<()> {
        let info = engine.decode(binary.into())?;
        let mut defined = info.imported.funcs..info.funcs.len() as u32;
        Ok(defined.try_for_each(|func| info.ensure_valid(func).map(drop))?)
    }

    pub(crate) fn from_raw(engine: &Engine, raw: Arc<rt::Module>) -> Self {
        let engine = engine.clone();
        Self { raw, engine }
    }

    /// The engine that it belongs to.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// Whether two handles are to the same module.
    pub fn same(a: &Self, b: &Self) -> bool {
        Arc::ptr_eq(&a.raw, &b.raw)
    }

    /// Its name in its name section.
    pub fn name(&self) -> Option<&str> {
        self.info().module_name()
    }

    /// Its imports, in the order that [`Instance::new`](crate::Instance::new) takes them.
    pub fn imports(&self) -> impl ExactSizeIterator<Item = ImportType<'_>> {
        let imports = self.info().imports.iter();
        imports.map(|import| ImportType { of: self, import })
    }

    /// Its exports, in order.
    pub fn exports(&self) -> impl ExactSizeIterator<Item = ExportType<'_>> {
        let exports = self.info().exports.iter();
        exports.map(|export| ExportType { of: self, export })
    }

    /// The type of the export called `name`.
    pub fn get_export(&self, name: &str) -> Option<ExternType> {
        let export = self.info().export(name)?;
        Some(ExportType { of: self, export }.ty())
    }

    /// The type of the function exported as `name`.
    ///
    /// # Errors
    ///
    /// If there is none. The message lists the functions with the nearest names.
    pub fn require_func_type(&self, name: &str) -> Result<crate::FuncType> {
        match self.get_export(name) {
            Some(ExternType::Func(ty)) => Ok(ty),
            _ => Err(crate::instance::no_such_func(self.info(), name)),
        }
    }

    /// A key to the export called `name`, which finds it in any instance without a search.
    pub fn get_export_index(&self, name: &str) -> Option<ModuleExport> {
        let export = *self.info().export(name)?;
        let of = self.clone();
        Some(ModuleExport { of, export })
    }

    /// The contents of each custom section called `name`.
    pub fn custom_sections<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a [u8]> {
        self.info().custom_sections(name)
    }

    /// All that the decoder found: its bytes, sections, bodies and the proposals that it needs.
    #[inline]
    pub fn info(&self) -> &ModuleInfo {
        &self.raw.info
    }

    /// Whether it came with machine code: from the cache, or by being deserialized.
    pub fn is_precompiled(&self) -> bool {
        self.raw.code_image().is_some()
    }

    /// How many bytes of machine code have been compiled for it so far.
    pub fn code_bytes(&self) -> usize {
        self.raw.code_bytes()
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module")
            .field("name", &self.name())
            .field("bytes", &self.info().bytes.len())
            .finish_non_exhaustive()
    }
}

/// Assembles `bytes` if they are text, which a binary's first byte, zero, never is. An error names `path`.
#[cfg_attr(not(feature = "wat"), allow(unused_variables))]
pub fn to_binary<B: Deref<Target = [u8]> + From<Vec<u8>>>(
    bytes: B,
    path: Option<&Path>,
) -> Result<B> {
    if matches!(bytes.first(), None | Some(0)) {
        return Ok(bytes);
    }
    #[cfg(not(feature = "wat"))]
    crate::bail!("not a binary module; text needs the cargo feature `wat`");
    #[cfg(feature = "wat")]
    {
        let text = str::from_utf8(&bytes).context("neither a binary module nor UTF-8 text")?;
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        // Reading a decimal literal takes floating-point arithmetic.
        let _mode = rt::DefaultFloatMode::enter();
        Ok(crate::text::assemble(text, path)?.into())
    }
}

/// One of a module's imports.
#[derive(Clone, Copy)]
pub struct ImportType<'module> {
    of: &'module Module,
    pub(crate) import: &'module inner::Import,
}

impl<'module> ImportType<'module> {
    /// The name of the module that it comes from.
    pub fn module(&self) -> &'module str {
        self.of.info().str(self.import.module)
    }

    /// Its name in that module.
    pub fn name(&self) -> &'module str {
        self.of.info().str(self.import.name)
    }

    /// The type that it must match.
    pub fn ty(&self) -> ExternType {
        ExternType::lift(&self.of.engine, self.import.ty)
    }

    /// Both names as bytes, which saves checking their encoding again.
    #[inline]
    pub(crate) fn key(&self) -> (&'module [u8], &'module [u8]) {
        let info = self.of.info();
        (info.slice(self.import.module), info.slice(self.import.name))
    }
}

impl fmt::Debug for ImportType<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (module, name) = (self.module(), self.name());
        write!(f, "(import {module:?} {name:?} {})", self.ty())
    }
}

/// One of a module's exports.
#[derive(Clone, Copy)]
pub struct ExportType<'module> {
    of: &'module Module,
    export: &'module inner::Export,
}

impl<'module> ExportType<'module> {
    /// Its name.
    pub fn name(&self) -> &'module str {
        self.of.info().str(self.export.name)
    }

    /// Its type.
    pub fn ty(&self) -> ExternType {
        let ty = self
            .of
            .info()
            .extern_type(self.export.kind, self.export.index);
        ExternType::lift(&self.of.engine, ty)
    }
}

impl fmt::Debug for ExportType<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "(export {:?} {})", self.name(), self.ty())
    }
}

/// A key to one of a module's exports: see [`Module::get_export_index`].
#[derive(Clone, Debug)]
pub struct ModuleExport {
    pub(crate) of: Module,
    pub(crate) export: inner::Export,
}
