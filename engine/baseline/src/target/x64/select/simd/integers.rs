//! Integer vector opcodes that take several instructions.

use breakeven_module::Op;

use crate::codegen::{Codegen, Ty, Value};
use crate::target::x64::op::*;
use crate::target::x64::*;

/// The shifts of 16-, 32- and 64-bit lanes by an immediate, and by a register.
const SHIFT_BY_IMM: [Opcode; 3] = [PSHIFTW_IMM, PSHIFTD_IMM, PSHIFTQ_IMM];
const SHIFT_LEFT: [Opcode; 3] = [PSLLW, PSLLD, PSLLQ];
const SHIFT_RIGHT: [Opcode; 3] = [PSRLW, PSRLD, PSRLQ];
const SHIFT_ARITHMETIC: [Opcode; 2] = [PSRAW, PSRAD];

/// How far lanes are shifted.
#[derive(Clone, Copy)]
enum Count {
    Imm(u8),
    Reg(Reg),
}

impl Codegen<'_> {
    pub(super) fn integer_vector(&mut self, op: Op) {
        use Op::*;
        match op {
            V128Not => {
                let from = self.pop_reg();
                self.invert(from);
            }
            V128Bitselect
            | I8x16RelaxedLaneselect
            | I16x8RelaxedLaneselect
            | I32x4RelaxedLaneselect
            | I64x2RelaxedLaneselect => {
                let (mask, (a, b)) = (self.pop_operand(), self.pop_vectors());
                self.asm.vex(PXOR, XMM15, a, b);
                self.asm.vex(PAND, XMM15, XMM15, mask);
                self.finish_vector(PXOR, XMM15, b);
            }
            I8x16Swizzle | I8x16RelaxedSwizzle => {
                // An index past 15 gets its top bit set, which selects zero.
                let ((table, indices), bias) = (self.pop_vectors(), self.splatted(8, 0x70));
                self.asm.vex(PADDUSB, XMM15, indices, bias);
                self.finish_vector(PSHUFB, table, XMM15);
            }
            V128AnyTrue => self.test_lanes(None),
            I8x16AllTrue => self.test_lanes(Some(PCMPEQB)),
            I16x8AllTrue => self.test_lanes(Some(PCMPEQW)),
            I32x4AllTrue => self.test_lanes(Some(PCMPEQD)),
            I64x2AllTrue => self.test_lanes(Some(PCMPEQQ)),
            I8x16Bitmask | I16x8Bitmask | I32x4Bitmask | I64x2Bitmask => self.bitmask(op),

            I8x16Shl => self.shift_bytes(Shift::Left),
            I8x16ShrS => self.shift_bytes(Shift::Arithmetic),
            I8x16ShrU => self.shift_bytes(Shift::Right),
            I16x8Shl => self.shift_vector(Shift::Left, 16),
            I16x8ShrS => self.shift_vector(Shift::Arithmetic, 16),
            I16x8ShrU => self.shift_vector(Shift::Right, 16),
            I32x4Shl => self.shift_vector(Shift::Left, 32),
            I32x4ShrS => self.shift_vector(Shift::Arithmetic, 32),
            I32x4ShrU => self.shift_vector(Shift::Right, 32),
            I64x2Shl => self.shift_vector(Shift::Left, 64),
            I64x2ShrS => self.shift_vector(Shift::Arithmetic, 64),
            I64x2ShrU => self.shift_vector(Shift::Right, 64),

            I8x16Popcnt => self.popcnt_bytes(),
            I64x2Abs => {
                let ((from, to), zero) = (self.vector_in_out(Ty::V128), self.zero(XMM15));
                self.asm.vex(PCMPGTQ, XMM15, zero, from);
                self.asm.vex(PXOR, to, from, XMM15);
                self.asm.vex(PSUBQ, to, to, XMM15);
            }
            I64x2Mul => self.mul_quads(),
            I16x8Q15MulrSatS | I16x8RelaxedQ15mulrS => {
                // Only -1 times -1 overflows, to the least value, and flipping that gives the greatest.
                let ((a, b), least, to) = (
                    self.pop_vectors(),
                    self.splatted(16, 0x8000),
                    self.vector_result(),
                );
                self.asm.vex(PMULHRSW, to, a, b);
                self.asm.vex(PCMPEQW, XMM15, to, least);
                self.asm.vex(PXOR, to, to, XMM15);
            }
            I16x8ExtMulLowI8x16S => self.extmul(PMOVSXBW, false, PMULLW),
            I16x8ExtMulHighI8x16S => self.extmul(PMOVSXBW, true, PMULLW),
            I16x8ExtMulLowI8x16U => self.extmul(PMOVZXBW, false, PMULLW),
            I16x8ExtMulHighI8x16U => self.extmul(PMOVZXBW, true, PMULLW),
            I32x4ExtMulLowI16x8S => self.extmul_words(PMULHW, PUNPCKLWD),
            I32x4ExtMulHighI16x8S => self.extmul_words(PMULHW, PUNPCKHWD),
            I32x4ExtMulLowI16x8U => self.extmul_words(PMULHUW, PUNPCKLWD),
            I32x4ExtMulHighI16x8U => self.extmul_words(PMULHUW, PUNPCKHWD),
            I64x2ExtMulLowI32x4S => self.extmul(PMOVZXDQ, false, PMULDQ),
            I64x2ExtMulHighI32x4S => self.extmul(PMOVZXDQ, true, PMULDQ),
            I64x2ExtMulLowI32x4U => self.extmul(PMOVZXDQ, false, PMULUDQ),
            I64x2ExtMulHighI32x4U => self.extmul(PMOVZXDQ, true, PMULUDQ),
            I16x8ExtAddPairwiseI8x16S => {
                let (from, ones) = (self.pop_operand(), self.splatted(8, 1));
                self.asm.load(16, XMM15, ones);
                self.finish_vector(PMADDUBSW, XMM15, from);
            }
            I16x8ExtAddPairwiseI8x16U => {
                let (from, ones) = (self.pop_reg(), self.splatted(8, 1));
                self.finish_vector(PMADDUBSW, from, ones);
            }
            I32x4ExtAddPairwiseI16x8S => {
                let (from, ones) = (self.pop_reg(), self.splatted(16, 1));
                self.finish_vector(PMADDWD, from, ones);
            }
            I32x4ExtAddPairwiseI16x8U => {
                let ((from, to), low) = (self.vector_in_out(Ty::V128), self.splatted(32, 0xffff));
                self.shift_lanes(Shift::Right, 32, XMM15, from, Count::Imm(16));
                self.asm.vex(PAND, to, from, low);
                self.asm.vex(PADDD, to, to, XMM15);
            }
            I16x8RelaxedDotI8x16I7x16S => {
                let products = self.dot_bytes();
                self.push_reg(Ty::V128, products);
            }
            I32x4RelaxedDotI8x16I7x16AddS => {
                let (addend, products, ones) =
                    (self.pop_operand(), self.dot_bytes(), self.splatted(16, 1));
                self.asm.vex(PMADDWD, products, products, ones);
                self.finish_vector(PADDD, products, addend);
            }
            _ => unreachable!("{op} is not an integer vector opcode"),
        }
    }

    /// `any_true`, or `all_true` by the comparison for its lanes.
    fn test_lanes(&mut self, equal: Option<Opcode>) {
        let (usage, mut vector) = (self.begin_condition(), self.pop_reg());
        if let Some(equal) = equal {
            let zero = self.zero(XMM15);
            self.asm.vex(equal, XMM15, vector, zero);
            vector = XMM15;
        }
        self.asm.vex2(PTEST, vector, vector);
        self.push_condition(usage, if equal.is_some() { Cond::EQ } else { Cond::NE });
    }

    fn bitmask(&mut self, op: Op) {
        let (from, to) = (self.pop_reg(), self.result(Ty::I32, RegSet::EMPTY));
        match op {
            Op::I8x16Bitmask => self.asm.vex2(PMOVMSKB, to, from),
            Op::I16x8Bitmask => {
                let zero = self.zero(XMM15);
                self.asm.vex(PACKSSWB, XMM15, from, zero);
                self.asm.vex2(PMOVMSKB, to, XMM15);
            }
            _ => self
                .asm
                .vex2(MOVMSKPS.packed(op == Op::I64x2Bitmask), to, from),
        }
    }

    /// A popped count, modulo a lane's bits, plus `extra`.
    fn count(&mut self, count: Value, bits: u8, extra: u8) -> Count {
        if let Some(count) = count.imm() {
            return Count::Imm(count as u8 % bits + extra);
        }
        let reg = self.temp(Ty::V128);
        self.load(RAX, count);
        self.asm.alu_imm(Alu::And, false, RAX, i32::from(bits) - 1);
        if extra != 0 {
            self.asm.alu_imm(Alu::Add, false, RAX, extra.into());
        }
        self.asm.vex2(MOVD, reg, RAX);
        Count::Reg(reg)
    }

    fn shift_lanes(&mut self, shift: Shift, bits: u8, to: Reg, from: Reg, count: Count) {
        let size = bits.ilog2() as usize - 4;
        let (by_reg, extension) = match shift {
            Shift::Left => (SHIFT_LEFT[size], ext::PSLL),
            Shift::Right => (SHIFT_RIGHT[size], ext::PSRL),
            Shift::Arithmetic => (SHIFT_ARITHMETIC[size], ext::PSRA),
        };
        match count {
            Count::Imm(count) => self
                .asm
                .vex_imm(SHIFT_BY_IMM[size], extension, to, from, count),
            Count::Reg(count) => self.asm.vex(by_reg, to, from, count),
        }
    }

    fn shift_vector(&mut self, shift: Shift, bits: u8) {
        let count = self.pop();
        let (count, (from, to)) = (self.count(count, bits, 0), self.vector_in_out(Ty::V128));
        if (shift, bits) != (Shift::Arithmetic, 64) {
            return self.shift_lanes(shift, bits, to, from, count);
        }
        // There is no such instruction, but a logical shift between two flips of a negative lane is one.
        let zero = self.zero(XMM15);
        self.asm.vex(PCMPGTQ, XMM15, zero, from);
        let flipped = self.temp(Ty::V128);
        self.asm.vex(PXOR, flipped, from, XMM15);
        self.shift_lanes(Shift::Right, 64, flipped, flipped, count);
        self.asm.vex(PXOR, to, flipped, XMM15);
    }

    /// Bytes are shifted as 16-bit lanes.
    fn shift_bytes(&mut self, shift: Shift) {
        let (count, from, temp) = (self.pop(), self.pop_reg(), self.temp(Ty::V128));
        if shift == Shift::Arithmetic {
            let count = self.count(count, 8, 8);
            for (half, unpack) in [(temp, PUNPCKLBW), (XMM15, PUNPCKHBW)] {
                self.asm.vex(unpack, half, from, from);
                self.shift_lanes(shift, 16, half, half, count);
            }
            return self.finish_vector(PACKSSWB, temp, XMM15);
        }
        // The low bits of each byte are those that stay in it, before a shift left or after a shift right.
        let count = self.count(count, 8, 0);
        let low_bits = match count {
            Count::Imm(count) => self.splatted(8, 0xff >> count),
            Count::Reg(_) => {
                let bytes = self.splatted(16, 0xff);
                self.asm.load(16, temp, bytes);
                self.shift_lanes(Shift::Right, 16, temp, temp, count);
                self.asm.vex(PACKUSWB, temp, temp, temp);
                temp.into()
            }
        };
        if shift == Shift::Right {
            self.shift_lanes(shift, 16, XMM15, from, count);
            return self.finish_vector(PAND, XMM15, low_bits);
        }
        self.asm.vex(PAND, XMM15, from, low_bits);
        let to = self.vector_result();
        self.shift_lanes(shift, 16, to, XMM15, count);
    }

    /// Looks up each half of each byte in a table.
    fn popcnt_bytes(&mut self) {
        let counts = u128::from_le_bytes(std::array::from_fn(|nibble| nibble.count_ones() as u8));
        let (from, low, high) = (self.pop_reg(), self.temp(Ty::V128), self.temp(Ty::V128));
        let (table, nibbles) = (self.asm.constant(counts), self.splatted(8, 0x0f));
        self.asm.load(16, XMM15, table);
        self.shift_lanes(Shift::Right, 16, high, from, Count::Imm(4));
        for (half, source) in [(low, from), (high, high)] {
            self.asm.vex(PAND, half, source, nibbles);
            self.asm.vex(PSHUFB, half, XMM15, half);
        }
        self.finish_vector(PADDB, low, high);
    }

    /// Multiplies 64-bit lanes by their halves.
    fn mul_quads(&mut self) {
        let ((a, b), cross) = (self.pop_vectors(), self.temp(Ty::V128));
        for (product, high, low) in [(cross, a, b), (XMM15, b, a)] {
            self.shift_lanes(Shift::Right, 64, product, high, Count::Imm(32));
            self.asm.vex(PMULUDQ, product, product, low);
        }
        self.asm.vex(PADDQ, cross, cross, XMM15);
        self.shift_lanes(Shift::Left, 64, cross, cross, Count::Imm(32));
        self.asm.vex(PMULUDQ, XMM15, a, b);
        self.finish_vector(PADDQ, cross, XMM15);
    }

    fn extmul(&mut self, extend: Opcode, is_high: bool, multiply: Opcode) {
        let ((a, b), temp) = (self.pop_vectors(), self.temp(Ty::V128));
        for (wide, narrow) in [(temp, a), (XMM15, b)] {
            match (is_high, extend) {
                (false, _) => self.asm.vex2(extend, wide, narrow),
                // The multiplication reads only the low half of each lane.
                (true, PMOVZXDQ) => self.asm.vex(PUNPCKHDQ, wide, narrow, narrow),
                (true, _) => {
                    self.asm.vex(PUNPCKHQDQ, wide, narrow, narrow);
                    self.asm.vex2(extend, wide, wide);
                }
            }
        }
        self.finish_vector(multiply, temp, XMM15);
    }

    /// Interleaves the low and high halves of 16-bit lanes' products.
    fn extmul_words(&mut self, multiply_high: Opcode, unpack: Opcode) {
        let ((a, b), to) = (self.pop_vectors(), self.vector_result());
        self.asm.vex(multiply_high, XMM15, a, b);
        self.asm.vex(PMULLW, to, a, b);
        self.asm.vex(unpack, to, to, XMM15);
    }

    /// Pops two vectors of signed bytes, and adds adjacent products, with saturation, into a new register.
    fn dot_bytes(&mut self) -> Reg {
        let ((a, b), products) = (self.pop_vectors(), self.temp(Ty::V128));
        // The instruction takes one factor as unsigned, so that one's top bit is subtracted apart. Neither
        // part can saturate.
        let low_bits = self.splatted(8, 0x7f);
        self.asm.vex(PAND, products, b, low_bits);
        self.asm.vex(PXOR, XMM15, b, products);
        self.asm.vex(PMADDUBSW, products, products, a);
        self.asm.vex(PMADDUBSW, XMM15, XMM15, a);
        self.asm.vex(PSUBSW, products, products, XMM15);
        products
    }
}
