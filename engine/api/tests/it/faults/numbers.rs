//! Arithmetic at its edges, wherever the operands live.

use breakeven::*;

use crate::guest::*;

#[test]
fn float_comparisons_agree_as_values_branches_and_constants() {
    let edges = [f64::NAN, -0.0, 0.0, f64::NEG_INFINITY, 1.5];
    type Compare = fn(&f64, &f64) -> bool;
    let compares: [(&str, Compare); 6] = [
        ("eq", f64::eq),
        ("ne", f64::ne),
        ("lt", f64::lt),
        ("le", f64::le),
        ("gt", f64::gt),
        ("ge", f64::ge),
    ];
    let module = each(compares, |(op, _)| {
        let test = format!("(f64.{op} (local.get 0) (local.get 1))");
        format!(
            r#"(func (export "{op}") (param f64 f64) (result i32 i32 i32 i32 i32 i32 i32)
              {test}
              (if (result i32) {test} (then (i32.const 1)) (else (i32.const 0)))
              (block (result i32) (drop (br_if 0 (i32.const 0) (i32.eqz {test}))) (i32.const 1))
              (select (i32.const 1) (i32.const 0) {test})
              (f32.{op} (f32.demote_f64 (local.get 0)) (f32.demote_f64 (local.get 1)))
              (f64.{op} (local.get 0) (f64.const nan))
              (f64.{op} (f64.const -0) (local.get 1)))"#
        )
    });
    each_mix(|guest| {
        guest.load(&module);
        for (op, compare) in compares {
            for (a, b) in edges.iter().flat_map(|a| edges.iter().map(move |b| (a, b))) {
                let mut expected = vec![compare(a, b); 5];
                expected.extend([compare(a, &f64::NAN), compare(&0.0, b)]);
                let expected: Vec<_> = expected.iter().map(|&is| Val::I32(is.into())).collect();
                let actual = guest.run(op, &[(*a).into(), (*b).into()]).unwrap();
                assert_eq!(bits(&actual), bits(&expected), "{a} {op} {b}");
            }
        }
    });
}

#[test]
fn zeros_keep_their_sign_and_conversions_their_range_and_operand() {
    each_mix(|guest| {
        guest.load(
            r#"(func (export "zeros") (param f64) (result f64 f64 f64 f64 f64)
              (f64.min (local.get 0) (f64.const 0)) (f64.max (f64.const 0) (local.get 0))
              (f64.add (local.get 0) (f64.const 0)) (f64.sub (f64.const 0) (local.get 0))
              (f64.nearest (f64.sub (local.get 0) (f64.const 0.5))))
            (func (export "saturate") (param f64) (result i32 i32 i64 i64 f64)
              (i32.trunc_sat_f64_s (local.get 0)) (i32.trunc_sat_f64_u (local.get 0))
              (i64.trunc_sat_f64_s (local.get 0)) (i64.trunc_sat_f64_u (local.get 0))
              (local.get 0))
            (func (export "truncate") (param f64) (result i32) (i32.trunc_f64_s (local.get 0)))
            (func (export "unsigned") (param i64) (result f32 f64 i64)
              (f32.convert_i64_u (local.get 0)) (f64.convert_i64_u (local.get 0)) (local.get 0))"#,
        );
        let zeros = guest.run("zeros", &[(-0.0_f64).into()]).unwrap();
        assert_eq!(
            bits(&zeros),
            bits(&[-0.0, 0.0, 0.0, 0.0, -0.0_f64].map(Val::from))
        );
        for power in [31, 32, 63, 64] {
            let end = 2_f64.powi(power);
            for x in [end, end.next_down(), -end, (-end).next_down(), -0.9] {
                let expected = (x as i32, x as u32, x as i64, x as u64, x);
                assert_eq!(
                    guest.call::<_, (i32, u32, i64, u64, f64)>("saturate", x),
                    expected
                );
            }
        }
        assert_eq!(guest.int("truncate", -2_147_483_648.9), i32::MIN);
        let mut trap = |x: f64| trap_of(guest.try_call::<_, i32>("truncate", x));
        assert_eq!(trap(-2_147_483_649.0), Trap::IntegerOverflow);
        assert_eq!(trap(f64::NAN), Trap::BadConversionToInteger);
        for x in [
            u64::MAX,
            1 << 63,
            (1 << 63) + (1 << 39) + 1,
            (1 << 63) + 1025,
        ] {
            assert_eq!(
                guest.call::<_, (f32, f64, u64)>("unsigned", x),
                (x as f32, x as f64, x)
            );
        }
    });
}

