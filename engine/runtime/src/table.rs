//! Tables of 32-bit references.

use std::ops::{Index, IndexMut};

use breakeven_module::{TableType, ValType};

use crate::speculation::within;
use crate::view::Viewers;
use crate::{Cause, Store, Trap, View};

/// The most elements that a table can have, as in the WebAssembly JS API.
pub const MAX_TABLE_ELEMENTS: u64 = 10_000_000;

/// The most elements that all of a store's tables can have. Tables are filled when they are made, so
/// without this a module of a few kilobytes could take all of a machine's memory before it runs.
const MAX_STORE_ELEMENTS: u64 = 100_000_000;

/// A table.
#[derive(Debug)]
pub struct Table {
    ty: TableType,
    is_traced: bool,
    elements: Vec<u32>,
    viewers: Viewers,
}

impl Table {
    /// Its type, with its present size as the minimum.
    pub fn ty(&self) -> TableType {
        TableType {
            min: self.elements.len() as u64,
            ..self.ty
        }
    }

    /// Its elements.
    pub fn elements(&self) -> &[u32] {
        &self.elements
    }

    /// Its elements.
    pub fn elements_mut(&mut self) -> &mut [u32] {
        &mut self.elements
    }

    /// The `len` elements from `start`.
    pub fn range_mut(&mut self, start: u64, len: u64) -> Result<&mut [u32], Trap> {
        let range = within(start, len, self.elements.len()).ok_or(Trap::TableOutOfBounds)?;
        Ok(&mut self.elements[range])
    }

    /// # Safety
    /// The view stays where it is for as long as the table is used.
    pub(crate) unsafe fn show(&mut self, view: &View) {
        // SAFETY: as required of the caller.
        unsafe {
            self.viewers
                .add(view, self.elements.as_mut_ptr().cast(), self.elements.len())
        };
    }
}

/// A store's tables, by their indices there.
#[derive(Default)]
pub struct Tables {
    all: Vec<Table>,
    /// How many elements they have together.
    elements: u64,
}

impl Index<u32> for Tables {
    type Output = Table;

    #[inline]
    fn index(&self, index: u32) -> &Table {
        &self.all[index as usize]
    }
}

impl IndexMut<u32> for Tables {
    #[inline]
    fn index_mut(&mut self, index: u32) -> &mut Table {
        &mut self.all[index as usize]
    }
}

impl Tables {
    pub(crate) fn len(&self) -> usize {
        self.all.len()
    }

    /// The references that the collector traces.
    pub(crate) fn roots(&mut self) -> impl Iterator<Item = &mut u32> {
        let traced = self.all.iter_mut().filter(|table| table.is_traced);
        traced.flat_map(|table| &mut table.elements)
    }

    /// The meaning of `table.copy`, between tables given by their indices here.
    pub fn copy(&mut self, to: (u32, u64), from: (u32, u64), len: u64) -> Result<(), Trap> {
        let source =
            within(from.1, len, self[from.0].elements.len()).ok_or(Trap::TableOutOfBounds)?;
        if let Ok([target, origin]) = self.all.get_disjoint_mut([to.0 as usize, from.0 as usize]) {
            target
                .range_mut(to.1, len)?
                .copy_from_slice(&origin.elements[source]);
        } else {
            let table = &mut self[to.0];
            let target = within(to.1, len, table.elements.len()).ok_or(Trap::TableOutOfBounds)?;
            table.elements.copy_within(source, target.start);
        }
        Ok(())
    }
}

impl Store {
    /// Adds a table, and returns its index.
    pub fn add_table(&mut self, ty: TableType, init: u32) -> Result<u32, Cause> {
        let is_traced = self.engine.types.is_traced(ValType::Ref(ty.element));
        self.tables.all.push(Table {
            ty,
            is_traced,
            elements: Vec::new(),
            viewers: Viewers::default(),
        });
        let index = self.tables.len() as u32 - 1;
        let grown = self.grow_table(index, ty.min, init);
        if let Ok(Some(_)) = grown {
            return Ok(index);
        }
        self.tables.all.pop();
        grown?;
        let reason = if ty.min > MAX_TABLE_ELEMENTS {
            format!("the limit is {MAX_TABLE_ELEMENTS} elements")
        } else if self.tables.elements + ty.min > MAX_STORE_ELEMENTS {
            format!("the limit for all of a store's tables is {MAX_STORE_ELEMENTS} elements")
        } else {
            "it exceeds the store's limits or the memory available".to_owned()
        };
        Err(Cause::Resources(format!(
            "cannot make a table of {} elements: {reason}",
            ty.min
        )))
    }

    /// The meaning of `table.grow`: the old size, or `None` if it cannot grow.
    pub fn grow_table(&mut self, index: u32, delta: u64, init: u32) -> Result<Option<u64>, Cause> {
        let table = &mut self.tables.all[index as usize];
        let old = table.elements.len();
        let new = (old as u64).saturating_add(delta);
        if delta != 0
            && let Some(limiter) = &mut self.limiter
            && !limiter.table_growing(old, new as usize, table.ty.max.map(|max| max as usize))?
        {
            return Ok(None);
        }
        if new > table.ty.max.unwrap_or(u64::MAX).min(MAX_TABLE_ELEMENTS)
            || self.tables.elements + delta > MAX_STORE_ELEMENTS
            || table.elements.try_reserve(delta as usize).is_err()
        {
            return Ok(None);
        }
        self.tables.elements += delta;
        table.elements.resize(new as usize, init);
        table
            .viewers
            .update(table.elements.as_mut_ptr().cast(), table.elements.len());
        Ok(Some(old as u64))
    }
}
