//! How a scalar lies in an untagged 8-byte slot.

/// A scalar that fits one slot. A 32-bit value is written zero-extended, and the upper half is
/// ignored when it is read.
pub trait SlotValue: Copy {
    /// Reads the value in `slot`.
    fn from_slot(slot: u64) -> Self;
    /// The slot that holds this value.
    fn into_slot(self) -> u64;
}

macro_rules! slots {
    ($($ty:ty: $from:expr, $into:expr;)*) => {$(
        impl SlotValue for $ty {
            #[inline(always)]
            fn from_slot(slot: u64) -> Self {
                $from(slot)
            }

            #[inline(always)]
            fn into_slot(self) -> u64 {
                $into(self)
            }
        }
    )*};
}

slots! {
    bool: |slot| slot as u32 != 0, u64::from;
    u32: |slot| slot as u32, u64::from;
    i32: |slot| slot as i32, |value| u64::from(value as u32);
    u64: |slot| slot, |value| value;
    i64: u64::cast_signed, i64::cast_unsigned;
    f32: |slot| f32::from_bits(slot as u32), |value: f32| u64::from(value.to_bits());
    f64: f64::from_bits, f64::to_bits;
}
