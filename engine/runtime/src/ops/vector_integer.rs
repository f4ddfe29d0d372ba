//! Lane-wise integer operations on vectors, and the bitwise ones.

use super::v128::{compare, map, zip};
use super::*;

define! {
    v128_not(a: V128) -> V128 = map::<u32, 4>(a, |a| !a);
    v128_and(a: V128, b: V128) -> V128 = zip::<u32, 4>(a, b, |a, b| a & b);
    v128_andnot(a: V128, b: V128) -> V128 = zip::<u32, 4>(a, b, |a, b| a & !b);
    v128_or(a: V128, b: V128) -> V128 = zip::<u32, 4>(a, b, |a, b| a | b);
    v128_xor(a: V128, b: V128) -> V128 = zip::<u32, 4>(a, b, |a, b| a ^ b);
    v128_bitselect(a: V128, b: V128, mask: V128) -> V128 =
        v128_or(v128_and(a, mask), v128_andnot(b, mask));
    v128_any_true(a: V128) -> bool = a.to_bits() != 0;
}

define! {
    i8x16_eq(a: V128, b: V128) -> V128 = compare::<u8, 16>(a, b, |a, b| a == b);
    i8x16_ne(a: V128, b: V128) -> V128 = compare::<u8, 16>(a, b, |a, b| a != b);
    i8x16_lt_s(a: V128, b: V128) -> V128 = compare::<i8, 16>(a, b, |a, b| a < b);
    i8x16_lt_u(a: V128, b: V128) -> V128 = compare::<u8, 16>(a, b, |a, b| a < b);
    i8x16_gt_s(a: V128, b: V128) -> V128 = compare::<i8, 16>(a, b, |a, b| a > b);
    i8x16_gt_u(a: V128, b: V128) -> V128 = compare::<u8, 16>(a, b, |a, b| a > b);
    i8x16_le_s(a: V128, b: V128) -> V128 = compare::<i8, 16>(a, b, |a, b| a <= b);
    i8x16_le_u(a: V128, b: V128) -> V128 = compare::<u8, 16>(a, b, |a, b| a <= b);
    i8x16_ge_s(a: V128, b: V128) -> V128 = compare::<i8, 16>(a, b, |a, b| a >= b);
    i8x16_ge_u(a: V128, b: V128) -> V128 = compare::<u8, 16>(a, b, |a, b| a >= b);
    i8x16_abs(a: V128) -> V128 = map::<i8, 16>(a, i8::wrapping_abs);
    i8x16_neg(a: V128) -> V128 = map::<i8, 16>(a, i8::wrapping_neg);
    i8x16_popcnt(a: V128) -> V128 = map::<u8, 16>(a, |a| a.count_ones() as u8);
    i8x16_all_true(a: V128) -> bool = i8x16_bitmask(i8x16_eq(a, V128::ZERO)) == 0;
    i8x16_bitmask(a: V128) -> u32 = vector_native::sign_bits::<i8, 16>(a);
    i8x16_shl(a: V128, b: u32) -> V128 = map::<u8, 16>(a, |a| a.wrapping_shl(b));
    i8x16_shr_s(a: V128, b: u32) -> V128 = map::<i8, 16>(a, |a| a.wrapping_shr(b));
    i8x16_shr_u(a: V128, b: u32) -> V128 = map::<u8, 16>(a, |a| a.wrapping_shr(b));
    i8x16_add(a: V128, b: V128) -> V128 = zip::<u8, 16>(a, b, u8::wrapping_add);
    i8x16_sub(a: V128, b: V128) -> V128 = zip::<u8, 16>(a, b, u8::wrapping_sub);
    i8x16_add_sat_s(a: V128, b: V128) -> V128 = zip::<i8, 16>(a, b, i8::saturating_add);
    i8x16_add_sat_u(a: V128, b: V128) -> V128 = zip::<u8, 16>(a, b, u8::saturating_add);
    i8x16_sub_sat_s(a: V128, b: V128) -> V128 = zip::<i8, 16>(a, b, i8::saturating_sub);
    i8x16_sub_sat_u(a: V128, b: V128) -> V128 = zip::<u8, 16>(a, b, u8::saturating_sub);
    i8x16_avgr_u(a: V128, b: V128) -> V128 =
        zip::<u8, 16>(a, b, |a, b| ((u32::from(a) + u32::from(b) + 1) >> 1) as u8);
    i8x16_min_s(a: V128, b: V128) -> V128 = zip::<i8, 16>(a, b, Ord::min);
    i8x16_min_u(a: V128, b: V128) -> V128 = zip::<u8, 16>(a, b, Ord::min);
    i8x16_max_s(a: V128, b: V128) -> V128 = zip::<i8, 16>(a, b, Ord::max);
    i8x16_max_u(a: V128, b: V128) -> V128 = zip::<u8, 16>(a, b, Ord::max);
}

