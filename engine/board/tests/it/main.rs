//! The harness on small scripts: each verdict is given when it should be, and only then.

use std::fs;
use std::path::Path;

use breakeven::Config;
use breakeven::gates::{Gates, Proposals};
use breakeven_board::{FileReport, Verdict, run, run_script};

fn config(proposals: Proposals) -> Config {
    let mut config = Config::new();
    config.gates(Gates::default().with_proposals(proposals));
    config
}

fn board_at(path: &str, text: &str, proposals: Proposals) -> FileReport {
    run_script(Path::new(path), text, &config(proposals)).unwrap()
}

/// pass, fail, unsupported, gated, unimplemented
fn columns(report: &FileReport) -> [u64; 5] {
    let t = report.tally;
    [t.pass, t.fail, t.unsupported, t.gated, t.unimplemented]
}

fn board(text: &str, proposals: Proposals) -> [u64; 5] {
    columns(&board_at("nowhere/script.wast", text, proposals))
}

/// Runs a script in which exactly the commands on lines that end in `;; wrong` must fail.
#[track_caller]
fn check_marked(text: &str) {
    let report = board_at("nowhere/script.wast", text, Proposals::ALL);
    let marked = text
        .lines()
        .zip(1..)
        .filter(|(line, _)| line.ends_with(";; wrong"));
    let marked: Vec<_> = marked.map(|(_, line)| (line, Verdict::Fail)).collect();
    let failed: Vec<_> = report
        .failures
        .iter()
        .map(|f| (f.line, f.verdict))
        .collect();
    assert_eq!(failed, marked, "{:#?}", report.failures);
    assert_eq!(report.tally.gated, 0);
}

#[test]
fn results_are_held_to_their_patterns() {
    check_marked(
        r#"(module
          (func (export "i") (result i32) i32.const 1)
          (func (export "f") (param f32) (result f32) local.get 0)
          (func (export "d") (param f64) (result f64) local.get 0)
          (func (export "v") (param v128) (result v128) local.get 0)
          (func (export "e") (param externref) (result externref) local.get 0)
          (func (export "a") (result anyref) (ref.i31 (i32.const 1)))
          (global (export "g") i64 (i64.const 7)))
        (assert_return (invoke "i") (i32.const 1))
        (assert_return (invoke "i") (i32.const 2)) ;; wrong
        (assert_return (invoke "i") (i64.const 1)) ;; wrong
        (assert_return (invoke "i")) ;; wrong
        (assert_return (invoke "i") (i32.const 1) (i32.const 1)) ;; wrong
        (assert_return (invoke "i") (either (i32.const 0) (i32.const 1)))
        (assert_return (invoke "i") (either (i32.const 0) (i32.const 2))) ;; wrong
        (assert_return (invoke "missing")) ;; wrong
        (assert_return (invoke "f" (f32.const -0)) (f32.const 0)) ;; wrong
        (assert_return (invoke "f" (f32.const -nan)) (f32.const nan:canonical))
        (assert_return (invoke "f" (f32.const nan:0x400001)) (f32.const nan:canonical)) ;; wrong
        (assert_return (invoke "f" (f32.const nan:0x400001)) (f32.const nan:arithmetic))
        (assert_return (invoke "d" (f64.const nan:0x1)) (f64.const nan:arithmetic)) ;; wrong
        (assert_return (invoke "v" (v128.const i64x2 1 -1)) (v128.const i32x4 1 0 -1 -1))
        (assert_return (invoke "v" (v128.const i64x2 1 -1)) (v128.const i32x4 1 0 -1 0)) ;; wrong
        (assert_return (invoke "e" (ref.extern 1)) (ref.extern 1))
        (assert_return (invoke "e" (ref.extern 1)) (ref.extern 2)) ;; wrong
        (assert_return (invoke "e" (ref.extern 1)) (ref.null)) ;; wrong
        (assert_return (invoke "e" (ref.null extern)) (ref.null func)) ;; wrong
        (assert_return (invoke "a") (ref.i31))
        (assert_return (invoke "a") (ref.struct)) ;; wrong
        (assert_return (get "g") (i64.const 7))
        (assert_return (get "g") (i64.const 8)) ;; wrong"#,
    );
}

#[test]
fn only_the_named_trap_or_link_error_passes() {
    check_marked(
        r#"(module (tag $t)
          (func (export "div") (param i32) (drop (i32.div_s (i32.const 0x80000000) (local.get 0))))
          (func (export "throw") (throw $t))
          (func $deep (export "deep") (call $deep)))
        (assert_trap (invoke "div" (i32.const 0)) "integer divide by zero")
        (assert_trap (invoke "div" (i32.const -1)) "integer divide by zero") ;; wrong
        (assert_trap (invoke "div" (i32.const 1)) "integer divide by zero") ;; wrong
        (assert_trap (invoke "throw") "unreachable") ;; wrong
        (assert_exception (invoke "throw"))
        (assert_exception (invoke "div" (i32.const 0))) ;; wrong
        (assert_exhaustion (invoke "deep") "call stack exhausted")
        (assert_unlinkable (module (import "spectest" "no" (func))) "unknown import")
        (assert_unlinkable (module (import "spectest" "table" (func))) "unknown import") ;; wrong
        (assert_unlinkable (module (import "spectest" "table" (func))) "incompatible import type")
        (assert_unlinkable (module (import "spectest" "print" (func))) "unknown import") ;; wrong
        (module (func $start unreachable) (start $start) (func (export "f"))) ;; wrong
        (assert_trap (invoke "f") "unreachable") ;; wrong"#,
    );
}

