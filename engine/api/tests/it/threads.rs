//! Shared memories, atomics and shared modules on real threads.

use std::thread;
use std::time::Duration;

use breakeven::*;

use crate::guest::*;

/// Runs `work` on `count` threads, each with its own instance of one module and the same memory.
fn on_threads(
    engine: &Engine,
    module: &str,
    count: i32,
    work: impl Fn(&mut Guest, i32) + Sync,
) -> Guest {
    let memory = SharedMemory::new(engine, MemoryType::shared(1, 100)).unwrap();
    let module = format!(r#"(import "shared" "memory" (memory 1 100 shared)) {module}"#);
    let module = Module::new(engine, module).unwrap();
    let guest = || {
        let mut guest = Guest::new(engine);
        guest
            .linker
            .define(&guest.store, "shared", "memory", memory.clone())
            .unwrap();
        guest.instantiate(&module).unwrap();
        guest
    };
    thread::scope(|scope| {
        for id in 0..count {
            let (work, mut guest) = (&work, guest());
            scope.spawn(move || work(&mut guest, id));
        }
    });
    guest()
}

#[test]
fn atomics_lose_no_update_and_a_futex_excludes() {
    let module = r#"
        (func $lock
          (block $held (loop
            (br_if $held (i32.eqz (i32.atomic.rmw.cmpxchg (i32.const 0) (i32.const 0) (i32.const 1))))
            (drop (memory.atomic.wait32 (i32.const 0) (i32.const 1) (i64.const -1)))
            (br 0))))
        (func $unlock
          (i32.atomic.store (i32.const 0) (i32.const 0))
          (drop (memory.atomic.notify (i32.const 0) (i32.const 1))))
        (func (export "work") (param $n i32)
          (loop
            (drop (i64.atomic.rmw.add (i32.const 8) (i64.const 0x100000001)))
            (drop (i32.atomic.rmw16.sub_u (i32.const 16) (i32.const 1)))
            (call $lock)
            (i32.store (i32.const 4) (i32.add (i32.load (i32.const 4)) (i32.const 1)))
            (call $unlock)
            (br_if 0 (local.tee $n (i32.sub (local.get $n) (i32.const 1))))))
        (func (export "totals") (result i32 i64 i32)
          (i32.load (i32.const 4)) (i64.load (i32.const 8)) (i32.load (i32.const 16)))"#;
    each_mix(|guest| {
        let work = |guest: &mut Guest, _| guest.call::<_, ()>("work", 1500);
        let totals: (i32, i64, i32) =
            on_threads(guest.store.engine(), module, 4, work).call("totals", ());
        assert_eq!(totals, (6000, 6000 * 0x1_0000_0001, 65536 - 6000));
    });
}

#[test]
fn a_running_thread_sees_what_another_grew() {
    let module = r#"
        (func (export "0") (result i32)
          (drop (memory.grow (i32.const 9)))
          (i32.store (i32.const 600000) (i32.const 42))
          (i32.atomic.store (i32.const 0) (i32.const 1))
          (i32.const 42))
        (func (export "1") (result i32)
          (loop (br_if 0 (i32.eqz (i32.atomic.load (i32.const 0)))))
          (if (i32.ne (memory.size) (i32.const 10)) (then (unreachable)))
          (i32.load (i32.const 600000)))
        (func (export "2") (result i32)
          (loop (br_if 0 (i32.eqz (i32.atomic.load (i32.const 0)))))
          (i32.load (i32.const 600000)))"#;
    each_mix(|guest| {
        // The grower starts last, so that the others have already looked at the old size.
        on_threads(guest.store.engine(), module, 3, |guest, id| {
            thread::sleep(Duration::from_millis(if id == 0 { 3 } else { 0 }));
            assert_eq!(guest.int(&id.to_string(), ()), 42);
        });
    });
}

#[test]
fn the_host_waits_and_notifies_as_a_guest_does() {
    let memory = SharedMemory::new(&engine(), MemoryType::shared(1, 2)).unwrap();
    let brief = Some(Duration::from_millis(1));
    assert_eq!(memory.atomic_wait32(0, 1, None), Ok(WaitResult::Mismatch));
    assert_eq!(memory.atomic_wait64(8, 0, brief), Ok(WaitResult::TimedOut));
    assert_eq!(memory.atomic_wait32(2, 0, brief), Err(Trap::HeapMisaligned));
    assert_eq!(
        memory.atomic_notify(1 << 16, 1),
        Err(Trap::MemoryOutOfBounds)
    );
    thread::scope(|scope| {
        let waiter = scope.spawn(|| memory.atomic_wait32(4, 0, None));
        while memory.atomic_notify(4, 1) == Ok(0) {
            thread::yield_now();
        }
        assert_eq!(waiter.join().unwrap(), Ok(WaitResult::Ok));
    });
    assert_eq!((memory.grow(1).unwrap(), memory.data().len()), (1, 2 << 16));
    assert_error(memory.grow(1), "cannot grow");
}

#[test]
fn a_thousand_instances_live_at_once_over_threads() {
    let engine = Engine::default();
    let module = r#"(memory 1) (func (export "swap") (param i32) (result i32)
        (i32.load (i32.const 0)) (i32.store (i32.const 0) (local.get 0)))"#;
    let module = Module::new(&engine, module).unwrap();
    let start = |id: i32| {
        let mut guest = Guest::new(&engine);
        guest.instantiate(&module).unwrap().int("swap", id);
        guest
    };
    let guests: Vec<Guest> = thread::scope(|scope| {
        let batch =
            |first| scope.spawn(move || (first..first + 250).map(start).collect::<Vec<_>>());
        [0, 250, 500, 750]
            .map(batch)
            .into_iter()
            .flat_map(|t| t.join().unwrap())
            .collect()
    });
    for (id, mut guest) in (0..).zip(guests) {
        assert_eq!(guest.int("swap", 0), id);
    }
}
