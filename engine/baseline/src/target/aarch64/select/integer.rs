//! Integer arithmetic, except division.
//!
//! An addition or a logical instruction can shift its last operand, and a multiplication can add. So when an
//! operand is the result of the last instruction, and nothing else needs it, that instruction is taken back.

use breakeven_module::ops::code;

use crate::codegen::{Codegen, Loc, Ty, Value};
use crate::target::aarch64::encode::bits;
use crate::target::aarch64::known::{Fusable, Last};
use crate::target::aarch64::op::{Modifier, neon};
use crate::target::aarch64::*;

impl Integers for Codegen<'_> {
    #[inline(never)]
    fn add(&mut self) {
        let (a, b) = self.pop_commuting();
        match b.loc() {
            Loc::Const(imm) => self.add_imm(a, imm),
            _ => self.combine(op::ADD, a, b),
        }
    }

    #[inline(never)]
    fn sub(&mut self) {
        let (a, b) = self.pop_two();
        match (a.loc(), b.loc()) {
            (_, Loc::Const(imm)) => self.add_imm(a, imm.wrapping_neg()),
            (Loc::Const(0), _) => self.combine(op::SUB, Value::new(a.ty(), Loc::Reg(ZR)), b),
            _ => self.combine(op::SUB, a, b),
        }
    }

    #[inline(never)]
    fn mul(&mut self) {
        let (a, b) = self.pop_commuting();
        let (ty, wide, from) = (a.ty(), a.ty().is_wide(), self.first(a));
        match b.unsigned() {
            Some(factor) if factor.is_power_of_two() => {
                self.shift_by(Shift::Left, ty, from, factor.ilog2())
            }
            Some(factor @ 3..) if (factor - 1).is_power_of_two() => {
                let to = self.output(ty);
                self.asm.add_scaled(wide, to, from, from, factor.ilog2());
            }
            _ => {
                let (factor, to) = (self.second(b), self.output(ty));
                self.asm.op3(op::MUL.wide(wide), to, from, factor);
                self.offer(to, wide, Fusable::Product(from, factor));
            }
        }
    }

    #[inline(always)]
    fn and(&mut self, _: bool) {
        self.logic(Logic::And);
    }

    fn logic(&mut self, logic: Logic) {
        let (a, b) = self.pop_commuting();
        let (ty, wide) = (a.ty(), a.ty().is_wide());
        let Some(imm) = b.unsigned() else {
            return self.combine(logic.into(), a, b);
        };
        if logic == Logic::And && self.extract_bits(a, imm) {
            return;
        }
        let (from, to) = (self.first(a), self.output(ty));
        if logic == Logic::Xor && b.imm() == Some(-1) {
            self.asm.op3(op::ORN.wide(wide), to, ZR, from);
            return self.offer(to, wide, Fusable::Modified(from, Modifier::INVERT));
        }
        self.asm
            .logic_imm(Opcode::from(logic).wide(wide), to, from, imm);
        if logic == Logic::And && imm >> 32 == 0 {
            self.mark_narrow();
        }
    }

    fn shift(&mut self, shift: Shift) {
        let (a, b) = self.pop_two();
        let (ty, wide, from) = (a.ty(), a.ty().is_wide(), self.first(a));
        if let Some(count) = b.unsigned() {
            return self.shift_by(shift, ty, from, count as u32 % bits(wide));
        }
        let count = self.second(b);
        self.finish(ty, op::LSLV.with(shift as u32, 10).wide(wide), from, count);
    }

    #[inline(never)]
    fn rotate(&mut self, is_left: bool) {
        let (a, b) = self.pop_two();
        let (ty, wide, from) = (a.ty(), a.ty().is_wide(), self.first(a));
        let Some(count) = b.unsigned() else {
            let mut count = self.second(b);
            if is_left {
                self.asm.op3(op::SUB, X17, ZR, count);
                count = X17;
            }
            return self.finish(ty, op::RORV.wide(wide), from, count);
        };
        let count = if is_left { count.wrapping_neg() } else { count } as u32 % bits(wide);
        let to = self.output(ty);
        self.asm.op3(
            op::EXTR.wide(wide).with(wide.into(), 22).with(count, 10),
            to,
            from,
            from,
        );
        self.offer(to, wide, Fusable::Modified(from, Modifier::rotate(count)));
    }
}

