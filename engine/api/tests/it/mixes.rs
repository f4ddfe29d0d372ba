//! What a host can observe is the same through any mix of tiers.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use breakeven::*;

use crate::guest::*;

/// Defines `host.reenter`, which calls the caller's export `inner` with its argument.
fn define_reenter(guest: &mut Guest) {
    let reenter = |mut caller: Caller<'_, ()>, arg: i32| {
        let inner = caller.get_export("inner").unwrap().into_func().unwrap();
        inner.typed::<i32, i32>(&caller)?.call(&mut caller, arg)
    };
    guest.linker.func_wrap("host", "reenter", reenter).unwrap();
}

#[test]
fn traps_have_the_same_backtrace_and_leave_the_same_state() {
    let faults = [
        ("(unreachable)", Trap::UnreachableCodeReached),
        (
            "(i32.div_u (i32.const 1) (local.get $zero))",
            Trap::IntegerDivisionByZero,
        ),
        (
            "(i32.load offset=65533 (local.get $zero))",
            Trap::MemoryOutOfBounds,
        ),
        (
            "(i32.load offset=0xffffffff (i32.const -1))",
            Trap::MemoryOutOfBounds,
        ),
        (
            "(i64.store (i32.const 65532) (i64.const -1)) (i32.const 0)",
            Trap::MemoryOutOfBounds,
        ),
        ("(i32.trunc_f32_u (f32.const -1))", Trap::IntegerOverflow),
        (
            "(call_indirect (result i32) (local.get $zero))",
            Trap::IndirectCallToNull,
        ),
        (
            "(call_indirect (result i32) (i32.const 1))",
            Trap::UndefinedElement,
        ),
        ("(i32.atomic.load (i32.const 2))", Trap::HeapMisaligned),
        ("(array.len (ref.null array))", Trap::NullArrayReference),
        (
            "(i31.get_s (ref.cast (ref i31) (ref.null any)))",
            Trap::CastFailure,
        ),
        (
            "(memory.fill (i32.const -1) (i32.const 0) (i32.const 2)) (i32.const 0)",
            Trap::MemoryOutOfBounds,
        ),
    ];
    let cases = each(faults.iter().enumerate(), |(i, (fault, _))| {
        format!(
            "(if (i32.eq (local.get $case) (i32.const {i})) (then (return (block (result i32) {fault}))))"
        )
    });
    let module = format!(
        r#"(import "host" "reenter" (func $reenter (param i32) (result i32)))
        (memory (export "m") 1) (table 1 funcref)
        (func $leaf (param $case i32) (result i32) (local $zero i32)
          (i32.store8 (i32.const 65535) (local.get $case)) {cases} (i32.const 0))
        (func $gone (param i32) (result i32) (return_call $leaf (local.get 0)))
        (func $small (param i32) (result i32) (call $gone (local.get 0)))
        (func $inner (export "inner") (param i32) (result i32) (local $warm i32)
          (loop (br_if 0 (i32.lt_u (local.tee $warm (i32.add (local.get $warm) (i32.const 1))) (i32.const 500))))
          (i32.add (call $small (local.get 0)) (i32.const 1)))
        (func $outer (export "outer") (param i32) (result i32)
          (block (try_table (catch_all 0) (return (call $reenter (local.get 0))))) (i32.const -1))"#
    );
    observed(
        |_| {},
        |guest| {
            define_reenter(guest);
            guest.load(&module);
            let mut offsets = Vec::new();
            for (case, (_, trap)) in (0..).zip(faults) {
                let error = error_of(guest.run("outer", &[Val::I32(case)]));
                assert_eq!(error.downcast_ref(), Some(&trap));
                assert_eq!(guest.memory("m")[65532..], [0, 0, 0, case as u8]);
                let frames = error.downcast_ref::<WasmBacktrace>().unwrap().frames();
                let names: Vec<_> = frames.iter().map(|f| f.func_name().unwrap()).collect();
                assert_eq!(names, ["leaf", "small", "inner", "outer"]);
                offsets.extend(frames.iter().map(FrameInfo::module_offset));
            }
            offsets
        },
    );
}

