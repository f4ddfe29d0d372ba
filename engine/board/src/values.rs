//! A script's constants as engine values, and engine values held against a script's patterns.

use breakeven::{AnyRef, ExternRef, Result, Rooted, Store, V128, Val};
use wast::core::{AbstractHeapType, HeapType, NanPattern, V128Pattern, WastArgCore, WastRetCore};
use wast::token::{F32, F64};
use wast::{WastArg, WastRet};

use crate::expect::{Miss, Outcome};

/// The value that an argument of `invoke` stands for.
pub(crate) fn argument(store: &mut Store<()>, arg: &WastArg<'_>) -> Outcome<Val> {
    let WastArg::Core(arg) = arg else {
        return Err(Miss::unsupported("a component's value"));
    };
    Ok(match arg {
        WastArgCore::I32(value) => Val::I32(*value),
        WastArgCore::I64(value) => Val::I64(*value),
        WastArgCore::F32(value) => Val::F32(value.bits),
        WastArgCore::F64(value) => Val::F64(value.bits),
        WastArgCore::V128(value) => Val::V128(u128::from_le_bytes(value.to_le_bytes()).into()),
        WastArgCore::RefNull(ty) => {
            null(ty).ok_or_else(|| Miss::unsupported(format!("a null of type {ty:?}")))?
        }
        WastArgCore::RefExtern(id) => ExternRef::new(store, *id)?.into(),
        WastArgCore::RefHost(id) => {
            let external = ExternRef::new(&mut *store, *id)?;
            AnyRef::convert_extern(store, external)?.into()
        }
    })
}

fn null(ty: &HeapType<'_>) -> Option<Val> {
    use AbstractHeapType as Abstract;
    let HeapType::Abstract { shared: false, ty } = ty else {
        return None;
    };
    Some(match ty {
        Abstract::Func | Abstract::NoFunc => Val::FuncRef(None),
        Abstract::Extern | Abstract::NoExtern => Val::ExternRef(None),
        Abstract::Exn | Abstract::NoExn => Val::ExnRef(None),
        Abstract::Any
        | Abstract::Eq
        | Abstract::Struct
        | Abstract::Array
        | Abstract::I31
        | Abstract::None => Val::AnyRef(None),
        Abstract::Cont | Abstract::NoCont => return None,
    })
}

