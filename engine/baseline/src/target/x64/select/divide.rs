//! Division and remainder. A constant divisor becomes a multiplication.

use breakeven_runtime::Trap;
use breakeven_runtime::code::Reciprocal;

use crate::codegen::{Codegen, Loc, Ty, Value};
use crate::target::x64::op::ext;
use crate::target::x64::*;

impl Divisions for Codegen<'_> {
    fn divide_by_variable(
        &mut self,
        Division {
            is_signed,
            is_remainder,
        }: Division,
    ) {
        self.claim(RDX);
        let (a, b) = self.pop_two();
        let (wide, b, done) = (a.ty().is_wide(), self.operand(b), self.asm.label());
        self.load(RAX, a);
        if is_signed {
            // Only -1 can overflow, and the fault would not tell that from a zero divisor.
            self.asm.alu_imm(Alu::Cmp, wide, b, -1);
            self.divert(Cond::EQ, done, |this| {
                if is_remainder {
                    return this.asm.load_imm(RDX, 0);
                }
                this.asm.op(op::UNARY.wide(wide), ext::NEG, RAX);
                this.trap_if(Cond::OVERFLOW, Trap::IntegerOverflow);
            });
            self.asm.extend_into_rdx(wide);
        } else {
            self.asm.alu(Alu::Xor, false, RDX, RDX);
        }
        self.asm
            .site(self.position, Some(Trap::IntegerDivisionByZero));
        self.asm.op(
            op::UNARY.wide(wide),
            if is_signed { ext::IDIV } else { ext::DIV },
            b,
        );
        self.asm.bind(done);
        if is_remainder {
            self.push_reg(a.ty(), RDX)
        } else {
            self.push_copy(a.ty(), RAX)
        }
    }

    fn divide_by_constant(
        &mut self,
        Division {
            is_signed,
            is_remainder,
        }: Division,
        ty: Ty,
        divisor: u64,
    ) {
        let wide = ty.is_wide();
        if wide {
            self.claim(RDX);
        }
        let (a, b) = self.pop_two();
        let dividend = self.in_reg(a);

        let quotient = if wide {
            Self::quotient_64
        } else {
            Self::quotient_32
        };
        quotient(
            self,
            dividend,
            Reciprocal::new(divisor, wide, is_signed),
            is_signed,
        );
        if !is_remainder {
            return self.push_copy(ty, RAX);
        }
        match b.imm() {
            Some(imm) => self.asm.imul_imm(wide, RAX, RAX, imm),
            None => {
                self.asm.load_imm(RDX, divisor);
                self.asm.op(op::IMUL.w(), RAX, RDX);
            }
        }
        let to = self.result_from(Value::new(ty, Loc::Reg(dividend)));
        self.asm.alu(Alu::Sub, wide, to, RAX);
    }
}

impl Codegen<'_> {
    /// Leaves a quotient in `rax`.
    fn quotient_32(&mut self, dividend: Reg, reciprocal: Reciprocal, is_signed: bool) {
        let temp = self.temp(Ty::I64);
        if is_signed {
            self.asm.op(op::MOVSXD.w(), temp, dividend);
        } else {
            self.asm
                .lea(true, temp, Rm::at(dividend, reciprocal.increment.into()));
        }
        self.asm.load_imm(RAX, reciprocal.multiplier);
        self.asm.op(op::IMUL.w(), RAX, temp);
        let shift = Shift::right(is_signed);
        self.asm.shift_imm(shift, true, RAX, 31 + reciprocal.log);
        if is_signed {
            self.asm.shift_imm(shift, false, temp, 31);
            self.asm.alu(Alu::Sub, false, RAX, temp);
        }
    }

    /// The same for 64 bits, with `rdx` claimed.
    fn quotient_64(
        &mut self,
        dividend: Reg,
        Reciprocal {
            multiplier, log, ..
        }: Reciprocal,
        is_signed: bool,
    ) {
        self.asm.load_imm(RAX, multiplier);
        self.asm.op(
            op::UNARY.w(),
            if is_signed { ext::IMUL } else { ext::MUL },
            dividend,
        );
        if is_signed {
            self.asm.lea(true, RAX, Rm::indexed(RDX, dividend, 0, 0));
            self.asm.shift_imm(Shift::Arithmetic, true, RAX, log - 1);
            self.asm.copy(RDX, dividend);
            self.asm.shift_imm(Shift::Arithmetic, true, RDX, 63);
            return self.asm.alu(Alu::Sub, true, RAX, RDX);
        }
        self.asm.copy(RAX, dividend);
        self.asm.alu(Alu::Sub, true, RAX, RDX);
        self.asm.shift_imm(Shift::Right, true, RAX, 1);
        self.asm.alu(Alu::Add, true, RAX, RDX);
        self.asm.shift_imm(Shift::Right, true, RAX, log - 1);
    }
}
