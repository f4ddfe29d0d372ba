use crate::scene::{Ran, Scene, wasi_command};

const SPINS: [&str; 2] = [
    r#"(module (func $spin (export "_start") (loop (br 0))))"#,
    "(module (func $spin (loop (br 0))) (start $spin))",
];

#[test]
fn fuel_stops_a_loop_even_in_the_start_function() {
    for module in SPINS {
        Scene::with_module(module)
            .run("run --fuel 10000 m.wat")
            .ends(134, &["--fuel 10000", "spin"]);
    }
    Scene::with_module(&wasi_command(""))
        .run("run --fuel 10_000 m.wat")
        .ends(0, &[]);
}

#[test]
fn a_timeout_stops_a_loop_even_in_the_start_function() {
    for module in SPINS {
        Scene::with_module(module)
            .run("run --timeout 50ms m.wat")
            .ends(134, &["--timeout 50ms"]);
    }
}

#[test]
fn a_timeout_stops_a_blocked_read_write_or_sleep() {
    let buffer = "(i64.store (i32.const 0) (i64.const 0x1000_0000_0100))";
    let stuck = |call, fd| {
        format!(
            "{buffer} (loop (drop (call ${call} (i32.const {fd}) (i32.const 0) (i32.const 1) (i32.const 8))) (br 0))"
        )
    };
    let sleep = "(i64.store (i32.const 24) (i64.const -1))
                 (drop (call $poll_oneoff (i32.const 0) (i32.const 100) (i32.const 1) (i32.const 200)))";
    let (reader, writer) = std::io::pipe().unwrap();
    for body in [&stuck("fd_read", 0), sleep] {
        let scene = Scene::with_module(&wasi_command(body));
        let ran = Ran::of(
            scene
                .command("run --timeout 0.05 --timings t.json m.wat")
                .stdin(reader.try_clone().unwrap()),
        );
        ran.ends(134, &["--timeout 50ms", "backtrace"]);
        assert!(scene.json("t.json")["execute_ns"].is_u64());
    }
    // The guest fills standard error, so even the message cannot be written.
    let scene = Scene::with_module(&wasi_command(&stuck("fd_write", 2)));
    Ran::of(scene.command("run --timeout 200ms m.wat").stderr(writer)).ends(134, &[]);
}

#[test]
fn a_guest_that_finishes_does_not_wait_for_its_timeout() {
    Scene::with_module(&wasi_command(""))
        .run("run --timeout 1000h m.wat")
        .ends(0, &[]);
}

#[test]
fn each_repetition_has_the_whole_timeout() {
    let sleep = "(i64.store (i32.const 24) (i64.const 50_000_000))
                 (drop (call $poll_oneoff (i32.const 0) (i32.const 100) (i32.const 1) (i32.const 200)))";
    Scene::with_module(&wasi_command(sleep))
        .run("run --timeout 1s --repeat 22 m.wat")
        .ends(0, &[]);
}

#[test]
fn growth_past_max_memory_fails_and_the_guest_goes_on() {
    let scene = Scene::with_module(
        r#"(module (memory 1) (func (export "grow") (param i32) (result i32) (memory.grow (local.get 0))))"#,
    );
    assert_eq!(
        scene
            .run("run --max-memory 1MiB --invoke grow m.wat 15")
            .output(),
        "1\n"
    );
    assert_eq!(
        scene
            .run("run --max-memory 1MiB --invoke grow m.wat 16")
            .output(),
        "-1\n"
    );
}

#[test]
fn max_memory_covers_initial_sizes_the_start_function_tables_and_the_sum_of_memories() {
    let start = "(memory 1) (start 0) (func (if (i32.lt_s (memory.grow (i32.const 16)) (i32.const 0)) (then unreachable)))";
    for (fields, status) in [
        ("(memory 17)", 1),
        ("(memory 9) (memory 9)", 1),
        ("(table 1000000 funcref)", 1),
        (start, 134),
    ] {
        let scene = Scene::with_module(&format!("(module {fields})"));
        scene
            .run("run --gate multi-memory=on --max-memory 1MiB m.wat")
            .ends(status, &["--max-memory allows 1048576"]);
    }
}

#[test]
fn a_gc_heap_that_shrinks_and_grows_again_is_charged_once() {
    Scene::with_module(
        r#"(module (type $bytes (array i8))
            (func (export "_start") (local $round i32) (local $small i32)
                (loop $rounds
                    (drop (array.new_default $bytes (i32.const 4_000_000)))
                    (local.set $small (i32.const 3000))
                    (loop $garbage
                        (drop (array.new_default $bytes (i32.const 1000)))
                        (br_if $garbage (local.tee $small (i32.sub (local.get $small) (i32.const 1)))))
                    (local.set $round (i32.add (local.get $round) (i32.const 1)))
                    (br_if $rounds (i32.lt_u (local.get $round) (i32.const 10))))))"#,
    )
    .run("run --max-memory 16MiB m.wat")
    .ends(0, &[]);
}

#[test]
fn a_limit_that_cannot_be_read_is_a_usage_error_with_an_example() {
    Scene::new()
        .run("run --timeout soon m.wat")
        .ends(2, &["2s"]);
    Scene::new()
        .run("run --max-memory lots m.wat")
        .ends(2, &["64MiB"]);
    Scene::new()
        .run("run --fuel plenty m.wat")
        .ends(2, &["1_000_000"]);
}
