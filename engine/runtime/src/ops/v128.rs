//! The vector type, and the lane-wise combinators that LLVM turns into vector instructions.

#![allow(unsafe_code)]

use std::array::from_fn;
use std::fmt;
use std::mem::transmute_copy;

// Holding the host's vector type keeps a value in a vector register between operations.
#[cfg(target_arch = "x86_64")]
pub(super) type Native = std::arch::x86_64::__m128i;
#[cfg(target_arch = "aarch64")]
pub(super) type Native = std::arch::aarch64::uint8x16_t;

const _: () = assert!(
    cfg!(target_endian = "little"),
    "lanes are laid out little-endian"
);

/// A `v128` value.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct V128(pub(super) Native);

/// A number that can be one lane of a vector.
///
/// # Safety
///
/// The type must have no padding, and every bit pattern must be one of its values.
pub(super) unsafe trait Lane: Copy {
    const ZERO: Self;
    /// The integer of the same width, which a comparison yields.
    type Mask: Lane + From<i8>;
}

macro_rules! lanes {
    ($($ty:ty => $mask:ty),*) => {$(
        // SAFETY: primitive numbers have no padding and no invalid bit patterns.
        unsafe impl Lane for $ty {
            const ZERO: Self = 0 as _;
            type Mask = $mask;
        }
    )*};
}

lanes!(u8 => i8, i8 => i8, u16 => i16, i16 => i16, u32 => i32, i32 => i32, f32 => i32);
lanes!(u64 => i64, i64 => i64, f64 => i64);

impl V128 {
    /// The vector with no bit set.
    pub const ZERO: Self = Self::from_lanes([0u64; 2]);

    #[inline(always)]
    pub(super) const fn from_lanes<T: Lane, const N: usize>(lanes: [T; N]) -> Self {
        const { assert!(size_of::<[T; N]>() == 16) };
        // SAFETY: the sizes are equal, lanes have no padding, and any bits are a vector.
        unsafe { transmute_copy(&lanes) }
    }

    #[inline(always)]
    pub(super) fn lanes<T: Lane, const N: usize>(self) -> [T; N] {
        const { assert!(size_of::<[T; N]>() == 16) };
        // SAFETY: the sizes are equal, and any bits are a lane.
        unsafe { transmute_copy(&self) }
    }

    /// The vector that lies in memory as `bytes`.
    #[inline(always)]
    pub fn from_le_bytes(bytes: [u8; 16]) -> Self {
        Self::from_lanes(bytes)
    }

    /// The vector as it lies in memory.
    #[inline(always)]
    pub fn to_le_bytes(self) -> [u8; 16] {
        self.lanes()
    }

    /// The vector whose two slots are `low` and `high`.
    #[inline(always)]
    pub fn from_halves(low: u64, high: u64) -> Self {
        super::vector_native::opaque(Self::from_lanes([low, high]))
    }

    /// The vector's low and high slots.
    #[inline(always)]
    pub fn halves(self) -> [u64; 2] {
        super::vector_native::opaque(self).lanes()
    }

    /// The vector as a number, whose least significant part is the first lane.
    #[inline(always)]
    pub fn to_bits(self) -> u128 {
        u128::from_le_bytes(self.to_le_bytes())
    }
}

impl PartialEq for V128 {
    fn eq(&self, other: &Self) -> bool {
        self.to_bits() == other.to_bits()
    }
}

impl Eq for V128 {}

impl fmt::Debug for V128 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#034x}", self.to_bits())
    }
}

/// `f` of each lane.
#[inline(always)]
pub(super) fn map<T: Lane, const N: usize>(a: V128, f: impl Fn(T) -> T) -> V128 {
    zip::<T, N>(a, a, |a, _| f(a))
}

/// `f` of each pair of lanes.
#[inline(always)]
pub(super) fn zip<T: Lane, const N: usize>(a: V128, b: V128, f: impl Fn(T, T) -> T) -> V128 {
    let (a, b) = (a.lanes::<T, N>(), b.lanes::<T, N>());
    V128::from_lanes::<T, N>(from_fn(|i| f(a[i], b[i])))
}

/// All ones in each lane where `f` holds, and zero elsewhere.
#[inline(always)]
pub(super) fn compare<T: Lane, const N: usize>(a: V128, b: V128, f: impl Fn(T, T) -> bool) -> V128 {
    let (a, b) = (a.lanes::<T, N>(), b.lanes::<T, N>());
    V128::from_lanes::<T::Mask, N>(from_fn(|i| (-i8::from(f(a[i], b[i]))).into()))
}
