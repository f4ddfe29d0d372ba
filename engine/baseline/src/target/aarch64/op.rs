//! Instructions, with zeros in their operands' fields. The names are those of Arm's manual.

use super::{Logic, Shift};

/// An instruction's word. Each is given in its narrowest form: 32 bits, single precision, or lanes of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Opcode(pub(super) u32);

impl Opcode {
    /// With a value in the field that starts at a bit.
    #[inline(always)]
    pub const fn with(self, value: u32, at: u32) -> Self {
        Self(self.0 | value << at)
    }

    /// On 64-bit integers.
    #[inline(always)]
    pub const fn wide(self, wide: bool) -> Self {
        self.with(wide as u32, 31)
    }

    /// On doubles.
    #[inline(always)]
    pub const fn double(self, double: bool) -> Self {
        self.with(double as u32, 22)
    }

    /// On integer lanes of `1 << log` bytes. Of two sizes, this is the narrower.
    pub const fn lanes(self, log: usize) -> Self {
        self.with(log as u32, 22)
    }

    /// On the high half of a vector, for an instruction that widens or narrows.
    pub const fn high(self, high: bool) -> Self {
        self.with(high as u32, 30)
    }

    /// The twin of a signed vector instruction.
    pub const fn unsigned(self, unsigned: bool) -> Self {
        self.with(unsigned as u32, 29)
    }

    /// On one lane of `1 << log` bytes.
    pub const fn lane(self, log: usize, lane: u8) -> Self {
        self.with((2 * lane as u32 + 1) << log, 16)
    }

    /// A vector's shift to the left, by less than its lanes' bits.
    pub const fn left(self, log: usize, count: u32) -> Self {
        self.with((8 << log) + count, 16)
    }

    /// The same to the right, by at least 1.
    pub const fn right(self, log: usize, count: u32) -> Self {
        self.with((16 << log) - count, 16)
    }
}

impl From<Logic> for Opcode {
    #[inline(always)]
    fn from(logic: Logic) -> Self {
        match logic {
            Logic::And => AND,
            Logic::Or => ORR,
            Logic::Xor => EOR,
        }
    }
}

/// What an addition or a logical instruction does to its last operand first.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Modifier(pub(super) u32);

impl Modifier {
    /// Only a logical instruction can.
    pub const INVERT: Self = Self(1 << 21);

    /// The shifts are numbered as the instructions have them.
    #[inline(always)]
    pub const fn shift(shift: Shift, count: u32) -> Self {
        Self((shift as u32) << 22 | count << 10)
    }

    /// To the right. Only a logical instruction can.
    pub const fn rotate(count: u32) -> Self {
        Self(3 << 22 | count << 10)
    }

    pub const fn count(self) -> u32 {
        self.0 >> 10 & 63
    }

    pub fn suits_addition(self) -> bool {
        self != Self::INVERT && self.0 >> 22 != 3
    }

    #[inline(always)]
    pub const fn on(self, opcode: Opcode) -> Opcode {
        opcode.with(self.0, 0)
    }
}

macro_rules! opcodes {
    ($($name:ident $word:literal)*) => { $(pub const $name: Opcode = Opcode($word);)* };
}

// Integers.
opcodes! {
    ADD 0x0b00_0000  ADDS 0x2b00_0000  SUB 0x4b00_0000  SUBS 0x6b00_0000  ADC 0x1a00_0000  SBC 0x5a00_0000
    ADD_SXTW 0x8b20_c000  SUBS_EXTENDED 0x6b20_0000
    AND 0x0a00_0000  ORR 0x2a00_0000  ORN 0x2a20_0000  EOR 0x4a00_0000  ANDS 0x6a00_0000
    MOVN 0x1280_0000  MOVZ 0x5280_0000  MOVK 0x7280_0000  ADR 0x1000_0000
    SBFM 0x1300_0000  UBFM 0x5300_0000  EXTR 0x1380_0000  RBIT 0x5ac0_0000  CLZ 0x5ac0_1000
    LSLV 0x1ac0_2000  RORV 0x1ac0_2c00  UDIV 0x1ac0_0800  SDIV 0x1ac0_0c00
    MADD 0x1b00_0000  MSUB 0x1b00_8000  MUL 0x1b00_7c00  UMADDL 0x9ba0_0000  SMULH 0x9b40_7c00  UMULH 0x9bc0_7c00
    CSEL 0x1a80_0000  CSINC 0x1a80_0400  CSINV 0x5a80_0000  CCMP_IMM 0x7a40_0800
}

// Control, and barriers.
opcodes! {
    B 0x1400_0000  BL 0x9400_0000  B_COND 0x5400_0000  CBNZ 0x3500_0000  TBNZ 0x3700_0000
    BR 0xd61f_0000  BLR 0xd63f_0000  RET 0xd65f_03c0  UDF 0x0000_0000  CSDB 0xd503_229f  DMB_ISH 0xd503_3bbf
}

