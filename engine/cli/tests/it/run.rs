use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Stdio;

use crate::scene::{Ran, Scene, wasi_command, wasi_module};

pub fn hello() -> String {
    wasi_module(
        r#"(data (i32.const 100) "hello\n")
           (func (export "_start") (drop (call $print (i32.const 100) (i32.const 6))))"#,
    )
}

/// Prints the guest's `args` or `environ`, each followed by a NUL.
pub fn print_strings(which: &str) -> Scene {
    Scene::with_module(&wasi_command(&format!(
        "(drop (call ${which}_sizes_get (i32.const 16) (i32.const 20)))
         (drop (call ${which}_get (i32.const 100) (i32.const 1000)))
         (drop (call $print (i32.const 1000) (i32.load (i32.const 20))))"
    )))
}

#[test]
fn text_and_binary_modules_run_with_or_without_the_word_run() {
    let scene = Scene::with_module(&hello()).file("m.wasm", wat::parse_str(hello()).unwrap());
    for line in [
        "run m.wat",
        "run m.wasm",
        "m.wasm",
        "--env A=1 m.wasm",
        "-v m.wasm",
    ] {
        assert_eq!(scene.run(line).output(), "hello\n");
    }
    for line in ["run -", "-"] {
        let piped = std::fs::File::open(scene.path("m.wasm")).unwrap();
        assert_eq!(
            Ran::of(scene.command(line).stdin(piped)).output(),
            "hello\n"
        );
    }
    for line in ["-h", "--help", "-V", "--version"] {
        assert!(!scene.run(line).output().contains("--invoke"), "{line}");
    }
}

#[test]
fn a_bom_crlf_and_an_accented_path_change_nothing() {
    let name = "mes modules/été 1.wat";
    let scene = Scene::new().file(
        name,
        format!("\u{feff};; comment\n{}", hello()).replace('\n', "\r\n"),
    );
    assert_eq!(Ran::of(scene.command("run").arg(name)).output(), "hello\n");
}

#[test]
fn everything_after_the_module_goes_to_the_guest() {
    let output = print_strings("args")
        .run("run ./m.wat --help -x -- --dir é")
        .output();
    assert_eq!(output, "m.wat\0--help\0-x\0--\0--dir\0é\0");
}

#[test]
fn the_guest_sees_only_the_variables_that_are_named() {
    let scene = print_strings("environ");
    let mut command = scene.command("run --env A=b=c --env PASSED --env UNSET --env EMPTY= m.wat");
    let ran = Ran::of(
        command
            .env("PASSED", "on")
            .env("SECRET", "kept")
            .env_remove("UNSET"),
    );
    assert_eq!(ran.output(), "A=b=c\0PASSED=on\0EMPTY=\0");
}

#[test]
fn a_folder_goes_by_its_own_name_or_the_one_after_two_colons() {
    let scene = Scene::with_module(&wasi_command(
        "(if (call $fd_prestat_get (i32.const 3) (i32.const 16)) (then (call $proc_exit (i32.const 9))))
         (drop (call $fd_prestat_dir_name (i32.const 3) (i32.const 100) (i32.const 100)))
         (drop (call $print (i32.const 100) (i32.load (i32.const 20))))",
    ))
    .file("data/file", "");
    assert_eq!(scene.run("run --dir data m.wat").output(), "data");
    assert_eq!(scene.run("run --dir data::/mnt m.wat").output(), "/mnt");
    scene.run("run m.wat").ends(9, &[]);
    scene
        .run("run --dir missing m.wat")
        .ends(1, &["`missing`", "--dir"]);
    scene
        .run("run --dir data/file m.wat")
        .ends(1, &["Not a directory"]);
}

#[test]
fn the_exit_status_is_the_guests_own_and_comes_with_no_message() {
    for status in [0, 1, 42, 200, 255] {
        let exit = format!("(call $proc_exit (i32.const {status}))");
        for module in [
            wasi_command(&exit),
            wasi_module(&format!("(func $start {exit}) (start $start)")),
        ] {
            let ran = Scene::with_module(&module).run("run m.wat");
            assert_eq!((ran.status, &*ran.stderr), (Some(status), ""));
        }
    }
}

