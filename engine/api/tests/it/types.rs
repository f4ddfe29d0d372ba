//! An engine forgets the types that nothing uses, and no others.

use std::thread;

use breakeven::*;

use crate::guest::*;

/// Counts the types that an engine has.
fn counter(engine: &Engine) -> impl Fn() -> usize + use<> {
    let empty = Module::new(engine, "(module)").unwrap();
    move || empty.info().registry.registry().count()
}

/// Takes every free id for a struct of another layout, and gives the module that has them.
fn take_free_ids(engine: &Engine) -> Module {
    let types = each(1..40, |len| {
        format!("(type (struct {}))", "(field anyref)".repeat(len))
    });
    Module::new(engine, types).unwrap()
}

#[test]
fn a_modules_types_go_with_its_last_store_even_if_it_is_refused() {
    let engine = Engine::new(&config("baseline=eager")).unwrap();
    let (count, mut guest) = (counter(&engine), Guest::new(&engine));
    let module = r#"(rec (type $a (struct (field (ref null $b)))) (type $b (array (ref null $a))))
        (tag $e (param (ref $a))) (func (export "run") (throw $e (struct.new_default $a)))"#;
    guest.load(module).run("run", &[]).unwrap_err();
    assert_eq!(count(), 4);
    drop(guest);
    assert_eq!(count(), 0);
    Module::new(&engine, "(type (struct)) (func (result i32))").unwrap_err();
    assert_eq!(count(), 0);
}

#[test]
fn a_hosts_type_keeps_those_that_it_names_and_still_matches_a_later_module() {
    let engine = engine();
    let text = r#"(type $a (sub (struct))) (type $b (sub $a (struct (field i8))))
        (func (import "" "f") (param (ref $b)))"#;
    let import = || {
        Module::new(&engine, text)
            .unwrap()
            .imports()
            .next()
            .unwrap()
            .ty()
    };
    let (count, ty) = (counter(&engine), import().unwrap_func().clone());
    assert_eq!(count(), 3);
    let _others = take_free_ids(&engine);
    assert_eq!(&ty, import().unwrap_func());
}

#[test]
fn what_the_host_puts_in_a_store_keeps_its_type() {
    type Make = fn(&mut Store<()>, &StructType) -> Box<dyn Fn(&mut Store<()>) -> ValType>;
    fn null(ty: &StructType) -> RefType {
        RefType::new(true, ty.clone().into())
    }
    fn taking(ty: &StructType) -> FuncType {
        FuncType::new(ty.engine(), [null(ty).into()], [])
    }
    let makers: [Make; 5] = [
        |store, ty| {
            let func = Func::new(store, taking(ty), |_, _, _| Ok(()));
            Box::new(move |store| func.ty(store).param(0).unwrap())
        },
        |store, ty| {
            let tag = Tag::new(store, &TagType::new(taking(ty))).unwrap();
            Box::new(move |store| tag.ty(store).ty().param(0).unwrap())
        },
        |store, ty| {
            let ty = GlobalType::new(null(ty).into(), Mutability::Var);
            let global = Global::new(store, ty, Val::AnyRef(None)).unwrap();
            Box::new(move |store| global.ty(store).content().clone())
        },
        |store, ty| {
            let table = Table::new(store, TableType::new(null(ty), 1, None), Ref::Any(None));
            let table = table.unwrap();
            Box::new(move |store| table.ty(store).element().clone().into())
        },
        |store, ty| {
            let allocator = StructRefPre::new(&mut *store, ty.clone());
            let object = StructRef::new(store, &allocator, &[Val::I64(-1)]).unwrap();
            Box::new(move |store| {
                store.gc(None).unwrap();
                assert_eq!(object.field(&mut *store, 0).unwrap().unwrap_i64(), -1);
                null(&object.ty(store).unwrap()).into()
            })
        },
    ];
    for make in makers {
        let engine = engine();
        let field = FieldType::new(Mutability::Const, ValType::I64.into());
        let ty = || StructType::new(&engine, [field.clone()]).unwrap();
        let (count, mut store) = (counter(&engine), Store::new(&engine, ()));
        let type_in = make(&mut store, &ty());
        let others = take_free_ids(&engine);
        assert_eq!(type_in(&mut store), null(&ty()).into());
        drop((store, others));
        assert_eq!(count(), 0);
    }
}

#[test]
fn a_linkers_function_keeps_the_type_that_it_learnt_from_a_module() {
    let engine = engine();
    let mut linker = Linker::new(&engine);
    linker.func_wrap("", "f", |n: i64| n as i32).unwrap();
    let text = r#"(func $f (import "" "f") (param i64) (result i32))
        (func (export "run") (result i32) (call $f (i64.const 7)))"#;
    let mut others = Vec::new();
    for _ in 0..2 {
        let mut guest = Guest::new(&engine);
        guest.linker = linker.clone();
        assert_eq!(guest.load(text).int("run", ()), 7);
        drop(guest);
        others.push(take_free_ids(&engine));
    }
}

#[test]
fn a_module_calls_and_casts_what_has_a_subtype_that_it_does_not_declare() {
    let shared = "(type $s (sub (struct))) (type $f (sub (func (result (ref $s)))))";
    let below = each(0..9, |n| format!("(type $s{} (sub $s{n} (struct)))", n + 1));
    each_mix(|guest| {
        let giver = format!(
            r#"{shared} (type $s0 (sub $s (struct))) {below} (type $g (sub $f (func (result (ref $s9)))))
            (func $g (export "g") (type $g) (struct.new $s9))"#
        );
        guest.load(giver).register("giver");
        guest.load(format!(
            r#"{shared} (func $g (import "giver" "g") (type $f)) (table funcref (elem $g))
            (func (export "run") (result i32)
              (drop (call $g)) (drop (call_ref $f (ref.func $g)))
              (ref.test (ref $s) (call_indirect (type $f) (i32.const 0))))"#
        ));
        assert_eq!(guest.int("run", ()), 1);
    });
}

#[test]
fn threads_that_load_and_drop_the_same_types_agree_on_them() {
    let engine = Engine::new(&config("")).unwrap();
    let ty = "(type $a (struct (field i32))) (type $f (func (result (ref $a))))";
    let [giver, taker] = [
        format!(r#"{ty} (func (export "f") (type $f) (struct.new $a (i32.const 5)))"#),
        format!(
            r#"{ty} (func $f (import "giver" "f") (type $f))
            (func (export "run") (result i32) (struct.get $a 0 (ref.cast (ref $a) (call $f))))"#
        ),
    ]
    .map(|text| wat::parse_str(text).unwrap());
    thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                for _ in 0..200 {
                    let mut guest = Guest::new(&engine);
                    guest.load(&giver).register("giver");
                    assert_eq!(guest.load(&taker).int("run", ()), 5);
                }
            });
        }
    });
    assert_eq!(counter(&engine)(), 0);
}

#[test]
fn a_long_chain_of_types_is_dropped_without_recursion() {
    let engine = engine();
    let (count, mut ty) = (counter(&engine), FuncType::new(&engine, [], []));
    for _ in 0..30_000 {
        ty = FuncType::new(&engine, [RefType::new(true, ty.into()).into()], []);
    }
    assert_eq!(count(), 30_001);
    drop(ty);
    assert_eq!(count(), 0);
}
