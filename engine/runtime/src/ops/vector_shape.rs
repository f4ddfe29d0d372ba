//! Vector operations that move lanes or change their number or type.

use std::array::from_fn;

use super::v128::Lane;
use super::*;

/// `convert` of `M` lanes of `a`, starting at `first`. Where `a` runs out, the result is zero.
#[inline(always)]
fn convert<A: Lane, const N: usize, B: Lane, const M: usize>(
    a: V128,
    first: usize,
    convert: impl Fn(A) -> B,
) -> V128 {
    let lanes = a.lanes::<A, N>();
    V128::from_lanes::<B, M>(from_fn(|i| {
        lanes.get(first + i).map_or(B::ZERO, |&a| convert(a))
    }))
}

#[inline(always)]
fn extract<T: Lane, const N: usize>(a: V128, lane: u8) -> T {
    a.lanes::<T, N>()[usize::from(lane) % N]
}

/// Blends rather than writes one lane, because a whole vector read back just after a part of it
/// was written stalls the processor.
#[inline(always)]
fn replace<T: Lane, const N: usize>(a: V128, value: T, lane: u8) -> V128 {
    let owners = V128::from_lanes::<u8, 16>(from_fn(|byte| (byte * N / 16) as u8));
    let mask = i8x16_eq(owners, i8x16_splat(lane.into()));
    v128_bitselect(V128::from_lanes([value; N]), a, mask)
}

define! {
    i8x16_swizzle(a: V128, indices: V128) -> V128 = vector_native::swizzle(a, indices);
    i8x16_shuffle(a: V128, b: V128, lanes: [u8; 16]) -> V128 = {
        let from_a = V128::from_le_bytes(lanes);
        let from_b = i8x16_sub(from_a, i8x16_splat(16));
        v128_or(i8x16_swizzle(a, from_a), i8x16_swizzle(b, from_b))
    };

    i8x16_splat(a: u32) -> V128 = V128::from_lanes([a as u8; 16]);
    i16x8_splat(a: u32) -> V128 = V128::from_lanes([a as u16; 8]);
    i32x4_splat(a: u32) -> V128 = V128::from_lanes([a; 4]);
    i64x2_splat(a: u64) -> V128 = V128::from_lanes([a; 2]);
    f32x4_splat(a: f32) -> V128 = V128::from_lanes([a; 4]);
    f64x2_splat(a: f64) -> V128 = V128::from_lanes([a; 2]);

    i8x16_extract_lane_s(a: V128, lane: u8) -> i32 = extract::<i8, 16>(a, lane).into();
    i8x16_extract_lane_u(a: V128, lane: u8) -> u32 = extract::<u8, 16>(a, lane).into();
    i16x8_extract_lane_s(a: V128, lane: u8) -> i32 = extract::<i16, 8>(a, lane).into();
    i16x8_extract_lane_u(a: V128, lane: u8) -> u32 = extract::<u16, 8>(a, lane).into();
    i32x4_extract_lane(a: V128, lane: u8) -> u32 = extract::<u32, 4>(a, lane);
    i64x2_extract_lane(a: V128, lane: u8) -> u64 = extract::<u64, 2>(a, lane);
    f32x4_extract_lane(a: V128, lane: u8) -> f32 = extract::<f32, 4>(a, lane);
    f64x2_extract_lane(a: V128, lane: u8) -> f64 = extract::<f64, 2>(a, lane);

    i8x16_replace_lane(a: V128, b: u32, lane: u8) -> V128 = replace::<u8, 16>(a, b as u8, lane);
    i16x8_replace_lane(a: V128, b: u32, lane: u8) -> V128 = replace::<u16, 8>(a, b as u16, lane);
    i32x4_replace_lane(a: V128, b: u32, lane: u8) -> V128 = replace::<u32, 4>(a, b, lane);
    i64x2_replace_lane(a: V128, b: u64, lane: u8) -> V128 = replace::<u64, 2>(a, b, lane);
    f32x4_replace_lane(a: V128, b: f32, lane: u8) -> V128 = replace::<f32, 4>(a, b, lane);
    f64x2_replace_lane(a: V128, b: f64, lane: u8) -> V128 = replace::<f64, 2>(a, b, lane);
}

