//! Turns a fault in compiled code into a trap.
//!
//! Only the very instruction that a compiler listed can trap, and an access only in the inaccessible part
//! of one of its store's memories. Any other fault is a bug, here or in the host, and is passed on.

use breakeven_sys::signal::{self, Fault, FaultKind, Redirect};

use crate::stack::StackRef;
use crate::walk::NativeFrame;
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
    // SAFETY: as above, and compiled code changes no list of the store's.
    if !is_expected(fault.kind, trap, unsafe { &*store }) {
        return None;
    }
    // SAFETY: as above. The walker expects an address after the instruction's first byte.
    unsafe {
        (*store).run.exit = NativeFrame {
            pc: fault.pc + 1,
            fp: fault.fp,
        }
    };
    Some(Redirect {
        pc: arch::fault_stub as *const () as usize,
        arguments: [store.expose_provenance(), trap as usize],
    })
}

/// Whether an instruction that is listed with `trap` could fault in this way.
fn is_expected(kind: FaultKind, trap: Trap, store: &Store) -> bool {
    match kind {
        FaultKind::Access(address) => {
            let mut memories = store.memories.iter().rev();
            trap == Trap::MemoryOutOfBounds && memories.any(|memory| memory.is_guard(address))
        }
        FaultKind::Arithmetic => {
            matches!(trap, Trap::IntegerDivisionByZero | Trap::IntegerOverflow)
        }
        FaultKind::Instruction => true,
    }
}

/// Raises the trap, once the handler has returned and it is safe to allocate.
///
/// # Safety
/// `fault_stub` calls this, with the running store.
pub(crate) unsafe extern "C" fn raise(store: *mut Store, trap: Trap) {
    // SAFETY: the handler set the store's exit frame, and the code that faulted holds no borrow.
    let _ = unsafe { (*store).raise(trap.into()) };
}
