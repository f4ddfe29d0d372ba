//! Lane-wise floating-point operations on vectors.

use super::v128::{compare, map, zip};
use super::*;

define! {
    f32x4_eq(a: V128, b: V128) -> V128 = compare::<f32, 4>(a, b, f32_eq);
    f32x4_ne(a: V128, b: V128) -> V128 = compare::<f32, 4>(a, b, f32_ne);
    f32x4_lt(a: V128, b: V128) -> V128 = compare::<f32, 4>(a, b, f32_lt);
    f32x4_gt(a: V128, b: V128) -> V128 = compare::<f32, 4>(a, b, f32_gt);
    f32x4_le(a: V128, b: V128) -> V128 = compare::<f32, 4>(a, b, f32_le);
    f32x4_ge(a: V128, b: V128) -> V128 = compare::<f32, 4>(a, b, f32_ge);
    f32x4_abs(a: V128) -> V128 = map::<f32, 4>(a, f32_abs);
    f32x4_neg(a: V128) -> V128 = map::<f32, 4>(a, f32_neg);
    f32x4_sqrt(a: V128) -> V128 = map::<f32, 4>(a, f32_sqrt);
    f32x4_ceil(a: V128) -> V128 = map::<f32, 4>(a, f32_ceil);
    f32x4_floor(a: V128) -> V128 = map::<f32, 4>(a, f32_floor);
    f32x4_trunc(a: V128) -> V128 = map::<f32, 4>(a, f32_trunc);
    f32x4_nearest(a: V128) -> V128 = map::<f32, 4>(a, f32_nearest);
    f32x4_add(a: V128, b: V128) -> V128 = zip::<f32, 4>(a, b, f32_add);
    f32x4_sub(a: V128, b: V128) -> V128 = zip::<f32, 4>(a, b, f32_sub);
    f32x4_mul(a: V128, b: V128) -> V128 = zip::<f32, 4>(a, b, f32_mul);
    f32x4_div(a: V128, b: V128) -> V128 = zip::<f32, 4>(a, b, f32_div);
    f32x4_pmin(a: V128, b: V128) -> V128 = zip::<f32, 4>(a, b, |a, b| if b < a { b } else { a });
    f32x4_pmax(a: V128, b: V128) -> V128 = zip::<f32, 4>(a, b, |a, b| if a < b { b } else { a });
    // Taken in both orders, the pseudo-extrema differ only on zeros and NaNs.
    f32x4_min(a: V128, b: V128) -> V128 = {
        let least = v128_or(f32x4_pmin(a, b), f32x4_pmin(b, a));
        v128_bitselect(f32x4_add(a, b), least, v128_or(f32x4_ne(a, a), f32x4_ne(b, b)))
    };
    f32x4_max(a: V128, b: V128) -> V128 = {
        let most = v128_and(f32x4_pmax(a, b), f32x4_pmax(b, a));
        v128_bitselect(f32x4_add(a, b), most, v128_or(f32x4_ne(a, a), f32x4_ne(b, b)))
    };
}

define! {
    f64x2_eq(a: V128, b: V128) -> V128 = compare::<f64, 2>(a, b, f64_eq);
    f64x2_ne(a: V128, b: V128) -> V128 = compare::<f64, 2>(a, b, f64_ne);
    f64x2_lt(a: V128, b: V128) -> V128 = compare::<f64, 2>(a, b, f64_lt);
    f64x2_gt(a: V128, b: V128) -> V128 = compare::<f64, 2>(a, b, f64_gt);
    f64x2_le(a: V128, b: V128) -> V128 = compare::<f64, 2>(a, b, f64_le);
    f64x2_ge(a: V128, b: V128) -> V128 = compare::<f64, 2>(a, b, f64_ge);
    f64x2_abs(a: V128) -> V128 = map::<f64, 2>(a, f64_abs);
    f64x2_neg(a: V128) -> V128 = map::<f64, 2>(a, f64_neg);
    f64x2_sqrt(a: V128) -> V128 = map::<f64, 2>(a, f64_sqrt);
    f64x2_ceil(a: V128) -> V128 = map::<f64, 2>(a, f64_ceil);
    f64x2_floor(a: V128) -> V128 = map::<f64, 2>(a, f64_floor);
    f64x2_trunc(a: V128) -> V128 = map::<f64, 2>(a, f64_trunc);
    f64x2_nearest(a: V128) -> V128 = map::<f64, 2>(a, f64_nearest);
    f64x2_add(a: V128, b: V128) -> V128 = zip::<f64, 2>(a, b, f64_add);
    f64x2_sub(a: V128, b: V128) -> V128 = zip::<f64, 2>(a, b, f64_sub);
    f64x2_mul(a: V128, b: V128) -> V128 = zip::<f64, 2>(a, b, f64_mul);
    f64x2_div(a: V128, b: V128) -> V128 = zip::<f64, 2>(a, b, f64_div);
    f64x2_pmin(a: V128, b: V128) -> V128 = zip::<f64, 2>(a, b, |a, b| if b < a { b } else { a });
    f64x2_pmax(a: V128, b: V128) -> V128 = zip::<f64, 2>(a, b, |a, b| if a < b { b } else { a });
    // Taken in both orders, the pseudo-extrema differ only on zeros and NaNs.
    f64x2_min(a: V128, b: V128) -> V128 = {
        let least = v128_or(f64x2_pmin(a, b), f64x2_pmin(b, a));
        v128_bitselect(f64x2_add(a, b), least, v128_or(f64x2_ne(a, a), f64x2_ne(b, b)))
    };
    f64x2_max(a: V128, b: V128) -> V128 = {
        let most = v128_and(f64x2_pmax(a, b), f64x2_pmax(b, a));
        v128_bitselect(f64x2_add(a, b), most, v128_or(f64x2_ne(a, a), f64x2_ne(b, b)))
    };
}
