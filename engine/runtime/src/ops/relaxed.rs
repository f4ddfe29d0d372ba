//! Relaxed SIMD, with the one choice that every tier makes on every architecture.
//!
//! It is the specification's deterministic profile: each operation means what its strict
//! counterpart does, and a multiply-add rounds its product, which needs no FMA instruction.

use super::*;

define! {
    i8x16_relaxed_swizzle(a: V128, b: V128) -> V128 = i8x16_swizzle(a, b);
    i32x4_relaxed_trunc_f32x4_s(a: V128) -> V128 = i32x4_trunc_sat_f32x4_s(a);
    i32x4_relaxed_trunc_f64x2_s_zero(a: V128) -> V128 = i32x4_trunc_sat_f64x2_s_zero(a);
    i32x4_relaxed_trunc_f32x4_u(a: V128) -> V128 = i32x4_trunc_sat_f32x4_u(a);
    i32x4_relaxed_trunc_f64x2_u_zero(a: V128) -> V128 = i32x4_trunc_sat_f64x2_u_zero(a);
    f32x4_relaxed_madd(a: V128, b: V128, c: V128) -> V128 = f32x4_add(f32x4_mul(a, b), c);
    f32x4_relaxed_nmadd(a: V128, b: V128, c: V128) -> V128 = f32x4_sub(c, f32x4_mul(a, b));
    f32x4_relaxed_min(a: V128, b: V128) -> V128 = f32x4_min(a, b);
    f32x4_relaxed_max(a: V128, b: V128) -> V128 = f32x4_max(a, b);
    f64x2_relaxed_madd(a: V128, b: V128, c: V128) -> V128 = f64x2_add(f64x2_mul(a, b), c);
    f64x2_relaxed_nmadd(a: V128, b: V128, c: V128) -> V128 = f64x2_sub(c, f64x2_mul(a, b));
    f64x2_relaxed_min(a: V128, b: V128) -> V128 = f64x2_min(a, b);
    f64x2_relaxed_max(a: V128, b: V128) -> V128 = f64x2_max(a, b);
    i8x16_relaxed_laneselect(a: V128, b: V128, c: V128) -> V128 = v128_bitselect(a, b, c);
    i16x8_relaxed_laneselect(a: V128, b: V128, c: V128) -> V128 = v128_bitselect(a, b, c);
    i32x4_relaxed_laneselect(a: V128, b: V128, c: V128) -> V128 = v128_bitselect(a, b, c);
    i64x2_relaxed_laneselect(a: V128, b: V128, c: V128) -> V128 = v128_bitselect(a, b, c);
    i16x8_relaxed_q15mulr_s(a: V128, b: V128) -> V128 = i16x8_q15mulr_sat_s(a, b);
    i16x8_relaxed_dot_i8x16_i7x16_s(a: V128, b: V128) -> V128 = {
        let even = |v| i16x8_shr_s(i16x8_shl(v, 8), 8);
        let odd = |v| i16x8_shr_s(v, 8);
        i16x8_add_sat_s(i16x8_mul(even(a), even(b)), i16x8_mul(odd(a), odd(b)))
    };
    i32x4_relaxed_dot_i8x16_i7x16_add_s(a: V128, b: V128, c: V128) -> V128 =
        i32x4_add(i32x4_extadd_pairwise_i16x8_s(i16x8_relaxed_dot_i8x16_i7x16_s(a, b)), c);
}
