//! The host's side of async: concurrent calls, async imports, streams and futures.

mod bindings;
mod calls;
mod guest;
mod memory;
mod streams;

use std::collections::BTreeMap;

use breakeven::{Config, Engine, Store};
use breakeven_component::{
    Accessor, Component, ComponentNamedList, Instance, Lift, Linker, Lower, Resource, ResourceType,
    TypedFunc,
};
use tokio::sync::oneshot;

/// The host's resource type.
struct Ticket;

#[derive(Default)]
struct Host {
    /// What ends each call of `sleep` that is under way, by its argument.
    sleepers: BTreeMap<u32, oneshot::Sender<u32>>,
    dropped_tickets: Vec<u32>,
}

/// Takes a call of `sleep` off the list, however that ends.
struct Sleeping<'a>(&'a Accessor<Host>, u32);

impl Drop for Sleeping<'_> {
    fn drop(&mut self) {
        (self.0).try_with(|mut access| access.get().sleepers.remove(&self.1));
    }
}

async fn sleep(accessor: &Accessor<Host>, id: u32) -> breakeven::Result<(u32,)> {
    let ((sender, answer), _listed) = (oneshot::channel(), Sleeping(accessor, id));
    accessor.with(|mut access| access.get().sleepers.insert(id, sender));
    Ok((answer.await?,))
}

/// Ends a call of `sleep`, if it is under way.
fn wake(accessor: &Accessor<Host>, id: u32, answer: u32) -> bool {
    let sender = accessor.with(|mut access| access.get().sleepers.remove(&id));
    sender.is_some_and(|sender| sender.send(answer).is_ok())
}

/// Lets the event loop run until `count` calls of `sleep` are under way.
async fn until_sleeping(accessor: &Accessor<Host>, count: usize) {
    while accessor.with(|mut access| access.get().sleepers.len()) != count {
        tokio::task::yield_now().await;
    }
}

/// An instance of the guest, whose streams and futures carry one type of item.
struct Fixture {
    store: Store<Host>,
    instance: Instance,
}

fn linked(item: &str) -> (Linker<Host>, Component) {
    let mut config = Config::new();
    for extension in ["async-stackful", "more-async-builtins"] {
        let gate = format!("component-model-{extension}");
        config.gate(&gate, "on").unwrap();
    }
    let engine = Engine::new(&config).unwrap();
    let mut linker = Linker::<Host>::new(&engine);
    let mut root = linker.root();
    root.func_wrap_concurrent("sleep", |accessor, (id,)| Box::pin(sleep(accessor, id)))
        .unwrap();
    root.resource("ticket", ResourceType::host::<Ticket>(), |mut store, id| {
        store.data_mut().dropped_tickets.push(id);
        Ok(())
    })
    .unwrap();
    (linker, Component::new(&engine, guest::text(item)).unwrap())
}

impl Fixture {
    fn new(item: &str) -> Self {
        let (linker, component) = linked(item);
        let mut store = Store::new(linker.engine(), Host::default());
        let instance = linker.instantiate(&mut store, &component).unwrap();
        Self { store, instance }
    }

    fn func<P: ComponentNamedList + Lower, R: ComponentNamedList + Lift>(
        &mut self,
        name: &str,
    ) -> TypedFunc<P, R> {
        self.instance.get_typed_func(&mut self.store, name).unwrap()
    }

    fn relay(&mut self, name: &str) -> TypedFunc<(u32,), (u32,)> {
        self.func(name)
    }

    fn hold(&mut self) -> TypedFunc<(Resource<Ticket>,), (Resource<Ticket>,)> {
        self.func("hold")
    }
}

#[track_caller]
fn assert_says<R>(outcome: breakeven::Result<R>, cause: &str) {
    let error = format!("{:#}", outcome.map(drop).unwrap_err());
    assert!(error.contains(cause), "{error}");
}
