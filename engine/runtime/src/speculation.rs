//! Bounds checks that hold under speculative execution too.
//!
//! A processor that guesses a check's branch wrongly goes on to the access, and leaves traces of what it
//! read (Spectre variant 1). So each index or address also passes through a conditional move, which is
//! never guessed. That takes assembly, because LLVM may turn any other selection into a branch.

/// `inside` if `end <= size`, and otherwise `outside`.
#[inline(always)]
fn select(end: u64, size: u64, mut inside: u64, outside: u64) -> u64 {
    // SAFETY: the instructions touch only their operands and the flags.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::asm!(
            "cmp {}, {}",
            "cmova {}, {}",
            in(reg) end, in(reg) size, inout(reg) inside, in(reg) outside,
            options(pure, nomem, nostack),
        );
    }
    // SAFETY: as above. The hint is `csdb`, which keeps the result from being predicted.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!(
            "cmp {0}, {1}",
            "csel {2}, {2}, {3}, ls",
            "hint #20",
            in(reg) end, in(reg) size, inout(reg) inside, in(reg) outside,
            options(pure, nomem, nostack),
        );
    }
    inside
}

/// The lesser of an index and its limit.
#[inline(always)]
pub fn at_most(index: u64, limit: u64) -> u64 {
    select(index, limit, index, limit)
}

/// The address, if what it names ends within `size`. It is not null.
#[inline(always)]
pub fn address<T>(address: *mut T, end: u64, size: u64) -> Option<*mut T> {
    let guarded = select(end, size, address.addr() as u64, 0);
    (guarded != 0).then(|| address.with_addr(guarded as usize))
}

/// The range of `len` items from `start`, if it lies within `size` items.
#[inline]
pub fn within(start: u64, len: u64, size: usize) -> Option<std::ops::Range<usize>> {
    let (end, size) = (start.saturating_add(len), size as u64);
    (end <= size).then(|| select(end, size, start, 0) as usize..select(end, size, end, 0) as usize)
}
