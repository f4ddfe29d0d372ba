//! Rust closures as Wasm functions.
#![allow(unsafe_code)]
#![allow(
    private_bounds,
    reason = "private supertraits seal these traits and hide their methods"
)]

use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use breakeven_module::{self as inner, TypeId, ValType};
use breakeven_runtime::abi::Locator;
use breakeven_runtime::{self as rt, HostFunc};

use super::wasm_ty::{List, for_each_arity};
use crate::store::Core;
use crate::{Caller, Engine, Func, FuncType, Result, StoreContextMut, Val, WasmTy, WasmTyList};

/// What a host function may return: a [`WasmTyList`], or a [`Result`] of one.
///
/// An error ends the guest's run, and comes out of the host's call with its type intact.
pub trait WasmRet: Returned {}

impl<R: Returned> WasmRet for R {}

trait Returned {
    type Values: List;

    fn into_result(self) -> Result<Self::Values>;
}

impl<L: WasmTyList> Returned for L {
    type Values = L;

    #[inline]
    fn into_result(self) -> Result<L> {
        Ok(self)
    }
}

impl<L: WasmTyList> Returned for Result<L> {
    type Values = L;

    #[inline]
    fn into_result(self) -> Self {
        self
    }
}

/// A closure that can be a host function of a `Store<T>`.
///
/// It takes an optional [`Caller`] and then up to 17 [`WasmTy`]s, and returns a [`WasmRet`].
pub trait IntoFunc<T: 'static, Params, Results>: Closure<T, Params, Results> {}

impl<T: 'static, P, R, F: Closure<T, P, R>> IntoFunc<T, P, R> for F {}

trait Closure<T: 'static, Params, Results>: Send + Sync + 'static {
    fn into_host(self) -> Host<T>;
}

macro_rules! closures {
    ($($ty:ident $value:ident)*) => {
        impl<T: 'static, F, R: WasmRet, $($ty: WasmTy),*> Closure<T, ($($ty,)*), R> for F
        where
            F: Fn($($ty),*) -> R + Send + Sync + 'static,
        {
            fn into_host(self) -> Host<T> {
                Host::typed(move |_, ($($value,)*)| Ok(self($($value),*)))
            }
        }

        impl<T: 'static, F, R: WasmRet, $($ty: WasmTy),*> Closure<T, (Caller<'_, T>, $($ty,)*), R> for F
        where
            F: Fn(Caller<'_, T>, $($ty),*) -> R + Send + Sync + 'static,
        {
            fn into_host(self) -> Host<T> {
                Host::typed(move |caller, ($($value,)*)| Ok(self(caller, $($value),*)))
            }
        }
    };
}

for_each_arity!(closures);

/// A host function for any `Store<T>` of one engine.
pub(crate) struct Host<T> {
    func: Arc<HostFunc>,
    /// The id of its type, or 0 until that is needed: a module imports few of a linker's functions.
    ty: AtomicU32,
    /// The parameters and results from which that type is made.
    signature: &'static [&'static [ValType]; 2],
    data: PhantomData<fn(T) -> T>,
}

