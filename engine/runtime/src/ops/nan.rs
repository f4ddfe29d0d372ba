//! The one NaN that a deterministic engine's arithmetic gives: positive and quiet, with no payload.

use breakeven_module::{Op, Operand};

use super::V128;
use super::v128::map;

/// The floats in the result of an opcode that may give any NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Floats {
    /// Whether they are `f64`s.
    pub is_double: bool,
    /// Whether they are the lanes of a `v128`.
    pub is_vector: bool,
}

impl Floats {
    /// What `op` gives, if the specification leaves the bits of its NaNs open.
    #[rustfmt::skip]
    pub fn of(op: Op) -> Option<Self> {
        use Op::*;
        let is_double = match op {
            F32Add | F32Sub | F32Mul | F32Div | F32Sqrt | F32Min | F32Max
            | F32Ceil | F32Floor | F32Trunc | F32Nearest | F32DemoteF64
            | F32x4Add | F32x4Sub | F32x4Mul | F32x4Div | F32x4Sqrt | F32x4Min | F32x4Max
            | F32x4Ceil | F32x4Floor | F32x4Trunc | F32x4Nearest | F32x4DemoteF64x2Zero
            | F32x4RelaxedMadd | F32x4RelaxedNmadd | F32x4RelaxedMin | F32x4RelaxedMax => false,
            F64Add | F64Sub | F64Mul | F64Div | F64Sqrt | F64Min | F64Max
            | F64Ceil | F64Floor | F64Trunc | F64Nearest | F64PromoteF32
            | F64x2Add | F64x2Sub | F64x2Mul | F64x2Div | F64x2Sqrt | F64x2Min | F64x2Max
            | F64x2Ceil | F64x2Floor | F64x2Trunc | F64x2Nearest | F64x2PromoteLowF32x4
            | F64x2RelaxedMadd | F64x2RelaxedNmadd | F64x2RelaxedMin | F64x2RelaxedMax => true,
            _ => return None,
        };
        Some(Self { is_double, is_vector: op.info().results == [Operand::V128] })
    }

    /// A vector with the canonical NaN in each lane.
    pub fn canonical_nans(self) -> u128 {
        if self.is_double {
            u128::from(F64_NAN) * (1 << 64 | 1)
        } else {
            u128::from(F32_NAN) * (u128::MAX / u128::from(u32::MAX))
        }
    }
}

const F32_NAN: u32 = 0x7fc0_0000;
const F64_NAN: u64 = 0x7ff8_0000_0000_0000;

// These choose between bits, because LLVM takes one NaN for as good as another.
define! {
    f32_canonicalize(a: u32) -> u32 = if f32::from_bits(a).is_nan() { F32_NAN } else { a };
    f64_canonicalize(a: u64) -> u64 = if f64::from_bits(a).is_nan() { F64_NAN } else { a };
    f32x4_canonicalize(a: V128) -> V128 = map::<u32, 4>(a, f32_canonicalize);
    f64x2_canonicalize(a: V128) -> V128 = map::<u64, 2>(a, f64_canonicalize);
}
