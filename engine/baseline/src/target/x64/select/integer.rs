//! Integer arithmetic, except division.

use breakeven_module::ops::code;

use crate::codegen::{Codegen, Loc, Ty, Value};
use crate::target::x64::op::ext;
use crate::target::x64::*;

impl Integers for Codegen<'_> {
    #[inline(never)]
    fn add(&mut self) {
        let (a, b) = self.pop_commuting();
        if let Some(imm) = b.imm() {
            return self.add_imm(a, imm);
        }
        let wide = a.ty().is_wide();
        if let (Loc::Reg(x), Loc::Reg(y)) = (a.loc(), b.loc()) {
            let to = self.result(a.ty(), x.set() | y.set());
            if to == x || to == y {
                return self
                    .asm
                    .alu(Alu::Add, wide, to, if to == x { y } else { x });
            }
            return self.asm.lea(wide, to, Rm::indexed(x, y, 0, 0));
        }
        let (to, other) = self.commuting_result(a, b);
        self.asm.alu(Alu::Add, wide, to, other);
    }

    #[inline(never)]
    fn sub(&mut self) {
        let (a, b) = self.pop_two();
        if let Some(imm) = b.imm().and_then(i32::checked_neg) {
            return self.add_imm(a, imm);
        }
        if a.imm() == Some(0) {
            let to = self.result_from(b);
            return self.asm.op(op::UNARY.wide(a.ty().is_wide()), ext::NEG, to);
        }
        let (b, to) = (self.operand(b), self.result_from(a));
        self.asm.alu(Alu::Sub, a.ty().is_wide(), to, b);
    }

    #[inline(never)]
    fn mul(&mut self) {
        let (a, b) = self.pop_commuting();
        let wide = a.ty().is_wide();
        let Some(imm) = b.imm() else {
            let (to, other) = self.commuting_result(a, b);
            return self.asm.op(op::IMUL.wide(wide), to, other);
        };
        let from = self.operand(a);
        let to = self.result(a.ty(), from.regs());
        match (a.loc(), imm) {
            (Loc::Reg(from), 3 | 5 | 9) => {
                self.asm
                    .lea(wide, to, Rm::indexed(from, from, imm.ilog2() as u8, 0))
            }
            _ => self.asm.imul_imm(wide, to, from, imm),
        }
    }

    #[inline]
    fn and(&mut self, wide: bool) {
        let mask = self.stack.last().and_then(|mask| mask.unsigned());
        let opcode = match mask {
            Some(0xff) => op::MOVZX8,
            Some(0xffff) => op::MOVZX16,
            Some(0xffff_ffff) => op::MOV,
            _ => return self.logic(Logic::And),
        };
        self.pop();
        self.unary(Ty::int(wide), opcode);
        self.mark_narrow();
    }

    fn logic(&mut self, logic: Logic) {
        let (a, b) = self.pop_commuting();
        let (alu, wide) = (Alu::from(logic), a.ty().is_wide());
        if let Some(imm) = b.imm() {
            let to = self.result_from(a);
            if alu == Alu::And && imm >= 0 {
                self.mark_narrow();
            }
            return self.asm.alu_imm(alu, wide, to, imm);
        }
        let (to, other) = self.commuting_result(a, b);
        self.asm.alu(alu, wide, to, other);
    }

    fn shift(&mut self, shift: Shift) {
        let (a, b) = self.pop_two();
        let wide = a.ty().is_wide();
        let Some(count) = b
            .unsigned()
            .map(|count| count as u32 & (8 * a.ty().bytes() - 1))
        else {
            let opcode = match shift {
                Shift::Left => op::SHLX,
                Shift::Right => op::SHRX,
                Shift::Arithmetic => op::SARX,
            };
            let (from, count) = (self.operand(a), self.in_reg_or(b, RAX));
            let to = self.result(a.ty(), RegSet::GENERAL);
            return self.asm.vex(opcode.wide(wide), to, count, from);
        };
        if shift == Shift::Left && (1..=3).contains(&count) {
            return self.scale(a, count as u8);
        }
        let to = self.result_from(a);
        self.asm.shift_imm(shift, wide, to, count);
        if shift == Shift::Right && count >= 32 {
            self.mark_narrow();
        }
    }

    #[inline(never)]
    fn rotate(&mut self, is_left: bool) {
        let (a, b) = self.pop_two();
        let (wide, from) = (a.ty().is_wide(), self.operand(a));
        if let Some(count) = b.unsigned() {
            let right = if is_left { count.wrapping_neg() } else { count } as u32
                & (8 * a.ty().bytes() - 1);
            let to = self.result(a.ty(), from.regs());
            return self
                .asm
                .vex2_imm(op::RORX.wide(wide), to, from, right as u8);
        }
        let (forward, back) = if is_left {
            (op::SHLX, op::SHRX)
        } else {
            (op::SHRX, op::SHLX)
        };
        let count = self.in_reg(b);
        let to = self.result(a.ty(), RegSet::GENERAL);
        self.asm.mov(false, RAX, count);
        self.asm.op(op::UNARY, ext::NEG, RAX);
        self.asm.vex(back.wide(wide), RAX, RAX, from);
        self.asm.vex(forward.wide(wide), to, count, from);
        self.asm.alu(Alu::Or, wide, to, RAX);
    }
}

