//! Registers, sets of them, memory operands and conditions.

use std::ops::{BitAnd, BitOr, BitOrAssign, Not, Sub, SubAssign};

use super::Label;

/// A register: 0 to 15 are the general ones, and 16 to 31 the vector ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reg(pub u8);

pub const RAX: Reg = Reg(0);
pub const RCX: Reg = Reg(1);
pub const RDX: Reg = Reg(2);
pub const RBX: Reg = Reg(3);
pub const RSP: Reg = Reg(4);
pub const RBP: Reg = Reg(5);
pub const RSI: Reg = Reg(6);
pub const RDI: Reg = Reg(7);
pub const R8: Reg = Reg(8);
pub const R9: Reg = Reg(9);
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
    /// Those that a callee preserves: `rbx`, and `r12` to `r15`.
    pub const PRESERVED: Self = Self(0xf008);

    #[inline]
    pub const fn has(self, reg: Reg) -> bool {
        self.0 & reg.set().0 != 0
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
        if (self & preferred).is_empty() {
            self
        } else {
            self & preferred
        }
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

/// How an [`Rm`] finds its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mode {
    /// In the base register.
    Direct,
    /// At base + scaled index + displacement.
    Based,
    /// At scaled index + displacement.
    Unbased,
    /// At the label whose number is the displacement.
    Label,
}

/// An operand that is a register or lies in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rm {
    pub(super) mode: Mode,
    pub(super) base: Reg,
    /// `rsp` stands for none, as in the encoding.
    pub(super) index: Reg,
    pub(super) shift: u8,
    pub(super) disp: i32,
}

impl Rm {
    /// `[base + disp]`.
    #[inline]
    pub const fn at(base: Reg, disp: i32) -> Self {
        Self::indexed(base, RSP, 0, disp)
    }

    /// The field at `offset` of what `base` points to.
    #[inline]
    pub const fn field(base: Reg, offset: usize) -> Self {
        Self::at(base, offset as i32)
    }

    /// `[base + (index << shift) + disp]`.
    #[inline]
    pub const fn indexed(base: Reg, index: Reg, shift: u8, disp: i32) -> Self {
        Self {
            mode: Mode::Based,
            base,
            index,
            shift,
            disp,
        }
    }

    /// `[(index << shift) + disp]`.
    #[inline]
    pub const fn scaled(index: Reg, shift: u8, disp: i32) -> Self {
        Self {
            mode: Mode::Unbased,
            ..Self::indexed(RBP, index, shift, disp)
        }
    }

    /// What lies at a label.
    #[inline]
    pub const fn label(label: Label) -> Self {
        Self {
            mode: Mode::Label,
            ..Self::at(RBP, label.0 as i32)
        }
    }

    /// The address `bytes` further on.
    #[inline]
    pub const fn plus(self, bytes: i32) -> Self {
        Self {
            disp: self.disp + bytes,
            ..self
        }
    }

    /// The registers that it reads, and perhaps `rsp` and `rbp`.
    #[inline]
    pub fn regs(self) -> RegSet {
        self.base.set() | self.index.set()
    }
}

impl From<Reg> for Rm {
    #[inline]
    fn from(reg: Reg) -> Self {
        Self {
            mode: Mode::Direct,
            ..Self::at(reg, 0)
        }
    }
}

/// A condition on the flags, by its code. "Below" and "above" are unsigned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cond(pub(super) u8);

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
