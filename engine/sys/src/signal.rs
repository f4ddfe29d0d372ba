//! Offers each fault in the process to the engine, and passes on those that it does not claim.

use std::ffi::c_void;
use std::sync::OnceLock;
use std::{mem, ptr};

use crate::fork;

/// What the processor objected to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// An access to this address.
    Access(usize),
    /// An undefined instruction.
    Instruction,
    /// A division.
    Arithmetic,
}

/// Where a thread faulted.
#[derive(Clone, Copy, Debug)]
pub struct Fault {
    /// Why.
    pub kind: FaultKind,
    /// The address of the instruction.
    pub pc: usize,
    /// The frame pointer.
    pub fp: usize,
    /// The stack pointer.
    pub sp: usize,
}

/// Where a thread goes on after a fault.
#[derive(Clone, Copy, Debug)]
pub struct Redirect {
    /// The address to jump to, with the stack pointer aligned down to 16 bytes.
    pub pc: usize,
    /// The values of the C convention's first two argument registers.
    pub arguments: [usize; 2],
}

/// Claims a fault or, with `None`, passes it on. It runs in a signal handler, on the faulting thread.
pub type Handler = unsafe fn(&Fault) -> Option<Redirect>;

/// Darwin reports an access to an inaccessible page as `SIGBUS`, where Linux has `SIGSEGV`.
const SIGNALS: [i32; 4] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE];

/// The handler, and the action that each signal had before.
static CHAIN: OnceLock<(Handler, [libc::sigaction; 4])> = OnceLock::new();

/// Installs the process's handler. Calls after the first do nothing.
///
/// # Safety
/// The handler is safe to call for any fault of any thread, and what it returns is safe to jump to.
#[inline]
pub unsafe fn install(handler: Handler) {
    static INSTALLED: OnceLock<()> = OnceLock::new();
    // SAFETY: all zeros is a valid `sigaction`, and the pointers are to live ones. The old actions are
    // saved before the new one can run.
    fork::get_or_init(&INSTALLED, || unsafe {
        let previous = SIGNALS.map(|signal| {
            let mut action: libc::sigaction = mem::zeroed();
            libc::sigaction(signal, ptr::null(), &mut action);
            action
        });
        CHAIN.get_or_init(|| (handler, previous));
        for (signal, mut action) in SIGNALS.into_iter().zip(previous) {
            action.sa_sigaction = handle as *const () as usize;
            // The alternate stack lets Rust's own handler still report a host's stack overflow.
            action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
            libc::sigaction(signal, &action, ptr::null_mut());
        }
    });
}

unsafe extern "C" fn handle(signal: i32, info: *mut libc::siginfo_t, context: *mut c_void) {
    let index = SIGNALS.iter().position(|&handled| handled == signal);
    let (Some((handler, previous)), Some(index)) = (CHAIN.get(), index) else {
        return;
    };
    // SAFETY: with `SA_SIGINFO` the kernel passes both pointers, for the length of this call. Whoever
    // installed the handler answers for it.
    unsafe {
        // Darwin gives a signal that was sent the code of a fault.
        let is_fault = (*info).si_code > 0;
        let may_be_sent = !is_fault || cfg!(target_os = "macos");
        if is_fault && let Some([pc, fp, sp, first, second]) = registers(context) {
            let kind = match signal {
                libc::SIGILL => FaultKind::Instruction,
                libc::SIGFPE => FaultKind::Arithmetic,
                _ => FaultKind::Access((*info).si_addr().addr()),
            };
            let fault = Fault {
                kind,
                pc: *pc,
                fp: *fp,
                sp: *sp,
            };
            if let Some(redirect) = handler(&fault) {
                (*pc, *sp, [*first, *second]) = (redirect.pc, *sp & !15, redirect.arguments);
                return;
            }
        }

        // A handler is called in the way that its flags declare. Without one, the old action is
        // restored: a fault then recurs and meets it, and a signal that was sent is sent again.
        let previous = &previous[index];
        match previous.sa_sigaction {
            libc::SIG_IGN if !is_fault => {}
            libc::SIG_DFL | libc::SIG_IGN => {
                libc::sigaction(signal, previous, ptr::null_mut());
                if may_be_sent {
                    libc::raise(signal);
                }
            }
            action if previous.sa_flags & libc::SA_SIGINFO != 0 => {
                type Action = extern "C" fn(i32, *mut libc::siginfo_t, *mut c_void);
                mem::transmute::<usize, Action>(action)(signal, info, context);
            }
            action => mem::transmute::<usize, extern "C" fn(i32)>(action)(signal),
        }
    }
}

/// Where a signal's context keeps the program counter, the frame and stack pointers, and the first two
/// argument registers.
///
/// # Safety
/// The context is the one that the kernel passed to a handler which is still running.
unsafe fn registers(context: *mut c_void) -> Option<[*mut usize; 5]> {
    // SAFETY: as required of the caller.
    let machine = unsafe { &mut (*context.cast::<libc::ucontext_t>()).uc_mcontext };
    cfg_select! {
        all(target_os = "linux", target_arch = "x86_64") => {
            use libc::{REG_RBP, REG_RDI, REG_RIP, REG_RSI, REG_RSP};
            let all = machine.gregs.as_mut_ptr().cast::<usize>();
            Some([REG_RIP, REG_RBP, REG_RSP, REG_RDI, REG_RSI].map(|name| all.wrapping_add(name as usize)))
        }
        all(target_os = "linux", target_arch = "aarch64") => {
            let x = machine.regs.as_mut_ptr();
            Some([&raw mut machine.pc, x.wrapping_add(29), &raw mut machine.sp, x, x.wrapping_add(1)].map(<*mut u64>::cast))
        }
        all(target_os = "macos", target_arch = "aarch64") => {
            // SAFETY: Darwin's context points to the registers, which are in the same signal frame.
            let state = unsafe { &mut (**machine).__ss };
            let x = state.__x.as_mut_ptr();
            Some([&raw mut state.__pc, &raw mut state.__fp, &raw mut state.__sp, x, x.wrapping_add(1)].map(<*mut u64>::cast))
        }
        all(target_os = "macos", target_arch = "x86_64") => {
            // SAFETY: as above.
            let state = unsafe { &mut (**machine).__ss };
            Some([&raw mut state.__rip, &raw mut state.__rbp, &raw mut state.__rsp, &raw mut state.__rdi, &raw mut state.__rsi].map(<*mut u64>::cast))
        }
        _ => {
            let _ = machine;
            None
        }
    }
}
