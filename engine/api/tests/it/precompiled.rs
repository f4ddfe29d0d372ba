//! `Module::serialize` and the cache.
#![allow(unsafe_code, reason = "deserializing is unsafe")]

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use breakeven::*;

/// Each export needs another kind of symbol or table. The filler makes enough code to be mapped.
fn text() -> String {
    let reads = "(i32.add (i32.load (local.get 0)))".repeat(40);
    let filler = format!("(func (param i32) (result i32) (i32.const 1) {reads})").repeat(400);
    format!(
        r#"(module
        (type $unary (func (param i32) (result i32)))
        (type $node (sub (struct (field i32) (field (ref null $node)))))
        (tag $oops (param i32))
        (memory 3) (data (i32.const 70000) "\07{}")
        (table funcref (elem $double $throw))
        (func $double (type $unary) (i32.shl (local.get 0) (i32.const 1)))
        (func $throw (type $unary) (throw $oops (local.get 0)))
        (func (export "indirect") (type $unary) (call_indirect (type $unary) (local.get 0) (i32.const 0)))
        (func (export "caught") (type $unary)
            (block $l (result i32) (try_table (catch $oops $l) (drop (call $throw (local.get 0)))) (i32.const -1)))
        (func (export "list") (type $unary) (local $list anyref)
            (loop (local.set $list (struct.new $node (local.get 0) (ref.cast (ref null $node) (local.get $list))))
                (br_if 0 (local.tee 0 (i32.sub (local.get 0) (i32.const 1)))))
            (struct.get $node 0 (struct.get $node 1 (ref.cast (ref $node) (local.get $list)))))
        (func (export "copy") (type $unary)
            (memory.copy (i32.const 0) (i32.const 70000) (local.get 0))
            (memory.fill (i32.const 1) (i32.const 0) (local.get 0))
            (i32.load (i32.const 0)))
        (func $legacy (export "legacy") (type $unary)
            try (result i32) (call $throw (local.get 0)) catch $oops i32.const 100 local.get 0 i32.div_u i32.add end)
        (func $half (param f64) (result f64) (f64.mul (local.get 0) (f64.const 0.5)))
        (func (export "spin") (type $unary) (local v128) (local $x f64)
            (loop (local.set $x (call $half (f64.add (local.get $x) (f64.const 3))))
                (br_if 0 (local.tee 0 (i32.sub (local.get 0) (i32.const 1)))))
            (i32.trunc_f64_s (f64.nearest (local.get $x))))
        {filler})"#,
        "x".repeat(70_000)
    )
}

fn call(module: &Module, name: &str, argument: i32) -> Result<i32> {
    let mut store = Store::new(module.engine(), ());
    store.set_epoch_deadline(1);
    let _ = store.set_fuel(u64::MAX);
    let instance = Instance::new(&mut store, module, &[])?;
    (instance.get_typed_func::<i32, i32>(&mut store, name)?).call(&mut store, argument)
}

/// Checks each export, and returns the backtrace of a trap in a translated body.
fn exercise(module: &Module) -> String {
    for (name, argument, result) in [
        ("indirect", 21, 42),
        ("caught", 5, 5),
        ("list", 200_000, 2),
        ("copy", 1000, 7),
        ("legacy", 10, 20),
        ("spin", 100, 3),
    ] {
        assert_eq!(call(module, name, argument).unwrap(), result, "{name}");
    }
    let trap = call(module, "legacy", 0).unwrap_err();
    assert_eq!(trap.downcast_ref(), Some(&Trap::IntegerDivisionByZero));
    trap.downcast_ref::<WasmBacktrace>().unwrap().to_string()
}

/// An engine, and how many functions it has compiled for a tier.
fn counting(mut config: Config, tier: Tier) -> (Engine, Arc<AtomicU32>) {
    let count = Arc::new(AtomicU32::new(0));
    let counter = count.clone();
    config.on_tier_event(move |event| {
        counter.fetch_add((event.tier == tier).into(), Relaxed);
    });
    (Engine::new(&config).unwrap(), count)
}

fn config(gates: &[(&str, &str)]) -> Config {
    let mut config = Config::new();
    for (name, value) in gates {
        config.gate(name, value).unwrap();
    }
    config
}

