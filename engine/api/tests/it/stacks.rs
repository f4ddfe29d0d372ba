//! Each call's stack is its store's alone, is bounded, and has the default floating-point mode.

use std::sync::{Arc, Barrier};
use std::thread;

use breakeven::*;

use crate::guest::*;

/// `down(n)` recurses `n` deep, and returns `n`.
pub const DOWN: &str = r#"(func $down (export "down") (param i32) (result i32)
    (if (result i32) (local.get 0)
      (then (i32.add (call $down (i32.sub (local.get 0) (i32.const 1))) (i32.const 1)))
      (else (i32.const 0))))"#;

#[test]
fn a_store_lent_to_a_thread_shares_no_stack_with_the_next_store_called() {
    each_mix(|guest| {
        let barrier = Arc::new(Barrier::new(2));
        let meet = barrier.clone();
        let meet = move || _ = meet.wait();
        guest.linker.func_wrap("host", "meet", meet).unwrap();
        let linker = guest.linker.clone();
        let lend = move |mut caller: Caller<'_, ()>| {
            let mut other = Guest::new(caller.engine());
            other.linker = linker.clone();
            other.load(
                r#"(import "host" "meet" (func $meet))
                (func (export "keep") (param i64) (result i64) (call $meet) (call $meet) (local.get 0))"#,
            );
            let scribble = caller.get_export("scribble").unwrap().into_func().unwrap();
            thread::scope(|scope| {
                scope.spawn(|| scribble.call(&mut caller, &[], &mut []).unwrap());
                barrier.wait();
                other.call::<i64, i64>("keep", 42)
            })
        };
        guest.linker.func_wrap("host", "lend", lend).unwrap();
        guest.load(format!(
            r#"(import "host" "meet" (func $meet)) (import "host" "lend" (func $lend (result i64)))
            (func (export "outer") (result i64) (call $lend))
            (func (export "scribble") (call $meet) (call $meet) {} (call $meet) (return))"#,
            "(i64.const 1111)".repeat(16)
        ));
        assert_eq!(guest.call::<(), i64>("outer", ()), 42);
    });
}

#[test]
fn max_wasm_stack_bounds_every_tier() {
    each_mix_with(
        |config| _ = config.max_wasm_stack(64 << 10),
        |guest| {
            guest.load(DOWN);
            assert_eq!(guest.trap("down", &[20_000]), Trap::StackOverflow);
            assert_eq!(guest.int("down", 150), 150);
        },
    );
}

#[test]
fn a_store_called_from_another_has_its_own_engines_limit() {
    for mix in MIXES {
        let sized = |bytes| Engine::new(config(mix).max_wasm_stack(bytes)).unwrap();
        for (outer, inner, fits) in [(8 << 20, 64 << 10, false), (64 << 10, 8 << 20, true)] {
            let (mut guest, inner) = (Guest::new(&sized(outer)), sized(inner));
            let descend = move || {
                let mut guest = Guest::new(&inner);
                i32::from(guest.load(DOWN).try_call::<_, i32>("down", 20_000).is_ok())
            };
            guest.linker.func_wrap("host", "f", descend).unwrap();
            guest.load(
                r#"(import "host" "f" (func $f (result i32)))
                (func (export "f") (result i32) (call $f))"#,
            );
            assert_eq!(guest.int("f", ()) == 1, fits, "{mix}");
        }
    }
}

#[test]
fn recursion_through_new_stores_traps() {
    fn descend(module: &Module) -> Result<()> {
        let (mut store, again) = (Store::new(module.engine(), ()), module.clone());
        let import = Func::wrap(&mut store, move || descend(&again));
        Instance::new(&mut store, module, &[import.into()]).map(drop)
    }
    let text = r#"(import "" "" (func $again)) (func $start (call $again)) (start $start)"#;
    let module = Module::new(&engine(), text).unwrap();
    assert_eq!(trap_of(descend(&module)), Trap::StackOverflow);
}

/// The thread's floating-point mode, which a host sets with assembly.
#[allow(unsafe_code)]
pub mod float_mode {
    use std::arch::asm;

    /// Flushing results to zero, reading subnormals as zero, and each other way to round.
    pub const UNUSUAL: &[u64] = if cfg!(target_arch = "x86_64") {
        &[0x9f80, 0x1fc0, 0x3f80, 0x5f80, 0x7f80]
    } else {
        &[1 << 24, 1 << 22, 2 << 22, 3 << 22]
    };

    /// Sets the mode, and returns the old one.
    pub fn replace(mode: u64) -> u64 {
        let mut old = 0_u64;
        // SAFETY: these tests do no arithmetic of their own in an unusual mode.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            asm!("stmxcsr [{0}]; and qword ptr [{0}], -64; ldmxcsr [{1}]", in(reg) &mut old, in(reg) &mode);
            #[cfg(target_arch = "aarch64")]
            asm!("mrs {}, fpcr; msr fpcr, {}", inout(reg) old, in(reg) mode);
        }
        old
    }
}

#[test]
fn the_hosts_float_mode_changes_no_result() {
    // In each pair, the second is folded by a compiler or read by the text parser.
    let text = r#"(import "host" "set" (func $set (param i64)))
        (func (export "f") (param $mode i64) (param $tiny f32) (param $one f64) (result f32 f32 f64 f64 f64 f64)
          (if (i64.ne (local.get $mode) (i64.const 0)) (then (call $set (local.get $mode))))
          (f32.add (local.get $tiny) (local.get $tiny))
          (f32.add (f32.const 0x1p-149) (f32.const 0x1p-149))
          (f64.div (local.get $one) (f64.const 10)) (f64.const 0.1)
          (f64.div (local.get $one) (f64.const 3)) (f64.div (f64.const 1) (f64.const 3)))"#;
    let (tenth, third) = (0x3fb9_9999_9999_999a, 0x3fd5_5555_5555_5555);
    let expected = [2, 2, tenth, tenth, third, third];
    each_mix(|guest| {
        let set = |mode: u64| _ = float_mode::replace(mode);
        guest.linker.func_wrap("host", "set", set).unwrap();
        let mut results = |mode_within: u64| {
            let args = [
                Val::I64(mode_within as i64),
                Val::F32(1),
                Val::F64(1_f64.to_bits()),
            ];
            let results = bits(&guest.load(text).run("f", &args).unwrap());
            results.iter().map(|result| result.1).collect::<Vec<_>>()
        };
        for &mode in float_mode::UNUSUAL {
            assert_eq!(results(mode), expected, "{mode:#x} from a host function");
            let default = float_mode::replace(mode);
            let seen = results(0);
            assert_eq!(float_mode::replace(default), mode);
            assert_eq!(seen, expected, "{mode:#x}");
        }
    });
}
