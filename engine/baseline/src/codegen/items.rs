//! The instance's globals, tables and functions.

use std::mem::offset_of;

use breakeven_module::ConstExpr;
use breakeven_runtime::{FuncRecord, Instance, Trap, View};

use super::Codegen;
use super::value::{Loc, Ty};
use crate::target::*;

impl Codegen<'_> {
    /// Where a global's value is, by way of the scratch register.
    fn global(&mut self, index: u32) -> Address {
        let cell = Address::field(self.instance(SCRATCH), self.module.layout.global(index));
        if index >= self.info.imported.globals {
            return cell;
        }
        self.asm.load(8, SCRATCH, cell);
        Address::at(SCRATCH, 0)
    }

    #[inline(never)]
    pub fn global_get(&mut self) {
        let index = self.reader.u32();
        let global = self.info.globals[index as usize];
        let ty = self.ty(global.ty.content);
        match global.init.filter(|_| !global.ty.mutable) {
            Some(ConstExpr::I32(value)) => self.push(ty, Loc::Const(value.into())),
            Some(ConstExpr::I64(value)) => self.push(ty, Loc::Const(value)),
            _ => {
                let from = self.global(index);
                self.push_loaded(ty, from);
            }
        }
    }

    #[inline(never)]
    pub fn global_set(&mut self) {
        let (index, value) = (self.reader.u32(), self.pop_storable());
        let to = self.global(index);
        self.store(to, value);
    }

    /// The type of a table's indices.
    pub fn table_index_ty(&self, table: u32) -> Ty {
        Ty::int(self.info.tables[table as usize].ty.is_64)
    }

    /// Pops an index, and returns that element of a table.
    fn pop_element(&mut self, table: u32) -> Address {
        let (view, index) = (self.module.layout.table(table), self.pop_reg());
        let instance = self.instance(SCRATCH);
        let len = Address::field(instance, view + View::LEN);
        self.check_index(true, index, len, Trap::TableOutOfBounds);
        self.asm
            .load(8, SCRATCH, Address::field(instance, view + View::BASE));
        Address::indexed(SCRATCH, index, 2, 0)
    }

    pub fn table_get(&mut self) {
        let table = self.reader.u32();
        let element = self.pop_element(table);
        self.push_loaded(
            self.ty(self.info.tables[table as usize].ty.element.into()),
            element,
        );
    }

    pub fn table_set(&mut self) {
        let (table, value) = (self.reader.u32(), self.pop_storable());
        let element = self.pop_element(table);
        self.store(element, value);
    }

    pub fn table_size(&mut self) {
        let table = self.reader.u32();
        let len = Address::field(
            self.instance(SCRATCH),
            self.module.layout.table(table) + View::LEN,
        );
        self.push_loaded(self.table_index_ty(table), len);
    }

    pub fn ref_func(&mut self) {
        let (func, instance) = (self.reader.u32(), self.instance(SCRATCH));
        if func < self.info.imported.funcs {
            let offset = self.module.layout.import(func) + offset_of!(FuncRecord, reference);
            return self.push_loaded(Ty::I32, Address::field(instance, offset));
        }
        let position = self.info.funcs[func as usize]
            .ref_index
            .expect("the function escapes");
        let to = self.result(Ty::I32, RegSet::EMPTY);
        self.asm.load(
            4,
            to,
            Address::field(instance, offset_of!(Instance, first_func)),
        );
        self.asm
            .add(false, to, (position * FuncRecord::SIZE) as i32);
    }
}
