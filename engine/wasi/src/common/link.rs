//! Binds functions to a [`Linker`], and sees each call through.

use std::sync::Arc;
use std::time::Instant;

use breakeven::{Context, StoreContextMut};
use breakeven_component::{
    ComponentNamedList, Lift, Linker, LinkerInstance, Lower, Resource, ResourceTable,
    ResourceTableError, ResourceType,
};

use super::{WasiCtxView, WasiView};
use crate::WasiCtx;
use crate::host::{self, Errno, Waiter};
use crate::trace::Event;
use crate::waiting::{self, Waiting};

#[derive(Clone, Copy)]
pub(crate) enum Version {
    P2,
    #[cfg_attr(not(feature = "p3"), allow(dead_code))]
    P3,
}

impl Version {
    /// Whichever is this version's.
    pub fn pick<V>(self, in_p2: V, in_p3: V) -> V {
        match self {
            Self::P2 => in_p2,
            Self::P3 => in_p3,
        }
    }

    /// The name of a function that gives a property, or of a method if it starts with `.`.
    pub fn getter(self, name: &str) -> String {
        let (dot, property) = name.split_at(name.starts_with('.').into());
        format!("{dot}{}{property}", self.pick("", "get-"))
    }
}

/// What one attempt at a call from the guest works on.
pub(crate) struct Call<'a> {
    pub ctx: &'a mut WasiCtx,
    pub table: &'a mut ResourceTable,
    pub waiter: &'a mut Waiter,
}

/// Why an attempt gave no result.
pub(crate) enum Failure {
    Host(host::Error),
    /// It ends the guest.
    Trap(breakeven::Error),
}

pub(crate) type Result<T = ()> = std::result::Result<T, Failure>;

/// The parameters of a method that has no others.
pub(crate) type Only<R> = (Resource<R>,);

impl<E: Into<host::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Host(error.into())
    }
}

impl Failure {
    pub fn trap(message: impl std::fmt::Display) -> Self {
        Self::Trap(breakeven::format_err!("{message}"))
    }

    /// The error that ends the guest, where `what` has no way to tell it of a failure.
    pub fn into_trap(self, what: &str) -> breakeven::Error {
        match self {
            Self::Trap(error) => error,
            Self::Host(error) => breakeven::format_err!("`{what}` failed: {error:?}"),
        }
    }

    pub fn would_block(&self) -> bool {
        matches!(self, Self::Host(host::Error::Errno(Errno::Again)))
    }

    pub fn table(error: ResourceTableError) -> Self {
        Self::Trap(error.into())
    }
}

/// What a function gives.
pub(crate) trait Value: Lower + Send + 'static {}

impl<V: Lower + Send + 'static> Value for V {}

/// The error of a package's functions.
pub(crate) trait ErrorCode: Value + Sized {
    fn new(errno: Errno, call: &mut Call) -> Result<Self>;
}

impl<E: Value + From<Errno>> ErrorCode for E {
    fn new(errno: Errno, _: &mut Call) -> Result<Self> {
        Ok(errno.into())
    }
}

/// One attempt at a function.
pub(crate) trait Attempt<P, R>:
    Fn(&mut Call, &P) -> Result<R> + Send + Sync + 'static
{
}

impl<P, R, F: Fn(&mut Call, &P) -> Result<R> + Send + Sync + 'static> Attempt<P, R> for F {}

/// Makes an attempt give a `result`, with an `E` for its error.
pub(crate) fn fallible<E: ErrorCode, P, R>(
    attempt: impl Attempt<P, R>,
) -> impl Attempt<P, std::result::Result<R, E>> {
    move |call: &mut Call, params: &P| match attempt(call, params) {
        Err(Failure::Host(host::Error::Errno(errno))) => E::new(errno, call).map(Err),
        outcome => outcome.map(Ok),
    }
}

/// A kind of handle.
pub(crate) trait Handled: Send + Sized + 'static {
    /// The guest's descriptor that it has a share of.
    fn descriptor(&self) -> Option<u32> {
        None
    }
}

impl<'a> Call<'a> {
    pub fn new(data: &'a mut impl WasiView, waiter: &'a mut Waiter) -> Self {
        let WasiCtxView { ctx, table } = data.ctx();
        Self { ctx, table, waiter }
    }

    pub fn get<R: 'static>(&mut self, handle: &Resource<R>) -> Result<&mut R> {
        self.table.get_mut(handle).map_err(Failure::table)
    }

    pub fn push<R: Handled>(&mut self, value: R) -> Result<Resource<R>> {
        self.ctx.shares.add(value.descriptor());
        self.table.push(value).map_err(Failure::table)
    }

    /// Takes the value of a handle that the guest has given up, and that has no descriptor.
    #[cfg(feature = "http")]
    pub fn take<R: 'static>(&mut self, handle: &Resource<R>) -> Result<R> {
        self.table
            .delete(Resource::new_own(handle.rep()))
            .map_err(Failure::table)
    }

    /// Makes a handle that must be dropped before `parent` is.
    pub fn push_child<R: Handled, P: 'static>(
        &mut self,
        value: R,
        parent: &Resource<P>,
    ) -> Result<Resource<R>> {
        self.ctx.shares.add(value.descriptor());
        self.table.push_child(value, parent).map_err(Failure::table)
    }
}

pub(crate) struct Definer<'a, T: 'static> {
    linker: &'a mut Linker<T>,
    pub version: Version,
    manner: Manner<T>,
}

