//! The guest's own references, and the casts between their kinds.

use breakeven_module as inner;
use breakeven_runtime::gc;

use super::rooting::{Kind, gc_ref};
use crate::store::Core;
use crate::{
    ArrayRef, AsContext, AsContextMut, Context, ExternRef, GcRef, HeapType, Result, Rooted,
    StructRef,
};

/// A 31-bit integer, which a reference holds without an object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct I31(u32);

impl I31 {
    /// `value`, if it is below 2^31.
    pub fn new_u32(value: u32) -> Option<Self> {
        Some(Self::wrapping_u32(value)).filter(|cut| cut.get_u32() == value)
    }

    /// `value`, if it is at least -2^30 and below 2^30.
    pub fn new_i32(value: i32) -> Option<Self> {
        Some(Self::wrapping_i32(value)).filter(|cut| cut.get_i32() == value)
    }

    /// The low 31 bits of `value`.
    pub fn wrapping_u32(value: u32) -> Self {
        Self(value << 1 >> 1)
    }

    /// The low 31 bits of `value`.
    pub fn wrapping_i32(value: i32) -> Self {
        Self::wrapping_u32(value as u32)
    }

    /// Its value, zero-extended.
    pub fn get_u32(&self) -> u32 {
        self.0
    }

    /// Its value, sign-extended.
    pub fn get_i32(&self) -> i32 {
        (self.0 << 1) as i32 >> 1
    }

    pub(crate) fn from_reference(bits: u32) -> Self {
        Self(bits >> 1)
    }
}

gc_ref! {
    /// An `anyref`: an [`I31`], a struct, an array, or a converted [`ExternRef`].
    AnyRef: Any
}

gc_ref! {
    /// An `eqref`: an [`I31`], a struct or an array.
    EqRef: Eq
}

/// The most precise type of a reference of the `any` hierarchy.
fn heap_type(core: &Core, reference: &impl Kind) -> Result<inner::HeapType> {
    let bits = reference.bits(core)?;
    // SAFETY: a root's reference is live.
    let shape = gc::is_object(bits).then(|| unsafe { core.raw.heap.shape(bits) });
    Ok(match shape {
        None => inner::HeapType::I31,
        Some(shape) if shape.kind == gc::Kind::Host => inner::HeapType::Any,
        Some(shape) => inner::HeapType::Concrete(shape.id),
    })
}

/// The same root as a `U`, if its reference is one.
fn downcast<U: GcRef>(core: &Core, reference: &impl Kind) -> Result<Option<Rooted<U>>> {
    let is_one = core
        .engine()
        .registry()
        .heap_matches(heap_type(core, reference)?, U::HEAP);
    // SAFETY: that has just been checked.
    Ok(is_one.then(|| unsafe { reference.cast() }))
}

macro_rules! downcasts {
    ($($is:ident $as:ident $unwrap:ident $to:ident,)+) => {$(
        #[doc = concat!("Whether it is a [`", stringify!($to), "`].")]
        pub fn $is(&self, store: impl AsContext) -> Result<bool> {
            Ok(self.$as(store)?.is_some())
        }

        #[doc = concat!("The same reference as a [`", stringify!($to), "`], if it is one.")]
        pub fn $as(&self, store: impl AsContext) -> Result<Option<Rooted<$to>>> {
            downcast(store.as_context().core, self)
        }

        #[doc = concat!("The same reference as a [`", stringify!($to), "`], or an error.")]
        pub fn $unwrap(&self, store: impl AsContext) -> Result<Rooted<$to>> {
            self.$as(store)?.context(concat!("the reference is no ", stringify!($to)))
        }
    )+};
}

macro_rules! abstract_refs {
    ($($name:ident),+) => {$(
        impl $name {
            /// The meaning of `ref.i31`.
            pub fn from_i31(mut store: impl AsContextMut, value: I31) -> Rooted<Self> {
                // SAFETY: an `i31` is always live, and is both an `any` and an `eq`.
                unsafe { store.as_context_mut().core.root(gc::ref_i31(value.0)) }
            }

            /// Its most precise type.
            pub fn ty(&self, store: impl AsContext) -> Result<HeapType> {
                let core = store.as_context().core;
                Ok(HeapType::lift(core.engine(), heap_type(core, self)?))
            }

            /// Whether it has the type `ty`.
            pub fn matches_ty(&self, store: impl AsContext, ty: &HeapType) -> Result<bool> {
                Ok(self.ty(store)?.matches(ty))
            }

            /// Whether it is an [`I31`].
            pub fn is_i31(&self, store: impl AsContext) -> Result<bool> {
                Ok(self.as_i31(store)?.is_some())
            }

            /// Its value, if it is an [`I31`].
            pub fn as_i31(&self, store: impl AsContext) -> Result<Option<I31>> {
                let bits = self.bits(store.as_context().core)?;
                Ok((!gc::is_object(bits)).then(|| I31::from_reference(bits)))
            }

            /// Its value as an [`I31`], or an error.
            pub fn unwrap_i31(&self, store: impl AsContext) -> Result<I31> {
                self.as_i31(store)?.context("the reference is no I31")
            }

            downcasts! {
                is_struct as_struct unwrap_struct StructRef,
                is_array as_array unwrap_array ArrayRef,
            }
        }
    )+};
}

abstract_refs!(AnyRef, EqRef);

impl AnyRef {
    /// The meaning of `any.convert_extern`.
    pub fn convert_extern(
        mut store: impl AsContextMut,
        externref: Rooted<ExternRef>,
    ) -> Result<Rooted<Self>> {
        externref.bits(store.as_context_mut().core)?;
        // SAFETY: `any` and `extern` have the same references.
        Ok(unsafe { externref.cast() })
    }

    downcasts! {
        is_eqref as_eqref unwrap_eqref EqRef,
    }

    pub(crate) fn heap_type(&self, core: &Core) -> Result<inner::HeapType> {
        heap_type(core, self)
    }
}

macro_rules! upcasts {
    ($($from:ident $method:ident $to:ident,)+) => {$(
        impl Rooted<$from> {
            #[doc = concat!("The same reference as a [`", stringify!($to), "`].")]
            pub fn $method(self) -> Rooted<$to> {
                // SAFETY: each pair listed goes to a supertype.
                unsafe { self.cast() }
            }
        }

        impl From<Rooted<$from>> for Rooted<$to> {
            fn from(reference: Rooted<$from>) -> Self {
                reference.$method()
            }
        }
    )+};
}

upcasts! {
    EqRef to_anyref AnyRef,
    StructRef to_anyref AnyRef,
    StructRef to_eqref EqRef,
    ArrayRef to_anyref AnyRef,
    ArrayRef to_eqref EqRef,
}
