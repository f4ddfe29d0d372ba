//! Calls between functions, instances and the host.

use breakeven::*;

use crate::guest::*;

#[test]
fn many_mixed_values_keep_their_order_through_every_kind_of_call() {
    const COUNT: usize = 27;
    let values: Vec<Val> = (1..=COUNT as i32)
        .map(|n| match n % 5 {
            0 => Val::I32(-n),
            1 => Val::I64(i64::from(n) << 40 | 1),
            2 => (n as f32 + 0.5).into(),
            3 => (f64::from(n) * 1e100).into(),
            _ => Val::V128(((n as u128) << 90 | 7).into()),
        })
        .collect();
    let reversed: Vec<Val> = values.iter().rev().copied().collect();
    let types = |values: &[Val]| each(bits(values), |(ty, _)| ty);
    let signature = format!("(param {}) (result {})", types(&values), types(&reversed));
    let get = |i| format!("(local.get {i})");
    let (forwards, backwards) = (each(0..COUNT, get), each((0..COUNT).rev(), get));
    let ways = [
        "call $own",
        "call $theirs",
        "call $host",
        "return_call $own",
        "return_call $theirs",
        "return_call $host",
        "call_indirect (type $t) (i32.const 0)",
        "call_indirect (type $t) (i32.const 1)",
        "return_call_indirect (type $t) (i32.const 2)",
        "call_ref $t (ref.func $theirs)",
    ];
    let callers = each(ways, |way| {
        format!(r#"(func (export "{way}") (type $t) {forwards} ({way}))"#)
    });
    let constants = each(0..COUNT, |i| format!("(i64.const {i})"));
    let many = "i64 ".repeat(COUNT);

    each_mix(|guest| {
        guest.load(format!(
            r#"(func (export "reverse") {signature} {backwards})"#
        ));
        guest.register("other");
        let theirs = guest
            .instance()
            .get_func(&mut guest.store, "reverse")
            .unwrap();
        let reverse = |_: Caller<'_, ()>, params: &[Val], results: &mut [Val]| {
            results.copy_from_slice(params);
            results.reverse();
            Ok(())
        };
        guest
            .linker
            .func_new("host", "reverse", theirs.ty(&guest.store), reverse)
            .unwrap();
        guest.load(format!(
            r#"(type $t (func {signature}))
            (import "other" "reverse" (func $theirs (type $t)))
            (import "host" "reverse" (func $host (type $t)))
            (table funcref (elem $own $theirs $host))
            (func $own (type $t) {backwards})
            (func $constants (result {many}) {constants})
            (func (export "constants") (result {many}) (call $constants))
            {callers}"#
        ));
        for way in ways {
            assert_eq!(
                bits(&guest.run(way, &values).unwrap()),
                bits(&reversed),
                "{way}"
            );
        }
        let expected: Vec<_> = (0..COUNT as i64).map(Val::I64).collect();
        assert_eq!(bits(&guest.run("constants", &[]).unwrap()), bits(&expected));
    });
}

#[test]
fn a_tail_call_changes_instance_and_the_first_caller_gets_its_own_back() {
    let player = |id: i32| {
        format!(
            r#"(import "court" "players" (table 2 funcref))
            (memory 1) (data (i32.const 0) "\0{id}") (global $g (mut i32) (i32.const {id}0))
            (elem (i32.const {slot}) $hit)
            (func $own (result i32) (i32.add (i32.load8_u (i32.const 0)) (global.get $g)))
            (func $hit (param $left i32) (param $sum i32) (result i32)
              (local.set $sum (i32.add (local.get $sum) (call $own)))
              (if (i32.eqz (local.get $left)) (then (return (local.get $sum))))
              (return_call_indirect (param i32 i32) (result i32)
                (i32.sub (local.get $left) (i32.const 1)) (local.get $sum) (i32.const {other})))
            (func (export "serve") (param i32) (result i32 i32)
              (call $hit (local.get 0) (i32.const 0)) (call $own))"#,
            slot = id - 1,
            other = 2 - id,
        )
    };
    // The stack holds far fewer frames than the rally has calls.
    each_mix_with(
        |config| _ = config.max_wasm_stack(64 << 10),
        |guest| {
            guest
                .load(r#"(table (export "players") 2 funcref)"#)
                .register("court");
            guest.load(player(1)).load(player(2));
            assert_eq!(guest.call::<_, (i32, i32)>("serve", 1), (33, 22));
            assert_eq!(
                guest.call::<_, (i32, i32)>("serve", 9_999),
                (5_000 * 33, 22)
            );
        },
    );
}

#[test]
fn a_failed_instantiation_leaves_its_writes_and_working_functions() {
    let failing = |slot: i32, rest: &str| {
        format!(
            r#"(import "shared" "table" (table 4 funcref)) (import "shared" "memory" (memory $m 1))
            (memory $own 1) (global $g i32 (i32.const {slot}00))
            (func $helper (result i32) (i32.load8_u $own (i32.const 0)))
            (func $f (result i32) (i32.add (global.get $g) (call $helper)))
            (elem (i32.const {slot}) $f)
            (data (memory $own) (i32.const 0) "\05") (data (memory $m) (i32.const {slot}) "\01")
            {rest}"#
        )
    };
    each_mix(|guest| {
        guest.load(
            r#"(table (export "table") 4 funcref) (memory (export "memory") 1)
            (func (export "call") (param i32) (result i32) (call_indirect (result i32) (local.get 0)))"#,
        );
        guest.register("shared");
        let unlinkable = format!(r#"(import "no" "where" (func)) {}"#, failing(0, ""));
        assert!(error_of(guest.try_load(unlinkable)).is::<LinkError>());
        for (slot, rest, trap) in [
            (1, "(elem (i32.const 3) $f $f)", Trap::TableOutOfBounds),
            (
                2,
                r#"(data (memory $m) (i32.const 65535) "ab")"#,
                Trap::MemoryOutOfBounds,
            ),
        ] {
            assert_eq!(trap_of(guest.try_load(failing(slot, rest))), trap);
        }
        assert_eq!(
            [0, 3].map(|slot| guest.trap("call", &[slot])),
            [Trap::IndirectCallToNull; 2]
        );
        let start = failing(3, "(func $start unreachable) (start $start)");
        assert_eq!(trap_of(guest.try_load(start)), Trap::UnreachableCodeReached);

        assert_eq!(
            [1, 2, 3].map(|slot| guest.int("call", slot)),
            [100, 205, 305]
        );
        let memory = guest.memory("memory");
        assert_eq!((&memory[..4], memory[65535]), ([0, 0, 1, 1].as_slice(), 0));
    });
}
