use std::collections::BTreeMap;

use breakeven::{Config, Engine, ExternType, Linker, Module, Store};
use breakeven_wasi::{BadPointer, FUNCTIONS, I32Exit, MemoryOutputPipe, WasiCtx};

use crate::guest::{DIR, Guest, MEMORY_SIZE, OUT, call, ok};

/// The Bytecode Alliance's adapter exports every function of the witx, with its core type.
#[test]
fn the_table_of_signatures_agrees_with_the_reference_adapter() {
    let bytes = wasi_preview1_component_adapter_provider::WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER;
    let adapter = Module::new(&Engine::default(), bytes).unwrap();
    let is_wasi = |name: &str| {
        !name.starts_with("cabi_") && !name.starts_with("adapter_") && name != "reset_adapter_state"
    };
    let theirs = adapter.exports().filter_map(|export| match export.ty() {
        ExternType::Func(ty) if is_wasi(export.name()) => Some((
            export.name(),
            (
                ty.params().map(|ty| ty.is_i64()).collect(),
                ty.results().len() == 1,
            ),
        )),
        _ => None,
    });
    let ours = FUNCTIONS.iter().map(|f| {
        (
            f.name,
            (f.params.iter().map(|p| p.wide).collect(), f.returns_errno),
        )
    });
    assert_eq!(ours.collect::<BTreeMap<_, (Vec<_>, _)>>(), theirs.collect());
}

#[test]
fn by_default_the_guest_gets_nothing() {
    let mut guest = Guest::new(&mut WasiCtx::builder());
    ok!(guest, args_sizes_get(OUT, OUT + 4));
    ok!(guest, environ_sizes_get(OUT + 8, OUT + 12));
    assert_eq!(guest.bytes(OUT, 16), [0; 16]);
    assert_eq!(guest.read(0).unwrap(), "");
    assert_eq!(call!(guest, fd_fdstat_get(DIR, OUT)), "badf");
}

#[test]
fn the_last_value_of_a_variable_wins() {
    let mut guest = Guest::new(
        WasiCtx::builder()
            .env("A", "1")
            .env("AB", "é")
            .env("A", "2=3"),
    );
    ok!(guest, environ_get(OUT, 100));
    assert_eq!((guest.u32_at(OUT), guest.u32_at(OUT + 4)), (100, 106));
    assert_eq!(guest.bytes(100, 12), "AB=é\0A=2=3\0".as_bytes());
}

#[test]
fn streams_can_be_supplied_and_captured_up_to_a_capacity() {
    let stdout = MemoryOutputPipe::new(5);
    let mut guest = Guest::new(
        WasiCtx::builder()
            .stdin(&b"typed"[..])
            .stdout(stdout.clone()),
    );
    assert_eq!(guest.read(0).unwrap(), "typed");
    let text = guest.put(b"abcdef");
    ok!(
        guest,
        fd_write(
            1,
            guest.iovecs(&[(text + 3, 3), (text, 0), (text, 3)]),
            3,
            OUT
        )
    );
    assert_eq!(guest.u32_at(OUT), 5);
    assert_eq!(guest.write(1, "more"), "nospc");
    assert_eq!(stdout.contents(), b"defab");
    assert_eq!(guest.write(0, "x"), "badf");
}

#[test]
fn exit_and_fatal_signals_end_the_call_with_a_status() {
    let mut guest = Guest::new(&mut WasiCtx::builder());
    for (function, arg, status) in [
        ("proc_exit", 0, 0),
        ("proc_exit", 200, 200),
        ("proc_raise", 6, 134),
    ] {
        let error = guest.try_call(function, &[arg.into()]).unwrap_err();
        assert_eq!(error.downcast_ref(), Some(&I32Exit(status)));
    }
    ok!(guest, proc_raise(0));
    assert_eq!(call!(guest, proc_raise(31)), "inval");
}

