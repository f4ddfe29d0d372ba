//! What is particular to the optimizer: its limits, and the faults of accesses that it folds.

use std::sync::mpsc;

use breakeven::*;

use crate::guest::*;

/// Why the optimizer declines the module's one function, which must still return 7.
fn reason_to_decline(module: &str) -> String {
    let (sender, reasons) = mpsc::channel();
    let mut config = config("endtable=eager optimize=eager");
    config.on_tier_event(move |event| sender.send(event.outcome.map_err(String::from)).unwrap());
    let mut guest = Guest::new(&Engine::new(&config).unwrap());
    assert_eq!(guest.load(module).int("f", 1), 7);
    reasons.try_recv().unwrap().unwrap_err()
}

#[test]
fn a_function_with_too_many_branches_and_locals_stays_in_its_tier() {
    let (locals, branches) = (
        "i32 ".repeat(20_000),
        "(br_if 0 (local.get 0))".repeat(1000),
    );
    let reason = reason_to_decline(&format!(
        r#"(func (export "f") (param i32) (result i32) (local {locals}) (block {branches}) (i32.const 7))"#
    ));
    assert!(reason.contains("blocks times its locals"), "{reason}");
}

#[test]
fn a_small_function_with_a_huge_translation_stays_in_its_tier() {
    let (fields, objects) = (
        "i32 ".repeat(5000),
        "(drop (struct.new_default 0))".repeat(1000),
    );
    let reason = reason_to_decline(&format!(
        r#"(type (struct (field {fields})))
        (func (export "f") (param i32) (result i32) (if (i32.eqz (local.get 0)) (then {objects})) (i32.const 7))"#
    ));
    assert!(reason.contains("its IR is over"), "{reason}");
}

#[test]
fn a_function_with_very_deep_loops_stays_in_its_tier() {
    let (starts, ends) = ("loop ".repeat(300), "end ".repeat(300));
    let reason = reason_to_decline(&format!(
        r#"(func (export "f") (param i32) (result i32) {starts} {ends} i32.const 7)"#
    ));
    assert!(reason.contains("nest over"), "{reason}");
}

#[test]
fn a_load_that_is_folded_into_its_user_faults_at_its_own_offset() {
    let bodies = [
        "(i32.add (local.get 0) (i32.load (local.get 0)))",
        "(i32.load (i32.load (local.get 0)))",
        "(drop (ref.i31 (i32.const 0)))
         (i32.add (i32.reinterpret_f32 (f32.convert_i32_s (local.get 0))) (i32.load (local.get 0)))",
        "(i32.div_u (local.get 0) (i32.load (local.get 0)))",
        "(if (i32.lt_u (local.get 0) (i32.load (local.get 0))) (then (unreachable))) (i32.const 0)",
        "(i32.store (i32.const 65536) (i32.add (i32.load (i32.const 65536)) (local.get 0))) (i32.const 0)",
        "(i32.store (local.get 0) (i32.load (i32.const 0))) (i32.const 0)",
    ];
    let offsets = |mix: &str| {
        let mut guest = Guest::new(&Engine::new(&config(mix)).unwrap());
        bodies.map(|body| {
            guest.load(format!(
                r#"(memory 1) (func (export "f") (param i32) (result i32) {body})"#
            ));
            let error = error_of(guest.run("f", &[Val::I32(65536)]));
            assert_eq!(error.downcast_ref(), Some(&Trap::MemoryOutOfBounds));
            error.downcast_ref::<WasmBacktrace>().unwrap().frames()[0].module_offset()
        })
    };
    assert_eq!(offsets("optimize=eager guard-pages=on"), offsets(""));
}
