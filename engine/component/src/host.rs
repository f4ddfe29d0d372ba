//! The host's functions, as a component calls them.

use std::any::type_name;
use std::sync::Arc;

use breakeven::{AsContextMut, Context as _, Result, StoreContextMut, ensure};

use crate::abi::Context;
use crate::types::ComponentFunc;
use crate::values::Vals;
use crate::{ComponentType, Lift, Lower, ResourceType, Val};

/// What an async host function that has no value of its own returns.
pub type HostFuture<'a> = Box<dyn Future<Output = Result<()>> + Send + 'a>;

/// Names what a generated `add_to_linker` borrows from a store's data, to call its `Host` methods on.
pub trait HasData: 'static {
    /// The type that implements them.
    type Data<'a>;
}

/// The usual [`HasData`]: a `&mut T`.
pub struct HasSelf<T: ?Sized>(std::marker::PhantomData<T>);

impl<T: ?Sized + 'static> HasData for HasSelf<T> {
    type Data<'a> = &'a mut T;
}

pub(crate) type Destructor<T> =
    Arc<dyn Fn(StoreContextMut<'_, T>, u32) -> Result<()> + Send + Sync>;

type Body<T> = dyn Fn(&mut Context<'_, T>, &ComponentFunc) -> Result<()> + Send + Sync;

pub(crate) struct HostFunc<T: 'static> {
    /// Fails unless it can have a type.
    pub check: fn(&ComponentFunc, &[ResourceType]) -> Result<()>,
    /// Lifts the caller's arguments, and lowers its results.
    pub call: Box<Body<T>>,
}

/// Fails unless a function's parameters and results can be these Rust types.
pub(crate) fn check_types<Params: ComponentType, Return: ComponentType>(
    ty: &ComponentFunc,
    resources: &[ResourceType],
) -> Result<()> {
    ensure!(
        Params::matches(&ty.params, resources) && Return::matches(&ty.results, resources),
        "type mismatch: the component has `{ty}`, and the host `{} -> {}`",
        type_name::<Params>(),
        type_name::<Return>(),
    );
    Ok(())
}

impl<T> HostFunc<T> {
    pub fn typed<Params: Lift, Return: Lower + Send>(
        func: impl Fn(StoreContextMut<'_, T>, Params) -> Result<Return> + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self {
            check: check_types::<Params, Return>,
            call: Box::new(move |cx, ty| {
                let place = cx.arguments(&ty.params)?;
                let params = Params::lift(cx, &ty.params, place)?;
                let results = func(cx.store.as_context_mut(), params)?;
                let place = cx.room_for_results(&ty.params, &ty.results)?;
                cx.suspendable(|cx| results.lower(cx, &ty.results, place))
            }),
        })
    }

    pub fn dynamic(
        func: impl Fn(StoreContextMut<'_, T>, ComponentFunc, &[Val], &mut [Val]) -> Result<()>
        + Send
        + Sync
        + 'static,
    ) -> Arc<Self> {
        Arc::new(Self {
            check: |_, _| Ok(()),
            call: Box::new(move |cx, ty| {
                let place = cx.arguments(&ty.params)?;
                let params = Vals::lift(cx, &ty.params, place)?;
                let mut results = vec![Val::Bool(false); ty.results.fields().len()];
                func(
                    cx.store.as_context_mut(),
                    ty.resolved(&cx.options.resources),
                    &params,
                    &mut results,
                )?;
                Vals(&results)
                    .check(&ty.results)
                    .context("the host's result has the wrong type")?;
                let place = cx.room_for_results(&ty.params, &ty.results)?;
                cx.suspendable(|cx| Vals(&results).lower(cx, &ty.results, place))
            }),
        })
    }
}
