//! A component that has been validated and planned.
#![allow(unsafe_code, reason = "precompiled code is trusted")]

use std::fmt;
use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use breakeven::{Binary, Context, Engine, Module, ModuleBytes, Result, Sections};

use crate::plan::{Export, Exported, Plan};
use crate::types::ComponentItem;
use crate::{names, runtime};

/// A component, ready to instantiate. Its core modules tier as any other. Clones share all of it.
#[derive(Clone)]
pub struct Component(Arc<Shared>);

struct Shared {
    engine: Engine,
    id: u64,
    plan: Plan,
    /// Itself and its core modules, for [`Component::serialize`].
    bytes: ModuleBytes,
    modules: Vec<Module>,
}

/// An export of one component, which finds it in an instance without a search.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ComponentExportIndex {
    component: u64,
    pub(crate) index: u32,
}

/// A name or a [`ComponentExportIndex`].
pub trait InstanceExportLookup {
    /// Finds it among a component's own exports.
    fn lookup(&self, component: &Component) -> Option<ComponentExportIndex>;
}

impl InstanceExportLookup for str {
    fn lookup(&self, component: &Component) -> Option<ComponentExportIndex> {
        component.get_export_index(None, self)
    }
}

impl InstanceExportLookup for String {
    fn lookup(&self, component: &Component) -> Option<ComponentExportIndex> {
        component.get_export_index(None, self)
    }
}

impl InstanceExportLookup for ComponentExportIndex {
    fn lookup(&self, component: &Component) -> Option<ComponentExportIndex> {
        (self.component == component.0.id).then_some(*self)
    }
}

impl<L: InstanceExportLookup + ?Sized> InstanceExportLookup for &L {
    fn lookup(&self, component: &Component) -> Option<ComponentExportIndex> {
        L::lookup(self, component)
    }
}

impl Component {
    /// Validates a component in the binary format or, with the feature `wat`, the text format.
    ///
    /// # Errors
    ///
    /// If it is malformed or invalid. One that needs a gate which is off gives a
    /// [`GatedError`](crate::GatedError) or a [`ModuleError`](breakeven::ModuleError).
    pub fn new(engine: &Engine, bytes: impl AsRef<[u8]>) -> Result<Self> {
        Self::from_vec(engine, bytes.as_ref().to_vec())
    }

    /// Like [`new`](Self::new), but keeps `bytes` and copies nothing.
    pub fn from_vec(engine: &Engine, bytes: Vec<u8>) -> Result<Self> {
        Self::from_bytes(engine, bytes.into())
    }

    /// Like [`from_vec`](Self::from_vec), for what [`read_file`](breakeven::read_file) gives.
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

    /// Whether a binary has a component's header, and not a core module's.
    pub fn is_component(binary: &[u8]) -> bool {
        wasmparser::Parser::is_component(binary)
    }

    /// Like [`from_binary`](Self::from_binary), for what may have come with its code.
    pub fn load(binary: Binary) -> Result<Self> {
        let engine = binary.engine().clone();
        let load = |bytes: &ModuleBytes, module: &mut dyn FnMut(Range<usize>) -> Result<Module>| {
            let (plan, modules) = Plan::new(&engine, bytes, module)?;
            Ok(Self(Arc::new(Shared {
                engine,
                id: runtime::unique(),
                plan,
                bytes: bytes.clone(),
                modules,
            })))
        };
        // SAFETY: the plan makes each core module, in the binary's order.
        unsafe { binary.load(load) }
    }

    /// Itself with code for every function, as [`Module::serialize`] gives.
    pub fn serialize(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.serialize_to(&mut bytes).map(|()| bytes)
    }

    /// Like [`serialize`](Self::serialize), to a writer.
    pub fn serialize_to(&self, out: impl Write) -> Result<()> {
        Binary::serialize(self.engine(), &self.0.bytes, &self.0.modules, out)
    }