define! {
    i16x8_eq(a: V128, b: V128) -> V128 = compare::<u16, 8>(a, b, |a, b| a == b);
    i16x8_ne(a: V128, b: V128) -> V128 = compare::<u16, 8>(a, b, |a, b| a != b);
    i16x8_lt_s(a: V128, b: V128) -> V128 = compare::<i16, 8>(a, b, |a, b| a < b);
    i16x8_lt_u(a: V128, b: V128) -> V128 = compare::<u16, 8>(a, b, |a, b| a < b);
    i16x8_gt_s(a: V128, b: V128) -> V128 = compare::<i16, 8>(a, b, |a, b| a > b);
    i16x8_gt_u(a: V128, b: V128) -> V128 = compare::<u16, 8>(a, b, |a, b| a > b);
    i16x8_le_s(a: V128, b: V128) -> V128 = compare::<i16, 8>(a, b, |a, b| a <= b);
    i16x8_le_u(a: V128, b: V128) -> V128 = compare::<u16, 8>(a, b, |a, b| a <= b);
    i16x8_ge_s(a: V128, b: V128) -> V128 = compare::<i16, 8>(a, b, |a, b| a >= b);
    i16x8_ge_u(a: V128, b: V128) -> V128 = compare::<u16, 8>(a, b, |a, b| a >= b);
    i16x8_abs(a: V128) -> V128 = map::<i16, 8>(a, i16::wrapping_abs);
    i16x8_neg(a: V128) -> V128 = map::<i16, 8>(a, i16::wrapping_neg);
    i16x8_all_true(a: V128) -> bool = i8x16_bitmask(i16x8_eq(a, V128::ZERO)) == 0;
    i16x8_bitmask(a: V128) -> u32 = vector_native::sign_bits::<i16, 8>(a);
    i16x8_shl(a: V128, b: u32) -> V128 = map::<u16, 8>(a, |a| a.wrapping_shl(b));
    i16x8_shr_s(a: V128, b: u32) -> V128 = map::<i16, 8>(a, |a| a.wrapping_shr(b));
    i16x8_shr_u(a: V128, b: u32) -> V128 = map::<u16, 8>(a, |a| a.wrapping_shr(b));
    i16x8_add(a: V128, b: V128) -> V128 = zip::<u16, 8>(a, b, u16::wrapping_add);
    i16x8_sub(a: V128, b: V128) -> V128 = zip::<u16, 8>(a, b, u16::wrapping_sub);
    i16x8_mul(a: V128, b: V128) -> V128 = zip::<u16, 8>(a, b, u16::wrapping_mul);
    i16x8_add_sat_s(a: V128, b: V128) -> V128 = zip::<i16, 8>(a, b, i16::saturating_add);
    i16x8_add_sat_u(a: V128, b: V128) -> V128 = zip::<u16, 8>(a, b, u16::saturating_add);
    i16x8_sub_sat_s(a: V128, b: V128) -> V128 = zip::<i16, 8>(a, b, i16::saturating_sub);
    i16x8_sub_sat_u(a: V128, b: V128) -> V128 = zip::<u16, 8>(a, b, u16::saturating_sub);
    i16x8_avgr_u(a: V128, b: V128) -> V128 =
        zip::<u16, 8>(a, b, |a, b| ((u32::from(a) + u32::from(b) + 1) >> 1) as u16);
    i16x8_min_s(a: V128, b: V128) -> V128 = zip::<i16, 8>(a, b, Ord::min);
    i16x8_min_u(a: V128, b: V128) -> V128 = zip::<u16, 8>(a, b, Ord::min);
    i16x8_max_s(a: V128, b: V128) -> V128 = zip::<i16, 8>(a, b, Ord::max);
    i16x8_max_u(a: V128, b: V128) -> V128 = zip::<u16, 8>(a, b, Ord::max);
    i16x8_q15mulr_sat_s(a: V128, b: V128) -> V128 = zip::<i16, 8>(a, b, |a, b| {
        ((i32::from(a) * i32::from(b) + 0x4000) >> 15).min(i16::MAX.into()) as i16
    });
}

