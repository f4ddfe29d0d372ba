//! Values with their types, and their checked passage to and from the runtime's untagged ones.
#![allow(unsafe_code)]

use std::fmt;

use breakeven_module as inner;
use breakeven_runtime::{FuncRef, Value};

use crate::store::Core;
use crate::{
    AnyRef, ArrayRef, AsContext, EqRef, ExnRef, ExternRef, Func, HeapType, RefType, Result, Rooted,
    StructRef, ValType, bail,
};

/// A 128-bit vector. Its first lane lies in the integer's lowest bits.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct V128([u8; 16]);

impl V128 {
    /// Its bits.
    #[inline]
    pub fn as_u128(&self) -> u128 {
        u128::from_le_bytes(self.0)
    }
}

impl From<u128> for V128 {
    #[inline]
    fn from(bits: u128) -> Self {
        Self(bits.to_le_bytes())
    }
}

impl From<V128> for u128 {
    #[inline]
    fn from(vector: V128) -> Self {
        vector.as_u128()
    }
}

impl fmt::Debug for V128 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#034x}", self.as_u128())
    }
}

/// Any value that a guest can hold.
#[derive(Clone, Copy, Debug)]
pub enum Val {
    /// A 32-bit integer.
    I32(i32),
    /// A 64-bit integer.
    I64(i64),
    /// A 32-bit float by its bits, which keeps a NaN's payload.
    F32(u32),
    /// A 64-bit float by its bits.
    F64(u64),
    /// A vector.
    V128(V128),
    /// A function, or null.
    FuncRef(Option<Func>),
    /// A host's value, or null.
    ExternRef(Option<Rooted<ExternRef>>),
    /// A value of the guest's own, or null.
    AnyRef(Option<Rooted<AnyRef>>),
    /// An exception, or null.
    ExnRef(Option<Rooted<ExnRef>>),
}

/// Any reference, which is what a table holds.
#[derive(Clone, Copy, Debug)]
pub enum Ref {
    /// A function, or null.
    Func(Option<Func>),
    /// A host's value, or null.
    Extern(Option<Rooted<ExternRef>>),
    /// A value of the guest's own, or null.
    Any(Option<Rooted<AnyRef>>),
    /// An exception, or null.
    Exn(Option<Rooted<ExnRef>>),
}

macro_rules! accessors {
    ($enum:ident::$variant:ident($inner:ident) $get:ident $unwrap:ident -> $ty:ty = $value:expr) => {
        impl $enum {
            #[doc = concat!("The contents, if this is [`", stringify!($enum), "::", stringify!($variant), "`].")]
            #[inline]
            pub fn $get(&self) -> Option<$ty> {
                match self {
                    Self::$variant($inner) => Some($value),
                    _ => None,
                }
            }

            #[doc = concat!("Like [`", stringify!($get), "`](Self::", stringify!($get), "), but panics on another variant.")]
            #[inline]
            #[track_caller]
            pub fn $unwrap(&self) -> $ty {
                self.$get().expect(concat!("a ", stringify!($enum), "::", stringify!($variant)))
            }
        }
    };
}

macro_rules! numbers {
    ($($variant:ident $get:ident $unwrap:ident: $ty:ty = $decode:expr, $encode:expr;)+) => {$(
        accessors!(Val::$variant(bits) $get $unwrap -> $ty = $decode(*bits));

        impl From<$ty> for Val {
            #[inline]
            fn from(value: $ty) -> Self {
                Self::$variant($encode(value))
            }
        }
    )+};
}

numbers! {
    I32 i32 unwrap_i32: i32 = i32::from, i32::from;
    I64 i64 unwrap_i64: i64 = i64::from, i64::from;
    F32 f32 unwrap_f32: f32 = f32::from_bits, f32::to_bits;
    F64 f64 unwrap_f64: f64 = f64::from_bits, f64::to_bits;
    V128 v128 unwrap_v128: V128 = V128::from, V128::from;
}