/// Whether a call may block in the system, and otherwise how it waits.
type Manner<T> = (bool, Waiting<T>);

impl<'a, T: WasiView> Definer<'a, T> {
    /// For synchronous calls, which only 0.2 has.
    pub fn blocking(linker: &'a mut Linker<T>) -> Self {
        Self {
            manner: (!linker.engine().get_epoch_interruption(), waiting::blocking),
            version: Version::P2,
            linker,
        }
    }

    #[cfg(feature = "tokio")]
    pub fn suspending(linker: &'a mut Linker<T>, version: Version) -> Self {
        Self {
            linker,
            version,
            manner: (false, waiting::tokio::suspending),
        }
    }

    /// Starts on an interface, such as `cli/exit`.
    pub fn interface(&mut self, name: &str) -> breakeven::Result<Interface<'_, T>> {
        // A linker gives the newest version to an import of any other that is compatible.
        let newest = self.version.pick("0.2.12", "0.3.2");
        Ok(Interface {
            instance: self.linker.instance(&format!("wasi:{name}@{newest}"))?,
            name: name.into(),
            resource: "",
            version: self.version,
            manner: self.manner,
        })
    }
}

/// One interface's definitions. A name that starts with `.` is a method of the last resource.
pub(crate) struct Interface<'a, T: 'static> {
    pub instance: LinkerInstance<'a, T>,
    name: String,
    resource: &'static str,
    pub version: Version,
    manner: Manner<T>,
}

/// A function's lifted parameters, which last while its call is suspended.
pub(crate) trait Params: ComponentNamedList + Lift + Send + Sync + 'static {}

impl<P: ComponentNamedList + Lift + Send + Sync + 'static> Params for P {}

impl<T: WasiView> Interface<'_, T> {
    pub fn resource<R: Handled>(&mut self, name: &'static str) -> breakeven::Result<()> {
        self.resource = name;
        self.instance
            .resource(name, ResourceType::host::<R>(), |mut store, rep| {
                let WasiCtxView { ctx, table } = store.data_mut().ctx();
                let value = table.delete(Resource::<R>::new_own(rep))?;
                if let Some(fd) = value.descriptor() {
                    ctx.release(fd);
                }
                Ok(())
            })
    }

    /// A function's name in the linker, and for people.
    pub fn names(&self, name: &str) -> (String, Path) {
        let (kind, resource) = match name.starts_with('.') {
            true => ("[method]", self.resource),
            false => ("", ""),
        };
        let path = ["wasi:", &self.name, "#", resource, name].concat();
        ([kind, resource, name].concat(), Path(path.into()))
    }

    pub fn func<P: Params, R: Value>(
        &mut self,
        name: &str,
        attempt: impl Attempt<P, R>,
    ) -> breakeven::Result<()> {
        self.define(name, move |call, params| Ok((attempt(call, params)?,)))
    }

    /// Defines a function that has no result.
    pub fn action<P: Params>(
        &mut self,
        name: &str,
        attempt: impl Attempt<P, ()>,
    ) -> breakeven::Result<()> {
        self.define(name, attempt)
    }

    /// Defines a function whose result is a `result`, with an `E` for its error.
    pub fn fallible<E: ErrorCode, P: Params, R: Value>(
        &mut self,
        name: &str,
        attempt: impl Attempt<P, R>,
    ) -> breakeven::Result<()> {
        self.func(name, fallible::<E, P, R>(attempt))
    }

    fn define<P: Params, R: ComponentNamedList + Value>(
        &mut self,
        name: &str,
        attempt: impl Attempt<P, R>,
    ) -> breakeven::Result<()> {
        let ((key, path), manner) = (self.names(name), self.manner);
        self.instance.func_wrap(&key, move |mut store, params: P| {
            let mut results = None;
            let mut attempt =
                |call: &mut Call| attempt(call, &params).map(|done| results = Some(done));
            see_through(&mut store, manner, &path, &mut attempt)?;
            Ok(results.expect("the last attempt succeeded"))
        })
    }
}

/// A function's whole name.
#[derive(Clone)]
pub(crate) struct Path(Arc<str>);

impl Path {
    /// Records a call of it, if there is a trace.
    pub fn trace(&self, ctx: &WasiCtx) -> breakeven::Result<()> {
        let Some(tracer) = &ctx.tracer else {
            return Ok(());
        };
        let event = Event::Call {
            call: self.0.to_string(),
            args: Default::default(),
            errno: None,
        };
        tracer.record(&event).context("cannot write the host trace")
    }

    /// The error with which a call of it ends the guest.
    pub fn trap(&self, failure: Failure) -> breakeven::Error {
        failure.into_trap(&self.0)
    }
}

/// Repeats an attempt until it is no longer pending.
fn see_through<T: WasiView>(
    store: &mut StoreContextMut<'_, T>,
    (may_block, wait): Manner<T>,
    path: &Path,
    attempt: &mut dyn FnMut(&mut Call) -> Result,
) -> breakeven::Result<()> {
    path.trace(store.data_mut().ctx().ctx)?;
    let (waiter, mut since) = (&mut Waiter::new(may_block), None);
    loop {
        match attempt(&mut Call::new(store.data_mut(), waiter)) {
            Err(Failure::Host(host::Error::Pending)) => {
                let since = *since.get_or_insert_with(Instant::now);
                wait(store, waiter.take_wait(), since)?;
            }
            outcome => return outcome.map_err(|failure| path.trap(failure)),
        }
    }
}
