use std::collections::BTreeMap;
use std::time::Duration;

use breakeven::{Engine, ExternType, Module};
use breakeven_wasi::{
    BadPointer, Deterministic, FUNCTIONS, HostMonotonicClock, HostWallClock, I32Exit,
    MemoryOutputPipe, WasiCtx,
};

use crate::guest::{DIR, Guest, MEMORY_SIZE, OUT, call, ok};
use crate::poll::{HOUR, clock, poll};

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

struct Stopped(u64);

impl HostWallClock for Stopped {
    fn resolution(&self) -> Duration {
        Duration::from_secs(1)
    }

    fn now(&self) -> Duration {
        Duration::from_secs(self.0)
    }
}

impl HostMonotonicClock for Stopped {
    fn resolution(&self) -> u64 {
        7
    }

    fn now(&self) -> u64 {
        self.0
    }
}

#[test]
fn clocks_can_be_replaced_and_one_that_stands_still_holds_up_no_sleep() {
    let mut guest = Guest::new(
        WasiCtx::builder()
            .wall_clock(Stopped(5))
            .monotonic_clock(Stopped(HOUR)),
    );
    let second = 1_000_000_000;
    for (id, expected) in (0..).zip([[5 * second, second], [HOUR, 7], [HOUR, 7], [HOUR, 7]]) {
        ok!(guest, clock_time_get(id, 0, OUT));
        ok!(guest, clock_res_get(id, OUT + 8));
        assert_eq!([guest.u64_at(OUT), guest.u64_at(OUT + 8)], expected);
    }
    let sleeps = [clock(1, HOUR + 1000, true), clock(2, 2 * HOUR, true)];
    assert_eq!(poll(&mut guest, &sleeps), [[1, 0, 0]]);
}

#[test]
fn randomness_can_be_replaced() {
    let mut guest = Guest::new(WasiCtx::builder().secure_random(Deterministic::new(vec![1, 2, 3])));
    ok!(guest, random_get(OUT, 4));
    ok!(guest, random_get(OUT + 4, 3));
    assert_eq!(guest.bytes(OUT, 8), [1, 2, 3, 1, 2, 3, 1, 0]);
}

#[test]
fn a_second_write_to_a_closed_pipe_ends_the_guest_only_on_request() {
    for exits in [false, true] {
        let (_, writer) = std::io::pipe().unwrap();
        let mut guest = Guest::new(WasiCtx::builder().stdout(writer).exit_on_broken_pipe(exits));
        // A child that another test is starting may hold the other end for a moment.
        while guest.write(1, "x") != "pipe" {}
        let args = [1, guest.iovecs(&[(0, 1)]), 1, OUT].map(Into::into);
        match guest.try_call("fd_write", &args) {
            Ok(errno) => assert_eq!((exits, &*errno), (false, "pipe")),
            Err(error) => assert_eq!((exits, error.downcast_ref()), (true, Some(&I32Exit(141)))),
        }
    }
}
