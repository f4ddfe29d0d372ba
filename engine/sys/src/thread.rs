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
/// for milliseconds, which is the whole of a short run. A thread's attributes prevent that, but `std` does
/// not expose them. Where they are forbidden, a few naps do it in twice the time.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod placed {
    use std::ffi::c_void;
    use std::time::Duration;
    use std::{mem, panic, ptr, thread};

    type Work = Box<dyn FnOnce() + Send>;

    const SET_BYTES: usize = size_of::<libc::cpu_set_t>();

    /// Each takes about 50 µs, and the second is usually the last.
    const MOST_NAPS: usize = 20;

    pub(super) fn spawn(stack_bytes: usize, work: Work) -> bool {
        let Some((here, others)) = other_cores() else {
            return create(stack_bytes, None, work).is_ok();
        };
        // A seccomp filter may kill for `sched_setaffinity`, as systemd's `~@resources` does, and a
        // process cannot read its own filter.
        // SAFETY: the call takes no pointer.
        let is_filtered = unsafe { libc::prctl(libc::PR_GET_SECCOMP) } > 0;
        let placed = if is_filtered {
            Err(work)
        } else {
            create(stack_bytes, Some(&others), work)
        };
        let Err(work) = placed else { return true };
        // The scheduler chooses a core anew at each waking, and soon finds this one busy.
        let wander = move || {
            for _ in (0..MOST_NAPS).take_while(|_| this_core() == here) {
                thread::sleep(Duration::from_micros(1));
            }
            work();
        };
        let started = create(stack_bytes, None, Box::new(wander)).is_ok();
        // It has to run here once, to take its first nap.
        thread::yield_now();
        started
    }

    fn this_core() -> usize {
        // SAFETY: the call takes no argument.
        unsafe { libc::sched_getcpu() as usize }
    }

    /// The caller's core, and the others that it may use if there are any.
    fn other_cores() -> Option<(usize, libc::cpu_set_t)> {
        // SAFETY: all zeros is an empty set, and the core's number is checked against the set's size.
        unsafe {
            let (mut others, here) = (mem::zeroed(), this_core());
            let has_others = here < 8 * SET_BYTES
                && libc::sched_getaffinity(0, SET_BYTES, &mut others) == 0
                && libc::CPU_COUNT(&others) > 1;
            has_others.then(|| {
                libc::CPU_CLR(here, &mut others);
                (here, others)
            })
        }
    }

    /// Gives the work back if the system refuses.
    fn create(stack_bytes: usize, cores: Option<&libc::cpu_set_t>, work: Work) -> Result<(), Work> {
        extern "C" fn start(work: *mut c_void) -> *mut c_void {
            // SAFETY: this is the box that was leaked for this thread.
            let work = unsafe { Box::from_raw(work.cast::<Work>()) };
            let _ = panic::catch_unwind(panic::AssertUnwindSafe(work));
            ptr::null_mut()
        }

        let work = Box::into_raw(Box::new(work));
        // SAFETY: all zeros is valid for these C types, and each pointer is to a live one. The box goes
        // to the thread or, if there is none, back to us.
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
            if started {
                Ok(())
            } else {
                Err(*Box::from_raw(work))
            }
        }
    }
}
