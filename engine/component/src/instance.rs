//! Instances of components, and their exports.

use breakeven::{AsContext, AsContextMut, Context, Module, Result, format_err};

use crate::plan::Exported;
use crate::runtime::{Instantiation, State};
use crate::types::ComponentItem;
use crate::{
    ComponentExportIndex, ComponentNamedList, Func, InstanceExportLookup, InstancePre, Lift, Lower,
    ResourceType, TypedFunc,
};

/// An instance of a [`Component`](crate::Component) in a store.
///
/// After a trap it cannot be entered again. A method that returns no [`Result`] panics if it is given
/// another store.
#[derive(Clone, Copy, Debug)]
pub struct Instance {
    pub(crate) store: u64,
    pub(crate) index: u32,
}

impl Instance {
    pub(crate) fn state<'a, T>(
        &self,
        store: &'a impl AsContext<Data = T>,
    ) -> Result<&'a Instantiation<T>> {
        let state = State::existing(store.as_context()).filter(|state| state.id == self.store);
        let state =
            state.ok_or_else(|| format_err!("the component instance belongs to another store"))?;
        Ok(&state.instantiations[self.index as usize])
    }

    #[track_caller]
    pub(crate) fn expect_state<'a, T>(
        &self,
        store: &'a impl AsContext<Data = T>,
    ) -> &'a Instantiation<T> {
        self.state(store).unwrap_or_else(|error| panic!("{error}"))
    }

    /// What it was made from.
    pub fn instance_pre<T>(&self, store: impl AsContext<Data = T>) -> InstancePre<T> {
        InstancePre(self.expect_state(&store).imports.clone())
    }

    /// See [`Component::get_export_index`](crate::Component::get_export_index).
    pub fn get_export_index(
        &self,
        store: impl AsContext,
        instance: Option<&ComponentExportIndex>,
        name: &str,
    ) -> Option<ComponentExportIndex> {
        self.expect_state(&store)
            .component()
            .get_export_index(instance, name)
    }

    /// See [`Component::get_export`](crate::Component::get_export).
    pub fn get_export(
        &self,
        store: impl AsContext,
        instance: Option<&ComponentExportIndex>,
        name: &str,
    ) -> Option<(ComponentItem, ComponentExportIndex)> {
        self.expect_state(&store)
            .component()
            .get_export(instance, name)
    }

    /// An exported function.
    pub fn get_func(&self, store: impl AsContext, name: impl InstanceExportLookup) -> Option<Func> {
        let component = self.expect_state(&store).component();
        let export = name.lookup(component)?;
        let Exported::Func(func) = component.export(export)?.item else {
            return None;
        };
        Some(Func {
            instance: *self,
            export,
            func,
        })
    }

    /// [`get_func`](Self::get_func), and then [`Func::typed`].
    pub fn get_typed_func<Params, Return>(
        &self,
        store: impl AsContextMut,
        name: impl InstanceExportLookup,
    ) -> Result<TypedFunc<Params, Return>>
    where
        Params: ComponentNamedList + Lower,
        Return: ComponentNamedList + Lift,
    {
        let component = self.state(&store)?.component();
        let func = self.get_func(&store, name).ok_or_else(|| {
            let names: Vec<_> = component
                .exports()
                .map(|(name, _)| format!("`{name}`"))
                .collect();
            format_err!(
                "no such function is exported; the component's exports are [{}]",
                names.join(", ")
            )
        })?;
        func.typed(&store)
    }

    /// Like [`get_export_index`](Self::get_export_index), with an error that names what is missing.
    pub fn require_export(
        &self,
        store: impl AsContext,
        instance: Option<&ComponentExportIndex>,
        name: &str,
    ) -> Result<ComponentExportIndex> {
        let component = self.state(&store)?.component();
        component.require_export(instance, name)
    }

    /// A function of its own, or of the exported `instance`, with an error that names it.
    pub fn require_typed_func<Params, Return>(
        &self,
        store: impl AsContext,
        instance: Option<&ComponentExportIndex>,
        name: &str,
    ) -> Result<TypedFunc<Params, Return>>
    where
        Params: ComponentNamedList + Lower,
        Return: ComponentNamedList + Lift,
    {
        let func = self.get_func(&store, self.require_export(&store, instance, name)?);
        let func = func.ok_or_else(|| format_err!("the export `{name}` is not a function"))?;
        func.typed(&store)
            .with_context(|| format!("the export `{name}` has another type"))
    }

    /// An exported core module.
    pub fn get_module(
        &self,
        store: impl AsContext,
        name: impl InstanceExportLookup,
    ) -> Option<Module> {
        let state = self.expect_state(&store);
        let Exported::Module(module) = &state.component().export(name)?.item else {
            return None;
        };
        Some(state.imports.module(module).clone())
    }

    /// An exported resource type.
    pub fn get_resource(
        &self,
        store: impl AsContext,
        name: impl InstanceExportLookup,
    ) -> Option<ResourceType> {
        let state = self.expect_state(&store);
        let ComponentItem::Resource(ty) = state.component().export(name)?.ty else {
            return None;
        };
        Some(ty.resolved(&state.resources))
    }
}