#[test]
fn a_pointer_outside_memory_is_a_trap_and_nothing_is_written() {
    let stdout = MemoryOutputPipe::new(100);
    let mut guest = Guest::new(WasiCtx::builder().arg("program").stdout(stdout.clone()));
    let top = u64::from(u32::MAX);
    let straddling = guest.iovecs(&[(0, 4), (MEMORY_SIZE - 1, 2)]);
    let wrapping = guest.iovecs(&[(top, 2)]);
    let calls: [(&str, &[u64]); 8] = [
        ("fd_write", &[1, straddling, 2, OUT]),
        ("fd_write", &[1, wrapping, 1, OUT]),
        ("fd_write", &[1, 0, top, OUT]),
        ("fd_read", &[0, MEMORY_SIZE - 4, 1, OUT]),
        ("args_get", &[OUT, top - 2]),
        ("clock_time_get", &[0, 0, MEMORY_SIZE - 7]),
        ("random_get", &[1, MEMORY_SIZE]),
        ("poll_oneoff", &[0, 0, top, OUT]),
    ];
    for (function, args) in calls {
        let error = guest
            .try_call(
                function,
                &args.iter().map(|&arg| arg.into()).collect::<Vec<_>>(),
            )
            .unwrap_err();
        assert!(error.is::<BadPointer>(), "{function}: {error:?}");
    }
    assert_eq!(stdout.contents(), b"");
    ok!(guest, clock_time_get(0, 0, MEMORY_SIZE - 8));
}

#[test]
fn no_arguments_make_any_function_panic() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("file"), "text").unwrap();
    let mut guest = Guest::in_folder(folder.path());
    let edges = [
        0,
        0,
        1,
        2,
        3,
        3,
        4,
        4,
        5,
        64,
        MEMORY_SIZE - 1,
        MEMORY_SIZE,
        1 << 31,
        u32::MAX.into(),
        1 << 63,
        !0,
    ];
    let mut seed = 1_u64;
    let mut answered = 0;
    // Left out: waiting, which could be for ever, and claiming disk space.
    for function in FUNCTIONS
        .iter()
        .filter(|f| !["poll_oneoff", "fd_allocate"].contains(&f.name))
    {
        for _ in 0..100 {
            let args = function.params.iter().map(|_| {
                seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
                edges[(seed >> 60) as usize].into()
            });
            match guest.try_call(function.name, &args.collect::<Vec<_>>()) {
                Ok(_) => answered += 1,
                Err(error) => assert!(
                    error.is::<BadPointer>() || error.is::<I32Exit>(),
                    "{error:?}"
                ),
            }
        }
        if [
            "fd_advise",
            "fd_close",
            "fd_renumber",
            "fd_fdstat_set_rights",
        ]
        .contains(&function.name)
        {
            guest = Guest::in_folder(folder.path());
            guest.open("file", 0, crate::guest::READ | crate::guest::WRITE, 0);
        }
    }
    assert!(answered > 3000, "{answered}");
}

fn error_from_random_get(memory: &str) -> String {
    let engine = Engine::new(Config::new().gate("threads", "on").unwrap()).unwrap();
    let text = format!(
        r#"(module (import "wasi_snapshot_preview1" "random_get" (func $get (param i32 i32) (result i32))) {memory}
            (func $start (drop (call $get (i32.const 0) (i32.const 8)))) (start $start))"#
    );
    let module = Module::new(&engine, text).unwrap();
    let mut linker = Linker::new(&engine);
    breakeven_wasi::add_imports_to_linker(&mut linker, &module, |wasi| wasi).unwrap();
    format!(
        "{:#}",
        linker
            .instantiate(Store::new(&engine, WasiCtx::default()), &module)
            .unwrap_err()
    )
}

#[test]
fn a_memory_that_is_shared_or_not_exported_is_refused_by_name() {
    assert!(error_from_random_get("(memory 1)").contains("export its memory"));
    assert!(
        error_from_random_get(r#"(memory (export "memory") 1 1 shared)"#).contains("shared memory")
    );
}
