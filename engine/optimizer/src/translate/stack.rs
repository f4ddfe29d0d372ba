//! Operands, and what is known about the references among them.

use breakeven_module::{HeapType, Operand, ValType};
use breakeven_runtime::Trap;
use cranelift_codegen::ir::types::{F32, F64, I8X16, I32, I64};
use cranelift_codegen::ir::{Type, Value};

use super::Translator;

/// The IR type of every `v128` in a variable. Instructions cast it to the lanes that they need.
pub(super) const V128: Type = I8X16;

/// The IR type that stands for a value type.
pub(super) fn ir_type(ty: ValType) -> Type {
    match ty {
        ValType::I32 | ValType::Ref(_) => I32,
        ValType::I64 => I64,
        ValType::F32 => F32,
        ValType::F64 => F64,
        ValType::V128 => V128,
    }
}

/// The IR type of an operand whose type the op table fixes.
pub(super) fn operand_type(operand: Operand) -> Type {
    match operand {
        Operand::I32 => I32,
        Operand::I64 => I64,
        Operand::F32 => F32,
        Operand::F64 => F64,
        Operand::V128 => V128,
        Operand::Addr | Operand::Varies => unreachable!("the context decides the type"),
    }
}

/// What a reference may be, wherever its IR value is used. Nothing holds of a number.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Facts {
    pub(super) may_be_null: bool,
    pub(super) may_be_i31: bool,
    /// If so, the collector must see it.
    pub(super) may_be_object: bool,
}

impl Facts {
    /// What holds of a value that is one of two.
    pub(super) fn either(self, other: Self) -> Self {
        Self {
            may_be_null: self.may_be_null | other.may_be_null,
            may_be_i31: self.may_be_i31 | other.may_be_i31,
            may_be_object: self.may_be_object | other.may_be_object,
        }
    }
}

impl Translator<'_> {
    pub(super) fn push(&mut self, value: Value) {
        self.variables.push(value);
    }

    /// Pushes a new value, of which only the type is known.
    pub(super) fn push_typed(&mut self, value: Value, ty: ValType) {
        self.assume(value, ty);
        self.push(value);
    }

    pub(super) fn pop(&mut self) -> Value {
        self.variables.pop().expect("validated code")
    }

    /// Pops operands, and returns them in the order pushed.
    pub(super) fn pop_array<const N: usize>(&mut self) -> [Value; N] {
        let popped = *self.variables.last_chunk().expect("validated code");
        self.variables.truncate(self.variables.len() - N);
        popped
    }

    /// The same, for a number that is not fixed.
    pub(super) fn pop_many(&mut self, count: usize) -> Vec<Value> {
        self.variables.split_off(self.variables.len() - count)
    }

    pub(super) fn top(&self) -> Value {
        self.variables[self.variables.len() - 1]
    }

    /// Records what a new value's type says about it.
    pub(super) fn assume(&mut self, value: Value, ty: ValType) {
        use HeapType::{Any, Eq, Extern, I31};
        if let ValType::Ref(reference) = ty {
            self.facts[value] = Facts {
                may_be_null: reference.nullable,
                may_be_i31: matches!(reference.heap, Any | Eq | I31 | Extern),
                may_be_object: reference.heap != I31 && self.info.registry.is_traced(ty),
            };
        }
    }

    pub(super) fn null(&mut self) -> Value {
        let null = self.int(I32, 0);
        self.facts[null].may_be_null = true;
        null
    }

    /// A type's default value.
    pub(super) fn default_of(&mut self, ty: ValType) -> Value {
        if ty.is_ref() {
            self.null()
        } else {
            self.zero(ir_type(ty))
        }
    }

    pub(super) fn require_non_null(&mut self, reference: Value, trap: Trap) {
        if self.facts[reference].may_be_null {
            self.trap_unless(reference, trap);
        }
    }
}