#[test]
fn code_runs_in_another_engine_copied_or_mapped_whatever_its_type_ids() {
    let mut metered = config(&[("baseline", "lazy"), ("optimize", "off")]);
    metered.consume_fuel(true).epoch_interruption(true);
    let others = [
        config(&[
            ("baseline", "lazy"),
            ("optimize", "off"),
            ("guard-pages", "off"),
        ]),
        config(&[("optimize", "eager")]),
        config(&[("baseline", "off"), ("optimize", "off")]),
    ];
    let file = tempfile::NamedTempFile::new().unwrap();
    for config in [metered].into_iter().chain(others) {
        let original = Module::new(&Engine::new(&config).unwrap(), text()).unwrap();
        let (bytes, backtrace) = (original.serialize().unwrap(), exercise(&original));
        std::fs::write(&file, &bytes).unwrap();
        for earlier in [
            "(module)",
            "(module (type (array i8)) (type (func (param f32))))",
        ] {
            let (engine, compiled) = counting(config.clone(), Tier::Baseline);
            let _earlier = Module::new(&engine, earlier).unwrap();
            // SAFETY: this test made them, and changes the file only once the module is gone.
            let [mapped, copied] = unsafe {
                [
                    Module::deserialize_file(&engine, &file),
                    Module::deserialize(&engine, &bytes),
                ]
            };
            let (mapped, copied) = (mapped.unwrap(), copied.unwrap());
            // SAFETY: as above.
            let again = unsafe { Module::deserialize(&engine, mapped.serialize().unwrap()) };
            for module in [mapped, copied, again.unwrap()] {
                assert_eq!(exercise(&module), backtrace);
            }
            assert_eq!(compiled.load(Relaxed), 0);
        }
    }
}

#[test]
fn a_mapped_function_moves_up_and_its_pages_serve_later_modules() {
    let (engine, optimized) = counting(config(&[("optimize-threshold", "10")]), Tier::Optimized);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, engine.precompile_module(text().as_bytes()).unwrap()).unwrap();
    // SAFETY: this test made it, and changes it only once the module is gone.
    let module = unsafe { Module::deserialize_file(&engine, &file) }.unwrap();
    let started = std::time::Instant::now();
    while cfg!(feature = "optimizer") && optimized.load(Relaxed) == 0 {
        assert_eq!(call(&module, "spin", 1_000_000).unwrap(), 3);
        assert!(started.elapsed().as_secs() < 100);
    }
    assert_eq!(call(&module, "spin", 1000).unwrap(), 3);
    drop(module);
    let eager = Engine::new(&config(&[("baseline", "eager")])).unwrap();
    exercise(&Module::new(&eager, text()).unwrap());
}

#[test]
fn bytes_that_are_foreign_damaged_or_for_other_settings_are_refused() {
    let engine = Engine::default();
    let bytes = engine
        .precompile_module(b"(module (func (export \"f\")))")
        .unwrap();
    let refusal = |engine: &Engine, bytes: &[u8]| {
        // SAFETY: all are refused.
        let error = unsafe { Module::deserialize(engine, bytes) }.unwrap_err();
        error.downcast::<DeserializeError>().unwrap()
    };
    for foreign in [&b""[..], b"\0asm\x01\0\0\0"] {
        assert!(matches!(
            refusal(&engine, foreign),
            DeserializeError::Foreign
        ));
    }
    for at in 8..bytes.len() {
        let mut flipped = bytes.clone();
        flipped[at] ^= 1;
        for damaged in [&flipped, &bytes[..at]] {
            assert!(matches!(
                refusal(&engine, damaged),
                DeserializeError::Damaged
            ));
        }
    }
    let fueled = Engine::new(Config::new().consume_fuel(true)).unwrap();
    assert!(refusal(&fueled, &bytes).to_string().contains("fuel=off"));
    let unasked = Module::new(&engine, &bytes).unwrap_err();
    assert!(unasked.to_string().contains("precompiled"), "{unasked}");
}

#[test]
fn an_engine_that_is_given_a_cache_writes_to_it_when_it_is_dropped() {
    let folder = tempfile::tempdir().unwrap();
    let mut settings = CacheConfig::new();
    settings.with_directory(folder.path().join("cache"));
    let cache = Cache::new(settings).unwrap();
    let binary = [
        wat::parse_str(text()).unwrap(),
        [0, 0x80, 0x80, 0x40].into(),
        vec![0; 1 << 20],
    ]
    .concat();
    let runs = [(); 3].map(|()| {
        let engine = Engine::new(Config::new().cache(Some(cache.clone()))).unwrap();
        let module = Module::new(&engine, &binary).unwrap();
        exercise(&module);
        module.is_precompiled()
    });
    assert_eq!([runs[0], runs[2]], [false, cfg!(feature = "baseline")]);
    assert_eq!(cache.entries().unwrap().len(), 1);
}
