//! Taking the steps on real engines.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex, Weak};
use std::thread;

use breakeven::*;

use super::steps::{Call, HostOp, Op, STORES, Step};
use super::{Failure, Outcome, digest};
use crate::guest::config;
use crate::suspension::{drive, pause, poll};

fn module(engine: &Engine, salt: u8) -> Module {
    let padding = "(field i8)".repeat(salt.into());
    let text = format!(
        r#"(type $cell (struct (field (mut i64)) (field (ref null $cell)) {padding}))
        (import "host" "arrive" (func $arrive))
        (import "host" "act" (func $act (result i64)))
        (import "host" "await" (func $await (result i64)))
        (memory (export "memory") 1 3) (data (i32.const 0) "\{salt:02x}")
        (table funcref (elem $op)) (tag $thrown (param i64))
        (global $list (mut (ref null $cell)) (ref.null $cell))
        (global $returns (mut i64) (i64.const 0))
        (func $overflow (result i64) (i64.add (call $overflow) (i64.const 1)))
        (func $op (param $op i32) (param $value i64) (result i64) (local $at i32) (local $cell (ref null $cell))
          (call $arrive)
          (block (block (block (block (block (block (block (block (br_table 0 1 2 3 4 5 6 7 (local.get $op)))
            (global.set $list (struct.new $cell (local.get $value) (global.get $list) {zeros}))
            (return (i64.const 0)))
            (local.set $value (global.get $returns))
            (local.set $cell (global.get $list))
            (block $end (loop
              (struct.get $cell 0 (br_on_null $end (local.get $cell)))
              (local.set $value (i64.add (local.get $value)))
              (local.set $cell (struct.get $cell 1 (local.get $cell)))
              (br 0)))
            (return (local.get $value)))
            (return (i64.extend_i32_s (memory.grow (i32.const 1)))))
            (local.set $at (i32.shl (i32.and (i32.wrap_i64 (local.get $value)) (i32.const 3)) (i32.const 16)))
            (return (i64.load (local.get $at)) (i64.store (local.get $at) (local.get $value))))
            (throw $thrown (local.get $value)))
            (return (call $overflow)))
            (return (call $act)))
          (call $await))
        (func $run (export "run") (param $depth i32) (param $op i32) (param $value i64) (result i64)
          (local $box (ref $cell))
          (local.set $box (struct.new_default $cell))
          (struct.set $cell 0 (local.get $box) (i64.add (local.get $value) (i64.extend_i32_u (local.get $depth))))
          (i64.xor (local.get $value) (i64.const {salt}))
          (block $done (result i64)
            (if (i32.eqz (local.get $depth)) (then
              (br $done (call_indirect (param i32 i64) (result i64) (local.get $op) (local.get $value) (i32.const 0)))))
            (if (i32.eq (local.get $depth) (i32.const 2)) (then
              (try_table (catch $thrown $done) (br $done (call $run (i32.const 1) (local.get $op) (local.get $value))))))
            (call $run (i32.sub (local.get $depth) (i32.const 1)) (local.get $op) (local.get $value)))
          (i64.add (i64.rotl (i64.xor) (i64.const 7)) (struct.get $cell 0 (local.get $box)))
          (global.set $returns (i64.add (global.get $returns) (i64.const 1))))"#,
        zeros = "(i32.const 0)".repeat(salt.into()),
    );
    Module::new(engine, text).unwrap()
}

/// A store's data.
struct Host {
    world: Weak<World>,
    instances: Vec<Instance>,
    /// That of the call begun last.
    op: Op,
    /// Where the next call says that it is at its deepest, and waits to be let go.
    stop: Option<(Sender<()>, Receiver<()>)>,
}

pub struct World {
    linkers: [Linker<Host>; 2],
    modules: [Mutex<Module>; 2],
    stores: [Mutex<Store<Host>>; STORES],
}

impl World {
    pub fn new(mixes: [&str; 2]) -> Arc<Self> {
        let engines = mixes.map(|mix| Engine::new(config(mix).max_wasm_stack(1 << 20)).unwrap());
        let world = Arc::new_cyclic(|world| Self {
            linkers: engines.each_ref().map(linker),
            modules: engines.each_ref().map(|engine| module(engine, 0).into()),
            stores: std::array::from_fn(|n| empty_store(&engines[n % 2], world.clone()).into()),
        });
        (0..STORES).for_each(|store| world.instantiate(store));
        world
    }

    fn instantiate(&self, index: usize) {
        let store = &mut *self.stores[index].lock().unwrap();
        let module = self.modules[index % 2].lock().unwrap().clone();
        let instance = self.linkers[index % 2].instantiate(&mut *store, &module);
        store.data_mut().instances.push(instance.unwrap());
    }

