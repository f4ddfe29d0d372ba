use crate::scene::{Ran, Scene, wasi_command};

#[test]
fn a_trap_exits_134_with_a_backtrace_of_names() {
    let scene = Scene::with_module(
        r#"(module (func $inner (drop (i32.div_u (i32.const 1) (i32.const 0)))) (func $outer (export "_start") (call $inner)))"#,
    );
    let ran = scene.run("run m.wat");
    ran.ends(
        134,
        &["wasm trap: integer divide by zero", "inner", "outer"],
    );
    assert!(
        ran.stderr.find("divide") < ran.stderr.find("inner"),
        "the cause comes first:\n{}",
        ran.stderr
    );
}

#[test]
fn every_abnormal_end_of_the_guest_is_a_trap() {
    let stray_pointer = wasi_command("(drop (call $print (i32.const 65535) (i32.const 2)))");
    for (module, cause) in [
        (
            r#"(module (func $again (export "_start") (call $again)))"#,
            "call stack exhausted",
        ),
        (
            r#"(module (memory 0) (data (i32.const 1) "x"))"#,
            "out of bounds",
        ),
        (
            r#"(module (tag $oops) (func (export "_start") (throw $oops)))"#,
            "exception",
        ),
        (&stray_pointer, "2 bytes at 0xffff"),
    ] {
        Scene::with_module(module)
            .run("run --gate exceptions=on m.wat")
            .ends(134, &[cause]);
    }
}

#[test]
fn a_missing_import_is_named_with_its_type() {
    let scene =
        Scene::with_module(r#"(module (import "env" "log" (func (param i64) (result f32))))"#);
    scene
        .run("run m.wat")
        .ends(1, &["env", "log", "(param i64) (result f32)"]);
}

#[test]
fn a_module_that_needs_a_gate_names_the_flag() {
    let scene = Scene::with_module("(module (memory 1 (pagesize 1)))");
    scene
        .run("validate m.wat")
        .ends(1, &["--gate custom-page-sizes=on"]);
    scene
        .run("validate --gate endtable=eager --gate custom-page-sizes=on m.wat")
        .ends(0, &[]);
}

#[test]
fn a_bad_binary_is_refused_with_its_byte_offset() {
    let scene = Scene::new().file("m.wasm", b"\0asm\x01\0\0\0\x63\0");
    scene
        .run("validate m.wasm")
        .ends(1, &["`m.wasm`", "offset 0x8"]);
}

#[test]
fn errors_in_text_show_line_and_column() {
    let module = |line| {
        format!(
            "(module (func (import \"a\" \"b\"))\n(func)\n(func (result i32)\n  i32.const 100000\n  {line}\n  nop))"
        )
    };
    for (line, place, cause) in [
        ("i32.frobnicate", "m.wat:5:3", "unknown operator"),
        ("call $missing", "m.wat:5:8", "$missing"),
        (
            "(drop (i64.eqz (f32.const 1)))",
            "m.wat:5:10",
            "type mismatch",
        ),
        ("local.get 7", "m.wat:5:3", "unknown local"),
        ("drop", "m.wat:3:2", "type mismatch"),
    ] {
        for text in [
            module(line),
            format!("\u{feff}{}", module(line).replace('\n', "\r\n")),
        ] {
            Scene::with_module(&text)
                .run("validate m.wat")
                .ends(1, &[place, cause]);
        }
    }
}

#[test]
fn a_file_that_is_no_module_is_refused_by_name() {
    let scene = Scene::new()
        .file("elf", b"\x7fELF\x02\x01\x01\0\xff")
        .file("empty.wasm", "");
    for name in ["elf", "empty.wasm", "missing.wasm", "."] {
        scene
            .run(&format!("run {name}"))
            .ends(1, &[&format!("`{name}`")]);
    }
}

#[test]
fn mistakes_on_the_command_line_exit_2() {
    let scene = Scene::with_module("(module)");
    scene.run("run").ends(2, &["MODULE"]);
    scene.run("vaildate m.wat").ends(2, &["validate"]);
    scene
        .run("run --frobnicate m.wat")
        .ends(2, &["--frobnicate"]);
    scene
        .run("run --gate endtabel=lazy m.wat")
        .ends(2, &["endtable"]);
    scene
        .run("run --gate endtable=often m.wat")
        .ends(2, &["scan", "eager", "lazy"]);
    scene.run("run --gate endtable m.wat").ends(2, &["="]);
}

#[test]
fn colour_is_for_terminals_and_no_color_turns_it_off() {
    let scene = Scene::new();
    let coloured = |vars: &[(&str, &str)]| {
        Ran::of(scene.command("run missing.wasm").envs(vars.iter().copied()))
            .stderr
            .contains('\x1b')
    };
    assert!(!coloured(&[]));
    assert!(coloured(&[("CLICOLOR_FORCE", "1")]));
    assert!(!coloured(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]));
}

#[test]
fn an_option_whose_file_is_left_out_does_not_write_to_the_module() {
    for (name, module) in [
        ("first.wat", &b"(module)"[..]),
        ("first", b"\0asm\x01\0\0\0"),
    ] {
        let scene = Scene::with_module("(module)").file(name, module);
        for option in [
            "run --timings",
            "run --counts",
            "run --trace-host",
            "validate --timings",
        ] {
            scene
                .run(&format!("{option} {name} m.wat"))
                .ends(1, &["which is a module"]);
            assert_eq!(std::fs::read(scene.path(name)).unwrap(), module);
        }
    }
}
