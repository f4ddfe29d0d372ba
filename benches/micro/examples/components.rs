//! What calls and streams cost in the component model. The arguments are the folder that has the guests,
//! and optionally a part of the names of the cases to time. `benches/peers/components` builds the same
//! source on wasmtime.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use breakeven::{Engine, Store};
use breakeven_component::{
    Component, ComponentType, ConcurrentStore, Instance, Lift, Linker, Lower,
};
use peer_harness::embed::time_each;
use peer_harness::suspend::drive;

#[derive(Clone, PartialEq, ComponentType, Lift, Lower)]
#[component(record)]
struct Entry {
    id: u32,
    score: f64,
    name: String,
}

#[derive(Clone, PartialEq, ComponentType, Lift, Lower)]
#[component(record)]
struct Point {
    x: u32,
    y: u32,
}

/// The part of a name that selects a case.
struct Cases(String);

impl Cases {
    /// Prints the time of one of the `n` things that `run` does.
    fn time(&self, name: &str, run: impl FnMut(u32) -> Result<()>) -> Result<()> {
        if name.contains(&self.0) {
            println!("{name:<36}{:>10.1} ns", time_each(run)? as f64 / 1e3);
        }
        Ok(())
    }

    /// Times the export `echo-KIND`, which returns its argument, and the import `KIND`, which does too.
    fn time_values<V: Lift + Lower + PartialEq + Send + Sync + 'static>(
        &self,
        (store, instance): (&mut Store<()>, Instance),
        (kind, size): (&str, usize),
        value: V,
    ) -> Result<()> {
        let echo = instance.get_typed_func::<(&V,), (V,)>(&mut *store, &format!("echo-{kind}"))?;
        ensure!(echo.call(&mut *store, (&value,))?.0 == value, "misechoed");
        self.time(&format!("export, {kind} of {size}"), |n| {
            for _ in 0..n {
                echo.call(&mut *store, (&value,))?;
            }
            Ok(())
        })?;
        let send = format!("send-{kind}");
        let send = instance.get_typed_func::<(&V, u32), (V,)>(&mut *store, &send)?;
        self.time(&format!("import, {kind} of {size}"), |n| {
            ensure!(send.call(&mut *store, (&value, n))?.0 == value, "missent");
            Ok(())
        })
    }
}

fn values(engine: &Engine, folder: &Path, cases: &Cases) -> Result<()> {
    let (mut linker, store) = (Linker::new(engine), &mut Store::new(engine, ()));
    let mut host = linker.instance("host")?;
    host.func_wrap("string", |_, text: (String,)| Ok(text))?;
    host.func_wrap("entries", |_, entries: (Vec<Entry>,)| Ok(entries))?;
    host.func_wrap("points", |_, points: (Vec<Point>,)| Ok(points))?;
    let component = Component::from_file(engine, folder.join("values.wat"))?;
    let instance = linker.instantiate(&mut *store, &component)?;
    for size in [16, 4096] {
        let text = "naïve or just so?".chars().cycle().take(size);
        cases.time_values(
            (store, instance),
            ("string", size),
            text.collect::<String>(),
        )?;
    }
    for size in [4, 1000] {
        let entries = (0..size as u32).map(|id| Entry {
            id,
            score: id.into(),
            name: format!("entry {id}"),
        });
        cases.time_values(
            (store, instance),
            ("entries", size),
            Vec::from_iter(entries),
        )?;
        let points = (0..size as u32).map(|x| Point { x, y: !x });
        cases.time_values((store, instance), ("points", size), Vec::from_iter(points))?;
    }
    Ok(())
}

fn tasks(engine: &Engine, folder: &Path, cases: &Cases) -> Result<()> {
    let (mut linker, store) = (Linker::new(engine), &mut Store::new(engine, ()));
    (linker.root()).func_wrap_concurrent("host", |_, (n,): (u32,)| {
        Box::pin(async move { Ok((n + 1,)) })
    })?;
    let component = Component::from_file(engine, folder.join("tasks.wat"))?;
    let instance = drive(linker.instantiate_async(&mut *store, &component))?;
    for (name, export) in [
        ("between components, sync call", "sync-calls"),
        ("between components, async call", "async-calls"),
        ("between components, waiting call", "waiting-calls"),
        ("between components, stream item", "items"),
        ("import, concurrent", "host-calls"),
    ] {
        let func = instance.get_typed_func::<(u32,), (u32,)>(&mut *store, export)?;
        cases.time(name, |n| {
            ensure!(
                drive(func.call_async(&mut *store, (n,)))?.0 == n,
                "miscounted"
            );
            Ok(())
        })?;
    }
    let next = instance.get_typed_func::<(u32,), (u32,)>(&mut *store, "next")?;
    cases.time("export, concurrent", |n| {
        drive(store.run_concurrent(async |accessor| {
            for count in 0..n {
                let (result,) = next.call_concurrent(accessor, (count,)).await?;
                ensure!(result == count + 1, "miscounted");
            }
            Ok(())
        }))?
    })
}

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let folder = arguments.next().context("the guests' folder is missing")?;
    let (cases, engine) = (
        Cases(arguments.next().unwrap_or_default()),
        Engine::default(),
    );
    values(&engine, folder.as_ref(), &cases)?;
    tasks(&engine, folder.as_ref(), &cases)
}
