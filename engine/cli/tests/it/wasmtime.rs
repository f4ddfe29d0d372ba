//! wasmtime's command lines.

use std::process::Command;

use crate::run::{hello, print_strings};
use crate::scene::{BINARY, Ran, Scene};

#[test]
fn linked_as_wasmtime_it_takes_the_line_that_gos_test_runner_writes() {
    let scene = Scene::new().file("program", wat::parse_str(hello()).unwrap());
    std::os::unix::fs::symlink(BINARY, scene.path("wasmtime")).unwrap();
    for line in [
        "run --dir=. --env PWD=/ -W max-wasm-stack=8388608 program -test.v",
        "program",
    ] {
        let mut command = Command::new(scene.path("wasmtime"));
        command.current_dir(scene.path("")).args(line.split(' '));
        assert_eq!(Ran::of(&mut command).output(), "hello\n");
    }
}

#[test]
fn tuning_is_accepted_in_every_spelling() {
    let scene = Scene::with_module(&hello());
    for options in [
        "-O opt-level=0,pooling-allocator,memory-reservation=0x1_0000",
        "-Ccache=n -C=compiler=winch --codegen cranelift-has_avx=false",
        "-D address-map=n,debug-info=no --debug=max-backtrace=5",
        "-W bulk-memory,component-model-async,max-wasm-stack=33554432",
        "-S cli,inherit-network,preview2=y,http=n --allow-precompiled",
    ] {
        assert_eq!(scene.run(&format!("{options} m.wat")).output(), "hello\n");
    }
}

#[test]
fn what_cannot_be_kept_or_read_is_refused_by_name() {
    let scene = Scene::with_module(&hello());
    for (option, why) in [
        ("-W bulk-memory=n", "always on"),
        ("-W stack-switching", "not implemented"),
        ("-S threads", "not implemented"),
        ("-D coredump=file", "no core dump"),
        ("-W fule=5", "-W help"),
        ("-O opt-levle=0", "-O help"),
        ("-W fuel", "needs a value"),
        ("-W fuel=much", "whole number"),
        ("-C cache=maybe", "y or n"),
    ] {
        let ran = scene.run(&format!("run {option} m.wat"));
        ran.ends(2, &[option, why]);
        assert_eq!(ran.stdout, "");
    }
}

#[test]
fn each_group_lists_its_options() {
    for (line, listed) in [
        ("run -W help", "fuel=N"),
        ("-Shelp", "inherit-env"),
        ("--optimize=help-long", "opt-level"),
    ] {
        assert!(Scene::new().run(line).output().contains(listed), "{line}");
    }
}

#[test]
fn every_listed_proposal_is_a_gate_and_all_proposals_yields_to_it() {
    let scene = Scene::with_module("(module (func (export \"_start\") (return_call 1)) (func))");
    let listing = scene.run("-W help").output();
    let proposals = listing
        .lines()
        .filter(|line| line.contains("gate of that name"));
    let names: Vec<_> = proposals
        .map(|line| line[3..].split('[').next().unwrap())
        .collect();
    assert!(names.contains(&"tail-call") && names.contains(&"component-model"));
    scene
        .run(&format!("-W {} m.wat", names.join(",")))
        .ends(0, &[]);
    for (options, status) in [
        ("tail-call=n", 1),
        ("tail-call=n,tail-call", 0),
        ("all-proposals=n", 1),
        ("tail-call,all-proposals=n", 0),
        ("tail-call=n --gate tail-call=on", 0),
    ] {
        scene.run(&format!("-W {options} m.wat")).ends(status, &[]);
    }
}

#[test]
fn limits_hold() {
    let scene = Scene::with_module(
        r#"(module (memory 1) (table 1 funcref)
            (func (export "spin") (loop (br 0)))
            (func $down (export "down") (param i32) (if (local.get 0) (then (call $down (i32.sub (local.get 0) (i32.const 1))))))
            (func (export "grow") (param i32) (result i32 i32)
                (memory.grow (local.get 0)) (table.grow (ref.null func) (local.get 0))))"#,
    );
    scene
        .run("-W fuel=1000 --invoke spin m.wat")
        .ends(134, &["fuel"]);
    scene
        .run("-W timeout=20ms --invoke spin m.wat")
        .ends(134, &["20ms"]);
    scene.run("--invoke down m.wat 20000").ends(0, &[]);
    scene
        .run("-W max-wasm-stack=65536 --invoke down m.wat 20000")
        .ends(134, &["stack"]);
    scene
        .run("-W max-wasm-stack=99999999 --invoke down m.wat 99999999")
        .ends(134, &["8 MiB"]);
    let grow = |options, by| {
        scene.run(&format!(
            "-W max-memory-size=131072,{options} --invoke grow m.wat {by}"
        ))
    };
    assert_eq!(grow("max-table-elements=3", 1).output(), "1\n1\n");
    assert_eq!(grow("max-table-elements=3", 2).output(), "-1\n1\n");
    assert_eq!(grow("max-table-elements=3", 3).output(), "-1\n-1\n");
    grow("trap-on-grow-failure", 2).ends(1, &["131072"]);
    for kind in ["instances", "tables", "memories"] {
        scene
            .run(&format!("-W max-{kind}=0 m.wat"))
            .ends(1, &[kind]);
    }
}

#[test]
fn unknown_imports_can_fail_late_or_give_zeros() {
    let scene = Scene::with_module(
        r#"(module (import "env" "missing" (func $missing (result i32)))
            (func (export "_start")) (func (export "use") (result i32) (call $missing)))"#,
    );
    scene.run("m.wat").ends(1, &["missing"]);
    scene.run("-W unknown-imports-trap m.wat").ends(0, &[]);
    scene
        .run("-W unknown-imports-trap --invoke use m.wat")
        .ends(1, &["env::missing"]);
    assert_eq!(
        scene
            .run("-W unknown-imports-default --invoke use m.wat")
            .output(),
        "0\n"
    );
}

#[test]
fn nans_are_canonical_under_either_name() {
    let scene = Scene::with_module(
        r#"(module (func (export "bits") (param f32) (result i32)
            (i32.reinterpret_f32 (f32.add (local.get 0) (f32.const 1)))))"#,
    );
    let bits = |option| {
        scene
            .run(&format!("run {option} --invoke bits m.wat nan:0x400001"))
            .output()
    };
    let canonical = format!("{}\n", 0x7fc0_0000);
    assert_ne!(bits(""), canonical);
    for option in [
        "--deterministic",
        "-W nan-canonicalization",
        "-W relaxed-simd-deterministic",
    ] {
        assert_eq!(bits(option), canonical);
    }
}

#[test]
fn the_guests_name_variables_and_streams_can_be_chosen() {
    assert_eq!(
        print_strings("args").run("--argv0 -sh m.wat x").output(),
        "-sh\0x\0"
    );
    let scene = print_strings("environ");
    let mut command = scene.command("-S inherit-env --env B=own m.wat");
    assert_eq!(
        Ran::of(command.env_clear().env("A", "1").env("B", "2")).output(),
        "A=1\0B=own\0"
    );
    let scene = Scene::with_module(&hello());
    assert_eq!(scene.run("-S inherit-stdout=n m.wat").output(), "");
    scene
        .run("-S cli=n m.wat")
        .ends(1, &["wasi_snapshot_preview1"]);
}
