//! Finds the function at an address, in constant time and with no lock, so a signal handler may ask.
//!
//! Each region of code has a table with an entry for each [`GRANULE`]. The entry is the last function or image
//! that reaches into the granule, and the others there are found through [`Published::previous`]. A
//! granule belongs to one module, so whoever runs code in it keeps all of those alive.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering::*};
use std::{io, ptr, slice};

use breakeven_sys::Mapping;

use super::{Published, PublishedFunc};

/// The unit in which code space is given to modules.
pub(super) const GRANULE: usize = 512;

/// One region's table. It lasts as long as the process, as the region does.
struct Index {
    addresses: Range<usize>,
    entries: Mapping,
    next: OnceLock<Box<Self>>,
}

static FIRST: OnceLock<Box<Index>> = OnceLock::new();

/// The entries for the granules that a range touches, or none if it is in no region.
#[inline]
fn entries(range: Range<usize>) -> &'static [AtomicPtr<Published>] {
    let mut all = std::iter::successors(FIRST.get(), |index| index.next.get());
    let Some(index) = all.find(|index| index.addresses.contains(&range.start)) else {
        return &[];
    };
    let (base, count) = (index.addresses.start, index.addresses.len() / GRANULE);
    // SAFETY: the mapping has that many entries, is never unmapped, and starts as null pointers.
    let entries = unsafe { slice::from_raw_parts(index.entries.base().cast(), count) };
    &entries[(range.start - base) / GRANULE..(range.end - base).div_ceil(GRANULE)]
}

/// Adds a region. The caller holds the lock on all regions.
pub(super) fn add_region(addresses: Range<usize>) -> io::Result<()> {
    let entries = Mapping::sparse(addresses.len() / GRANULE * size_of::<usize>())?;
    let mut last = &FIRST;
    while let Some(index) = last.get() {
        last = &index.next;
    }
    last.get_or_init(|| {
        Box::new(Index {
            addresses,
            entries,
            next: OnceLock::new(),
        })
    });
    Ok(())
}

/// Says that a function, its module's latest, is at these addresses.
pub(super) fn insert(addresses: Range<usize>, function: *mut Published) {
    for entry in entries(addresses) {
        entry.store(function, Release);
    }
}

/// Says that no function is at these addresses.
pub(super) fn remove(addresses: Range<usize>) {
    insert(addresses, ptr::null_mut());
}

/// The compiled function that contains an address.
///
/// # Safety
/// If the address is in compiled code, its module lives for `'a`.
#[inline]
pub(crate) unsafe fn find<'a>(pc: usize) -> Option<PublishedFunc<'a>> {
    let last = entries(pc..pc.wrapping_add(1)).first()?.load(Acquire);
    // SAFETY: an entry, and each function before it, lives as long as the granule's module.
    unsafe {
        let mut function = last.as_ref()?;
        while function.start > pc {
            function = function.previous.as_ref()?;
        }
        function.func_at(pc)
    }
}
