//! The types of values.

use std::fmt;

use breakeven_module as inner;

use super::{ArrayType, Defined, FuncType, StructType};
use crate::{Engine, Result, Val};

/// The type of a value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ValType {
    /// A 32-bit integer.
    I32,
    /// A 64-bit integer.
    I64,
    /// A 32-bit float.
    F32,
    /// A 64-bit float.
    F64,
    /// A 128-bit vector.
    V128,
    /// A reference.
    Ref(RefType),
}

/// The type of a reference.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RefType {
    nullable: bool,
    heap: HeapType,
}

macro_rules! shorthands {
    ($($name:ident $heap:ident $text:literal,)+) => {
        impl RefType {$(
            #[doc = concat!("The type `", $text, "`.")]
            pub const $name: Self = Self::new(true, HeapType::$heap);
        )+}

        impl ValType {$(
            #[doc = concat!("The type `", $text, "`.")]
            pub const $name: Self = Self::Ref(RefType::$name);
        )+}
    };
}

shorthands! {
    FUNCREF Func "funcref",
    NULLFUNCREF NoFunc "nullfuncref",
    EXTERNREF Extern "externref",
    NULLEXTERNREF NoExtern "nullexternref",
    ANYREF Any "anyref",
    EQREF Eq "eqref",
    I31REF I31 "i31ref",
    STRUCTREF Struct "structref",
    ARRAYREF Array "arrayref",
    NULLREF None "nullref",
    EXNREF Exn "exnref",
    NULLEXNREF NoExn "nullexnref",
}

