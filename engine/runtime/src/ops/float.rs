//! Floating-point arithmetic and comparisons.

/// `$a.$round()`, but quieting a signalling NaN, which a C library may return unchanged.
macro_rules! rounded {
    ($a:ident.$round:ident()) => {
        if $a.is_nan() { $a + $a } else { $a.$round() }
    };
}

/// The operand that is `$beats` the other, or a NaN if either is one. Equal operands can differ
/// only in the sign of zero, which `$merge` of their bits settles.
macro_rules! extremum {
    ($ty:ty, $a:ident $beats:tt $b:ident, $merge:tt) => {
        if $a == $b {
            <$ty>::from_bits($a.to_bits() $merge $b.to_bits())
        } else if $a.is_nan() || $b.is_nan() {
            $a + $b
        } else if $a $beats $b {
            $a
        } else {
            $b
        }
    };
}

define! {
    f32_eq(a: f32, b: f32) -> bool = a == b;
    f32_ne(a: f32, b: f32) -> bool = a != b;
    f32_lt(a: f32, b: f32) -> bool = a < b;
    f32_gt(a: f32, b: f32) -> bool = a > b;
    f32_le(a: f32, b: f32) -> bool = a <= b;
    f32_ge(a: f32, b: f32) -> bool = a >= b;
    f32_abs(a: f32) -> f32 = a.abs();
    f32_neg(a: f32) -> f32 = -a;
    f32_ceil(a: f32) -> f32 = rounded!(a.ceil());
    f32_floor(a: f32) -> f32 = rounded!(a.floor());
    f32_trunc(a: f32) -> f32 = rounded!(a.trunc());
    f32_nearest(a: f32) -> f32 = rounded!(a.round_ties_even());
    f32_sqrt(a: f32) -> f32 = a.sqrt();
    f32_add(a: f32, b: f32) -> f32 = a + b;
    f32_sub(a: f32, b: f32) -> f32 = a - b;
    f32_mul(a: f32, b: f32) -> f32 = a * b;
    f32_div(a: f32, b: f32) -> f32 = a / b;
    f32_min(a: f32, b: f32) -> f32 = extremum!(f32, a < b, |);
    f32_max(a: f32, b: f32) -> f32 = extremum!(f32, a > b, &);
    f32_copysign(a: f32, b: f32) -> f32 = a.copysign(b);
}

define! {
    f64_eq(a: f64, b: f64) -> bool = a == b;
    f64_ne(a: f64, b: f64) -> bool = a != b;
    f64_lt(a: f64, b: f64) -> bool = a < b;
    f64_gt(a: f64, b: f64) -> bool = a > b;
    f64_le(a: f64, b: f64) -> bool = a <= b;
    f64_ge(a: f64, b: f64) -> bool = a >= b;
    f64_abs(a: f64) -> f64 = a.abs();
    f64_neg(a: f64) -> f64 = -a;
    f64_ceil(a: f64) -> f64 = rounded!(a.ceil());
    f64_floor(a: f64) -> f64 = rounded!(a.floor());
    f64_trunc(a: f64) -> f64 = rounded!(a.trunc());
    f64_nearest(a: f64) -> f64 = rounded!(a.round_ties_even());
    f64_sqrt(a: f64) -> f64 = a.sqrt();
    f64_add(a: f64, b: f64) -> f64 = a + b;
    f64_sub(a: f64, b: f64) -> f64 = a - b;
    f64_mul(a: f64, b: f64) -> f64 = a * b;
    f64_div(a: f64, b: f64) -> f64 = a / b;
    f64_min(a: f64, b: f64) -> f64 = extremum!(f64, a < b, |);
    f64_max(a: f64, b: f64) -> f64 = extremum!(f64, a > b, &);
    f64_copysign(a: f64, b: f64) -> f64 = a.copysign(b);
}
