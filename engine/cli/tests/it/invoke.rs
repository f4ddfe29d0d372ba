use crate::scene::Scene;

const MODULE: &str = r#"(module
    (memory (export "heap") 1)
    (func (export "add") (param i32 i32) (result i32) (i32.add (local.get 0) (local.get 1)))
    (func (export "mixed") (param i64 f32 f64) (result f64 f32 i64) (local.get 2) (local.get 1) (local.get 0))
    (func (export "reference") (param externref) (result externref) (local.get 0))
    (func (export "vector") (param v128) (result v128) (local.get 0)))"#;

fn invoke(line: &str) -> crate::scene::Ran {
    let (export, args) = line.split_once(' ').unwrap_or((line, ""));
    Scene::with_module(MODULE).run(&format!(
        "run --gate simd=on --invoke {export} m.wat {args}"
    ))
}

#[test]
fn arguments_are_read_by_the_exports_type_and_results_come_one_to_a_line() {
    for (line, results) in [
        ("add 2 40", "42\n"),
        ("add -5 0x10", "11\n"),
        ("add -- -5 1", "-4\n"),
        ("add 4294967295 0", "-1\n"),
        (
            "mixed -9223372036854775808 0.1 1e3",
            "1000\n0.1\n-9223372036854775808\n",
        ),
        ("mixed 1 NaN -inf", "-inf\nNaN\n1\n"),
        ("mixed 1 .5 0x1p4", "16\n0.5\n1\n"),
        ("reference null", "<null externref>\n"),
        ("vector 0x10000000000000000", "18446744073709551616\n"),
        ("vector 0x1_0000", "65536\n"),
    ] {
        assert_eq!(invoke(line).output(), results, "{line}");
    }
}

#[test]
fn a_wrong_argument_is_a_usage_error_that_names_the_type() {
    invoke("add 1").ends(2, &["takes 2 arguments, not 1", "i32 i32"]);
    invoke("add 1 2 3").ends(2, &["takes 2 arguments, not 3"]);
    invoke("add 1 1.5").ends(2, &["argument 2", "i32", "`1.5`"]);
    invoke("add 4294967296 0").ends(2, &["argument 1"]);
}

#[test]
fn a_wrong_export_lists_the_nearest_first() {
    invoke("mixd").ends(1, &["`mixd`", "nearest are `mixed`"]);
    invoke("heap").ends(1, &["not a function", "memory"]);
}

#[test]
fn a_module_with_nothing_to_run_succeeds_and_points_to_invoke() {
    Scene::with_module(MODULE)
        .run("run --gate simd=on m.wat")
        .ends(0, &["--invoke", "`add`"]);
}

#[test]
fn a_reactor_is_initialised_exactly_once() {
    let scene = Scene::with_module(
        r#"(module (global $runs (mut i32) (i32.const 0))
            (func (export "_initialize") (if (global.get $runs) (then unreachable)) (global.set $runs (i32.const 1)))
            (func (export "runs") (result i32) (global.get $runs)))"#,
    );
    assert_eq!(scene.run("run --invoke runs m.wat").output(), "1\n");
    assert_eq!(scene.run("run --invoke _initialize m.wat").output(), "");
    assert_eq!(scene.run("run m.wat").stderr, "");
}
