//! Division and remainder. A constant divisor becomes a multiplication.

use breakeven_module::Op::{self, *};
use breakeven_runtime::code::Reciprocal;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{InstBuilder, Value};

use super::Translator;

impl Translator<'_> {
    pub(super) fn divide(&mut self, op: Op) {
        let [a, b] = self.pop_array();
        let is_signed = matches!(op, I32DivS | I64DivS | I32RemS | I64RemS);
        let is_remainder = matches!(op, I32RemS | I64RemS | I32RemU | I64RemU);
        let sign_bit = 1 << (self.type_of(b).bits() - 1);
        let result = match self
            .known(b)
            .filter(|divisor| (2..sign_bit).contains(divisor))
        {
            None => match (is_signed, is_remainder) {
                (true, false) => self.ins().sdiv(a, b),
                (true, true) => self.ins().srem(a, b),
                (false, false) => self.ins().udiv(a, b),
                (false, true) => self.ins().urem(a, b),
            },
            Some(divisor) if !is_signed && divisor.is_power_of_two() => match is_remainder {
                true => self.ins().band_imm_u(a, divisor as i64 - 1),
                false => self.ins().ushr_imm_u(a, i64::from(divisor.ilog2())),
            },
            Some(divisor) if is_remainder => {
                let quotient = self.quotient(a, divisor, is_signed);
                let product = self.ins().imul(quotient, b);
                self.ins().isub(a, product)
            }
            Some(divisor) => self.quotient(a, divisor, is_signed),
        };
        self.push(result);
    }

    fn quotient(&mut self, n: Value, divisor: u64, is_signed: bool) -> Value {
        let ty = self.type_of(n);
        let Reciprocal {
            multiplier,
            log,
            increment,
        } = Reciprocal::new(divisor, ty == I64, is_signed);
        let (multiplier, log) = (self.int(I64, multiplier), i64::from(log));
        let floor = match (ty, is_signed) {
            (I32, false) => {
                let mut wide = self.resize(n, I64);
                if increment {
                    wide = self.ins().iadd_imm_u(wide, 1);
                }
                let product = self.ins().imul(wide, multiplier);
                self.ins().ushr_imm_u(product, 31 + log)
            }
            (I32, true) => {
                let wide = self.ins().sextend(I64, n);
                let product = self.ins().imul(wide, multiplier);
                self.ins().sshr_imm_u(product, 31 + log)
            }
            (_, false) => {
                let high = self.ins().umulhi(n, multiplier);
                let rest = self.ins().isub(n, high);
                let half = self.ins().ushr_imm_u(rest, 1);
                let sum = self.ins().iadd(half, high);
                self.ins().ushr_imm_u(sum, log - 1)
            }
            (_, true) => {
                let high = self.ins().smulhi(n, multiplier);
                let sum = self.ins().iadd(n, high);
                self.ins().sshr_imm_u(sum, log - 1)
            }
        };
        let floor = self.resize(floor, ty);
        if !is_signed {
            return floor;
        }
        let sign = self.ins().sshr_imm_u(n, i64::from(ty.bits() - 1));
        self.ins().isub(floor, sign)
    }
}