impl Codegen<'_> {
    /// Pushes a register for the result of a commutative operation, with one operand in it, and returns
    /// it with the other.
    #[inline(always)]
    fn commuting_result(&mut self, a: Value, b: Value) -> (Reg, Rm) {
        let to = self.target(a.ty(), a.regs() | b.regs());
        let (first, second) = if b.regs().has(to) { (b, a) } else { (a, b) };
        if second.regs().has(to) && second.loc() != first.loc() {
            // One is the other's address.
            let (address, loaded) = if first.holder() == to {
                (first, second)
            } else {
                (second, first)
            };
            self.push_reg(address.ty(), to);
            return (to, self.operand(loaded));
        }
        self.load(to, first);
        let second = self.operand(second);
        self.push_reg(a.ty(), to);
        (to, second)
    }

    #[inline]
    fn add_imm(&mut self, mut a: Value, imm: i32) {
        // Go computes every address in 64 bits, and then wraps it.
        if a.ty().is_wide() && matches!(a.loc(), Loc::Reg(_)) && self.consume(code::I32WrapI64) {
            a = a.cast(Ty::I32);
        }
        let wide = a.ty().is_wide();
        if let (Some(first), false) = (a.imm(), wide) {
            return self.push(a.ty(), Loc::Const(first.wrapping_add(imm).into()));
        }
        let to = self.result(a.ty(), a.regs());
        match a.loc() {
            Loc::Reg(from) if from != to => self.asm.lea(wide, to, Rm::at(from, imm)),
            _ => {
                self.load(to, a);
                self.asm.alu_imm(Alu::Add, wide, to, imm);
            }
        }
    }

    /// An operation that is one instruction, from a register or memory to a register.
    pub(super) fn unary(&mut self, ty: Ty, opcode: Opcode) {
        let from = self.pop_operand();
        let to = self.result(ty, from.regs());
        self.asm.op(opcode, to, from);
    }

    /// A shift that an address can do, together with an addition if one follows.
    fn scale(&mut self, value: Value, count: u8) {
        let (ty, wide, index) = (value.ty(), value.ty().is_wide(), self.in_reg(value));
        let add = if wide { code::I64Add } else { code::I32Add };
        let mut ahead = self.reader;
        let next = u32::from(ahead.byte());
        if matches!(next, code::LocalGet | code::I32Const | code::I64Const) {
            let immediate = ahead.i64();
            if u32::from(ahead.peek()) == add {
                self.consume(next);
                if next == code::LocalGet {
                    self.local_get();
                } else {
                    self.reader = ahead;
                    self.push(ty, Loc::Const(immediate));
                }
            }
        }
        if !self.consume(add) {
            let to = self.result(ty, index.set());
            if to == index {
                return self.asm.shift_imm(Shift::Left, wide, to, count.into());
            }
            return self.asm.lea(wide, to, Rm::scaled(index, count, 0));
        }
        let base = self.pop();
        let address = match base.imm() {
            Some(imm) => Rm::scaled(index, count, imm),
            None => Rm::indexed(self.in_reg_or(base, RAX), index, count, 0),
        };
        let to = self.result(ty, RegSet::GENERAL);
        self.asm.lea(wide, to, address);
    }

    /// `i64.add128` or `i64.sub128`, by the instructions for the low and the high half.
    pub(super) fn arithmetic_128(&mut self, low: Alu, high: Alu) {
        let ((b_low, b_high), (a_low, a_high)) = (self.pop_two(), self.pop_two());
        let (b_low, b_high) = (self.operand(b_low), self.operand(b_high));
        let (to_low, to_high) = (self.in_temp(a_low), self.in_temp(a_high));
        self.asm.alu(low, true, to_low, b_low);
        self.asm.alu(high, true, to_high, b_high);
        self.push_reg(Ty::I64, to_low);
        self.push_reg(Ty::I64, to_high);
    }

    /// `i64.mul_wide`, by what the register field means to the instruction.
    pub(super) fn mul_wide(&mut self, signedness: Reg) {
        self.claim(RDX);
        let (a, b) = self.pop_two();
        let b = self.operand(b);
        self.load(RAX, a);
        self.asm.op(op::UNARY.w(), signedness, b);
        let low = self.temp(Ty::I64);
        self.asm.copy(low, RAX);
        self.push_reg(Ty::I64, low);
        self.push_reg(Ty::I64, RDX);
    }
}
