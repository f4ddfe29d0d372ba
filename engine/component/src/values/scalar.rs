//! Numbers, `bool`, `char` and strings.

use breakeven::Result;

use super::{ComponentType, Lift, Lower, lift_each, lower_each};
use crate::ResourceType;
use crate::abi::{Context, Place};
use crate::types::Type;

macro_rules! stands_for {
    ($($rust:ty: $case:ident,)+) => {$(
        impl ComponentType for $rust {
            fn matches(ty: &Type, _: &[ResourceType]) -> bool {
                matches!(ty, Type::$case)
            }
        }
    )+};
}

macro_rules! numbers {
    ($($rust:ident: $case:ident, $to_core:expr;)+) => {$(
        stands_for!($rust: $case,);

        unsafe impl Lower for $rust {
            #[inline]
            fn lower<T>(&self, cx: &mut Context<'_, T>, _: &Type, place: Place) -> Result<()> {
                let to_core: fn(Self) -> u64 = $to_core;
                cx.write(place, size_of::<Self>() as u32, to_core(*self));
                Ok(())
            }

            fn lower_all<T>(items: &[Self], cx: &mut Context<'_, T>, ty: &Type, first: Place) -> Result<()> {
                let Some(bytes) = cx.bytes(first, items.len(), size_of::<Self>()) else {
                    return lower_each(items, cx, ty, first);
                };
                let cells = bytes.as_chunks_mut().0.iter_mut();
                cells.zip(items).for_each(|(cell, item)| *cell = item.to_le_bytes());
                Ok(())
            }
        }

        impl Lift for $rust {
            #[inline]
            fn lift<T>(cx: &mut Context<'_, T>, _: &Type, place: Place) -> Result<Self> {
                let bytes = cx.read(place, size_of::<Self>() as u32).to_le_bytes();
                Ok(Self::from_le_bytes(*bytes.first_chunk().expect("it has at most 8 bytes")))
            }

            fn lift_all<T>(cx: &mut Context<'_, T>, ty: &Type, first: Place, len: usize) -> Result<Vec<Self>> {
                match cx.bytes(first, len, size_of::<Self>()) {
                    Some(bytes) => Ok(bytes.as_chunks().0.iter().map(|&cell| Self::from_le_bytes(cell)).collect()),
                    None => lift_each(cx, ty, first, len),
                }
            }
        }
    )+};
}

numbers! {
    u8: U8, u64::from;
    u16: U16, u64::from;
    u32: U32, u64::from;
    u64: U64, |bits| bits;
    i8: S8, |value| u64::from(value as u32);
    i16: S16, |value| u64::from(value as u32);
    i32: S32, |value| u64::from(value as u32);
    i64: S64, i64::cast_unsigned;
    f32: Float32, |value| value.to_bits().into();
    f64: Float64, f64::to_bits;
}

stands_for!(bool: Bool, char: Char, str: String, String: String,);

unsafe impl Lower for bool {
    #[inline]
    fn lower<T>(&self, cx: &mut Context<'_, T>, ty: &Type, place: Place) -> Result<()> {
        u8::from(*self).lower(cx, ty, place)
    }
}

impl Lift for bool {
    #[inline]
    fn lift<T>(cx: &mut Context<'_, T>, _: &Type, place: Place) -> Result<Self> {
        Ok(cx.read_bool(place))
    }
}

unsafe impl Lower for char {
    #[inline]
    fn lower<T>(&self, cx: &mut Context<'_, T>, ty: &Type, place: Place) -> Result<()> {
        u32::from(*self).lower(cx, ty, place)
    }
}

impl Lift for char {
    #[inline]
    fn lift<T>(cx: &mut Context<'_, T>, _: &Type, place: Place) -> Result<Self> {
        cx.read_char(place)
    }
}

unsafe impl Lower for str {
    #[inline]
    fn lower<T>(&self, cx: &mut Context<'_, T>, _: &Type, place: Place) -> Result<()> {
        cx.write_string(place, self)
    }
}

unsafe impl Lower for String {
    #[inline]
    fn lower<T>(&self, cx: &mut Context<'_, T>, _: &Type, place: Place) -> Result<()> {
        cx.write_string(place, self)
    }
}

impl Lift for String {
    #[inline]
    fn lift<T>(cx: &mut Context<'_, T>, _: &Type, place: Place) -> Result<Self> {
        cx.read_string(place)
    }
}
