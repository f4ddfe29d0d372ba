//! Casts, without branches: null has a shape, which is no type's, and an `i31` is looked up as null.

use std::mem::offset_of;

use breakeven_module::{HeapType, RefType, TypeId};
use breakeven_runtime::Trap;
use breakeven_runtime::gc::{DISPLAY_LEN, Kind, Shape};
use breakeven_runtime::helpers::Helper;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I32, I64};
use cranelift_codegen::ir::{InstBuilder, Value};

use super::Translator;
use super::ir::{BETWEEN_CALLS, FIXED};

impl Translator<'_> {
    /// The meaning of `ref.test`, as a condition.
    pub(super) fn has_type(&mut self, reference: Value, ty: RefType) -> Value {
        let passes = match ty.heap {
            HeapType::Func | HeapType::Extern | HeapType::Any | HeapType::Exn => {
                self.ins().icmp_imm_u(IntCC::NotEqual, reference, 0)
            }
            HeapType::NoFunc | HeapType::NoExtern | HeapType::None | HeapType::NoExn => {
                self.int(I8, 0)
            }
            HeapType::I31 => self.is_i31(reference),
            HeapType::Eq => {
                let is_object = self.has_kind(reference, IntCC::NotEqual, Kind::Host);
                let is_i31 = self.is_i31(reference);
                self.ins().bor(is_object, is_i31)
            }
            HeapType::Struct => self.has_kind(reference, IntCC::Equal, Kind::Struct),
            HeapType::Array => self.has_kind(reference, IntCC::Equal, Kind::Array),
            HeapType::Concrete(id) => self.has_concrete_type(reference, id),
        };
        if !(ty.nullable && self.facts[reference].may_be_null) {
            return passes;
        }
        let is_null = self.is_zero(reference);
        self.ins().bor(passes, is_null)
    }

    /// The meaning of `ref.cast`.
    pub(super) fn require_type(&mut self, ty: RefType) {
        let passes = self.has_type(self.top(), ty);
        self.trap_unless(passes, Trap::CastFailure);
    }

    fn is_i31(&mut self, reference: Value) -> Value {
        let tag = self.ins().band_imm_u(reference, 1);
        self.ins().icmp_imm_u(IntCC::NotEqual, tag, 0)
    }

    fn shape_of(&mut self, mut reference: Value) -> Value {
        if self.facts[reference].may_be_i31 {
            let (is_i31, null) = (self.is_i31(reference), self.null());
            reference = self.ins().select(is_i31, null, reference);
        }
        let address = self.object_address(reference);
        self.ins().load(I64, BETWEEN_CALLS, address, 0)
    }

    fn has_kind(&mut self, reference: Value, relation: IntCC, kind: Kind) -> Value {
        let shape = self.shape_of(reference);
        let actual = self
            .ins()
            .load(I8, FIXED, shape, offset_of!(Shape, kind) as i32);
        self.ins().icmp_imm_u(relation, actual, kind as i64)
    }

    fn has_concrete_type(&mut self, reference: Value, id: TypeId) -> Value {
        let ty = self.info.registry.get(id);
        let actual = match ty.as_func() {
            Some(_) if ty.is_final => {
                let record = self.record(reference);
                self.type_in(record)
            }
            None if ty.is_final => {
                let actual = self.shape_of(reference);
                let expected = self.shape_address(id);
                return self.ins().icmp(IntCC::Equal, actual, expected);
            }
            None if ty.depth() < DISPLAY_LEN => {
                let shape = self.shape_of(reference);
                let entry = offset_of!(Shape, display) + ty.depth() * size_of::<u32>();
                self.ins().load(I32, FIXED, shape, entry as i32)
            }
            _ => {
                self.locate(self.offset);
                let id = self.type_id(id);
                let passes = self.call_helper(Helper::HasType, &[reference, id], &[]);
                return self.resize(passes, I8);
            }
        };
        let expected = self.type_id(id);
        self.ins().icmp(IntCC::Equal, actual, expected)
    }
}
