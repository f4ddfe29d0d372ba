//! The host's code that runs in the middle of an instruction may call a guest in another store.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use breakeven::*;

use crate::guest::*;

/// Counts its runs of an interpreted guest that overwrites the first values of its stack.
#[derive(Clone, Default)]
struct Intruder(Arc<AtomicU32>);

impl Intruder {
    fn run(&self) {
        let locals = each(0..64, |_| "i64");
        Guest::new(&Engine::new(&config("")).unwrap())
            .load(format!(r#"(func (export "f") (local {locals}))"#))
            .call::<(), ()>("f", ());
        self.0.fetch_add(1, Relaxed);
    }

    /// Checks that a guest's local outlives `code`, during which this runs.
    fn check<T>(&self, store: &mut Store<T>, code: &str) {
        let text = format!(
            r#"(memory 0) (table 0 funcref) (type $bytes (array i8)) (func $nothing)
            (func (export "f") (param i32) (result i32) {code} (local.get 0))"#
        );
        let module = Module::new(store.engine(), text).unwrap();
        let instance = Instance::new(&mut *store, &module, &[]).unwrap();
        let func = instance.get_typed_func::<i32, i32>(&*store, "f").unwrap();
        let before = self.0.load(Relaxed);
        assert_eq!(func.call(store, 42).unwrap(), 42, "{code}");
        assert!(self.0.load(Relaxed) > before, "{code}");
    }
}

impl ResourceLimiter for Intruder {
    fn memory_growing(&mut self, _: usize, _: usize, _: Option<usize>) -> Result<bool> {
        self.run();
        Ok(true)
    }

    fn table_growing(&mut self, now: usize, new: usize, max: Option<usize>) -> Result<bool> {
        self.memory_growing(now, new, max)
    }
}

const ALLOCATE: &str = "(drop (array.new_default $bytes (i32.const 2000000)))";

#[test]
fn a_limiter_may_call_another_guest() {
    for mix in MIXES {
        let intruder = Intruder::default();
        let mut store = Store::new(&Engine::new(&config(mix)).unwrap(), intruder.clone());
        store.limiter(|intruder| intruder);
        for code in [
            "(drop (memory.grow (i32.const 1)))",
            "(drop (table.grow (ref.null func) (i32.const 1)))",
            ALLOCATE,
        ] {
            intruder.check(&mut store, code);
        }
    }
}

#[test]
fn a_destructor_may_call_another_guest() {
    struct OnDrop(Intruder);
    impl Drop for OnDrop {
        fn drop(&mut self) {
            self.0.run();
        }
    }
    each_mix(|guest| {
        let (intruder, store) = (Intruder::default(), &mut guest.store);
        ExternRef::new(RootScope::new(&mut *store), OnDrop(intruder.clone())).unwrap();
        intruder.check(store, ALLOCATE);
    });
}

#[test]
#[cfg(all(feature = "baseline", target_os = "linux"))]
fn a_tier_observer_may_call_another_guest() {
    // A loop heats the function itself, and a straight run of calls heats only their callee.
    let spin = "(local i32) (loop (br_if 0 (i32.lt_u
        (local.tee 1 (i32.add (local.get 1) (i32.const 1))) (i32.const 10000))))";
    for code in [spin, &"(call $nothing)".repeat(1000)] {
        let intruder = Intruder::default();
        let mut config = config("baseline=hot baseline-threshold=20 osr=on parallel-compile=off");
        let observer = intruder.clone();
        config.on_tier_event(move |_| observer.run());
        let mut store = Store::new(&Engine::new(&config).unwrap(), ());
        intruder.check(&mut store, code);
    }
}