impl<T: 'static> Host<T> {
    pub(crate) fn wrap<P, R>(func: impl IntoFunc<T, P, R>) -> Self {
        func.into_host()
    }

    /// # Safety
    /// The function takes `params`. Given a `Store<T>` with arguments of its type in its scratch array, `body` leaves
    /// results of that type there, or fails.
    #[inline]
    pub(super) unsafe fn new(
        ty: TypeId,
        params: &[ValType],
        signature: &'static [&'static [ValType]; 2],
        body: impl Fn(&mut Core) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        let scoped = move |raw: &mut rt::Store| {
            // SAFETY: only `add_to` puts this function in a store.
            let core = unsafe { Core::from_raw(raw) };
            let scope = core.enter_scope();
            let result = body(core);
            core.leave_scope(scope);
            result.map_err(|error| core.error_to_cause(error))
        };
        Self {
            // SAFETY: as required of the caller.
            func: unsafe { HostFunc::new(params, scoped) },
            ty: AtomicU32::new(ty.0),
            signature,
            data: PhantomData,
        }
    }

    #[inline]
    pub(crate) fn typed<P: List, R: Returned>(
        func: impl Fn(Caller<'_, T>, P) -> Result<R> + Send + Sync + 'static,
    ) -> Self {
        let body = move |core: &mut Core| {
            // SAFETY: `new` runs this with a `Store<T>` and arguments of `P`'s types.
            let (params, caller) =
                unsafe { (P::read_all(core, Locator::params()), Caller::new(core)) };
            func(caller, params)?
                .into_result()?
                .write_all(core, Locator::results())
        };
        // SAFETY: the body leaves results of the signature's types.
        unsafe {
            Self::new(
                TypeId(0),
                P::TYPES,
                const { &[P::TYPES, R::Values::TYPES] },
                body,
            )
        }
    }

    pub(crate) fn dynamic(
        engine: &Engine,
        ty: &FuncType,
        func: impl Fn(Caller<'_, T>, &[Val], &mut [Val]) -> Result<()> + Send + Sync + 'static,
    ) -> Result<Self> {
        let id = ty.0.lower(engine)?;
        // A result that the function does not set is zero or null, or else fails the check.
        let unset = |ty| Val::default_for_ty(&ty).unwrap_or(Val::I32(0));
        let template: Box<[Val]> = ty.params().chain(ty.results()).map(unset).collect();
        // Through the body, each store and linker that has the function holds its type.
        let held = ty.0.held.clone();
        let body = move |core: &mut Core| {
            let ty = held.as_func().expect("a function type");
            let mut values = smallvec::SmallVec::<[Val; 8]>::from_slice(&template);
            let (params, results) = values.split_at_mut(ty.params().len());
            // SAFETY: `new` runs this with a `Store<T>` and arguments of the function's types.
            let caller = unsafe {
                core.read_values(Locator::params(), params, ty.params());
                Caller::new(core)
            };
            func(caller, params, results)?;
            core.write_values(
                Locator::results(),
                results,
                ty.results(),
                "the host's result",
            )
        };
        // SAFETY: the body checks its results against the type.
        Ok(unsafe {
            Self::new(
                id,
                engine.registry().func_type(id).params(),
                &[&[], &[]],
                body,
            )
        })
    }

    /// Its type in `engine`, which is the same engine every time.
    #[inline]
    pub(crate) fn ty(&self, engine: &Engine) -> TypeId {
        match self.ty.load(Ordering::Acquire) {
            0 => intern(engine, self.signature, &self.ty),
            id => TypeId(id),
        }
    }

    /// Learns its type's id from an import that has that very type, which saves interning it.
    #[inline]
    pub(crate) fn learn_type(&self, engine: &Engine, import: inner::ExternType) {
        if let (0, inner::ExternType::Func(id)) = (self.ty.load(Ordering::Acquire), import)
            && engine.registry().get(id).is_plain
            && let ty = engine.registry().func_type(id)
            && [ty.params(), ty.results()] == *self.signature
        {
            remember(engine, &engine.registry().registry().hold(id), &self.ty);
        }
    }

    /// Adds it to a store of its engine.
    #[inline]
    pub(crate) fn add_to(&self, store: &mut StoreContextMut<'_, T>) -> Func {
        let ty = self.ty(store.engine());
        // SAFETY: the body was written for this type, and the new reference is the store's.
        unsafe {
            let func = store.core.raw.add_host_func(self.func.clone(), ty);
            Func::from_ref(store.core, func)
        }
    }
}

fn intern(engine: &Engine, signature: &[&[ValType]; 2], cache: &AtomicU32) -> TypeId {
    let [params, results] = signature.map(|types| types.iter().copied());
    let ty = inner::CompositeType::Func(inner::FuncType::new(params, results));
    remember(engine, &engine.registry().registry().intern(ty), cache)
}

/// Keeps the id of a typed function's type. The engine keeps that type for good, which spares each store
/// the cost of holding it: a program has only as many such types as its source spells out.
#[cold]
fn remember(engine: &Engine, ty: &inner::HeldType, cache: &AtomicU32) -> TypeId {
    engine.registry().registry().pin(ty);
    cache.store(ty.id().0, Ordering::Release);
    ty.id()
}

impl<T> Clone for Host<T> {
    fn clone(&self) -> Self {
        Self {
            func: self.func.clone(),
            ty: AtomicU32::new(self.ty.load(Ordering::Acquire)),
            ..*self
        }
    }
}
