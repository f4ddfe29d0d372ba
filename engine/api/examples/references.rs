//! Hands the guest a Rust value, and keeps one of the guest's objects across collections.

use breakeven::{
    Config, Context, Engine, ExternRef, Instance, Module, Result, RootScope, Rooted, Store,
    StructRef,
};

const GUEST: &str = r#"
    (module
      (type $entry (struct (field $label externref) (field $count i32)))
      (func (export "entry") (param externref i32) (result (ref $entry))
        (struct.new $entry (local.get 0) (local.get 1))))
"#;

fn main() -> Result<()> {
    let engine = Engine::new(Config::new().wasm_gc(true))?;
    let mut store = Store::new(&engine, ());
    let instance = Instance::new(&mut store, &Module::new(&engine, GUEST)?, &[])?;
    let entry = instance
        .get_typed_func::<(Rooted<ExternRef>, i32), Rooted<StructRef>>(&mut store, "entry")?;

    // A `Rooted` lasts until its scope ends. An `OwnedRooted` lasts until it is dropped.
    let kept = {
        let mut scope = RootScope::new(&mut store);
        let label = ExternRef::new(&mut scope, String::from("apples"))?;
        entry
            .call(&mut scope, (label, 3))?
            .to_owned_rooted(&mut scope)?
    };
    store.gc(None)?;

    let count = kept.field(&mut store, 1)?.unwrap_i32();
    let label = kept.field(&mut store, 0)?;
    let label = label.unwrap_externref().context("null")?.data(&store)?;
    let label: &String = label
        .and_then(|data| data.downcast_ref())
        .context("no string")?;
    assert_eq!((count, label.as_str()), (3, "apples"));
    println!("{count} {label}");
    Ok(())
}
