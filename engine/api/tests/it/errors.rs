//! What bad modules, wrong names and misplaced handles are told.

use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};

use breakeven::*;

use crate::guest::*;

#[test]
fn a_bad_module_gets_its_kind_and_offset_and_a_gated_one_its_flag() {
    let engine = Engine::new(Config::new().wasm_simd(false)).unwrap();
    let truncated = error_of(Module::from_binary(&engine, b"\0asm\x01\0\0\0\x01\x05"));
    let truncated: &ModuleError = truncated.downcast_ref().unwrap();
    assert_eq!(truncated.kind(), ModuleErrorKind::Malformed);
    assert!((8..=10).contains(&truncated.offset()));
    assert_error(
        Module::new(&engine, "(module (func (param v128)))"),
        "--gate simd=on",
    );
    assert_error(Module::new(&engine, "(module\n (funk))"), ":2:3");
    assert_error(Module::from_binary(&engine, b"(module)"), "magic header");
    assert_error(
        Config::new().gate("endtabel", "scan"),
        "did you mean `endtable`",
    );
}

#[test]
fn validate_checks_every_body_even_when_loading_would_not() {
    let engine = Engine::new(Config::new().gate("lazy-validate", "on").unwrap()).unwrap();
    let module = Module::new(&engine, r#"(func (export "f") (result i32))"#).unwrap();
    assert_error(
        Module::validate(&engine, &module.info().bytes),
        "type mismatch",
    );
    let guest = &mut Guest::new(&engine);
    assert!(error_of(guest.instantiate(&module).unwrap().run("f", &[])).is::<ModuleError>());
}

#[test]
fn a_file_loads_however_it_was_saved_and_errors_name_it() {
    let folder = tempfile::Builder::new().prefix("é a").tempdir().unwrap();
    let (engine, path) = (Engine::default(), folder.path().join("my module.wat"));
    assert_error(Module::from_file(&engine, &path), "my module.wat");
    fs::write(
        &path,
        "\u{feff}(module $named ;; note\r\n (memory (export \"m\") 1))\r\n",
    )
    .unwrap();
    let module = Module::from_file(&engine, &path).unwrap();
    assert_eq!(module.name(), Some("named"));
    assert_eq!(
        module.get_export("m"),
        Some(MemoryType::new(1, None).into())
    );
    fs::write(&path, "(module\r\n (funk))").unwrap();
    assert_error(Module::from_file(&engine, &path), "my module.wat:2:3");
}

#[test]
fn owned_bytes_are_not_copied() {
    let bytes = b"\0asm\x01\0\0\0".to_vec();
    let address = bytes.as_ptr();
    let module = Module::from_vec(&Engine::default(), bytes).unwrap();
    assert_eq!(module.info().bytes.as_ptr(), address);
}

#[test]
fn a_wrong_export_lists_the_nearest() {
    let guest = &mut Guest::new(&engine());
    let others = each(0..50, |i| format!(r#"(func (export "other{i}"))"#));
    guest.load(format!(
        r#"{others} (func (export "fibonacci")) (memory (export "memory") 0)"#
    ));
    let message = error_of(guest.run("fibonaci", &[])).to_string();
    assert!(
        message.contains("`fibonacci`") && message.len() < 200,
        "{message}"
    );
    assert_error(
        guest.run("memory", &[]),
        "`memory` is a memory, not a function",
    );
    assert_error(guest.load("(module)").run("f", &[]), "exports no functions");
}

#[test]
fn a_trap_prints_its_cause_and_named_frames() {
    let guest = &mut Guest::new(&engine());
    guest.load(r#"(module $app (func $inner unreachable) (func (export "f") (call $inner)))"#);
    let report = format!("{:?}", error_of(guest.run("f", &[])));
    for part in ["unreachable", "app!inner", "app!<function 1>"] {
        assert!(report.contains(part), "{report}");
    }
}

#[test]
fn a_handle_is_refused_by_every_other_store() {
    let engine = engine();
    let module = r#"(func (export "f") (param funcref externref)) (memory (export "m") 1)
        (table (export "t") 1 funcref) (global (export "g") (mut funcref) (ref.null func))"#;
    let [home, away] = &mut [(); 2].map(|()| {
        let mut guest = Guest::new(&engine);
        guest.load(module);
        guest
    });
    let handles = |guest: &mut Guest| {
        let (instance, store) = (guest.instance(), &mut guest.store);
        let func = instance.get_func(&mut *store, "f").unwrap();
        let memory = instance.get_memory(&mut *store, "m").unwrap();
        let table = instance.get_table(&mut *store, "t").unwrap();
        (
            func,
            memory,
            table,
            instance.get_global(store, "g").unwrap(),
        )
    };
    let (func, memory, table, global) = handles(home);
    let (own_func, _, own_table, own_global) = handles(away);
    let typed = |func: Func, store: &Store<()>| {
        func.typed::<(Option<Func>, Option<Rooted<ExternRef>>), ()>(store)
    };
    let external = ExternRef::new(&mut home.store, 1).unwrap();
    let nulls = [Val::FuncRef(None), Val::ExternRef(None)];
    let importer = Module::new(&engine, r#"(import "" "" (memory 1))"#).unwrap();
    let store = &mut away.store;
    let smuggler = Func::wrap(&mut *store, move || func);

    let attempts = [
        func.call(&mut *store, &nulls, &mut []),
        typed(func, store).map(drop),
        typed(func, &home.store)
            .unwrap()
            .call(&mut *store, (None, None)),
        typed(own_func, store)
            .unwrap()
            .call(&mut *store, (Some(func), None)),
        typed(own_func, store)
            .unwrap()
            .call(&mut *store, (None, Some(external))),
        own_func.call(&mut *store, &[func.into(), nulls[1]], &mut []),
        smuggler.call(&mut *store, &[], &mut [nulls[0]]),
        memory.grow(&mut *store, 1).map(drop),
        table.set(&mut *store, 0, Ref::Func(None)),
        own_table.set(&mut *store, 0, func.into()),
        Table::copy(&mut *store, &own_table, 0, &table, 0, 1),
        global.set(&mut *store, nulls[0]),
        own_global.set(&mut *store, func.into()),
        external.data(&*store).map(drop),
        home.instance().require_func(&mut *store, "f").map(drop),
        Instance::new(&mut *store, &importer, &[memory.into()]).map(drop),
        Linker::new(&engine)
            .define(&*store, "", "", memory)
            .map(drop),
        Linker::new(&engine)
            .define(&home.store, "", "", memory)
            .unwrap()
            .instantiate(&mut *store, &importer)
            .map(drop),
    ];
    for attempt in attempts {
        assert_error(attempt, "belongs to another store");
    }
    assert!(memory.read(&*store, 0, &mut [0]).is_err());
    let panic = catch_unwind(AssertUnwindSafe(|| memory.data(&*store).len())).unwrap_err();
    assert!(
        panic
            .downcast_ref::<String>()
            .unwrap()
            .contains("belongs to another store")
    );
}

#[test]
fn a_module_linker_or_type_is_refused_by_every_other_engine() {
    let (home, away) = (engine(), engine());
    let store = &mut Store::new(&away, ());
    let (module, own_module) = (
        Module::new(&home, "(module)").unwrap(),
        Module::new(&away, "(module)").unwrap(),
    );
    let ty = FuncType::new(&home, [], []);
    let reference = RefType::new(true, ty.clone().into());
    let shared = SharedMemory::new(&home, MemoryType::shared(1, 1)).unwrap();
    let attempts = [
        Instance::new(&mut *store, &module, &[]).map(drop),
        Linker::new(&home)
            .instantiate(&mut *store, &own_module)
            .map(drop),
        Linker::new(&home)
            .instantiate_pre(&module)
            .unwrap()
            .instantiate(&mut *store)
            .map(drop),
        Linker::<()>::new(&away).instantiate_pre(&module).map(drop),
        Linker::<()>::new(&away)
            .func_new("", "", ty.clone(), |_, _, _| Ok(()))
            .map(drop),
        Linker::new(&away).define(&*store, "", "", shared).map(drop),
        Tag::new(&mut *store, &TagType::new(ty.clone())).map(drop),
        Table::new(
            &mut *store,
            TableType::new(reference.clone(), 0, None),
            Ref::Func(None),
        )
        .map(drop),
        FuncType::try_new(&away, [reference.into()], []).map(drop),
    ];
    for attempt in attempts {
        assert_error(attempt, "belongs to another engine");
    }
    assert!(!ty.matches(&FuncType::new(&away, [], [])));
}

#[test]
fn what_threads_share_is_send_and_sync() {
    fn check<T: Send + Sync>() {}
    check::<(
        Config,
        Engine,
        Module,
        Linker<*const ()>,
        InstancePre<*const ()>,
        Store<()>,
    )>();
    check::<(
        Func,
        TypedFunc<i32, ()>,
        Extern,
        Val,
        Error,
        OwnedRooted<AnyRef>,
    )>();
}
