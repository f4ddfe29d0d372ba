//! Instructions on registers and immediates.

use super::op::{self, Modifier, neon};
use super::operand::Test;
use super::*;

/// The bits that tell the additions apart, and the logical instructions, in every form.
const KIND: u32 = 0xe000_0000;

impl Reg {
    /// Its number in an instruction.
    #[inline(always)]
    pub(super) const fn number(self) -> u32 {
        self.0 as u32 % 32
    }
}

/// How many bits an integer has.
#[inline(always)]
pub fn bits(wide: bool) -> u32 {
    32 << u32::from(wide)
}

/// The fields of an addition's immediate, which has twelve bits and may be shifted by twelve.
#[inline(always)]
fn addend(value: u64) -> Option<u32> {
    match value {
        0..0x1000 => Some(value as u32),
        _ => (value & !0xff_f000 == 0).then_some(1 << 12 | value as u32 >> 12),
    }
}

/// The fields of a logical immediate: a rotated run of ones, repeated every 2, 4, 8, 16, 32 or 64 bits.
#[inline]
fn bitmask(wide: bool, value: u64) -> Option<u32> {
    let value = if wide {
        value
    } else {
        value << 32 | value & 0xffff_ffff
    };
    if value == 0 || value == u64::MAX {
        return None;
    }
    // Turn it so that a run starts at bit 0. One period is then the ones at the bottom and the zeros at the top.
    let start = (value & !value.rotate_left(1)).trailing_zeros();
    let turned = value.rotate_right(start);
    let ones = turned.trailing_ones();
    let period = ones + turned.leading_zeros();
    let (rotation, length) = (
        start.wrapping_neg() & (period - 1),
        (2 * period).wrapping_neg() | (ones - 1),
    );
    (value.rotate_right(period) == value)
        .then_some((period / 64) << 12 | rotation << 6 | length & 63)
}

/// The eight bits that `fmov` expands to a float: a sign, three of the exponent and four of the fraction.
pub fn float_immediate(double: bool, float: u64) -> Option<u32> {
    let (zeros, repeats) = if double { (48, 8) } else { (19, 5) };
    let (sign, exponent) = (
        float >> (bits(double) - 1) & 1,
        float >> (zeros + 6) & ((2 << repeats) - 1),
    );
    let fits =
        float.trailing_zeros() >= zeros && [1 << repeats, (1 << repeats) - 1].contains(&exponent);
    fits.then_some((sign << 7 | float >> zeros & 0x7f) as u32)
}

impl Assembler {
    /// Appends an instruction that writes no register.
    #[inline(always)]
    pub(super) fn emit(&mut self, opcode: Opcode) {
        self.put(opcode.0.into(), 4);
    }

    /// Appends one that has all its operands but the register that it writes.
    #[inline(never)]
    pub(super) fn op1(&mut self, opcode: Opcode, to: Reg) {
        self.known().overwrite(to.set());
        self.emit(opcode.with(to.number(), 0));
    }

    #[inline(always)]
    pub(super) fn op2(&mut self, opcode: Opcode, to: Reg, from: Reg) {
        self.op1(opcode.with(from.number(), 5), to);
    }

    #[inline(always)]
    pub(super) fn op3(&mut self, opcode: Opcode, to: Reg, a: Reg, b: Reg) {
        self.op2(opcode.with(b.number(), 16), to, a);
    }

    /// A multiplication, whose product is added to `base` or subtracted from it.
    pub(super) fn multiply_add(&mut self, opcode: Opcode, to: Reg, [a, b]: [Reg; 2], base: Reg) {
        self.op3(opcode.with(base.number(), 10), to, a, b);
    }

    /// An addition or a subtraction, if one instruction can take the immediate. Either register may be `sp`.
    #[inline(always)]
    fn try_add_imm(&mut self, opcode: Opcode, to: Reg, from: Reg, imm: i64) -> bool {
        // Subtracting the negation gives the same flags too.
        let opcode = Opcode((opcode.0 & KIND | 0x1100_0000) ^ u32::from(imm < 0) << 30);
        let fields = addend(imm.unsigned_abs());
        fields.inspect(|&fields| self.op2(opcode.with(fields, 10), to, from));
        fields.is_some()
    }

    /// Any of the four additions and subtractions. It may use `x16`, which `from` is not.
    #[inline]
    pub(super) fn arithmetic_imm(&mut self, opcode: Opcode, to: Reg, from: Reg, imm: i64) {
        if !self.try_add_imm(opcode, to, from, imm) {
            self.by_temporary(opcode, to, from, imm as u64);
        }
    }

    /// `to = from + imm`, which leaves the flags alone. It may use `x16`, which `from` is not.
    #[inline]
    pub(super) fn add_imm(&mut self, wide: bool, to: Reg, from: Reg, imm: i64) {
        if !self.try_add_imm(op::ADD.wide(wide), to, from, imm) {
            self.add_large(op::ADD.wide(wide), to, from, imm);
        }
    }

    #[inline(never)]
    fn add_large(&mut self, add: Opcode, to: Reg, from: Reg, imm: i64) {
        if imm.unsigned_abs() >> 24 != 0 {
            return self.by_temporary(add, to, from, imm as u64);
        }
        self.try_add_imm(add, to, from, imm - imm % 0x1000);
        self.try_add_imm(add, to, to, imm % 0x1000);
    }

