//! Something of the right type for each import. A function notes its arguments, and then may collect, call
//! the guest back or trap.

use super::values::show_all;
use super::{Host, call};
use crate::engine::{
    AsContextMut, Caller, Extern, ExternType, Func, FuncType, Global, Memory, Module, Result,
    Store, Table, Tag, Trap, Val, ValType,
};

/// How deeply imports call the guest back.
const MOST_NESTING: u32 = 3;

/// Gives nothing if an import needs a reference that cannot be null.
pub fn supply(store: &mut Store<Host>, module: &Module) -> Option<Vec<Extern>> {
    let types = module.imports().map(|import| import.ty());
    types.map(|ty| item(store, ty)).collect()
}

fn item(store: &mut Store<Host>, ty: ExternType) -> Option<Extern> {
    let mut value = |ty: &ValType| store.data_mut().arguments.next(ty);
    Some(match ty {
        ExternType::Func(ty) => {
            let results = ty.clone();
            let host = move |caller: Caller<'_, Host>, params: &[Val], out: &mut [Val]| {
                imported(caller, &results, params, out)
            };
            Func::new(store, ty, host).into()
        }
        ExternType::Global(ty) => {
            let value = value(ty.content())?;
            Global::new(store, ty, value).ok()?.into()
        }
        ExternType::Table(ty) => {
            let element = value(&ValType::Ref(ty.element().clone()))?.ref_()?;
            Table::new(store, ty, element).ok()?.into()
        }
        ExternType::Memory(ty) => Memory::new(store, ty).ok()?.into(),
        ExternType::Tag(ty) => Tag::new(store, &ty).ok()?.into(),
    })
}

fn imported(
    mut caller: Caller<'_, Host>,
    ty: &FuncType,
    params: &[Val],
    results: &mut [Val],
) -> Result<()> {
    let host = caller.data_mut();
    host.note(format_args!("import: {}", show_all(params)));
    let (action, func) = (host.arguments.below(8), host.arguments.below(64));
    match action {
        0 => return Err(Trap::UnreachableCodeReached.into()),
        1 | 2 => _ = caller.gc(None),
        3 | 4 if host.nesting < MOST_NESTING && !host.funcs.is_empty() => {
            host.nesting += 1;
            let func = func % host.funcs.len();
            call(caller.as_context_mut(), func);
            caller.data_mut().nesting -= 1;
        }
        _ => {}
    }
    for (result, ty) in results.iter_mut().zip(ty.results()) {
        let value = caller.data_mut().arguments.next(&ty);
        *result = value.ok_or(Trap::UnreachableCodeReached)?;
    }
    Ok(())
}
