//! For tests that change or measure their process.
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

/// The entries in a folder of `/proc/self`: `fd` for descriptors, or `task` for threads.
pub fn count(folder: &str) -> usize {
    fs::read_dir(format!("/proc/self/{folder}"))
        .unwrap()
        .count()
}

/// Sets the soft limit on a resource.
pub fn limit(resource: impl TryInto<i32>, most: u64) {
    let resource = resource.try_into().ok().unwrap() as _;
    // SAFETY: all zeros is a valid `rlimit`, and the pointers are to a live one.
    unsafe {
        let mut limit = std::mem::zeroed();
        assert_eq!(libc::getrlimit(resource, &mut limit), 0);
        limit.rlim_cur = most;
        assert_eq!(libc::setrlimit(resource, &limit), 0);
    }
}

/// Sums 1 to 5,000 through memory, and traps past the memory's end.
pub fn check_runs(guest: &mut Guest) {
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
