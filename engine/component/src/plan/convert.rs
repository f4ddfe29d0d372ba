//! wasmparser's types as ours.

use std::collections::HashMap;

use breakeven::{Context, Engine, FuncType, Result, ValType, bail};
use wasmparser::PrimitiveValType;
use wasmparser::component_types::{
    AliasableResourceId, ComponentAnyTypeId, ComponentDefinedType, ComponentDefinedTypeId,
    ComponentEntityType, ComponentFuncTypeId, ComponentValType, ResourceId,
};
use wasmparser::types::Types;

use crate::ResourceType;
use crate::types::{
    ComponentFunc, ComponentItem, FixedLengthList, Flags, List, Payload, Record, Type, Variant,
};

/// The types of one instance of a component.
pub(super) struct Converter<'a> {
    pub types: &'a Types,
    /// The index in the plan of each resource type that the instance has met.
    pub resources: HashMap<ResourceId, u32>,
    converted: HashMap<ComponentDefinedTypeId, Type>,
}

impl<'a> Converter<'a> {
    pub fn new(types: &'a Types) -> Self {
        Self {
            types,
            resources: HashMap::new(),
            converted: HashMap::new(),
        }
    }

    pub fn resource(&self, id: AliasableResourceId) -> Result<u32> {
        let index = self.resources.get(&id.resource());
        index
            .copied()
            .context("a type names a resource that no instance defines")
    }

    /// The index in the plan of the type at an index, if it is a resource type.
    pub fn resource_at(&self, index: u32) -> Result<Option<u32>> {
        match self.types.component_any_type_at(index) {
            ComponentAnyTypeId::Resource(id) => self.resource(id).map(Some),
            _ => Ok(None),
        }
    }

    pub fn value_at(&mut self, index: u32) -> Result<Type> {
        self.value(ComponentValType::Type(
            self.types.component_defined_type_at(index),
        ))
    }

    fn value(&mut self, ty: ComponentValType) -> Result<Type> {
        let id = match ty {
            ComponentValType::Primitive(ty) => return Ok(primitive(ty)),
            ComponentValType::Type(id) => id,
        };
        if let Some(ty) = self.converted.get(&id) {
            return Ok(ty.clone());
        }
        let ty = self.defined(&self.types[id])?;
        self.converted.insert(id, ty.clone());
        Ok(ty)
    }

    fn optional(&mut self, ty: Option<ComponentValType>) -> Result<Option<Type>> {
        ty.map(|ty| self.value(ty)).transpose()
    }

    fn record<'n>(
        &mut self,
        fields: impl IntoIterator<Item = (&'n str, ComponentValType)>,
    ) -> Result<Record> {
        let fields = fields
            .into_iter()
            .map(|(name, ty)| Ok((name, self.value(ty)?)));
        Record::new(fields.collect::<Result<Vec<_>>>()?)
    }

    fn variant<'n>(
        &mut self,
        cases: impl IntoIterator<Item = (&'n str, Option<ComponentValType>)>,
    ) -> Result<Variant> {
        let cases = cases
            .into_iter()
            .map(|(name, ty)| Ok((name, self.optional(ty)?)));
        Variant::new(cases.collect::<Result<Vec<_>>>()?)
    }

