//! Hosts whose seccomp filter forbids a system call.
#![allow(unsafe_code)]

use std::{fs, thread};

use libc::{SECCOMP_RET_KILL_PROCESS as KILL, SYS_memfd_create, SYS_sched_setaffinity};

use super::*;
use crate::process::*;

const REFUSE: u32 = libc::SECCOMP_RET_ERRNO | libc::EPERM as u32;

/// Answers this thread's system call `call` with `action` when its third argument has a bit of `mask`, or
/// always if `mask` is 0.
fn filter(call: libc::c_long, mask: u32, action: u32) {
    use libc::*;
    let op = |code: u32, k, jf| sock_filter {
        code: code as u16,
        jt: 0,
        jf,
        k,
    };
    let mut filter = [
        op(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        op(BPF_JMP | BPF_JEQ, call as u32, 3),
        op(BPF_LD | BPF_W | BPF_ABS, 32, 0),
        op(BPF_JMP | BPF_JSET, mask, u8::from(mask != 0)),
        op(BPF_RET, action, 0),
        op(BPF_RET, SECCOMP_RET_ALLOW, 0),
    ];
    let program = sock_fprog {
        len: filter.len() as u16,
        filter: filter.as_mut_ptr(),
    };
    // SAFETY: the kernel copies the program, which lives until then.
    unsafe {
        assert_eq!(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
        assert_eq!(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
    }
}

#[test]
fn without_executable_memory_the_interpreter_runs() {
    alone(|| {
        filter(libc::SYS_mmap, libc::PROT_EXEC as u32, REFUSE);
        filter(libc::SYS_mprotect, libc::PROT_EXEC as u32, REFUSE);
        each_mix(check_runs);
    });
}

#[test]
fn without_threads_the_calling_thread_does_the_work() {
    alone(|| {
        filter(libc::SYS_clone, 0, REFUSE);
        filter(libc::SYS_clone3, 0, REFUSE);
        assert!(thread::Builder::new().spawn(|| ()).is_err());
        each_mix(check_runs);

        // 2 MB of code, which validation would share among threads.
        let body = format!("(func {})", "(drop (v128.const i64x2 0 0))".repeat(2000));
        let engine = Engine::new(&config("parallel-validate=on")).unwrap();
        assert_error(
            Module::new(&engine, body.repeat(50) + "(func (result i32))"),
            "type mismatch",
        );
    });
}

/// Requires validation's threads, the compiling thread and both compilers to work.
fn check_full_speed() {
    let watched = Watched::new(Config::new());
    let body = format!("(func {})", "(drop (v128.const i64x2 0 0))".repeat(2000));
    Module::new(&watched.engine, body.repeat(8)).unwrap();
    watched.check_optimizes();
    let baseline = Engine::new(&config("baseline=eager")).unwrap();
    assert!(Module::new(&baseline, spinners([1])).unwrap().code_bytes() > 0);
}

#[test]
fn a_filter_that_kills_for_affinity_costs_nothing() {
    alone(|| {
        filter(SYS_sched_setaffinity, 0, KILL);
        check_full_speed();
    });
}

#[test]
fn a_filter_that_refuses_affinity_costs_nothing() {
    alone(|| {
        filter(SYS_sched_setaffinity, 0, REFUSE);
        check_full_speed();
        // Nor if it hides that there is a filter.
        filter(libc::SYS_prctl, 0, REFUSE);
        check_full_speed();
    });
}

#[test]
fn code_needs_no_memfd() {
    alone(|| {
        filter(SYS_memfd_create, 0, KILL);
        check_full_speed();
    });
}

#[test]
fn code_needs_no_mremap() {
    alone(|| {
        filter(libc::SYS_mremap, 0, REFUSE);
        check_full_speed();
    });
}

#[test]
fn images_need_no_memfd() {
    alone(|| {
        filter(SYS_memfd_create, 0, REFUSE);
        let guest = &mut Guest::new(&engine());
        let module = Module::new(guest.store.engine(), with_image(b'a')).unwrap();
        for _ in 0..3 {
            guest.instantiate(&module).unwrap();
            assert_eq!(
                [0, 70_000, 100_000].map(|at| guest.int("get", at)),
                [0, 97, 0]
            );
        }
        let maps = fs::read_to_string("/proc/self/maps").unwrap();
        assert_eq!(
            maps.contains("/dev/shm/"),
            tempfile::tempfile_in("/dev/shm").is_ok()
        );
    });
}
