//! What only async calls do. The other tests run in this form too.

use std::io::{self, Write};
use std::sync::LazyLock;
use std::time::Duration;

use breakeven::{Config, Engine, Linker, Module, Result, Store, TypedFunc};
use breakeven_wasi::{WasiCtx, WasiCtxBuilder, p0, p1};
use tokio::runtime::{Builder, Runtime};
use tokio::time::timeout;

pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_multi_thread()
        .worker_threads(2)
        .enable_all()
        .build()
        .unwrap()
});

const GUEST: &str = r#"(module
    (import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
    (import "wasi_unstable" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "poll_oneoff" (func $poll (param i32 i32 i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "sched_yield" (func $yield (result i32)))
    (memory (export "memory") 1)
    (data (i32.const 0) "\08\00\00\00\01\00\00\00")
    ;; Reads a byte, writes it plus `more`, and returns what it read.
    (func (export "relay") (param $more i64) (result i32) (local $byte i32)
        (drop (call $read (i32.const 0) (i32.const 0) (i32.const 1) (i32.const 16)))
        (local.set $byte (i32.load8_u (i32.const 8)))
        (i32.store8 (i32.const 8) (i32.add (local.get $byte) (i32.wrap_i64 (local.get $more))))
        (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 16)))
        (local.get $byte))
    (func (export "sleep") (param i64) (result i32)
        (i64.store (i32.const 88) (local.get 0))
        (call $poll (i32.const 64) (i32.const 128) (i32.const 1) (i32.const 16)))
    (func (export "spin") (param i64) (result i32) (loop (drop (call $yield)) (br 0)) (unreachable)))"#;

struct Host(Linker<WasiCtx>, Module);

struct Export(Store<WasiCtx>, TypedFunc<u64, u32>);

impl Host {
    fn new(config: &Config) -> Self {
        let engine = Engine::new(config).unwrap();
        let mut linker = Linker::new(&engine);
        p0::add_to_linker_async(&mut linker, |wasi| wasi).unwrap();
        p1::add_to_linker_async(&mut linker, |wasi| wasi).unwrap();
        Self(linker, Module::new(&engine, GUEST).unwrap())
    }

    fn export(&self, name: &str, wasi: &mut WasiCtxBuilder) -> Export {
        let mut store = Store::new(self.0.engine(), wasi.build_p1());
        let instance = self.0.instantiate(&mut store, &self.1).unwrap();
        let func = instance.get_typed_func(&mut store, name).unwrap();
        Export(store, func)
    }
}

impl Export {
    async fn call(&mut self, arg: u64) -> Result<u32> {
        self.1.call_async(&mut self.0, arg).await
    }
}

fn one_thread() -> Runtime {
    Builder::new_current_thread().enable_all().build().unwrap()
}

#[test]
fn a_chain_of_guests_that_wait_for_each_other_needs_no_thread_each() {
    let host = Host::new(&Config::new());
    for runtime in [&one_thread(), &*RUNTIME] {
        let (mut input, mut first) = io::pipe().unwrap();
        let mut guests = Vec::new();
        for _ in 0..100 {
            let (next, output) = io::pipe().unwrap();
            guests.push(host.export("relay", WasiCtx::builder().stdin(input).stdout(output)));
            input = next;
        }
        // The last starts first, so each waits for one that has yet to run.
        let spawn = |mut guest: Export| runtime.spawn(async move { guest.call(1).await.unwrap() });
        let tasks: Vec<_> = guests.into_iter().rev().map(spawn).collect();
        first.write_all(&[0]).unwrap();
        let read = tasks
            .into_iter()
            .map(|task| runtime.block_on(task).unwrap());
        assert!(read.eq((0..100).rev()));
    }
}

#[test]
fn dropping_a_call_ends_its_wait_and_the_store_goes_on() {
    let (host, soon) = (Host::new(&Config::new()), Duration::from_millis(5));
    one_thread().block_on(async {
        for name in ["sleep", "spin"] {
            let mut guest = host.export(name, &mut WasiCtx::builder());
            assert!(timeout(soon, guest.call(u64::MAX)).await.is_err());
        }
        let (input, mut typing) = io::pipe().unwrap();
        let mut guest = host.export("relay", WasiCtx::builder().stdin(input));
        assert!(timeout(soon, guest.call(0)).await.is_err());
        typing.write_all(&[7]).unwrap();
        assert_eq!(guest.call(0).await.unwrap(), 7);
    });
}

#[test]
fn a_deadline_that_yields_does_not_end_a_sleep() {
    let host = Host::new(Config::new().epoch_interruption(true));
    let mut guest = host.export("sleep", &mut WasiCtx::builder());
    guest.0.epoch_deadline_async_yield_and_update(1);
    let (engine, start) = (host.0.engine().clone(), std::time::Instant::now());
    let runtime = one_thread();
    runtime.spawn(async move {
        loop {
            tokio::time::sleep(Duration::from_millis(1)).await;
            engine.increment_epoch();
        }
    });
    assert_eq!(runtime.block_on(guest.call(30_000_000)).unwrap(), 0);
    assert!(start.elapsed() >= Duration::from_millis(30));
}

#[test]
fn a_synchronous_call_that_would_wait_fails_rather_than_block() {
    let Export(mut store, sleep) =
        Host::new(&Config::new()).export("sleep", &mut WasiCtx::builder());
    assert_eq!(sleep.call(&mut store, 0).unwrap(), 0);
    let error = sleep.call(&mut store, u64::MAX).unwrap_err();
    assert!(format!("{error:#}").contains("async"), "{error:#}");
}
