//! Comparisons and `select`.

use breakeven_module::ops::code;

use crate::codegen::{Codegen, Loc, Ty, Value};
use crate::target::x64::op::predicate;
use crate::target::x64::*;

impl Comparisons for Codegen<'_> {
    #[inline]
    fn nonzero(&mut self, value: Value) -> Cond {
        match value.loc() {
            Loc::Mem(address) => self.asm.compare(value.ty().is_wide(), address, 0),
            _ => {
                let reg = self.in_reg_or(value, RAX);
                self.asm.test(value.ty().is_wide(), reg);
            }
        }
        Cond::NE
    }

    #[inline(always)]
    fn relation(&mut self, cond: Cond, a: Value, b: Value) -> Cond {
        let wide = a.ty().is_wide();
        match (a.loc(), b.loc(), b.imm()) {
            (_, _, Some(0)) => _ = self.nonzero(a),
            (_, _, Some(imm)) => {
                let a = self.operand(a);
                self.asm.alu_imm(Alu::Cmp, wide, a, imm);
            }
            (Loc::Mem(a), Loc::Reg(b), _) => self.asm.alu_store(Alu::Cmp, wide, a, b),
            _ => {
                let (b, a) = (self.operand(b), self.in_reg_or(a, RAX));
                self.asm.alu(Alu::Cmp, wide, a, b);
            }
        }
        cond
    }

    #[inline(always)]
    fn overlap(&mut self, a: Value, b: Value) -> Cond {
        let wide = a.ty().is_wide();
        match b.imm() {
            Some(imm) => {
                let a = self.in_reg_or(a, RAX);
                self.asm.test_imm(wide, a, imm);
            }
            None => {
                let (b, a) = (self.operand(b), self.in_reg_or(a, RAX));
                self.asm.op(op::TEST.wide(wide), a, b);
            }
        }
        Cond::NE
    }

    #[inline(never)]
    fn select(&mut self) {
        let (mut cond, (mut chosen, mut other)) = (self.pop_condition(), self.pop_two());
        let ty = chosen.ty();
        if ty.is_vector() {
            self.asm.set_if(!cond, RAX);
            self.asm.alu_imm(Alu::Sub, false, RAX, 1);
            self.asm.vex2(op::MOVD, XMM15, RAX);
            return self.blend(chosen, other);
        }
        let to = self.target(ty, !RegSet::EMPTY);
        if chosen.holder() == to || chosen.is_const() && other.holder() != to {
            (chosen, other, cond) = (other, chosen, !cond);
        }
        self.load(to, other);
        if let Loc::Mem(from) = chosen.loc() {
            self.asm.cmov(cond, ty.is_wide(), to, from);
        } else {
            let from = self.in_reg_or(chosen, RAX);
            self.asm.cmov(cond, ty.is_wide(), to, from);
        }
        self.push_reg(ty, to);
    }
}

impl Codegen<'_> {
    /// Compares floats by one of the predicates of `vcmpps`.
    pub(super) fn compare_floats(&mut self, relation: u8) {
        let selects_floats = self
            .stack
            .iter()
            .nth_back(2)
            .is_some_and(|value| value.ty().is_vector());
        if selects_floats && self.consume(code::Select) {
            return self.select_by_floats(relation);
        }
        let (usage, (mut a, mut b)) = (self.begin_condition(), self.pop_two());
        // An unordered comparison reads as "below", so only "above" can be told from it by one flag.
        if matches!(relation, predicate::LT | predicate::LE) {
            (a, b) = (b, a);
        }
        let (double, b, a) = (a.ty().is_wide(), self.operand(b), self.in_reg_or(a, XMM15));
        let cond = match relation {
            predicate::LT | predicate::GT => Cond::ABOVE,
            predicate::LE | predicate::GE => Cond::ABOVE_EQ,
            _ => Cond::NE,
        };
        if cond == Cond::NE {
            self.asm
                .vex_imm(op::CMPPS.scalar(double), XMM15, a, b, relation);
            self.asm.vex2(op::MOVD_STORE, XMM15, RAX);
            self.asm.test(false, RAX);
        } else {
            self.asm.vex2(op::UCOMISS.packed(double), a, b);
        }
        self.push_condition(usage, cond);
    }

    /// A comparison of floats, and the `select` of floats or vectors that takes it.
    fn select_by_floats(&mut self, relation: u8) {
        let ((a, b), (if_set, if_clear)) = (self.pop_two(), self.pop_two());
        let double = a.ty().is_wide();
        // These are exactly what `vminss` and `vmaxss` do.
        let is_less = match ((if_set.loc(), if_clear.loc()), relation) {
            _ if if_set.ty() != a.ty() => None,
            (pair, predicate::LT | predicate::GT) if pair == (a.loc(), b.loc()) => {
                Some(relation == predicate::LT)
            }
            (pair, predicate::LT | predicate::GT) if pair == (b.loc(), a.loc()) => {
                Some(relation == predicate::GT)
            }
            _ => None,
        };
        if let Some(is_less) = is_less {
            self.push_value(if_set);
            self.push_value(if_clear);
            return self.vector_binary(if is_less { op::MINPS } else { op::MAXPS }.scalar(double));
        }
        let (b, a) = (self.operand(b), self.in_reg_or(a, XMM15));
        self.asm
            .vex_imm(op::CMPPS.scalar(double), XMM15, a, b, relation);
        self.blend(if_set, if_clear);
    }

    /// Pushes one of two floats or vectors, by the low 32 bits of `xmm15`, which are all set or all clear.
    fn blend(&mut self, if_set: Value, if_clear: Value) {
        let ty = if_set.ty();
        if ty != Ty::F32 {
            self.asm.vex2(op::PBROADCASTD, XMM15, XMM15);
        }
        let (if_set, if_clear, to) = (
            self.in_reg(if_set),
            self.in_reg(if_clear),
            self.result(ty, RegSet::VECTOR),
        );
        self.asm
            .vex_imm(op::BLENDVPS, to, if_clear, if_set, XMM15.0 << 4);
    }
}
