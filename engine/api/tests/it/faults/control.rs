//! Values that must survive control flow.

use breakeven::*;

use crate::guest::*;

#[test]
fn block_parameters_reach_every_arm_and_iteration_in_order() {
    each_mix(|guest| {
        guest.load(
            r#"(func (export "euclid") (param $a i32) (param $b i32) (result i64 i32)
              (i64.const -77) (local.get $a) (local.get $b)
              (block $done (param i32 i32) (result i32)
                (loop $step (param i32 i32) (result i32)
                  (local.set $b) (local.tee $a)
                  (br_if $done (i32.eqz (local.get $b)))
                  (drop) (local.get $b) (i32.rem_u (local.get $a) (local.get $b))
                  (br $step))))
            (func (export "arms") (param $c i32) (param $x i32) (result f64 i32 i32)
              (f64.const 2.5) (i32.const 100) (local.get $x)
              (if (param i32 i32) (result i32 i32) (local.get $c) (then (i32.sub) (i32.const 1)))
              (if (param i32 i32) (result i32 i32) (local.get $c)
                (then (i32.const 2) (i32.shl))
                (else (i32.mul) (i32.const -1))))
            (func (export "table") (param $which i32) (result i32)
              (i32.const 1000) (i32.const 9) (i32.const 4)
              (block $outer (param i32 i32) (result i32 i32)
                (block $inner (param i32 i32) (result i32 i32)
                  (i32.const 30) (i32.const 7) (br_table $outer $inner (local.get $which)))
                (i32.mul) (i32.const 1))
              (i32.sub) (i32.add))"#,
        );
        for (a, b, gcd) in [(1071, 462, 21), (5, 0, 5), (832_040, 514_229, 1)] {
            assert_eq!(guest.call::<_, (i64, i32)>("euclid", (a, b)), (-77, gcd));
        }
        assert_eq!(
            guest.call::<_, (f64, i32, i32)>("arms", (1, 7)),
            (2.5, 93, 4)
        );
        assert_eq!(
            guest.call::<_, (f64, i32, i32)>("arms", (0, 7)),
            (2.5, 700, -1)
        );
        assert_eq!(
            [0, 1, -1].map(|i| guest.int("table", i)),
            [1023, 1209, 1209]
        );
    });
}

#[test]
fn a_pushed_local_keeps_its_value_when_the_local_changes() {
    // Each writer leaves $x at 3x if $c is set; the value read before must stay x.
    let triple = "(i32.mul (local.get $x) (i32.const 3))";
    let writers = [
        format!("(local.set $x (select {triple} (local.get $x) (local.get $c)))"),
        format!("(if (local.get $c) (then (local.set $x {triple})))"),
        format!("(if (i32.eqz (local.get $c)) (then) (else (drop (local.tee $x {triple}))))"),
        format!("(block (br_if 0 (i32.eqz (local.get $c))) (local.set $x {triple}))"),
        format!("(block (block (br_table 1 0 (local.get $c))) (local.set $x {triple}))"),
        format!(
            "(loop (if (local.get $c) (then
               (local.set $x {triple}) (local.set $c (i32.const 0)) (br 1))))"
        ),
    ];
    let module = each(writers.iter().enumerate(), |(i, writer)| {
        format!(
            r#"(func (export "{i}") (param $x i32) (param $c i32) (result i32 i32 i32)
              (local.get $x) (local.tee $x (local.get $x)) {writer} (local.get $x))"#
        )
    });
    each_mix(|guest| {
        guest.load(&module);
        for i in 0..writers.len() {
            let mut call = |c| guest.call::<_, (i32, i32, i32)>(&i.to_string(), (11, c));
            assert_eq!(
                [call(0), call(1)],
                [(11, 11, 11), (11, 11, 33)],
                "writer {i}"
            );
        }
    });
}

