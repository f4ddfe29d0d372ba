//! How deep a guest may call, in every mix of tiers.

use breakeven::*;

use crate::guest::*;
use crate::stacks::DOWN;
use crate::suspension::drive;

/// Each export recurses for ever in its own way, and counts its calls in `$calls`.
const RECURSIONS: &str = r#"(import "host" "again" (func $again)) (import "host" "bulky" (func $bulky))
    (import "host" "later" (func $later))
    (global $calls (export "calls") (mut i32) (i32.const 0)) (tag $t) (table funcref (elem $indirect))
    (func $count (global.set $calls (i32.add (global.get $calls) (i32.const 1))))
    (func $direct (export "direct") (call $count) (call $direct))
    (func $indirect (export "indirect") (local v128 i64) (call $count) (call_indirect (i32.const 0)))
    (func $hop (param i32) (local f64 f64 f64 f64)
      (if (local.get 0) (then (return_call $hop (i32.sub (local.get 0) (i32.const 1)))))
      (return_call $tail))
    (func $tail (export "tail") (call $count) (call $hop (i32.const 3)))
    (func $throw (param i32)
      (if (local.get 0) (then (call $throw (i32.sub (local.get 0) (i32.const 1))))) (throw $t))
    (func $catch (export "catch")
      (call $count) (block (try_table (catch $t 0) (call $throw (i32.const 2)))) (call $catch))
    (func $spin (export "spin") (local i32)
      (loop (br_if 0 (i32.lt_u (local.tee 0 (i32.add (local.get 0) (i32.const 1)))
        (select (i32.const 20000) (i32.const 2) (i32.eq (global.get $calls) (i32.const 3))))))
      (call $count) (call $spin))
    (func (export "again") (call $count) (return_call $again))
    (func (export "bulky") (call $count) (call $bulky))
    (func (export "later") (call $count) (call $later))"#;

fn export(caller: &Caller<'_, ()>, name: &str) -> Func {
    caller.get_export(name).unwrap().into_func().unwrap()
}

fn load_recursions(guest: &mut Guest) {
    let again =
        |mut caller: Caller<'_, ()>| export(&caller, "again").call(&mut caller, &[], &mut []);
    // Its frames are far larger than a call from the host is charged.
    let bulky = |mut caller: Caller<'_, ()>| {
        let ballast = [0_u8; 100 << 10];
        let result = export(&caller, "bulky").call(&mut caller, &[], &mut []);
        std::hint::black_box(&ballast);
        result
    };
    let linker = &mut guest.linker;
    linker.func_wrap("host", "again", again).unwrap();
    linker.func_wrap("host", "bulky", bulky).unwrap();
    let later = linker.func_wrap_async("host", "later", |mut caller, (): ()| {
        Box::new(
            async move { (export(&caller, "later").call_async(&mut caller, &[], &mut [])).await },
        )
    });
    later.unwrap();
    guest.load(RECURSIONS);
}

#[test]
fn a_deterministic_guest_overflows_at_one_place_in_every_tier() {
    // Each size ends the budget in another of a recursion's frames.
    for bytes in [200_000, 200_200, 200_400] {
        let overflows = |guest: &mut Guest| {
            guest.store.set_fuel(u64::MAX).unwrap();
            load_recursions(guest);
            let (instance, store) = (guest.instance(), &mut guest.store);
            let calls = instance.get_global(&*store, "calls").unwrap();
            [
                "direct", "indirect", "tail", "catch", "spin", "again", "bulky", "later",
            ]
            .map(|name| {
                calls.set(&mut *store, Val::I32(0)).unwrap();
                let func = instance.require_func(&*store, name).unwrap();
                let error = error_of(drive(func.call_async(&mut *store, &[], &mut [])).0);
                assert_eq!(error.downcast_ref(), Some(&Trap::StackOverflow), "{name}");
                let frames = error
                    .downcast_ref::<WasmBacktrace>()
                    .map(WasmBacktrace::frames);
                let offsets = frames.into_iter().flatten().map(FrameInfo::module_offset);
                let offsets: Vec<_> = offsets.take(4).collect();
                let calls = calls.get(&mut *store).unwrap_i32();
                (name, calls, offsets, store.get_fuel().unwrap())
            })
        };
        let configure = |config: &mut Config| {
            config
                .deterministic(true)
                .consume_fuel(true)
                .max_wasm_stack(bytes);
        };
        let [direct, .., bulky, later] = observed(configure, overflows);
        // Calls on other fibers draw on the same budget.
        assert_eq!(later.1, bulky.1);
        // `$direct` has one block and `$count` two operands more, by the formula in the manual.
        assert_eq!(direct.1 as usize, (bytes - (372 + 32)) / 372);
    }
}

#[test]
fn the_default_stack_has_the_depths_that_the_manual_states() {
    // One parameter, two operands, and two blocks counting the body.
    let exact = 8_321_792 / (368 + 16 * 3 + 4 * 2) - 1;
    each_mix_with(
        |config| _ = config.deterministic(true),
        |guest| {
            assert_eq!(guest.load(DOWN).int("down", exact), exact);
            assert_eq!(guest.trap("down", &[exact + 1]), Trap::StackOverflow);
        },
    );
    // Neighbours here are in different tiers under some mixes, which takes the most stack.
    let ring = each(0..8, |at| {
        format!(
            r#"(func $f{at} (export "{at}") (param i32) (result i32) (local v128 v128 v128 v128 v128)
              (if (result i32) (local.get 0)
                (then (call $f{} (i32.sub (local.get 0) (i32.const 1)))) (else (i32.const 7))))"#,
            (at + 1) % 8
        )
    });
    each_mix(|guest| assert_eq!(guest.load(&ring).int("0", 8_000), 7));
}
