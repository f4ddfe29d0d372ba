//! What a load makes of the bytes that it reads, and which bytes a store writes.

use super::*;

/// A vector that starts with `bytes` and is otherwise zero.
#[inline(always)]
fn zero_padded(bytes: [u8; 8]) -> V128 {
    V128::from_halves(u64::from_le_bytes(bytes), 0)
}

define! {
    i32_load(bytes: [u8; 4]) -> u32 = u32::from_le_bytes(bytes);
    i64_load(bytes: [u8; 8]) -> u64 = u64::from_le_bytes(bytes);
    f32_load(bytes: [u8; 4]) -> f32 = f32::from_le_bytes(bytes);
    f64_load(bytes: [u8; 8]) -> f64 = f64::from_le_bytes(bytes);
    i32_load8_s(bytes: [u8; 1]) -> i32 = i8::from_le_bytes(bytes).into();
    i32_load8_u(bytes: [u8; 1]) -> u32 = u8::from_le_bytes(bytes).into();
    i32_load16_s(bytes: [u8; 2]) -> i32 = i16::from_le_bytes(bytes).into();
    i32_load16_u(bytes: [u8; 2]) -> u32 = u16::from_le_bytes(bytes).into();
    i64_load8_s(bytes: [u8; 1]) -> i64 = i8::from_le_bytes(bytes).into();
    i64_load8_u(bytes: [u8; 1]) -> u64 = u8::from_le_bytes(bytes).into();
    i64_load16_s(bytes: [u8; 2]) -> i64 = i16::from_le_bytes(bytes).into();
    i64_load16_u(bytes: [u8; 2]) -> u64 = u16::from_le_bytes(bytes).into();
    i64_load32_s(bytes: [u8; 4]) -> i64 = i32::from_le_bytes(bytes).into();
    i64_load32_u(bytes: [u8; 4]) -> u64 = u32::from_le_bytes(bytes).into();

    i32_store(a: u32) -> [u8; 4] = a.to_le_bytes();
    i64_store(a: u64) -> [u8; 8] = a.to_le_bytes();
    f32_store(a: f32) -> [u8; 4] = a.to_le_bytes();
    f64_store(a: f64) -> [u8; 8] = a.to_le_bytes();
    i32_store8(a: u32) -> [u8; 1] = (a as u8).to_le_bytes();
    i32_store16(a: u32) -> [u8; 2] = (a as u16).to_le_bytes();
    i64_store8(a: u64) -> [u8; 1] = (a as u8).to_le_bytes();
    i64_store16(a: u64) -> [u8; 2] = (a as u16).to_le_bytes();
    i64_store32(a: u64) -> [u8; 4] = (a as u32).to_le_bytes();
}

define! {
    v128_load(bytes: [u8; 16]) -> V128 = V128::from_le_bytes(bytes);
    v128_load8x8_s(bytes: [u8; 8]) -> V128 = i16x8_extend_low_i8x16_s(zero_padded(bytes));
    v128_load8x8_u(bytes: [u8; 8]) -> V128 = i16x8_extend_low_i8x16_u(zero_padded(bytes));
    v128_load16x4_s(bytes: [u8; 8]) -> V128 = i32x4_extend_low_i16x8_s(zero_padded(bytes));
    v128_load16x4_u(bytes: [u8; 8]) -> V128 = i32x4_extend_low_i16x8_u(zero_padded(bytes));
    v128_load32x2_s(bytes: [u8; 8]) -> V128 = i64x2_extend_low_i32x4_s(zero_padded(bytes));
    v128_load32x2_u(bytes: [u8; 8]) -> V128 = i64x2_extend_low_i32x4_u(zero_padded(bytes));
    v128_load8_splat(bytes: [u8; 1]) -> V128 = i8x16_splat(i32_load8_u(bytes));
    v128_load16_splat(bytes: [u8; 2]) -> V128 = i16x8_splat(i32_load16_u(bytes));
    v128_load32_splat(bytes: [u8; 4]) -> V128 = i32x4_splat(i32_load(bytes));
    v128_load64_splat(bytes: [u8; 8]) -> V128 = i64x2_splat(i64_load(bytes));
    v128_load32_zero(bytes: [u8; 4]) -> V128 = V128::from_halves(i64_load32_u(bytes), 0);
    v128_load64_zero(bytes: [u8; 8]) -> V128 = zero_padded(bytes);
    v128_load8_lane(bytes: [u8; 1], a: V128, lane: u8) -> V128 =
        i8x16_replace_lane(a, i32_load8_u(bytes), lane);
    v128_load16_lane(bytes: [u8; 2], a: V128, lane: u8) -> V128 =
        i16x8_replace_lane(a, i32_load16_u(bytes), lane);
    v128_load32_lane(bytes: [u8; 4], a: V128, lane: u8) -> V128 =
        i32x4_replace_lane(a, i32_load(bytes), lane);
    v128_load64_lane(bytes: [u8; 8], a: V128, lane: u8) -> V128 =
        i64x2_replace_lane(a, i64_load(bytes), lane);

    v128_store(a: V128) -> [u8; 16] = a.to_le_bytes();
    v128_store8_lane(a: V128, lane: u8) -> [u8; 1] = i32_store8(i8x16_extract_lane_u(a, lane));
    v128_store16_lane(a: V128, lane: u8) -> [u8; 2] = i32_store16(i16x8_extract_lane_u(a, lane));
    v128_store32_lane(a: V128, lane: u8) -> [u8; 4] = i32_store(i32x4_extract_lane(a, lane));
    v128_store64_lane(a: V128, lane: u8) -> [u8; 8] = i64_store(i64x2_extract_lane(a, lane));
}
