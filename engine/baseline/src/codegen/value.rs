//! Operands, and their types. Both are packed, because the compiler does little but pass them around.

use breakeven_module::{ModuleInfo, Operand, ValType};

use crate::target::*;

/// What the compiler needs to know of a value's type. The low five bits are its size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ty(u8);

impl Ty {
    const VECTOR: u8 = 0x80;
    /// An `i32`, or a function's reference.
    pub const I32: Self = Self(4);
    pub const I64: Self = Self(8);
    /// A reference that the collector traces.
    pub const REF: Self = Self(4 | 0x40);
    pub const F32: Self = Self(4 | Self::VECTOR);
    pub const F64: Self = Self(8 | Self::VECTOR);
    pub const V128: Self = Self(16 | Self::VECTOR);

    #[inline]
    pub fn of(ty: ValType, info: &ModuleInfo) -> Self {
        match ty {
            ValType::I32 => Self::I32,
            ValType::I64 => Self::I64,
            ValType::F32 => Self::F32,
            ValType::F64 => Self::F64,
            ValType::V128 => Self::V128,
            ValType::Ref(_) if info.registry.is_traced(ty) => Self::REF,
            ValType::Ref(_) => Self::I32,
        }
    }

    /// A number's or a vector's type in the op table.
    pub fn of_operand(operand: Operand) -> Self {
        match operand {
            Operand::I32 => Self::I32,
            Operand::I64 => Self::I64,
            Operand::F32 => Self::F32,
            Operand::F64 => Self::F64,
            _ => Self::V128,
        }
    }

    #[inline]
    pub fn int(wide: bool) -> Self {
        if wide { Self::I64 } else { Self::I32 }
    }

    /// An even number that tells it from the others.
    pub fn number(self) -> u8 {
        self.0
    }

    #[inline]
    pub fn bytes(self) -> u32 {
        u32::from(self.0 & 31)
    }

    /// Whether it has 64 bits.
    #[inline]
    pub fn is_wide(self) -> bool {
        self.0 & 8 != 0
    }

    #[inline]
    pub fn is_vector(self) -> bool {
        self.0 & Self::VECTOR != 0
    }

    /// The registers that can hold it.
    #[inline]
    pub fn class(self) -> RegSet {
        if self.is_vector() {
            RegSet::VECTOR
        } else {
            RegSet::GENERAL
        }
    }
}

/// Where an operand is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loc {
    /// In a register, which it may share with a local and with other operands.
    Reg(Reg),
    /// Nowhere yet. 32 bits are sign-extended, and a `v128` can only be zero.
    Const(i64),
    /// In its slot, a local's home or the constants; or, if the next opcode takes it, in linear memory.
    Mem(Address),
    /// In the flags. The next opcode takes it.
    Flags(Cond),
}

/// What is known of a traced reference.
#[derive(Clone, Copy, Default)]
pub struct Facts {
    pub is_non_null: bool,
    pub is_no_i31: bool,
}

/// An operand: a [`Ty`] and a [`Loc`].
#[derive(Clone, Copy, Debug)]
pub struct Value {
    /// A byte each for its register, its type, the kind of its location, and what is known of its bits;
    /// and then the [low bits](RegSet::low_bits) of its [`regs`](Self::regs).
    head: u64,
    payload: u64,
}

impl Value {
    const CONST: u64 = 1 << 16;
    const MEM: u64 = 1 << 17;
    const FLAGS: u64 = 1 << 18;
    const NARROW: u64 = 1 << 24;
    const NON_NULL: u64 = 1 << 25;
    const NO_I31: u64 = 1 << 26;

    #[inline(always)]
    pub fn new(ty: Ty, loc: Loc) -> Self {
        let (kind, reg, regs, payload) = match loc {
            Loc::Reg(reg) => (0, reg, reg.set(), 0),
            Loc::Const(bits) => (Self::CONST, Reg::NONE, RegSet::EMPTY, bits as u64),
            Loc::Mem(address) => (Self::MEM, Reg::NONE, address.regs(), address.pack()),
            Loc::Flags(cond) => (Self::FLAGS, Reg::NONE, RegSet::EMPTY, cond.pack()),
        };
        Self {
            head: reg.index() as u64
                | u64::from(ty.0) << 8
                | kind
                | u64::from(regs.low_bits()) << 32,
            payload,
        }
    }

    #[inline(always)]
    pub fn ty(self) -> Ty {
        Ty((self.head >> 8) as u8)
    }

    #[inline(always)]
    pub fn loc(self) -> Loc {
        if self.head & (Self::CONST | Self::MEM | Self::FLAGS) == 0 {
            Loc::Reg(self.holder())
        } else if self.head & Self::CONST != 0 {
            Loc::Const(self.payload as i64)
        } else if self.head & Self::MEM != 0 {
            Loc::Mem(Address::unpack(self.payload))
        } else {
            Loc::Flags(Cond::unpack(self.payload))
        }
    }

    /// The same bits, as another type.
    #[inline(always)]
    pub fn cast(self, ty: Ty) -> Self {
        Self {
            head: self.head & !0xff00 | u64::from(ty.0) << 8,
            ..self
        }
    }

    /// Its register; or [`Reg::NONE`].
    #[inline(always)]
    pub fn holder(self) -> Reg {
        Reg::from_index(self.head as u8)
    }

    /// The registers that it is in, or that its address is in; and perhaps the stack or frame pointer.
    #[inline(always)]
    pub fn regs(self) -> RegSet {
        RegSet::from_low_bits((self.head >> 32) as u32) | self.holder().set().when(REGISTERS > 32)
    }

    #[inline(always)]
    pub fn is_const(self) -> bool {
        self.head & Self::CONST != 0
    }

    #[inline(always)]
    pub fn is_at(self, place: Address) -> bool {
        self.payload == place.pack() && self.head & Self::MEM != 0
    }

    /// The constant, if it fits 32 bits with a sign.
    #[inline(always)]
    pub fn imm(self) -> Option<i32> {
        (self.payload as i64)
            .try_into()
            .ok()
            .filter(|_| self.is_const())
    }

    /// The constant, extended with zeros.
    #[inline(always)]
    pub fn unsigned(self) -> Option<u64> {
        self.is_const().then(|| {
            if self.ty().is_wide() {
                self.payload
            } else {
                self.payload & 0xffff_ffff
            }
        })
    }

    /// Whether it is known to have zeros above its low 32 bits.
    pub fn is_narrow(self) -> bool {
        self.head & Self::NARROW != 0
    }

    pub fn facts(self) -> Facts {
        Facts {
            is_non_null: self.head & Self::NON_NULL != 0,
            is_no_i31: self.head & Self::NO_I31 != 0,
        }
    }

    pub fn add_facts(&mut self, facts: Facts) {
        self.head |= (Self::NON_NULL * u64::from(facts.is_non_null))
            | (Self::NO_I31 * u64::from(facts.is_no_i31));
    }

    pub fn set_narrow(&mut self) {
        self.head |= Self::NARROW;
    }
}
