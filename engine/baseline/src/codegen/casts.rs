//! Tests of references, and the branches and casts that depend on them.

use std::mem::offset_of;

use breakeven_module::{HeapType, RefType, TypeId};
use breakeven_runtime::code::Symbol;
use breakeven_runtime::gc::{DISPLAY_LEN, Kind, Shape};
use breakeven_runtime::helpers::Helper;
use breakeven_runtime::{FuncRecord, Instance, Trap};

use super::Codegen;
use super::runtime::HELPER_ARGS;
use crate::target::*;

impl Codegen<'_> {
    /// Sets the flags to "equal" if the top operand has a type. The operand stays.
    fn test_type(&mut self, ty: RefType) {
        let (reference, done) = (self.peek_reg(), self.asm.label());
        self.regs.flags_are_live = true;
        if ty.nullable {
            self.asm.test(false, reference);
            self.asm.jump_if(Cond::EQ, done);
        } else {
            self.asm.compare(false, reference, 1);
            self.asm.jump_if(Cond::BELOW, done);
        }
        match ty.heap {
            HeapType::Func | HeapType::Extern | HeapType::Any | HeapType::Exn => {
                self.asm.compare(false, SCRATCH, SCRATCH)
            }
            HeapType::NoFunc | HeapType::NoExtern | HeapType::None | HeapType::NoExn => {
                self.asm.test(false, reference)
            }
            HeapType::I31 => self.test_i31(reference),
            HeapType::Eq => {
                const {
                    assert!(
                        Kind::Host as u8 & 2 != 0
                            && (Kind::Struct as u8 | Kind::Array as u8) & 2 == 0
                    )
                };
                self.test_i31(reference);
                self.asm.jump_if(Cond::EQ, done);
                self.load_shape(reference);
                self.asm
                    .test_bits(Address::field(SCRATCH, offset_of!(Shape, kind)), 2);
            }
            HeapType::Struct | HeapType::Array => {
                let kind = if ty.heap == HeapType::Struct {
                    Kind::Struct
                } else {
                    Kind::Array
                };
                self.load_shape_unless_i31(reference, done);
                self.asm
                    .load(1, SCRATCH, Address::field(SCRATCH, offset_of!(Shape, kind)));
                self.asm.compare(false, SCRATCH, kind as i32);
            }
            HeapType::Concrete(id) => self.test_concrete_type(reference, id, done),
        }
        self.asm.bind(done);
    }

    fn test_i31(&mut self, reference: Reg) {
        self.asm.copy_int(false, SCRATCH, reference);
        self.asm.not(SCRATCH);
        self.asm.test_bits(SCRATCH, 1);
    }

    fn load_shape(&mut self, reference: Reg) {
        let object = self.object(reference);
        self.asm.load(8, SCRATCH, object);
    }

    fn load_shape_unless_i31(&mut self, reference: Reg, if_i31: Label) {
        self.asm.test_bits(reference, 1);
        self.asm.jump_if(Cond::NE, if_i31);
        self.load_shape(reference);
    }

    fn test_concrete_type(&mut self, reference: Reg, id: TypeId, done: Label) {
        let def = self.info.registry.get(id);
        let is_displayed = def.as_func().is_none() && def.depth() < DISPLAY_LEN;
        let found = if def.as_func().is_some() {
            self.load_from_instance(SCRATCH, offset_of!(Instance, records));
            Address::indexed(SCRATCH, reference, 0, offset_of!(FuncRecord, ty) as i32)
        } else {
            self.load_shape_unless_i31(reference, done);
            let display = offset_of!(Shape, display) + 4 * def.depth();
            Address::field(
                SCRATCH,
                if is_displayed {
                    display
                } else {
                    offset_of!(Shape, id)
                },
            )
        };
        let expected = Symbol::type_id(self.module, id);
        self.asm.compare(false, found, expected);
        if is_displayed || def.is_final {
            return;
        }
        self.divert(Cond::NE, done, |this| {
            this.preserving(|this| {
                this.asm.copy(HELPER_ARGS[0], reference);
                this.asm.load_symbol(HELPER_ARGS[1], expected);
                this.call_helper(Helper::HasType);
            });
            this.asm.compare(false, SCRATCH, 1);
        });
    }

    pub fn ref_test(&mut self, nullable: bool) {
        let (heap, usage) = (self.reader.heap_type(), self.begin_condition());
        self.test_type(RefType { nullable, heap });
        self.pop();
        self.push_condition(usage, Cond::EQ);
    }

    pub fn ref_cast(&mut self, nullable: bool) {
        let heap = self.reader.heap_type();
        self.test_type(RefType { nullable, heap });
        self.trap_if(Cond::NE, Trap::CastFailure);
    }

    /// `br_on_cast`, or with "not equal", `br_on_cast_fail`.
    pub fn br_on_cast(&mut self, cond: Cond) {
        let cast = self.reader.br_on_cast();
        self.pay_fuel();
        self.test_type(cast.to);
        self.branch_if(cond, cast.label);
    }

    pub fn ref_as_non_null(&mut self) {
        let reference = self.peek_reg();
        self.trap_if_null(reference, Trap::NullReference);
    }

    pub fn br_on_null(&mut self) {
        let depth = self.reader.u32();
        self.peek_reg();
        let reference = *self.stack.last().expect("validated code");
        let is_set = self.pop_condition();
        self.branch_if(!is_set, depth);
        self.push(reference.ty(), reference.loc());
    }

    pub fn br_on_non_null(&mut self) {
        let (depth, reference) = (
            self.reader.u32(),
            *self.stack.last().expect("validated code"),
        );
        self.push(reference.ty(), reference.loc());
        let is_set = self.pop_condition();
        self.branch_if(is_set, depth);
        self.pop();
    }
}
