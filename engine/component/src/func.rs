//! Calling a component's exported functions.

use std::marker::PhantomData;
use std::sync::Arc;

use breakeven::{AsContext, AsContextMut, Context as _, Result, StoreContextMut, bail, ensure};

use crate::abi::{Context, Place};
use crate::concurrent::host::{call_and_wait, call_concurrent};
use crate::host::check_types;
use crate::plan::FuncRef;
use crate::runtime::{self, CallSite, Instantiation, Lifted};
use crate::types::{ComponentFunc, ComponentItem, Type};
use crate::values::Vals;
use crate::{
    AsAccessor, ComponentExportIndex, ComponentNamedList, Instance, Lift, Lower, Val, fiber,
};

/// A function that a component instance exports. [`typed`](Self::typed) gives the faster way to call it.
#[derive(Clone, Copy, Debug)]
pub struct Func {
    pub(crate) instance: Instance,
    pub(crate) export: ComponentExportIndex,
    pub(crate) func: FuncRef,
}

/// How the host reads a call's results.
pub(crate) type Lifter<T, R> = fn(&mut Context<'_, T>, &Type, Place) -> Result<R>;

/// The host, as the caller of a function that cannot block.
pub(crate) struct HostSite<F, G> {
    pub lower: F,
    pub lift: G,
}

impl<T: 'static, F, G, R> CallSite<T> for HostSite<F, G>
where
    F: Fn(&mut Context<'_, T>, &Type, Place) -> Result<()>,
    G: Fn(&mut Context<'_, T>, &Type, Place) -> Result<R>,
{
    type Results = R;

    #[inline]
    fn pass_arguments(
        &mut self,
        cx: &mut Context<'_, T>,
        ty: &ComponentFunc,
        place: Place,
    ) -> Result<()> {
        (self.lower)(cx, &ty.params, place)
    }

    #[inline]
    fn take_results(
        &mut self,
        cx: &mut Context<'_, T>,
        ty: &ComponentFunc,
        place: Place,
    ) -> Result<R> {
        (self.lift)(cx, &ty.results, place)
    }
}

impl Func {
    fn planned_type<'a, T>(&self, state: &'a Instantiation<T>) -> &'a ComponentFunc {
        match state
            .component()
            .export(self.export)
            .map(|export| &export.ty)
        {
            Some(ComponentItem::ComponentFunc(ty)) => ty,
            _ => unreachable!("it is this component's function"),
        }
    }

    /// Its type.
    pub fn ty(&self, store: impl AsContext) -> ComponentFunc {
        let state = self.instance.expect_state(&store);
        self.planned_type(state).resolved(&state.resources)
    }

    /// Checks its type against Rust's: a tuple of its parameters, and a tuple of its result.
    pub fn typed<Params, Return>(&self, store: impl AsContext) -> Result<TypedFunc<Params, Return>>
    where
        Params: ComponentNamedList + Lower,
        Return: ComponentNamedList + Lift,
    {
        let state = self.instance.state(&store)?;
        check_types::<Params, Return>(self.planned_type(state), &state.resources)?;
        Ok(TypedFunc {
            func: *self,
            types: PhantomData,
        })
    }

    /// Calls it, and overwrites `results`, which must have a place for its result if it has one. Its
    /// `post-return` has run by the time that this returns.
    ///
    /// # Errors
    ///
    /// If the arguments do not fit its type, which leaves the instance as it was. Otherwise a trap or a
    /// host function's error, after which the instance cannot be entered again.
    pub fn call(
        &self,
        mut store: impl AsContextMut,
        params: &[Val],
        results: &mut [Val],
    ) -> Result<()> {
        self.call_vals(&mut store.as_context_mut(), params, results, false)
    }

    /// Like [`call`](Self::call), but the guest may wait for the host's futures, and yield. Dropping
    /// this future ends the guest's run as a trap would.
    pub async fn call_async(
        &self,
        mut store: impl AsContextMut<Data: Send>,
        params: &[Val],
        results: &mut [Val],
    ) -> Result<()> {
        fiber::on_fiber(store.as_context_mut(), |mut store| {
            self.call_vals(&mut store, params, results, true)
        })
        .await
    }

    /// Like [`call`](Self::call), but beside the store's other calls, in
    /// [`run_concurrent`](crate::ConcurrentStore::run_concurrent). A trap ends that too.
    ///
    /// Dropping this future cancels the call, as `subtask.cancel` does. If it gives results all the same,
    /// their resources are destroyed and their streams closed.
    pub async fn call_concurrent(
        self,
        accessor: impl AsAccessor<Data: Send>,
        params: &[Val],
        results: &mut [Val],
    ) -> Result<()> {
        let (accessor, params) = (accessor.as_accessor(), params.to_vec());
        accessor.with(|store| self.check_vals(&store, &params, results))?;
        let call = call_concurrent(
            accessor,
            self,
            move |cx, ty, place| Vals(&params).lower(cx, ty, place),
            Vals::lift,
        );
        results.swap_with_slice(&mut call.await?);
        Ok(())
    }

    fn check_vals(&self, store: &impl AsContext, params: &[Val], results: &[Val]) -> Result<()> {
        let state = self.instance.state(store)?;
        let ty = self.planned_type(state);
        Vals(params)
            .check(&ty.params, &state.resources)
            .with_context(|| format!("wrong arguments for `{ty}`"))?;
        let (expected, found) = (ty.results.fields().len(), results.len());
        ensure!(
            expected == found,
            "the function has {expected} results, not {found}"
        );
        Ok(())
    }

    fn call_vals<T>(
        &self,
        store: &mut StoreContextMut<'_, T>,
        params: &[Val],
        results: &mut [Val],
        can_wait: bool,
    ) -> Result<()> {
        self.check_vals(store, params, results)?;
        results.swap_with_slice(&mut self.call_with(
            store,
            |cx, ty, place| Vals(params).lower(cx, ty, place),
            Vals::lift,
            can_wait,
        )?);
        Ok(())
    }

    #[inline]
    pub(crate) fn lifted<T>(&self, store: &mut StoreContextMut<'_, T>) -> Result<Arc<Lifted>> {
        self.instance.state(store)?;
        let FuncRef::Lift(index) = self.func else {
            bail!("the export is the host's own function, which the component imported");
        };
        runtime::lifted(store, self.instance.index, index)
    }

    /// Only a call on a fiber of its own `can_wait`.
    #[inline]
    fn call_with<T, R: Send + Sync + 'static>(
        &self,
        store: &mut StoreContextMut<'_, T>,
        lower: impl Fn(&mut Context<'_, T>, &Type, Place) -> Result<()>,
        lift: Lifter<T, R>,
        can_wait: bool,
    ) -> Result<R> {
        let callee = self.lifted(store)?;
        if callee.ty.is_async {
            return call_and_wait(store, &callee, lower, lift, can_wait);
        }
        runtime::enter(store, callee.options.instance, |store| {
            runtime::call(store, &callee, &mut HostSite { lower, lift })
        })
    }
}

/// A [`Func`] with Rust types for its parameters and results.
pub struct TypedFunc<Params, Return> {
    func: Func,
    types: PhantomData<fn(Params) -> Return>,
}

impl<Params: Lower, Return: Lift + Send + Sync + 'static> TypedFunc<Params, Return> {
    /// For generated code, which has checked the types before. With other types, a call may panic.
    #[doc(hidden)]
    pub fn new_unchecked(func: Func) -> Self {
        Self {
            func,
            types: PhantomData,
        }
    }

    /// The function without its Rust types.
    pub fn func(&self) -> &Func {
        &self.func
    }

    /// Calls it, as [`Func::call`] does.
    #[inline]
    pub fn call(&self, mut store: impl AsContextMut, params: Params) -> Result<Return> {
        self.call_with(&mut store.as_context_mut(), params, false)
    }

    #[inline]
    fn call_with<T>(
        &self,
        store: &mut StoreContextMut<'_, T>,
        params: Params,
        can_wait: bool,
    ) -> Result<Return> {
        self.func.call_with(
            store,
            |cx, ty, place| params.lower(cx, ty, place),
            Return::lift,
            can_wait,
        )
    }

    /// Calls it, as [`Func::call_async`] does.
    pub async fn call_async(
        &self,
        mut store: impl AsContextMut<Data: Send>,
        params: Params,
    ) -> Result<Return>
    where
        Params: Send + Sync,
    {
        fiber::on_fiber(store.as_context_mut(), |mut store| {
            self.call_with(&mut store, params, true)
        })
        .await
    }

    /// Calls it, as [`Func::call_concurrent`] does.
    pub async fn call_concurrent(
        self,
        accessor: impl AsAccessor<Data: Send>,
        params: Params,
    ) -> Result<Return>
    where
        Params: Send + Sync + 'static,
    {
        let call = call_concurrent(
            accessor.as_accessor(),
            self.func,
            move |cx, ty, place| params.lower(cx, ty, place),
            Return::lift,
        );
        call.await
    }
}

impl<Params, Return> Clone for TypedFunc<Params, Return> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<Params, Return> Copy for TypedFunc<Params, Return> {}
