//! Integer arithmetic, bit operations and comparisons.

use crate::Trap;

/// `divisor`, unless it is zero.
#[inline(always)]
fn nonzero<T: Default + PartialEq>(divisor: T) -> Result<T, Trap> {
    if divisor == T::default() {
        return Err(Trap::IntegerDivisionByZero);
    }
    Ok(divisor)
}

#[inline(always)]
fn join(low: u64, high: u64) -> u128 {
    u128::from(high) << 64 | u128::from(low)
}

#[inline(always)]
fn split(wide: u128) -> (u64, u64) {
    (wide as u64, (wide >> 64) as u64)
}

define! {
    i32_eqz(a: u32) -> bool = a == 0;
    i32_eq(a: u32, b: u32) -> bool = a == b;
    i32_ne(a: u32, b: u32) -> bool = a != b;
    i32_lt_s(a: i32, b: i32) -> bool = a < b;
    i32_lt_u(a: u32, b: u32) -> bool = a < b;
    i32_gt_s(a: i32, b: i32) -> bool = a > b;
    i32_gt_u(a: u32, b: u32) -> bool = a > b;
    i32_le_s(a: i32, b: i32) -> bool = a <= b;
    i32_le_u(a: u32, b: u32) -> bool = a <= b;
    i32_ge_s(a: i32, b: i32) -> bool = a >= b;
    i32_ge_u(a: u32, b: u32) -> bool = a >= b;
    i32_clz(a: u32) -> u32 = a.leading_zeros();
    i32_ctz(a: u32) -> u32 = a.trailing_zeros();
    i32_popcnt(a: u32) -> u32 = a.count_ones();
    i32_add(a: u32, b: u32) -> u32 = a.wrapping_add(b);
    i32_sub(a: u32, b: u32) -> u32 = a.wrapping_sub(b);
    i32_mul(a: u32, b: u32) -> u32 = a.wrapping_mul(b);
    i32_div_s(a: i32, b: i32) -> Result<i32, Trap> =
        a.checked_div(nonzero(b)?).ok_or(Trap::IntegerOverflow);
    i32_div_u(a: u32, b: u32) -> Result<u32, Trap> = Ok(a / nonzero(b)?);
    i32_rem_s(a: i32, b: i32) -> Result<i32, Trap> = Ok(a.wrapping_rem(nonzero(b)?));
    i32_rem_u(a: u32, b: u32) -> Result<u32, Trap> = Ok(a % nonzero(b)?);
    i32_and(a: u32, b: u32) -> u32 = a & b;
    i32_or(a: u32, b: u32) -> u32 = a | b;
    i32_xor(a: u32, b: u32) -> u32 = a ^ b;
    i32_shl(a: u32, b: u32) -> u32 = a.wrapping_shl(b);
    i32_shr_s(a: i32, b: u32) -> i32 = a.wrapping_shr(b);
    i32_shr_u(a: u32, b: u32) -> u32 = a.wrapping_shr(b);
    i32_rotl(a: u32, b: u32) -> u32 = a.rotate_left(b);
    i32_rotr(a: u32, b: u32) -> u32 = a.rotate_right(b);
    i32_extend8_s(a: i32) -> i32 = (a as i8).into();
    i32_extend16_s(a: i32) -> i32 = (a as i16).into();
}

define! {
    i64_eqz(a: u64) -> bool = a == 0;
    i64_eq(a: u64, b: u64) -> bool = a == b;
    i64_ne(a: u64, b: u64) -> bool = a != b;
    i64_lt_s(a: i64, b: i64) -> bool = a < b;
    i64_lt_u(a: u64, b: u64) -> bool = a < b;
    i64_gt_s(a: i64, b: i64) -> bool = a > b;
    i64_gt_u(a: u64, b: u64) -> bool = a > b;
    i64_le_s(a: i64, b: i64) -> bool = a <= b;
    i64_le_u(a: u64, b: u64) -> bool = a <= b;
    i64_ge_s(a: i64, b: i64) -> bool = a >= b;
    i64_ge_u(a: u64, b: u64) -> bool = a >= b;
    i64_clz(a: u64) -> u64 = a.leading_zeros().into();
    i64_ctz(a: u64) -> u64 = a.trailing_zeros().into();
    i64_popcnt(a: u64) -> u64 = a.count_ones().into();
    i64_add(a: u64, b: u64) -> u64 = a.wrapping_add(b);
    i64_sub(a: u64, b: u64) -> u64 = a.wrapping_sub(b);
    i64_mul(a: u64, b: u64) -> u64 = a.wrapping_mul(b);
    i64_div_s(a: i64, b: i64) -> Result<i64, Trap> =
        a.checked_div(nonzero(b)?).ok_or(Trap::IntegerOverflow);
    i64_div_u(a: u64, b: u64) -> Result<u64, Trap> = Ok(a / nonzero(b)?);
    i64_rem_s(a: i64, b: i64) -> Result<i64, Trap> = Ok(a.wrapping_rem(nonzero(b)?));
    i64_rem_u(a: u64, b: u64) -> Result<u64, Trap> = Ok(a % nonzero(b)?);
    i64_and(a: u64, b: u64) -> u64 = a & b;
    i64_or(a: u64, b: u64) -> u64 = a | b;
    i64_xor(a: u64, b: u64) -> u64 = a ^ b;
    i64_shl(a: u64, b: u64) -> u64 = a.wrapping_shl(b as u32);
    i64_shr_s(a: i64, b: u64) -> i64 = a.wrapping_shr(b as u32);
    i64_shr_u(a: u64, b: u64) -> u64 = a.wrapping_shr(b as u32);
    i64_rotl(a: u64, b: u64) -> u64 = a.rotate_left(b as u32);
    i64_rotr(a: u64, b: u64) -> u64 = a.rotate_right(b as u32);
    i64_extend8_s(a: i64) -> i64 = (a as i8).into();
    i64_extend16_s(a: i64) -> i64 = (a as i16).into();
    i64_extend32_s(a: i64) -> i64 = (a as i32).into();
}

// Wide arithmetic takes and returns a 128-bit number as its low half, then its high half.
define! {
    i64_add128(a_low: u64, a_high: u64, b_low: u64, b_high: u64) -> (u64, u64) =
        split(join(a_low, a_high).wrapping_add(join(b_low, b_high)));
    i64_sub128(a_low: u64, a_high: u64, b_low: u64, b_high: u64) -> (u64, u64) =
        split(join(a_low, a_high).wrapping_sub(join(b_low, b_high)));
    i64_mul_wide_s(a: i64, b: i64) -> (u64, u64) = split((i128::from(a) * i128::from(b)) as u128);
    i64_mul_wide_u(a: u64, b: u64) -> (u64, u64) = split(u128::from(a) * u128::from(b));
}
