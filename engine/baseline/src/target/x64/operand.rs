//! Operands that may lie in memory, and conditions.

use std::ops::Not;

use super::{Addressing, Condition, Label, RBP, RSP, Reg, RegSet};
use crate::target::Packed;

/// An operand that is a register or lies in memory. It is one word, and nearly encoded already:
///
/// | Bits | Hold |
/// | --- | --- |
/// | 0 to 47 | the ModRM byte without its register field, any SIB byte, and the displacement |
/// | 48 to 50 | how many of those bytes are used |
/// | 51 | whether the displacement is a label's number |
/// | 52, 53 | the B and X bits of a prefix |
/// | 54 | whether it is [guarded](Addressing::guarded) |
/// | 56 to 63 | the base and the index; `rsp` stands for no index |
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rm(u64);

impl Rm {
    const IS_LABEL: u64 = 1 << 51;
    const IS_GUARDED: u64 = 1 << 54;

    #[inline(always)]
    const fn new(mode: u64, base: Reg, index: Option<(Reg, u8)>, disp: i32, disp_len: u64) -> Self {
        let (base, disp) = (base.0 as u64 & 15, disp as u32 as u64);
        let (address, len, index) = match index {
            Some((index, shift)) => {
                let index = index.0 as u64 & 15;
                (
                    disp << 16 | (shift as u64) << 14 | (index & 7) << 11 | (base & 7) << 8 | 4,
                    2,
                    index,
                )
            }
            None => (disp << 8 | base & 7, 1, RSP.0 as u64),
        };
        let extensions = (base & 8) << 49 | (index & 8) << 50;
        Self(address | mode << 6 | (len + disp_len) << 48 | extensions | base << 56 | index << 60)
    }

    #[inline(always)]
    const fn based(base: Reg, index: Option<(Reg, u8)>, disp: i32) -> Self {
        let mode = ((disp != 0) | (base.0 & 7 == 5)) as u64 + (disp != disp as i8 as i32) as u64;
        Self::new(mode, base, index, disp, mode * mode)
    }

    /// `[(index << shift) + disp]`.
    #[inline]
    pub(super) const fn scaled(index: Reg, shift: u8, disp: i32) -> Self {
        Self::new(0, RBP, Some((index, shift)), disp, 4)
    }

    /// What lies at a label.
    #[inline]
    pub(super) const fn label(label: Label) -> Self {
        Self(Self::new(0, RBP, None, label.number() as i32, 4).0 | Self::IS_LABEL)
    }

    #[inline(always)]
    const fn base(self) -> Reg {
        Reg((self.0 >> 56) as u8 & 15)
    }

    #[inline(always)]
    const fn index(self) -> Reg {
        Reg((self.0 >> 60) as u8 & 15)
    }

    const fn has_sib(self) -> bool {
        self.0 & 7 == 4
    }

    #[inline(always)]
    pub(super) fn is_label(self) -> bool {
        self.0 & Self::IS_LABEL != 0
    }

    #[inline(always)]
    pub(super) fn is_guarded(self) -> bool {
        self.0 & Self::IS_GUARDED != 0
    }

    #[inline(always)]
    pub(super) fn guarded_if(self, is_guarded: bool) -> Self {
        Self(self.0 & !Self::IS_GUARDED | (Self::IS_GUARDED * u64::from(is_guarded)))
    }

    /// The bytes from ModRM on, how many those are, and the R, X and B bits.
    #[inline(always)]
    pub(super) fn encode(self, reg: Reg) -> (u64, usize, u32) {
        let reg = u32::from(reg.0);
        (
            self.0 | u64::from((reg & 7) << 3),
            (self.0 >> 48) as usize & 7,
            (reg & 8) >> 1 | (self.0 >> 52) as u32 & 3,
        )
    }
}

impl Addressing for Rm {
    #[inline(always)]
    fn at(base: Reg, disp: i32) -> Self {
        Self::based(
            base,
            if base.0 & 7 == 4 {
                Some((RSP, 0))
            } else {
                None
            },
            disp,
        )
    }

    #[inline(always)]
    fn indexed(base: Reg, index: Reg, shift: u8, disp: i32) -> Self {
        Self::based(base, Some((index, shift)), disp)
    }

    fn plus(self, bytes: i32) -> Self {
        let index = if self.has_sib() {
            Some((self.index(), (self.0 >> 14) as u8 & 3))
        } else {
            None
        };
        Self::based(self.base(), index, self.disp() + bytes).guarded_if(self.is_guarded())
    }

    #[inline(always)]
    fn guarded(self) -> Self {
        self.guarded_if(true)
    }

    fn disp(self) -> i32 {
        (self.0 >> if self.has_sib() { 16 } else { 8 }) as i32
    }

    #[inline(always)]
    fn regs(self) -> RegSet {
        self.base().set() | self.index().set()
    }
}

impl Packed for Rm {
    #[inline(always)]
    fn pack(self) -> u64 {
        self.0
    }

    #[inline(always)]
    fn unpack(word: u64) -> Self {
        Self(word)
    }
}

impl From<Reg> for Rm {
    #[inline(always)]
    fn from(reg: Reg) -> Self {
        Self::new(3, reg, None, 0, 0)
    }
}

/// A condition on the flags, by its code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cond(pub(super) u8);

impl Condition for Cond {
    const EQ: Self = Self(4);
    const NE: Self = Self(5);
    const BELOW: Self = Self(2);
    const ABOVE_EQ: Self = Self(3);
    const ABOVE: Self = Self(7);
    const BELOW_EQ: Self = Self(6);
    const LESS: Self = Self(12);
    const GREATER_EQ: Self = Self(13);
    const GREATER: Self = Self(15);
    const LESS_EQ: Self = Self(14);
    const SIGN: Self = Self(8);
    const CARRY: Self = Self::BELOW;

    fn swapped(self) -> Self {
        match self {
            Self::BELOW | Self::ABOVE | Self::BELOW_EQ | Self::ABOVE_EQ => Self(self.0 ^ 5),
            Self::LESS | Self::GREATER | Self::LESS_EQ | Self::GREATER_EQ => Self(self.0 ^ 3),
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
        Self(word as u8)
    }
}

impl Cond {
    pub(super) const OVERFLOW: Self = Self(0);
    pub(super) const UNORDERED: Self = Self(10);
}

impl Not for Cond {
    type Output = Self;
    #[inline]
    fn not(self) -> Self {
        Self(self.0 ^ 1)
    }
}
