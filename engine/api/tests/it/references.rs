//! Host values, structs, arrays and exceptions, and how the host keeps them alive.

use std::sync::Arc;

use breakeven::*;

use crate::guest::*;

#[test]
fn a_host_value_lives_as_long_as_a_root_or_the_guest_holds_it() {
    let guest = &mut Guest::new(&engine());
    guest.load(r#"(global (mut externref) (ref.null extern)) (func (export "keep") (param externref) (global.set 0 (local.get 0)))"#);
    let keep = guest
        .instance()
        .get_typed_func::<Option<Rooted<ExternRef>>, ()>(&mut guest.store, "keep")
        .unwrap();
    let (store, token) = (&mut guest.store, Arc::new(()));
    let alive = |store: &mut Store<()>| {
        store.gc(None).unwrap();
        Arc::strong_count(&token) - 1
    };

    let mut scope = RootScope::new(&mut *store);
    let [scoped, owned, kept] =
        [(); 3].map(|()| ExternRef::new(&mut scope, token.clone()).unwrap());
    let owned = owned.to_owned_rooted(&mut scope).unwrap();
    keep.call(&mut scope, Some(kept)).unwrap();
    scope.as_context_mut().gc(None).unwrap();
    assert!(scoped.data(&scope).unwrap().unwrap().is::<Arc<()>>());
    drop(scope);

    assert_eq!(alive(store), 2);
    ExternRef::new(&mut *store, "in the same place").unwrap();
    assert_error(scoped.data(&*store), "scope has ended");
    assert!(owned.data(&*store).unwrap().unwrap().is::<Arc<()>>());
    drop(owned);
    assert_eq!(alive(store), 1);
    keep.call(&mut *store, None).unwrap();
    assert_eq!(alive(store), 0);
}

#[test]
fn a_host_function_is_a_scope_and_its_values_survive_collections() {
    each_mix(|guest| {
        let token = Arc::new(());
        let held = token.clone();
        let join = move |mut caller: Caller<'_, ()>, a: Rooted<ExternRef>, b: Rooted<ExternRef>| {
            ExternRef::new(&mut caller, held.clone())?;
            caller.gc(None)?;
            let text = |part: Rooted<ExternRef>| {
                part.data(&caller)
                    .unwrap()
                    .unwrap()
                    .downcast_ref::<String>()
                    .unwrap()
                    .clone()
            };
            let joined = text(a) + &text(b);
            ExternRef::new(&mut caller, joined)
        };
        guest.linker.func_wrap("host", "join", join).unwrap();
        guest.load(
            r#"(import "host" "join" (func $join (param (ref extern) (ref extern)) (result (ref extern))))
            (func (export "thrice") (param (ref extern)) (result (ref extern))
              (call $join (local.get 0) (call $join (local.get 0) (local.get 0))))"#,
        );
        let word = ExternRef::new(&mut guest.store, "ab".to_owned()).unwrap();
        let joined: Rooted<ExternRef> = guest.call("thrice", word);
        guest.store.gc(None).unwrap();
        assert_eq!(
            joined.data(&guest.store).unwrap().unwrap().downcast_ref(),
            Some(&"ababab".to_owned())
        );
        assert_eq!(Arc::strong_count(&token), 2);
    });
}