#[test]
fn bits_above_an_i32_never_show() {
    // Each is 2, made from a value whose upper half is not zero.
    let twos = [
        "(i32.wrap_i64 (local.get 0))",
        "(i32.add (i32.const -1) (i32.add (i32.wrap_i64 (local.get 0)) (i32.const 1)))",
        "(i32.sub (i32.const 0) (i32.extend8_s (i32.sub (i32.const 256) (i32.wrap_i64 (local.get 0)))))",
        "(call $wrap (local.get 0))",
    ];
    let functions = each(twos.iter().enumerate(), |(i, two)| {
        format!(
            r#"(func (export "{i}") (param i64) (result i32 i64 i32 i32 i32 i32 f64)
              (i32.load8_u {two})
              (i64.extend_i32_u {two})
              (call_indirect (result i32) {two})
              (block (result i32)
                (drop (block (result i32) (br_table 0 0 1 0 (i32.const 5) {two}))) (i32.const 6))
              (select (i32.const 1) (i32.const 0) (i32.xor {two} (i32.const 2)))
              (memory.fill (i32.const 8) (i32.const 1) {two}) (i32.load (i32.const 8))
              (f64.convert_i32_u {two}))"#
        )
    });
    let module = format!(
        r#"(memory 1) (data (i32.const 2) "\63") (table 3 funcref) (elem (i32.const 2) $three)
        (func $three (result i32) (i32.const 3))
        (func $wrap (param i64) (result i32) (i32.wrap_i64 (local.get 0))) {functions}"#
    );
    each_mix(|guest| {
        guest.load(&module);
        for (i, two) in twos.iter().enumerate() {
            let uses: (i32, i64, i32, i32, i32, i32, f64) =
                guest.call(&i.to_string(), 0xdead_beef_0000_0002_u64);
            assert_eq!(uses, (99, 2, 3, 5, 0, 0x101, 2.0), "{two}");
        }
    });
}

#[test]
fn shifts_and_divisions_spare_every_other_live_value() {
    type Meaning = fn(i64, i64) -> i64;
    let ops: [(&str, Meaning); 9] = [
        ("shl", |a, b| a.wrapping_shl(b as u32)),
        ("shr_s", |a, b| a.wrapping_shr(b as u32)),
        ("shr_u", |a, b| (a as u64).wrapping_shr(b as u32) as i64),
        ("rotl", |a, b| a.rotate_left(b as u32)),
        ("rotr", |a, b| a.rotate_right(b as u32)),
        ("div_s", |a, b| a / b),
        ("div_u", |a, b| (a as u64 / b as u64) as i64),
        ("rem_s", |a, b| a % b),
        ("rem_u", |a, b| (a as u64 % b as u64) as i64),
    ];
    const LIVE: i64 = 17;
    let live = each(0..LIVE, |i| {
        format!("(i64.add (local.get $a) (i64.const {i}))")
    });
    let fold = "(i64.const 31) (i64.mul) (i64.add) ".repeat(LIVE as usize + 3);
    let module = each(ops, |(op, _)| {
        format!(
            r#"(func (export "{op}") (param $a i64) (param $b i64) (result i64) {live}
              (i64.{op} (local.get $a) (local.get $b)) (i64.{op} (local.get $b) (local.get $b))
              (i64.{op} (local.get $a) (i64.const 8)) (local.get $b) {fold})"#
        )
    });
    each_mix(|guest| {
        guest.load(&module);
        for (op, meaning) in ops {
            for (a, b) in [(-1_234_567_890_123, 67), (i64::MIN, 3), (99, -1)] {
                let last = [meaning(a, b), meaning(b, b), meaning(a, 8), b];
                let stack = (0..LIVE).map(|i| a + i).chain(last);
                let fold = |top: i64, under: i64| top.wrapping_mul(31).wrapping_add(under);
                let expected = stack.rev().reduce(fold).unwrap();
                assert_eq!(guest.call::<_, i64>(op, (a, b)), expected, "{a} {op} {b}");
            }
        }
    });
}
