//! Conversions between the scalar types.

use std::ops::Bound::{self, Excluded, Included};
use std::ops::RangeBounds;

use crate::Trap;

/// The floats that truncate to a value of some integer type. Every `f32` is also an `f64`, so one
/// range serves both.
type Domain = (Bound<f64>, Bound<f64>);

const TWO_TO_31: f64 = (1u64 << 31) as f64;
const TWO_TO_63: f64 = (1u64 << 63) as f64;
const I32: Domain = (Excluded(-TWO_TO_31 - 1.0), Excluded(TWO_TO_31));
const U32: Domain = (Excluded(-1.0), Excluded(2.0 * TWO_TO_31));
const I64: Domain = (Included(-TWO_TO_63), Excluded(TWO_TO_63));
const U64: Domain = (Excluded(-1.0), Excluded(2.0 * TWO_TO_63));

/// `a`, if it lies in `domain`.
#[inline(always)]
fn within(a: impl Into<f64>, domain: Domain) -> Result<f64, Trap> {
    let a = a.into();
    if domain.contains(&a) {
        Ok(a)
    } else if a.is_nan() {
        Err(Trap::BadConversionToInteger)
    } else {
        Err(Trap::IntegerOverflow)
    }
}

define! {
    i32_wrap_i64(a: u64) -> u32 = a as u32;
    i64_extend_i32_s(a: i32) -> i64 = a.into();
    i64_extend_i32_u(a: u32) -> u64 = a.into();
    f32_demote_f64(a: f64) -> f32 = a as f32;
    f64_promote_f32(a: f32) -> f64 = a.into();
    i32_reinterpret_f32(a: f32) -> u32 = a.to_bits();
    i64_reinterpret_f64(a: f64) -> u64 = a.to_bits();
    f32_reinterpret_i32(a: u32) -> f32 = f32::from_bits(a);
    f64_reinterpret_i64(a: u64) -> f64 = f64::from_bits(a);

    i32_trunc_f32_s(a: f32) -> Result<i32, Trap> = Ok(within(a, I32)? as i32);
    i32_trunc_f32_u(a: f32) -> Result<u32, Trap> = Ok(within(a, U32)? as u32);
    i32_trunc_f64_s(a: f64) -> Result<i32, Trap> = Ok(within(a, I32)? as i32);
    i32_trunc_f64_u(a: f64) -> Result<u32, Trap> = Ok(within(a, U32)? as u32);
    i64_trunc_f32_s(a: f32) -> Result<i64, Trap> = Ok(within(a, I64)? as i64);
    i64_trunc_f32_u(a: f32) -> Result<u64, Trap> = Ok(within(a, U64)? as u64);
    i64_trunc_f64_s(a: f64) -> Result<i64, Trap> = Ok(within(a, I64)? as i64);
    i64_trunc_f64_u(a: f64) -> Result<u64, Trap> = Ok(within(a, U64)? as u64);

    i32_trunc_sat_f32_s(a: f32) -> i32 = a as i32;
    i32_trunc_sat_f32_u(a: f32) -> u32 = a as u32;
    i32_trunc_sat_f64_s(a: f64) -> i32 = a as i32;
    i32_trunc_sat_f64_u(a: f64) -> u32 = a as u32;
    i64_trunc_sat_f32_s(a: f32) -> i64 = a as i64;
    i64_trunc_sat_f32_u(a: f32) -> u64 = a as u64;
    i64_trunc_sat_f64_s(a: f64) -> i64 = a as i64;
    i64_trunc_sat_f64_u(a: f64) -> u64 = a as u64;

    f32_convert_i32_s(a: i32) -> f32 = a as f32;
    f32_convert_i32_u(a: u32) -> f32 = a as f32;
    f32_convert_i64_s(a: i64) -> f32 = a as f32;
    f32_convert_i64_u(a: u64) -> f32 = a as f32;
    f64_convert_i32_s(a: i32) -> f64 = a as f64;
    f64_convert_i32_u(a: u32) -> f64 = a as f64;
    f64_convert_i64_s(a: i64) -> f64 = a as f64;
    f64_convert_i64_u(a: u64) -> f64 = a as f64;
}
