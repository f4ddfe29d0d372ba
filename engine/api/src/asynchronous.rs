//! Calls that can be suspended.
//!
//! Each `async` method here does the work of its synchronous namesake on a fiber. An async host
//! function is an ordinary one that waits for its future by suspending that fiber.
#![allow(unsafe_code)]

use breakeven_runtime::stack::BoxedFuture;

use crate::error::cause_to_error;
use crate::func::Host;
use crate::imports::Definition;
use crate::{
    AsContext, AsContextMut, Caller, Extern, Func, FuncType, Instance, InstancePre, Linker, Module,
    Result, StoreContextMut, Val, WasmRet, WasmTyList,
};

/// Does `work` on a fiber. It is one of this crate's synchronous methods.
#[inline]
fn on_fiber<T, R>(
    store: StoreContextMut<'_, T>,
    work: impl FnOnce(StoreContextMut<'_, T>) -> Result<R>,
) -> impl Future<Output = Result<R>> {
    // SAFETY: those methods' frames hold only what the work has captured, and what is `Send`.
    unsafe { store.on_fiber(work) }
}

/// Waits for the future that `make` makes of `caller`.
///
/// # Safety
/// A guest called the host function that calls this, and its frames hold only what is `Send`.
#[inline]
unsafe fn wait_for<'a, T, R>(
    caller: Caller<'a, T>,
    make: impl FnOnce(Caller<'a, T>) -> BoxedFuture<'a, R>,
) -> Result<R> {
    // SAFETY: as required of the caller.
    let suspender = unsafe { caller.as_context().core.suspender() }?;
    let output = suspender.block_on_unpinned(|| make(caller));
    output.map_err(|dropped| cause_to_error(dropped.into()))
}

impl<T: 'static> Host<T> {
    fn wrap_async<P: WasmTyList, R: WasmRet>(
        func: impl for<'a> Fn(Caller<'a, T>, P) -> BoxedFuture<'a, R> + Send + Sync + 'static,
    ) -> Self {
        Self::typed::<P, R>(move |caller, params| {
            // SAFETY: this is the whole host function.
            unsafe { wait_for(caller, |caller| func(caller, params)) }
        })
    }
}

/// The synchronous body of an async host function over [`Val`]s.
fn blocking<T: 'static, F>(
    func: F,
) -> impl Fn(Caller<'_, T>, &[Val], &mut [Val]) -> Result<()> + Send + Sync + 'static
where
    F: for<'a> Fn(Caller<'a, T>, &'a [Val], &'a mut [Val]) -> BoxedFuture<'a, Result<()>>,
    F: Send + Sync + 'static,
{
    // SAFETY: the callers make this the whole host function.
    move |caller, params, results| unsafe {
        wait_for(caller, |caller| func(caller, params, results))?
    }
}

impl Func {
    /// Like [`new`](Self::new), for a function that returns a future: see
    /// [`wrap_async`](Self::wrap_async).
    #[track_caller]
    pub fn new_async<T: 'static, F>(
        store: impl AsContextMut<Data = T>,
        ty: FuncType,
        func: F,
    ) -> Self
    where
        F: for<'a> Fn(
            Caller<'a, T>,
            &'a [Val],
            &'a mut [Val],
        ) -> Box<dyn Future<Output = Result<()>> + Send + 'a>,
        F: Send + Sync + 'static,
    {
        Self::new(store, ty, blocking(func))
    }

    /// A host function that returns a boxed future, and takes its parameters as one tuple.
    ///
    /// To the guest it is an ordinary call. While the future is pending, so is the
    /// [`call_async`](Self::call_async) that led here. From a synchronous call it is an error.
    ///
    /// ```
    /// # use breakeven::*;
    /// # async fn look_up(key: i32) -> i64 { key.into() }
    /// # async fn example() -> Result<()> {
    /// let mut store = Store::new(&Engine::default(), ());
    /// let get = Func::wrap_async(&mut store, |_caller, (key,): (i32,)| {
    ///     Box::new(async move { look_up(key).await })
    /// });
    /// let value: i64 = get.typed(&store)?.call_async(&mut store, 7).await?;
    /// # Ok(()) }
    /// ```
    pub fn wrap_async<T: 'static, F, P: WasmTyList, R: WasmRet>(
        mut store: impl AsContextMut<Data = T>,
        func: F,
    ) -> Self
    where
        F: for<'a> Fn(Caller<'a, T>, P) -> Box<dyn Future<Output = R> + Send + 'a>
            + Send
            + Sync
            + 'static,
    {
        Host::wrap_async(func).add_to(&mut store.as_context_mut())
    }

    /// Like [`call`](Self::call), but the guest may wait for async host functions, and yield.
    ///
    /// The guest runs while the future is polled, by any executor and on any thread. Dropping the
    /// future ends the guest's run as a trap would, and the store stays usable.
    pub async fn call_async(
        &self,
        mut store: impl AsContextMut,
        params: &[Val],
        results: &mut [Val],
    ) -> Result<()> {
        on_fiber(store.as_context_mut(), |store| {
            self.call(store, params, results)
        })
        .await
    }
}