    /// Any of the four logical instructions. It may use `x16`, which `from` is not.
    pub(super) fn logic_imm(&mut self, opcode: Opcode, to: Reg, from: Reg, imm: u64) {
        match bitmask(opcode.0 >> 31 == 1, imm) {
            Some(fields) => self.op2(
                Opcode(opcode.0 & KIND | 0x1200_0000).with(fields, 10),
                to,
                from,
            ),
            None => self.by_temporary(opcode, to, from, imm),
        }
    }

    #[inline(never)]
    fn by_temporary(&mut self, opcode: Opcode, to: Reg, from: Reg, imm: u64) {
        self.move_imm(X16, imm & u64::MAX >> (64 - bits(opcode.0 >> 31 == 1)));
        self.op3(opcode, to, from, X16);
    }

    /// Puts a constant in a general register, with as few instructions as its halfwords allow.
    #[inline]
    pub(super) fn move_imm(&mut self, to: Reg, value: u64) {
        match u16::try_from(value) {
            Ok(value) => self.op1(op::MOVZ.with(value.into(), 5), to),
            Err(_) => self.move_halfwords(to, value),
        }
    }

    fn move_halfwords(&mut self, to: Reg, value: u64) {
        let wide = value >> 32 != 0;
        let halfword = |at: u32| u32::from((value >> (16 * at)) as u16);
        let unlike = |fill| (0..bits(wide) / 16).filter(move |&at| halfword(at) != fill);
        let (set, clear) = (unlike(0).count(), unlike(0xffff).count());
        if set.min(clear) > 1 && bitmask(wide, value).is_some() {
            return self.logic_imm(op::ORR.wide(wide), to, ZR, value);
        }
        let (first, fill) = if clear < set {
            (op::MOVN, 0xffff)
        } else {
            (op::MOVZ, 0)
        };
        let mut rest = unlike(fill);
        let at = rest.next().unwrap_or(0);
        self.op1(
            first.wide(wide).with(at, 21).with(halfword(at) ^ fill, 5),
            to,
        );
        for at in rest {
            self.op1(op::MOVK.wide(wide).with(at, 21).with(halfword(at), 5), to);
        }
    }

    /// `sbfm` or `ubfm`, which rotate right and keep the bits up to `top`.
    #[inline]
    pub(super) fn bitfield(
        &mut self,
        opcode: Opcode,
        wide: bool,
        to: Reg,
        from: Reg,
        rotation: u32,
        top: u32,
    ) {
        self.op2(
            opcode
                .wide(wide)
                .with(wide.into(), 22)
                .with(rotation, 16)
                .with(top, 10),
            to,
            from,
        );
    }

    /// Extends the sign of the low `bytes`.
    pub(super) fn extend_signed(&mut self, wide: bool, bytes: u32, to: Reg, from: Reg) {
        self.bitfield(op::SBFM, wide, to, from, 0, 8 * bytes - 1);
    }

    #[inline]
    pub(super) fn shift_imm(&mut self, shift: Shift, wide: bool, to: Reg, from: Reg, count: u32) {
        let top = bits(wide) - 1;
        match shift {
            Shift::Left => self.bitfield(
                op::UBFM,
                wide,
                to,
                from,
                count.wrapping_neg() & top,
                top - count,
            ),
            Shift::Right => self.bitfield(op::UBFM, wide, to, from, count, top),
            Shift::Arithmetic => self.bitfield(op::SBFM, wide, to, from, count, top),
        }
    }

    /// `to = a + (b << count)`.
    #[inline]
    pub(super) fn add_scaled(&mut self, wide: bool, to: Reg, a: Reg, b: Reg, count: u32) {
        self.op3(
            Modifier::shift(Shift::Left, count).on(op::ADD).wide(wide),
            to,
            a,
            b,
        );
    }

    /// Brings a condition into the flags, and returns its code.
    #[inline]
    pub(super) fn in_flags(&mut self, cond: Cond) -> u32 {
        match cond.test() {
            Test::Flags(code) => return code,
            Test::Whole(reg, wide) => self.test(wide, reg),
            Test::Bit(reg, bit) => self.logic_imm(op::ANDS.wide(bit >= 32), ZR, reg, 1 << bit),
        }
        cond.code_after_test()
    }

    /// A conditional select of any kind: `a` if the condition with a code holds, and otherwise `b`.
    #[inline]
    pub(super) fn choose(&mut self, opcode: Opcode, code: u32, to: Reg, a: Reg, b: Reg) {
        self.op3(opcode.with(code, 12), to, a, b);
    }

    /// Takes each bit from one of two vectors, by a mask.
    pub(super) fn blend(&mut self, to: Reg, mask: Reg, if_set: Reg, if_clear: Reg) {
        if to == if_set {
            self.op3(neon::BIF, to, if_clear, mask);
        } else if to == if_clear {
            self.op3(neon::BIT, to, if_set, mask);
        } else {
            self.copy(to, mask);
            self.op3(neon::BSL, to, if_set, if_clear);
        }
    }
}
