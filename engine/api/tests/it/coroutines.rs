//! Many suspended stacks in one store.
#![allow(unsafe_code)]
#![allow(
    clippy::undocumented_unsafe_blocks,
    reason = "no frame here is tied to its thread"
)]

use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::thread;

use breakeven::*;

use crate::guest::*;
use crate::suspension::{pause, poll};

/// `keep(n)` holds `n` in an object across a suspension of its coroutine, and `wait(n)` across a wait.
/// `through(n)` has a host function call `wait(n)`.
fn load(guest: &mut Guest) -> [TypedFunc<i32, i32>; 3] {
    let suspend = |mut caller: Caller<'_, ()>| {
        let own = ExternRef::new(&mut caller, 7_u8)?;
        unsafe { caller.as_context_mut().suspend() }?;
        assert_eq!(own.data(&caller)?.unwrap().downcast_ref(), Some(&7_u8));
        Ok(())
    };
    let through = |mut caller: Caller<'_, ()>, n: i32| {
        let wait = caller.get_export("wait").unwrap().into_func().unwrap();
        let wait = wait.typed::<i32, i32>(&caller)?;
        assert_error(wait.call(&mut caller, n), "use call_async");
        unsafe { (caller.as_context_mut()).suspendable(|store| wait.call(store, n)) }
    };
    let linker = &mut guest.linker;
    linker.func_wrap("host", "suspend", suspend).unwrap();
    linker.func_wrap("host", "through", through).unwrap();
    let wait = linker.func_wrap_async("host", "wait", |_, (): ()| Box::new(pause()));
    wait.unwrap();
    let hold = |name, import| {
        format!(
            r#"(func (export "{name}") (param i32) (result i32)
              (struct.new $box (local.get 0)) (call {import}) (struct.get $box 0))"#
        )
    };
    guest.load(format!(
        r#"(import "host" "suspend" (func $suspend)) (import "host" "wait" (func $wait))
        (import "host" "through" (func $through (param i32) (result i32)))
        (type $box (struct (field i32))) {} {}
        (func (export "through") (param i32) (result i32) (call $through (local.get 0)))"#,
        hold("keep", "$suspend"),
        hold("wait", "$wait"),
    ));
    let instance = guest.instance();
    ["keep", "wait", "through"].map(|name| instance.get_typed_func(&guest.store, name).unwrap())
}

fn spawn(store: &mut StoreContextMut<'_, ()>, func: TypedFunc<i32, i32>, n: i32) -> Coroutine {
    unsafe {
        store.spawn_coroutine(move |store| {
            ensure!(func.call(store, n)? == n, "lost {n}");
            Ok(())
        })
    }
}

#[test]
fn the_collector_knows_every_suspended_coroutine() {
    each_mix(|guest| {
        let [keep, ..] = load(guest);
        let mut store = guest.store.as_context_mut();
        let all: Vec<_> = (0..20).map(|n| spawn(&mut store, keep, n)).collect();
        for &coroutine in &all {
            assert!(!store.resume(coroutine).unwrap());
        }
        let own = ExternRef::new(&mut store, ()).unwrap();
        for position in 0..all.len() {
            store.gc(None).unwrap();
            assert!(store.resume(all[position * 7 % all.len()]).unwrap());
        }
        assert!(own.data(&store).is_ok());
        spawn(&mut store, keep, 0);
        for &ended in &all {
            assert_error(store.resume(ended), "has ended");
        }
        assert_error(keep.call(&mut store, 0), "no coroutine");
    });
}

#[test]
fn a_wait_suspends_the_coroutines_up_to_the_async_call() {
    each_mix(|guest| {
        let [_, wait, through] = load(guest);
        let mut store = guest.store.as_context_mut();
        let alone = spawn(&mut store, wait, 1);
        assert_error(store.resume(alone), "use call_async");

        let inner = spawn(&mut store, through, 2);
        let outer =
            unsafe { store.spawn_coroutine(move |mut store| store.resume(inner).map(drop)) };
        let mut call = pin!(unsafe {
            store.on_fiber(move |mut store| {
                store.block_on(|_| Box::pin(pause()))?;
                store.resume(outer)
            })
        });
        let mut step =
            || thread::scope(|scope| scope.spawn(|| poll(call.as_mut())).join().unwrap());
        assert!(step().is_pending() && step().is_pending());
        assert!(matches!(step(), Poll::Ready(Ok(true))));
    });
}

#[test]
fn dropping_a_store_unwinds_its_coroutines_while_its_data_lives() {
    let token = Arc::new(());
    let mut owner = Store::new(&engine(), Vec::new());
    let mut store = owner.as_context_mut();
    let [started, _] = [token.clone(), token.clone()].map(|held| unsafe {
        store.spawn_coroutine(move |mut store| {
            let error = store.suspend().unwrap_err();
            store.data_mut().push(error.to_string());
            drop(held);
            store.suspend()
        })
    });
    assert!(!store.resume(started).unwrap());
    assert_eq!(owner.into_data(), ["the suspended call was dropped"]);
    assert_eq!(Arc::strong_count(&token), 1);
}

#[test]
fn coroutines_that_resume_new_ones_for_ever_trap() {
    fn descend(mut store: StoreContextMut<'_, ()>) -> Result<()> {
        let next = unsafe { store.spawn_coroutine(descend) };
        store.resume(next).map(drop)
    }
    let mut store = Store::new(&engine(), ());
    assert_eq!(
        trap_of(descend(store.as_context_mut())),
        Trap::StackOverflow
    );
}