impl Instance {
    /// Like [`new`](Self::new), but the start function may be suspended: see [`Func::call_async`].
    pub async fn new_async(
        mut store: impl AsContextMut,
        module: &Module,
        imports: &[Extern],
    ) -> Result<Self> {
        on_fiber(store.as_context_mut(), |store| {
            Self::new(store, module, imports)
        })
        .await
    }
}

impl<T: 'static> InstancePre<T> {
    /// Like [`instantiate`](Self::instantiate), but the start function may be suspended.
    pub async fn instantiate_async(
        &self,
        mut store: impl AsContextMut<Data = T>,
    ) -> Result<Instance> {
        on_fiber(store.as_context_mut(), |store| self.instantiate(store)).await
    }
}

impl<T: 'static> Linker<T> {
    /// Defines a host function as [`Func::wrap_async`] makes one, but for any store.
    pub fn func_wrap_async<F, Params: WasmTyList, Results: WasmRet>(
        &mut self,
        module: &str,
        name: &str,
        func: F,
    ) -> Result<&mut Self>
    where
        F: for<'a> Fn(Caller<'a, T>, Params) -> Box<dyn Future<Output = Results> + Send + 'a>
            + Send
            + Sync
            + 'static,
    {
        self.insert(module, name, Definition::Host(Host::wrap_async(func)))
    }

    /// Defines a host function as [`Func::new_async`] makes one, but for any store.
    pub fn func_new_async<F>(
        &mut self,
        module: &str,
        name: &str,
        ty: FuncType,
        func: F,
    ) -> Result<&mut Self>
    where
        F: for<'a> Fn(
            Caller<'a, T>,
            &'a [Val],
            &'a mut [Val],
        ) -> Box<dyn Future<Output = Result<()>> + Send + 'a>,
        F: Send + Sync + 'static,
    {
        self.func_new(module, name, ty, blocking(func))
    }

    /// Like [`instantiate`](Self::instantiate), but the start function may be suspended.
    pub async fn instantiate_async(
        &self,
        mut store: impl AsContextMut<Data = T>,
        module: &Module,
    ) -> Result<Instance> {
        on_fiber(store.as_context_mut(), |store| {
            self.instantiate(store, module)
        })
        .await
    }

    /// Like [`module`](Self::module), but the module's code may be suspended. A command's functions are
    /// async host functions.
    pub async fn module_async(
        &mut self,
        mut store: impl AsContextMut<Data = T>,
        module_name: &str,
        module: &Module,
    ) -> Result<&mut Self>
    where
        T: Send,
    {
        if !crate::linker::is_command(module_name, module)? {
            let define =
                |store: StoreContextMut<'_, T>| self.module(store, module_name, module).map(drop);
            on_fiber(store.as_context_mut(), define).await?;
            return Ok(self);
        }
        self.command(module_name, module, |ready, name| {
            blocking(move |mut caller, params, results| {
                let (ready, name) = (ready.clone(), name.clone());
                Box::new(async move {
                    let instance = ready.instantiate_async(&mut caller).await?;
                    let func = instance.require_func(&caller, &name)?;
                    func.call_async(&mut caller, params, results).await
                })
            })
        })
    }
}
