//! The memory that stacks take, and give back. Each test runs in a process of its own.

use breakeven::*;

use crate::guest::*;
use crate::process::{alone, kib};
use crate::stacks::DOWN;
use crate::suspension::{drive, pause, poll};

#[test]
fn a_deep_calls_pages_are_given_back() {
    alone(|| {
        for mix in ["", "baseline=eager", "optimize=eager"] {
            let mut guest = Guest::new(&Engine::new(&config(mix)).unwrap());
            assert_eq!(guest.load(DOWN).int("down", 1), 1);
            let down = guest.instance().get_typed_func(&guest.store, "down");
            let (down, store): (TypedFunc<i32, i32>, _) = (down.unwrap(), &mut guest.store);
            let before = kib("RssAnon");
            let check = |what| assert!(kib("RssAnon") < before + 1024, "{what} under `{mix}`");
            assert_eq!(down.call(&mut *store, 150_000).unwrap(), 150_000);
            check("a return");
            assert_eq!(trap_of(down.call(&mut *store, -1)), Trap::StackOverflow);
            check("an overflow");
            assert!(drive(down.call_async(&mut *store, 150_000)).0.is_ok());
            check("an async call");
            // In a run of deep calls the pages may stay, until the store goes.
            (0..20).for_each(|_| assert!(down.call(&mut *store, 40_000).is_ok()));
            drop(guest);
            check("many calls");
        }
    });
}

#[test]
fn ten_thousand_suspended_guests_take_a_few_pages_each_and_give_them_back() {
    const GUESTS: u64 = 10_000;
    alone(|| {
        let engine = Engine::default();
        let mut linker = Linker::new(&engine);
        let wait = linker.func_wrap_async("host", "wait", |_, (): ()| Box::new(pause()));
        let text = r#"(import "host" "wait" (func $wait)) (memory 1)
            (func (export "f") (param i32) (result i32) (call $wait) (local.get 0))"#;
        let module = Module::new(&engine, text).unwrap();
        let ready = wait.unwrap().instantiate_pre(&module).unwrap();
        let mut guests: Vec<_> = (0..GUESTS)
            .map(|_| {
                let mut store = Store::new(&engine, ());
                let instance = ready.instantiate(&mut store).unwrap();
                let func = instance.get_typed_func::<i32, i32>(&store, "f").unwrap();
                (store, func)
            })
            .collect();
        let before = kib("RssAnon");
        let mut calls: Vec<_> = (0..)
            .zip(&mut guests)
            .map(|(id, (store, func))| Box::pin(func.call_async(store, id)))
            .collect();
        assert!(
            calls
                .iter_mut()
                .all(|call| poll(call.as_mut()).is_pending())
        );
        // SAFETY: this only reads a setting.
        #[allow(unsafe_code)]
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64 >> 10;
        let each = (kib("RssAnon") - before) / GUESTS;
        assert!(each <= 4 * page, "{each} KiB each");
        // Half are finished, and half are dropped.
        for (id, call) in (0..).zip(calls).step_by(2) {
            assert_eq!(drive(call).0.unwrap(), id);
        }
        assert!(kib("RssAnon") < before + GUESTS * page / 2);
    });
}