#[test]
fn malformed_is_told_from_invalid() {
    check_marked(
        r#"(assert_malformed (module binary "\00asm") "unexpected end")
        (assert_invalid (module binary "\00asm") "unexpected end") ;; wrong
        (assert_malformed (module quote "(func i32.nonsense)") "unknown operator")
        (assert_invalid (module quote "(func i32.nonsense)") "unknown operator") ;; wrong
        (assert_invalid (module (func (result i32))) "type mismatch")
        (assert_malformed (module (func (result i32))) "type mismatch") ;; wrong
        (assert_invalid (module (func)) "type mismatch") ;; wrong"#,
    );
}

#[test]
fn each_instance_of_a_definition_has_its_own_state() {
    check_marked(
        r#"(module definition $counter (global $n (mut i32) (i32.const 0))
          (func (export "next") (result i32)
            (global.set $n (i32.add (global.get $n) (i32.const 1))) (global.get $n)))
        (module instance $a $counter)
        (module instance $b $counter)
        (assert_return (invoke $a "next") (i32.const 1))
        (assert_return (invoke $b "next") (i32.const 2)) ;; wrong
        (module instance $c $nobody) ;; wrong"#,
    );
}

#[test]
fn threads_share_memory_and_their_commands_count() {
    let script = r#"(module $shared (memory (export "m") 1 1 shared)
          (func (export "read") (result i32) (i32.atomic.load (i32.const 0))))
        (thread $t (shared (module $shared))
          (register "shared" $shared)
          (module (memory (import "shared" "m") 1 1 shared)
            (func (export "add") (result i32) (i32.atomic.rmw.add (i32.const 0) (i32.const 5))))
          (assert_return (invoke "add") (i32.const 9)) ;; wrong
        )
        (wait $t)
        (assert_return (invoke $shared "read") (i32.const 5))"#;
    check_marked(script);
    assert_eq!(board(script, Proposals::ALL), [6, 1, 0, 0, 0]);
    assert_eq!(board(script, Proposals::WASM3), [2, 0, 0, 5, 0]);
}

#[test]
fn a_gated_module_gates_all_that_follows_from_it() {
    let script = r#"(module $memory (memory (export "m") 1)
          (func (export "first") (result i32) (i32.load8_u (i32.const 0))))
        (register "memory")
        (module (import "memory" "m" (memory 1)) (data (i32.const 0) "\07")
          (func (export "f") (drop (v128.const i64x2 0 0))))
        (invoke "f")
        (register "vector")
        (module (import "vector" "f" (func)))
        (assert_unlinkable (module (import "vector" "g" (func))) "unknown import")
        (assert_return (invoke $memory "first") (i32.const 7))
        (assert_invalid (module (func (result v128))) "type mismatch")
        (module (func (export "one") (result i32) i32.const 1))
        (assert_return (invoke "one") (i32.const 2))"#;
    assert_eq!(board(script, Proposals::ALL), [10, 1, 0, 0, 0]);
    assert_eq!(board(script, Proposals::NONE), [3, 1, 0, 7, 0]);
}

#[test]
fn a_fork_runs_in_its_own_language_with_its_listed_exceptions() {
    let script = r#"(assert_invalid (module (memory 0) (memory 0)) "multiple memories")
        (assert_invalid (module (table 0 funcref) (table 0 funcref)) "multiple tables")
        (assert_malformed (module quote "(memory 0x1_0000_0000)") "i32 constant out of range")"#;
    let fork = board_at("nowhere/proposals/threads/a.wast", script, Proposals::ALL);
    assert_eq!(columns(&fork), [3, 0, 0, 0, 0]);
    assert_eq!(board(script, Proposals::ALL), [0, 3, 0, 0, 0]);
}

#[test]
fn what_cannot_be_asked_is_told_from_what_cannot_be_answered() {
    assert_eq!(board("(module (func", Proposals::ALL), [0, 0, 1, 0, 0]);
    let script = r#"(module (func (export "f"))) (assert_suspension (invoke "f") "unhandled")"#;
    assert_eq!(board(script, Proposals::ALL), [1, 0, 0, 0, 1]);
}

#[test]
fn a_folder_is_its_scripts_however_they_were_saved() {
    let script = "(module (func (export \"f\")))\n;; a comment\n(invoke \"g\")\n(invoke \"f\")\n";
    let folder = tempfile::Builder::new().prefix("é a").tempdir().unwrap();
    let saved = format!("\u{feff}{}", script.replace('\n', "\r\n"));
    fs::create_dir(folder.path().join("deeper")).unwrap();
    for (name, text) in [
        ("b.wast", &*saved),
        ("a.wast", script),
        ("deeper/c.wast", script),
    ] {
        fs::write(folder.path().join(name), text).unwrap();
    }

    let report = run(&[folder.path()], &Config::new()).unwrap();
    assert!(!report.is_green());
    assert_eq!(report.files[0].failures, report.files[1].failures);
    assert!(report.to_string().contains("b.wast:3: fail: "), "{report}");
    let json = serde_json::to_value(&report).unwrap();
    assert_eq!((&json["pass"], &json["fail"]), (&4.into(), &2.into()));
    assert_eq!(json["files"][1]["unimplemented"], 0);
    assert!(
        json["files"][1]["path"]
            .as_str()
            .unwrap()
            .ends_with("b.wast")
    );
}

#[test]
fn a_missing_path_or_an_empty_folder_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let error = |path: &Path| run(&[path], &Config::new()).unwrap_err().to_string();
    assert!(error(folder.path()).contains("holds no .wast script"));
    assert!(error(&folder.path().join("gone.wast")).contains("gone.wast"));
}
