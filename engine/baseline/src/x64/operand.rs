//! Registers, sets of them, memory operands and conditions.

use std::ops::{BitAnd, BitOr, BitOrAssign, Not, Sub, SubAssign};

use super::Label;

/// A register: 0 to 15 are the general ones, and 16 to 31 the vector ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reg(pub u8);

pub const RAX: Reg = Reg(0);
pub const RCX: Reg = Reg(1);
pub const RDX: Reg = Reg(2);

pub const RSP: Reg = Reg(4);
pub const RBP: Reg = Reg(5);
pub const RSI: Reg = Reg(6);
pub const RDI: Reg = Reg(7);
pub const R8: Reg = Reg(8);
pub const R9: Reg = Reg(9);
pub const R10: Reg = Reg(10);
pub const R11: Reg = Reg(11);
pub const R15: Reg = Reg(15);
pub const XMM0: Reg = Reg(16);
pub const XMM15: Reg = Reg(31);

impl Reg {
    /// Its place in an array with an entry for each register.
    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize & 31
    }

    #[inline]
    pub const fn is_vector(self) -> bool {
        self.0 >= 16
    }

    /// The set of just this register.
    #[inline]
    pub const fn set(self) -> RegSet {
        RegSet(1 << self.index())
    }
}

/// A set of registers. Iteration takes the lowest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegSet(pub u32);

impl RegSet {
    pub const EMPTY: Self = Self(0);
    pub const GENERAL: Self = Self(0xffff);
    pub const VECTOR: Self = Self(0xffff_0000);
    /// Those that a callee preserves: `rbx`, and `r12` to `r14`.
    pub const PRESERVED: Self = Self(0x7008);

    #[inline]
    pub const fn has(self, reg: Reg) -> bool {
        self.0 & reg.set().0 != 0
    }

    /// Itself if `is_kept`, and otherwise none, without a branch.
    #[inline]
    pub const fn when(self, is_kept: bool) -> Self {
        Self(self.0 & (is_kept as u32).wrapping_neg())
    }

    #[inline]
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub const fn len(self) -> u32 {
        self.0.count_ones()
    }

    #[inline]
    pub fn first(self) -> Option<Reg> {
        (!self.is_empty()).then(|| Reg(self.0.trailing_zeros() as u8))
    }

    /// Its members in `preferred`, if it has any; otherwise all of it.
    #[inline]
    pub fn prefer(self, preferred: Self) -> Self {
        std::hint::select_unpredictable((self & preferred).is_empty(), self, self & preferred)
    }

    #[inline]
    pub fn iter(mut self) -> impl Iterator<Item = Reg> {
        std::iter::from_fn(move || {
            let first = self.first()?;
            self.0 &= self.0 - 1;
            Some(first)
        })
    }
}

impl BitOr for RegSet {
    type Output = Self;
    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for RegSet {
    type Output = Self;
    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Not for RegSet {
    type Output = Self;
    #[inline]
    fn not(self) -> Self {
        Self(!self.0)
    }
}

impl Sub for RegSet {
    type Output = Self;
    #[inline]
    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl BitOrAssign for RegSet {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl SubAssign for RegSet {
    #[inline]
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

/// An operand that is a register or lies in memory. It is one word, and nearly encoded already:
///
/// | Bits | Hold |
/// | --- | --- |
/// | 0 to 47 | the ModRM byte without its register field, any SIB byte, and the displacement |
/// | 48 to 50 | how many of those bytes are used |
/// | 51 | whether the displacement is a label's number |
/// | 52, 53 | the B and X bits of a prefix |
/// | 56 to 63 | the base and the index; `rsp` stands for no index |
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rm(pub u64);

impl Rm {
    const IS_LABEL: u64 = 1 << 51;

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

    /// `[base + disp]`.
    #[inline(always)]
    pub const fn at(base: Reg, disp: i32) -> Self {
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

    /// The field at `offset` of what `base` points to.
    #[inline(always)]
    pub const fn field(base: Reg, offset: usize) -> Self {
        Self::at(base, offset as i32)
    }

    /// `[base + (index << shift) + disp]`.
    #[inline(always)]
    pub const fn indexed(base: Reg, index: Reg, shift: u8, disp: i32) -> Self {
        Self::based(base, Some((index, shift)), disp)
    }

    /// `[(index << shift) + disp]`.
    #[inline]
    pub const fn scaled(index: Reg, shift: u8, disp: i32) -> Self {
        Self::new(0, RBP, Some((index, shift)), disp, 4)
    }

    /// What lies at a label.
    #[inline]
    pub const fn label(label: Label) -> Self {
        Self(Self::new(0, RBP, None, label.0 as i32, 4).0 | Self::IS_LABEL)
    }

    /// The address `bytes` further on from one that has a base.
    pub const fn plus(self, bytes: i32) -> Self {
        let index = if self.has_sib() {
            Some((self.index(), (self.0 >> 14) as u8 & 3))
        } else {
            None
        };
        Self::based(self.base(), index, self.disp() + bytes)
    }

    /// The general registers that it reads, and perhaps `rsp` and `rbp`.
    #[inline(always)]
    pub fn regs(self) -> RegSet {
        self.base().set() | self.index().set()
    }

    #[inline(always)]
    const fn base(self) -> Reg {
        Reg((self.0 >> 56) as u8 & 15)
    }

    #[inline(always)]
    const fn index(self) -> Reg {
        Reg((self.0 >> 60) as u8 & 15)
    }

    /// The displacement of an operand in memory.
    pub const fn disp(self) -> i32 {
        (self.0 >> if self.has_sib() { 16 } else { 8 }) as i32
    }

    const fn has_sib(self) -> bool {
        self.0 & 7 == 4
    }

    #[inline(always)]
    pub(super) fn is_label(self) -> bool {
        self.0 & Self::IS_LABEL != 0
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

impl From<Reg> for Rm {
    #[inline(always)]
    fn from(reg: Reg) -> Self {
        Self::new(3, reg, None, 0, 0)
    }
}

/// A condition on the flags, by its code. "Below" and "above" are unsigned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cond(pub u8);

impl Cond {
    pub const OVERFLOW: Self = Self(0);
    pub const BELOW: Self = Self(2);
    pub const ABOVE_EQ: Self = Self(3);
    pub const EQ: Self = Self(4);
    pub const NE: Self = Self(5);
    pub const BELOW_EQ: Self = Self(6);
    pub const ABOVE: Self = Self(7);
    pub const SIGN: Self = Self(8);
    pub const UNORDERED: Self = Self(10);
    pub const LESS: Self = Self(12);
    pub const GREATER_EQ: Self = Self(13);
    pub const LESS_EQ: Self = Self(14);
    pub const GREATER: Self = Self(15);

    /// The same relation, with the operands of the comparison exchanged.
    pub fn swapped(self) -> Self {
        match self {
            Self::BELOW | Self::ABOVE | Self::BELOW_EQ | Self::ABOVE_EQ => Self(self.0 ^ 5),
            Self::LESS | Self::GREATER | Self::LESS_EQ | Self::GREATER_EQ => Self(self.0 ^ 3),
            _ => self,
        }
    }
}

impl Not for Cond {
    type Output = Self;
    #[inline]
    fn not(self) -> Self {
        Self(self.0 ^ 1)
    }
}