    fn defined(&mut self, ty: &ComponentDefinedType) -> Result<Type> {
        use ComponentDefinedType as D;
        Ok(match ty {
            D::Primitive(ty) => primitive(*ty),
            D::Record(ty) => {
                Type::Record(self.record(ty.fields.iter().map(|(name, ty)| (name.as_str(), *ty)))?)
            }
            D::Tuple(ty) => Type::Tuple(self.record(ty.types.iter().map(|ty| ("", *ty)))?),
            D::Variant(ty) => Type::Variant(
                self.variant(ty.cases.iter().map(|(name, case)| (name.as_str(), case.ty)))?,
            ),
            D::Enum(names) => {
                Type::Enum(self.variant(names.iter().map(|name| (name.as_str(), None)))?)
            }
            D::Option { ty, .. } => {
                Type::Option(self.variant([("none", None), ("some", Some(*ty))])?)
            }
            D::Result { ok, err, .. } => Type::Result(self.variant([("ok", *ok), ("err", *err)])?),
            D::Flags(names) => Type::Flags(Flags::new(names.iter().map(|name| name.as_str()))),
            D::List { element, .. } => Type::List(List::new(self.value(*element)?)),
            D::FixedLengthList {
                element, length, ..
            } => Type::FixedLengthList(FixedLengthList::new(self.value(*element)?, *length)?),
            D::Map { key, value, .. } => Type::Map(List::new(Type::Tuple(
                self.record([("", *key), ("", *value)])?,
            ))),
            D::Own(id) => Type::Own(ResourceType::planned(self.resource(*id)?)),
            D::Borrow(id) => Type::Borrow(ResourceType::planned(self.resource(*id)?)),
            D::Future { ty, .. } => Type::Future(Payload::new(self.optional(*ty)?)),
            D::Stream { ty, .. } => Type::Stream(Payload::new(self.optional(*ty)?)),
        })
    }

    pub fn func(&mut self, id: ComponentFuncTypeId) -> Result<ComponentFunc> {
        let ty = &self.types[id];
        Ok(ComponentFunc {
            params: Type::Tuple(
                self.record(ty.params.iter().map(|(name, ty)| (name.as_str(), *ty)))?,
            ),
            results: super::results(self.optional(ty.result)?)?,
            is_async: ty.async_,
        })
    }

    pub fn item(&mut self, ty: ComponentEntityType) -> Result<ComponentItem> {
        Ok(match ty {
            ComponentEntityType::Func(id) => ComponentItem::ComponentFunc(self.func(id)?),
            ComponentEntityType::Instance(id) => {
                let exports = self.types[id].exports.iter();
                let items =
                    exports.map(|(name, export)| Ok((name.as_str().into(), self.item(export.ty)?)));
                ComponentItem::ComponentInstance(items.collect::<Result<_>>()?)
            }
            ComponentEntityType::Type { created, .. } => match created {
                ComponentAnyTypeId::Resource(id) => {
                    ComponentItem::Resource(ResourceType::planned(self.resource(id)?))
                }
                ComponentAnyTypeId::Defined(id) => {
                    ComponentItem::Type(self.value(ComponentValType::Type(id))?)
                }
                _ => ComponentItem::OtherType,
            },
            ComponentEntityType::Module(_) => ComponentItem::Module,
            ComponentEntityType::Component(_) => ComponentItem::Component,
            ComponentEntityType::Value(_) => {
                bail!("importing or exporting a value is not supported")
            }
        })
    }

    /// The type of the canonical function at a core function's index.
    pub fn core_func(&self, engine: &Engine, index: u32) -> FuncType {
        let ty = self.types[self.types.as_ref().core_function_at(index)].unwrap_func();
        let number = |ty: &wasmparser::ValType| match ty {
            wasmparser::ValType::I64 => ValType::I64,
            wasmparser::ValType::F32 => ValType::F32,
            wasmparser::ValType::F64 => ValType::F64,
            _ => ValType::I32,
        };
        FuncType::new(
            engine,
            ty.params().iter().map(number),
            ty.results().iter().map(number),
        )
    }
}

pub(super) fn primitive(ty: PrimitiveValType) -> Type {
    use PrimitiveValType as P;
    match ty {
        P::Bool => Type::Bool,
        P::S8 => Type::S8,
        P::U8 => Type::U8,
        P::S16 => Type::S16,
        P::U16 => Type::U16,
        P::S32 => Type::S32,
        P::U32 => Type::U32,
        P::S64 => Type::S64,
        P::U64 => Type::U64,
        P::F32 => Type::Float32,
        P::F64 => Type::Float64,
        P::Char => Type::Char,
        P::String => Type::String,
        P::ErrorContext => Type::ErrorContext,
    }
}
