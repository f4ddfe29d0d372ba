//! Function, struct and array types, which are canonical in one engine.

use std::fmt;
use std::hash::{Hash, Hasher};

use breakeven_module::{self as inner, CompositeType, HeldType, TypeDef, TypeId, limits};

use super::{HeapType, Mutability, ValType};
use crate::error::or_panic;
use crate::{Engine, Result, ensure};

/// A type, with the engine that it belongs to.
#[derive(Clone)]
pub(crate) struct Defined {
    pub(super) engine: Engine,
    pub(crate) held: HeldType,
}

impl Defined {
    /// The type with `id`, which something else holds meanwhile.
    pub(crate) fn new(engine: &Engine, id: TypeId) -> Self {
        let (engine, held) = (engine.clone(), engine.registry().registry().hold(id));
        Self { engine, held }
    }

    fn intern(engine: &Engine, composite: CompositeType) -> Self {
        let held = engine.registry().registry().intern(composite);
        let engine = engine.clone();
        Self { engine, held }
    }

    pub(super) fn id(&self) -> TypeId {
        self.held.id()
    }

    pub(super) fn def(&self) -> &TypeDef {
        &self.held
    }

    /// The id, if it has its meaning in `engine`.
    pub(crate) fn lower(&self, engine: &Engine) -> Result<TypeId> {
        engine.check_owns(&self.engine, "type").map(|()| self.id())
    }
}

impl PartialEq for Defined {
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id() && Engine::same(&self.engine, &other.engine)
    }
}

impl Eq for Defined {}

impl Hash for Defined {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id().hash(state);
    }
}

macro_rules! defined_types {
    ($(#[$doc:meta] $name:ident $variant:ident,)+) => {$(
        #[$doc]
        #[derive(Clone, PartialEq, Eq, Hash)]
        pub struct $name(pub(crate) Defined);

        impl $name {
            /// The engine that the type belongs to.
            pub fn engine(&self) -> &Engine {
                &self.0.engine
            }

            /// Whether the type can have no subtypes.
            pub fn is_final(&self) -> bool {
                self.0.def().is_final
            }

            /// The supertype that it declares.
            pub fn supertype(&self) -> Option<Self> {
                let id = self.0.def().supertypes.iter().rev().nth(1)?;
                Some(Self(Defined::new(self.engine(), *id)))
            }

            /// Whether it is `other`, or declares `other` as a supertype, directly or not.
            pub fn matches(&self, other: &Self) -> bool {
                Engine::same(self.engine(), other.engine())
                    && self.engine().registry().is_subtype(self.0.id(), other.0.id())
            }
        }

        impl From<$name> for HeapType {
            fn from(ty: $name) -> Self {
                Self::$variant(ty)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(&self.0.def().composite, f)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }
    )+};
}

defined_types! {
    /// A function's signature.
    FuncType ConcreteFunc,
    /// The fields of a garbage-collected struct.
    StructType ConcreteStruct,
    /// The element of a garbage-collected array.
    ArrayType ConcreteArray,
}

impl FuncType {
    /// The signature from `params` to `results`.
    ///
    /// # Panics
    ///
    /// Where [`try_new`](Self::try_new) fails.
    #[track_caller]
    pub fn new(
        engine: &Engine,
        params: impl IntoIterator<Item = ValType>,
        results: impl IntoIterator<Item = ValType>,
    ) -> Self {
        or_panic(Self::try_new(engine, params, results))
    }

    /// The signature from `params` to `results`.
    ///
    /// # Errors
    ///
    /// If a type belongs to another engine, or there are more types than a module could declare.
    pub fn try_new(
        engine: &Engine,
        params: impl IntoIterator<Item = ValType>,
        results: impl IntoIterator<Item = ValType>,
    ) -> Result<Self> {
        // These hold the types that it names until it does.
        let given = [Vec::from_iter(params), Vec::from_iter(results)];
        let lower = |types: &[ValType]| -> Result<Vec<_>> {
            types.iter().map(|ty| ty.lower(engine)).collect()
        };
        let (params, results) = (lower(&given[0])?, lower(&given[1])?);
        check_limit(params.len(), limits::PARAMS)?;
        check_limit(results.len(), limits::RESULTS)?;
        let ty = inner::FuncType::new(params, results);
        Ok(Self(Defined::intern(engine, CompositeType::Func(ty))))
    }

    /// The parameters' types.
    pub fn params(&self) -> impl ExactSizeIterator<Item = ValType> + '_ {
        let params = self.signature().params().iter();
        params.map(|ty| ValType::lift(self.engine(), *ty))
    }

    /// The results' types.
    pub fn results(&self) -> impl ExactSizeIterator<Item = ValType> + '_ {
        let results = self.signature().results().iter();
        results.map(|ty| ValType::lift(self.engine(), *ty))
    }

    /// The type of the parameter at `index`.
    pub fn param(&self, index: usize) -> Option<ValType> {
        self.params().nth(index)
    }

    /// The type of the result at `index`.
    pub fn result(&self, index: usize) -> Option<ValType> {
        self.results().nth(index)
    }

    fn signature(&self) -> &inner::FuncType {
        self.0.def().as_func().expect("a function type")
    }
}

