//! Turns a fault in compiled code into a trap.

use breakeven_sys::signal::{self, Fault, Redirect};

use crate::stack::StackRef;
use crate::walk::Frame;
use crate::{Store, Trap, arch, code};

/// Installs the handler, once for the process.
pub(crate) fn install() {
    // SAFETY: `claim` takes no lock, and redirects only compiled code, to a stub that expects it.
    unsafe { signal::install(claim) };
}

/// # Safety
/// This thread has just faulted so.
unsafe fn claim(fault: &Fault) -> Option<Redirect> {
    // SAFETY: code that this thread is executing is alive.
    let trap = unsafe { code::find(fault.pc) }?.trap_at(fault.pc)?;
    // SAFETY: compiled code runs only on a guest stack, whose header names its store.
    let store = unsafe { (*StackRef::around(fault.sp).header()).store };
    // SAFETY: as above. The walker expects an address after the instruction's first byte.
    unsafe {
        (*store).run.exit = Frame {
            pc: fault.pc + 1,
            fp: fault.fp,
        }
    };
    Some(Redirect {
        pc: arch::fault_stub as *const () as usize,
        arguments: [store.expose_provenance(), trap as usize],
    })
}

/// Raises the trap, once the handler has returned and it is safe to allocate.
///
/// # Safety
/// `fault_stub` calls this, with the running store.
pub(crate) unsafe extern "C" fn raise(store: *mut Store, trap: Trap) {
    // SAFETY: the handler set the store's exit frame, and the code that faulted holds no borrow.
    let _ = unsafe { (*store).raise(trap.into()) };
}