    /// Loads what [`serialize`](Self::serialize) made.
    ///
    /// # Safety
    /// As for [`Module::deserialize`].
    pub unsafe fn deserialize(engine: &Engine, bytes: impl AsRef<[u8]>) -> Result<Self> {
        // SAFETY: as required of the caller.
        Self::load(unsafe { Binary::deserialize(engine, bytes.as_ref()) }?)
    }

    /// Like [`deserialize`](Self::deserialize), but maps a file.
    ///
    /// # Safety
    /// As for [`Module::deserialize_file`].
    pub unsafe fn deserialize_file(engine: &Engine, file: impl AsRef<Path>) -> Result<Self> {
        let path = file.as_ref();
        // SAFETY: as required of the caller.
        let load =
            || Self::load(unsafe { Binary::deserialize_open_file(engine, File::open(path)?) }?);
        load().with_context(|| format!("cannot load `{}`", path.display()))
    }

    /// Whether it came with machine code: from the cache, or by being deserialized.
    pub fn is_precompiled(&self) -> bool {
        self.0.modules.iter().any(Module::is_precompiled)
    }

    /// Its engine.
    pub fn engine(&self) -> &Engine {
        &self.0.engine
    }

    #[inline]
    pub(crate) fn plan(&self) -> &Plan {
        &self.0.plan
    }

    /// Its imports' names and types.
    pub fn imports(&self) -> impl ExactSizeIterator<Item = (&str, &ComponentItem)> {
        self.plan()
            .imports
            .iter()
            .map(|(name, item)| (&**name, item))
    }

    /// Its exports' names and types.
    pub fn exports(&self) -> impl ExactSizeIterator<Item = (&str, &ComponentItem)> {
        let exports = self.listed(self.plan().own_exports.clone());
        exports.map(|(_, export)| (&*export.name, &export.ty))
    }

    fn listed(&self, range: Range<u32>) -> impl ExactSizeIterator<Item = (u32, &Export)> + Clone {
        range.map(|index| (index, &self.plan().exports[index as usize]))
    }

    /// Finds an export of its own, or of the exported `instance`. Failing the very name, the newest
    /// compatible version of an interface will do.
    pub fn get_export_index(
        &self,
        instance: Option<&ComponentExportIndex>,
        name: &str,
    ) -> Option<ComponentExportIndex> {
        let range = match instance.map(|instance| self.export(instance)) {
            None => &self.plan().own_exports,
            Some(Some(Export {
                item: Exported::Instance(range),
                ..
            })) => range,
            Some(_) => return None,
        };
        let names = self
            .listed(range.clone())
            .map(|(index, export)| (&*export.name, index));
        let exact = names.clone().find(|(other, _)| *other == name);
        let index = exact
            .map(|(_, index)| index)
            .or_else(|| names::compatible(name, names))?;
        Some(ComponentExportIndex {
            component: self.0.id,
            index,
        })
    }

    /// Like [`get_export_index`](Self::get_export_index), with an error that names what is missing.
    pub fn require_export(
        &self,
        instance: Option<&ComponentExportIndex>,
        name: &str,
    ) -> Result<ComponentExportIndex> {
        let export = self.get_export_index(instance, name);
        export.ok_or_else(|| breakeven::format_err!("the component does not export `{name}`"))
    }

    /// Like [`get_export_index`](Self::get_export_index), with the export's type.
    pub fn get_export(
        &self,
        instance: Option<&ComponentExportIndex>,
        name: &str,
    ) -> Option<(ComponentItem, ComponentExportIndex)> {
        let index = self.get_export_index(instance, name)?;
        Some((self.export(index)?.ty.clone(), index))
    }

    pub(crate) fn export(&self, name: impl InstanceExportLookup) -> Option<&Export> {
        Some(&self.plan().exports[name.lookup(self)?.index as usize])
    }
}

impl fmt::Debug for Component {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Component").finish_non_exhaustive()
    }
}
