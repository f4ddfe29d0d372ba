//! Opcodes, as the processor manuals list them.
//!
//! A name ends in `_STORE` where the register is the source, and the other operand the destination.

/// An opcode, which serves both the legacy and the VEX encoding. Its four bytes are its four accessors'.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Opcode(u32);

impl Opcode {
    #[inline(always)]
    pub(super) const fn byte(self) -> u32 {
        self.0 & 0xff
    }

    /// 0 for none, then `0F`, `0F 38` and `0F 3A`.
    #[inline(always)]
    pub(super) const fn map(self) -> u32 {
        self.0 >> 8 & 0xff
    }

    /// 0 for none, then `66`, `F3` and `F2`.
    #[inline(always)]
    pub(super) const fn prefix(self) -> u32 {
        self.0 >> 16 & 3
    }

    /// The REX prefix that it needs whatever its operands are, or 0.
    #[inline(always)]
    pub(super) const fn rex(self) -> u32 {
        self.0 >> 24
    }

    /// On 64 bits, if `wide`.
    #[inline]
    pub const fn wide(self, wide: bool) -> Self {
        Self(self.0 | (wide as u32) << 27)
    }

    /// On 64 bits.
    #[inline]
    pub const fn w(self) -> Self {
        self.wide(true)
    }

    /// An integer instruction that has a form for each size, on this many bytes.
    #[inline]
    pub const fn sized(self, bytes: u32) -> Self {
        match bytes {
            4.. => self.wide(bytes == 8),
            2 => self.prefixed(P66),
            _ => Self(self.0 - 1).on_bytes(),
        }
    }

    /// A packed single-precision instruction, on doubles if `double`.
    #[inline]
    pub const fn packed(self, double: bool) -> Self {
        self.prefixed(if double { P66 } else { NP })
    }

    /// A packed single-precision instruction, on one float or one double.
    #[inline]
    pub const fn scalar(self, double: bool) -> Self {
        self.prefixed(if double { PF2 } else { PF3 })
    }

    /// The opcode `distance` further on, in a family that is numbered by operation or condition.
    #[inline]
    pub(super) const fn plus(self, distance: u8) -> Self {
        Self(self.0 + distance as u32)
    }

    #[inline]
    const fn prefixed(self, prefix: u8) -> Self {
        Self(self.0 | (prefix as u32) << 16)
    }

    /// Without a REX prefix, byte registers 4 to 7 would be `ah` to `bh`.
    #[inline]
    const fn on_bytes(self) -> Self {
        Self(self.0 | 0x40 << 24)
    }
}

const NP: u8 = 0;
const P66: u8 = 1;
const PF3: u8 = 2;
const PF2: u8 = 3;

macro_rules! opcodes {
    ($($prefix:ident $map:literal: $($name:ident $byte:literal),+;)+) => {$($(
        pub const $name: Opcode = Opcode($byte | $map << 8).prefixed($prefix);
    )+)+};
}