#[test]
fn runaway_recursion_traps_even_through_the_host_and_on_a_small_thread() {
    each_mix(|guest| {
        define_reenter(guest);
        guest.load(
            r#"(import "host" "reenter" (func $reenter (param i32) (result i32)))
            (func $inner (export "inner") (param i32) (result i32)
              (if (i32.eq (local.get 0) (i32.const 2)) (then (return (i32.const 7))))
              (i32.add (i32.const 1) (if (result i32) (local.get 0)
                (then (call $reenter (local.get 0))) (else (call $inner (local.get 0))))))"#,
        );
        let overflow = || {
            assert_eq!(
                [0, 1].map(|way| guest.trap("inner", &[way])),
                [Trap::StackOverflow; 2]
            );
            assert_eq!(guest.int("inner", 2), 7);
        };
        let small = thread::Builder::new().stack_size(96 << 10);
        thread::scope(|scope| small.spawn_scoped(scope, overflow).unwrap().join().unwrap());
    });
}

#[test]
fn collections_keep_what_any_frame_holds() {
    // Each frame holds a list in a local and another as an operand while deeper frames allocate.
    let frame = |(name, next): (&str, &str)| {
        format!(
            r#"(func ${name} (export "{name}") (param $n i32) (result i32) (local $mine (ref null $cell))
              (if (i32.eqz (local.get $n)) (then (call $collect) (return (i32.const 0))))
              (local.set $mine (call $list (local.get $n)))
              (call $plus (call $list (i32.const 3))
                (block $caught (result i32)
                  (try_table (catch $carry $caught)
                    (throw $carry (call ${next} (i32.sub (local.get $n) (i32.const 1)))))
                  (unreachable)))
              (local.set $n) (call $plus (local.get $mine) (local.get $n)))"#
        )
    };
    let frames = each(
        [("a", "b"), ("b", "c"), ("c", "reenter"), ("inner", "a")],
        frame,
    );
    let module = format!(
        r#"(import "host" "reenter" (func $reenter (param i32) (result i32)))
        (import "host" "collect" (func $collect))
        (type $cell (struct (field i32) (field (ref null $cell)))) (tag $carry (param i32))
        (func $list (param $n i32) (result (ref null $cell)) (local $list (ref null $cell))
          (loop
            (local.set $list (struct.new $cell (local.get $n) (local.get $list)))
            (br_if 0 (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
          (local.get $list))
        (func $plus (param $list (ref null $cell)) (param $sum i32) (result i32)
          (block $end (loop
            (struct.get $cell 0 (br_on_null $end (local.get $list)))
            (local.set $sum (i32.add (local.get $sum)))
            (local.set $list (struct.get $cell 1 (local.get $list)))
            (br 0)))
          (local.get $sum))
        {frames}"#
    );
    each_mix(|guest| {
        define_reenter(guest);
        let collect = |mut caller: Caller<'_, ()>| caller.gc(None);
        guest.linker.func_wrap("host", "collect", collect).unwrap();
        let expected: i32 = (1..=12).map(|n| n * (n + 1) / 2 + 6).sum();
        assert_eq!(guest.load(&module).int("a", 12), expected);
    });
}

#[test]
fn an_exception_crosses_the_host_with_its_payload_alive() {
    each_mix(|guest| {
        define_reenter(guest);
        guest.load(
            r#"(import "host" "reenter" (func $reenter (param i32) (result i32)))
            (type $box (struct (field i32))) (tag $boxed (param (ref $box)))
            (func (export "inner") (param i32) (result i32)
              (throw_ref (block (result exnref)
                (try_table (catch_all_ref 0) (throw $boxed (struct.new $box (local.get 0))))
                (unreachable))
                (drop (struct.new_default $box))))
            (func (export "outer") (param i32) (result i32)
              (struct.get $box 0 (block (result (ref $box))
                (try_table (catch $boxed 0) (drop (call $reenter (local.get 0))))
                (unreachable))))"#,
        );
        assert_eq!([5, 6, 7].map(|n| guest.int("outer", n)), [5, 6, 7]);
    });
}

const COLLATZ: &str = r#"
    (import "host" "peek" (func $peek))
    (global $steps (export "steps") (mut i32) (i32.const 0)) (tag $odd)
    (table funcref (elem $halve))
    (func $halve (param i32) (result i32) (i32.shr_u (local.get 0) (i32.const 1)))
    (func $even (param i32) (result i32)
      (if (i32.and (local.get 0) (i32.const 1)) (then (throw $odd)))
      (return_call_indirect (param i32) (result i32) (local.get 0) (i32.const 0)))
    (func (export "collatz") (param $n i32)
      (global.set $steps (i32.const 0))
      (block $done (loop $again
        (block $more (br_table $done $done $more (local.get $n)))
        (global.set $steps (i32.add (global.get $steps) (i32.const 1)))
        (block $triple
          (try_table (catch $odd $triple) (local.set $n (call $even (local.get $n))))
          (br $again))
        (call $peek)
        (local.set $n (i32.add (i32.mul (local.get $n) (i32.const 3)) (i32.const 1)))
        (br $again))))"#;

#[test]
fn fuel_is_the_same_on_return_in_the_host_and_on_exhaustion() {
    let (used, _, stops) = observed(
        |config| _ = config.consume_fuel(true),
        |guest| {
            let (sender, peeks) = std::sync::mpsc::channel();
            let peek = move |caller: Caller<'_, ()>| Ok(sender.send(caller.get_fuel()?)?);
            guest.linker.func_wrap("host", "peek", peek).unwrap();
            guest.load(COLLATZ);
            let steps = guest
                .instance()
                .get_global(&mut guest.store, "steps")
                .unwrap();
            let mut run = |fuel| {
                guest.store.set_fuel(fuel).unwrap();
                let trap = guest.run("collatz", &[Val::I32(27)]).err();
                let trap = trap.map(|error| *error.downcast_ref::<Trap>().unwrap());
                (
                    trap,
                    steps.get(&mut guest.store).unwrap_i32(),
                    guest.store.get_fuel().unwrap(),
                )
            };
            let (trap, steps, left) = run(1 << 20);
            assert_eq!((trap, steps), (None, 111));
            let stops: Vec<_> = (0..40).chain([500, 1500]).map(run).collect();
            (
                (1 << 20) - left,
                peeks.try_iter().collect::<Vec<_>>(),
                stops,
            )
        },
    );
    // Counted from the source: 2 to start, 6 in each of 111 steps, 14 more in an even step, 15 more
    // in an odd one, and 2 to leave.
    assert_eq!(used, 2 + 111 * 6 + 70 * 14 + 41 * 15 + 2);
    assert!(
        stops
            .iter()
            .all(|stop| (stop.0, stop.2) == (Some(Trap::OutOfFuel), 0))
    );
}

#[test]
fn a_timeout_stops_loops_recursion_and_tail_calls() {
    each_mix_with(
        |config| _ = config.epoch_interruption(true),
        |guest| {
            guest.load(
                r#"(func (export "loop") (loop (br 0)))
                (func $tail (export "tail") (return_call $tail))
                (func $tree (param i32) (if (local.get 0) (then
                  (call $tree (i32.sub (local.get 0) (i32.const 1)))
                  (call $tree (i32.sub (local.get 0) (i32.const 1))))))
                (func (export "tree") (call $tree (i32.const 60)))
                (func (export "catch") (loop (try_table (catch_all 0) (loop (br 0)))))"#,
            );
            let (engine, done) = (guest.store.engine().clone(), AtomicBool::new(false));
            let traps = thread::scope(|scope| {
                scope.spawn(|| {
                    while !done.load(Relaxed) {
                        thread::sleep(std::time::Duration::from_millis(1));
                        engine.increment_epoch();
                    }
                });
                let traps = ["loop", "tail", "tree", "catch"].map(|name| {
                    guest.store.set_epoch_deadline(2);
                    guest.run(name, &[])
                });
                done.store(true, Relaxed);
                traps
            });
            assert_eq!(traps.map(trap_of), [Trap::Interrupt; 4]);
        },
    );
}

#[test]
fn an_interpreters_loop_does_the_same_whatever_comes_before_its_dispatch() {
    let heads = [
        "",
        "(local.set $sum (i32.trunc_f64_s (f64.add (f64.convert_i32_s (local.get $sum)) (f64.const 0.5))))",
        "(br_if $again (i32.eq (local.get $at) (i32.const 65533)))",
        "(call $check (local.get $at))",
        "(call $check (i32.sub (local.get $at) (i32.const 65535)))",
    ];
    for head in heads {
        let calls = head.contains("$check");
        let guard = if calls {
            "try_table (catch_all 0)"
        } else {
            "block"
        };
        let module = format!(
            r#"(tag $t) (memory 1) (data (i32.const 65530) "\00\01\00\00\01\00")
            (func $check (param i32)
              (if (i32.eq (local.get 0) (i32.const 65535)) (then unreachable))
              (if (i32.eqz (local.get 0)) (then (throw $t))))
            (global $sum (mut i32) (i32.const 0))
            (func (export "sum") (result i32) (global.get $sum))
            (func (export "run") (param $at i32) (local $sum i32)
              (block ({guard} (loop $again (local.set $sum (i32.add (local.get $sum) (i32.const 1))) (loop $next
                (local.set $at (i32.add (local.get $at) (i32.const 1)))
                {head}
                (global.set $sum (local.get $sum))
                (block $double (block $add (br_table $add $double (i32.load8_u (local.get $at))))
                  (i32.store (i32.const 0) (local.get $sum))
                  (local.set $sum (i32.add (local.get $sum) (i32.const 3)))
                  (br $next))
                (local.set $sum (i32.shl (local.get $sum) (i32.load8_u (i32.const 65531))))
                (br $next)))))
              (unreachable))"#
        );
        let (trap, sum, _) = observed(
            |_| {},
            |guest| {
                let error = error_of(guest.load(&module).run("run", &[Val::I32(65529)]));
                let frames = error.downcast_ref::<WasmBacktrace>().unwrap().frames();
                let offsets: Vec<_> = frames.iter().map(FrameInfo::module_offset).collect();
                let trap = *error.downcast_ref::<Trap>().unwrap();
                (trap, guest.int("sum", ()), offsets)
            },
        );
        let expected = match head {
            _ if head.contains("$again") => (Trap::MemoryOutOfBounds, 27),
            _ if calls => (Trap::UnreachableCodeReached, 14),
            _ => (Trap::MemoryOutOfBounds, 31),
        };
        assert_eq!((trap, sum), expected, "{head}");
    }
}

#[test]
fn a_loop_that_stands_for_goto_reaches_the_case_that_was_chosen() {
    let visit = |case| {
        format!(
            "(local.set $path (i32.add (i32.mul (local.get $path) (i32.const 10)) (i32.const {case})))"
        )
    };
    let [a, b, c, d, e, last] = [1, 2, 3, 4, 5, 6].map(visit);
    let module = format!(
        r#"(func (export "run") (param $case i32) (result i32) (local $path i32) (local $other i32)
          (loop $goto
            (block $last (block $e (block $d (block $c (block $b (block $a
              (br_table $a $b $c $d $e $last (local.get $case)))
              {a} (local.set $case (i32.const 3)) (br $goto))
              {b} (local.set $case (i32.const 4)) (local.set $other (i32.const 5)) (br $goto))
              {c} (local.set $case (i32.const 1))
                  (if (i32.eqz (local.get $path)) (then (local.set $case (i32.const 5)))) (br $goto))
              {d} (local.set $case (i32.sub (local.get $case) (i32.const 1))) (br $goto))
              {e} (local.set $case (i32.const -1)) (br $goto))
            {last})
          (i32.add (local.get $path) (i32.mul (local.get $other) (i32.const 1000000))))"#
    );
    let (path, _) = observed(
        |config| _ = config.consume_fuel(true),
        |guest| {
            guest.store.set_fuel(1000).unwrap();
            let path = guest.load(&module).int("run", 0);
            (path, guest.store.get_fuel().unwrap())
        },
    );
    assert_eq!(path, 5_143_256);
}
