//! Turns a fault in compiled code into a trap, and passes every other fault on.

use crate::{Store, Trap};

#[cfg(target_os = "linux")]
pub(crate) use handler::install;

/// There is no compiled code on other systems, and so nothing to handle.
#[cfg(not(target_os = "linux"))]
pub(crate) fn install() {}

/// Raises the trap, once the handler has returned and it is safe to allocate.
///
/// # Safety
/// `fault_stub` calls this, with the running store.
pub(crate) unsafe extern "C" fn raise(store: *mut Store, trap: Trap) {
    // SAFETY: the handler set the store's exit frame, and the code that faulted holds no borrow.
    let _ = unsafe { (*store).raise(trap.into()) };
}

#[cfg(target_os = "linux")]
mod handler {
    use std::ffi::c_void;
    use std::sync::{Once, OnceLock};
    use std::{mem, ptr};

    use crate::stack::Stack;
    use crate::walk::Frame;
    use crate::{arch, code};

    const SIGNALS: [i32; 4] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE];
    static PREVIOUS: [OnceLock<libc::sigaction>; 4] = [const { OnceLock::new() }; 4];

    /// Installs the handler, once for the process.
    pub(crate) fn install() {
        static INSTALLED: Once = Once::new();
        INSTALLED.call_once(|| {
            for (signal, previous) in SIGNALS.into_iter().zip(&PREVIOUS) {
                // SAFETY: all zeros is a valid `sigaction`, and the pointers are to live ones. The old
                // action is saved before the handler can run.
                unsafe {
                    let mut action: libc::sigaction = mem::zeroed();
                    libc::sigaction(signal, ptr::null(), &mut action);
                    previous.get_or_init(|| action);
                    action.sa_sigaction = handle as *const () as usize;
                    // The alternate stack lets Rust's own handler still report a host's stack overflow.
                    action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
                    libc::sigaction(signal, &action, ptr::null_mut());
                }
            }
        });
    }

    unsafe extern "C" fn handle(signal: i32, info: *mut libc::siginfo_t, raw_context: *mut c_void) {
        // SAFETY: with `SA_SIGINFO` the kernel passes both, for the length of this call.
        let (context, is_fault) = unsafe {
            (
                &mut *raw_context.cast::<libc::ucontext_t>(),
                (*info).si_code > 0,
            )
        };
        let at = arch::interrupted_at(context);
        let found = if is_fault {
            // SAFETY: code that this thread is executing is alive.
            unsafe { code::find(at.pc) }
        } else {
            None
        };
        if let Some(trap) = found.and_then(|function| function.site(at.pc)?.trap()) {
            // SAFETY: compiled code runs only on a guest stack, whose header names its store.
            let store = unsafe { Stack::around(at.sp).running().read() };
            // SAFETY: as above. The walker expects an address after the instruction's first byte.
            unsafe {
                (*store).exit = Frame {
                    pc: at.pc + 1,
                    fp: at.fp,
                }
            };
            return arch::redirect(context, store, trap);
        }

        let index = SIGNALS.iter().position(|&handled| handled == signal);
        let Some(previous) = index.and_then(|index| PREVIOUS[index].get()) else {
            return;
        };
        // SAFETY: a handler is called in the way that its flags declare. Without one, the old action
        // is restored: a fault then recurs and meets it, and a signal that was sent is sent again.
        unsafe {
            match previous.sa_sigaction {
                libc::SIG_IGN if !is_fault => {}
                libc::SIG_DFL | libc::SIG_IGN => {
                    libc::sigaction(signal, previous, ptr::null_mut());
                    if !is_fault {
                        libc::raise(signal);
                    }
                }
                handler if previous.sa_flags & libc::SA_SIGINFO != 0 => {
                    type Handler = extern "C" fn(i32, *mut libc::siginfo_t, *mut c_void);
                    mem::transmute::<usize, Handler>(handler)(signal, info, raw_context);
                }
                handler => mem::transmute::<usize, extern "C" fn(i32)>(handler)(signal),
            }
        }
    }
}