// Memory. The atomic ones take their size in the top two bits.
opcodes! {
    LDR_LITERAL 0x1800_0000  STP 0xa900_0000  STP_DOUBLES 0x6d00_0000  STP_PUSH 0xa980_0000  LDP_POP 0xa8c0_0000
    LDAR 0x08df_fc00  STLR 0x089f_fc00  LDAXR 0x085f_fc00  STLXR 0x0800_fc00  CASAL 0x08e0_fc00
    LDADDAL 0x38e0_0000  LDCLRAL 0x38e0_1000  LDEORAL 0x38e0_2000  LDSETAL 0x38e0_3000  SWPAL 0x38e0_8000
}

// Floats.
opcodes! {
    FADD 0x1e20_2800  FSUB 0x1e20_3800  FMUL 0x1e20_0800  FDIV 0x1e20_1800  FMAX 0x1e20_4800  FMIN 0x1e20_5800
    FABS 0x1e20_c000  FNEG 0x1e21_4000  FSQRT 0x1e21_c000
    FRINTN 0x1e24_4000  FRINTP 0x1e24_c000  FRINTM 0x1e25_4000  FRINTZ 0x1e25_c000
    FCVT_UP 0x1e22_c000  FCVT_DOWN 0x1e62_4000  FCMP 0x1e20_2000  FCMP_ZERO 0x1e20_2008  FCSEL 0x1e20_0c00
    SCVTF 0x1e22_0000  UCVTF 0x1e23_0000  FCVTZS 0x1e38_0000  FCVTZU 0x1e39_0000
    FMOV_IMM 0x1e20_1000  FMOV_OUT 0x1e26_0000  FMOV_IN 0x1e27_0000
}

/// Vectors, of 128 bits. Those that widen or narrow take or give the low half.
pub mod neon {
    use super::Opcode;

    opcodes! {
        AND 0x4e20_1c00  BIC 0x4e60_1c00  ORR 0x4ea0_1c00  EOR 0x6e20_1c00  NOT 0x6e20_5800  MOVI_ZERO 0x6f00_e400
        BSL 0x6e60_1c00  BIT 0x6ea0_1c00  BIF 0x6ee0_1c00  CNT 0x4e20_5800

        ADD 0x4e20_8400  SUB 0x6e20_8400  MUL 0x4e20_9c00  ABS 0x4e20_b800  NEG 0x6e20_b800
        SQADD 0x4e20_0c00  UQADD 0x6e20_0c00  SQSUB 0x4e20_2c00  UQSUB 0x6e20_2c00
        SMAX 0x4e20_6400  UMAX 0x6e20_6400  SMIN 0x4e20_6c00  UMIN 0x6e20_6c00  URHADD 0x6e20_1400  SQRDMULH 0x6e20_b400
        CMEQ 0x6e20_8c00  CMGT 0x4e20_3400  CMHI 0x6e20_3400  CMGE 0x4e20_3c00  CMHS 0x6e20_3c00
        CMEQ_ZERO 0x4e20_9800  CMLT_ZERO 0x4e20_a800
        ADDP 0x4e20_bc00  UMAXP 0x6e20_a400  ADDV 0x4e31_b800  SADDLP 0x4e20_2800  UADDLP 0x6e20_2800
        SSHL 0x4e20_4400  SSHR 0x4f00_0400  USHR 0x6f00_0400  SHL 0x4f00_5400  SLI 0x6f00_5400

        SSHLL 0x0f00_a400  USHLL 0x2f00_a400  SMULL 0x0e20_c000  UMULL 0x2e20_c000
        XTN 0x0e21_2800  SQXTN 0x0e21_4800  UQXTN 0x2e21_4800  SQXTUN 0x2e21_2800

        FADD 0x4e20_d400  FSUB 0x4ea0_d400  FMUL 0x6e20_dc00  FDIV 0x6e20_fc00  FMAX 0x4e20_f400  FMIN 0x4ea0_f400
        FCMEQ 0x4e20_e400  FCMGE 0x6e20_e400  FCMGT 0x6ea0_e400  FABS 0x4ea0_f800  FNEG 0x6ea0_f800  FSQRT 0x6ea1_f800
        FRINTN 0x4e21_8800  FRINTM 0x4e21_9800  FRINTP 0x4ea1_8800  FRINTZ 0x4ea1_9800
        FCVTZS 0x4ea1_b800  FCVTZU 0x6ea1_b800  SCVTF 0x4e21_d800  UCVTF 0x6e21_d800  FCVTN 0x0e61_6800  FCVTL 0x0e61_7800

        ZIP1 0x4e00_3800  ZIP2 0x4e00_7800  UZP1 0x4e00_1800  UZP2 0x4e00_5800  EXT 0x6e00_0000
        REV16 0x4e20_1800  REV32 0x6e20_0800  REV64 0x4e20_0800  TBL 0x4e00_0000  TBL_PAIR 0x4e00_2000
        DUP 0x4e00_0c00  DUP_LANE 0x4e00_0400  INS 0x4e00_1c00  INS_LANE 0x6e00_0400  UMOV 0x0e00_3c00  SMOV 0x0e00_2c00
    }
}