macro_rules! references {
    ($(
        $ty:ty: Val::$val:ident $get:ident $unwrap:ident $null:ident,
        Ref::$ref:ident $as:ident $unwrap_ref:ident;
    )+) => {
        $(
            accessors!(Val::$val(target) $get $unwrap -> Option<&$ty> = target.as_ref());
            accessors!(Ref::$ref(target) $as $unwrap_ref -> Option<&$ty> = target.as_ref());
            references!(@from $ty: Val::$val, Ref::$ref);
        )+

        impl Val {
            $(
                #[doc = concat!("A null [`Val::", stringify!($val), "`].")]
                pub const fn $null() -> Self {
                    Self::$val(None)
                }
            )+

            /// The reference, unless this is a number or a vector.
            pub fn ref_(self) -> Option<Ref> {
                match self {
                    $(Self::$val(target) => Some(Ref::$ref(target)),)+
                    _ => None,
                }
            }
        }

        impl Ref {
            /// Whether this is null.
            pub fn is_null(&self) -> bool {
                match self {
                    $(Self::$ref(target) => target.is_none(),)+
                }
            }
        }

        impl From<Ref> for Val {
            fn from(reference: Ref) -> Self {
                match reference {
                    $(Ref::$ref(target) => Self::$val(target),)+
                }
            }
        }
    };
    (@from $ty:ty: $($enum:ident::$variant:ident),+) => {$(
        impl From<$ty> for $enum {
            fn from(target: $ty) -> Self {
                Some(target).into()
            }
        }

        impl From<Option<$ty>> for $enum {
            fn from(target: Option<$ty>) -> Self {
                Self::$variant(target.map(Into::into))
            }
        }
    )+};
}

references! {
    Func: Val::FuncRef funcref unwrap_funcref null_func_ref, Ref::Func as_func unwrap_func;
    Rooted<ExternRef>: Val::ExternRef externref unwrap_externref null_extern_ref, Ref::Extern as_extern unwrap_extern;
    Rooted<AnyRef>: Val::AnyRef anyref unwrap_anyref null_any_ref, Ref::Any as_any unwrap_any;
    Rooted<ExnRef>: Val::ExnRef exnref unwrap_exnref null_exn_ref, Ref::Exn as_exn unwrap_exn;
}
references!(@from Rooted<EqRef>: Val::AnyRef, Ref::Any);
references!(@from Rooted<StructRef>: Val::AnyRef, Ref::Any);
references!(@from Rooted<ArrayRef>: Val::AnyRef, Ref::Any);

impl Ref {
    /// The null of `heap_type`'s hierarchy.
    pub fn null(heap_type: &HeapType) -> Self {
        match heap_type.top() {
            HeapType::Func => Self::Func(None),
            HeapType::Extern => Self::Extern(None),
            HeapType::Exn => Self::Exn(None),
            _ => Self::Any(None),
        }
    }

    /// Whether this is not null.
    pub fn is_non_null(&self) -> bool {
        !self.is_null()
    }

    /// Its most precise type.
    pub fn ty(&self, store: impl AsContext) -> Result<RefType> {
        let core = store.as_context().core;
        Ok(RefType::lift(core.engine(), core.ref_type(*self)?.0))
    }

    /// Whether it has the type `ty`.
    pub fn matches_ty(&self, store: impl AsContext, ty: &RefType) -> Result<bool> {
        Ok(self.ty(store)?.matches(ty))
    }
}

impl Val {
    /// The null of `heap_type`'s hierarchy.
    pub fn null_ref(heap_type: &HeapType) -> Self {
        Ref::null(heap_type).into()
    }

    /// Zero or null, unless `ty` is a reference type without null.
    pub fn default_for_ty(ty: &ValType) -> Option<Self> {
        Some(match ty {
            ValType::I32 => Self::I32(0),
            ValType::I64 => Self::I64(0),
            ValType::F32 => Self::F32(0),
            ValType::F64 => Self::F64(0),
            ValType::V128 => Self::V128(V128::default()),
            ValType::Ref(ty) if ty.is_nullable() => Self::null_ref(ty.heap_type()),
            ValType::Ref(_) => return None,
        })
    }

    /// Its most precise type.
    pub fn ty(&self, store: impl AsContext) -> Result<ValType> {
        let core = store.as_context().core;
        Ok(ValType::lift(core.engine(), core.untag(self)?.0))
    }

    /// Whether it has the type `ty`.
    pub fn matches_ty(&self, store: impl AsContext, ty: &ValType) -> Result<bool> {
        Ok(self.ty(store)?.matches(ty))
    }
}

