//! Calls that are suspended: by an async host function, by fuel, and by a deadline.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::thread;

use breakeven::*;

use crate::guest::*;
use crate::stacks::{DOWN, float_mode};

pub fn poll<F: Future + ?Sized>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

/// Polls a future to its end, and counts the times that it was pending.
pub fn drive<F: Future>(future: F) -> (F::Output, usize) {
    let mut future = pin!(future);
    (0..)
        .find_map(|pauses| match poll(future.as_mut()) {
            Poll::Ready(output) => Some((output, pauses)),
            Poll::Pending => None,
        })
        .unwrap()
}

/// Is pending once.
pub async fn pause() {
    let mut polls = [Poll::Pending, Poll::Ready(())].into_iter();
    std::future::poll_fn(|_| polls.next().unwrap()).await;
}

fn export(caller: &Caller<'_, ()>, name: &str) -> Func {
    caller.get_export(name).unwrap().into_func().unwrap()
}

/// `$pause` gives its argument back after a suspension, and collects on both sides of it. `$nest` makes
/// an async call of the export `inner`.
const IMPORTS: &str = r#"(import "host" "pause" (func $pause (param i32) (result i32)))
    (import "host" "nest" (func $nest (param i32) (result i32)))"#;

impl Guest {
    fn load_with_host(&mut self, text: &str) -> &mut Self {
        let linker = self.linker.allow_shadowing(true);
        linker
            .func_wrap_async("host", "pause", |mut caller, value: i32| {
                Box::new(async move {
                    caller.gc(None)?;
                    pause().await;
                    caller.gc(None).map(|()| value)
                })
            })
            .unwrap()
            .func_wrap_async("host", "nest", |mut caller, (value,): (i32,)| {
                Box::new(async move {
                    let inner = export(&caller, "inner").typed::<i32, i32>(&caller)?;
                    inner.call_async(&mut caller, value).await
                })
            })
            .unwrap();
        self.load(format!("{IMPORTS} {text}"))
    }

    fn start(
        &mut self,
        name: &str,
        arg: i32,
    ) -> impl Future<Output = Result<i32>> + Send + use<'_> {
        let func = self.instance().get_typed_func(&self.store, name).unwrap();
        async move { func.call_async(&mut self.store, arg).await }
    }

    /// The result of an async call, and how often it was suspended.
    #[track_caller]
    fn finish(&mut self, name: &str, arg: i32) -> (i32, usize) {
        let (result, pauses) = drive(self.start(name, arg));
        (result.unwrap(), pauses)
    }
}

