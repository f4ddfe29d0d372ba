//! Calls into the guest and out to the host.

use std::panic::{AssertUnwindSafe, catch_unwind};

use breakeven::*;

use crate::guest::*;

#[test]
fn typed_calls_carry_every_type_both_ways() {
    type Wide = (i32, f64, u64, f32, i32, V128, i64, u32, i32, f64);
    let wide: Wide = (
        -1,
        2.5,
        u64::MAX,
        -0.5,
        5,
        (6 << 80).into(),
        -7,
        u32::MAX,
        9,
        1e300,
    );
    let types = "i32 f64 i64 f32 i32 v128 i64 i32 i32 f64";
    let locals = each(0..10, |i| format!("(local.get {i})"));
    each_mix(|guest| {
        let echo = |a, b, c, d, e, f, g, h, i, j| -> Wide { (a, b, c, d, e, f, g, h, i, j) };
        guest.linker.func_wrap("host", "echo", echo).unwrap();
        guest.load(format!(
            r#"(func $echo (export "host") (import "host" "echo") (param {types}) (result {types}))
            (func (export "guest") (param {types}) (result {types}) (call $echo {locals}))"#
        ));
        assert_eq!(guest.call::<Wide, Wide>("guest", wide), wide);
        assert_eq!(guest.call::<Wide, Wide>("host", wide), wide);
    });
}

#[test]
fn a_host_function_reaches_its_data_and_its_callers_memory() {
    let engine = Engine::default();
    let mut store = Store::new(&engine, String::new());
    let log = Func::wrap(
        &mut store,
        |mut caller: Caller<'_, String>, at: u32, len: u32| {
            let memory = caller.memory().context("no memory")?;
            let (bytes, log) = memory.data_and_store_mut(&mut caller);
            *log += std::str::from_utf8(&bytes[at as usize..][..len as usize])?;
            Ok(())
        },
    );
    for word in ["one", "two"] {
        let module = format!(
            r#"(import "" "" (func $log (param i32 i32))) (memory (export "memory") 1)
            (data (i32.const 9) "{word}") (func $main (call $log (i32.const 9) (i32.const 3))) (start $main)"#
        );
        Instance::new(
            &mut store,
            &Module::new(&engine, module).unwrap(),
            &[log.into()],
        )
        .unwrap();
    }
    assert_error(
        log.call(&mut store, &[Val::I32(0); 2], &mut []),
        "no memory",
    );
    assert_eq!(store.into_data(), "onetwo");
}

#[test]
fn a_host_function_keeps_its_caller_across_calls_into_other_instances() {
    each_mix(|guest| {
        guest.linker.func_wrap("host", "nothing", || ()).unwrap();
        guest.load(r#"(import "host" "nothing" (func)) (memory (export "memory") 1) (func (export "f") (call 0))"#);
        let other = guest
            .instance()
            .get_typed_func::<(), ()>(&mut guest.store, "f")
            .unwrap();
        let pages = move |mut caller: Caller<'_, ()>| {
            other.call(&mut caller, ())?;
            Ok(caller.memory().unwrap().size(&caller))
        };
        guest.linker.func_wrap("host", "pages", pages).unwrap();
        guest.load(
            r#"(import "host" "pages" (func (result i64))) (memory (export "memory") 3)
            (func (export "f") (result i64) (call 0))"#,
        );
        assert_eq!(guest.call::<_, i64>("f", ()), 3);
    });
}

