//! What a guest that breaks the ABI gets.

use breakeven::{Engine, Store};
use breakeven_component::{Component, ComponentLimits, Linker, Val};

use crate::{HEAP, OPTIONS};

/// The errors of two calls to a function that returns the list or string at `address`. At 8 there is a
/// byte that is not UTF-8, and from 16 on every word is 65,536.
fn errors(ty: &str, address: u32, length: u32) -> [String; 2] {
    let text = format!(
        r#"(component {HEAP}
            (core module $code
                (import "" "memory" (memory 1))
                (func (export "get") (result i32) (local $at i32)
                    (loop (i32.store offset=16 (local.get $at) (i32.const 65536))
                        (br_if 0 (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 4))) (i32.const 8192))))
                    (i32.store (i32.const 0) (i32.const {address}))
                    (i32.store (i32.const 4) (i32.const {length}))
                    (i32.store (i32.const 8) (i32.const 255))
                    (i32.const 0)))
            (core instance $code (instantiate $code (with "" (instance $heap))))
            (func (export "get") (result {ty}) (canon lift (core func $code "get") {OPTIONS})))"#
    );
    let engine = Engine::default();
    let mut store = Store::new(&engine, ());
    store.set_hostcall_fuel(1 << 20);
    let instance = Linker::new(&engine)
        .instantiate(&mut store, &Component::new(&engine, text).unwrap())
        .unwrap();
    let get = instance.get_func(&store, "get").unwrap();
    [(); 2].map(|()| {
        format!(
            "{:#}",
            get.call(&mut store, &[], &mut [Val::Bool(false)])
                .unwrap_err()
        )
    })
}

#[test]
fn a_bad_value_is_a_trap_that_closes_the_instance() {
    for (ty, address, length, cause) in [
        ("string", 8, 1, "utf-8"),
        ("string", u32::MAX, 2, "out of bounds"),
        ("(list u32)", 2, 1, "aligned"),
        ("(list u64)", 8, 1 << 19, "out"),
        // A thousand strings that share their bytes would take the host 64 MB.
        ("(list string)", 16, 1000, "the host's memory"),
    ] {
        let [first, second] = errors(ty, address, length).map(|error| error.to_lowercase());
        assert!(first.contains(cause), "{ty}: {first}");
        assert!(second.contains("cannot enter"), "{ty}: {second}");
    }
}
