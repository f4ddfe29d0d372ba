//! A component with its imports found and checked.

use std::fmt;
use std::sync::Arc;

use breakeven::{AsContextMut, Context, Engine, Module, Result, bail};

use crate::host::{Destructor, HostFunc, check_types};
use crate::linker::{Definition, Namespace};
use crate::plan::ModuleRef;
use crate::types::ComponentItem;
use crate::{
    Component, ComponentExportIndex, ComponentType, Instance, ResourceType, fiber, runtime,
};

/// A component and the host's definitions for its imports, from [`Linker::instantiate_pre`](crate::Linker::instantiate_pre).
pub struct InstancePre<T: 'static>(pub(crate) Arc<Imports<T>>);

/// An import that the linker has no definition for.
#[derive(Clone, Debug)]
pub struct UnknownImportError(pub(crate) String);

impl UnknownImportError {
    /// Its name, after that of its interface if it has one: `wasi:cli/exit@0.2.0#exit`.
    pub fn name(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for UnknownImportError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "unknown import: `{}` has not been defined", self.0)
    }
}

impl std::error::Error for UnknownImportError {}

/// Each list is in the plan's order.
pub(crate) struct Imports<T: 'static> {
    pub component: Component,
    pub funcs: Vec<Arc<HostFunc<T>>>,
    pub modules: Vec<Module>,
    /// Those that the component defines are still the plan's.
    pub resources: Vec<ResourceType>,
    pub destructors: Vec<Option<Destructor<T>>>,
}

impl<T> Clone for InstancePre<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> InstancePre<T> {
    pub(crate) fn new(component: &Component, definitions: &Namespace<T>) -> Result<Self> {
        let resources = 0..component.plan().resources.len() as u32;
        let mut imports = Imports {
            component: component.clone(),
            funcs: Vec::new(),
            modules: Vec::new(),
            destructors: resources.clone().map(|_| None).collect(),
            resources: resources.map(ResourceType::planned).collect(),
        };
        imports.find("", &component.plan().imports, Some(definitions))?;
        Ok(Self(Arc::new(imports)))
    }

    /// Its component.
    pub fn component(&self) -> &Component {
        &self.0.component
    }

    /// Its engine.
    pub fn engine(&self) -> &Engine {
        self.component().engine()
    }

    /// Fails unless an export is a function that [`Func::typed`](crate::Func::typed) would give these
    /// types, with no instance needed.
    pub fn check_func<Params: ComponentType, Return: ComponentType>(
        &self,
        export: &ComponentExportIndex,
    ) -> Result<()> {
        let export = self.component().export(*export);
        let export = export.context("the export is another component's")?;
        let ComponentItem::ComponentFunc(ty) = &export.ty else {
            bail!("the export `{}` is not a function", export.name);
        };
        check_types::<Params, Return>(ty, &self.0.resources)
            .with_context(|| format!("the export `{}` has another type", export.name))
    }

    /// Makes an instance, and runs its core modules' start functions.
    pub fn instantiate(&self, mut store: impl AsContextMut<Data = T>) -> Result<Instance> {
        runtime::instantiate(&mut store.as_context_mut(), &self.0)
    }

    /// Like [`instantiate`](Self::instantiate), but start functions may be suspended.
    pub async fn instantiate_async(
        &self,
        mut store: impl AsContextMut<Data = T>,
    ) -> Result<Instance>
    where
        T: Send,
    {
        fiber::on_fiber(store.as_context_mut(), |store| self.instantiate(store)).await
    }
}

impl<T> Imports<T> {
    pub fn module<'a>(&'a self, module: &'a ModuleRef) -> &'a Module {
        match module {
            ModuleRef::Own(module) => module,
            ModuleRef::Import(index) => &self.modules[*index as usize],
        }
    }

    /// An instance that has only types needs no definition.
    fn find(
        &mut self,
        prefix: &str,
        wanted: &[(Box<str>, ComponentItem)],
        defined: Option<&Namespace<T>>,
    ) -> Result<()> {
        use ComponentItem as Item;
        for (name, item) in wanted {
            let unbound = |ty: &ResourceType| {
                ty.plan_index()
                    .filter(|&index| self.destructors[index].is_none())
            };
            match (item, defined.and_then(|defined| defined.get(name))) {
                (Item::Type(_) | Item::OtherType, _) => {}
                // It is another name for one that was imported earlier.
                (Item::Resource(ty), _) if unbound(ty).is_none() => {}
                (Item::Resource(ty), Some(Definition::Resource(actual, destructor))) => {
                    let index = unbound(ty).expect("it is new");
                    (self.resources[index], self.destructors[index]) =
                        (*actual, Some(destructor.clone()));
                }
                (Item::ComponentFunc(ty), Some(Definition::Func(func))) => {
                    let checked = func.check(ty, &self.resources);
                    checked.with_context(|| {
                        format!("incompatible import type for `{prefix}{name}`")
                    })?;
                    self.funcs.push(func.clone());
                }
                (Item::Module, Some(Definition::Module(module))) => {
                    self.modules.push(module.clone())
                }
                (Item::ComponentInstance(items), Some(Definition::Instance(inner))) => {
                    self.find(&format!("{prefix}{name}#"), items, Some(inner))?;
                }
                (Item::ComponentInstance(items), None) => {
                    self.find(&format!("{prefix}{name}#"), items, None)?
                }
                (_, None) => bail!(UnknownImportError(format!("{prefix}{name}"))),
                (_, Some(_)) => bail!(
                    "incompatible import type for `{prefix}{name}`: it is defined as another kind of item"
                ),
            }
        }
        Ok(())
    }
}
