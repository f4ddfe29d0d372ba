//! Calling a component's exported functions.

use std::marker::PhantomData;

use breakeven::{AsContext, AsContextMut, Context as _, Result, StoreContextMut, bail, ensure};

use crate::abi::{Context, Place};
use crate::host::check_types;
use crate::plan::FuncRef;
use crate::runtime::{self, CallSite, Instantiation};
use crate::types::{ComponentFunc, ComponentItem, Type};
use crate::values::Vals;
use crate::{
    ComponentExportIndex, ComponentNamedList, Instance, Lift, Lower, Val, concurrent, fiber,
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
struct Host<T: 'static, F, R> {
    lower: F,
    lift: Lifter<T, R>,
}

impl<T, F: Fn(&mut Context<'_, T>, &Type, Place) -> Result<()>, R> CallSite<T> for Host<T, F, R> {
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
        let ty = self.planned_type(self.instance.state(&store)?);
        Vals(params)
            .check(&ty.params)
            .with_context(|| format!("wrong arguments for `{ty}`"))?;
        let (expected, found) = (ty.results.fields().len(), results.len());
        ensure!(
            expected == found,
            "the function has {expected} results, not {found}"
        );
        let values = self.call_with(
            &mut store.as_context_mut(),
            |cx, ty, place| Vals(params).lower(cx, ty, place),
            Vals::lift,
        )?;
        results
            .iter_mut()
            .zip(values)
            .for_each(|(result, value)| *result = value);
        Ok(())
    }

    /// Like [`call`](Self::call), but the guest may wait for async host functions, and yield.
    pub async fn call_async(
        &self,
        mut store: impl AsContextMut<Data: Send>,
        params: &[Val],
        results: &mut [Val],
    ) -> Result<()> {
        fiber::on_fiber(store.as_context_mut(), |store| {
            self.call(store, params, results)
        })
        .await
    }

    #[inline]
    fn call_with<T, R: Send + Sync + 'static>(
        &self,
        store: &mut StoreContextMut<'_, T>,
        lower: impl Fn(&mut Context<'_, T>, &Type, Place) -> Result<()>,
        lift: Lifter<T, R>,
    ) -> Result<R> {
        self.instance.state(store)?;
        let FuncRef::Lift(index) = self.func else {
            bail!("the export is the host's own function, which the component imported");
        };
        let callee = runtime::lifted(store, self.instance.index, index)?;
        runtime::enter(store, callee.options.instance, |store| {
            if callee.ty.is_async {
                concurrent::call_from_host(store, &callee, lower, lift)
            } else {
                runtime::call(store, &callee, &mut Host { lower, lift })
            }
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
        self.func.call_with(
            &mut store.as_context_mut(),
            |cx, ty, place| params.lower(cx, ty, place),
            Return::lift,
        )
    }

    /// Like [`call`](Self::call), but the guest may wait for async host functions, and yield.
    pub async fn call_async(
        &self,
        mut store: impl AsContextMut<Data: Send>,
        params: Params,
    ) -> Result<Return>
    where
        Params: Send + Sync,
    {
        fiber::on_fiber(store.as_context_mut(), |store| self.call(store, params)).await
    }
}

impl<Params, Return> Clone for TypedFunc<Params, Return> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<Params, Return> Copy for TypedFunc<Params, Return> {}
