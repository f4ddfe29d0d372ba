//! Function handles, and calls whose types are checked each time.
#![allow(unsafe_code)]

use breakeven_module::{self as inner, TypeId, TypeView};
use breakeven_runtime::FuncRef;
use breakeven_runtime::abi::Locator;

use super::Host;
use crate::error::{check_count, or_panic};
use crate::store::{Core, Stored};
use crate::types::Defined;
use crate::{AsContext, AsContextMut, Caller, FuncType, IntoFunc, Result, Val, format_err};

/// A function in a store, the guest's or the host's.
///
/// [`typed`](Self::typed) gives the faster way to call one.
#[derive(Clone, Copy, Debug)]
pub struct Func(Stored<FuncRef>);

impl Func {
    /// A host function of the type `ty`, which gets its arguments and sets its results as [`Val`]s.
    ///
    /// # Panics
    ///
    /// Where [`try_new`](Self::try_new) fails.
    #[track_caller]
    pub fn new<T: 'static>(
        store: impl AsContextMut<Data = T>,
        ty: FuncType,
        func: impl Fn(Caller<'_, T>, &[Val], &mut [Val]) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        or_panic(Self::try_new(store, ty, func))
    }

    /// Like [`new`](Self::new), but fails if `ty` belongs to another engine.
    pub fn try_new<T: 'static>(
        mut store: impl AsContextMut<Data = T>,
        ty: FuncType,
        func: impl Fn(Caller<'_, T>, &[Val], &mut [Val]) -> Result<()> + Send + Sync + 'static,
    ) -> Result<Self> {
        let mut store = store.as_context_mut();
        Ok(Host::dynamic(store.engine(), &ty, func)?.add_to(&mut store))
    }

    /// A host function whose type follows from the closure's: see [`IntoFunc`].
    ///
    /// ```
    /// # use breakeven::*;
    /// let mut store = Store::new(&Engine::default(), 0_i64);
    /// let add = Func::wrap(&mut store, |mut caller: Caller<'_, i64>, amount: i64| {
    ///     *caller.data_mut() += amount;
    /// });
    /// add.call(&mut store, &[Val::I64(5)], &mut [])?;
    /// assert_eq!(*store.data(), 5);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn wrap<T: 'static, Params, Results>(
        mut store: impl AsContextMut<Data = T>,
        func: impl IntoFunc<T, Params, Results>,
    ) -> Self {
        Host::wrap(func).add_to(&mut store.as_context_mut())
    }

    /// Its type.
    #[track_caller]
    pub fn ty(&self, store: impl AsContext) -> FuncType {
        let core = store.as_context().core;
        FuncType(Defined::new(core.engine(), or_panic(self.type_id(core))))
    }

    /// Whether it can stand for a function of the type `ty`.
    pub fn matches_ty(&self, store: impl AsContext, ty: &FuncType) -> bool {
        self.ty(store).matches(ty)
    }

    /// Calls it, and overwrites `results`, which must have a place for each result.
    ///
    /// # Errors
    ///
    /// If the arguments or the number of results do not fit its type. Otherwise a
    /// [`Trap`](crate::Trap), a [`ThrownException`](crate::ThrownException), or a host function's error.
    ///
    /// # Panics
    ///
    /// A host function's panic skips the guest's frames and goes on from here.
    pub fn call(
        &self,
        mut store: impl AsContextMut,
        params: &[Val],
        results: &mut [Val],
    ) -> Result<()> {
        self.call_in(store.as_context_mut().core, params, results)
    }

    fn call_in(&self, core: &mut Core, params: &[Val], results: &mut [Val]) -> Result<()> {
        let func = self.get(core)?;
        // SAFETY: the signature is not used after this function, during which the store lives.
        let ty = unsafe { core.signature(core.raw.funcs.get(func).ty) };
        check_count(
            "the function takes",
            ty.params().len(),
            "argument",
            params.len(),
        )?;
        check_count(
            "the function has",
            ty.results().len(),
            "result",
            results.len(),
        )?;
        core.write_values(Locator::params(), params, ty.params(), "argument")?;
        // SAFETY: the function is this store's, and its arguments have been checked. It leaves results
        // of its types.
        unsafe {
            core.call(func)?;
            core.read_values(Locator::results(), results, ty.results());
        }
        Ok(())
    }

    /// # Safety
    /// The reference is this store's, and not null.
    #[inline]
    pub(crate) unsafe fn from_ref(core: &Core, func: FuncRef) -> Self {
        Self(core.stored(func))
    }

    /// Its reference, if it is in the store `core`.
    #[inline]
    pub(crate) fn get(&self, core: &Core) -> Result<FuncRef> {
        self.0.get(core, "function")
    }

    pub(super) fn type_id(&self, core: &Core) -> Result<TypeId> {
        Ok(core.raw.funcs.get(self.get(core)?).ty)
    }
}

impl Core {
    /// Calls a function, whose arguments and then results are in the scratch array.
    ///
    /// # Safety
    /// The function is this store's, and the arguments are this store's and have its types.
    #[inline]
    pub(super) unsafe fn call(&mut self, func: FuncRef) -> Result<()> {
        // SAFETY: as required of the caller.
        unsafe { self.raw.call(func) }.map_err(|fault| self.fault_to_error(fault))
    }

    /// A function type's signature, which does not keep the store borrowed.
    ///
    /// # Safety
    /// The store outlives `'a`.
    #[inline]
    pub(crate) unsafe fn signature<'a>(&self, ty: TypeId) -> &'a inner::FuncType {
        let registry: *const TypeView = &raw const self.raw.engine.types;
        // SAFETY: the store keeps its engine alive, and the types of its functions.
        unsafe { &*registry }.func_type(ty)
    }

    /// Checks `values` against as many `types`, and puts them in the scratch array.
    pub(super) fn write_values(
        &mut self,
        mut locator: Locator,
        values: &[Val],
        types: &[inner::ValType],
        noun: &str,
    ) -> Result<()> {
        for (position, (value, &ty)) in values.iter().zip(types).enumerate() {
            let bits = self.lower(value, ty);
            let bits = bits.map_err(|error| format_err!("{noun} {position}: {error}"))?;
            self.raw.scratch[locator.next(ty)] = bits;
        }
        Ok(())
    }

    /// Takes `values` from the scratch array.
    ///
    /// # Safety
    /// The scratch array holds values of these types.
    pub(super) unsafe fn read_values(
        &mut self,
        mut locator: Locator,
        values: &mut [Val],
        types: &[inner::ValType],
    ) {
        for (value, &ty) in values.iter_mut().zip(types) {
            // SAFETY: as required of the caller.
            *value = unsafe { self.lift(self.raw.scratch[locator.next(ty)], ty) };
        }
    }
}
