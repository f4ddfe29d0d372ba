//! The machine's other cores.

use std::sync::LazyLock;
use std::thread;

/// The cores that this process may use. Asking the system reads several files, so it is asked once.
pub fn cores() -> u32 {
    static CORES: LazyLock<u32> =
        LazyLock::new(|| thread::available_parallelism().map_or(1, |cores| cores.get() as u32));
    *CORES
}

/// Starts a detached thread on another core than the caller's, and says whether the system allowed it.
///
/// Left to itself, a scheduler that packs lightly loaded tasks puts a new thread on its parent's core
/// for milliseconds, which is the whole of a short run. Only a thread's attributes can prevent that in
/// time, and `std` does not expose them.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code, reason = "pthread attributes")]
pub fn spawn_beside<F: FnOnce() + Send + 'static>(stack_bytes: usize, work: F) -> bool {
    use std::ffi::c_void;
    use std::{mem, panic, ptr};

    extern "C" fn start<F: FnOnce()>(work: *mut c_void) -> *mut c_void {
        // SAFETY: this is the box that was leaked for this thread.
        let work = unsafe { Box::from_raw(work.cast::<F>()) };
        let _ = panic::catch_unwind(panic::AssertUnwindSafe(work));
        ptr::null_mut()
    }

    let work = Box::into_raw(Box::new(work));
    // SAFETY: all zeros is valid for these C types, each pointer is to a live one, and the core's number
    // is checked against the set's size. The box goes to the thread or, if there is none, back to us.
    unsafe {
        let (mut attributes, mut others, mut thread) = mem::zeroed();
        let size = size_of::<libc::cpu_set_t>();
        libc::pthread_attr_init(&mut attributes);
        libc::pthread_attr_setstacksize(&mut attributes, stack_bytes);
        libc::pthread_attr_setdetachstate(&mut attributes, libc::PTHREAD_CREATE_DETACHED);
        let here = libc::sched_getcpu() as usize;
        if here < 8 * size
            && libc::sched_getaffinity(0, size, &mut others) == 0
            && libc::CPU_COUNT(&others) > 1
        {
            libc::CPU_CLR(here, &mut others);
            libc::pthread_attr_setaffinity_np(&mut attributes, size, &others);
        }
        let started = libc::pthread_create(&mut thread, &attributes, start::<F>, work.cast()) == 0;
        libc::pthread_attr_destroy(&mut attributes);
        if !started {
            drop(Box::from_raw(work));
        }
        started
    }
}

/// Starts a detached thread, and says whether the system allowed it.
#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn spawn_beside<F: FnOnce() + Send + 'static>(stack_bytes: usize, work: F) -> bool {
    thread::Builder::new()
        .stack_size(stack_bytes)
        .spawn(work)
        .is_ok()
}