#[test]
fn the_host_builds_and_reads_structs_and_arrays() {
    each_mix(|guest| {
        let engine = guest.store.engine().clone();
        let bytes = ArrayType::new(&engine, FieldType::new(Mutability::Var, StorageType::I8));
        let name = ValType::Ref(RefType::new(false, bytes.clone().into()));
        let fields = [
            FieldType::new(Mutability::Var, ValType::F64.into()),
            FieldType::new(Mutability::Const, name.into()),
        ];
        let record = StructType::new(&engine, fields).unwrap();
        guest.load(
            r#"(type $bytes (array (mut i8))) (type $record (struct (field (mut f64) (ref $bytes))))
            (func (export "twin") (param (ref $record)) (result (ref $record))
              (array.set $bytes (struct.get $record 1 (local.get 0)) (i32.const 0) (i32.const 0x157))
              (struct.new $record (f64.neg (struct.get $record 0 (local.get 0))) (struct.get $record 1 (local.get 0))))"#,
        );
        let store = &mut guest.store;
        let (new_bytes, new_record) = (
            ArrayRefPre::new(&mut *store, bytes),
            StructRefPre::new(&mut *store, record.clone()),
        );
        let name = ArrayRef::new_from_i8_slice(&mut *store, &new_bytes, b"wasm").unwrap();
        let first = StructRef::new(&mut *store, &new_record, &[0_f64.into(), name.into()]).unwrap();
        first.set_field(&mut *store, 0, 2.5_f64.into()).unwrap();
        name.set(&mut *store, 3, Val::I32(-1)).unwrap();

        assert_error(
            StructRef::new(&mut *store, &new_record, &[0_f64.into(), first.into()]),
            "type mismatch",
        );
        assert_error(
            StructRef::new(&mut *store, &new_record, &[]),
            "has 2 fields, not 0",
        );
        assert_error(first.set_field(&mut *store, 1, name.into()), "immutable");
        assert_error(first.field(&mut *store, 2), "no field 2");
        assert_eq!(trap_of(name.get(&mut *store, 4)), Trap::ArrayOutOfBounds);
        assert_error(
            guest.try_call::<_, Rooted<StructRef>>("twin", name.to_anyref()),
            "type mismatch",
        );

        let twin: Rooted<StructRef> = guest.call("twin", first);
        let store = &mut guest.store;
        assert_eq!(twin.ty(&*store).unwrap(), record);
        assert_eq!(twin.field(&mut *store, 0).unwrap().unwrap_f64(), -2.5);
        let shared = *twin.field(&mut *store, 1).unwrap().unwrap_anyref().unwrap();
        assert!(Rooted::ref_eq(&*store, &shared, &name.to_anyref()).unwrap());
        assert!(!Rooted::ref_eq(&*store, &first, &twin).unwrap());
        let mut text = [0; 4];
        shared
            .unwrap_array(&*store)
            .unwrap()
            .copy_to_i8_slice(&mut *store, &mut text)
            .unwrap();
        assert_eq!(&text, b"Was\xff");
    });
}

#[test]
fn an_i31_keeps_31_bits_through_either_hierarchy() {
    let store = &mut Store::new(&engine(), ());
    assert!(I31::new_i32(1 << 30).is_none() && I31::new_u32(1 << 31).is_none());
    let any = AnyRef::from_i31(&mut *store, I31::new_i32(-5).unwrap());
    let external = ExternRef::convert_any(&mut *store, any).unwrap();
    assert!(external.data(&*store).unwrap().is_none());
    let back = AnyRef::convert_extern(&mut *store, external)
        .unwrap()
        .unwrap_i31(&*store)
        .unwrap();
    assert_eq!((back.get_i32(), back.get_u32()), (-5, 0x7fff_fffb));
    assert_eq!(any.ty(&*store).unwrap(), HeapType::I31);
}

#[test]
fn the_host_throws_and_catches_exceptions() {
    each_mix(|guest| {
        let tag_type = TagType::new(FuncType::new(
            guest.store.engine(),
            [ValType::I32, ValType::F64],
            [],
        ));
        let tag = Tag::new(&mut guest.store, &tag_type).unwrap();
        let throw = move |mut caller: Caller<'_, ()>| -> Result<()> {
            let allocator = ExnRefPre::new(&mut caller, ExnType::from_tag_type(&tag_type)?);
            let exception = ExnRef::new(
                &mut caller,
                &allocator,
                &tag,
                &[Val::I32(4), 0.5_f64.into()],
            )?;
            caller.as_context_mut().throw(exception)
        };
        guest.linker.func_wrap("host", "throw", throw).unwrap();
        guest
            .linker
            .define(&guest.store, "host", "tag", tag)
            .unwrap();
        guest.load(
            r#"(import "host" "tag" (tag $t (param i32 f64))) (import "host" "throw" (func $throw))
            (func (export "f")
              (throw $t (f64.neg (block (result i32 f64) (try_table (catch $t 0) (call $throw)) (unreachable)))))"#,
        );
        assert!(error_of(guest.run("f", &[])).is::<ThrownException>());
        let store = &mut guest.store;
        store.gc(None).unwrap();
        let exception = store.take_pending_exception().unwrap();
        assert!(!store.has_pending_exception());
        assert!(Tag::eq(&exception.tag(&mut *store).unwrap(), &tag, &*store));
        let payload: Vec<_> = exception.fields(&mut *store).unwrap().collect();
        assert_eq!(bits(&payload), bits(&[Val::I32(4), (-0.5_f64).into()]));
    });
}

#[test]
fn a_body_that_is_validated_late_may_be_the_first_to_need_the_heap() {
    let lazily = |config: &mut Config| _ = config.gate("lazy-validate", "on").unwrap();
    each_mix_with(lazily, |guest| {
        guest.load(
            r#"(func (export "is_struct") (param externref) (result i32)
                (ref.test (ref struct) (any.convert_extern (local.get 0))))"#,
        );
        assert_eq!(guest.int("is_struct", None::<Rooted<ExternRef>>), 0);
    });
}
