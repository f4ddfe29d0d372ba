//! Registers, sets of them, and their jobs.

use std::ops::{BitAnd, BitOr, BitOrAssign, Not, Sub, SubAssign};

use breakeven_runtime::abi::INT_ARGS;

use super::REGS;
use super::native::RegisterBits;

/// How many registers there are. The first half are the general ones, and the rest the vector ones.
pub const REGISTERS: usize = RegisterBits::BITS as usize;

/// The scratch register, which nearly everything names.
pub const SCRATCH: Reg = REGS.scratch;

/// The registers with a job. Those of the calling convention are as [`breakeven_runtime::abi`] says.
pub struct Roles {
    /// It holds nothing from one opcode to the next, and no argument.
    pub scratch: Reg,
    /// The same, of the vector ones.
    pub vector_scratch: Reg,
    pub stack: Reg,
    pub frame: Reg,
    /// Whether a frame lies above its frame pointer, and not below.
    pub frame_grows_up: bool,
    pub instance: Reg,
    /// It holds the first memory's address. It is not preserved, and holds no argument.
    pub memory: Reg,
    /// A preserved one that does so instead in a function with calls, if the target can spare one.
    pub preserved_memory: Option<Reg>,
    /// It holds an indirect call's callee, and is like `memory` otherwise.
    pub callee: Reg,
    /// Integer arguments. Floats and vectors take the first vector registers.
    pub args: [Reg; INT_ARGS],
    /// Integer results. The first may be the scratch register.
    pub results: [Reg; 2],
    /// The first arguments of a C function.
    pub c_args: [Reg; 4],
    /// The general ones that a callee preserves.
    pub preserved: RegSet,
    /// The vector ones of which a callee preserves the low half. They are reserved too.
    pub preserved_vectors: RegSet,
    /// Any that the target keeps to itself.
    pub reserved: RegSet,
}

/// A register, by its number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reg(pub(super) u8);

impl Reg {
    /// Stands for no register. It is the stack pointer, which holds no value.
    pub const NONE: Self = REGS.stack;

    /// The register with an [index](Self::index).
    #[inline(always)]
    pub const fn from_index(index: u8) -> Self {
        Self(index)
    }

    /// The vector register with a number.
    #[inline]
    pub const fn vector(number: usize) -> Self {
        Self((REGISTERS / 2 + number) as u8)
    }

    /// Its place in an array with an entry for each register.
    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize % REGISTERS
    }

    #[inline]
    pub const fn is_vector(self) -> bool {
        self.0 as usize >= REGISTERS / 2
    }

    /// The set of just this register.
    #[inline]
    pub const fn set(self) -> RegSet {
        RegSet(1 << self.index())
    }
}

/// A set of registers. Iteration takes the lowest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegSet(pub(super) RegisterBits);

impl RegSet {
    pub const EMPTY: Self = Self(0);
    pub const GENERAL: Self = Self(RegisterBits::MAX >> (REGISTERS / 2));
    pub const VECTOR: Self = Self(!Self::GENERAL.0);

    pub const PRESERVED: Self = REGS.preserved;

    #[inline]
    pub fn of(regs: impl IntoIterator<Item = Reg>) -> Self {
        regs.into_iter()
            .fold(Self::EMPTY, |set, reg| set | reg.set())
    }

    /// The first 32 registers' bits, which include every general register's.
    #[inline(always)]
    #[allow(clippy::unnecessary_cast, reason = "a target may have more")]
    pub const fn low_bits(self) -> u32 {
        self.0 as u32
    }

    #[inline(always)]
    pub const fn from_low_bits(bits: u32) -> Self {
        Self(bits as RegisterBits)
    }

    #[inline]
    pub const fn has(self, reg: Reg) -> bool {
        self.0 & reg.set().0 != 0
    }

    /// Itself if `is_kept`, and otherwise none, without a branch.
    #[inline]
    pub const fn when(self, is_kept: bool) -> Self {
        Self(self.0 & (is_kept as RegisterBits).wrapping_neg())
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
