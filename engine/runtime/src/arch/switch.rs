//! Switching between native stacks.
//!
//! A side that is not running has three words on top of its stack: where it goes on, and the two
//! preserved registers that inline assembly may not name. The compiler saves any others that are live.
//! A switch is a jump and no call, which leaves the processor's predictions of returns intact.

use std::arch::asm;

/// Lays out an idle stack so that a [`switch`] to it calls `main`, and returns its stack pointer.
///
/// # Safety
/// `top` is 16-byte aligned, and the 32 bytes below it are writable.
#[inline]
pub(crate) unsafe fn prepare_switch(top: *mut u8, main: unsafe extern "C" fn() -> !) -> *mut u8 {
    // The zeros end the chain of frames. On x86-64 the last stands for `main`'s return address.
    let words = [main as usize, 0, 0, 0];
    // SAFETY: as required of the caller.
    unsafe {
        let sp = top.cast::<[usize; 4]>().sub(1);
        sp.write(words);
        sp.cast()
    }
}

/// Goes on with the stack whose pointer is in `other`, and leaves this one's there.
///
/// # Safety
/// That pointer is from [`prepare_switch`] or from a switch, and is used once.
#[inline(always)]
pub(crate) unsafe fn switch(other: *mut *mut u8) {
    // SAFETY: when control comes back, the stack pointer and the two registers are as they were, and
    // every other register is declared lost.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        asm!(
            "lea rax, [rip + 2f]",
            "push rbp",
            "push rbx",
            "push rax",
            "mov rax, [rdi]",
            "mov [rdi], rsp",
            "mov rsp, rax",
            "pop rax",
            "pop rbx",
            "pop rbp",
            "jmp rax",
            "2:",
            in("rdi") other,
            out("r12") _, out("r13") _, out("r14") _, out("r15") _,
            clobber_abi("C"),
        );
    }
    // SAFETY: as above.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        asm!(
            "adr x16, 2f",
            "stp x16, x19, [sp, #-32]!",
            "str x29, [sp, #16]",
            "ldr x9, [x0]",
            "mov x10, sp",
            "str x10, [x0]",
            "mov sp, x9",
            "ldr x29, [sp, #16]",
            "ldp x16, x19, [sp], #32",
            "mov x30, xzr",
            "br x16",
            "2:",
            in("x0") other,
            out("x20") _, out("x21") _, out("x22") _, out("x23") _, out("x24") _,
            out("x25") _, out("x26") _, out("x27") _, out("x28") _,
            clobber_abi("C"),
        );
    }
}
