//! Component values on the host: as Rust types, or as a [`Val`] of any type.
#![allow(
    unsafe_code,
    clippy::undocumented_unsafe_blocks,
    reason = "`Lower` is implemented here, by methods that hold only their arguments and plain data"
)]

mod compound;
mod dynamic;
mod flags;
mod scalar;
#[cfg(feature = "wave")]
mod wave;

use breakeven::Result;

use crate::ResourceType;
use crate::abi::{Context, Place};
use crate::types::Type;
pub use dynamic::Val;
pub(crate) use dynamic::Vals;

/// A Rust type that stands for a component's value type.
///
/// | WIT | Rust |
/// | --- | --- |
/// | numbers, `bool`, `char` | the same |
/// | `string` | `String`, `&str` |
/// | `list<T>`, `list<T, N>` | `Vec<T>`, `&[T]`; `[T; N]` |
/// | `map<K, V>` | `HashMap<K, V>`, `Vec<(K, V)>` |
/// | `option`, `result`, `tuple` | `Option`, `Result` with `()` for a missing type, tuples |
/// | `record`, `variant`, `enum` | a struct or an enum that derives this, [`Lift`] and [`Lower`], with `#[component(record)]` or the like, and `#[component(name = "...")]` on a member whose name differs |
/// | `flags` | a type that [`flags!`](crate::flags) declares |
/// | `own<R>`, `borrow<R>` | [`Resource<R>`](crate::Resource), [`ResourceAny`](crate::ResourceAny) |
pub trait ComponentType {
    /// Whether it stands for no value at all, as `()` does.
    const IS_UNIT: bool = false;

    /// Whether it can stand for `ty`, given an instance's resource types.
    fn matches(ty: &Type, resources: &[ResourceType]) -> bool;

    /// The same, for the payload of a case that may have none.
    fn matches_payload(ty: Option<&Type>, resources: &[ResourceType]) -> bool {
        ty.map_or(Self::IS_UNIT, |ty| Self::matches(ty, resources))
    }
}

/// A type that the host can pass to a component. Each method's `ty` [matches](ComponentType::matches).
///
/// # Safety
///
/// Writing may call the guest's `realloc`, which may be suspended and then resumed by another thread. So
/// these methods hold nothing meanwhile that is tied to a thread, such as an `Rc` or a lock's guard.
pub unsafe trait Lower: ComponentType {
    /// Writes it.
    fn lower<T>(&self, cx: &mut Context<'_, T>, ty: &Type, place: Place) -> Result<()>;

    /// Writes a list's elements.
    #[inline]
    fn lower_all<T>(items: &[Self], cx: &mut Context<'_, T>, ty: &Type, first: Place) -> Result<()>
    where
        Self: Sized,
    {
        lower_each(items, cx, ty, first)
    }

    /// Writes a variant's case, with this as its payload.
    #[inline]
    fn lower_case<T>(
        &self,
        cx: &mut Context<'_, T>,
        ty: &Type,
        place: Place,
        case: usize,
    ) -> Result<()> {
        let place = cx.write_case(ty, place, case);
        ty.cases()[case]
            .ty
            .as_ref()
            .map_or(Ok(()), |ty| self.lower(cx, ty, place))
    }

    /// Writes it as a record's field.
    #[inline]
    fn lower_field<T>(
        &self,
        cx: &mut Context<'_, T>,
        ty: &Type,
        place: Place,
        index: usize,
    ) -> Result<()> {
        let field = &ty.fields()[index];
        self.lower(cx, &field.ty, place.field(field))
    }
}

/// A type that the host can get from a component. Each method's `ty` [matches](ComponentType::matches).
pub trait Lift: ComponentType + Sized {
    /// Reads it.
    fn lift<T>(cx: &mut Context<'_, T>, ty: &Type, place: Place) -> Result<Self>;

    /// Reads a list's elements, whose room has been [accounted for](Context::spend).
    #[inline]
    fn lift_all<T>(
        cx: &mut Context<'_, T>,
        ty: &Type,
        first: Place,
        len: usize,
    ) -> Result<Vec<Self>> {
        lift_each(cx, ty, first, len)
    }

    /// Reads it as the payload of a variant's case, given that payload's place.
    #[inline]
    fn lift_case<T>(
        cx: &mut Context<'_, T>,
        ty: &Type,
        payload: Place,
        case: usize,
    ) -> Result<Self> {
        // Only a unit has no type, and it reads nothing.
        Self::lift(cx, ty.cases()[case].ty.as_ref().unwrap_or(ty), payload)
    }

    /// Reads it as a record's field.
    #[inline]
    fn lift_field<T>(
        cx: &mut Context<'_, T>,
        ty: &Type,
        place: Place,
        index: usize,
    ) -> Result<Self> {
        let field = &ty.fields()[index];
        Self::lift(cx, &field.ty, place.field(field))
    }
}

/// A tuple, which can be a function's parameters or its results.
pub trait ComponentNamedList: ComponentType {}

#[inline]
fn lower_each<T, V: Lower>(
    items: &[V],
    cx: &mut Context<'_, T>,
    ty: &Type,
    first: Place,
) -> Result<()> {
    let mut places = items.iter().zip(first.elements(ty, items.len()));
    places.try_for_each(|(item, place)| item.lower(cx, ty, place))
}

#[inline]
fn lift_each<T, V: Lift>(
    cx: &mut Context<'_, T>,
    ty: &Type,
    first: Place,
    len: usize,
) -> Result<Vec<V>> {
    let mut items = Vec::with_capacity(len);
    for place in first.elements(ty, len) {
        items.push(V::lift(cx, ty, place)?);
    }
    Ok(items)
}
