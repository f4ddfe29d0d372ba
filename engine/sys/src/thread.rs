//! The machine's other cores.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::limits;

/// Under a cap on the address space, no thread starts with less than this left. glibc reserves
/// 64 MiB for each thread's allocations, which the guest may need.
const ROOM_FOR_THREADS: usize = 1 << 30;

/// The cores that this process may use. Asking the system reads several files, so the answer is kept.
pub fn cores() -> u32 {
    static CORES: AtomicU32 = AtomicU32::new(0);
    if CORES.load(Relaxed) == 0 {
        let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32);
        CORES.store(cores, Relaxed);
    }
    CORES.load(Relaxed)
}

/// Starts a detached thread, if it can on another core than the caller's. Says whether the system
/// allowed it.
pub fn spawn_beside(stack_bytes: usize, work: Box<dyn FnOnce() + Send>) -> bool {
    limits::address_space_left().is_none_or(|left| left >= ROOM_FOR_THREADS)
        && spawn(stack_bytes, work)
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn spawn(stack_bytes: usize, work: Box<dyn FnOnce() + Send>) -> bool {
    let builder = std::thread::Builder::new().stack_size(stack_bytes);
    builder.spawn(work).is_ok()
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
use placed::spawn;

/// Left to itself, a scheduler that packs lightly loaded tasks puts a new thread on its parent's core
/// for milliseconds, which is the whole of a short run. Only a thread's attributes can prevent that in
/// time, and `std` does not expose them.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod placed {
    use std::ffi::c_void;
    use std::{mem, panic, ptr};

    type Work = Box<dyn FnOnce() + Send>;

    const SET_BYTES: usize = size_of::<libc::cpu_set_t>();

    pub(super) fn spawn(stack_bytes: usize, work: Work) -> bool {
        let work = Box::into_raw(Box::new(work));
        // SAFETY: the box goes to one thread or, if there is none, back to us.
        unsafe {
            let started = other_cores().is_some_and(|set| create(stack_bytes, Some(&set), work))
                || create(stack_bytes, None, work);
            if !started {
                drop(Box::from_raw(work));
            }
            started
        }
    }

    /// The caller's cores without the one that it is on, if there are any and it is safe to ask for them.
    fn other_cores() -> Option<libc::cpu_set_t> {
        // SAFETY: all zeros is an empty set, and the core's number is checked against the set's size.
        unsafe {
            // A seccomp filter may kill for `sched_setaffinity`, as systemd's `~@resources` does, and
            // a process cannot read its own filter.
            if libc::prctl(libc::PR_GET_SECCOMP) > 0 {
                return None;
            }
            let (mut others, here) = (mem::zeroed(), libc::sched_getcpu() as usize);
            let has_others = here < 8 * SET_BYTES
                && libc::sched_getaffinity(0, SET_BYTES, &mut others) == 0
                && libc::CPU_COUNT(&others) > 1;
            has_others.then(|| {
                libc::CPU_CLR(here, &mut others);
                others
            })
        }
    }

    /// # Safety
    /// `work` is a leaked box, which belongs to the new thread if there is one.
    unsafe fn create(stack_bytes: usize, cores: Option<&libc::cpu_set_t>, work: *mut Work) -> bool {
        extern "C" fn start(work: *mut c_void) -> *mut c_void {
            // SAFETY: this is the box that was leaked for this thread.
            let work = unsafe { Box::from_raw(work.cast::<Work>()) };
            let _ = panic::catch_unwind(panic::AssertUnwindSafe(work));
            ptr::null_mut()
        }

        // SAFETY: all zeros is valid for these C types, and each pointer is to a live one.
        unsafe {
            let (mut attributes, mut thread) = mem::zeroed();
            libc::pthread_attr_init(&mut attributes);
            libc::pthread_attr_setstacksize(&mut attributes, stack_bytes);
            libc::pthread_attr_setdetachstate(&mut attributes, libc::PTHREAD_CREATE_DETACHED);
            if let Some(cores) = cores {
                libc::pthread_attr_setaffinity_np(&mut attributes, SET_BYTES, cores);
            }
            let started = libc::pthread_create(&mut thread, &attributes, start, work.cast()) == 0;
            libc::pthread_attr_destroy(&mut attributes);
            started
        }
    }
}