define! {
    i32x4_eq(a: V128, b: V128) -> V128 = compare::<u32, 4>(a, b, |a, b| a == b);
    i32x4_ne(a: V128, b: V128) -> V128 = compare::<u32, 4>(a, b, |a, b| a != b);
    i32x4_lt_s(a: V128, b: V128) -> V128 = compare::<i32, 4>(a, b, |a, b| a < b);
    i32x4_lt_u(a: V128, b: V128) -> V128 = compare::<u32, 4>(a, b, |a, b| a < b);
    i32x4_gt_s(a: V128, b: V128) -> V128 = compare::<i32, 4>(a, b, |a, b| a > b);
    i32x4_gt_u(a: V128, b: V128) -> V128 = compare::<u32, 4>(a, b, |a, b| a > b);
    i32x4_le_s(a: V128, b: V128) -> V128 = compare::<i32, 4>(a, b, |a, b| a <= b);
    i32x4_le_u(a: V128, b: V128) -> V128 = compare::<u32, 4>(a, b, |a, b| a <= b);
    i32x4_ge_s(a: V128, b: V128) -> V128 = compare::<i32, 4>(a, b, |a, b| a >= b);
    i32x4_ge_u(a: V128, b: V128) -> V128 = compare::<u32, 4>(a, b, |a, b| a >= b);
    i32x4_abs(a: V128) -> V128 = map::<i32, 4>(a, i32::wrapping_abs);
    i32x4_neg(a: V128) -> V128 = map::<i32, 4>(a, i32::wrapping_neg);
    i32x4_all_true(a: V128) -> bool = i8x16_bitmask(i32x4_eq(a, V128::ZERO)) == 0;
    i32x4_bitmask(a: V128) -> u32 = vector_native::sign_bits::<i32, 4>(a);
    i32x4_shl(a: V128, b: u32) -> V128 = map::<u32, 4>(a, |a| a.wrapping_shl(b));
    i32x4_shr_s(a: V128, b: u32) -> V128 = map::<i32, 4>(a, |a| a.wrapping_shr(b));
    i32x4_shr_u(a: V128, b: u32) -> V128 = map::<u32, 4>(a, |a| a.wrapping_shr(b));
    i32x4_add(a: V128, b: V128) -> V128 = zip::<u32, 4>(a, b, u32::wrapping_add);
    i32x4_sub(a: V128, b: V128) -> V128 = zip::<u32, 4>(a, b, u32::wrapping_sub);
    i32x4_mul(a: V128, b: V128) -> V128 = zip::<u32, 4>(a, b, u32::wrapping_mul);
    i32x4_min_s(a: V128, b: V128) -> V128 = zip::<i32, 4>(a, b, Ord::min);
    i32x4_min_u(a: V128, b: V128) -> V128 = zip::<u32, 4>(a, b, Ord::min);
    i32x4_max_s(a: V128, b: V128) -> V128 = zip::<i32, 4>(a, b, Ord::max);
    i32x4_max_u(a: V128, b: V128) -> V128 = zip::<u32, 4>(a, b, Ord::max);
}

define! {
    i64x2_eq(a: V128, b: V128) -> V128 = compare::<u64, 2>(a, b, |a, b| a == b);
    i64x2_ne(a: V128, b: V128) -> V128 = compare::<u64, 2>(a, b, |a, b| a != b);
    i64x2_lt_s(a: V128, b: V128) -> V128 = compare::<i64, 2>(a, b, |a, b| a < b);
    i64x2_gt_s(a: V128, b: V128) -> V128 = compare::<i64, 2>(a, b, |a, b| a > b);
    i64x2_le_s(a: V128, b: V128) -> V128 = compare::<i64, 2>(a, b, |a, b| a <= b);
    i64x2_ge_s(a: V128, b: V128) -> V128 = compare::<i64, 2>(a, b, |a, b| a >= b);
    i64x2_abs(a: V128) -> V128 = map::<i64, 2>(a, i64::wrapping_abs);
    i64x2_neg(a: V128) -> V128 = map::<i64, 2>(a, i64::wrapping_neg);
    i64x2_all_true(a: V128) -> bool = i8x16_bitmask(i64x2_eq(a, V128::ZERO)) == 0;
    i64x2_bitmask(a: V128) -> u32 = vector_native::sign_bits::<i64, 2>(a);
    i64x2_shl(a: V128, b: u32) -> V128 = map::<u64, 2>(a, |a| a.wrapping_shl(b));
    i64x2_shr_s(a: V128, b: u32) -> V128 = map::<i64, 2>(a, |a| a.wrapping_shr(b));
    i64x2_shr_u(a: V128, b: u32) -> V128 = map::<u64, 2>(a, |a| a.wrapping_shr(b));
    i64x2_add(a: V128, b: V128) -> V128 = zip::<u64, 2>(a, b, u64::wrapping_add);
    i64x2_sub(a: V128, b: V128) -> V128 = zip::<u64, 2>(a, b, u64::wrapping_sub);
    i64x2_mul(a: V128, b: V128) -> V128 = zip::<u64, 2>(a, b, u64::wrapping_mul);
}