impl Core {
    /// A reference's most precise type, and its bits, which hold until the store next allocates.
    fn ref_type(&self, reference: Ref) -> Result<(inner::RefType, u32)> {
        use inner::HeapType as Heap;
        let (heap, bits) = match reference {
            Ref::Func(None) => (Heap::NoFunc, 0),
            Ref::Extern(None) => (Heap::NoExtern, 0),
            Ref::Any(None) => (Heap::None, 0),
            Ref::Exn(None) => (Heap::NoExn, 0),
            Ref::Func(Some(func)) => {
                let func = func.get(self)?;
                (Heap::Concrete(self.raw.funcs.get(func).ty), func.0)
            }
            Ref::Extern(Some(target)) => (Heap::Extern, target.bits(self)?),
            Ref::Any(Some(target)) => (target.heap_type(self)?, target.bits(self)?),
            Ref::Exn(Some(target)) => (Heap::Exn, target.bits(self)?),
        };
        let nullable = bits == 0;
        Ok((inner::RefType { nullable, heap }, bits))
    }

    #[inline]
    fn untag(&self, value: &Val) -> Result<(inner::ValType, Value)> {
        use inner::ValType as Type;
        Ok(match *value {
            Val::I32(value) => (Type::I32, Value::scalar((value as u32).into())),
            Val::I64(value) => (Type::I64, Value::scalar(value as u64)),
            Val::F32(bits) => (Type::F32, Value::scalar(bits.into())),
            Val::F64(bits) => (Type::F64, Value::scalar(bits)),
            Val::V128(value) => (Type::V128, Value::from_bits(value.into())),
            other => {
                let (ty, bits) = self.ref_type(other.ref_().expect("all else is a reference"))?;
                (Type::Ref(ty), Value::scalar(bits.into()))
            }
        })
    }

    /// The bits of `value`, if it is this store's and has the type `ty`. A reference's bits hold until
    /// the store next allocates.
    #[inline]
    pub(crate) fn lower(&self, value: &Val, ty: inner::ValType) -> Result<Value> {
        let (actual, bits) = self.untag(value)?;
        if actual != ty && !self.raw.engine.types.val_matches(actual, ty) {
            bail!("type mismatch: expected {ty}, found {actual}");
        }
        Ok(bits)
    }

    /// Like [`lower`](Self::lower), for a table's element.
    pub(crate) fn lower_ref(&self, reference: Ref, ty: inner::RefType) -> Result<u32> {
        Ok(self.lower(&reference.into(), ty.into())?.low as u32)
    }

    /// Tags `value`, and roots it in the current scope if the collector traces it.
    ///
    /// # Safety
    /// The value is this store's, and has the type `ty`.
    #[inline]
    pub(crate) unsafe fn lift(&mut self, value: Value, ty: inner::ValType) -> Val {
        match ty {
            inner::ValType::I32 => Val::I32(value.low as i32),
            inner::ValType::I64 => Val::I64(value.low as i64),
            inner::ValType::F32 => Val::F32(value.low as u32),
            inner::ValType::F64 => Val::F64(value.low),
            inner::ValType::V128 => Val::V128(value.bits().into()),
            // SAFETY: as required of the caller.
            inner::ValType::Ref(ty) => unsafe { self.lift_ref(value.low as u32, ty) }.into(),
        }
    }

    /// # Safety
    /// As for [`lift`](Self::lift).
    pub(crate) unsafe fn lift_ref(&mut self, bits: u32, ty: inner::RefType) -> Ref {
        let is_set = bits != 0;
        // SAFETY: each kind of handle is made for a live reference of its own hierarchy.
        unsafe {
            match self.raw.engine.types.top(ty.heap) {
                inner::HeapType::Func => {
                    Ref::Func(is_set.then(|| Func::from_ref(self, FuncRef(bits))))
                }
                inner::HeapType::Extern => Ref::Extern(is_set.then(|| self.root(bits))),
                inner::HeapType::Exn => Ref::Exn(is_set.then(|| self.root(bits))),
                _ => Ref::Any(is_set.then(|| self.root(bits))),
            }
        }
    }
}
