//! Places in memory, and conditions.

use std::ops::Not;

use super::{Addressing, Condition, Label, Reg, RegSet, op};
use crate::target::Packed;

/// A place in memory, whether or not an instruction can name it. It is one word:
///
/// | Bits | Hold |
/// | --- | --- |
/// | 0 to 31 | the displacement, or a label's number |
/// | 32 to 36 | the base |
/// | 40 to 44 | the index, or [`Reg::NONE`] |
/// | 48, 49 | the index's shift |
/// | 50 | whether it is a label |
/// | 51 | whether it is [guarded](Addressing::guarded) |
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address(u64);

impl Address {
    const IS_LABEL: u64 = 1 << 50;
    const IS_GUARDED: u64 = 1 << 51;

    /// What lies at a label.
    pub(super) fn label(label: Label) -> Self {
        Self(Self::at(Reg::NONE, label.number() as i32).0 | Self::IS_LABEL)
    }

    #[inline(always)]
    pub(super) fn as_label(self) -> Option<Label> {
        (self.0 & Self::IS_LABEL != 0).then_some(Label::numbered(self.0 as u32))
    }

    #[inline(always)]
    pub(super) fn base(self) -> Reg {
        Reg((self.0 >> 32) as u8 & 31)
    }

    #[inline(always)]
    pub(super) fn index(self) -> Option<Reg> {
        Some(Reg((self.0 >> 40) as u8 & 31)).filter(|&index| index != Reg::NONE)
    }

    #[inline(always)]
    pub(super) fn shift(self) -> u32 {
        (self.0 >> 48) as u32 & 3
    }

    #[inline(always)]
    pub(super) fn is_guarded(self) -> bool {
        self.0 & Self::IS_GUARDED != 0
    }

    /// Whether it is a base and a displacement, and no more.
    #[inline(always)]
    pub(super) fn is_plain(self) -> bool {
        self.0 >> 40 == Reg::NONE.0.into()
    }

    #[inline(always)]
    pub(super) fn with_disp(self, disp: i32) -> Self {
        Self(self.0 >> 32 << 32 | u64::from(disp as u32))
    }
}

impl Addressing for Address {
    #[inline(always)]
    fn at(base: Reg, disp: i32) -> Self {
        Self::indexed(base, Reg::NONE, 0, disp)
    }

    #[inline(always)]
    fn indexed(base: Reg, index: Reg, shift: u8, disp: i32) -> Self {
        Self(u64::from(base.0) << 32 | u64::from(index.0) << 40 | u64::from(shift) << 48)
            .with_disp(disp)
    }

    #[inline]
    fn plus(self, bytes: i32) -> Self {
        self.with_disp(self.disp() + bytes)
    }

    #[inline(always)]
    fn guarded(self) -> Self {
        Self(self.0 | Self::IS_GUARDED)
    }

    #[inline(always)]
    fn disp(self) -> i32 {
        self.0 as i32
    }

    #[inline(always)]
    fn regs(self) -> RegSet {
        self.base().set() | self.index().unwrap_or(Reg::NONE).set()
    }
}

impl Packed for Address {
    #[inline(always)]
    fn pack(self) -> u64 {
        self.0
    }

    #[inline(always)]
    fn unpack(word: u64) -> Self {
        Self(word)
    }
}

/// A condition, as the branch that is taken when it holds: a `b.cond`, `cbz`, `cbnz`, `tbz` or `tbnz`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cond(pub(super) u32);

/// What a condition looks at.
#[derive(Clone, Copy)]
pub enum Test {
    /// The flags, by the condition's code.
    Flags(u32),
    /// A register, of 64 bits or 32.
    Whole(Reg, bool),
    /// One bit of a register.
    Bit(Reg, u32),
}

impl Cond {
    pub(super) const OVERFLOW: Self = Self::flags(6);
    /// It tells `cbnz` from `cbz`, and `tbnz` from `tbz`.
    const IS_SET: u32 = 1 << 24;

    const fn flags(code: u32) -> Self {
        Self(op::B_COND.0 | code)
    }

    #[inline(always)]
    pub(super) fn nonzero(wide: bool, reg: Reg) -> Self {
        Self(op::CBNZ.wide(wide).0 | u32::from(reg.0))
    }

    pub(super) fn bit_set(reg: Reg, bit: u32) -> Self {
        Self(op::TBNZ.wide(bit >= 32).with(bit % 32, 19).0 | u32::from(reg.0))
    }

    #[inline(always)]
    pub(super) fn test(self) -> Test {
        let (reg, top) = (Reg(self.0 as u8 & 31), self.0 >> 31);
        if self.0 & 1 << 30 != 0 {
            Test::Flags(self.0 & 15)
        } else if self.0 & 1 << 25 == 0 {
            Test::Whole(reg, top == 1)
        } else {
            Test::Bit(reg, top << 5 | self.0 >> 19 & 31)
        }
    }

    /// The code that stands for a test of a register, once that has set the flags.
    #[inline]
    pub(super) fn code_after_test(self) -> u32 {
        u32::from(self.0 & Self::IS_SET != 0)
    }
}

impl Condition for Cond {
    const EQ: Self = Self::flags(0);
    const NE: Self = Self::flags(1);
    const ABOVE_EQ: Self = Self::flags(2);
    const BELOW: Self = Self::flags(3);
    const SIGN: Self = Self::flags(4);
    const ABOVE: Self = Self::flags(8);
    const BELOW_EQ: Self = Self::flags(9);
    const GREATER_EQ: Self = Self::flags(10);
    const LESS: Self = Self::flags(11);
    const GREATER: Self = Self::flags(12);
    const LESS_EQ: Self = Self::flags(13);
    const CARRY: Self = Self::ABOVE_EQ;

    fn swapped(self) -> Self {
        match self.0 & 15 {
            2 | 3 | 8 | 9 => Self(self.0 ^ 11),
            10..=13 => Self(self.0 ^ 7),
            _ => self,
        }
    }
}

impl Packed for Cond {
    #[inline(always)]
    fn pack(self) -> u64 {
        self.0.into()
    }

    #[inline(always)]
    fn unpack(word: u64) -> Self {
        Self(word as u32)
    }
}

impl Not for Cond {
    type Output = Self;
    #[inline]
    fn not(self) -> Self {
        match self.test() {
            Test::Flags(_) => Self(self.0 ^ 1),
            _ => Self(self.0 ^ Self::IS_SET),
        }
    }
}
