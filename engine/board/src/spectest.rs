//! The `spectest` module that scripts may import from.

use breakeven::{
    Extern, Func, FuncType, Global, GlobalType, Memory, MemoryType, Mutability, Ref, RefType,
    Result, SharedMemory, Store, Table, TableType, Val, ValType,
};

/// Creates the export `name` of `spectest`, or returns `None` if it has no such export.
///
/// The print functions print nothing, so that the board's own output stays readable.
pub(crate) fn create(store: &mut Store<()>, name: &str) -> Result<Option<Extern>> {
    use ValType::{F32, F64, I32, I64};

    let engine = store.engine().clone();
    let print = |store: &mut Store<()>, params: &[ValType]| {
        let ty = FuncType::new(&engine, params.iter().cloned(), []);
        Extern::from(Func::new(store, ty, |_, _, _| Ok(())))
    };
    let global = |store: &mut Store<()>, ty: ValType, value: Val| {
        Global::new(store, GlobalType::new(ty, Mutability::Const), value).map(Extern::from)
    };
    let table = |store: &mut Store<()>, ty: TableType| {
        Table::new(store, ty, Ref::Func(None)).map(Extern::from)
    };
    Ok(Some(match name {
        "print" => print(store, &[]),
        "print_i32" => print(store, &[I32]),
        "print_i64" => print(store, &[I64]),
        "print_f32" => print(store, &[F32]),
        "print_f64" => print(store, &[F64]),
        "print_i32_f32" => print(store, &[I32, F32]),
        "print_f64_f64" => print(store, &[F64, F64]),
        "global_i32" => global(store, I32, 666_i32.into())?,
        "global_i64" => global(store, I64, 666_i64.into())?,
        "global_f32" => global(store, F32, 666.6_f32.into())?,
        "global_f64" => global(store, F64, 666.6_f64.into())?,
        "table" => table(store, TableType::new(RefType::FUNCREF, 10, Some(20)))?,
        "table64" => table(store, TableType::new64(RefType::FUNCREF, 10, Some(20)))?,
        "memory" => Memory::new(store, MemoryType::new(1, Some(2)))?.into(),
        "shared_memory" => SharedMemory::new(&engine, MemoryType::shared(1, 2))?.into(),
        _ => return Ok(None),
    }))
}
