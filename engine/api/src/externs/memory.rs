//! Memories that belong to one store.

use std::{fmt, slice};

use breakeven_module as inner;
use breakeven_runtime as rt;

use crate::error::{cause_to_error, or_panic};
use crate::store::{Core, Stored};
use crate::{
    AsContext, AsContextMut, Error, MemoryType, Result, StoreContext, StoreContextMut, ensure,
    format_err,
};

/// A linear memory in a store.
///
/// Its bytes are borrowed along with the store, so no guest runs and nothing grows while they are.
#[derive(Clone, Copy, Debug)]
pub struct Memory(Stored);

impl Memory {
    /// A zeroed memory of its type's minimum size.
    pub fn new(mut store: impl AsContextMut, ty: MemoryType) -> Result<Self> {
        let core = store.as_context_mut().core;
        ensure!(!ty.is_shared(), "{ty} is shared; use SharedMemory::new");
        core.check_room([0, 1, 0])?;
        let index = core.raw.add_memory(ty.lower()?).map_err(cause_to_error)?;
        Ok(Self(core.stored(index)))
    }

    /// Its type, with its present size as the minimum.
    #[track_caller]
    pub fn ty(&self, store: impl AsContext) -> MemoryType {
        MemoryType(self.raw(store.as_context().core).ty())
    }

    /// Its size in pages.
    #[track_caller]
    pub fn size(&self, store: impl AsContext) -> u64 {
        self.ty(store).minimum()
    }

    /// The size of its pages, in bytes.
    #[track_caller]
    pub fn page_size(&self, store: impl AsContext) -> u64 {
        self.ty(store).page_size()
    }

    /// The base-2 logarithm of [`page_size`](Self::page_size).
    #[track_caller]
    pub fn page_size_log2(&self, store: impl AsContext) -> u8 {
        self.ty(store).page_size_log2()
    }

    /// Its size in bytes.
    #[track_caller]
    pub fn data_size(&self, store: impl AsContext) -> usize {
        self.data(&store).len()
    }

    /// The address of its first byte, which holds until it grows.
    #[track_caller]
    pub fn data_ptr(&self, store: impl AsContext) -> *mut u8 {
        self.raw(store.as_context().core).view().base()
    }

    /// Its bytes.
    #[inline]
    #[track_caller]
    pub fn data<'a, T: 'static>(&self, store: impl Into<StoreContext<'a, T>>) -> &'a [u8] {
        let view = self.raw(store.into().core).view();
        // SAFETY: an unshared memory changes only through its store, which is borrowed for `'a`.
        unsafe { slice::from_raw_parts(view.base(), view.size()) }
    }

    /// Its bytes.
    #[inline]
    #[track_caller]
    pub fn data_mut<'a, T: 'static>(
        &self,
        store: impl Into<StoreContextMut<'a, T>>,
    ) -> &'a mut [u8] {
        self.data_and_store_mut(store).0
    }

    /// Its bytes and the host's data at once.
    #[inline]
    #[track_caller]
    pub fn data_and_store_mut<'a, T: 'static>(
        &self,
        store: impl Into<StoreContextMut<'a, T>>,
    ) -> (&'a mut [u8], &'a mut T) {
        let (data, core) = store.into().split();
        let view = self.raw(core).view();
        // SAFETY: an unshared memory is reached only through its store, which is borrowed exclusively
        // for `'a`.
        let bytes = unsafe { slice::from_raw_parts_mut(view.base(), view.size()) };
        (bytes, data)
    }

    /// Fills `buffer` with the bytes from `offset`, or fails and leaves it alone.
    #[inline]
    pub fn read(
        &self,
        store: impl AsContext,
        offset: usize,
        buffer: &mut [u8],
    ) -> Result<(), MemoryAccessError> {
        let store = store.as_context();
        let range = self.range(store.core, offset, buffer.len())?;
        buffer.copy_from_slice(&self.data(store)[range]);
        Ok(())
    }

    /// Writes `buffer` at `offset`, or fails and writes nothing.
    #[inline]
    pub fn write(
        &self,
        mut store: impl AsContextMut,
        offset: usize,
        buffer: &[u8],
    ) -> Result<(), MemoryAccessError> {
        let store = store.as_context_mut();
        let range = self.range(store.core, offset, buffer.len())?;
        self.data_mut(store)[range].copy_from_slice(buffer);
        Ok(())
    }

    /// Copies `len` bytes between two memories at an offset in each, as `memory.copy` does.
    pub fn copy(
        mut store: impl AsContextMut,
        (target, to): (&Self, usize),
        (source, from): (&Self, usize),
        len: usize,
    ) -> Result<(), MemoryAccessError> {
        let store = store.as_context_mut();
        let (to, from) = (
            target.range(store.core, to, len)?,
            source.range(store.core, from, len)?,
        );
        let (to, from) = (
            target.data_ptr(&store).wrapping_add(to.start),
            source.data_ptr(&store).wrapping_add(from.start),
        );
        // SAFETY: both ranges are in memories of a store that is borrowed exclusively.
        unsafe { to.copy_from(from, len) };
        Ok(())
    }

    /// Adds `delta` zeroed pages, and returns the old size in pages.
    ///
    /// # Errors
    ///
    /// If that is past its maximum or a limit, or the system has no room.
    pub fn grow(&self, mut store: impl AsContextMut, delta: u64) -> Result<u64> {
        let core = store.as_context_mut().core;
        let index = self.index(core)?;
        let grown = core.raw.grow_memory(index, delta).map_err(cause_to_error)?;
        grown.ok_or_else(|| cannot_grow(core.raw.memory(index).ty(), delta))
    }

    /// # Safety
    /// The store's memory at `index` is not shared.
    #[inline]
    pub(crate) unsafe fn from_index(core: &Core, index: u32) -> Self {
        Self(core.stored(index))
    }

    #[inline]
    pub(super) fn index(&self, core: &Core) -> Result<u32> {
        self.0.get(core, "memory")
    }

    #[inline]
    #[track_caller]
    fn raw<'a>(&self, core: &'a Core) -> &'a rt::Memory {
        core.raw.memory(or_panic(self.index(core)))
    }

    #[inline]
    fn range(
        &self,
        core: &Core,
        offset: usize,
        len: usize,
    ) -> Result<std::ops::Range<usize>, MemoryAccessError> {
        let index = self.index(core).ok();
        let size = index.map(|index| core.raw.memory(index).view().size());
        match (offset.checked_add(len), size) {
            (Some(end), Some(size)) if end <= size => Ok(offset..end),
            _ => Err(MemoryAccessError { offset, len, size }),
        }
    }
}

pub(super) fn cannot_grow(ty: inner::MemoryType, delta: u64) -> Error {
    format_err!(
        "{ty} cannot grow by {delta}: that is past its maximum, a limit or the system's room"
    )
}

/// A read or a write that does not lie within its memory.
#[derive(Clone, Copy, Debug)]
pub struct MemoryAccessError {
    offset: usize,
    len: usize,
    /// `None` if the memory is another store's.
    size: Option<usize>,
}

impl fmt::Display for MemoryAccessError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { offset, len, size } = self;
        match size {
            Some(size) => write!(
                f,
                "out of bounds memory access: {len} bytes at offset {offset} in a memory of {size}"
            ),
            None => f.write_str("the memory belongs to another store"),
        }
    }
}

impl std::error::Error for MemoryAccessError {}