#[test]
fn a_failure_that_does_not_fit_a_byte_stays_a_failure() {
    for (given, status) in [(256, 1), (-256, 1), (i32::MIN, 1), (258, 2), (-1, 255)] {
        let scene = Scene::with_module(&wasi_command(&format!(
            "(call $proc_exit (i32.const {given}))"
        )));
        scene.run("run m.wat").ends(status, &[]);
    }
}

#[test]
fn a_guest_that_ignores_a_closed_pipe_ends_quietly_as_if_by_sigpipe() {
    let scene = Scene::with_module(&wasi_command(
        "(loop (drop (call $print (i32.const 0) (i32.const 2))) (br 0))",
    ));
    let (_, writer) = std::io::pipe().unwrap();
    let ran = Ran::of(scene.command("run m.wat").stdout(writer));
    assert_eq!((ran.status, &*ran.stderr), (Some(141), ""));
}

#[test]
fn a_read_only_folder_refuses_to_open_a_file_for_writing() {
    let scene = Scene::with_module(&wasi_module(
        r#"(data (i32.const 100) "file")
           (func (export "open") (param i64) (result i32)
               (call $path_open (i32.const 3) (i32.const 0) (i32.const 100) (i32.const 4) (i32.const 0)
                   (local.get 0) (i64.const 0) (i32.const 0) (i32.const 8)))"#,
    ))
    .file("data/file", "");
    for (flag, rights, errno) in [
        ("--dir-ro", 2, "0\n"),
        ("--dir-ro", 64, "76\n"),
        ("--dir", 64, "0\n"),
    ] {
        assert_eq!(
            scene
                .run(&format!("run {flag} data::/ --invoke open m.wat {rights}"))
                .output(),
            errno
        );
    }
    scene
        .run("run --dir data::/::ro m.wat")
        .ends(2, &["--dir-ro"]);
}

#[test]
fn an_imported_shared_memory_is_supplied_within_the_limits() {
    let imported = r#"(memory (export "memory") (import "env" "memory") 2 9 shared)"#;
    let scene = Scene::with_module(&hello().replace(r#"(memory (export "memory") 1)"#, imported));
    assert_eq!(scene.run("run m.wat").output(), "hello\n");
    scene
        .run("run --max-memory 64KiB m.wat")
        .ends(1, &["--max-memory allows"]);
}

#[test]
fn a_closed_pipe_is_an_errno_for_the_guest() {
    let scene = Scene::with_module(&wasi_command(
        "(local $errno i32)
         (loop $again (br_if $again (i32.eqz (local.tee $errno (call $print (i32.const 0) (i32.const 4096))))))
         (call $proc_exit (local.get $errno))",
    ));
    let mut child = scene
        .command("run m.wat")
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    drop(child.stdout.take());
    assert_eq!(child.wait().unwrap().code(), Some(64));
}

#[test]
fn a_non_blocking_read_of_an_idle_standard_input_says_again() {
    let scene = Scene::with_module(&wasi_command(
        "(drop (call $fd_fdstat_set_flags (i32.const 0) (i32.const 4)))
         (i64.store (i32.const 0) (i64.const 0x10_0000_0100))
         (call $proc_exit (call $fd_read (i32.const 0) (i32.const 0) (i32.const 1) (i32.const 8)))",
    ));
    let (reader, _writer) = std::io::pipe().unwrap();
    Ran::of(scene.command("run m.wat").stdin(reader)).ends(6, &[]);
}

#[test]
fn listen_hands_the_guest_a_socket() {
    let scene = Scene::with_module(&wasi_command(
        "(drop (call $sock_accept (i32.const 3) (i32.const 0) (i32.const 16)))
         (i64.store (i32.const 0) (i64.const 0x4_0000_0100))
         (drop (call $sock_recv (i32.load (i32.const 16)) (i32.const 0) (i32.const 1) (i32.const 2) (i32.const 8) (i32.const 12)))
         (call $proc_exit (call $sock_send (i32.load (i32.const 16)) (i32.const 0) (i32.const 1) (i32.const 0) (i32.const 8)))",
    ));
    let mut child = scene
        .command("run --listen 127.0.0.1:0 m.wat")
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let note = BufReader::new(child.stderr.take().unwrap())
        .lines()
        .next()
        .unwrap()
        .unwrap();
    let mut client = TcpStream::connect(note.rsplit(' ').next().unwrap()).unwrap();
    client.write_all(b"ping").unwrap();
    let mut reply = String::new();
    client.read_to_string(&mut reply).unwrap();
    assert_eq!((&*reply, child.wait().unwrap().code()), ("ping", Some(0)));
}

#[test]
fn a_preloaded_module_is_initialised_and_can_be_imported() {
    let library = r#"(module (global $base (mut i32) (i32.const 0))
        (func (export "_initialize") (global.set $base (i32.const 40)))
        (func (export "plus") (param i32) (result i32) (i32.add (global.get $base) (local.get 0))))"#;
    let main = r#"(module (import "lib" "plus" (func $plus (param i32) (result i32)))
        (func (export "answer") (result i32) (call $plus (i32.const 2))))"#;
    let scene = Scene::with_module(main).file("lib.wat", library);
    assert_eq!(
        scene
            .run("run --preload lib=lib.wat --invoke answer m.wat")
            .output(),
        "42\n"
    );
    scene
        .run("run --preload lib.wat m.wat")
        .ends(2, &["NAME=MODULE"]);
}

