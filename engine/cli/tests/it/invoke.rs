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

#[test]
fn calls_share_an_instance_and_repeats_do_not_and_each_has_a_latency() {
    let scene = Scene::with_module(
        r#"(module (global $n (mut i32) (i32.const 0)) (func (export "next") (result i32)
            (global.set $n (i32.add (global.get $n) (i32.const 1))) (global.get $n)))"#,
    );
    let ran = scene.run("run --repeat 3 --calls 5 --timings t.json --invoke next m.wat");
    assert_eq!(ran.output(), "5\n");
    let timings = scene.json("t.json");
    let length = |name: &str| timings["latencies_ns"][name].as_array().unwrap().len();
    assert_eq!((length("instantiate"), length("call")), (3, 15));

    scene
        .run("run --timings t.json --invoke next m.wat")
        .output();
    assert!(scene.json("t.json").get("latencies_ns").is_none());
}

#[test]
fn repeats_go_on_after_an_exit_with_0_and_stop_at_any_other() {
    for (status, runs) in [(0, 4), (3, 1)] {
        let exits = format!("(call $proc_exit (i32.const {status}))");
        let scene = Scene::with_module(&crate::scene::wasi_command(&exits));
        scene
            .run("run --repeat 4 --timings t.json m.wat")
            .ends(status, &[]);
        let calls = &scene.json("t.json")["latencies_ns"]["call"];
        assert_eq!(calls.as_array().unwrap().len(), runs);
    }
}
