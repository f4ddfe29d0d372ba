//! A deterministic engine's arithmetic gives only the canonical NaN, in every tier.

use breakeven::ops::{Immediates, OPS, OpInfo, Operand};
use breakeven::*;

use crate::guest::*;

/// Negative, signalling and with a payload.
const NAN_32: u32 = 0xffa1_2345;
const NAN_64: u64 = 0xfff4_0000_0001_2345;

/// Every opcode from floats to floats, but those that only move bits.
fn is_arithmetic(op: &OpInfo) -> bool {
    let others = [
        "abs", "neg", "copysign", "pmin", "pmax", "splat", "eq", "ne", "lt", "gt", "le", "ge",
    ];
    let word = op.text.rsplit('.').next().unwrap();
    op.text.starts_with('f')
        && op.immediates == Immediates::None
        && !word.contains("_i")
        && !others.contains(&word)
}

fn name(operand: &Operand) -> String {
    format!("{operand:?}").to_lowercase()
}

fn nan(op: &OpInfo, operand: Operand) -> Val {
    let takes_doubles = op.name.starts_with("f64") != op.name.contains("mote");
    match operand {
        Operand::F32 => Val::F32(NAN_32),
        Operand::F64 => Val::F64(NAN_64),
        _ if takes_doubles => Val::V128((u128::from(NAN_64) * (1 << 64 | 1)).into()),
        _ => Val::V128((u128::from(NAN_32) * (u128::MAX / 0xffff_ffff)).into()),
    }
}

fn canonical(op: &OpInfo) -> u128 {
    match op.text.split('.').next().unwrap() {
        "f32" => 0x7fc0_0000,
        "f64" => 0x7ff8 << 48,
        "f32x4" if op.name.ends_with("zero") => 0x7fc0_0000_7fc0_0000,
        "f32x4" => 0x7fc0_0000_7fc0_0000_7fc0_0000_7fc0_0000,
        _ => 0x7ff8 << 112 | 0x7ff8 << 48,
    }
}

#[test]
fn arithmetic_gives_the_canonical_nan() {
    let ops: Vec<_> = OPS.iter().filter(|op| is_arithmetic(op)).collect();
    assert_eq!(ops.len(), 56);
    let module = each(&ops, |op| {
        let (params, result) = (each(op.params, name), name(&op.results[0]));
        let operands = each(0..op.params.len(), |index| format!("local.get {index}"));
        format!(
            r#"(func (export "{0}") (param {params}) (result {result}) (local $result {result})
                 {operands} {0} local.set $result local.get $result)"#,
            op.text
        )
    });
    for has_fuel in [false, true] {
        each_mix_with(
            |config| _ = config.deterministic(true).consume_fuel(has_fuel),
            |guest| {
                let _ = guest.store.set_fuel(1 << 20);
                guest.load(&module);
                for op in &ops {
                    let nans: Vec<_> = op.params.iter().map(|&param| nan(op, param)).collect();
                    let results = guest.run(op.text, &nans).unwrap();
                    assert_eq!(bits(&results)[0].1, canonical(op), "{}", op.text);
                }
            },
        );
    }
}

#[test]
fn new_nans_are_canonical_and_other_values_keep_their_bits() {
    let module = r#"
        (func (export "divide") (param f32 f32) (result f32) (f32.div (local.get 0) (local.get 1)))
        (func (export "negate") (param f64) (result f64) (f64.neg (local.get 0)))
        (func (export "lanes") (param f32) (result i64) (local v128)
          (local.set 1 (f32x4.replace_lane 1 (f32x4.splat (f32.const 2)) (local.get 0)))
          (i64x2.extract_lane 0 (f32x4.add (local.get 1) (f32x4.mul (local.get 1) (local.get 1)))))"#;
    each_mix_with(
        |config| _ = config.deterministic(true),
        |guest| {
            guest.load(module);
            let mut divide = |a: f32, b: f32| guest.call::<_, f32>("divide", (a, b)).to_bits();
            assert_eq!(divide(0.0, 0.0), 0x7fc0_0000);
            assert_eq!(divide(-3.0, 2.0), (-1.5f32).to_bits());
            let negated: f64 = guest.call("negate", f64::from_bits(NAN_64));
            assert_eq!(negated.to_bits(), NAN_64 ^ 1 << 63);
            let lanes: i64 = guest.call("lanes", f32::from_bits(NAN_32));
            assert_eq!(lanes, 0x7fc0_0000 << 32 | i64::from(6f32.to_bits()));
        },
    );
}
