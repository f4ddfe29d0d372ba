//! Resolving imports by name.

use breakeven::*;

use crate::guest::*;

#[test]
fn a_missing_or_mismatched_import_is_named_with_its_type() {
    let guest = &mut Guest::new(&engine());
    guest.linker.func_wrap("env", "print", |_: i32| ()).unwrap();
    let missing =
        error_of(guest.try_load(r#"(import "env" "pint" (func (param i32) (result f32)))"#));
    assert_eq!(
        missing.downcast_ref().map(LinkError::kind),
        Some(LinkErrorKind::UnknownImport)
    );
    assert_error(
        Err::<(), _>(missing),
        "`env::pint` of type (func (param i32) (result f32))",
    );
    assert_error(
        guest.try_load(r#"(import "env" "pint" (func))"#),
        "`env::print`",
    );
    assert_error(
        guest.try_load(r#"(import "env" "print" (func (param i64)))"#),
        "`env::print`: expected (func (param i64)), found (func (param i32))",
    );
    let module = Module::new(guest.store.engine(), r#"(import "a" "b" (memory 2))"#).unwrap();
    assert_error(
        Instance::new(&mut guest.store, &module, &[]),
        "`a::b` of type (memory 2)",
    );
    let memory = Memory::new(&mut guest.store, MemoryType::new(1, None)).unwrap();
    assert_error(
        Instance::new(&mut guest.store, &module, &[memory.into()]),
        "found (memory 1)",
    );
    memory.grow(&mut guest.store, 1).unwrap();
    Instance::new(&mut guest.store, &module, &[memory.into()]).unwrap();
    assert_error(
        Instance::new(&mut guest.store, &module, &[memory.into(), memory.into()]),
        "has 1 import, not 2",
    );
}

#[test]
fn a_host_function_matches_only_the_plain_type_of_its_signature() {
    let lookalikes = [
        "(type $t (sub (func)))",
        "(rec (type $t (func)) (type (struct)))",
        "(type $s (sub (func))) (type $t (sub final $s (func)))",
    ];
    for ty in lookalikes {
        let guest = &mut Guest::new(&engine());
        guest.linker.func_wrap("host", "f", || ()).unwrap();
        let module = format!(r#"{ty} (import "host" "f" (func (type $t)))"#);
        assert_error(guest.try_load(module), "another recursion group");
        guest.load(r#"(import "host" "f" (func))"#);
    }
}

#[test]
fn a_name_is_defined_once_unless_shadowing_is_allowed() {
    let guest = &mut Guest::new(&engine());
    guest
        .linker
        .func_wrap("a", "bc", || 1)
        .unwrap()
        .func_wrap("ab", "c", || 2)
        .unwrap();
    assert_error(
        guest.linker.func_wrap("a", "bc", || 3),
        "`a::bc` is defined already",
    );
    guest.linker.alias("a", "bc", "old", "one").unwrap();
    guest
        .linker
        .allow_shadowing(true)
        .func_wrap("a", "bc", || 4)
        .unwrap();
    guest.linker.alias_module("ab", "copy").unwrap();
    let names = [("old", "one"), ("copy", "c"), ("a", "bc")];
    guest.load(each(names, |(module, name)| {
        format!(r#"(func (export "{name}") (import "{module}" "{name}") (result i32))"#)
    }));
    assert_eq!(names.map(|(_, name)| guest.int(name, ())), [1, 2, 4]);
    assert_eq!(guest.linker.iter(&mut guest.store).count(), 4);
}

#[test]
fn one_linker_serves_many_stores_each_with_its_own_data() {
    let engine = Engine::default();
    let module = Module::new(&engine, r#"(import "host" "tick" (func)) (start 0)"#).unwrap();
    let mut linker = Linker::new(&engine);
    linker
        .func_wrap("host", "tick", |mut caller: Caller<'_, u32>| {
            *caller.data_mut() += 1
        })
        .unwrap();
    let ready = linker.instantiate_pre(&module).unwrap();
    drop(linker);
    for start in [10, 20] {
        let mut store = Store::new(&engine, start);
        ready.instantiate(&mut store).unwrap();
        ready.instantiate(&mut store).unwrap();
        assert_eq!(*store.data(), start + 2);
    }
}

#[test]
fn a_command_starts_afresh_at_each_call_and_a_reactor_is_initialised_once() {
    let guest = &mut Guest::new(&engine());
    for (name, entry) in [("command", "_start"), ("reactor", "_initialize")] {
        let module = format!(
            r#"(global $n (mut i32) (i32.const 0))
            (func (export "{entry}") (global.set $n (i32.const 100)))
            (func (export "next") (result i32)
              (global.set $n (i32.add (global.get $n) (i32.const 1))) (global.get $n))"#
        );
        let module = Module::new(guest.store.engine(), module).unwrap();
        guest
            .linker
            .module(&mut guest.store, name, &module)
            .unwrap();
    }
    guest.load(each(["command", "reactor"], |name| {
        format!(r#"(func (export "{name}") (import "{name}" "next") (result i32))"#)
    }));
    let results = ["command", "command", "reactor", "reactor"].map(|name| guest.int(name, ()));
    assert_eq!(results, [1, 1, 101, 102]);
    let start = guest
        .linker
        .get_default(&mut guest.store, "command")
        .unwrap();
    start.call(&mut guest.store, &[], &mut []).unwrap();
}

#[test]
fn unknown_imports_can_trap_or_give_defaults() {
    let engine = engine();
    let module = Module::new(
        &engine,
        r#"(func (export "f") (import "env" "f") (result i64))"#,
    )
    .unwrap();
    let guest = &mut Guest::new(&engine);
    guest
        .linker
        .define_unknown_imports_as_traps(&module)
        .unwrap();
    assert_error(
        guest.instantiate(&module).unwrap().run("f", &[]),
        "unknown import `env::f`",
    );

    let module = r#"(func (export "f") (import "env" "f") (result i64)) (import "env" "m" (memory 2))
        (import "env" "t" (table 1 funcref)) (import "env" "g" (global f32)) (import "env" "e" (tag))"#;
    let module = Module::new(&engine, module).unwrap();
    let guest = &mut Guest::new(&engine);
    guest
        .linker
        .define_unknown_imports_as_default_values(&mut guest.store, &module)
        .unwrap();
    assert_eq!(
        guest.instantiate(&module).unwrap().call::<_, i64>("f", ()),
        0
    );
}

#[test]
fn a_module_lists_its_imports_and_exports_in_order() {
    let guest = &mut Guest::new(&engine());
    let module =
        r#"(global (export "z") (import "m" "g") (mut i64)) (tag (export "a") (param f32))"#;
    let module = Module::new(guest.store.engine(), module).unwrap();
    let imports: Vec<_> = module
        .imports()
        .map(|i| format!("{} {} {}", i.module(), i.name(), i.ty()))
        .collect();
    assert_eq!(imports, ["m g (global (mut i64))"]);
    let exports: Vec<_> = module.exports().map(|e| (e.name(), e.ty())).collect();
    assert_eq!(
        each(&exports, |(name, ty)| format!("{name} {ty}")),
        "z (global (mut i64)) a (tag (param f32)) "
    );

    guest
        .linker
        .define_unknown_imports_as_default_values(&mut guest.store, &module)
        .unwrap();
    let instance = guest.instantiate(&module).unwrap().instance();
    let names: Vec<_> = instance.exports(&guest.store).map(|e| e.name()).collect();
    assert_eq!(names, ["z", "a"]);
    for (name, ty) in exports {
        let by_index =
            instance.get_module_export(&mut guest.store, &module.get_export_index(name).unwrap());
        assert_eq!(by_index.unwrap().ty(&guest.store), ty);
    }
}