#[test]
fn the_older_module_name_works() {
    let older = hello().replace("wasi_snapshot_preview1", "wasi_unstable");
    let accept = r#""wasi_unstable" "sock_accept""#;
    Scene::with_module(&older)
        .run("run m.wat")
        .ends(1, &["sock_accept"]);
    let mixed = older.replace(accept, r#""wasi_snapshot_preview1" "sock_accept""#);
    assert_eq!(
        Scene::with_module(&mixed).run("run m.wat").output(),
        "hello\n"
    );
}

#[test]
fn timings_are_written_however_the_guest_ends() {
    for (body, status) in [
        ("", 0),
        ("(call $proc_exit (i32.const 3))", 3),
        ("unreachable", 134),
    ] {
        let scene = Scene::with_module(&wasi_command(body));
        scene
            .run("run --gate endtable=lazy --timings t.json m.wat")
            .ends(status, &[]);
        let timings = scene.json("t.json");
        let phases = ["decode_ns", "instantiate_ns", "execute_ns", "deferred_ns"];
        let [decode, instantiate, execute, deferred] =
            phases.map(|key| timings[key].as_u64().unwrap());
        assert!(
            decode > 0 && instantiate > 0 && execute > deferred,
            "{timings}"
        );
    }
    let ran = Scene::with_module(&hello()).run("run --timings missing/t.json m.wat");
    ran.ends(1, &["no folder `missing`"]);
    assert_eq!(ran.stdout, "");
}

#[test]
fn counts_grow_exactly_with_the_work() {
    let scene = Scene::with_module(
        r#"(module (func $leaf) (func (export "spin") (param i32)
            (loop $again (call $leaf) (br_if $again (local.tee 0 (i32.sub (local.get 0) (i32.const 1)))))))"#,
    );
    let [few, many] = [10, 110].map(|turns| {
        scene
            .run(&format!("run --counts c.json --invoke spin m.wat {turns}"))
            .output();
        scene.json("c.json")
    });
    let gain = |key: &str| many[key].as_u64().unwrap() - few[key].as_u64().unwrap();
    assert_eq!(gain("calls"), 100);
    assert!(
        gain("block_entries") >= 100 && gain("block_entries") % 100 == 0,
        "{few} {many}"
    );
    assert!(
        gain("instructions") >= 600 && gain("instructions") % 100 == 0,
        "{few} {many}"
    );
}

#[test]
fn a_trace_has_a_line_for_each_call_between_a_start_and_an_end() {
    let scene = Scene::with_module(&hello());
    scene.run("run --trace-host t.jsonl m.wat").output();
    let expected = r#"{"module":"m.wat"}
{"call":"fd_write","args":{"ciovs":0,"ciovs_len":1,"data":"hello\n","fd":1,"out":8},"errno":0}
{"status":0}
"#;
    let lines = |text: &str| {
        text.lines()
            .map(|line| line.parse().unwrap())
            .collect::<Vec<serde_json::Value>>()
    };
    assert_eq!(
        lines(&std::fs::read_to_string(scene.path("t.jsonl")).unwrap()),
        lines(expected)
    );
}
