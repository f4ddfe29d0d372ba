//! An instance's globals, tables and function references.

use std::mem::offset_of;

use breakeven_module::{ConstExpr, Op};
use breakeven_runtime::{FuncRecord, Instance, Trap, View};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{InstBuilder, Value};

use super::Translator;
use super::ir::{BETWEEN_CALLS, FIXED};
use super::stack::ir_type;

impl Translator<'_> {
    /// Where a global's value is, as a base and an offset.
    fn global_cell(&mut self, index: u32) -> (Value, i32) {
        let offset = self.module.layout.global(index);
        if index < self.info.imported.globals {
            (self.instance_field(I64, FIXED, offset), 0)
        } else {
            (self.places.instance, offset as i32)
        }
    }

    pub(super) fn global_get(&mut self) {
        let index = self.reader.u32();
        let global = self.info.globals[index as usize];
        let value = match global.init.filter(|_| !global.ty.mutable) {
            Some(ConstExpr::I32(bits)) => self.int(I32, (bits as u32).into()),
            Some(ConstExpr::I64(bits)) => self.int(I64, bits as u64),
            Some(ConstExpr::F32(bits)) => self.ins().f32const(f32::from_bits(bits)),
            Some(ConstExpr::F64(bits)) => self.ins().f64const(f64::from_bits(bits)),
            _ => {
                // Even an immutable reference changes when its object moves.
                let flags = if global.ty.mutable {
                    self.places.globals
                } else {
                    BETWEEN_CALLS
                };
                let (base, offset) = self.global_cell(index);
                self.ins()
                    .load(ir_type(global.ty.content), flags, base, offset)
            }
        };
        self.push_typed(value, global.ty.content);
    }

    pub(super) fn global_set(&mut self) {
        let (index, value) = (self.reader.u32(), self.pop());
        let (base, offset) = self.global_cell(index);
        self.cursor
            .ins()
            .store(self.places.globals, value, base, offset);
    }

    /// The meaning of `ref.func`.
    pub(super) fn func_reference(&mut self, func: u32) -> Value {
        if func < self.info.imported.funcs {
            self.instance_field(
                I32,
                FIXED,
                self.module.layout.import(func) + offset_of!(FuncRecord, reference),
            )
        } else {
            let position = self.info.funcs[func as usize]
                .ref_index
                .expect("the function escapes");
            let first = self.instance_field(I32, FIXED, offset_of!(Instance, first_func));
            self.ins()
                .iadd_imm_u(first, i64::from(position * FuncRecord::SIZE))
        }
    }

    fn table_len(&mut self, table: u32) -> Value {
        let ty = self.info.tables[table as usize].ty;
        if ty.max == Some(ty.min) {
            return self.int(I64, ty.min);
        }
        self.instance_field(
            I64,
            BETWEEN_CALLS,
            self.module.layout.table(table) + View::LEN,
        )
    }

    /// The address of a table's element, after checking the index.
    pub(super) fn table_element(&mut self, table: u32, index: Value, trap: Trap) -> Value {
        let (index, len) = (self.resize(index, I64), self.table_len(table));
        let checked = self.check(index, IntCC::UnsignedGreaterThanOrEqual, len, trap);
        let base = self.instance_field(
            I64,
            BETWEEN_CALLS,
            self.module.layout.table(table) + View::BASE,
        );
        let element = self.element(base, index, size_of::<u32>() as u32);
        self.guard(checked, element)
    }

    fn push_table_index(&mut self, table: u32, index: Value) {
        let index = self.resize(
            index,
            ir_type(self.info.tables[table as usize].ty.index_type()),
        );
        self.push(index);
    }

    pub(super) fn table(&mut self, op: Op) {
        match op {
            Op::TableGet => {
                let (table, index) = (self.reader.u32(), self.pop());
                let element = self.table_element(table, index, Trap::TableOutOfBounds);
                let reference = self.cursor.ins().load(I32, self.places.heap, element, 0);
                self.push_typed(
                    reference,
                    self.info.tables[table as usize].ty.element.into(),
                );
            }
            Op::TableSet => {
                let (table, [index, reference]) = (self.reader.u32(), self.pop_array());
                let element = self.table_element(table, index, Trap::TableOutOfBounds);
                self.cursor
                    .ins()
                    .store(self.places.heap, reference, element, 0);
            }
            Op::TableSize => {
                let table = self.reader.u32();
                let len = self.table_len(table);
                self.push_table_index(table, len);
            }
            Op::TableGrow => {
                let (table, old_len) = self.perform_indexed(op, 1);
                self.push_table_index(table, old_len);
            }
            Op::TableFill | Op::ElemDrop => _ = self.perform_indexed(op, 1),
            Op::TableInit | Op::TableCopy => _ = self.perform_indexed(op, 2),
            _ => unreachable!("{op} is in another group"),
        }
    }
}
