//! The host's functions, as a component calls them.

use std::any::type_name;
use std::pin::Pin;
use std::sync::Arc;

use breakeven::{AsContextMut, Context as _, Result, StoreContextMut, ensure};

use crate::abi::{Context, Options, Place};
use crate::concurrent::host::call_import;
use crate::types::{ComponentFunc, Type};
use crate::values::Vals;
use crate::{Accessor, ComponentType, Lift, Lower, ResourceType, Val};

/// What an async host function that has no value of its own returns.
pub type HostFuture<'a> = Box<dyn Future<Output = Result<()>> + Send + 'a>;

/// What a concurrent host function returns.
pub type ConcurrentFuture<'a, R> = Pin<Box<dyn Future<Output = Result<R>> + Send + 'a>>;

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

/// Lifts the caller's arguments, and lowers its results.
type Direct<T> = dyn Fn(&mut Context<'_, T>, &ComponentFunc) -> Result<()> + Send + Sync;

/// Starts a subtask, and leaves the core result in the first value.
type Concurrent<T> = dyn Fn(&mut StoreContextMut<'_, T>, (&ComponentFunc, &Arc<Options>), &mut [u64]) -> Result<()>
    + Send
    + Sync;

pub(crate) enum Body<T: 'static> {
    /// It has the store until it returns.
    Direct(Box<Direct<T>>),
    Concurrent(Box<Concurrent<T>>),
}

pub(crate) struct HostFunc<T: 'static> {
    /// Fails unless its parameters and results can be a type's.
    check: fn(&ComponentFunc, &[ResourceType]) -> Result<()>,
    pub body: Body<T>,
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

/// Lowers what a host function of any type has answered.
fn lower_vals<T>(results: &[Val], cx: &mut Context<'_, T>, ty: &Type, place: Place) -> Result<()> {
    Vals(results)
        .check(ty, &cx.options.resources)
        .context("the host's result has the wrong type")?;
    Vals(results).lower(cx, ty, place)
}

impl<T> HostFunc<T> {
    /// Fails unless it can have a type.
    pub fn check(&self, ty: &ComponentFunc, resources: &[ResourceType]) -> Result<()> {
        ensure!(
            ty.is_async || matches!(self.body, Body::Direct(_)),
            "type mismatch: the host's function is concurrent, and the component's `{ty}` is not async"
        );
        (self.check)(ty, resources)
    }

    pub fn typed<Params: Lift, Return: Lower + Send>(
        func: impl Fn(StoreContextMut<'_, T>, Params) -> Result<Return> + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self {
            check: check_types::<Params, Return>,
            body: Body::Direct(Box::new(move |cx, ty| {
                let place = cx.arguments(&ty.params)?;
                let params = Params::lift(cx, &ty.params, place)?;
                let results = func(cx.store.get().as_context_mut(), params)?;
                let place = cx.room_for_results(&ty.params, &ty.results)?;
                cx.suspendable(|cx| results.lower(cx, &ty.results, place))
            })),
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
            body: Body::Direct(Box::new(move |cx, ty| {
                let place = cx.arguments(&ty.params)?;
                let params = Vals::lift(cx, &ty.params, place)?;
                let mut results = vec![Val::Bool(false); ty.results.fields().len()];
                func(
                    cx.store.get().as_context_mut(),
                    ty.resolved(&cx.options.resources),
                    &params,
                    &mut results,
                )?;
                let place = cx.room_for_results(&ty.params, &ty.results)?;
                cx.suspendable(|cx| lower_vals(&results, cx, &ty.results, place))
            })),
        })
    }

    pub fn typed_concurrent<Params: Lift + Send + 'static, Return: Lower + Send + 'static>(
        func: impl Fn(&Accessor<T>, Params) -> ConcurrentFuture<'_, Return> + Send + Sync + 'static,
    ) -> Arc<Self> {
        let func = Arc::new(func);
        Arc::new(Self {
            check: check_types::<Params, Return>,
            body: Body::Concurrent(Box::new(move |store, import, values| {
                let start = |cx: &mut Context<'_, T>, place, accessor| {
                    let (func, params) = (func.clone(), Params::lift(cx, &import.0.params, place)?);
                    Ok(async move { func(&accessor, params).await })
                };
                call_import(store, import, values, start, Return::lower)
            })),
        })
    }

    pub fn dynamic_concurrent<F>(func: F) -> Arc<Self>
    where
        F: for<'a> Fn(
            &'a Accessor<T>,
            ComponentFunc,
            &'a [Val],
            &'a mut [Val],
        ) -> ConcurrentFuture<'a, ()>,
        F: Send + Sync + 'static,
    {
        let func = Arc::new(func);
        Arc::new(Self {
            check: |_, _| Ok(()),
            body: Body::Concurrent(Box::new(move |store, import, values| {
                let start = |cx: &mut Context<'_, T>, place, accessor| {
                    let (func, params) = (func.clone(), Vals::lift(cx, &import.0.params, place)?);
                    let ty = import.0.resolved(&cx.options.resources);
                    Ok(async move {
                        let mut results = vec![Val::Bool(false); ty.results.fields().len()];
                        func(&accessor, ty, &params, &mut results).await?;
                        Ok(results)
                    })
                };
                call_import(store, import, values, start, |results, cx, ty, place| {
                    lower_vals(results, cx, ty, place)
                })
            })),
        })
    }
}