/// `sum(n)` adds up `n` down to 1 with a pause at each, in values of every kind that live across it.
const SUM: &str = r#"(type $box (struct (field i32)))
    (func (export "sum") (param $n i32) (result i32) (local $box (ref null $box)) (local $f f64) (local $v v128)
      (local.set $box (struct.new $box (i32.const 0)))
      (loop
        (local.set $box (struct.new $box (i32.add
          (struct.get $box 0 (block (result (ref null $box)) (local.get $box) (drop (call $pause (i32.const 0)))))
          (local.get $n))))
        (local.set $f (f64.add (local.get $f) (f64.const 1)))
        (local.set $v (i32x4.sub (local.get $v) (v128.const i32x4 1 1 1 1)))
        (br_if 0 (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
      (i32.add (struct.get $box 0 (local.get $box))
        (i32.add (i32.trunc_f64_s (local.get $f)) (i32x4.extract_lane 3 (local.get $v)))))"#;

#[test]
fn values_outlive_suspensions_collections_and_tiering() {
    each_mix(|guest| assert_eq!(guest.load_with_host(SUM).finish("sum", 300), (45_150, 300)));
}

#[test]
fn each_resumption_may_be_on_a_new_thread_in_any_float_mode() {
    each_mix(|guest| {
        guest.load_with_host(&format!(
            r#"{SUM} (memory 1)
            (func (export "inner") (param i32) (result i32) (i32.load (call $pause (local.get 0))))
            (func (export "load") (param i32) (result i32) (call $nest (call $pause (local.get 0))))
            (func (export "double") (param i32) (result i32) (local $x f32)
              (local.set $x (f32.reinterpret_i32 (call $pause (local.get 0))))
              (i32.reinterpret_f32 (f32.add (local.get $x) (local.get $x))))"#
        ));
        let mut hop = |name, arg| {
            let mut call = pin!(guest.start(name, arg));
            loop {
                let step = || {
                    let default = float_mode::replace(float_mode::UNUSUAL[0]);
                    let step = poll(call.as_mut());
                    assert_eq!(float_mode::replace(default), float_mode::UNUSUAL[0]);
                    step
                };
                if let Poll::Ready(result) = thread::scope(|s| s.spawn(step).join().unwrap()) {
                    return result;
                }
            }
        };
        assert_eq!(hop("sum", 20).unwrap(), 210);
        assert_eq!(hop("double", 1).unwrap(), 2);
        assert_eq!(trap_of(hop("load", 1 << 16)), Trap::MemoryOutOfBounds);
    });
}

#[test]
fn exceptions_and_backtraces_cross_suspensions_and_fibers() {
    each_mix(|guest| {
        guest.load_with_host(
            r#"(tag $t (param i32)) (type $box (struct (field i32)))
            (func $inner (export "inner") (param i32) (result i32)
              (if (call $pause (local.get 0)) (then (throw $t (local.get 0)))) (unreachable))
            (func $outer (export "outer") (param i32) (result i32) (local $box (ref null $box))
              (local.set $box (struct.new $box (i32.const 100)))
              (block (result i32) (try_table (result i32) (catch $t 0) (call $nest (call $pause (local.get 0)))))
              (i32.add (struct.get $box 0 (local.get $box))))"#,
        );
        assert_eq!(guest.finish("outer", 7), (107, 2));
        let error = error_of(drive(guest.start("outer", 0)).0);
        let frames = error.downcast_ref::<WasmBacktrace>().unwrap().frames();
        let names: Vec<_> = frames.iter().map(|f| f.func_name().unwrap()).collect();
        assert_eq!(names, ["inner", "outer"]);
        assert!(error_of(drive(guest.start("inner", 1)).0).is::<ThrownException>());
    });
}

#[test]
fn dropping_a_suspended_call_frees_all_of_it_and_runs_no_more_of_the_guest() {
    each_mix(|guest| {
        let token = Arc::new(());
        let held = Arc::downgrade(&token);
        let hold = Func::wrap_async(&mut guest.store, move |mut caller, (): ()| {
            let token = held.upgrade().unwrap();
            Box::new(async move {
                ExternRef::new(&mut caller, token.clone())?;
                std::future::pending::<()>().await;
                drop(token);
                Ok(())
            })
        });
        guest
            .linker
            .define(&guest.store, "host", "hold", hold)
            .unwrap();
        guest.load_with_host(
            r#"(import "host" "hold" (func $hold)) (global $went_on (mut i32) (i32.const 0))
            (func (export "inner") (param i32) (result i32)
              (block (try_table (catch_all 0) (call $hold))) (global.set $went_on (i32.const 1)) (i32.const 0))
            (func (export "outer") (param i32) (result i32)
              (call $nest (i32.const 0)) (global.set $went_on (i32.const 1)))
            (func (export "went_on") (result i32) (global.get $went_on))"#,
        );
        let mut call = Box::pin(guest.start("outer", 0));
        assert!(poll(call.as_mut()).is_pending());
        assert_eq!(Arc::strong_count(&token), 3);
        thread::scope(|scope| drop(scope.spawn(|| drop(call))));
        guest.store.gc(None).unwrap();
        assert_eq!(
            (Arc::strong_count(&token), guest.int("went_on", ())),
            (1, 0)
        );
    });
}

#[test]
fn a_leaked_call_keeps_its_references_and_leaves_the_store_usable() {
    each_mix(|guest| {
        guest.load_with_host(&format!(
            r#"{SUM} (func (export "keep") (param externref) (result externref)
              (drop (call $pause (i32.const 0))) (local.get 0))"#
        ));
        let token = Arc::new(());
        let keep = guest.instance().require_func(&guest.store, "keep").unwrap();
        for _ in 0..3 {
            let mut scope = RootScope::new(&mut guest.store);
            let args = [ExternRef::new(&mut scope, token.clone()).unwrap().into()];
            let mut results = [Val::I32(0)];
            let mut call = Box::pin(keep.call_async(&mut scope, &args, &mut results));
            assert!(poll(call.as_mut()).is_pending());
            std::mem::forget(call);
        }
        assert_eq!(guest.finish("sum", 10), (55, 10));
        assert_eq!(Arc::strong_count(&token), 4);
    });
}

#[test]
fn recursion_traps_on_a_fiber_and_through_fibers() {
    each_mix_with(
        |config| _ = config.max_wasm_stack(256 << 10),
        |guest| {
            guest.load_with_host(&format!(
                r#"{DOWN} (func (export "inner") (param i32) (result i32) (call $nest (local.get 0)))"#
            ));
            for name in ["down", "inner"] {
                assert_eq!(trap_of(drive(guest.start(name, -1)).0), Trap::StackOverflow);
            }
            assert_eq!(guest.finish("down", 500), (500, 0));
        },
    );
}

#[test]
fn only_an_async_call_may_reach_an_async_host_function() {
    each_mix(|guest| {
        let plain = |mut caller: Caller<'_, ()>| {
            let sum = export(&caller, "sum").typed::<i32, i32>(&caller)?;
            sum.call(&mut caller, 1)
        };
        guest.linker.func_wrap("host", "plain", plain).unwrap();
        guest.load_with_host(&format!(
            r#"(import "host" "plain" (func $plain (result i32))) {SUM}
            (func (export "by_plain") (param i32) (result i32) (call $plain))"#
        ));
        assert_error(guest.try_call::<i32, i32>("sum", 1), "use call_async");
        assert_error(drive(guest.start("by_plain", 0)).0, "use call_async");
        assert_eq!(guest.finish("sum", 2), (3, 2));
    });
}

#[test]
fn errors_and_panics_come_out_of_the_call_after_a_suspension() {
    let mut store = Store::new(&engine(), ());
    let ty = FuncType::new(store.engine(), [ValType::I32], [ValType::I64]);
    let func = Func::new_async(&mut store, ty, |_, params, results| {
        Box::new(async move {
            pause().await;
            match params[0].unwrap_i32() {
                0 => bail!("refused"),
                1 => panic!("broken"),
                value => results[0] = Val::I64(value.into()),
            }
            Ok(())
        })
    });
    let func = func.typed::<i32, i64>(&store).unwrap();
    let mut call = |arg| drive(func.call_async(&mut store, arg)).0;
    assert_error(call(0), "refused");
    let panic = catch_unwind(AssertUnwindSafe(|| call(1))).unwrap_err();
    assert_eq!(panic.downcast_ref(), Some(&"broken"));
    assert_eq!(call(2).unwrap(), 2);
}

#[test]
fn a_host_future_of_any_size_and_alignment_keeps_its_state_and_is_dropped() {
    #[repr(align(64))]
    struct Aligned;

    fn check<S: Send + 'static>(state: fn() -> S) {
        let (mut store, token) = (Store::new(&engine(), ()), Arc::new(()));
        let held = Arc::downgrade(&token);
        let func = Func::wrap_async(&mut store, move |_, value: i32| {
            let state = (state(), held.upgrade());
            Box::new(async move {
                pause().await;
                assert!(std::ptr::from_ref(std::hint::black_box(&state)).is_aligned());
                value + 1
            })
        });
        let func = func.typed::<i32, i32>(&store).unwrap();
        assert_eq!(drive(func.call_async(&mut store, 1)).0.unwrap(), 2);
        assert!(poll(pin!(func.call_async(&mut store, 1))).is_pending());
        assert_eq!(Arc::strong_count(&token), 1);
    }
    check(|| ());
    check(|| [0_u8; 1000]);
    check(|| Aligned);
}