#[test]
fn a_host_function_may_call_into_another_store() {
    each_mix(|guest| {
        let mut other = Guest::new(guest.store.engine());
        other.load(r#"(func (export "div") (param i32) (result i32) (i32.div_u (i32.const 84) (local.get 0)))"#);
        let other = std::sync::Mutex::new(other);
        let divide = move |by: i32| other.lock().unwrap().try_call("div", by).unwrap_or(-1);
        guest.linker.func_wrap("host", "div", divide).unwrap();
        guest.load(
            r#"(import "host" "div" (func $div (param i32) (result i32)))
            (func (export "f") (param i32) (result i32 i32) (local.get 0) (call $div (local.get 0)))"#,
        );
        assert_eq!(
            [2, 0].map(|by| guest.call::<_, (i32, i32)>("f", by)),
            [(2, 42), (0, -1)]
        );
    });
}

#[test]
fn a_hosts_error_or_panic_comes_out_whole_and_no_handler_sees_it() {
    each_mix(|guest| {
        let fail = |how: i32| match how {
            0 => Ok(()),
            1 => Err(Error::new(std::fmt::Error).context("while formatting")),
            _ => std::panic::resume_unwind(Box::new(how)),
        };
        guest.linker.func_wrap("host", "fail", fail).unwrap();
        guest.load(
            r#"(import "host" "fail" (func $fail (param i32)))
            (func $main (export "main") (param i32) (try_table (catch_all 0) (call $fail (local.get 0))))"#,
        );
        let error = error_of(guest.try_call::<_, ()>("main", 1));
        assert!(error.is::<std::fmt::Error>());
        assert!(format!("{error:#}").contains("while formatting"));
        assert_eq!(
            error.downcast_ref::<WasmBacktrace>().unwrap().frames()[0].func_name(),
            Some("main")
        );
        let panic = catch_unwind(AssertUnwindSafe(|| guest.call::<_, ()>("main", 2))).unwrap_err();
        assert_eq!(panic.downcast_ref(), Some(&2));
        guest.call::<_, ()>("main", 0);
    });
}

#[test]
fn a_call_with_the_wrong_values_is_refused() {
    let guest = &mut Guest::new(&engine());
    guest.load(
        r#"(type $t (func)) (func (export "f") (param i32) (result i64) (i64.const 1))
        (func (export "typed") (param (ref $t))) (func (export "nothing") (type $t))"#,
    );
    let (instance, store) = (guest.instance(), &mut guest.store);
    let [f, typed, nothing] =
        ["f", "typed", "nothing"].map(|name| instance.get_func(&mut *store, name).unwrap());
    let one = &mut [Val::I32(0)];
    assert_error(f.call(&mut *store, &[], one), "takes 1 argument, not 0");
    assert_error(
        f.call(&mut *store, &[Val::I32(0)], &mut []),
        "has 1 result, not 0",
    );
    assert_error(
        f.call(&mut *store, &[Val::I64(0)], one),
        "argument 0: type mismatch: expected i32, found i64",
    );
    assert_error(
        f.typed::<i32, i32>(&*store),
        "(func (param i32) (result i64))",
    );
    assert_error(
        typed.call(&mut *store, &[Val::FuncRef(None)], &mut []),
        "type mismatch",
    );
    assert_error(
        typed.call(&mut *store, &[f.into()], &mut []),
        "type mismatch",
    );
    typed.call(&mut *store, &[nothing.into()], &mut []).unwrap();

    // Rust's types cannot name `$t`, so each call checks.
    let typed = typed.typed::<Func, ()>(&*store).unwrap();
    assert_error(typed.call(&mut *store, f), "type mismatch");
    typed.call(&mut *store, nothing).unwrap();

    let ty = FuncType::new(store.engine(), [], [ValType::F64]);
    let liar = Func::new(&mut *store, ty, |_, _, results| {
        results[0] = Val::I32(1);
        Ok(())
    });
    assert_error(
        liar.call(&mut *store, &[], one),
        "result 0: type mismatch: expected f64, found i32",
    );
}

#[test]
fn work_is_counted_only_on_request() {
    let counted = |count| {
        let guest = &mut Guest::new(&Engine::new(Config::new().count_work(count)).unwrap());
        guest.load(r#"(func $leaf) (func (export "f") (call $leaf) (call $leaf))"#);
        guest.call::<_, ()>("f", ());
        guest.store.work_counts().calls
    };
    assert_eq!(counted(false), 0);
    assert!(matches!(counted(true), 2 | 3));
}
