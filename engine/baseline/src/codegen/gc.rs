//! Structs, arrays and `i31`s.

use std::mem::offset_of;

use breakeven_module::StorageType;
use breakeven_runtime::code::Symbol;
use breakeven_runtime::gc::{FIRST_FIELD, Field, Shape};
use breakeven_runtime::helpers::Helper;
use breakeven_runtime::meter::SHORT_BYTES;
use breakeven_runtime::{Instance, Store, Trap};

use super::Codegen;
use super::value::{Loc, Ty, Value};
use crate::x64::*;

/// The longest array that is allocated inline. The runtime zeroes a longer one faster than a loop would.
const INLINE_ELEMENTS: i32 = 64;
const _: () = assert!(
    16 * (INLINE_ELEMENTS as u64 + 1) <= SHORT_BYTES,
    "it is not metered"
);

const NEXT: Rm = Rm::field(RAX, offset_of!(Store, heap.next));
const LIMIT: Rm = Rm::field(RAX, offset_of!(Store, heap.limit));
const LENGTH: i32 = FIRST_FIELD as i32;

impl Codegen<'_> {
    pub(super) fn trap_if_null(&mut self, reference: Reg, trap: Trap) {
        self.asm.test(false, reference);
        self.trap_if(Cond::EQ, trap);
    }

    /// An object, by way of `rax`.
    pub(super) fn object(&mut self, reference: Reg) -> Rm {
        self.load_from_instance(RAX, offset_of!(Instance, heap_base));
        Rm::indexed(RAX, reference, 0, 0)
    }

    fn pop_object(&mut self, if_null: Trap) -> Rm {
        let reference = self.pop_reg();
        self.trap_if_null(reference, if_null);
        self.object(reference)
    }

    /// Has the runtime allocate into `object`, keeping every local and operand.
    fn allocate_slowly(&mut self, object: Reg, shape: &Shape, len: Value) {
        self.preserving(|this| {
            this.load(RCX, len);
            this.asm
                .mov_symbol(RDX, Symbol::shape(this.module, shape.id));
            this.call_helper(Helper::Allocate);
        });
        self.asm.mov(false, object, RAX);
    }

    /// Allocates into `object`, given its size in `size`, or else goes to `slow`. Its fields are not zeroed.
    fn bump(&mut self, object: Reg, size: Reg, slow: Label) {
        self.load_store(RAX);
        self.asm.mov(true, object, NEXT);
        self.asm.alu(Alu::Add, true, size, object);
        self.asm.alu(Alu::Cmp, true, size, LIMIT);
        self.asm.jump_if(Cond::ABOVE, slow);
        self.asm.store(8, NEXT, size);
    }

    /// Puts a new object's address in `rax`, and writes its shape.
    fn write_shape(&mut self, object: Reg, temp: Reg, shape: &Shape) {
        self.load_from_instance(RAX, offset_of!(Instance, heap_base));
        self.asm.alu(Alu::Add, true, RAX, object);
        self.asm
            .mov_symbol(temp, Symbol::shape(self.module, shape.id));
        self.asm.store(8, Rm::at(RAX, 0), temp);
    }

    /// Allocates an object of a known size, and leaves its address in `rax` for its fields to be written.
    pub(super) fn allocate_fixed(&mut self, shape: &Shape, len: Option<u32>) -> Reg {
        self.pay_fuel();
        let (object, temp, done) = (
            self.target(Ty::REF, RegSet::EMPTY),
            self.temp(Ty::I64),
            self.asm.label(),
        );
        let count = Value::new(Ty::I32, Loc::Const(len.unwrap_or(0).into()));
        let slow = self.cold(|this| {
            this.allocate_slowly(object, shape, count);
            this.asm.jump(done);
        });
        let (settings, elements) = (&self.module.engine.settings, len.unwrap_or(0));
        if settings.meters_allocation(shape, elements) {
            self.asm.jump(slow);
        } else {
            self.asm.mov_imm(temp, shape.bytes(elements) as u64);
            self.bump(object, temp, slow);
        }
        self.asm.bind(done);
        self.write_shape(object, temp, shape);
        if len.is_some() {
            self.store(Rm::at(RAX, LENGTH), count);
        }
        object
    }

    /// Pops a value into a field of the object at `rax`.
    fn pop_field(&mut self, field: Field) {
        let (locked, value) = (self.regs.locked, self.pop_storable());
        self.store_low(field.size, Rm::at(RAX, field.offset as i32), value);
        self.regs.locked = locked;
    }

    pub(super) fn pop_fields(&mut self, fields: &[Field]) {
        fields.iter().rev().for_each(|&field| self.pop_field(field));
    }

    pub(super) fn struct_new(&mut self, is_default: bool) {
        let shape = self.module.shape(self.reader.u32());
        let object = self.allocate_fixed(shape, None);
        if is_default {
            for offset in (FIRST_FIELD..shape.size).step_by(8) {
                self.asm.store_imm(8, Rm::at(RAX, offset as i32), 0);
            }
        } else {
            self.pop_fields(&shape.fields);
        }
        self.push_reg(Ty::REF, object);
    }

    pub(super) fn array_new_fixed(&mut self) {
        let (shape, len) = (self.module.shape(self.reader.u32()), self.reader.u32());
        let array = self.allocate_fixed(shape, Some(len));
        (0..len)
            .rev()
            .for_each(|index| self.pop_field(shape.element(index)));
        self.push_reg(Ty::REF, array);
    }

    pub(super) fn array_new(&mut self, is_default: bool) {
        let shape = self.module.shape(self.reader.u32());
        self.pay_fuel();
        let len = self.peek_reg();
        let (array, temp) = (self.target(Ty::REF, RegSet::EMPTY), self.temp(Ty::I64));
        let (allocated, done) = (self.asm.label(), self.asm.label());
        let slow = self.cold(|this| {
            this.allocate_slowly(array, shape, Value::new(Ty::I32, Loc::Reg(len)));
            this.asm.jump(if is_default { done } else { allocated });
        });
        self.asm.alu_imm(Alu::Cmp, false, len, INLINE_ELEMENTS);
        self.asm.jump_if(Cond::ABOVE, slow);
        self.asm
            .imul_imm(false, temp, len, shape.element_size as i32);
        self.asm
            .alu_imm(Alu::Add, false, temp, shape.size as i32 + 7);
        self.asm.alu_imm(Alu::And, false, temp, -8);
        self.bump(array, temp, slow);
        self.asm.bind(allocated);
        self.write_shape(array, temp, shape);
        self.asm.store(4, Rm::at(RAX, LENGTH), len);

        // The slow path may skip what follows, so that must evict nothing unless there is a value.
        self.pop();
        let value = if is_default {
            Value::new(Ty::I64, Loc::Const(0))
        } else {
            self.pop_storable()
        };
        self.asm
            .imul_imm(true, temp, len, shape.element_size as i32);
        let next = self.asm.here();
        self.asm
            .alu_imm(Alu::Sub, true, temp, shape.element_size as i32);
        self.asm.jump_if(Cond::BELOW, done);
        self.store_low(
            shape.element_size,
            Rm::indexed(RAX, temp, 0, shape.size as i32),
            value,
        );
        self.asm.jump(next);
        self.asm.bind(done);
        self.push_reg(Ty::REF, array);
    }

    /// Pushes a field or an element, extending its sign if it is packed and `is_signed`.
    fn push_stored(&mut self, storage: StorageType, from: Rm, is_signed: bool) {
        let to = self.result(self.ty(storage.unpacked()), from.regs());
        match storage {
            StorageType::I8 if is_signed => self.asm.op(op::MOVSX8, to, from),
            StorageType::I16 if is_signed => self.asm.op(op::MOVSX16, to, from),
            _ => self.asm.load(storage.size(), to, from),
        }
    }

    /// Reads a type and a field, pops a struct, and returns that field.
    fn pop_struct_field(&mut self) -> (StorageType, Rm) {
        let (index, field) = (self.reader.u32(), self.reader.u32() as usize);
        let fields = self
            .info
            .registry
            .get(self.info.types[index as usize])
            .as_struct();
        let offset = self.module.shape(index).fields[field].offset;
        let object = self.pop_object(Trap::NullStructReference);
        (
            fields.expect("validated code")[field].storage,
            object.plus(offset as i32),
        )
    }

    pub(super) fn struct_get(&mut self, is_signed: bool) {
        let (storage, field) = self.pop_struct_field();
        self.push_stored(storage, field, is_signed);
    }

    pub(super) fn struct_set(&mut self) {
        let (value, (storage, field)) = (self.pop_storable(), self.pop_struct_field());
        self.store_low(storage.size(), field, value);
    }

    /// Reads a type, pops an index and an array, and returns that element.
    fn pop_array_element(&mut self) -> (StorageType, Rm) {
        let type_index = self.reader.u32();
        let element = self
            .info
            .registry
            .get(self.info.types[type_index as usize])
            .as_array();
        let (shape, index) = (self.module.shape(type_index), self.pop_reg());
        let array = self.pop_object(Trap::NullArrayReference);
        self.check_index(false, index, array.plus(LENGTH), Trap::ArrayOutOfBounds);
        self.asm.lea(true, RAX, array);
        // An address scales by at most 8.
        if shape.element_size == 16 {
            self.asm.lea(true, RAX, Rm::indexed(RAX, index, 3, 0));
        }
        let shift = shape.element_size.ilog2().min(3) as u8;
        (
            element.expect("validated code").storage,
            Rm::indexed(RAX, index, shift, shape.size as i32),
        )
    }

    pub(super) fn array_get(&mut self, is_signed: bool) {
        let (storage, element) = self.pop_array_element();
        self.push_stored(storage, element, is_signed);
    }

    pub(super) fn array_set(&mut self) {
        let (value, (storage, element)) = (self.pop_storable(), self.pop_array_element());
        self.store_low(storage.size(), element, value);
    }

    pub(super) fn array_len(&mut self) {
        let array = self.pop_object(Trap::NullArrayReference);
        self.push_loaded(Ty::I32, array.plus(LENGTH));
    }

    pub(super) fn ref_i31(&mut self) {
        let from = self.pop_reg();
        let to = self.result(Ty::REF, from.set());
        self.asm.lea(false, to, Rm::indexed(from, from, 0, 1));
    }

    pub(super) fn i31_get(&mut self, shift: Shift) {
        let value = self.pop();
        let to = self.result_from(value.cast(Ty::I32));
        self.trap_if_null(to, Trap::NullI31Reference);
        self.asm.shift_imm(shift, false, to, 1);
    }
}