#[test]
fn each_way_to_instantiate_can_be_suspended() {
    let mut guest = Guest::new(&engine());
    let Guest { store, linker, .. } = guest.load_with_host("");
    let module = |export: &str| {
        let text = format!(
            r#"{IMPORTS} (func $f (export "{export}") (drop (call $pause (i32.const 0)))) (start $f)"#
        );
        Module::new(linker.engine(), text).unwrap()
    };
    let [plain, reactor, command] = ["f", "_initialize", "_start"].map(module);
    #[track_caller]
    fn pauses<T>(future: impl Future<Output = Result<T>> + Send) -> usize {
        let (result, pauses) = drive(future);
        result.map(|_| pauses).unwrap()
    }
    let imports = ["pause", "nest"].map(|name| linker.get(&mut *store, "host", name).unwrap());
    let ready = linker.instantiate_pre(&plain).unwrap();
    assert_eq!(
        pauses(Instance::new_async(&mut *store, &plain, &imports)),
        1
    );
    assert_eq!(pauses(linker.instantiate_async(&mut *store, &plain)), 1);
    assert_eq!(pauses(ready.instantiate_async(&mut *store)), 1);
    assert_eq!(pauses(linker.module_async(&mut *store, "r", &reactor)), 2);
    assert_eq!(pauses(linker.module_async(&mut *store, "c", &command)), 0);
    let main = linker.get_default(&mut *store, "c").unwrap();
    assert_eq!(pauses(main.call_async(&mut *store, &[], &mut [])), 2);
}