impl Codegen<'_> {
    /// Lets a later opcode take back the instruction that was just emitted.
    #[inline]
    fn offer(&mut self, to: Reg, wide: bool, operation: Fusable) {
        let end = self.asm.written().len() as u32;
        self.asm.known().last = Some(Last {
            end,
            to,
            wide,
            operation,
        });
    }

    /// What the last instruction did, if it made this popped value, and nothing else needs that.
    #[inline(always)]
    fn fusable(&mut self, value: Value) -> Option<Fusable> {
        let last = self
            .asm
            .known()
            .last
            .filter(|last| last.to == value.holder())?;
        let is_last = last.end as usize == self.asm.written().len();
        (is_last && last.wide == value.ty().is_wide() && self.is_spent(last.to))
            .then_some(last.operation)
    }

    fn take_back(&mut self) {
        self.asm.known().last = None;
        self.asm.rewind(4);
    }

    /// An addition, a subtraction or a logical instruction, whose second operand is no constant.
    #[inline(always)]
    fn combine(&mut self, opcode: Opcode, a: Value, b: Value) {
        let ty = a.ty();
        if let (Loc::Reg(x), Loc::Reg(y)) = (a.loc(), b.loc())
            && x != y
        {
            let made = (self.fusable(b).map(|made| (x, made)))
                .or_else(|| Some((y, self.fusable(a).filter(|_| opcode != op::SUB)?)));
            if made.is_some_and(|(other, made)| self.fuse(opcode, ty, other, made)) {
                return;
            }
        }
        let (a, b) = (self.first(a), self.second(b));
        self.finish(ty, opcode.wide(ty.is_wide()), a, b);
    }

    /// Does the last instruction's work and this one's together, if one instruction can.
    #[inline(never)]
    fn fuse(&mut self, opcode: Opcode, ty: Ty, other: Reg, made: Fusable) -> bool {
        let is_addition = opcode == op::ADD || opcode == op::SUB;
        let (opcode, a, b) = match made {
            Fusable::Modified(from, modifier) if !is_addition || modifier.suits_addition() => {
                (modifier.on(opcode), other, from)
            }
            Fusable::Product(a, b) if is_addition => {
                let opcode = if opcode == op::ADD {
                    op::MADD
                } else {
                    op::MSUB
                };
                (opcode.with(other.number(), 10), a, b)
            }
            _ => return false,
        };
        self.take_back();
        self.finish(ty, opcode.wide(ty.is_wide()), a, b);
        true
    }

    /// Does an `and` with a mask of low bits together with the shift to the right before it, if there is one.
    #[inline]
    fn extract_bits(&mut self, value: Value, mask: u64) -> bool {
        let Some(Fusable::Modified(from, modifier)) = self.fusable(value) else {
            return false;
        };
        let (ty, low) = (value.ty(), modifier.count());
        if modifier != Modifier::shift(Shift::Right, low)
            || mask == 0
            || mask & mask.wrapping_add(1) != 0
        {
            return false;
        }
        self.take_back();
        let (to, end) = (
            self.output(ty),
            bits(ty.is_wide()).min(low + mask.trailing_ones()),
        );
        self.asm
            .bitfield(op::UBFM, ty.is_wide(), to, from, low, end - 1);
        if end - low <= 32 {
            self.mark_narrow();
        }
        true
    }

    #[inline]
    fn add_imm(&mut self, mut a: Value, mut imm: i64) {
        // Go computes every address in 64 bits, and then wraps it.
        if a.ty().is_wide() && self.consume(code::I32WrapI64) {
            a = a.cast(Ty::I32);
        }
        if !a.ty().is_wide() {
            imm = (imm as i32).into();
            if let Loc::Const(first) = a.loc() {
                return self.push(Ty::I32, Loc::Const((first.wrapping_add(imm) as i32).into()));
            }
        }
        let (from, to) = (self.first(a), self.output(a.ty()));
        self.asm.add_imm(a.ty().is_wide(), to, from, imm);
    }

    fn shift_by(&mut self, shift: Shift, ty: Ty, from: Reg, count: u32) {
        let to = self.output(ty);
        self.asm.shift_imm(shift, ty.is_wide(), to, from, count);
        self.offer(
            to,
            ty.is_wide(),
            Fusable::Modified(from, Modifier::shift(shift, count)),
        );
        if shift == Shift::Right && count >= 32 {
            self.mark_narrow();
        }
    }

    pub(super) fn extend_signed(&mut self, ty: Ty, bytes: u32) {
        let value = self.pop();
        let (from, to) = (self.first(value), self.output(ty));
        self.asm.extend_signed(ty.is_wide(), bytes, to, from);
    }

    /// Only a vector's bytes can be counted.
    pub(super) fn count_ones(&mut self, ty: Ty) {
        let value = self.pop();
        let (from, to) = (self.first(value), self.output(ty));
        self.move_bits(true, V31, from);
        self.asm.op2(neon::CNT, V31, V31);
        self.asm.op2(neon::ADDV, V31, V31);
        self.move_bits(false, to, V31);
    }

    /// `i64.add128` or `i64.sub128`, by the instructions for the low and the high half.
    pub(super) fn arithmetic_128(&mut self, low: Opcode, high: Opcode) {
        let ((b_low, b_high), (a_low, a_high)) = (self.pop_two(), self.pop_two());
        let (to_low, to_high) = (self.temp(Ty::I64), self.temp(Ty::I64));
        for (opcode, to, a, b) in [(low, to_low, a_low, b_low), (high, to_high, a_high, b_high)] {
            let (a, b) = (self.first(a), self.second(b));
            self.asm.op3(opcode.wide(true), to, a, b);
            self.push_reg(Ty::I64, to);
        }
    }

    /// `i64.mul_wide`, by the instruction for the high half.
    pub(super) fn mul_wide(&mut self, high: Opcode) {
        let ((ty, a, b), low) = (self.pop_operands(), self.temp(Ty::I64));
        self.asm.op3(op::MUL.wide(true), low, a, b);
        self.push_reg(ty, low);
        self.finish(ty, high, a, b);
    }
}
