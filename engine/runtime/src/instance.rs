//! An instance: the first argument of its functions, with a cell for each item that they use.

use std::alloc;
use std::cell::{Cell, OnceCell};
use std::ptr;
use std::sync::Arc;

use breakeven_module::{DataMode, ExternKind};

use crate::{Extern, FuncRecord, FuncRef, Memory, Module, Store, Value, View};

/// An instance's fixed fields. The cells that [`Layout`](crate::Layout) describes follow them, in the
/// same allocation, so an `Instance` only ever exists behind a pointer that its store made.
#[repr(C)]
pub struct Instance {
    /// Its store.
    pub store: *mut Store,
    /// The store's function records, which may move during any call.
    pub records: *const FuncRecord,
    /// The start of the store's GC heap, which may move during any call.
    pub heap_base: *mut u8,
    /// The reference of the module's first escaping function, which the others follow in order. An
    /// imported function's is in its own record instead.
    pub first_func: u32,
    /// Its index in the store.
    pub index: u32,
    /// Its module.
    pub module: Arc<Module>,
    /// The store's index of its first defined global.
    pub(crate) first_global: u32,
    /// How many data segments instantiation has been through.
    pub(crate) data_applied: u32,
    /// What is left of each data segment, listed when an instruction first asks.
    data: OnceCell<Box<[DataLeft]>>,
    /// The start of that list for compiled code, or null until there is one.
    pub listed_data: Cell<*const DataLeft>,
    /// What is left of each element segment.
    pub(crate) elements: Vec<Box<[u32]>>,
}

/// The bytes of a data segment, until it is dropped. They are its module's.
#[repr(C)]
pub struct DataLeft {
    /// The first.
    pub start: *const u8,
    /// How many there are.
    pub len: Cell<usize>,
}

impl DataLeft {
    fn new(bytes: &[u8]) -> Self {
        Self {
            start: bytes.as_ptr(),
            len: Cell::new(bytes.len()),
        }
    }

    pub(crate) fn get(&self) -> *const [u8] {
        ptr::slice_from_raw_parts(self.start, self.len.get())
    }
}

impl Instance {
    /// Allocates an instance whose cells are all zero.
    pub(crate) fn allocate(store: &Store, module: &Arc<Module>, first_func: FuncRef) -> *mut Self {
        let layout = module.layout.allocation();
        // SAFETY: the layout has room for an `Instance` at its start, so it is not empty.
        unsafe {
            let instance = alloc::alloc_zeroed(layout).cast::<Self>();
            if instance.is_null() {
                alloc::handle_alloc_error(layout);
            }
            instance.expose_provenance();
            instance.write(Self {
                store: store.this,
                records: store.funcs.base(),
                heap_base: store.heap.base(),
                first_func: first_func.0,
                index: store.instances.len() as u32,
                module: module.clone(),
                first_global: 0,
                data_applied: 0,
                data: OnceCell::new(),
                listed_data: Cell::new(ptr::null()),
                elements: Vec::new(),
            });
            instance
        }
    }

    /// # Safety
    /// The instance came from [`Self::allocate`] for the store with these memories, and is not used again.
    pub(crate) unsafe fn release(instance: *mut Self, memories: &[Arc<Memory>]) {
        // SAFETY: as required of the caller.
        unsafe {
            let this = &*instance;
            for (index, _) in (0..)
                .zip(&this.module.info.memories)
                .filter(|(_, ty)| ty.shared)
            {
                let view = this.memory(index);
                if let Some(memory) = memories.get(view.index as usize) {
                    memory.forget(view);
                }
            }
            let layout = this.module.layout.allocation();
            instance.drop_in_place();
            alloc::dealloc(instance.cast(), layout);
        }
    }

    /// The cell at an offset that the module's layout gave.
    #[inline]
    pub fn cell<T>(&self, offset: usize) -> *mut T {
        // A reference covers only the fixed fields, so take the provenance that `allocate` exposed.
        ptr::with_exposed_provenance_mut(ptr::from_ref(self).addr() + offset)
    }

    /// A memory's view.
    #[inline]
    pub fn memory(&self, index: u32) -> &View {
        assert!((index as usize) < self.module.info.memories.len());
        // SAFETY: the layout has a view there, and all zeros is one.
        unsafe { &*self.cell(self.module.layout.memory(index)) }
    }

    /// The store's index of the memory that the module exports as `memory`, unless it is shared.
    #[inline]
    pub fn main_memory(&self) -> Option<u32> {
        Some(self.memory(self.module.main_memory?).index)
    }

    /// A table's view.
    #[inline]
    pub fn table(&self, index: u32) -> &View {
        assert!((index as usize) < self.module.info.tables.len());
        // SAFETY: the layout has a view there, and all zeros is one.
        unsafe { &*self.cell(self.module.layout.table(index)) }
    }

    /// Where a global's value is.
    #[inline]
    pub fn global(&self, index: u32) -> *mut Value {
        let cell = self.cell::<Value>(self.module.layout.global(index));
        if index < self.module.info.imported.globals {
            // SAFETY: an imported global's cell starts with a pointer.
            unsafe { *cell.cast() }
        } else {
            cell
        }
    }

    /// An imported function's record.
    #[inline]
    pub fn import(&self, func: u32) -> &FuncRecord {
        assert!(func < self.module.info.imported.funcs);
        // SAFETY: the layout has a record there, and all zeros is one.
        unsafe { &*self.cell(self.module.layout.import(func)) }
    }

    /// A tag's identity.
    #[inline]
    pub fn tag(&self, index: u32) -> u32 {
        assert!((index as usize) < self.module.info.tags.len());
        // SAFETY: the layout has a `u32` there.
        unsafe { *self.cell(self.module.layout.tag(index)) }
    }

    /// The meaning of `ref.func`.
    #[inline]
    pub fn func_ref(&self, func: u32) -> FuncRef {
        if func < self.module.info.imported.funcs {
            return self.import(func).reference;
        }
        let position = self.module.info.funcs[func as usize]
            .ref_index
            .expect("the function escapes");
        FuncRef(self.first_func + position * FuncRecord::SIZE)
    }

    /// The store's item for one that the module exports.
    pub fn item(&self, kind: ExternKind, index: u32) -> Extern {
        match kind {
            ExternKind::Func => Extern::Func(self.func_ref(index)),
            ExternKind::Table => Extern::Table(self.table(index).index),
            ExternKind::Memory => Extern::Memory(self.memory(index).index),
            ExternKind::Global => {
                Extern::Global(match index.checked_sub(self.module.info.imported.globals) {
                    Some(defined) => self.first_global + defined,
                    // SAFETY: an imported global's cell has the store's index in its high half.
                    None => unsafe {
                        (*self.cell::<Value>(self.module.layout.global(index))).high as u32
                    },
                })
            }
            ExternKind::Tag => Extern::Tag(self.tag(index)),
        }
    }

    /// What is left of a data segment, which is bytes of the module.
    #[inline]
    pub(crate) fn data(&self, index: u32) -> &DataLeft {
        // No code of an instance runs until instantiation has been through all the segments that it will.
        let left = self.data.get_or_init(|| {
            let segments = (0..).zip(self.module.info.data_segments());
            let left = segments.map(|(index, segment)| match segment.mode {
                DataMode::Active { .. } if index < self.data_applied => &[],
                _ => segment.bytes,
            });
            left.map(DataLeft::new).collect()
        });
        self.listed_data.set(left.as_ptr());
        &left[index as usize]
    }
}
