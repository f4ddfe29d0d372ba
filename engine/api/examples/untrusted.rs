//! Bounds a module's instructions, time and memory.

use std::thread;
use std::time::Duration;

use breakeven::{Config, Engine, Instance, Module, Result, Store, StoreLimitsBuilder, Trap};

const GUEST: &str = r#"
    (module
      (memory 1)
      (func $spin (export "spin") (loop (br 0)))
      (func (export "grow") (param i32) (result i32) (memory.grow (local.get 0))))
"#;

fn main() -> Result<()> {
    let engine = Engine::new(Config::new().consume_fuel(true).epoch_interruption(true))?;
    let module = Module::new(&engine, GUEST)?;

    let limits = StoreLimitsBuilder::new().memory_size(1 << 20).build();
    let mut store = Store::new(&engine, limits);
    store.limiter(|limits| limits);
    store.set_fuel(10_000)?;
    store.set_epoch_deadline(1);
    let instance = Instance::new(&mut store, &module, &[])?;

    // A memory.grow past the limit fails, as the guest's language expects it may.
    let grow = instance.get_typed_func::<i32, i32>(&mut store, "grow")?;
    assert_eq!(grow.call(&mut store, 100)?, -1);

    // Fuel stops the guest at the same instruction on every run.
    let spin = instance.get_typed_func::<(), ()>(&mut store, "spin")?;
    let error = spin.call(&mut store, ()).unwrap_err();
    assert_eq!(error.downcast_ref(), Some(&Trap::OutOfFuel));
    println!("{error:?}\n");

    // An epoch stops it by the clock.
    store.set_fuel(u64::MAX)?;
    thread::spawn(move || {
        thread::sleep(Duration::from_millis(10));
        engine.increment_epoch();
    });
    let error = spin.call(&mut store, ()).unwrap_err();
    assert_eq!(error.downcast_ref(), Some(&Trap::Interrupt));
    println!("{error:?}");
    Ok(())
}
