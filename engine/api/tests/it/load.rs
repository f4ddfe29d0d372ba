//! Large jobs, and a system that refuses resources. Each test runs in a process of its own.
#![allow(unsafe_code)]

use std::process::Command;
use std::{env, fs, thread};

use breakeven::*;

use crate::guest::*;

/// Runs `test` in a child process, so that its limits and its memory use are its own.
pub fn alone(test: impl FnOnce()) {
    const CHILD: &str = "BREAKEVEN_TEST_CHILD";
    if env::var_os(CHILD).is_some() {
        return test();
    }
    let output = Command::new(env::current_exe().unwrap())
        .args([
            "--exact",
            "--include-ignored",
            "--nocapture",
            thread::current().name().unwrap(),
        ])
        .env(CHILD, "1")
        .output()
        .unwrap();
    let [stdout, stderr] =
        [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    assert!(
        stdout.contains("1 passed"),
        "{}\n{stdout}\n{stderr}",
        output.status
    );
    print!("{stdout}");
}

/// A line of `/proc/self/status`, in KiB.
pub fn kib(key: &str) -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix(key))
        .unwrap();
    line.trim_matches(|c: char| !c.is_ascii_digit())
        .parse()
        .unwrap()
}

/// Sums 1 to 5,000 through memory, and traps past the memory's end.
fn check_runs(guest: &mut Guest) {
    // Enough code for validation to want threads.
    let ballast = format!("(func (data.drop 0) {})", "(drop (f64.const 0))".repeat(40));
    guest.load(format!(
        r#"(memory 1) (data "") {ballast}
        (func (export "sum") (param $n i32) (param $at i32) (result i32)
          (loop
            (i32.store (local.get $at) (i32.add (i32.load (local.get $at)) (local.get $n)))
            (br_if 0 (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
          (i32.load (local.get $at)))"#
    ));
    assert_eq!(guest.int("sum", (5000, 8)), 12_502_500);
    assert_eq!(guest.trap("sum", &[1, 65533]), Trap::MemoryOutOfBounds);
}

#[test]
fn without_address_space_for_guard_pages_memories_are_checked_instead() {
    alone(|| {
        let most = (kib("VmSize") << 10) + (1 << 30);
        let limit = libc::rlimit {
            rlim_cur: most,
            rlim_max: most,
        };
        // SAFETY: the pointer is to a live `rlimit`.
        assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_AS, &limit) }, 0);
        each_mix(|guest| {
            check_runs(guest);
            guest.load(r#"(memory 1) (func (export "grow") (param i32) (result i32) (memory.grow (local.get 0)))"#);
            assert_eq!(
                [1000, 60_000, 0].map(|pages| guest.int("grow", pages)),
                [1, -1, 1001]
            );
            assert_error(guest.try_load("(memory 60000)"), "memory");
        });
    });
}

/// Makes this thread's system call `call` fail when its third argument has a bit of `mask`, or
/// always if `mask` is 0.
#[cfg(target_arch = "x86_64")]
fn refuse(call: libc::c_long, mask: u32) {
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
        op(BPF_RET, SECCOMP_RET_ERRNO | EPERM as u32, 0),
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
#[cfg(target_arch = "x86_64")]
fn without_executable_memory_the_interpreter_runs() {
    alone(|| {
        refuse(libc::SYS_mmap, libc::PROT_EXEC as u32);
        refuse(libc::SYS_mprotect, libc::PROT_EXEC as u32);
        each_mix(check_runs);
    });
}

#[test]
#[cfg(target_arch = "x86_64")]
fn without_threads_the_calling_thread_does_the_work() {
    alone(|| {
        refuse(libc::SYS_clone, 0);
        refuse(libc::SYS_clone3, 0);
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

#[test]
fn a_memory_grows_to_65536_pages_and_no_further() {
    each_mix(|guest| {
        guest.load(
            r#"(memory 1)
            (func (export "grow") (param i32) (result i32) (memory.grow (local.get 0)))
            (func (export "swap") (param i32) (result i32)
              (i32.load offset=4 (local.get 0)) (i32.store offset=4 (local.get 0) (i32.const 7)))"#,
        );
        assert_eq!(
            [65_535, 1, 0].map(|pages| guest.int("grow", pages)),
            [1, -1, 65_536]
        );
        assert_eq!([-8, -8].map(|at| guest.int("swap", at)), [0, 7]);
        assert_eq!(
            [-7, -4].map(|at| guest.trap("swap", &[at])),
            [Trap::MemoryOutOfBounds; 2]
        );
    });
}

/// Requires memory to stay flat over cycles of compile, instantiate, trap and drop on one engine.
fn check_cycles(mix: &str, cycles: u32) {
    let engine = Engine::new(&config(mix)).unwrap();
    let module = r#"(memory 1) (table 4 funcref) (type $s (struct (field i64))) (data (i32.const 0) "x")
        (func (export "f") (drop (struct.new_default $s)) (drop (i32.load (i32.const -1))))"#;
    let bytes = Module::new(&engine, module).unwrap().info().bytes.to_vec();
    let run = |cycles| {
        for _ in 0..cycles {
            assert_eq!(
                Guest::new(&engine).load(&bytes).trap("f", &[]),
                Trap::MemoryOutOfBounds
            );
        }
        let descriptors = fs::read_dir("/proc/self/fd").unwrap().count();
        (kib("RssAnon") + kib("RssShmem"), kib("VmSize"), descriptors)
    };
    let (before, after) = (run(cycles / 10), run(cycles));
    println!("{mix}: (resident KiB, mapped KiB, descriptors) from {before:?} to {after:?}");
    assert!(after.0 <= before.0 + 128 && after.1 <= before.1 + 1024 && after.2 == before.2);
}

#[test]
fn cycles_leave_memory_flat() {
    alone(|| {
        check_cycles("endtable=lazy", 3000);
        check_cycles("baseline=eager guard-pages=on", 3000);
        check_cycles("optimize=eager", 100);
    });
}

#[test]
#[ignore = "the full size, for a release build"]
fn cycles_leave_memory_flat_at_full_size() {
    alone(|| {
        for mix in [
            "endtable=lazy",
            "baseline=eager guard-pages=on",
            "optimize=eager",
        ] {
            check_cycles(mix, 100_000);
        }
    });
}

/// Allocates `total` objects of about 1 KB, keeping the last `live`, and bounds the peak memory.
fn check_churn(total: i32, live: i32, most_kib: u64) {
    let (before, code_before) = (kib("VmRSS"), kib("RssFile"));
    let guest = &mut Guest::new(&engine());
    guest.load(
        r#"(type $block (array i64)) (type $ring (array (mut (ref null $block))))
        (func (export "churn") (param $n i32) (param $live i32) (result i64) (local $ring (ref $ring))
          (local.set $ring (array.new_default $ring (local.get $live)))
          (loop
            (array.set $ring (local.get $ring) (i32.rem_u (local.get $n) (local.get $live))
              (array.new $block (i64.extend_i32_u (local.get $n)) (i32.const 125)))
            (br_if 0 (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
          (array.get $block (array.get $ring (local.get $ring) (i32.const 0)) (i32.const 124)))"#,
    );
    assert_eq!(guest.call::<_, i64>("churn", (total, live)), live.into());
    // The compilers' own code, which is read from the executable, is not the guest's garbage.
    let code = kib("RssFile").saturating_sub(code_before);
    let peak = kib("VmHWM") - code;
    println!("peak {peak} KiB, from {before} KiB");
    assert!(peak < before + most_kib);
}

#[test]
fn garbage_takes_no_memory() {
    alone(|| check_churn(100_000, 1000, 16_000));
}

#[test]
#[ignore = "the full size, for a release build"]
fn garbage_takes_no_memory_at_full_size() {
    alone(|| check_churn(10_000_000, 10_000, 90_000));
}