fn check_limit(count: usize, limits::Limit { what, max }: limits::Limit) -> Result<()> {
    ensure!(
        count <= max as usize,
        "the type has {count} {what}; the limit is {max}"
    );
    Ok(())
}

impl StructType {
    /// A final struct type with these fields.
    ///
    /// # Errors
    ///
    /// If a type belongs to another engine, or there are more fields than a module could declare.
    pub fn new(engine: &Engine, fields: impl IntoIterator<Item = FieldType>) -> Result<Self> {
        // These hold the types that it names until it does.
        let given = Vec::from_iter(fields);
        let fields = given.iter().map(|field| field.lower(engine));
        let fields = fields.collect::<Result<Box<[_]>>>()?;
        check_limit(fields.len(), limits::FIELDS)?;
        Ok(Self(Defined::intern(engine, CompositeType::Struct(fields))))
    }

    /// The fields' types.
    pub fn fields(&self) -> impl ExactSizeIterator<Item = FieldType> + '_ {
        let fields = self.0.def().as_struct().expect("a struct type").iter();
        fields.map(|field| FieldType::lift(self.engine(), *field))
    }

    /// The type of the field at `index`.
    pub fn field(&self, index: usize) -> Option<FieldType> {
        self.fields().nth(index)
    }
}

impl ArrayType {
    /// A final array type with this element.
    ///
    /// # Panics
    ///
    /// If the element's type belongs to another engine.
    #[track_caller]
    pub fn new(engine: &Engine, field_type: FieldType) -> Self {
        let element = or_panic(field_type.lower(engine));
        Self(Defined::intern(engine, CompositeType::Array(element)))
    }

    /// What an element holds, and whether it can change.
    pub fn field_type(&self) -> FieldType {
        let element = self.0.def().as_array().expect("an array type");
        FieldType::lift(self.engine(), element)
    }

    /// Whether an element can change.
    pub fn mutability(&self) -> Mutability {
        self.field_type().mutability
    }

    /// What an element holds.
    pub fn element_type(&self) -> StorageType {
        self.field_type().storage
    }
}

/// What a struct's field or an array's element holds.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum StorageType {
    /// The low 8 bits of an `i32`.
    I8,
    /// The low 16 bits of an `i32`.
    I16,
    /// A whole value.
    ValType(ValType),
}

impl StorageType {
    /// The type of the values that go in and come out.
    pub fn unpack(&self) -> &ValType {
        match self {
            Self::I8 | Self::I16 => &ValType::I32,
            Self::ValType(ty) => ty,
        }
    }
}

impl From<ValType> for StorageType {
    fn from(ty: ValType) -> Self {
        Self::ValType(ty)
    }
}

/// The type of a struct's field or an array's element.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FieldType {
    mutability: Mutability,
    storage: StorageType,
}

impl FieldType {
    /// A field that holds `element_type`.
    pub fn new(mutability: Mutability, element_type: StorageType) -> Self {
        Self {
            mutability,
            storage: element_type,
        }
    }

    /// Whether the field can change.
    pub fn mutability(&self) -> Mutability {
        self.mutability
    }

    /// What the field holds.
    pub fn element_type(&self) -> &StorageType {
        &self.storage
    }

    fn lift(engine: &Engine, field: inner::FieldType) -> Self {
        let storage = match field.storage {
            inner::StorageType::I8 => StorageType::I8,
            inner::StorageType::I16 => StorageType::I16,
            inner::StorageType::Val(ty) => ValType::lift(engine, ty).into(),
        };
        Self::new(Mutability::lift(field.mutable), storage)
    }

    fn lower(&self, engine: &Engine) -> Result<inner::FieldType> {
        let storage = match &self.storage {
            StorageType::I8 => inner::StorageType::I8,
            StorageType::I16 => inner::StorageType::I16,
            StorageType::ValType(ty) => inner::StorageType::Val(ty.lower(engine)?),
        };
        let mutable = self.mutability.is_var();
        Ok(inner::FieldType { storage, mutable })
    }
}
