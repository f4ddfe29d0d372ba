//! What is known of references: which are not null, and which are not `i31`s. That spares their tests.
//!
//! An operand carries its own facts. A tracked local's last from one access to the next, and to a label if
//! every way there has them.

use breakeven_module::{HeapType, ValType};
use breakeven_runtime::Trap;

use super::Codegen;
use super::value::Facts;
use crate::target::*;

impl Facts {
    /// Those of every value of a type.
    pub fn of(ty: ValType) -> Self {
        use HeapType::{Array, Concrete, Struct};
        let ValType::Ref(ty) = ty else {
            return Self::default();
        };
        Self {
            is_non_null: !ty.nullable,
            is_no_i31: matches!(ty.heap, Concrete(_) | Struct | Array),
        }
    }
}

impl Codegen<'_> {
    /// Pops a traced reference into a register, and traps if it is null.
    pub fn pop_non_null(&mut self, trap: Trap) -> Reg {
        let value = self.pop();
        let reference = self.in_reg(value);
        if !value.facts().is_non_null {
            self.trap_if_null(reference, trap);
            self.note_non_null(reference);
        }
        reference
    }

    /// Adds to what is known of the top operand, and of any local that shares its register.
    pub fn learn(&mut self, facts: Facts) {
        let top = self.stack.top_mut();
        top.add_facts(facts);
        if let (true, reg) = (facts.is_non_null, top.holder()) {
            self.note_non_null(reg);
        }
    }

    fn note_non_null(&mut self, reg: Reg) {
        let residents = &mut self.regs.residents;
        if residents.held.has(reg) {
            residents.non_null |= self.locals[residents.local(reg)].usage.bit & self.roots.tracked;
        }
    }

    /// Follows a `local.get`.
    #[inline]
    pub fn recall_local(&mut self) {
        let local = &self.locals[self.scan.accesses[self.next.access as usize - 1].local];
        if local.usage.bit & self.roots.tracked != 0 {
            self.stack.top_mut().add_facts(Facts {
                is_non_null: local.usage.bit & self.regs.residents.non_null != 0,
                is_no_i31: local.is_no_i31,
            });
        }
    }

    /// Comes before a `local.set` or a `local.tee`.
    #[inline]
    pub fn remember_local(&mut self) {
        let local = self.scan.accesses[self.next.access as usize].local;
        let bit = self.locals[local].usage.bit & self.roots.tracked;
        let non_null = &mut self.regs.residents.non_null;
        *non_null &= !bit;
        if self.stack[self.stack.len() - 1].facts().is_non_null {
            *non_null |= bit;
        }
    }
}
