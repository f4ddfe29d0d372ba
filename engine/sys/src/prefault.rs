//! Backing memory before it is filled, which costs a fraction of a fault for each page.

use crate::mapping::{Advice, advise};

/// The least that is worth a system call.
pub const FEW_PAGES: usize = 16 << 10;

/// The size of a huge page, where pages are 4 KiB.
pub const HUGE_PAGE: usize = 2 << 20;

/// Says that some memory is about to be filled. Huge pages then waste none of it, so it asks for those
/// wherever a whole one fits.
#[inline]
pub fn expect_writes(memory: *const [u8]) {
    if memory.len() >= FEW_PAGES {
        back(memory.cast::<u8>().cast_mut(), memory.len());
    }
}

/// The same for the room in a vector.
#[inline]
pub fn expect_items<T>(items: &mut Vec<T>, count: usize) {
    items.reserve(count);
    // The allocator has mostly touched anything smaller already.
    if count * size_of::<T>() >= 16 * FEW_PAGES {
        let room = items.spare_capacity_mut().as_mut_ptr();
        back(room.cast(), count * size_of::<T>());
    }
}

fn back(start: *mut u8, len: usize) {
    let (to_huge, in_page) = (start.align_offset(HUGE_PAGE), start.addr() % 4096);
    let huge = len.saturating_sub(to_huge) / HUGE_PAGE * HUGE_PAGE;
    // SAFETY: neither piece of advice changes what any memory holds.
    unsafe {
        if huge > 0 {
            advise(start.wrapping_add(to_huge), huge, Advice::HugePages);
        }
        advise(start.wrapping_sub(in_page), len + in_page, Advice::Populate);
    }
}
