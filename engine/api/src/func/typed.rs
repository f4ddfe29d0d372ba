//! Calls whose types are checked once.
#![allow(unsafe_code)]

use std::fmt;
use std::marker::PhantomData;

use breakeven_module::{self as inner, ValType};
use breakeven_runtime::abi::Locator;
use breakeven_runtime::stack::Task;
use breakeven_runtime::{self as rt, FuncRef};

use crate::store::Core;
use crate::{AsContext, AsContextMut, Func, Result, WasmParams, WasmResults, bail, ensure};

/// A [`Func`] with Rust types for its parameters and results, which makes calls direct.
pub struct TypedFunc<Params, Results> {
    func: Func,
    /// Whether a parameter is narrower than its Rust type, as one of a defined type always is.
    checks_arguments: bool,
    types: PhantomData<fn(Params) -> Results>,
}

impl Func {
    /// Checks its type against Rust's, for faster calls. [`WasmTy`](crate::WasmTy) lists the types.
    ///
    /// A reference parameter may be narrower than its Rust type, as `(ref $point)` is than
    /// `Rooted<StructRef>`. Each call then checks that argument.
    ///
    /// # Errors
    ///
    /// If the types differ. The message gives both.
    pub fn typed<Params: WasmParams, Results: WasmResults>(
        &self,
        store: impl AsContext,
    ) -> Result<TypedFunc<Params, Results>> {
        let core = store.as_context().core;
        Ok(TypedFunc {
            func: *self,
            checks_arguments: self.check_types(core, Params::TYPES, Results::TYPES)?,
            types: PhantomData,
        })
    }

    /// Fails unless the function can be called with these types, and says whether each call must still
    /// check its arguments.
    fn check_types(&self, core: &Core, params: &[ValType], results: &[ValType]) -> Result<bool> {
        let types = core.engine().registry();
        let ty = types.func_type(self.type_id(core)?);
        let all = |subs: &[ValType], sups: &[ValType], fits: &dyn Fn(ValType, ValType) -> bool| {
            subs.len() == sups.len() && subs.iter().zip(sups).all(|(a, b)| a == b || fits(*a, *b))
        };
        let always = |sub, sup| types.val_matches(sub, sup);
        let top = |ty: ValType| ty.as_ref().map(|ty| types.top(ty.heap));
        let sometimes = |sub, sup| top(sub).is_some() && top(sub) == top(sup);
        if !all(params, ty.params(), &sometimes) || !all(ty.results(), results, &always) {
            let asked = inner::FuncType::new(params.iter().copied(), results.iter().copied());
            bail!("type mismatch: the function is {ty}, not {asked}");
        }
        Ok(!all(params, ty.params(), &always))
    }

    /// Checks the references in the scratch array against the function's parameters.
    ///
    /// # Safety
    /// Each argument is this store's, and of its parameter's hierarchy.
    #[cold]
    unsafe fn check_arguments(&self, core: &Core) -> Result<()> {
        let ty = core.engine().registry().func_type(self.type_id(core)?);
        let mut locator = Locator::params();
        for (position, &param) in ty.params().iter().enumerate() {
            let bits = core.raw.scratch[locator.next(param)].low as u32;
            // SAFETY: as required of the caller.
            let fits = param
                .as_ref()
                .is_none_or(|ty| unsafe { core.raw.ref_test(bits, ty) });
            ensure!(fits, "argument {position}: type mismatch: expected {param}");
        }
        Ok(())
    }
}

impl<Params: WasmParams, Results: WasmResults> TypedFunc<Params, Results> {
    /// The function without its Rust types.
    pub fn func(&self) -> &Func {
        &self.func
    }

    /// Calls it. Errors and panics are as for [`Func::call`].
    #[inline]
    pub fn call(&self, mut store: impl AsContextMut, params: Params) -> Result<Results> {
        let core = store.as_context_mut().core;
        let func = self.prepare(core, params)?;
        // SAFETY: the function and its arguments are this store's, and `typed` found its results' types to fit.
        unsafe {
            core.call(func)?;
            Ok(Results::read_all(core, Locator::results()))
        }
    }

    /// Like [`call`](Self::call), but the guest may be suspended: see [`Func::call_async`].
    #[inline]
    pub async fn call_async(
        &self,
        mut store: impl AsContextMut,
        params: Params,
    ) -> Result<Results> {
        let store = store.as_context_mut();
        let func = self.prepare(store.core, params)?;
        // SAFETY: as in `call`. Only the call itself is on the fiber, which keeps this future small: moving
        // a larger one took longer than all the rest. It holds `store`, so it may move to another thread
        // only if the host's data may.
        unsafe {
            match Task::new(&mut store.core.raw, move |raw: &mut rt::Store| {
                raw.call(func)
            })
            .await
            {
                Ok(Ok(())) => Ok(Results::read_all(store.core, Locator::results())),
                Ok(Err(fault)) | Err(fault) => Err(store.core.fault_to_error(fault)),
            }
        }
    }

    /// Leaves arguments of the function's types in the scratch array.
    #[inline(always)]
    fn prepare(&self, core: &mut Core, params: Params) -> Result<FuncRef> {
        let func = self.func.get(core)?;
        params.write_all(core, Locator::params())?;
        if self.checks_arguments {
            // SAFETY: the arguments are this store's, and `typed` found them to be of the right hierarchies.
            unsafe { self.func.check_arguments(core) }?;
        }
        Ok(func)
    }
}

impl<Params, Results> Clone for TypedFunc<Params, Results> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<Params, Results> Copy for TypedFunc<Params, Results> {}

impl<Params, Results> fmt::Debug for TypedFunc<Params, Results> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TypedFunc").field(&self.func).finish()
    }
}
