use super::vector_native::{self as native, portable};
use super::*;
use crate::Trap;

/// Vectors whose bytes are mostly the ones at which lanes saturate or change sign.
fn edge_vectors() -> impl Iterator<Item = V128> {
    let mut state = 0x9e37_79b9_7f4a_7c15_u64;
    let mut byte = move || {
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        [0, 0, 0xff, 0xff, 0x7f, 0x80, 15, (state >> 40) as u8][(state >> 61) as usize]
    };
    (0..60).map(move |_| V128::from_le_bytes(std::array::from_fn(|_| byte())))
}

#[test]
fn host_instructions_agree_with_the_portable_definitions() {
    for a in edge_vectors() {
        assert_eq!(i8x16_bitmask(a), portable::sign_bits::<i8, 16>(a));
        assert_eq!(i16x8_bitmask(a), portable::sign_bits::<i16, 8>(a));
        assert_eq!(i32x4_bitmask(a), portable::sign_bits::<i32, 4>(a));
        assert_eq!(i64x2_bitmask(a), portable::sign_bits::<i64, 2>(a));
        for b in edge_vectors() {
            assert_eq!(native::swizzle(a, b), portable::swizzle(a, b));
            assert_eq!(native::dot(a, b), portable::dot(a, b));
            assert_eq!(native::narrow_to_i8(a, b), portable::narrow_to_i8(a, b));
            assert_eq!(native::narrow_to_u8(a, b), portable::narrow_to_u8(a, b));
            assert_eq!(native::narrow_to_i16(a, b), portable::narrow_to_i16(a, b));
            assert_eq!(native::narrow_to_u16(a, b), portable::narrow_to_u16(a, b));
        }
    }
}

#[test]
fn extrema_order_zeros_and_propagate_nans() {
    for (a, b) in [(0.0, -0.0), (-0.0, 0.0)] {
        assert!(f32_min(a, b).is_sign_negative() && f32_max(a, b).is_sign_positive());
        let (a, b) = (f32x4_splat(a), f32x4_splat(b));
        assert_eq!(f32x4_min(a, b), f32x4_splat(-0.0));
        assert_eq!(f32x4_max(a, b), f32x4_splat(0.0));
    }
    assert!(f64_min(1.0, f64::NAN).is_nan() && f64_max(f64::NAN, 1.0).is_nan());
}

#[test]
fn truncation_traps_just_outside_its_domain() {
    assert_eq!(i32_trunc_f64_s(-2_147_483_648.9), Ok(i32::MIN));
    assert_eq!(
        i32_trunc_f64_s(-2_147_483_649.0),
        Err(Trap::IntegerOverflow)
    );
    assert_eq!(i64_trunc_f32_s(i64::MIN as f32), Ok(i64::MIN));
    assert_eq!(i64_trunc_f64_u(u64::MAX as f64), Err(Trap::IntegerOverflow));
    assert_eq!(i32_trunc_f32_u(f32::NAN), Err(Trap::BadConversionToInteger));
}

#[test]
fn relaxed_multiply_add_rounds_its_product() {
    let (max, two) = (f32x4_splat(f32::MAX), f32x4_splat(2.0));
    let sum = f32x4_relaxed_madd(max, two, f32x4_neg(max));
    assert_eq!(sum, f32x4_splat(f32::INFINITY));
}

#[test]
fn relaxed_dot_product_is_signed_and_saturates() {
    let dot = |a, b| i16x8_relaxed_dot_i8x16_i7x16_s(i8x16_splat(a), i8x16_splat(b));
    assert_eq!(dot(0x80, 0x81), i16x8_splat(32_512));
    assert_eq!(dot(0x80, 0x80), i16x8_splat(32_767));
}
