use std::process::Stdio;

use serde_json::json;

use crate::scene::{Ran, Scene};

#[test]
fn validate_runs_nothing_and_can_time_itself() {
    let scene = Scene::with_module("(module (func unreachable) (start 0))");
    assert_eq!(scene.run("validate --timings t.json m.wat").output(), "");
    let timings = scene.json("t.json");
    assert!(timings["decode_ns"].as_u64().unwrap() > 0);
    assert_eq!(timings["execute_ns"], 0);
}

#[test]
fn inspect_shows_a_module_whatever_gates_it_needs_and_escapes_its_names() {
    let scene = Scene::with_module(
        r#"(module (import "env" "log" (func (param i64))) (memory 1 (pagesize 1))
            (func $small (export "clear\1b[2J")) (func $large nop nop nop))"#,
    );
    let output = scene.run("inspect m.wat").output();
    for phrase in [
        "code",
        "env::log",
        "(param i64)",
        "clear\\u{1b}[2J",
        "--gate custom-page-sizes=on",
    ] {
        assert!(output.contains(phrase), "no `{phrase}` in:\n{output}");
    }
    assert!(output.rfind("large") < output.rfind("small"), "{output}");
}

#[test]
fn wast_counts_verdicts_for_each_file_and_exits_1_on_a_fail() {
    let script = |expected| {
        format!(
            r#"(module (func (export "one") (result i32) (i32.const 1))) (assert_return (invoke "one") (i32.const {expected}))"#
        )
    };
    let scene = Scene::new()
        .file("s/good.wast", script(1))
        .file("s/bad.wast", script(2))
        .file("s/sub/deep.wast", script(2));
    let good = scene.run("wast --json s/good.wast").json();
    assert_eq!(
        (&good["pass"], &good["files"][0]["path"]),
        (&json!(2), &json!("s/good.wast"))
    );

    let ran = scene.run("wast --json s");
    ran.ends(1, &[]);
    let board: serde_json::Value = ran.stdout.parse().unwrap();
    let verdicts = ["pass", "fail", "unsupported", "gated", "unimplemented"];
    assert_eq!(
        verdicts.map(|key| board[key].as_u64().unwrap()),
        [3, 1, 0, 0, 0]
    );
    assert_eq!(
        verdicts.map(|key| board["files"][0][key].as_u64().unwrap()),
        [1, 1, 0, 0, 0]
    );
    scene.run("wast missing.wast").ends(1, &["missing.wast"]);
}

#[test]
fn wast_exits_0_only_if_every_command_passes_or_is_gated() {
    for (script, status) in [
        ("(module (memory 1 1 shared))", 0),
        ("(module (func", 1),
        (
            r#"(module) (assert_suspension (invoke "f") "unhandled")"#,
            1,
        ),
    ] {
        let scene = Scene::new().file("s.wast", script);
        scene.run("wast s.wast").ends(status, &[]);
    }
}

#[test]
fn gates_lists_values_default_state_and_record() {
    let gates = Scene::new().run("gates --json").json();
    let endtable = gates
        .as_array()
        .unwrap()
        .iter()
        .find(|gate| gate["name"] == "endtable")
        .unwrap();
    assert_eq!(
        (&endtable["kind"], &endtable["values"]),
        (&json!("strategy"), &json!(["scan", "eager", "lazy"]))
    );
    assert!(
        endtable["values"]
            .as_array()
            .unwrap()
            .contains(&endtable["default"])
    );
    assert_eq!(
        endtable["record"].is_null(),
        endtable["state"] == "experimental"
    );
    assert!(
        Scene::new()
            .run("gates")
            .output()
            .contains("scan, eager, lazy")
    );
}

#[test]
fn opcodes_reads_lists_the_observers_alone() {
    let names = |line| -> Vec<String> {
        Scene::new()
            .run(line)
            .output()
            .lines()
            .map(|row| row.split(' ').next().unwrap().into())
            .collect()
    };
    let (all, reads) = (names("opcodes"), names("opcodes --reads"));
    assert!(all.contains(&"i32.add".into()) && !reads.contains(&"i32.add".into()));
    assert!(reads.contains(&"call".into()));
    let rows = Scene::new().run("opcodes --reads --json").json();
    assert_eq!(
        rows.as_array()
            .unwrap()
            .iter()
            .filter(|row| row["class"] == "READS")
            .count(),
        reads.len()
    );
}

#[test]
fn completions_know_the_options() {
    for shell in ["bash", "zsh", "fish"] {
        assert!(
            Scene::new()
                .run(&format!("completions {shell}"))
                .output()
                .contains("max-memory")
        );
    }
}

#[test]
fn a_reader_that_stops_early_is_no_error() {
    let (_, writer) = std::io::pipe().unwrap();
    let ran = Ran::of(
        Scene::new()
            .command("opcodes")
            .stdout(writer)
            .stderr(Stdio::piped()),
    );
    assert_eq!((ran.status, &*ran.stderr), (Some(0), ""));
}
