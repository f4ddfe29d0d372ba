//! Explicit bounds checks, and the guards that keep a wrong guess of one from reaching its address: see
//! [`breakeven_runtime::speculation`]. Cranelift guards a `br_table` itself.

use breakeven_runtime::Trap;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{InstBuilder, Value};

use super::Translator;
use crate::tables::trap_code;

/// A check that has been passed: the condition on which it would have trapped.
#[must_use]
pub(super) struct Checked(Value);

impl Translator<'_> {
    /// Traps if the relation holds.
    pub(super) fn check(&mut self, a: Value, relation: IntCC, b: Value, trap: Trap) -> Checked {
        let is_outside = self.ins().icmp(relation, a, b);
        self.ins().trapnz(is_outside, trap_code(trap));
        Checked(is_outside)
    }

    /// Traps unless `len` items from `start` lie within `size`, which is 64 bits wide.
    pub(super) fn check_range(
        &mut self,
        start: Value,
        len: Value,
        size: Value,
        trap: Trap,
    ) -> Checked {
        let may_overflow = self.type_of(start) == I64 || self.type_of(len) == I64;
        let (start, len) = (self.resize(start, I64), self.resize(len, I64));
        let mut end = self.ins().iadd(start, len);
        if may_overflow {
            let wrapped = self.ins().icmp(IntCC::UnsignedLessThan, end, start);
            let most = self.int(I64, u64::MAX);
            end = self.ins().select_spectre_guard(wrapped, most, end);
        }
        self.check(end, IntCC::UnsignedGreaterThan, size, trap)
    }

    /// The address that a check was for, which is null on a wrong guess.
    pub(super) fn guard(&mut self, Checked(is_outside): Checked, address: Value) -> Value {
        let null = self.int(I64, 0);
        self.ins().select_spectre_guard(is_outside, null, address)
    }
}
