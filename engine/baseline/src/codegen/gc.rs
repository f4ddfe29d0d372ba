//! Structs, arrays and `i31`s.

use std::mem::offset_of;

use breakeven_module::{Gate, StorageType};
use breakeven_runtime::code::Symbol;
use breakeven_runtime::gc::{CARD_SHIFT, FIRST_FIELD, Field, Shape};
use breakeven_runtime::helpers::Helper;
use breakeven_runtime::meter::SHORT_BYTES;
use breakeven_runtime::{Instance, Store, Trap};

use super::Codegen;
use super::frame::in_store;
use super::runtime::HELPER_ARGS;
use super::value::{Facts, Loc, Ty, Value};
use crate::target::*;

/// The longest array that is allocated inline. The runtime fills a longer one faster than a loop would.
const INLINE_ELEMENTS: i32 = 64;
const _: () = assert!(
    16 * (INLINE_ELEMENTS as u64 + 1) <= SHORT_BYTES,
    "it is not metered"
);

const NEXT: usize = offset_of!(Store, heap.next);
const LIMIT: usize = offset_of!(Store, heap.limit);
const CARD_BASE: usize = offset_of!(Store, heap.card_base);
const LENGTH: i32 = FIRST_FIELD as i32;

impl Codegen<'_> {
    pub fn trap_if_null(&mut self, reference: Reg, trap: Trap) {
        let is_set = self.asm.nonzero(false, reference);
        self.trap_if(!is_set, trap);
    }

    /// An object, by way of the scratch register.
    pub fn object(&mut self, reference: Reg) -> Address {
        if let Some(heap) = self.frame.heap {
            return Address::indexed(heap, reference, 0, 0);
        }
        self.load_from_instance(SCRATCH, offset_of!(Instance, heap_base));
        Address::indexed(SCRATCH, reference, 0, 0)
    }

    fn pop_object(&mut self, if_null: Trap) -> Address {
        let reference = self.pop_non_null(if_null);
        self.object(reference)
    }

    /// Has the runtime allocate into `object`, keeping every local and operand.
    fn allocate_slowly(&mut self, object: Reg, shape: &Shape, len: Value) {
        self.preserving(|this| {
            this.load(HELPER_ARGS[1], len);
            this.asm
                .load_symbol(HELPER_ARGS[0], Symbol::shape(this.module, shape.id));
            this.call_helper(Helper::Allocate);
        });
        self.asm.copy_int(false, object, SCRATCH);
    }

    /// Allocates into `object`, given its size in `size`, or else goes to `slow`. Its fields are not zeroed.
    fn bump(&mut self, object: Reg, size: Reg, slow: Label) {
        self.load_store(SCRATCH);
        self.asm.load(8, object, in_store(NEXT));
        self.asm.add(true, size, object);
        self.asm.compare(true, size, in_store(LIMIT));
        self.asm.jump_if(Cond::ABOVE, slow);
        self.asm.store(8, in_store(NEXT), size);
    }

    /// Puts a new object's address in the scratch register, and writes its shape.
    fn write_shape(&mut self, object: Reg, temp: Reg, shape: &Shape) {
        let address = self.object(object);
        self.asm.load_address(true, SCRATCH, address);
        self.asm
            .load_symbol(temp, Symbol::shape(self.module, shape.id));
        self.asm.store(8, Address::at(SCRATCH, 0), temp);
    }

    /// Allocates an object of a known size, and leaves its address in the scratch register for its fields
    /// to be written.
    pub fn allocate_fixed(&mut self, shape: &Shape, len: Option<u32>) -> Reg {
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
            self.asm.load_imm(temp, shape.bytes(elements) as u64);
            self.bump(object, temp, slow);
        }
        self.asm.bind(done);
        self.write_shape(object, temp, shape);
        if len.is_some() {
            self.store(Address::at(SCRATCH, LENGTH), count);
        }
        object
    }

    /// Pops a value into a field of the object at the scratch register.
    fn pop_field(&mut self, field: Field) {
        let (locked, value) = (self.regs.locked, self.pop_storable());
        self.store_low(field.size, Address::at(SCRATCH, field.offset as i32), value);
        self.regs.locked = locked;
    }

    pub fn pop_fields(&mut self, fields: &[Field]) {
        fields.iter().rev().for_each(|&field| self.pop_field(field));
    }

    fn push_new(&mut self, object: Reg) {
        self.push_reg(Ty::REF, object);
        self.learn(Facts {
            is_non_null: true,
            is_no_i31: true,
        });
    }

    pub fn struct_new(&mut self, is_default: bool) {
        let shape = self.module.shape(self.reader.u32());
        let object = self.allocate_fixed(shape, None);
        if is_default {
            for offset in (FIRST_FIELD..shape.size).step_by(8) {
                self.asm
                    .store_imm(8, Address::at(SCRATCH, offset as i32), 0);
            }
        } else {
            self.pop_fields(&shape.fields);
        }
        self.push_new(object);
    }

    pub fn array_new_fixed(&mut self) {
        let (shape, len) = (self.module.shape(self.reader.u32()), self.reader.u32());
        let array = self.allocate_fixed(shape, Some(len));
        (0..len)
            .rev()
            .for_each(|index| self.pop_field(shape.element(index)));
        self.push_new(array);
    }

    pub fn array_new(&mut self, is_default: bool) {
        let shape = self.module.shape(self.reader.u32());
        self.pay_fuel();
        let len = self.peek_reg();
        let (array, temp) = (self.target(Ty::REF, RegSet::EMPTY), self.temp(Ty::I64));
        let (allocated, done) = (self.asm.label(), self.asm.label());
        let slow = self.cold(|this| {
            this.allocate_slowly(array, shape, Value::new(Ty::I32, Loc::Reg(len)));
            this.asm.jump(if is_default { done } else { allocated });
        });
        self.asm.compare(false, len, INLINE_ELEMENTS);
        self.asm.jump_if(Cond::ABOVE, slow);
        self.asm
            .multiply(false, temp, len, shape.element_size as i32);
        self.asm.add(false, temp, shape.size as i32 + 7);
        self.asm.and(temp, -8);
        self.bump(array, temp, slow);
        self.asm.bind(allocated);
        self.write_shape(array, temp, shape);
        self.asm.store(4, Address::at(SCRATCH, LENGTH), len);

        // The slow path may skip what follows, so that must evict nothing unless there is a value.
        self.pop();
        let value = if is_default {
            Value::new(Ty::I64, Loc::Const(0))
        } else {
            self.pop_storable()
        };
        if !is_default {
            self.asm.compare(false, len, INLINE_ELEMENTS);
            self.divert(Cond::ABOVE, done, |this| {
                let first = Address::at(SCRATCH, shape.size as i32);
                this.store_low(shape.element_size, first, value);
                this.preserving(|this| {
                    this.asm.copy(HELPER_ARGS[0], array);
                    this.call_helper(Helper::RepeatFirstElement);
                });
                this.asm.copy_int(false, array, SCRATCH);
            });
        }
        self.asm
            .multiply(true, temp, len, shape.element_size as i32);
        let next = self.asm.here();
        self.asm.sub(true, temp, shape.element_size as i32);
        self.asm.jump_if(Cond::BELOW, done);
        self.store_low(
            shape.element_size,
            Address::indexed(SCRATCH, temp, 0, shape.size as i32),
            value,
        );
        self.asm.jump(next);
        self.asm.bind(done);
        self.push_new(array);
    }

    /// Pushes a field or an element, extending its sign if it is packed and `is_signed`.
    fn push_stored(&mut self, storage: StorageType, from: Address, is_signed: bool) {
        let to = self.result(self.ty(storage.unpacked()), from.regs());
        match storage {
            StorageType::I8 | StorageType::I16 if is_signed => {
                self.asm.load_signed(storage.size(), to, from)
            }
            _ => self.asm.load(storage.size(), to, from),
        }
        self.learn(Facts::of(storage.unpacked()));
    }

    /// Pops a value, and stores it in the field or the element that `pop_place` then gives.
    fn set_stored(&mut self, pop_place: fn(&mut Self) -> (StorageType, Address)) {
        let value = self.pop_storable();
        let has_barrier = value.ty() == Ty::REF && value.imm().is_none() && self.has_barriers();
        // Taking a register may spill, which must not come after the place is in the scratch register.
        let card = has_barrier.then(|| self.temp(Ty::I64));
        let (storage, place) = pop_place(self);
        self.store_low(storage.size(), place, value);
        if let Some(card) = card {
            self.dirty_card(place, card);
        }
    }

    pub fn has_barriers(&self) -> bool {
        self.module.engine.settings.gates.is_on(Gate::GcNursery)
    }

    /// The write barrier for a place in the heap, by way of `temp` and the scratch register.
    pub fn dirty_card(&mut self, place: Address, temp: Reg) {
        self.asm.load_address(true, temp, place);
        self.asm.shift_right(true, false, temp, CARD_SHIFT);
        self.load_store(SCRATCH);
        self.asm.add(true, temp, in_store(CARD_BASE));
        self.asm.store_imm(1, Address::at(temp, 0), 1);
    }

    /// Reads a type and a field, pops a struct, and returns that field.
    fn pop_struct_field(&mut self) -> (StorageType, Address) {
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

    pub fn struct_get(&mut self, is_signed: bool) {
        let (storage, field) = self.pop_struct_field();
        self.push_stored(storage, field, is_signed);
    }

    pub fn struct_set(&mut self) {
        self.set_stored(Self::pop_struct_field);
    }

    /// Reads a type, pops an index and an array, and returns that element.
    fn pop_array_element(&mut self) -> (StorageType, Address) {
        let type_index = self.reader.u32();
        let element = self
            .info
            .registry
            .get(self.info.types[type_index as usize])
            .as_array();
        let (shape, index) = (self.module.shape(type_index), self.pop_reg());
        let array = self.pop_object(Trap::NullArrayReference);
        self.check_index(false, index, array.plus(LENGTH), Trap::ArrayOutOfBounds);
        self.asm.load_address(true, SCRATCH, array);
        // An address scales by at most 8.
        if shape.element_size == 16 {
            self.asm
                .load_address(true, SCRATCH, Address::indexed(SCRATCH, index, 3, 0));
        }
        let shift = shape.element_size.ilog2().min(3) as u8;
        (
            element.expect("validated code").storage,
            Address::indexed(SCRATCH, index, shift, shape.size as i32),
        )
    }

    pub fn array_get(&mut self, is_signed: bool) {
        let (storage, element) = self.pop_array_element();
        self.push_stored(storage, element, is_signed);
    }

    pub fn array_set(&mut self) {
        self.set_stored(Self::pop_array_element);
    }

    pub fn array_len(&mut self) {
        let array = self.pop_object(Trap::NullArrayReference);
        self.push_loaded(Ty::I32, array.plus(LENGTH));
    }

    pub fn ref_i31(&mut self) {
        let from = self.pop_reg();
        let to = self.result(Ty::REF, from.set());
        self.asm
            .load_address(false, to, Address::indexed(from, from, 0, 1));
    }

    pub fn i31_get(&mut self, is_signed: bool) {
        let value = self.pop();
        let to = self.result_from(value.cast(Ty::I32));
        self.trap_if_null(to, Trap::NullI31Reference);
        self.asm.shift_right(false, is_signed, to, 1);
    }
}