    pub fn step(self: &Arc<Self>, step: &Step) -> Outcome {
        let lock = |store: usize| self.stores[store].lock().unwrap();
        match *step {
            Step::Compile { engine, salt } => {
                *self.modules[engine].lock().unwrap() = module(self.linkers[engine].engine(), salt);
            }
            Step::Instantiate(store) => self.instantiate(store),
            Step::Renew(store) => {
                *lock(store) = empty_store(self.linkers[store % 2].engine(), Arc::downgrade(self));
                self.instantiate(store);
            }
            Step::Collect(store) => lock(store).gc(None).unwrap(),
            Step::Grow(store) => {
                let store = &mut *lock(store);
                let instance = *store.data().instances.last().unwrap();
                let memory = instance.get_memory(&mut *store, "memory").unwrap();
                return Ok(memory.grow(store, 1).map_or(-1, |pages| pages as i64));
            }
            Step::Call(store, ref call) => return outcome(lock(store).as_context_mut(), call),
            Step::Suspend {
                store,
                ref call,
                ref meanwhile,
                finish,
            } => {
                let store = &mut *lock(store);
                let (run, args) = prepare(store.as_context_mut(), call);
                let mut future = Box::pin(run.call_async(store, args));
                assert!(poll(future.as_mut()).is_pending());
                let others = self.steps(meanwhile);
                let end = move || match finish {
                    true => Ok(drive(future).0.unwrap()),
                    false => Err(Failure::Dropped),
                };
                let own = thread::scope(|scope| scope.spawn(end).join().unwrap());
                return digest([others, own]);
            }
            Step::Threads(ref lists) => {
                return thread::scope(|scope| {
                    let spawn = |steps| scope.spawn(move || self.steps(steps));
                    let threads = lists.each_ref().map(Vec::as_slice).map(spawn);
                    digest(threads.map(|thread| thread.join().unwrap()))
                });
            }
        }
        Ok(0)
    }

    fn steps(self: &Arc<Self>, steps: &[Step]) -> Outcome {
        digest(steps.iter().map(|step| self.step(step)).collect::<Vec<_>>())
    }
}

fn empty_store(engine: &Engine, world: Weak<World>) -> Store<Host> {
    let host = Host {
        world,
        instances: Vec::new(),
        op: Op::Sum,
        stop: None,
    };
    Store::new(engine, host)
}

type Args = (i32, i32, i64);

fn prepare(mut store: StoreContextMut<'_, Host>, call: &Call) -> (TypedFunc<Args, i64>, Args) {
    let host = store.data_mut();
    host.op = call.op.clone();
    let instance = host.instances[call.instance % host.instances.len()];
    let op = match call.op {
        Op::Push => 0,
        Op::Sum => 1,
        Op::Grow => 2,
        Op::Swap => 3,
        Op::Throw => 4,
        Op::Overflow => 5,
        Op::Host(_) => 6,
        Op::Await(_) => 7,
    };
    let run = instance.get_typed_func(&mut store, "run").unwrap();
    (run, (call.depth, op, call.value))
}

fn outcome(mut store: StoreContextMut<'_, Host>, call: &Call) -> Outcome {
    let (run, args) = prepare(store.as_context_mut(), call);
    let error = match catch_unwind(AssertUnwindSafe(|| run.call(&mut store, args))) {
        Ok(Ok(result)) => return Ok(result),
        Ok(Err(error)) => error,
        Err(panic) => match panic.downcast() {
            Ok(failure) => return Err(*failure),
            Err(panic) => resume_unwind(panic),
        },
    };
    Err(if error.is::<ThrownException>() {
        let exception = store.take_pending_exception().unwrap();
        Failure::Exception(exception.field(&mut store, 0).unwrap().unwrap_i64())
    } else if error.is::<std::fmt::Error>() {
        Failure::HostError
    } else {
        Failure::Trap(error.downcast().unwrap())
    })
}

fn linker(engine: &Engine) -> Linker<Host> {
    let arrive = |mut caller: Caller<'_, Host>| {
        if let Some((arrived, released)) = caller.data_mut().stop.take() {
            drop(arrived);
            _ = released.recv();
        }
    };
    let mut linker = Linker::new(engine);
    linker.func_wrap("host", "arrive", arrive).unwrap();
    linker.func_wrap("host", "act", act).unwrap();
    linker
        .func_wrap_async("host", "await", |caller, (): ()| Box::new(wait(caller)))
        .unwrap();
    linker
}

fn act(mut caller: Caller<'_, Host>) -> Result<i64> {
    let world = caller.data().world.upgrade().unwrap();
    let Op::Host(op) = caller.data().op.clone() else {
        panic!("the guest chose the wrong import");
    };
    match op {
        HostOp::Collect => caller.gc(None).map(|()| 0),
        HostOp::Fail => Err(std::fmt::Error.into()),
        HostOp::Panic => resume_unwind(Box::new(Failure::HostPanic)),
        HostOp::Reenter(call) => {
            let (run, args) = prepare(caller.as_context_mut(), &call);
            run.call(&mut caller, args)
        }
        HostOp::Visit(steps) => Ok(world.steps(&steps).unwrap()),
        // A channel signals by closing, so that a failure on one side does not leave the other waiting.
        HostOp::Lend(call, steps) => thread::scope(|scope| {
            let ((arrived, arrival), (release, released)) = (channel(), channel());
            caller.data_mut().stop = Some((arrived, released));
            let borrower = scope.spawn(move || {
                let own =
                    catch_unwind(AssertUnwindSafe(|| outcome(caller.as_context_mut(), &call)));
                caller.data_mut().stop = None;
                own.unwrap()
            });
            _ = arrival.recv();
            let others = world.steps(&steps);
            drop(release);
            Ok(digest([others, borrower.join().unwrap()]).unwrap())
        }),
    }
}

async fn wait(mut caller: Caller<'_, Host>) -> Result<i64> {
    if let Op::Await(Some(call)) = caller.data().op.clone() {
        let (run, args) = prepare(caller.as_context_mut(), &call);
        return run.call_async(&mut caller, args).await;
    }
    pause().await;
    caller.gc(None).map(|()| 0)
}
