//! The stubs for aarch64.

use std::arch::{asm, naked_asm};

use super::{CALLEE, EXIT, INTERPRETER, RESUME, SCRATCH};
use crate::interpreter::Activation;
use crate::walk::{self, Resume};
use crate::{HostFunc, Store, signal};

/// The size of `interpreter_stub`'s frame below its frame pointer. The activation is at the bottom.
pub(crate) const INTERPRETER_FRAME: usize = 160 + size_of::<Activation>();

// Each of these takes `ldr` or `str`, and the register that holds the store.
macro_rules! transfer {
    ($op:literal $s:literal; $($reg:literal $at:literal),*) => {
        concat!($($op, " ", $reg, ", [", $s, ", #{scratch} + 16*", $at, "]\n"),*)
    };
}
macro_rules! arguments {
    ($op:literal $s:literal) => {
        transfer!($op $s; "x2" 0, "x3" 1, "x4" 2, "x5" 3, "x6" 4, "x7" 5,
            "q0" 6, "q1" 7, "q2" 8, "q3" 9, "q4" 10, "q5" 11, "q6" 12, "q7" 13)
    };
}
macro_rules! results {
    ($op:literal $s:literal) => { transfer!($op $s; "x2" 0, "x3" 1, "q0" 6) };
}
/// Loads the callee's arguments and instance from the store in `x19`, and its entry into `x16`.
macro_rules! load_callee {
    () => {
        concat!(
            arguments!("ldr" "x19"),
            "ldr x21, [x19, #{callee}]\n ldr x16, [x19, #{callee} + 16]"
        )
    };
}
macro_rules! preserved {
    ($op:literal) => {
        preserved!($op; "x19, x20" 16, "x21, x22" 32, "x23, x24" 48, "x25, x26" 64, "x27, x28" 80,
            "d8, d9" 96, "d10, d11" 112, "d12, d13" 128, "d14, d15" 144)
    };
    ($op:literal; $($pair:literal $below:literal),*) => {
        concat!($($op, " ", $pair, ", [x29, #-", $below, "]\n"),*)
    };
}
/// Opens a frame with every preserved register in it, which code that can be unwound to needs.
macro_rules! open_frame {
    () => {
        concat!(
            "stp x29, x30, [sp, #-16]!\n mov x29, sp\n sub sp, sp, #160\n",
            preserved!("stp")
        )
    };
}
macro_rules! close_frame {
    () => {
        concat!(preserved!("ldp"), "mov sp, x29\n ldp x29, x30, [sp], #16")
    };
}
/// Records the stub's caller as the innermost frame of the store in `x9`, and pushes that store.
macro_rules! exit_from_caller {
    () => {
        "str x30, [x9, #{exit}]\n str x29, [x9, #{exit} + 8]\n stp x9, x30, [sp, #-16]!"
    };
}
/// Records `interpreter_stub`'s own frame as the innermost of the store in `x19`.
macro_rules! exit_from_here {
    ($label:literal) => {
        concat!(
            "adr x9, ",
            $label,
            "\n str x9, [x19, #{exit}]\n str x29, [x19, #{exit} + 8]"
        )
    };
}

/// Calls the store's callee, on the stack at `sp` unless that is null, after noting in `way_out` how
/// a trap gets back.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn enter(store: *mut Store, sp: *mut u8, way_out: *mut Resume) {
    naked_asm!(
        open_frame!(),
        "mov x19, x0",
        "adr x9, 2f",
        "mov x10, sp",
        "stp x9, x29, [x2]",
        "str x10, [x2, #16]",
        "cmp x1, #0",
        "csel x10, x1, x10, ne",
        "mov sp, x10",
        load_callee!(),
        "blr x16",
        results!("str" "x19"),
        "2:",
        close_frame!(),
        "ret",
        scratch = const SCRATCH,
        callee = const CALLEE,
    )
}

