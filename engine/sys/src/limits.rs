//! The system's limits on this process.
//!
//! Rust aborts when `malloc` fails, so the engine stops short of each ceiling and leaves the rest
//! to the allocator.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

use crate::fork;

/// The mappings that are left to the rest of the process.
const SPARE_MAPPINGS: isize = 256;
/// The address space that [`check_room_to_grow`] leaves to the rest of the process.
const SPARE_BYTES: usize = 16 << 20;

/// How many more mappings the engine may make before it counts the process's again. Counting takes
/// tens of milliseconds near the ceiling, and most processes never need to.
static ALLOWANCE: AtomicIsize = AtomicIsize::new(4096);

/// How many mappings the engine has claimed.
static CLAIMED: AtomicIsize = AtomicIsize::new(0);

/// Whether the process has a cap on its address space, which guard regions would soon exhaust.
pub fn address_space_is_capped() -> bool {
    soft_limit(libc::RLIMIT_AS as _).is_some()
}

/// The bytes that can still be mapped, if there is a cap.
pub(crate) fn address_space_left() -> Option<usize> {
    let cap = soft_limit(libc::RLIMIT_AS as _)? as usize;
    // SAFETY: this only reads a setting.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    Some(cap.saturating_sub(first_number("/proc/self/statm").unwrap_or(0) * page))
}

/// Fails if mapping `bytes` more for a guest would leave too little under a cap on the address space.
pub fn check_room_to_grow(bytes: usize) -> io::Result<()> {
    match address_space_left() {
        Some(left) if left < bytes.saturating_add(SPARE_BYTES) => Err(io::Error::new(
            io::ErrorKind::OutOfMemory,
            "the process is at its limit of address space (ulimit -v)",
        )),
        _ => Ok(()),
    }
}

/// How many descriptors the process may have open.
pub fn descriptors() -> usize {
    soft_limit(libc::RLIMIT_NOFILE as _).map_or(usize::MAX, |limit| limit as usize)
}

/// The largest file that may be made. Passing it kills the process with `SIGXFSZ`.
pub fn file_size() -> u64 {
    soft_limit(libc::RLIMIT_FSIZE as _).unwrap_or(u64::MAX)
}

/// Fails if the process is nearly out of mappings, and otherwise notes that it has `count` more.
pub(crate) fn claim_mappings(count: isize) -> io::Result<()> {
    if ALLOWANCE.fetch_sub(count, Relaxed) < count {
        renew_allowance(count)?;
    }
    CLAIMED.fetch_add(count, Relaxed);
    Ok(())
}

#[cold]
fn renew_allowance(count: isize) -> io::Result<()> {
    // Half, because the host makes mappings too, and protecting a part of one splits it.
    let allowance = mappings_left().map_or(isize::MAX / 2, |left| (left - SPARE_MAPPINGS) / 2);
    if allowance < count {
        ALLOWANCE.store(0, Relaxed);
        return Err(io::Error::new(
            io::ErrorKind::OutOfMemory,
            "the process is at its limit of mappings (vm.max_map_count)",
        ));
    }
    ALLOWANCE.store(allowance - count, Relaxed);
    Ok(())
}

/// Undoes [`claim_mappings`].
pub(crate) fn return_mappings(count: isize) {
    ALLOWANCE.fetch_add(count, Relaxed);
    CLAIMED.fetch_sub(count, Relaxed);
}

/// Whether the engine's mappings, were each split in two once more, would leave fewer than `wanted`
/// of those that the system allows.
pub fn mappings_are_scarce(wanted: usize) -> bool {
    /// So few fit beside any number that the engine is made for, and the limit is not worth reading.
    const FEW: isize = 512;
    let claimed = CLAIMED.load(Relaxed);
    claimed > FEW && most_mappings().is_some_and(|most| most - claimed < wanted as isize)
}

fn most_mappings() -> Option<isize> {
    static MOST: OnceLock<Option<usize>> = OnceLock::new();
    let most = fork::get_or_init(&MOST, || first_number("/proc/sys/vm/max_map_count"));
    most.map(|most| most as isize)
}

/// `None` where the system does not say.
fn mappings_left() -> Option<isize> {
    let most = most_mappings()?;
    let mut maps = BufReader::new(File::open("/proc/self/maps").ok()?);
    let mut used = 0;
    while maps.skip_until(b'\n').ok()? > 0 {
        used += 1;
    }
    Some(most - used)
}

fn first_number(path: &str) -> Option<usize> {
    let text = fs::read_to_string(path).ok()?;
    text.split_whitespace().next()?.parse().ok()
}

fn soft_limit(resource: i32) -> Option<u64> {
    let mut limit = libc::rlimit {
        rlim_cur: libc::RLIM_INFINITY,
        rlim_max: libc::RLIM_INFINITY,
    };
    // SAFETY: the pointer is to a live `rlimit`.
    unsafe { libc::getrlimit(resource as _, &mut limit) };
    (limit.rlim_cur != libc::RLIM_INFINITY).then_some(limit.rlim_cur)
}
