//! An instance's own copy of where a memory or a table is, which saves code an indirection.

use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering::*};

/// The address and length of a memory or a table, kept current by its owner.
///
/// Either may change during any call or [`perform`](crate::perform), except the address of a guarded
/// or shared memory. Another thread may grow a shared memory, so its length is read for each access.
#[derive(Debug, Default)]
#[repr(C)]
pub struct View {
    base: AtomicPtr<u8>,
    len: AtomicUsize,
    /// The memory's or the table's index in the store.
    pub(crate) index: u32,
}

impl View {
    /// The offset of the address.
    pub const BASE: usize = std::mem::offset_of!(Self, base);
    /// The offset of the length.
    pub const LEN: usize = std::mem::offset_of!(Self, len);

    /// The first byte.
    #[inline]
    pub fn base(&self) -> *mut u8 {
        self.base.load(Relaxed)
    }

    /// A memory's bytes, or a table's elements.
    #[inline]
    pub fn size(&self) -> usize {
        self.len.load(Acquire)
    }

    pub(crate) fn set(&self, base: *mut u8, len: usize) {
        self.base.store(base, Relaxed);
        self.len.store(len, Release);
    }
}

/// The views of one memory or table.
#[derive(Debug, Default)]
pub(crate) struct Viewers(Vec<*const View>);

// SAFETY: a view is made of atomics, and is alive while it is listed.
unsafe impl Send for Viewers {}
// SAFETY: as above.
unsafe impl Sync for Viewers {}

impl Viewers {
    /// # Safety
    /// The view stays where it is until it is removed, or this list is no longer updated.
    pub(crate) unsafe fn add(&mut self, view: &View, base: *mut u8, len: usize) {
        view.set(base, len);
        self.0.push(view);
    }

    pub(crate) fn remove(&mut self, view: &View) {
        if let Some(position) = self
            .0
            .iter()
            .rposition(|&listed| std::ptr::eq(listed, view))
        {
            self.0.swap_remove(position);
        }
    }

    pub(crate) fn update(&self, base: *mut u8, len: usize) {
        for &view in &self.0 {
            // SAFETY: as `add` requires.
            unsafe { &*view }.set(base, len);
        }
    }
}
