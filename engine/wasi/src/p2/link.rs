//! Binds functions to a [`Linker`], and sees each call through.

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
use crate::waiting::Waiting;

/// The newest version. A linker gives it to an import of any other 0.2.x.
const VERSION: &str = "0.2.12";

/// What one attempt at a call from the guest works on.
pub(super) struct Call<'a> {
    pub ctx: &'a mut WasiCtx,
    pub table: &'a mut ResourceTable,
    pub waiter: &'a mut Waiter,
}

/// Why an attempt gave no result.
pub(super) enum Failure {
    Host(host::Error),
    /// It ends the guest.
    Trap(breakeven::Error),
}

pub(super) type Result<T = ()> = std::result::Result<T, Failure>;

/// The parameters of a method that has no others.
pub(super) type Only<R> = (Resource<R>,);

impl<E: Into<host::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Host(error.into())
    }
}

impl Failure {
    pub fn trap(message: impl std::fmt::Display) -> Self {
        Self::Trap(breakeven::format_err!("{message}"))
    }

    fn table(error: ResourceTableError) -> Self {
        Self::Trap(error.into())
    }
}

/// The error of a package's functions.
pub(super) trait ErrorCode: Lower + Send + 'static + Sized {
    fn new(errno: Errno, call: &mut Call) -> Result<Self>;
}

/// A kind of handle.
pub(super) trait Handled: Send + Sized + 'static {
    /// The guest's descriptor that it has a share of.
    fn descriptor(&self) -> Option<u32> {
        None
    }
}

impl Call<'_> {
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

pub(super) struct Definer<'a, T: 'static> {
    linker: &'a mut Linker<T>,
    may_block: bool,
    wait: Waiting<T>,
}

impl<'a, T: WasiView> Definer<'a, T> {
    pub fn new(linker: &'a mut Linker<T>, may_block: bool, wait: Waiting<T>) -> Self {
        Self {
            linker,
            may_block,
            wait,
        }
    }

    /// Starts on an interface, such as `cli/exit`.
    pub fn interface(&mut self, name: &'static str) -> breakeven::Result<Interface<'_, T>> {
        Ok(Interface {
            instance: self.linker.instance(&format!("wasi:{name}@{VERSION}"))?,
            name,
            resource: "",
            may_block: self.may_block,
            wait: self.wait,
        })
    }
}

/// One interface's definitions. A name that starts with `.` is a method of the last resource.
pub(super) struct Interface<'a, T: 'static> {
    instance: LinkerInstance<'a, T>,
    name: &'static str,
    resource: &'static str,
    may_block: bool,
    wait: Waiting<T>,
}

/// A function's lifted parameters, which last while its call is suspended.
pub(super) trait Params: ComponentNamedList + Lift + Send + Sync + 'static {}

impl<P: ComponentNamedList + Lift + Send + Sync + 'static> Params for P {}

impl<T: WasiView> Interface<'_, T> {
    pub fn resource<R: Handled>(&mut self, name: &'static str) -> breakeven::Result<()> {
        self.resource = name;
        self.instance
            .resource(name, ResourceType::host::<R>(), |mut store, rep| {
                let WasiCtxView { ctx, table } = store.data_mut().ctx();
                let value = table.delete(Resource::<R>::new_own(rep))?;
                value
                    .descriptor()
                    .into_iter()
                    .for_each(|fd| ctx.release(fd));
                Ok(())
            })
    }

    /// Defines a function that has no result.
    pub fn action<P: Params>(
        &mut self,
        name: &'static str,
        attempt: impl Fn(&mut Call, &P) -> Result + Send + Sync + 'static,
    ) -> breakeven::Result<()> {
        self.define(name, attempt)
    }

    pub fn func<P: Params, R: Lower + Send + 'static>(
        &mut self,
        name: &'static str,
        attempt: impl Fn(&mut Call, &P) -> Result<R> + Send + Sync + 'static,
    ) -> breakeven::Result<()> {
        self.define(name, move |call, params| Ok((attempt(call, params)?,)))
    }

    /// Defines a function whose result is a `result`, with an `E` for its error.
    pub fn fallible<E: ErrorCode, P: Params, R: Lower + Send + 'static>(
        &mut self,
        name: &'static str,
        attempt: impl Fn(&mut Call, &P) -> Result<R> + Send + Sync + 'static,
    ) -> breakeven::Result<()> {
        self.func(name, move |call, params| match attempt(call, params) {
            Err(Failure::Host(host::Error::Errno(errno))) => E::new(errno, call).map(Err),
            outcome => outcome.map(Ok),
        })
    }

    fn define<P: Params, R: ComponentNamedList + Lower + Send + 'static>(
        &mut self,
        name: &'static str,
        attempt: impl Fn(&mut Call, &P) -> Result<R> + Send + Sync + 'static,
    ) -> breakeven::Result<()> {
        let (key, resource) = match name.starts_with('.') {
            true => (format!("[method]{}{name}", self.resource), self.resource),
            false => (name.into(), ""),
        };
        let (manner, path) = ((self.may_block, self.wait), [self.name, resource, name]);
        self.instance.func_wrap(&key, move |mut store, params: P| {
            let mut results = None;
            let mut attempt =
                |call: &mut Call| attempt(call, &params).map(|done| results = Some(done));
            see_through(&mut store, manner, &path, &mut attempt)?;
            Ok(results.expect("the last attempt succeeded"))
        })
    }
}

/// Repeats an attempt until it is no longer pending.
fn see_through<T: WasiView>(
    store: &mut StoreContextMut<'_, T>,
    (may_block, wait): (bool, Waiting<T>),
    [interface, resource, name]: &[&str; 3],
    attempt: &mut dyn FnMut(&mut Call) -> Result,
) -> breakeven::Result<()> {
    let path = || format!("wasi:{interface}#{resource}{name}");
    if let Some(tracer) = &store.data_mut().ctx().ctx.tracer {
        let event = Event::Call {
            call: path(),
            args: Default::default(),
            errno: None,
        };
        tracer
            .record(&event)
            .context("cannot write the host trace")?;
    }
    let (waiter, mut since) = (&mut Waiter::new(may_block), None);
    loop {
        let WasiCtxView { ctx, table } = store.data_mut().ctx();
        match attempt(&mut Call { ctx, table, waiter }) {
            Ok(()) => return Ok(()),
            Err(Failure::Trap(error)) => return Err(error),
            Err(Failure::Host(host::Error::Errno(errno))) => {
                breakeven::bail!("`{}` failed: {errno:?}", path())
            }
            Err(Failure::Host(host::Error::Pending)) => {
                wait(
                    store,
                    waiter.take_wait(),
                    *since.get_or_insert_with(Instant::now),
                )?;
            }
        }
    }
}