/// Passes if `actual` has one matching value for each pattern of `expected`.
pub(crate) fn check(store: &mut Store<()>, actual: &[Val], expected: &[WastRet<'_>]) -> Outcome {
    let mut patterns = Vec::new();
    for pattern in expected {
        let WastRet::Core(pattern) = pattern else {
            return Err(Miss::unsupported("a component's value"));
        };
        patterns.push(pattern);
    }
    let mut same = actual.len() == patterns.len();
    for (value, pattern) in actual.iter().zip(&patterns) {
        same &= matches(store, value, pattern)?;
    }
    if same {
        return Ok(());
    }
    Err(Miss::fail(format!("expected {patterns:?}, got {actual:?}")))
}

fn matches(store: &mut Store<()>, value: &Val, pattern: &WastRetCore<'_>) -> Result<bool> {
    use WastRetCore as Pattern;
    Ok(match (value, pattern) {
        (_, Pattern::Either(patterns)) => {
            let mut any = false;
            for pattern in patterns {
                any |= matches(store, value, pattern)?;
            }
            any
        }
        (Val::I32(value), Pattern::I32(expected)) => value == expected,
        (Val::I64(value), Pattern::I64(expected)) => value == expected,
        (Val::F32(bits), Pattern::F32(pattern)) => matches_f32(*bits, pattern),
        (Val::F64(bits), Pattern::F64(pattern)) => matches_f64(*bits, pattern),
        (Val::V128(value), Pattern::V128(pattern)) => matches_v128(*value, pattern),
        (_, Pattern::RefNull(ty)) => {
            let is_null = value.ref_().is_some_and(|reference| reference.is_null());
            let same_hierarchy =
                |null| std::mem::discriminant(&null) == std::mem::discriminant(value);
            is_null && ty.as_ref().and_then(null).is_none_or(same_hierarchy)
        }
        (Val::FuncRef(Some(_)), Pattern::RefFunc(_))
        | (Val::ExternRef(Some(_)), Pattern::RefExtern(None))
        | (Val::AnyRef(Some(_)), Pattern::RefAny) => true,
        (Val::ExternRef(Some(external)), Pattern::RefExtern(Some(id))) => {
            holds(store, *external, *id)?
        }
        (Val::AnyRef(Some(any)), Pattern::RefHost(id)) => {
            let external = ExternRef::convert_any(&mut *store, *any)?;
            holds(store, external, *id)?
        }
        (Val::AnyRef(Some(any)), Pattern::RefEq) => any.is_eqref(store)?,
        (Val::AnyRef(Some(any)), Pattern::RefArray) => any.is_array(store)?,
        (Val::AnyRef(Some(any)), Pattern::RefStruct) => any.is_struct(store)?,
        (Val::AnyRef(Some(any)), Pattern::RefI31) => any.is_i31(store)?,
        _ => false,
    })
}

fn holds(store: &Store<()>, external: Rooted<ExternRef>, id: u32) -> Result<bool> {
    Ok(external.data(store)?.and_then(|data| data.downcast_ref()) == Some(&id))
}

/// Matches a float of either width, given that width's canonical NaN and sign bit.
fn matches_float(bits: u64, pattern: NanPattern<u64>, canonical: u64, sign: u64) -> bool {
    match pattern {
        NanPattern::CanonicalNan => bits & !sign == canonical,
        NanPattern::ArithmeticNan => bits & canonical == canonical,
        NanPattern::Value(expected) => bits == expected,
    }
}

fn as_bits<T>(pattern: &NanPattern<T>, bits: impl Fn(&T) -> u64) -> NanPattern<u64> {
    match pattern {
        NanPattern::CanonicalNan => NanPattern::CanonicalNan,
        NanPattern::ArithmeticNan => NanPattern::ArithmeticNan,
        NanPattern::Value(value) => NanPattern::Value(bits(value)),
    }
}

fn matches_f32(bits: u32, pattern: &NanPattern<F32>) -> bool {
    let pattern = as_bits(pattern, |value| value.bits.into());
    matches_float(bits.into(), pattern, 0x7fc0_0000, 1 << 31)
}

fn matches_f64(bits: u64, pattern: &NanPattern<F64>) -> bool {
    let pattern = as_bits(pattern, |value| value.bits);
    matches_float(bits, pattern, 0x7ff8 << 48, 1 << 63)
}

fn matches_v128(value: V128, pattern: &V128Pattern) -> bool {
    fn lanes<T>(value: V128, patterns: &[T], matches: impl Fn(u64, &T) -> bool) -> bool {
        let width = 128 / patterns.len();
        let lane = |index| (value.as_u128() >> (index * width)) as u64;
        let mut patterns = patterns.iter().enumerate();
        patterns.all(|(index, pattern)| matches(lane(index), pattern))
    }
    match pattern {
        V128Pattern::I8x16(all) => lanes(value, all, |bits, lane| bits as i8 == *lane),
        V128Pattern::I16x8(all) => lanes(value, all, |bits, lane| bits as i16 == *lane),
        V128Pattern::I32x4(all) => lanes(value, all, |bits, lane| bits as i32 == *lane),
        V128Pattern::I64x2(all) => lanes(value, all, |bits, lane| bits as i64 == *lane),
        V128Pattern::F32x4(all) => lanes(value, all, |bits, lane| matches_f32(bits as u32, lane)),
        V128Pattern::F64x2(all) => lanes(value, all, matches_f64),
    }
}
