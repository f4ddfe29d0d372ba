//! Large jobs, and a system that refuses resources. Each test runs in a process of its own.

use breakeven::*;

use crate::guest::*;
use crate::process::*;

#[test]
fn without_address_space_for_guard_pages_memories_are_checked_instead() {
    alone(|| {
        limit(libc::RLIMIT_AS, (kib("VmSize") << 10) + (1 << 30));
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
        let descriptors = count("fd");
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
