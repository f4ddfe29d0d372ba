//! A fault that no guest caused is never taken for a trap.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use breakeven::*;

use crate::guest::*;
use crate::process::alone;

const PAGE: usize = 1 << 16;
/// How many faults the host's own handler has seen.
static FAULTS: AtomicUsize = AtomicUsize::new(0);

/// Lets an access go ahead, as a host that tracks the pages in use does.
extern "C" fn unprotect(_: i32, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
    FAULTS.fetch_add(1, Relaxed);
    // SAFETY: the kernel passes the information, and the page is one that the test protected.
    unsafe {
        let page = (*info).si_addr().map_addr(|address| address & !4095);
        libc::mprotect(page, 1, libc::PROT_READ | libc::PROT_WRITE);
    }
}

#[test]
fn a_fault_at_a_guests_access_but_outside_its_guard_goes_to_the_hosts_handler() {
    alone(|| {
        // SAFETY: all zeros is a valid `sigaction`, and the handler has the signature of its flags.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            (action.sa_sigaction, action.sa_flags) =
                (unprotect as *const () as usize, libc::SA_SIGINFO);
            libc::sigaction(libc::SIGSEGV, &action, std::ptr::null_mut());
        }
        for (before, mix) in ["baseline=eager", "optimize=eager"].into_iter().enumerate() {
            let mut guest = Guest::new(&Engine::new(&config(mix)).unwrap());
            guest.load(
                r#"(memory (export "m") 1) (data (i32.const 0) "\2a")
                (func (export "load") (param i32) (result i32) (i32.load (local.get 0)))"#,
            );
            let memory = guest.memory("m").as_mut_ptr();
            // SAFETY: only the guest reads the page, and the handler then gives the access back.
            let status = unsafe { libc::mprotect(memory.cast(), 1, libc::PROT_NONE) };
            assert_eq!(status, 0);
            assert_eq!(guest.int("load", 0), 42, "{mix}");
            for address in [PAGE as i32 - 1, PAGE as i32, -1] {
                assert_eq!(guest.trap("load", &[address]), Trap::MemoryOutOfBounds);
            }
            assert_eq!(FAULTS.load(Relaxed), before + 1);
        }
    });
}
