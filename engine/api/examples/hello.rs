//! Runs a module that calls a host function, which reads a string from the guest's memory.

use breakeven::{Caller, Context, Engine, Linker, Module, Result, Store};

const GUEST: &str = r#"
    (module
      (import "host" "say" (func $say (param i32 i32)))
      (memory (export "memory") 1)
      (data (i32.const 0) "Hello from the guest")
      (func (export "add") (param i32 i32) (result i32)
        (call $say (i32.const 0) (i32.const 20))
        (i32.add (local.get 0) (local.get 1))))
"#;

fn say(mut caller: Caller<'_, Vec<String>>, at: u32, len: u32) -> Result<()> {
    let memory = caller.memory().context("the guest exports no memory")?;
    let (bytes, said) = memory.data_and_store_mut(&mut caller);
    let text = bytes.get(at as usize..at as usize + len as usize);
    let text = text.context("the string lies outside the memory")?;
    said.push(str::from_utf8(text)?.to_owned());
    Ok(())
}

fn main() -> Result<()> {
    let engine = Engine::default();
    let module = Module::new(&engine, GUEST)?;
    let mut linker = Linker::new(&engine);
    linker.func_wrap("host", "say", say)?;

    let mut store = Store::new(&engine, Vec::new());
    let instance = linker.instantiate(&mut store, &module)?;
    let add = instance.get_typed_func::<(i32, i32), i32>(&mut store, "add")?;

    assert_eq!(add.call(&mut store, (40, 2))?, 42);
    assert_eq!(store.data(), &["Hello from the guest"]);
    println!("{}", store.data()[0]);
    Ok(())
}