opcodes! {
    NP 0: ADD_STORE 0x01, ADD 0x03, MOVSXD 0x63, IMUL_IMM32 0x69, ALU_IMM32 0x81, ALU_IMM8 0x83,
        TEST 0x85, XCHG 0x87, MOV_STORE 0x89, MOV 0x8b, LEA 0x8d, SHIFT_IMM 0xc1, MOV_IMM 0xc7,
        UNARY 0xf7, INDIRECT 0xff;
    NP 1: CMOV 0x40, SETCC 0x90, IMUL 0xaf, CMPXCHG 0xb1, MOVZX16 0xb7, BIT_IMM 0xba, MOVSX16 0xbf,
        XADD 0xc1, MOVZX8_ANY 0xb6, MOVSX8_ANY 0xbe;
    PF3 1: POPCNT 0xb8, TZCNT 0xbc, LZCNT 0xbd;

    // The rest take the VEX encoding.
    P66 2: SHLX 0xf7;
    PF3 2: SARX 0xf7;
    PF2 2: SHRX 0xf7;
    PF2 3: RORX 0xf0;

    NP 1: MOVUPS 0x10, MOVUPS_STORE 0x11, MOVAPS 0x28, CVTSI2F 0x2a, CVTTF2SI 0x2c, UCOMISS 0x2e,
        MOVMSKPS 0x50, SQRTPS 0x51, ANDPS 0x54, ANDNPS 0x55, ORPS 0x56, XORPS 0x57, ADDPS 0x58,
        MULPS 0x59, CVTPS2PD 0x5a, CVTDQ2PS 0x5b, SUBPS 0x5c, MINPS 0x5d, DIVPS 0x5e, MAXPS 0x5f,
        MOVLHPS 0x16, CMPPS 0xc2, SHUFPS 0xc6;
    PF3 1: CVTTPS2DQ 0x5b, CVTDQ2PD 0xe6;
    P66 1: PUNPCKLBW 0x60, PUNPCKLWD 0x61, PACKSSWB 0x63, PCMPGTB 0x64, PCMPGTW 0x65, PCMPGTD 0x66,
        PACKUSWB 0x67, PUNPCKHBW 0x68, PUNPCKHWD 0x69, PACKSSDW 0x6b, PUNPCKLDQ 0x62, PUNPCKHDQ 0x6a, PUNPCKHQDQ 0x6d, MOVD 0x6e,
        PSHUFD 0x70, PSHIFTW_IMM 0x71, PSHIFTD_IMM 0x72, PSHIFTQ_IMM 0x73, PCMPEQB 0x74,
        PCMPEQW 0x75, PCMPEQD 0x76, MOVD_STORE 0x7e, PINSRW 0xc4, PSRLW 0xd1, PSRLD 0xd2,
        PSRLQ 0xd3, PADDQ 0xd4, PMULLW 0xd5, PMOVMSKB 0xd7, PSUBUSB 0xd8, PSUBUSW 0xd9, PMINUB 0xda,
        PAND 0xdb, PADDUSB 0xdc, PADDUSW 0xdd, PMAXUB 0xde, PANDN 0xdf, PAVGB 0xe0, PSRAW 0xe1,
        PSRAD 0xe2, PAVGW 0xe3, PMULHUW 0xe4, PMULHW 0xe5, CVTTPD2DQ 0xe6, PSUBSB 0xe8, PSUBSW 0xe9,
        PMINSW 0xea, POR 0xeb, PADDSB 0xec, PADDSW 0xed, PMAXSW 0xee, PXOR 0xef, PSLLW 0xf1,
        PSLLD 0xf2, PSLLQ 0xf3, PMULUDQ 0xf4, PMADDWD 0xf5, PSUBB 0xf8, PSUBW 0xf9, PSUBD 0xfa,
        PSUBQ 0xfb, PADDB 0xfc, PADDW 0xfd, PADDD 0xfe;
    P66 2: PSHUFB 0x00, PMADDUBSW 0x04, PMULHRSW 0x0b, PTEST 0x17, PABSB 0x1c, PABSW 0x1d,
        PABSD 0x1e, PMOVSXBW 0x20, PMOVSXWD 0x23, PMOVSXDQ 0x25, PMULDQ 0x28, PCMPEQQ 0x29,
        PACKUSDW 0x2b, PMOVZXBW 0x30, PMOVZXWD 0x33, PMOVZXDQ 0x35, PCMPGTQ 0x37, PMINSB 0x38,
        PMINSD 0x39, PMINUW 0x3a, PMINUD 0x3b, PMAXSB 0x3c, PMAXSD 0x3d, PMAXUW 0x3e, PMAXUD 0x3f,
        PMULLD 0x40, PBROADCASTD 0x58, PBROADCASTQ 0x59, PBROADCASTB 0x78, PBROADCASTW 0x79;
    P66 3: ROUNDPS 0x08, ROUNDPD 0x09, ROUNDSS 0x0a, ROUNDSD 0x0b, PALIGNR 0x0f,
        PEXTRB 0x14, PEXTRW 0x15, PEXTRD 0x16, PINSRB 0x20, INSERTPS 0x21, PINSRD 0x22,
        BLENDVPS 0x4a;
}

pub const MOVZX8: Opcode = MOVZX8_ANY.on_bytes();
pub const MOVSX8: Opcode = MOVSX8_ANY.on_bytes();

/// What the register field means to [`UNARY`], [`INDIRECT`] and [`BIT_IMM`].
pub mod ext {
    use crate::target::Reg;

    pub const TEST: Reg = Reg(0);
    pub const NOT: Reg = Reg(2);
    pub const NEG: Reg = Reg(3);
    pub const MUL: Reg = Reg(4);
    pub const IMUL: Reg = Reg(5);
    pub const DIV: Reg = Reg(6);
    pub const IDIV: Reg = Reg(7);
    pub const CALL: Reg = Reg(2);
    pub const JMP: Reg = Reg(4);
    pub const BTS: Reg = Reg(5);
    /// These three are for the vector shifts by an immediate.
    pub const PSRL: Reg = Reg(2);
    pub const PSRA: Reg = Reg(4);
    pub const PSLL: Reg = Reg(6);
}

/// The predicates of [`CMPPS`].
pub mod predicate {
    pub const EQ: u8 = 0;
    pub const LT: u8 = 1;
    pub const LE: u8 = 2;
    pub const UNORDERED: u8 = 3;
    pub const NE: u8 = 4;
    pub const GE: u8 = 13;
    pub const GT: u8 = 14;
}

/// The modes of [`ROUNDPS`] and its kin.
pub mod rounding {
    pub const NEAREST: u8 = 8;
    pub const FLOOR: u8 = 9;
    pub const CEIL: u8 = 10;
    pub const TRUNC: u8 = 11;
}