define! {
    i8x16_narrow_i16x8_s(a: V128, b: V128) -> V128 = vector_native::narrow_to_i8(a, b);
    i8x16_narrow_i16x8_u(a: V128, b: V128) -> V128 = vector_native::narrow_to_u8(a, b);
    i16x8_narrow_i32x4_s(a: V128, b: V128) -> V128 = vector_native::narrow_to_i16(a, b);
    i16x8_narrow_i32x4_u(a: V128, b: V128) -> V128 = vector_native::narrow_to_u16(a, b);

    i16x8_extend_low_i8x16_s(a: V128) -> V128 = convert::<i8, 16, i16, 8>(a, 0, From::from);
    i16x8_extend_high_i8x16_s(a: V128) -> V128 = convert::<i8, 16, i16, 8>(a, 8, From::from);
    i16x8_extend_low_i8x16_u(a: V128) -> V128 = convert::<u8, 16, u16, 8>(a, 0, From::from);
    i16x8_extend_high_i8x16_u(a: V128) -> V128 = convert::<u8, 16, u16, 8>(a, 8, From::from);
    i32x4_extend_low_i16x8_s(a: V128) -> V128 = convert::<i16, 8, i32, 4>(a, 0, From::from);
    i32x4_extend_high_i16x8_s(a: V128) -> V128 = convert::<i16, 8, i32, 4>(a, 4, From::from);
    i32x4_extend_low_i16x8_u(a: V128) -> V128 = convert::<u16, 8, u32, 4>(a, 0, From::from);
    i32x4_extend_high_i16x8_u(a: V128) -> V128 = convert::<u16, 8, u32, 4>(a, 4, From::from);
    i64x2_extend_low_i32x4_s(a: V128) -> V128 = convert::<i32, 4, i64, 2>(a, 0, From::from);
    i64x2_extend_high_i32x4_s(a: V128) -> V128 = convert::<i32, 4, i64, 2>(a, 2, From::from);
    i64x2_extend_low_i32x4_u(a: V128) -> V128 = convert::<u32, 4, u64, 2>(a, 0, From::from);
    i64x2_extend_high_i32x4_u(a: V128) -> V128 = convert::<u32, 4, u64, 2>(a, 2, From::from);

    i16x8_extmul_low_i8x16_s(a: V128, b: V128) -> V128 =
        i16x8_mul(i16x8_extend_low_i8x16_s(a), i16x8_extend_low_i8x16_s(b));
    i16x8_extmul_high_i8x16_s(a: V128, b: V128) -> V128 =
        i16x8_mul(i16x8_extend_high_i8x16_s(a), i16x8_extend_high_i8x16_s(b));
    i16x8_extmul_low_i8x16_u(a: V128, b: V128) -> V128 =
        i16x8_mul(i16x8_extend_low_i8x16_u(a), i16x8_extend_low_i8x16_u(b));
    i16x8_extmul_high_i8x16_u(a: V128, b: V128) -> V128 =
        i16x8_mul(i16x8_extend_high_i8x16_u(a), i16x8_extend_high_i8x16_u(b));
    i32x4_extmul_low_i16x8_s(a: V128, b: V128) -> V128 =
        i32x4_mul(i32x4_extend_low_i16x8_s(a), i32x4_extend_low_i16x8_s(b));
    i32x4_extmul_high_i16x8_s(a: V128, b: V128) -> V128 =
        i32x4_mul(i32x4_extend_high_i16x8_s(a), i32x4_extend_high_i16x8_s(b));
    i32x4_extmul_low_i16x8_u(a: V128, b: V128) -> V128 =
        i32x4_mul(i32x4_extend_low_i16x8_u(a), i32x4_extend_low_i16x8_u(b));
    i32x4_extmul_high_i16x8_u(a: V128, b: V128) -> V128 =
        i32x4_mul(i32x4_extend_high_i16x8_u(a), i32x4_extend_high_i16x8_u(b));
    i64x2_extmul_low_i32x4_s(a: V128, b: V128) -> V128 =
        i64x2_mul(i64x2_extend_low_i32x4_s(a), i64x2_extend_low_i32x4_s(b));
    i64x2_extmul_high_i32x4_s(a: V128, b: V128) -> V128 =
        i64x2_mul(i64x2_extend_high_i32x4_s(a), i64x2_extend_high_i32x4_s(b));
    i64x2_extmul_low_i32x4_u(a: V128, b: V128) -> V128 =
        i64x2_mul(i64x2_extend_low_i32x4_u(a), i64x2_extend_low_i32x4_u(b));
    i64x2_extmul_high_i32x4_u(a: V128, b: V128) -> V128 =
        i64x2_mul(i64x2_extend_high_i32x4_u(a), i64x2_extend_high_i32x4_u(b));

    i16x8_extadd_pairwise_i8x16_s(a: V128) -> V128 =
        i16x8_add(i16x8_shr_s(i16x8_shl(a, 8), 8), i16x8_shr_s(a, 8));
    i16x8_extadd_pairwise_i8x16_u(a: V128) -> V128 =
        i16x8_add(i16x8_shr_u(i16x8_shl(a, 8), 8), i16x8_shr_u(a, 8));
    i32x4_extadd_pairwise_i16x8_s(a: V128) -> V128 =
        i32x4_add(i32x4_shr_s(i32x4_shl(a, 16), 16), i32x4_shr_s(a, 16));
    i32x4_extadd_pairwise_i16x8_u(a: V128) -> V128 =
        i32x4_add(i32x4_shr_u(i32x4_shl(a, 16), 16), i32x4_shr_u(a, 16));
    i32x4_dot_i16x8_s(a: V128, b: V128) -> V128 = vector_native::dot(a, b);
}

define! {
    i32x4_trunc_sat_f32x4_s(a: V128) -> V128 = convert::<_, 4, _, 4>(a, 0, i32_trunc_sat_f32_s);
    i32x4_trunc_sat_f64x2_s_zero(a: V128) -> V128 =
        convert::<_, 2, _, 4>(a, 0, i32_trunc_sat_f64_s);
    f32x4_convert_i32x4_s(a: V128) -> V128 = convert::<_, 4, _, 4>(a, 0, f32_convert_i32_s);
    f64x2_convert_low_i32x4_s(a: V128) -> V128 = convert::<_, 4, _, 2>(a, 0, f64_convert_i32_s);
    i32x4_trunc_sat_f32x4_u(a: V128) -> V128 = convert::<_, 4, _, 4>(a, 0, i32_trunc_sat_f32_u);
    i32x4_trunc_sat_f64x2_u_zero(a: V128) -> V128 =
        convert::<_, 2, _, 4>(a, 0, i32_trunc_sat_f64_u);
    f32x4_convert_i32x4_u(a: V128) -> V128 = convert::<_, 4, _, 4>(a, 0, f32_convert_i32_u);
    f64x2_convert_low_i32x4_u(a: V128) -> V128 = convert::<_, 4, _, 2>(a, 0, f64_convert_i32_u);
    f32x4_demote_f64x2_zero(a: V128) -> V128 = convert::<_, 2, _, 4>(a, 0, f32_demote_f64);
    f64x2_promote_low_f32x4(a: V128) -> V128 = convert::<_, 4, _, 2>(a, 0, f64_promote_f32);
}
