//! Which memory WASI works on.

use breakeven::{Engine, Linker, MemoryType, Module, Result, SharedMemory, Store};
use breakeven_wasi::{BadPointer, MemoryOutputPipe, WasiCtx};

/// What a module with `memory` prints when it writes the two bytes at `address`.
fn print_from(memory: &str, data: &str, address: u32) -> Result<Vec<u8>> {
    let engine = Engine::default();
    let text = format!(
        r#"(module (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
            {memory} (data (i32.const 16) "{data}")
            (func $start
                (i32.store (i32.const 0) (i32.const {address}))
                (i32.store (i32.const 4) (i32.const 2))
                (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8))))
            (start $start))"#
    );
    let (module, stdout) = (Module::new(&engine, text)?, MemoryOutputPipe::new(10));
    let mut store = Store::new(&engine, WasiCtx::builder().stdout(stdout.clone()).build());
    let mut linker = Linker::new(&engine);
    breakeven_wasi::add_imports_to_linker(&mut linker, &module, |wasi| wasi)?;
    linker.define(
        &store,
        "env",
        "memory",
        SharedMemory::new(&engine, MemoryType::shared(1, 1))?,
    )?;
    linker.instantiate(&mut store, &module)?;
    Ok(stdout.contents())
}

#[test]
fn a_shared_memory_serves_whether_it_is_defined_or_imported() {
    for import in ["", r#"(import "env" "memory")"#] {
        let memory = format!(r#"(memory (export "memory") {import} 1 1 shared)"#);
        assert_eq!(print_from(&memory, "hi", 16).unwrap(), b"hi");
        assert!(
            print_from(&memory, "", 65_535)
                .unwrap_err()
                .is::<BadPointer>()
        );
    }
}

#[test]
fn a_memory_that_is_not_exported_is_refused_by_name() {
    let error = print_from("(memory 1)", "hi", 16).unwrap_err();
    assert!(
        format!("{error:#}").contains("export its memory"),
        "{error:#}"
    );
}
