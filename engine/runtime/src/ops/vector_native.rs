//! The vector operations for which LLVM does not find the host's instruction by itself.
//!
//! Each has a portable definition. On x86-64 the faster one needs only SSE2, which every such
//! processor has, or else asks the processor first.

#![allow(unsafe_code)]

#[cfg(not(target_arch = "x86_64"))]
pub(super) use portable::*;
#[cfg(target_arch = "x86_64")]
pub(super) use x86_64::*;

#[cfg_attr(target_arch = "x86_64", allow(dead_code))]
pub(super) mod portable {
    use std::array::from_fn;

    use crate::ops::v128::{Lane, V128};

    #[inline(always)]
    pub fn opaque(a: V128) -> V128 {
        a
    }

    #[inline]
    pub fn swizzle(a: V128, indices: V128) -> V128 {
        let lanes = a.to_le_bytes();
        let pick = |index: u8| lanes.get(usize::from(index)).copied().unwrap_or(0);
        V128::from_le_bytes(indices.to_le_bytes().map(pick))
    }

    #[inline(always)]
    pub fn sign_bits<T: Lane + PartialOrd, const N: usize>(a: V128) -> u32 {
        let lanes = a.lanes::<T, N>();
        (0..N).map(|i| u32::from(lanes[i] < T::ZERO) << i).sum()
    }

    #[inline(always)]
    pub fn dot(a: V128, b: V128) -> V128 {
        let (a, b) = (a.lanes::<i16, 8>(), b.lanes::<i16, 8>());
        let product = |i: usize| i32::from(a[i]) * i32::from(b[i]);
        V128::from_lanes::<i32, 4>(from_fn(|i| product(2 * i).wrapping_add(product(2 * i + 1))))
    }

    macro_rules! narrow {
        ($($name:ident: [$from:ty; $n:literal] => $to:ty;)*) => {$(
            #[inline(always)]
            pub fn $name(a: V128, b: V128) -> V128 {
                let lanes = [a.lanes::<$from, $n>(), b.lanes()];
                let saturate = |lane: $from| lane.clamp(<$to>::MIN.into(), <$to>::MAX.into()) as $to;
                V128::from_lanes::<$to, { 2 * $n }>(from_fn(|i| saturate(lanes[i / $n][i % $n])))
            }
        )*};
    }

    narrow! {
        narrow_to_i8: [i16; 8] => i8;
        narrow_to_u8: [i16; 8] => u8;
        narrow_to_i16: [i32; 4] => i16;
        narrow_to_u16: [i32; 4] => u16;
    }
}

#[cfg(target_arch = "x86_64")]
mod x86_64 {
    use std::arch::asm;
    use std::arch::x86_64::*;

    use crate::ops::v128::{Lane, V128};
    use crate::ops::*;

    /// Hides where a vector came from, or goes to. When LLVM sees two 64-bit halves there, it
    /// computes the lanes one by one in general registers.
    #[inline(always)]
    pub fn opaque(mut a: V128) -> V128 {
        // SAFETY: there is no instruction.
        unsafe {
            asm!("/* {} */", inout(xmm_reg) a.0, options(pure, nomem, nostack, preserves_flags))
        };
        a
    }

    #[inline(always)]
    pub fn swizzle(mut a: V128, indices: V128) -> V128 {
        if !is_x86_feature_detected!("ssse3") {
            return swizzle_by_bytes(a.0, indices.0);
        }
        // `pshufb` gives zero for an index whose top bit is set.
        let indices = i8x16_add_sat_u(indices, i8x16_splat(0x70));
        // SAFETY: the processor has SSSE3. The intrinsic could not be inlined here.
        unsafe {
            asm!("pshufb {}, {}", inout(xmm_reg) a.0, in(xmm_reg) indices.0, options(nomem, nostack));
        }
        a
    }

    /// Takes its arguments in registers, so that no caller needs a stack frame for it.
    #[cold]
    #[inline(never)]
    #[allow(improper_ctypes_definitions)]
    extern "C" fn swizzle_by_bytes(a: __m128i, indices: __m128i) -> V128 {
        super::portable::swizzle(V128(a), V128(indices))
    }

    #[inline(always)]
    pub fn sign_bits<T: Lane, const N: usize>(a: V128) -> u32 {
        // SAFETY: SSE2 is part of x86-64.
        unsafe {
            match size_of::<T>() {
                1 => _mm_movemask_epi8(a.0),
                2 => _mm_movemask_epi8(_mm_packs_epi16(a.0, V128::ZERO.0)),
                4 => _mm_movemask_ps(_mm_castsi128_ps(a.0)),
                _ => _mm_movemask_pd(_mm_castsi128_pd(a.0)),
            }
        }
        .cast_unsigned()
    }

    macro_rules! sse2 {
        ($($name:ident = $intrinsic:ident;)*) => {$(
            #[inline(always)]
            pub fn $name(a: V128, b: V128) -> V128 {
                // SAFETY: SSE2 is part of x86-64.
                V128(unsafe { $intrinsic(a.0, b.0) })
            }
        )*};
    }

    sse2! {
        dot = _mm_madd_epi16;
        narrow_to_i8 = _mm_packs_epi16;
        narrow_to_u8 = _mm_packus_epi16;
        narrow_to_i16 = _mm_packs_epi32;
    }

    /// SSE2 saturates only to the signed range, so this shifts the lanes into it and back.
    #[inline(always)]
    pub fn narrow_to_u16(a: V128, b: V128) -> V128 {
        let shift = |v| i32x4_sub(v128_andnot(v, i32x4_shr_s(v, 31)), i32x4_splat(0x8000));
        v128_xor(narrow_to_i16(shift(a), shift(b)), i16x8_splat(0x8000))
    }
}
