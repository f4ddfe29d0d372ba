//! Changing an instruction that other threads may be running.

use std::sync::atomic::{AtomicU64, Ordering};

/// Replaces four bytes in one store.
///
/// # Safety
/// They do not cross a multiple of eight, the eight around them are writable, and no other thread writes those.
pub(crate) unsafe fn store(at: *mut u8, word: u32) {
    let within = at.addr() % 8;
    // SAFETY: as required of the caller, and the cell is aligned.
    let cell = unsafe { AtomicU64::from_ptr(at.sub(within).cast()) };
    let mut bytes = cell.load(Ordering::Relaxed).to_le_bytes();
    bytes[within..within + 4].copy_from_slice(&word.to_le_bytes());
    cell.store(u64::from_le_bytes(bytes), Ordering::Release);
}
