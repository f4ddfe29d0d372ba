use breakeven_runtime::stack::VALUE_SLOTS;
use breakeven_runtime::{Cause, Trap};

use crate::support::{Guest, every_mode, settings};

fn assert_in_every_mode(source: &str, cases: &[(u32, u32)]) {
    let binary = wat::parse_str(source).unwrap();
    for mode in every_mode() {
        let mut guest = Guest::with_policy(mode.clone(), &binary, None);
        for &(argument, expected) in cases {
            assert_eq!(
                guest.call("f", argument),
                Ok(expected),
                "f({argument}) with {mode:?}"
            );
        }
    }
}

#[test]
fn a_long_run_needs_only_a_small_stack() {
    let source = r#"(module
        (func $down (param i32) (result i32)
            (if (result i32) (local.get 0)
                (then (i32.add (call $down (i32.sub (local.get 0) (i32.const 1))) (i32.const 1)))
                (else (i32.const 0))))
        (func $f (export "f") (param i32) (result i32)
            (if (local.get 0) (then (return_call $f (i32.sub (local.get 0) (i32.const 1)))))
            (call $down (i32.const 50000))))"#;
    let mut guest = Guest::new(settings(&[]), source);
    let thread = std::thread::Builder::new().stack_size(128 << 10);
    let run = thread.spawn(move || guest.call("f", 400_000)).unwrap();
    assert_eq!(run.join().unwrap(), Ok(50_000));
}

#[test]
fn runaway_recursion_traps_and_leaves_the_store_usable() {
    let source = r#"(module (func $f (export "f") (param i32) (result i32) (local v128)
        (if (local.get 0) (then (drop (call $f (i32.const 1))))) (i32.const 7)))"#;
    let mut guest = Guest::new(settings(&[]), source);
    assert_eq!(guest.call("f", 1), Err(Trap::StackOverflow));
    assert_eq!(guest.call("f", 0), Ok(7));
}

#[test]
fn a_switch_of_any_width_reaches_each_case() {
    for width in [1, 7, 8, 9, 10, 17, 200] {
        let labels: String = (0..width).map(|label| format!("{label} ")).collect();
        let cases: String = (0..width)
            .map(|case| format!("end (return (i32.const {case})) "))
            .collect();
        let blocks = "block ".repeat(width as usize);
        let source = format!(
            "(module (func (export \"f\") (param i32) (result i32) {blocks} local.get 0 br_table {labels} {cases}))"
        );
        let expected: Vec<_> = (0..width + 2)
            .map(|case| (case, case.min(width - 1)))
            .collect();
        assert_in_every_mode(&source, &expected);
    }
}

#[test]
fn a_branch_carries_whole_vectors_over_any_number_of_operands() {
    for dropped in [1, 126, 127, 300] {
        let junk = "v128.const i64x2 -1 -1 ".repeat(dropped);
        let source = format!(
            r#"(module (func (export "f") (param i32) (result i32)
                (block (result v128) {junk} (i32x4.splat (local.get 0)) br 0)
                (block (result v128 v128) {junk} (v128.const i32x4 0 0 0 20) (v128.const i32x4 0 0 0 300) br 0)
                i32x4.add i32x4.add i32x4.extract_lane 3))"#
        );
        assert_in_every_mode(&source, &[(1, 321)]);
    }
}

#[test]
fn a_vector_stays_whole_under_scalar_code() {
    for scalar in [
        "call $leaf call $leaf",
        "(i32.store (i32.const 0) (local.get 0))",
        "(block (br_if 0 (i32.eqz (local.get 0))))",
    ] {
        let source = format!(
            r#"(module (memory 1) (func $leaf) (func (export "f") (param i32) (result i32) (local $v v128)
                (i32x4.splat (local.get 0)) {scalar} local.set $v
                {scalar} (i32x4.extract_lane 3 (i32x4.add (v128.const i64x2 0 0) (local.get $v)))
                {scalar} (i32x4.extract_lane 2 (local.get $v)) i32.add))"#
        );
        assert_in_every_mode(&source, &[(0, 0), (21, 42)]);
    }
}

#[test]
fn a_vector_product_may_be_added_at_once() {
    for (shape, scalar, convert) in [
        ("i32x4", "i32", ""),
        ("f32x4", "f32", "i32.trunc_f32_s"),
        ("f64x2", "f64", "i32.trunc_f64_s"),
    ] {
        let splat = |value| format!("({shape}.splat ({scalar}.const {value}))");
        let operands = [100, 1, 5, 7].map(splat).concat();
        let source = format!(
            r#"(module (func (export "f") (param i32) (result i32) {operands}
                {shape}.mul {shape}.add {} {shape}.mul {shape}.sub {shape}.extract_lane 1 {convert}))"#,
            splat(2)
        );
        assert_in_every_mode(&source, &[(0, 28)]);
    }
}

