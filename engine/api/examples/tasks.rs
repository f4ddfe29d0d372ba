//! Runs many guests on one thread of tokio's: some wait for the host, and one never stops.

use std::thread;
use std::time::Duration;

use breakeven::{Config, Engine, InstancePre, Linker, Module, Result, Store};

const GUEST: &str = r#"
    (module
      (import "host" "sleep" (func $sleep (param i64)))
      (func (export "nap") (param i32) (result i32) (call $sleep (i64.const 20)) (local.get 0))
      (func (export "spin") (param i32) (result i32) (loop (br 0)) (unreachable)))
"#;

async fn serve(ready: InstancePre<()>, export: &str, argument: i32) -> Result<i32> {
    let mut store = Store::new(ready.module().engine(), ());
    store.set_epoch_deadline(1);
    store.epoch_deadline_async_yield_and_update(1);
    let instance = ready.instantiate_async(&mut store).await?;
    let func = instance.get_typed_func(&store, export)?;
    func.call_async(&mut store, argument).await
}

fn main() -> Result<()> {
    let engine = Engine::new(Config::new().epoch_interruption(true))?;
    let ticker = engine.weak();
    thread::spawn(move || {
        while ticker
            .upgrade()
            .map(|engine| engine.increment_epoch())
            .is_some()
        {
            thread::sleep(Duration::from_millis(1));
        }
    });

    let mut linker = Linker::new(&engine);
    linker.func_wrap_async("host", "sleep", |_caller, (millis,): (u64,)| {
        Box::new(tokio::time::sleep(Duration::from_millis(millis)))
    })?;
    let ready = linker.instantiate_pre(&Module::new(&engine, GUEST)?)?;

    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()?;
    runtime.block_on(async {
        // The guest that spins yields at each tick, so the others still run.
        let spinner = tokio::spawn(serve(ready.clone(), "spin", 0));
        let naps: Vec<_> = (0..1000)
            .map(|id| tokio::spawn(serve(ready.clone(), "nap", id)))
            .collect();
        for (id, nap) in (0..).zip(naps) {
            assert_eq!(nap.await??, id);
        }
        println!("1000 guests slept at once");

        // Dropping a call's future ends the guest's run, and frees its stack.
        spinner.abort();
        assert!(spinner.await.is_err_and(|error| error.is_cancelled()));
        println!("the other was stopped");
        Ok(())
    })
}
