//! A store's globals.

use breakeven_module::{GlobalType, TypeView};

use crate::Value;

/// Each global's type and cell, by its index in the store. The cell of one that a module defines is in
/// its instance, which lives as long as the store.
#[derive(Default)]
pub struct Globals {
    all: Vec<(GlobalType, *mut Value)>,
    /// The cells of those that the host made, each leaked from a box.
    host_cells: Vec<*mut Value>,
}

impl Globals {
    pub(crate) fn count(&self) -> u32 {
        self.all.len() as u32
    }

    /// Adds a global of the host's, and returns its index.
    pub fn add(&mut self, ty: GlobalType, value: Value) -> u32 {
        let cell = Box::into_raw(Box::new(value));
        self.host_cells.push(cell);
        self.all.push((ty, cell));
        self.count() - 1
    }

    /// Adds a global that an instance defines.
    ///
    /// # Safety
    /// The cell is in an instance of this store's, and has its value.
    pub(crate) unsafe fn define(&mut self, ty: GlobalType, cell: *mut Value) {
        self.all.push((ty, cell));
    }

    #[inline]
    pub(crate) fn cell(&self, index: u32) -> *mut Value {
        self.all[index as usize].1
    }

    /// A global's type and value.
    #[inline]
    pub fn get(&self, index: u32) -> (GlobalType, Value) {
        let (ty, cell) = self.all[index as usize];
        // SAFETY: the store owns the cell.
        (ty, unsafe { *cell })
    }

    /// Sets a global.
    #[inline]
    pub fn set(&mut self, index: u32, value: Value) {
        // SAFETY: the store owns the cell.
        unsafe { *self.cell(index) = value };
    }

    /// The references that the collector traces.
    pub(crate) fn roots(&mut self, types: &TypeView) -> impl Iterator<Item = &mut u32> {
        let traced = self
            .all
            .iter()
            .filter(|(ty, _)| types.is_traced(ty.content));
        // SAFETY: the store owns each cell, no two are the same, and a reference is its first 4 bytes.
        traced.map(|&(_, cell)| unsafe { &mut *cell.cast() })
    }
}

impl Drop for Globals {
    fn drop(&mut self) {
        for &cell in &self.host_cells {
            // SAFETY: `add` leaked that box, and no code runs in a store that is being dropped.
            drop(unsafe { Box::from_raw(cell) });
        }
    }
}
