//! The types of what a component imports and exports.

use std::sync::Arc;

use super::Type;
use crate::ResourceType;

/// A function's type. It prints as WIT.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ComponentFunc {
    /// A tuple whose fields have the parameters' names.
    pub(crate) params: Type,
    /// A tuple of at most one.
    pub(crate) results: Type,
    pub(crate) is_async: bool,
}

impl ComponentFunc {
    /// Its parameters' names and types.
    pub fn params(&self) -> impl ExactSizeIterator<Item = (&str, Type)> {
        let fields = self.params.fields().iter();
        fields.map(|field| (&*field.name, field.ty.clone()))
    }

    /// Its result's type, if it has one.
    pub fn results(&self) -> impl ExactSizeIterator<Item = Type> {
        self.results.fields().iter().map(|field| field.ty.clone())
    }

    /// Whether it is an `async func`, which may block.
    pub fn async_(&self) -> bool {
        self.is_async
    }

    pub(crate) fn resolved(&self, resources: &[ResourceType]) -> Self {
        Self {
            params: self.params.resolved(resources),
            results: self.results.resolved(resources),
            is_async: self.is_async,
        }
    }
}

/// Imports or exports by name, in the component's order.
pub type Items = Arc<[(Box<str>, ComponentItem)]>;

/// What an import or an export is.
#[derive(Clone, Debug)]
pub enum ComponentItem {
    /// A function.
    ComponentFunc(ComponentFunc),
    /// An instance, such as an interface, with its exports.
    ComponentInstance(Items),
    /// A value type.
    Type(Type),
    /// A resource type.
    Resource(ResourceType),
    /// A core module.
    Module,
    /// A component.
    Component,
    /// The type of a function, an instance or a component, which has nothing at run time.
    OtherType,
}