#[test]
fn locals_can_swap_through_the_stack_in_a_loop() {
    each_mix(|guest| {
        guest.load(
            r#"(func (export "fib") (param $n i32) (result i64) (local $a i64) (local $b i64)
              (local.set $b (i64.const 1))
              (loop
                (local.get $b) (i64.add (local.get $a) (local.get $b)) (local.set $b) (local.set $a)
                (br_if 0 (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
              (local.get $a))"#,
        );
        assert_eq!(guest.call::<_, i64>("fib", 90), 2_880_067_194_370_816_120);
    });
}

#[test]
fn select_moves_the_whole_operand_on_any_nonzero_condition() {
    each_mix(|guest| {
        guest.load(
            r#"(func (export "vector") (param v128 v128 i32) (result v128)
              (select (local.get 0) (local.get 1) (local.get 2)))
            (func (export "constant") (param i32) (result i64)
              (i64x2.extract_lane 1
                (select (v128.const i64x2 1 2) (v128.const i64x2 3 4) (local.get 0))))
            (func (export "reference") (param externref i32) (result externref)
              (select (result externref) (local.get 0) (ref.null extern) (local.get 1)))"#,
        );
        let [a, b] = [7 << 100 | 1, 9 << 70 | 2].map(|bits: u128| V128::from(bits));
        let host = ExternRef::new(&mut guest.store, ()).unwrap();
        for c in [0, 1, 2, 0x100, 0x1_0000, i32::MIN] {
            let chosen: V128 = guest.call("vector", (a, b, c));
            assert_eq!(chosen, if c != 0 { a } else { b });
            assert_eq!(
                guest.call::<_, i64>("constant", c),
                if c != 0 { 2 } else { 4 }
            );
            let chosen: Option<Rooted<ExternRef>> = guest.call("reference", (Some(host), c));
            assert_eq!(chosen.is_some(), c != 0);
        }
    });
}

#[test]
fn a_handler_gets_its_payload_locals_operands_and_instance() {
    each_mix(|guest| {
        guest.load(
            r#"(tag $wide (export "wide") (param i32 i64 f32 f64 v128 i32 i32 i32 i64))
            (memory 1) (data (i32.const 0) "\01")
            (func $dive (export "dive") (param $depth i32) (result i32)
              (if (i32.eqz (local.get $depth)) (then
                (throw $wide (i32.const 1) (i64.const 2) (f32.const 3) (f64.const 4)
                  (v128.const i64x2 5 6) (i32.const 7) (i32.const 8) (i32.const 9) (i64.const 10))))
              (i32.add (call $dive (i32.sub (local.get $depth) (i32.const 1))) (i32.const 1)))"#,
        );
        guest.register("thrower");
        guest.load(
            r#"(import "thrower" "wide" (tag $wide (param i32 i64 f32 f64 v128 i32 i32 i32 i64)))
            (import "thrower" "dive" (func $dive (param i32) (result i32)))
            (tag $other)
            (memory 1) (data (i32.const 0) "\2a")
            (func $ignores (param i32) (result i32)
              (block $no (try_table (catch $other $no) (return (call $dive (local.get 0)))))
              (i32.const -1))
            (func (export "catch") (param $depth i32)
              (result i32 i32 i64 f32 f64 v128 i32 i32 i32 i64 i32 i32) (local $step i32)
              (i32.mul (local.get $depth) (i32.const 2))
              (block $caught (result i32 i64 f32 f64 v128 i32 i32 i32 i64)
                (local.set $step (i32.const 1))
                (try_table (catch $wide $caught)
                  (local.set $step (i32.const 2))
                  (i64.const 99) (call $ignores (local.get $depth))
                  (local.set $step (i32.const 3)) (drop) (drop))
                (unreachable))
              (local.get $step) (i32.load8_u (i32.const 0)))
            (func (export "left") (result i32)
              (block $stale
                (block $out (try_table (catch_all $stale) (br $out)))
                (return (call $dive (i32.const 1))))
              (i32.const -1))
            (func (export "tail") (result i32)
              (block $stale (try_table (catch_all $stale) (return_call $dive (i32.const 1))))
              (i32.const -1))"#,
        );
        for depth in [0, 1, 300] {
            let expected = [
                Val::I32(depth * 2),
                Val::I32(1),
                Val::I64(2),
                3_f32.into(),
                4_f64.into(),
                Val::V128((6 << 64 | 5).into()),
                Val::I32(7),
                Val::I32(8),
                Val::I32(9),
                Val::I64(10),
                Val::I32(2),
                Val::I32(42),
            ];
            assert_eq!(
                bits(&guest.run("catch", &[depth.into()]).unwrap()),
                bits(&expected)
            );
        }
        for name in ["left", "tail"] {
            assert!(error_of(guest.run(name, &[])).is::<ThrownException>());
            guest.store.take_pending_exception().unwrap();
        }
    });
}

/// `value` as an unsigned LEB128 number of exactly `width` bytes.
fn padded(value: u32, width: usize) -> Vec<u8> {
    let byte = |i| (u64::from(value) >> (7 * i)) as u8 & 0x7f | u8::from(i + 1 < width) << 7;
    (0..width).map(byte).collect()
}

/// A module whose function `f` has every number written in `width` bytes, but the `odd`th in one more.
fn padded_module(width: usize, odd: usize) -> Vec<u8> {
    enum Part {
        Byte(u8),
        Number(u32),
    }
    use Part::{Byte as B, Number as N};
    #[rustfmt::skip]
    let parts = [
        N(1), N(1), B(0x7f),                                    // (local i32)
        B(0x41), N(8), B(0x20), N(0), B(0x36), N(2), N(4),      // i32.store offset=4 at 8
        B(0x02), B(0x40), B(0x02), B(0x40),                     // block block
        B(0x20), N(0), B(0x0e), N(1), N(0), N(1), B(0x0b),      //   br_table 0 1, end
        B(0x41), N(50), B(0x21), N(1), B(0x0c), N(0),           //   local 1 = 50, br 0
        B(0xfd), N(12), B(0x0b), B(0x0b), B(0x0b), B(0x0b), B(0x0b), B(0x0b), B(0x0b), B(0x0b),
        B(0x0b), B(0x0b), B(0x0b), B(0x0b), B(0x0b), B(0x0b), B(0x0b), B(0x0b), // v128.const
        B(0x1a), B(0x0b),                                       // drop, end
        B(0x41), N(0), B(0x28), N(2), N(12), B(0xb2),           // i32.load offset=12, convert
        B(0xfc), N(0),                                          // i32.trunc_sat_f32_s
        B(0xfd), N(17), B(0xfd), N(27), B(3),                   // splat, extract_lane 3
        B(0x20), N(1), B(0x6a), B(0x0b),                        // add local 1
    ];
    let mut body = Vec::new();
    let mut numbers = 0..;
    for part in parts {
        match part {
            B(byte) => body.push(byte),
            N(value) => body.extend(padded(
                value,
                width + usize::from(numbers.next() == Some(odd)),
            )),
        }
    }
    let sized = |bytes: &[u8]| [&padded(bytes.len() as u32, 5), bytes].concat();
    let code = sized(&[padded(1, width), sized(&body)].concat());
    let head = b"\0asm\x01\0\0\0\x01\x06\x01\x60\x01\x7f\x01\x7f\x03\x02\x01\0\x05\x03\x01\0\x01\
        \x07\x05\x01\x01f\0\0\x0a";
    [head.as_slice(), &code].concat()
}

#[test]
fn a_number_may_be_padded_to_its_width_and_no_further() {
    each_mix(|guest| {
        for width in [1, 2, 5] {
            guest.load(padded_module(width, usize::MAX));
            assert_eq!([guest.int("f", 0), guest.int("f", 7)], [50, 7]);
        }
    });
    let engine = engine();
    let too_long = |odd: &usize| {
        let error = Module::new(&engine, padded_module(5, *odd)).err();
        error.is_some_and(|e| {
            e.downcast_ref().map(ModuleError::kind) == Some(ModuleErrorKind::Malformed)
        })
    };
    // Numbers 5 and 16 are memory offsets, which are 64 bits wide.
    assert_eq!(
        (0..21).filter(|odd| !too_long(odd)).collect::<Vec<_>>(),
        [5, 16]
    );
}