#[unsafe(naked)]
pub(crate) unsafe extern "C" fn interpreter_stub() {
    naked_asm!(
        open_frame!(),
        "ldr x19, [x21]",
        "stur x19, [x29, #-160]",
        "sub sp, x29, #{frame}",
        arguments!("str" "x19"),
        exit_from_here!("3f"),
        "mov x0, x21",
        "ldr x1, [x19, #{callee} + 8]",
        "mov x2, sp",
        "ldr x16, [x19, #{interpreter}]",
        "blr x16",
        "b 4f",
        // Action::Call. An exception comes back to label 3 too, with no register restored.
        "2:",
        load_callee!(),
        "blr x16",
        "3:",
        "ldur x19, [x29, #-160]",
        results!("str" "x19"),
        exit_from_here!("3b"),
        "mov x0, sp",
        "ldr x16, [x19, #{interpreter} + 8]",
        "blr x16",
        "4:",
        "cmp w0, #1",
        "b.eq 2b",
        "b.hi 5f",
        // Action::Return.
        results!("ldr" "x19"),
        close_frame!(),
        "ret",
        "5:",
        "cmp w0, #2",
        "b.ne 6f",
        // Action::TailCall.
        load_callee!(),
        "mov x17, x21",
        close_frame!(),
        "mov x21, x17",
        "br x16",
        // Action::Unwind.
        "6:",
        "mov x9, x19",
        close_frame!(),
        exit_from_caller!(),
        "b {unwind}",
        frame = const INTERPRETER_FRAME,
        scratch = const SCRATCH,
        callee = const CALLEE,
        exit = const EXIT,
        interpreter = const INTERPRETER,
        unwind = sym unwind_stub,
    )
}

#[unsafe(naked)]
pub(crate) unsafe extern "C" fn host_stub() {
    naked_asm!(
        "ldr x9, [x21]",
        arguments!("str" "x9"),
        exit_from_caller!(),
        "mov x0, x9",
        "ldr x1, [x9, #{callee} + 8]",
        "ldr x16, [x1, #{call}]",
        "blr x16",
        "tbz w0, #0, 2f",
        "ldp x9, x30, [sp], #16",
        results!("ldr" "x9"),
        "ret",
        "2:",
        "b {unwind}",
        scratch = const SCRATCH,
        exit = const EXIT,
        callee = const CALLEE,
        call = const HostFunc::CALL,
        unwind = sym unwind_stub,
    )
}

/// The entry through which compiled code calls a [helper](crate::helpers).
///
/// # Safety
/// Only compiled code calls this, following [`crate::abi`].
#[unsafe(naked)]
pub unsafe extern "C" fn helper_stub() {
    naked_asm!(
        "ldr x9, [x2]",
        exit_from_caller!(),
        "mov x0, x2\n mov x1, x3\n mov x2, x4\n mov x3, x5\n mov x4, x6\n mov x5, x7",
        "blr x1",
        "cbnz x1, 2f",
        "ldp x9, x30, [sp], #16",
        "mov x2, x0",
        "ret",
        "2:",
        "b {unwind}",
        exit = const EXIT,
        unwind = sym unwind_stub,
    )
}

/// Takes the store in `x0` and a trap in `x1`.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn fault_stub() {
    naked_asm!("str x0, [sp, #-16]!", "bl {raise}", "b {unwind}", raise = sym signal::raise, unwind = sym unwind_stub)
}

/// Takes the store on top of the stack.
#[unsafe(naked)]
unsafe extern "C" fn unwind_stub() {
    naked_asm!(
        "ldr x19, [sp]",
        "mov x0, x19",
        "bl {find}",
        "ldr x16, [x19, #{resume}]",
        "ldr x29, [x19, #{resume} + 8]",
        "ldr x9, [x19, #{resume} + 16]",
        "mov sp, x9",
        "br x16",
        find = sym walk::unwind,
        resume = const RESUME,
    )
}

#[inline(always)]
pub(crate) fn stack_pointer() -> usize {
    let sp;
    // SAFETY: this only reads a register.
    unsafe { asm!("mov {}, sp", out(reg) sp, options(nomem, nostack, preserves_flags)) };
    sp
}
