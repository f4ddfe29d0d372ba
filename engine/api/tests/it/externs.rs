//! Memories, tables and globals from the host's side.

use breakeven::*;

use crate::guest::*;

#[test]
fn memory_accesses_are_all_or_nothing() {
    let store = &mut Store::new(&engine(), ());
    let memory = Memory::new(&mut *store, MemoryType::new(1, Some(2))).unwrap();
    memory.write(&mut *store, 65534, b"ab").unwrap();
    for offset in [65535, usize::MAX] {
        assert!(memory.write(&mut *store, offset, b"cd").is_err());
        assert!(memory.read(&*store, offset, &mut [0; 2]).is_err());
    }
    assert_eq!(memory.grow(&mut *store, 1).unwrap(), 1);
    assert_error(memory.grow(&mut *store, 1), "cannot grow");
    assert_error(memory.grow(&mut *store, u64::MAX), "cannot grow");
    let mut bytes = [9; 3];
    memory.read(&*store, 65534, &mut bytes).unwrap();
    assert_eq!((&bytes, memory.data_size(&*store)), (b"ab\0", 2 << 16));
}

#[test]
fn a_type_that_no_module_could_declare_is_refused() {
    let engine = engine();
    let store = &mut Store::new(&engine, ());
    assert_error(
        Memory::new(&mut *store, MemoryType::new(2, Some(1))),
        "greater than its maximum",
    );
    assert_error(
        Memory::new(&mut *store, MemoryType::new(65537, None)),
        "65536 pages",
    );
    assert_error(
        Memory::new(&mut *store, MemoryType::shared(1, 1)),
        "SharedMemory::new",
    );
    assert_error(
        SharedMemory::new(&engine, MemoryType::new(1, Some(1))),
        "not shared",
    );
    assert_error(
        MemoryType::builder().shared(true).build(),
        "needs a maximum",
    );
    assert_error(
        MemoryType::builder().page_size_log2(200).build(),
        "not 2^200",
    );
    assert_error(
        FuncType::try_new(&engine, vec![ValType::I32; 1001], []),
        "1001 parameters",
    );
    let bytes = MemoryType::builder()
        .min(5)
        .page_size_log2(0)
        .build()
        .unwrap();
    assert_eq!(
        Memory::new(&mut *store, bytes).unwrap().data(&*store),
        [0; 5]
    );
}

#[test]
fn a_table_holds_only_its_element_type() {
    let store = &mut Store::new(&engine(), ());
    let seven = Func::wrap(&mut *store, || 7);
    let table = Table::new(
        &mut *store,
        TableType::new(RefType::FUNCREF, 2, Some(4)),
        Ref::Func(None),
    )
    .unwrap();
    assert_eq!(table.grow(&mut *store, 2, seven.into()).unwrap(), 2);
    assert_error(table.grow(&mut *store, 1, seven.into()), "cannot grow");
    Table::copy(&mut *store, &table, 1, &table, 2, 1).unwrap();
    table.fill(&mut *store, 2, Ref::Func(None), 1).unwrap();
    assert_eq!(
        trap_of(table.fill(&mut *store, 3, Ref::Func(None), 2)),
        Trap::TableOutOfBounds
    );
    assert_eq!(
        trap_of(table.set(&mut *store, 4, seven.into())),
        Trap::TableOutOfBounds
    );
    let nulls = [0, 1, 2, 3, 4].map(|i| table.get(&mut *store, i).map(|item| item.is_null()));
    assert_eq!(
        nulls,
        [Some(true), Some(false), Some(true), Some(false), None]
    );
    let stored = *table.get(&mut *store, 1).unwrap().unwrap_func().unwrap();
    assert_eq!(
        stored
            .typed::<(), i32>(&*store)
            .unwrap()
            .call(&mut *store, ())
            .unwrap(),
        7
    );

    assert_error(
        table.set(&mut *store, 0, Ref::Extern(None)),
        "type mismatch",
    );
    let external = ExternRef::new(&mut *store, ()).unwrap();
    let others = Table::new(
        &mut *store,
        TableType::new64(RefType::EXTERNREF, 1, None),
        external.into(),
    )
    .unwrap();
    assert_error(
        Table::copy(&mut *store, &table, 0, &others, 0, 1),
        "type mismatch",
    );
}

#[test]
fn a_global_is_shared_with_the_guest_and_keeps_its_type() {
    each_mix(|guest| {
        let ty = |mutability| GlobalType::new(ValType::V128, mutability);
        let wide = |bits: u128| Val::V128(bits.into());
        let global = Global::new(&mut guest.store, ty(Mutability::Var), wide(1)).unwrap();
        guest
            .linker
            .define(&guest.store, "host", "g", global)
            .unwrap();
        guest.load(r#"(import "host" "g" (global (mut v128))) (func (export "flip") (global.set 0 (v128.not (global.get 0))))"#);
        global.set(&mut guest.store, wide(5 << 100)).unwrap();
        guest.call::<_, ()>("flip", ());
        assert_eq!(
            global.get(&mut guest.store).unwrap_v128().as_u128(),
            !(5 << 100)
        );
        assert_error(global.set(&mut guest.store, Val::I32(0)), "type mismatch");
        let constant = Global::new(&mut guest.store, ty(Mutability::Const), wide(1)).unwrap();
        assert_error(constant.set(&mut guest.store, wide(2)), "immutable");
    });
}