macro_rules! heap_types {
    ($(#[$doc:meta] $name:ident,)+) => {
        /// What a reference points to.
        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        pub enum HeapType {
            $(#[$doc] $name,)+
            /// A function of this type, or of a subtype.
            ConcreteFunc(FuncType),
            /// A struct of this type, or of a subtype.
            ConcreteStruct(StructType),
            /// An array of this type, or of a subtype.
            ConcreteArray(ArrayType),
        }

        impl HeapType {
            pub(crate) fn lift(engine: &Engine, heap: inner::HeapType) -> Self {
                let id = match heap {
                    $(inner::HeapType::$name => return Self::$name,)+
                    inner::HeapType::Concrete(id) => id,
                };
                let defined = Defined::new(engine, id);
                match defined.def().composite {
                    inner::CompositeType::Func(_) => Self::ConcreteFunc(FuncType(defined)),
                    inner::CompositeType::Struct(_) => Self::ConcreteStruct(StructType(defined)),
                    inner::CompositeType::Array(_) => Self::ConcreteArray(ArrayType(defined)),
                }
            }

            /// The inner type, and the engine in which its id has a meaning, if it has an id.
            fn split(&self) -> (inner::HeapType, Option<&Engine>) {
                match self {
                    $(Self::$name => (inner::HeapType::$name, None),)+
                    Self::ConcreteFunc(FuncType(defined))
                    | Self::ConcreteStruct(StructType(defined))
                    | Self::ConcreteArray(ArrayType(defined)) => {
                        (inner::HeapType::Concrete(defined.id()), Some(&defined.engine))
                    }
                }
            }
        }
    };
}

heap_types! {
    /// Any function.
    Func,
    /// No function: only null has this type.
    NoFunc,
    /// Any host value.
    Extern,
    /// No host value: only null has this type.
    NoExtern,
    /// Any value of the guest's own.
    Any,
    /// Any value that `ref.eq` compares.
    Eq,
    /// An unboxed 31-bit integer.
    I31,
    /// Any struct.
    Struct,
    /// Any array.
    Array,
    /// No value of the guest's own: only null has this type.
    None,
    /// Any exception.
    Exn,
    /// No exception: only null has this type.
    NoExn,
}

/// Calls `ask` with a registry in which the types from `engines` all have their meaning.
fn with_registry<R>(
    engines: [Option<&Engine>; 2],
    ask: impl FnOnce(&inner::TypeView) -> R,
) -> Option<R> {
    match engines {
        [Some(a), Some(b)] if !Engine::same(a, b) => None,
        [Some(engine), _] | [_, Some(engine)] => Some(ask(engine.registry())),
        [None, None] => Some(ask(&inner::TypeView::default())),
    }
}

impl HeapType {
    /// Whether this is a defined type.
    pub fn is_concrete(&self) -> bool {
        self.split().1.is_some()
    }

    /// The function type, if this is one.
    pub fn as_concrete_func(&self) -> Option<&FuncType> {
        match self {
            Self::ConcreteFunc(ty) => Some(ty),
            _ => None,
        }
    }

    /// The struct type, if this is one.
    pub fn as_concrete_struct(&self) -> Option<&StructType> {
        match self {
            Self::ConcreteStruct(ty) => Some(ty),
            _ => None,
        }
    }

    /// The array type, if this is one.
    pub fn as_concrete_array(&self) -> Option<&ArrayType> {
        match self {
            Self::ConcreteArray(ty) => Some(ty),
            _ => None,
        }
    }

    /// The top of its hierarchy: `Func`, `Extern`, `Exn` or `Any`.
    pub fn top(&self) -> Self {
        let mut tops = [Self::Func, Self::Extern, Self::Exn].into_iter();
        tops.find(|top| self.matches(top)).unwrap_or(Self::Any)
    }

    /// Whether this is a subtype of `other`. Types of different engines never are.
    pub fn matches(&self, other: &Self) -> bool {
        let ((sub, a), (sup, b)) = (self.split(), other.split());
        with_registry([a, b], |registry| registry.heap_matches(sub, sup)) == Some(true)
    }

    pub(crate) fn lower(&self, engine: &Engine) -> Result<inner::HeapType> {
        let (heap, owner) = self.split();
        owner.map_or(Ok(()), |owner| engine.check_owns(owner, "type"))?;
        Ok(heap)
    }
}

impl RefType {
    /// The type of references to `heap_type`, with or without null.
    pub const fn new(is_nullable: bool, heap_type: HeapType) -> Self {
        Self {
            nullable: is_nullable,
            heap: heap_type,
        }
    }

    /// Whether null has this type.
    pub fn is_nullable(&self) -> bool {
        self.nullable
    }

    /// What the reference points to.
    pub fn heap_type(&self) -> &HeapType {
        &self.heap
    }

    /// Whether this is a subtype of `other`.
    pub fn matches(&self, other: &Self) -> bool {
        (other.nullable || !self.nullable) && self.heap.matches(&other.heap)
    }

    pub(crate) fn lift(engine: &Engine, ty: inner::RefType) -> Self {
        Self::new(ty.nullable, HeapType::lift(engine, ty.heap))
    }

    pub(crate) fn lower(&self, engine: &Engine) -> Result<inner::RefType> {
        self.heap.lower(engine).map(|_| self.unchecked())
    }

    /// The inner type, fit only for display.
    pub(super) fn unchecked(&self) -> inner::RefType {
        inner::RefType {
            nullable: self.nullable,
            heap: self.heap.split().0,
        }
    }
}

impl ValType {
    /// Whether this is `i32`, `i64`, `f32` or `f64`.
    pub fn is_num(&self) -> bool {
        matches!(self, Self::I32 | Self::I64 | Self::F32 | Self::F64)
    }

    /// Whether this is a reference type.
    pub fn is_ref(&self) -> bool {
        self.as_ref().is_some()
    }

    /// The reference type, if this is one.
    pub fn as_ref(&self) -> Option<&RefType> {
        match self {
            Self::Ref(ty) => Some(ty),
            _ => None,
        }
    }

    /// Whether this is a subtype of `other`.
    pub fn matches(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Ref(sub), Self::Ref(sup)) => sub.matches(sup),
            _ => self == other,
        }
    }

    /// Zero or null, unless this is a reference type without null.
    pub fn default_value(&self) -> Option<Val> {
        Val::default_for_ty(self)
    }

    pub(crate) fn lift(engine: &Engine, ty: inner::ValType) -> Self {
        match ty {
            inner::ValType::I32 => Self::I32,
            inner::ValType::I64 => Self::I64,
            inner::ValType::F32 => Self::F32,
            inner::ValType::F64 => Self::F64,
            inner::ValType::V128 => Self::V128,
            inner::ValType::Ref(ty) => Self::Ref(RefType::lift(engine, ty)),
        }
    }

    pub(crate) fn lower(&self, engine: &Engine) -> Result<inner::ValType> {
        match self {
            Self::Ref(ty) => ty.lower(engine).map(inner::ValType::Ref),
            _ => Ok(self.unchecked()),
        }
    }

    /// The inner type, fit only for display.
    pub(super) fn unchecked(&self) -> inner::ValType {
        match self {
            Self::I32 => inner::ValType::I32,
            Self::I64 => inner::ValType::I64,
            Self::F32 => inner::ValType::F32,
            Self::F64 => inner::ValType::F64,
            Self::V128 => inner::ValType::V128,
            Self::Ref(ty) => inner::ValType::Ref(ty.unchecked()),
        }
    }
}

macro_rules! predicates {
    ($($method:ident $ty:ident),+) => {
        impl ValType {$(
            #[doc = concat!("Whether this is [`ValType::", stringify!($ty), "`].")]
            pub fn $method(&self) -> bool {
                *self == Self::$ty
            }
        )+}
    };
}

predicates!(is_i32 I32, is_i64 I64, is_f32 F32, is_f64 F64, is_v128 V128);
predicates!(is_funcref FUNCREF, is_externref EXTERNREF, is_anyref ANYREF);

impl From<RefType> for ValType {
    fn from(ty: RefType) -> Self {
        Self::Ref(ty)
    }
}

impl fmt::Display for ValType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.unchecked().fmt(f)
    }
}

impl fmt::Display for RefType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.unchecked().fmt(f)
    }
}

impl fmt::Display for HeapType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.split().0.fmt(f)
    }
}
