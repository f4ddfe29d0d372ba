//! The stubs for x86-64.

use std::arch::{asm, naked_asm};

use super::{CALLEE, EXIT, INTERPRETER, RESUME, SCRATCH};
use crate::interpreter::Activation;
use crate::walk::{self, Resume};
use crate::{HostFunc, Store, signal};

/// The size of `interpreter_stub`'s frame below its frame pointer. The activation is at the bottom.
pub(crate) const INTERPRETER_FRAME: usize = 48 + size_of::<Activation>();

// Each of these takes the register that holds the store.
macro_rules! transfer {
    (load $s:literal; $($op:literal $reg:literal $at:literal),*) => {
        concat!($($op, " ", $reg, ", [", $s, " + {scratch} + 16*", $at, "]\n"),*)
    };
    (save $s:literal; $($op:literal $reg:literal $at:literal),*) => {
        concat!($($op, " [", $s, " + {scratch} + 16*", $at, "], ", $reg, "\n"),*)
    };
}
macro_rules! arguments {
    ($way:ident $s:literal) => {
        concat!(arguments!(common $way $s), arguments!(more $way $s))
    };
    (common $way:ident $s:literal) => {
        transfer!($way $s; "mov" "rdi" 0, "mov" "rsi" 1, "mov" "rdx" 2, "mov" "rcx" 3)
    };
    (more $way:ident $s:literal) => {
        transfer!($way $s; "mov" "r8" 4, "mov" "r9" 5,
            "movaps" "xmm0" 6, "movaps" "xmm1" 7, "movaps" "xmm2" 8, "movaps" "xmm3" 9,
            "movaps" "xmm4" 10, "movaps" "xmm5" 11, "movaps" "xmm6" 12, "movaps" "xmm7" 13)
    };
}
macro_rules! results {
    ($way:ident $s:literal) => { transfer!($way $s; "mov" "rax" 0, "mov" "rcx" 1, "movaps" "xmm0" 6) };
}
/// Loads the callee's arguments and instance from the store in `rbx`, and its entry into `rax`.
macro_rules! load_callee {
    () => {
        concat!(
            arguments!(load "rbx"),
            "mov r15, [rbx + {callee}]\n mov rax, [rbx + {callee} + 16]"
        )
    };
}
/// Opens a frame with every preserved register in it, which code that can be unwound to needs.
macro_rules! open_frame {
    () => {
        "push rbp\n mov rbp, rsp\n push rbx\n push r12\n push r13\n push r14\n push r15"
    };
}
macro_rules! close_frame {
    () => {
        "lea rsp, [rbp - 40]\n pop r15\n pop r14\n pop r13\n pop r12\n pop rbx\n pop rbp"
    };
}
/// Records the stub's caller as the innermost frame of the store in `rax`.
macro_rules! exit_from_caller {
    () => {
        "mov r11, [rsp]\n mov [rax + {exit}], r11\n mov [rax + {exit} + 8], rbp"
    };
}

/// Calls the store's callee, on the stack at `sp` unless that is null, after noting in `way_out` how
/// a trap gets back.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn enter(store: *mut Store, sp: *mut u8, way_out: *mut Resume) {
    naked_asm!(
        open_frame!(),
        "push rdi",
        "mov rbx, rdi",
        "lea rax, [rip + 2f]",
        "mov [rdx], rax",
        "mov [rdx + 8], rbp",
        "mov [rdx + 16], rsp",
        "test rsi, rsi",
        "cmovnz rsp, rsi",
        load_callee!(),
        "call rax",
        results!(save "rbx"),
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
        "mov rbx, [r15]",
        "push rbx",
        "lea rsp, [rbp - {frame}]",
        arguments!(save "rbx"),
        "lea rax, [rip + 3f]",
        "mov [rbx + {exit}], rax",
        "mov [rbx + {exit} + 8], rbp",
        "mov rdi, r15",
        "mov rsi, [rbx + {callee} + 8]",
        "mov rdx, rsp",
        "call [rbx + {interpreter}]",
        "cmp eax, 1",
        "jne 4f",
        // Action::Call. An exception comes back to label 3 too, with no register restored.
        "2:",
        load_callee!(),
        "call rax",
        "3:",
        "mov rbx, [rbp - 48]",
        results!(save "rbx"),
        "lea rax, [rip + 3b]",
        "mov [rbx + {exit}], rax",
        "mov [rbx + {exit} + 8], rbp",
        "mov rdi, rsp",
        "call [rbx + {interpreter} + 8]",
        "cmp eax, 1",
        "je 2b",
        "4:",
        "ja 5f",
        // Action::Return.
        results!(load "rbx"),
        close_frame!(),
        "ret",
        "5:",
        "cmp eax, 2",
        "jne 6f",
        // Action::TailCall.
        load_callee!(),
        "mov r11, r15",
        close_frame!(),
        "mov r15, r11",
        "jmp rax",
        // Action::Unwind.
        "6:",
        "mov rax, rbx",
        close_frame!(),
        exit_from_caller!(),
        "push rax",
        "jmp {unwind}",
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
        "mov rax, [r15]",
        arguments!(common save "rax"),
        "mov rsi, [rax + {callee} + 8]",
        "cmp byte ptr [rsi + {takes_more}], 0",
        "jne 3f",
        "2:",
        exit_from_caller!(),
        "push rax",
        "mov rdi, rax",
        "call [rsi + {call}]",
        "test al, al",
        "jz {unwind}",
        "pop rdi",
        results!(load "rdi"),
        "ret",
        "3:",
        arguments!(more save "rax"),
        "jmp 2b",
        takes_more = const std::mem::offset_of!(HostFunc<()>, takes_more),
        callee = const CALLEE,
        scratch = const SCRATCH,
        exit = const EXIT,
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
        "mov rax, [rdi]",
        exit_from_caller!(),
        "push rax",
        "call rsi",
        "test rdx, rdx",
        "jnz {unwind}",
        "pop rdi",
        "ret",
        exit = const EXIT,
        unwind = sym unwind_stub,
    )
}

/// Takes the store in `rdi` and a trap in `rsi`, on an aligned stack.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn fault_stub() {
    naked_asm!("push rdi", "push rdi", "call {raise}", "jmp {unwind}", raise = sym signal::raise, unwind = sym unwind_stub)
}

/// Takes the store on top of an aligned stack.
#[unsafe(naked)]
unsafe extern "C" fn unwind_stub() {
    naked_asm!(
        "mov rbx, [rsp]",
        "mov rdi, rbx",
        "call {find}",
        "mov rbp, [rbx + {resume} + 8]",
        "mov rsp, [rbx + {resume} + 16]",
        "jmp [rbx + {resume}]",
        find = sym walk::unwind,
        resume = const RESUME,
    )
}

#[inline(always)]
pub(crate) fn stack_pointer() -> usize {
    let sp;
    // SAFETY: this only reads a register.
    unsafe { asm!("mov {}, rsp", out(reg) sp, options(nomem, nostack, preserves_flags)) };
    sp
}