#[test]
fn a_search_is_not_misled_by_immediates_that_look_like_end() {
    let source = r#"(module (memory 1) (memory $m 1) (tag $t)
        (func (export "f") (param i32) (result i32)
            (if (local.get 0) (then
                (drop (i32.const 11)) (drop (f32.const 0x1.16160ap-105)) (drop (i32.const 5))
                (drop (i32.load $m offset=11 (i32.const 0)))
                (drop (i8x16.extract_lane_s 11 (v128.const i8x16 11 5 2 3 4 11 11 11 11 11 11 11 11 11 11 11)))
                (block (try_table (catch $t 0) (if (i32.const 0) (then) (else nop))))
                (return (i32.const 1)))
            (else (return (i32.const 2))))
            (i32.const 3)))"#;
    assert_in_every_mode(source, &[(1, 1), (0, 2)]);
}

#[test]
fn branches_work_after_a_catch() {
    let source = r#"(module (tag $t (param i32)) (func $throw (param i32) (throw $t (local.get 0)))
        (func (export "f") (param i32) (result i32) (local $sum i32)
            (i32.const 1000)
            (block $done (loop $again
                (br_if $done (i32.eqz (local.get 0)))
                (block $caught (result i32)
                    (try_table (catch $t $caught) (block (call $throw (local.get 0)) (br $done)))
                    (br $done))
                (local.set $sum (i32.add (local.get $sum)))
                (local.set 0 (i32.sub (local.get 0) (i32.const 1)))
                (br $again)))
            (i32.add (local.get $sum))))"#;
    assert_in_every_mode(source, &[(0, 1000), (4, 1010)]);
}

#[test]
fn a_throw_meets_the_clauses_around_it_from_the_inside_out() {
    let site = |n| format!("(if (i32.eq (local.get 0) (i32.const {n})) (then (throw $t)))");
    let [a, b, c, d, e, f] = [0, 1, 2, 3, 4, 5].map(site);
    let source = format!(
        r#"(module (tag $t) (tag $other) (func (export "f") (param i32) (result i32)
            (block $3 (block $2 (block $1
                (try_table (catch $other $1) (catch $t $3) (catch_all $2)
                    {a}
                    (try_table (catch $t $1) {b} (try_table (catch $other $2) {c}))
                    {d}
                    (try_table (catch $other $1) (catch_all $2) (try_table {e}))
                    {f})
                (return (i32.const 0)))
                (return (i32.const 1)))
                (return (i32.const 2)))
            (i32.const 3)))"#
    );
    let cases = [(0, 3), (1, 1), (2, 1), (3, 3), (4, 2), (5, 3), (6, 0)];
    assert_in_every_mode(&source, &cases);
}

#[test]
fn a_throw_from_the_last_slots_of_the_stack_writes_nothing_past_them() {
    // Just past the value stack lies the high half of its first slot, which is `$kept` here.
    let run = |locals: usize| {
        let source = format!(
            r#"(module (tag $t)
                (func $throw (local {}) (throw $t))
                (func $down (param i32) (local {})
                    (if (local.get 0)
                        (then (call $down (i32.sub (local.get 0) (i32.const 1))))
                        (else (call $throw))))
                (func (export "f") (result i32) (local $kept v128)
                    (block (try_table (catch $t 0) (call $down (i32.const {}))))
                    (v128.any_true (local.get $kept))))"#,
            "i32 ".repeat(locals),
            "i32 ".repeat(4000),
            VALUE_SLOTS / 4000 - 3
        );
        Guest::new(settings(&[]), &source).call("f", 0)
    };
    let sizes: Vec<usize> = (0..8000).collect();
    let too_large = sizes.partition_point(|&locals| run(locals).is_ok());
    assert_eq!(run(too_large), Err(Trap::StackOverflow));
    assert_eq!(run(too_large - 1), Ok(0));
}

#[test]
fn a_collection_updates_the_locals_and_operands_of_every_frame() {
    let source = r#"(module (type $box (struct (field i32)))
        (func $f (export "f") (param i32) (result i32) (local $kept (ref null $box))
            (if (i32.eqz (local.get 0)) (then (return (i32.const 0))))
            (local.set $kept (struct.new $box (i32.const 100)))
            (struct.new $box (local.get 0))
            (local.set 0 (call $f (i32.sub (local.get 0) (i32.const 1))))
            (i32.add (struct.get $box 0) (local.get 0))
            (i32.add (struct.get $box 0 (local.get $kept)))))"#;
    for endtable in ["endtable=scan", "endtable=eager"] {
        let mut guest = Guest::new(
            settings(&[endtable, "gc-stress=on", "defer-state=on"]),
            source,
        );
        assert_eq!(guest.call("f", 10), Ok(1055));
        assert!(guest.store.heap.collections() >= 19);
    }
}

#[test]
fn lazy_validation_refuses_a_body_at_its_first_call() {
    let source = r#"(module (func $bad (result i32) (i64.const 0))
        (func (export "f") (param i32) (result i32) (if (result i32) (local.get 0) (then (call $bad)) (else (i32.const 5)))))"#;
    for endtable in ["endtable=scan", "endtable=eager", "endtable=lazy"] {
        let mut guest = Guest::new(settings(&[endtable, "lazy-validate=on"]), source);
        assert_eq!(guest.call("f", 0), Ok(5));
        assert!(matches!(
            guest.try_call("f", 1).map_err(|fault| fault.cause),
            Err(Cause::Invalid(_))
        ));
    }
}