/// `count(n)` counts to `n` in an object, calling the import `$tick` each time round.
const COUNT: &str = r#"(import "host" "tick" (func $tick)) (type $box (struct (field (mut i32))))
    (func (export "count") (param $n i32) (result i32) (local $box (ref null $box))
      (local.set $box (struct.new $box (i32.const 0)))
      (loop
        (call $tick)
        (struct.set $box 0 (local.get $box) (i32.add (struct.get $box 0 (local.get $box)) (i32.const 1)))
        (br_if 0 (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
      (struct.get $box 0 (local.get $box)))"#;

fn load_count(guest: &mut Guest) {
    let engine = guest.store.engine().weak();
    let tick = move || engine.upgrade().unwrap().increment_epoch();
    guest.linker.func_wrap("host", "tick", tick).unwrap();
    guest.load(COUNT);
}

#[test]
fn yielding_for_fuel_changes_neither_what_is_used_nor_where_it_runs_out() {
    let mut yields = Vec::new();
    each_mix_with(
        |config| _ = config.consume_fuel(true),
        |guest| {
            guest.store.set_fuel(1 << 20).unwrap();
            load_count(guest);
            let mut run = |fuel, interval| {
                guest.store.set_fuel(fuel).unwrap();
                guest.store.fuel_async_yield_interval(interval).unwrap();
                let (result, pauses) = drive(guest.start("count", 1000));
                let place = |error: Error| format!("{error:#}");
                (
                    (result.map_err(place), guest.store.get_fuel().unwrap()),
                    pauses,
                )
            };
            for fuel in [5000, u64::MAX, 20_000] {
                let ((plain, never), (sliced, pauses)) = (run(fuel, None), run(fuel, Some(100)));
                assert_eq!((&sliced, never, plain.0.is_ok()), (&plain, 0, fuel > 5000));
                let slices = ((fuel - plain.1) / 100) as usize;
                assert!(
                    (slices * 9 / 10..=slices).contains(&pauses),
                    "{pauses} of {slices}"
                );
                yields.push(pauses);
            }
            // A synchronous call cannot yield, and goes on.
            guest.store.set_fuel(20_000).unwrap();
            assert_eq!(guest.int("count", 1000), 1000);
            assert_error(guest.store.fuel_async_yield_interval(Some(0)), "at least 1");
        },
    );
    assert!(yields.chunks(3).all(|mix| mix == &yields[..3]));
}

#[test]
fn a_deadline_may_yield_ask_or_trap() {
    each_mix_with(
        |config| _ = config.epoch_interruption(true),
        |guest| {
            load_count(guest);
            guest.store.set_epoch_deadline(10);
            guest.store.epoch_deadline_async_yield_and_update(10);
            assert_eq!(guest.finish("count", 105), (105, 10));
            assert_error(guest.try_call::<i32, i32>("count", 105), "use call_async");

            let mut asked = 0;
            guest.store.set_epoch_deadline(10);
            guest.store.epoch_deadline_callback(move |mut store| {
                store.gc(None)?;
                assert_eq!(WasmBacktrace::capture(&store).frames().len(), 1);
                asked += 1;
                Ok(match asked {
                    1 => UpdateDeadline::Continue(10),
                    2 => UpdateDeadline::Yield(10),
                    3 => UpdateDeadline::YieldCustom(10, Box::pin(pause())),
                    4 => UpdateDeadline::Interrupt,
                    5 => bail!("enough"),
                    6 => panic!("broken"),
                    _ => UpdateDeadline::Continue(1),
                })
            });
            assert_eq!(guest.finish("count", 35), (35, 2));
            assert_eq!(guest.trap("count", &[35]), Trap::Interrupt);
            assert_error(guest.try_call::<i32, i32>("count", 35), "enough");
            assert!(catch_unwind(AssertUnwindSafe(|| guest.int("count", 35))).is_err());
            assert_eq!(guest.int("count", 35), 35);

            guest.store.epoch_deadline_trap();
            assert_eq!(guest.trap("count", &[35]), Trap::Interrupt);
        },
    );
}

#[test]
fn a_waiting_guest_yields_at_its_deadline_and_is_woken_on_another_thread() {
    let engine = Engine::new(config("").epoch_interruption(true)).unwrap();
    let mut guest = Guest::new(&engine);
    guest.load(
        r#"(memory (export "m") 1 1 shared) (func (export "wait") (param i32) (result i32)
          (memory.atomic.wait32 (i32.const 0) (i32.const 0) (i64.const -1)))"#,
    );
    let memory = guest
        .instance()
        .get_shared_memory(&guest.store, "m")
        .unwrap();
    // The first yield is at the function's entry, and each later one in the wait.
    guest.store.epoch_deadline_async_yield_and_update(0);
    for is_dropped in [true, false] {
        let mut call = Box::pin(guest.start("wait", 0));
        assert!((0..3).all(|_| poll(call.as_mut()).is_pending()));
        if is_dropped {
            drop(call);
            assert_eq!(memory.atomic_notify(0, 1), Ok(0));
        } else {
            assert_eq!(memory.atomic_notify(0, 1), Ok(1));
            let (woken, _) = thread::scope(|scope| scope.spawn(|| drive(call)).join().unwrap());
            assert_eq!(woken.unwrap(), 0);
        }
    }
}

#[test]
fn a_weak_engine_ends_with_the_last_handle() {
    let engine = Engine::default();
    let (weak, store) = (engine.weak(), Store::new(&engine, ()));
    drop(engine);
    assert!(Engine::same(&weak.upgrade().unwrap(), store.engine()));
    drop(store);
    assert!(weak.upgrade().is_none());
}
