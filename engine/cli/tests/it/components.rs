//! `run`, `validate` and `inspect` on components.

use crate::scene::{Ran, Scene};

/// `swap` is in two interfaces.
const LIBRARY: &str = r#"(component
    (core module $code
        (memory (export "memory") 1)
        (func (export "realloc") (param i32 i32 i32 i32) (result i32) (i32.const 64))
        (func (export "swap") (param i32 i32 i32) (result i32)
            (i32.store (i32.const 0) (local.get 1))
            (i32.store (i32.const 4) (local.get 2))
            (i32.store (i32.const 8) (local.get 0))
            (i32.const 0))
        (func (export "spin") (loop (br 0))))
    (core instance $code (instantiate $code))
    (func $swap (param "n" s32) (param "text" string) (result (tuple string s32))
        (canon lift (core func $code "swap") (memory (core memory $code "memory")) (realloc (core func $code "realloc"))))
    (instance $pairs (export "swap" (func $swap)))
    (export "a:b/pairs@1.2.3" (instance $pairs))
    (export "a:b/others" (instance $pairs))
    (func (export "spin") (canon lift (core func $code "spin"))))"#;

/// A command whose `run` is `body`, for a version of WASI that is not the host's.
fn command(body: &str) -> Scene {
    Scene::with_module(&format!(
        r#"(component
            (import "wasi:cli/exit@0.2.3" (instance $exit (export "exit-with-code" (func (param "status-code" u8)))))
            (core func $exit (canon lower (func $exit "exit-with-code")))
            (core module $code
                (import "" "exit" (func $exit (param i32)))
                (func (export "run") (result i32) {body}))
            (core instance $code (instantiate $code (with "" (instance (export "exit" (func $exit))))))
            (func $run (result (result)) (canon lift (core func $code "run")))
            (instance $run (export "run" (func $run)))
            (export "wasi:cli/run@0.2.3" (instance $run)))"#
    ))
}

fn invoke(call: &str) -> Ran {
    Ran::of(
        Scene::with_module(LIBRARY)
            .command("run --fuel 1000 --invoke")
            .args([call, "m.wat"]),
    )
}

#[test]
fn a_command_ends_with_its_status() {
    command("i32.const 0").run("m.wat").ends(0, &[]);
    command("i32.const 1").run("m.wat").ends(1, &[]);
    command("(call $exit (i32.const 9)) unreachable")
        .run("m.wat")
        .ends(9, &[]);
    command("unreachable")
        .run("m.wat")
        .ends(134, &["unreachable"]);
    command("i32.const 0")
        .run("run -S cli=n m.wat")
        .ends(1, &["wasi:cli/exit@0.2.3"]);
    command("i32.const 0")
        .run("run -W component-model=n m.wat")
        .ends(1, &["--gate component-model=on"]);
}

#[test]
fn invoke_reads_and_writes_wave() {
    for name in ["a:b/pairs.swap@1.2.3", "a:b/pairs.swap"] {
        assert_eq!(
            invoke(&format!(r#"{name}(-7, "é\n")"#)).output(),
            "(\"é\\n\", -7)\n"
        );
    }
    invoke("spin()").ends(134, &["--fuel"]);
}

#[test]
fn a_wrong_call_names_its_cause() {
    invoke("swap(1, \"\")").ends(2, &["could be any of", "`a:b/others.swap`"]);
    invoke("spun()").ends(2, &["no function `spun`", "`spin`"]);
    invoke("spin").ends(2, &["WAVE"]);
    invoke("a:b/others.swap(1, 2)").ends(2, &["text: string", "at `2`"]);
    let scene = Scene::with_module(LIBRARY).file("core.wat", "(module)");
    scene.run("m.wat").ends(1, &["not a command", "--invoke"]);
    scene
        .run("run --preload lib=m.wat core.wat")
        .ends(1, &["is a component"]);
}

#[test]
fn inspect_shows_the_world() {
    let scene = Scene::with_module(LIBRARY);
    scene.run("validate m.wat").ends(0, &[]);
    let expected =
        "  a:b/pairs@1.2.3\n    swap: func(n: s32, text: string) -> tuple<string, s32>\n";
    assert!(scene.run("inspect m.wat").output().contains(expected));
}
