//! Binds the functions that 0.2 has no kind for: those that wait while the guest goes on, and those that
//! make or take streams.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use breakeven::StoreContextMut;
use breakeven_component::{ComponentNamedList, Lift};

use crate::WasiView;
use crate::common::link::{Attempt, Call, Failure, Interface, Params, Result, Value};
use crate::host::{Error, Waiter};
use crate::waiting::tokio::concurrently;

/// An operation that is repeated until it is no longer pending, and then starts afresh.
pub(super) struct Attempts {
    waiter: Waiter,
    waiting: Option<Pin<Box<dyn Future<Output = ()> + Send>>>,
}

impl Default for Attempts {
    fn default() -> Self {
        Self {
            waiter: Waiter::new(false),
            waiting: None,
        }
    }
}

impl Attempts {
    pub fn poll<R>(
        &mut self,
        cx: &mut Context,
        mut attempt: impl FnMut(&mut Waiter) -> Result<R>,
    ) -> Poll<Result<R>> {
        loop {
            if let Some(waiting) = &mut self.waiting {
                ready!(waiting.as_mut().poll(cx));
                self.waiting = None;
            }
            match attempt(&mut self.waiter) {
                Err(Failure::Host(Error::Pending)) => {
                    self.waiting = Some(Box::pin(concurrently(self.waiter.take_wait())));
                }
                outcome => {
                    *self = Self::default();
                    return Poll::Ready(outcome);
                }
            }
        }
    }
}

/// Does something that never waits.
pub(super) fn at_once<R>(data: &mut impl WasiView, work: impl FnOnce(&mut Call) -> R) -> R {
    work(&mut Call::new(data, &mut Waiter::new(false)))
}

impl<T: WasiView> Interface<'_, T> {
    /// Defines an `async func`. `attempt` gives its results as a tuple.
    pub(super) fn concurrent<P: Params, R: ComponentNamedList + Value>(
        &mut self,
        name: &str,
        attempt: impl Attempt<P, R>,
    ) -> breakeven::Result<()> {
        let (key, path) = self.names(name);
        let function = Arc::new((path, attempt));
        self.instance
            .func_wrap_concurrent(&key, move |accessor, params: P| {
                let (function, mut attempts, mut is_traced) =
                    (Arc::clone(&function), Attempts::default(), false);
                Box::pin(poll_fn(move |cx| {
                    let (path, attempt) = &*function;
                    accessor.with(|mut store| {
                        let data = store.data_mut();
                        if !std::mem::replace(&mut is_traced, true) {
                            path.trace(data.ctx().ctx)?;
                        }
                        let polled = attempts
                            .poll(cx, |waiter| attempt(&mut Call::new(data, waiter), &params));
                        polled.map_err(|failure| path.trap(failure))
                    })
                }))
            })
    }

    /// Defines an `async func` that has a result.
    pub(super) fn async_func<P: Params, R: Value>(
        &mut self,
        name: &str,
        attempt: impl Attempt<P, R>,
    ) -> breakeven::Result<()> {
        self.concurrent(name, move |call, params| Ok((attempt(call, params)?,)))
    }

    /// Defines a function that needs the store, and its parameters by value.
    pub(super) fn with_store<P: ComponentNamedList + Lift + 'static, R: Value>(
        &mut self,
        name: &str,
        body: impl Fn(&mut StoreContextMut<'_, T>, P) -> Result<R> + Send + Sync + 'static,
    ) -> breakeven::Result<()> {
        let (key, path) = self.names(name);
        self.instance.func_wrap(&key, move |mut store, params| {
            path.trace(store.data_mut().ctx().ctx)?;
            Ok((body(&mut store, params).map_err(|failure| path.trap(failure))?,))
        })
    }
}
