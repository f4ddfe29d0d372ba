//! Calls of functions that cannot block: from the host, to the host, and between instances.

use std::sync::Arc;

use breakeven::{
    AsContextMut, Error, RawFunc, Result, StoreContextMut, ThrownException, ensure, format_err,
};

use super::{Current, Lifted, State, Status};
use crate::abi::{Context, MAX_FLAT_PARAMS, Options, Place, Side, Transfer};
use crate::host::{Body, HostFunc};
use crate::types::ComponentFunc;
use crate::{concurrent, fiber};

/// Whoever calls a lifted function. Each method is given the callee's side.
pub(crate) trait CallSite<T> {
    type Results;

    fn pass_arguments(
        &mut self,
        cx: &mut Context<'_, T>,
        ty: &ComponentFunc,
        to: Place,
    ) -> Result<()>;
    fn take_results(
        &mut self,
        cx: &mut Context<'_, T>,
        ty: &ComponentFunc,
        from: Place,
    ) -> Result<Self::Results>;
}

/// Another instance, as a caller.
pub(crate) struct Guest<'a>(pub &'a Options, pub &'a mut Side);

impl<T> CallSite<T> for Guest<'_> {
    type Results = ();

    fn pass_arguments(
        &mut self,
        cx: &mut Context<'_, T>,
        ty: &ComponentFunc,
        to: Place,
    ) -> Result<()> {
        let mut transfer = Transfer::inward(cx, self.0, self.1);
        let from = transfer.source().arguments(&ty.params)?;
        transfer.value(&ty.params, from, to)
    }

    fn take_results(
        &mut self,
        cx: &mut Context<'_, T>,
        ty: &ComponentFunc,
        from: Place,
    ) -> Result<()> {
        let mut transfer = Transfer::outward(cx, self.0, self.1);
        let to = transfer
            .target()
            .room_for_results(&ty.params, &ty.results)?;
        transfer.value(&ty.results, from, to)
    }
}

/// The error of a core function. An exception cannot leave a component, so it becomes a trap.
#[cold]
pub(crate) fn contained<T>(store: &mut StoreContextMut<'_, T>, error: Error) -> Error {
    if error.is::<ThrownException>() && store.take_pending_exception().is_some() {
        return format_err!("uncaught exception propagated out of component");
    }
    error
}

#[inline]
pub(crate) fn call_core<T>(
    store: &mut StoreContextMut<'_, T>,
    func: &RawFunc,
    values: &mut [u64],
) -> Result<()> {
    (func.call(&mut *store, values)).map_err(|error| contained(store, error))
}

/// Does the host's `work` in a component instance. Unless that returns, its whole instantiation stays
/// closed: whatever ended the work may have left the guest's state half changed.
#[inline]
pub(crate) fn enter<T, R>(
    store: &mut StoreContextMut<'_, T>,
    instance: u32,
    work: impl FnOnce(&mut StoreContextMut<'_, T>) -> Result<R>,
) -> Result<R> {
    let state = State::of(store);
    state.check_may_enter(instance)?;
    state.instantiation_of(instance).status = Status::Entered;
    let outer = state.current;
    let outcome = work(store);
    let state = State::of(store);
    state.current = outer;
    match outcome {
        Ok(_) => state.leave(instance, Status::Idle),
        Err(_) => concurrent::host::poison(store, instance),
    }
    outcome
}

/// Runs `work` as a task of its own that cannot block.
#[inline]
pub(super) fn as_task<T, R>(
    store: &mut StoreContextMut<'_, T>,
    instance: u32,
    work: impl FnOnce(&mut StoreContextMut<'_, T>) -> Result<R>,
) -> Result<R> {
    let outer = std::mem::replace(&mut State::of(store).current, Current::new(instance));
    let outcome = work(store)?;
    let state = State::of(store);
    if let Some(thread) = std::mem::replace(&mut state.current, outer).thread {
        state.end_thread(thread)?;
    }
    Ok(outcome)
}

/// Calls a lifted function that cannot block.
#[inline]
pub(crate) fn call<T, C: CallSite<T>>(
    store: &mut StoreContextMut<'_, T>,
    callee: &Lifted,
    caller: &mut C,
) -> Result<C::Results> {
    let Lifted { core, ty, options } = callee;
    as_task(store, options.instance, |store| {
        let mut side = Side::default();
        let cx = &mut Context::new(store, options, &mut side);
        let place = cx.room_for_arguments(&ty.params)?;
        caller.pass_arguments(cx, ty, place)?;
        call_core(cx.store.get(), core, &mut cx.side.flat)?;
        let (place, borrows) = (cx.results(&ty.results, true)?, cx.side.borrows);
        cx.state().end_borrows(borrows)?;
        let results = caller.take_results(cx, ty, place)?;
        run_post_return(cx.store.get(), options, &mut cx.side.flat)?;
        Ok(results)
    })
}

/// Lets a callee free its results, given as it returned them. Its task can leave its instance no more.
#[inline]
pub(crate) fn run_post_return<T>(
    store: &mut StoreContextMut<'_, T>,
    options: &Options,
    results: &mut [u64],
) -> Result<()> {
    let Some(post_return) = &options.post_return else {
        return Ok(());
    };
    State::of(store).current.may_leave = false;
    call_core(store, post_return, results)
}

/// Runs the destructor of the resource type at an index in an instance's plan.
pub(crate) fn destroy<T>(
    store: &mut StoreContextMut<'_, T>,
    instance: u32,
    resource: usize,
    rep: u32,
    is_by_guest: bool,
) -> Result<()> {
    let made = State::of(store).instantiation_of(instance);
    match (
        made.resources[resource].definer(),
        made.destructors[resource],
    ) {
        (Some(definer), Some(func)) => {
            let call = |store: &mut StoreContextMut<'_, T>| {
                as_task(store, definer, |store| {
                    call_core(store, &func.raw(&*store)?, &mut [rep.into()])
                })
            };
            if is_by_guest {
                fiber::suspendable(store, call)
            } else {
                call(store)
            }
        }
        _ => match made.imports.destructors[resource].clone() {
            Some(destructor) => {
                fiber::unsuspendable(store, |store| destructor(store.as_context_mut(), rep))
            }
            None => Ok(()),
        },
    }
}

pub(super) enum Callee<T: 'static> {
    Host(Arc<HostFunc<T>>),
    Guest(Arc<Lifted>),
    /// One whose core function takes and gives just what the caller's does, and that cannot block.
    Direct(Arc<Lifted>),
    /// A function of the caller's own instance, or of one inside or around it.
    Nested,
}

impl<T> Callee<T> {
    pub fn guest(callee: Arc<Lifted>) -> Self {
        let Lifted { ty, options, .. } = &*callee;
        let is_direct = !ty.is_async
            && options.post_return.is_none()
            && ty.params.layout().flat <= MAX_FLAT_PARAMS
            && ty.params.has_only_words()
            && ty.results.has_only_words();
        if is_direct {
            Self::Direct(callee)
        } else {
            Self::Guest(callee)
        }
    }
}

impl<T> State<T> {
    #[inline]
    pub fn check_may_enter(&self, instance: u32) -> Result<()> {
        ensure!(
            self.status(instance) == Status::Idle,
            "cannot enter component instance: it has trapped, or is running"
        );
        Ok(())
    }

    /// Gives an instance the status that it had before the host ran it, unless it has trapped since.
    #[inline]
    pub fn leave(&mut self, instance: u32, before: Status) {
        let status = &mut self.instantiation_of(instance).status;
        if *status == Status::Entered {
            *status = before;
        }
    }

    #[inline]
    pub fn check_may_leave(&self) -> Result<()> {
        ensure!(self.current.may_leave, "cannot leave component instance");
        Ok(())
    }
}

/// The body of a lowered function. Its result, if it has one, replaces the first of `values`.
#[inline]
pub(super) fn call_lowered<T>(
    store: &mut StoreContextMut<'_, T>,
    (callee, ty, options): &(Callee<T>, ComponentFunc, Arc<Options>),
    values: &mut [u64],
) -> Result<()> {
    let state = State::of(store);
    state.check_may_leave()?;
    if ty.is_async && !options.is_async {
        state.check_may_block()?;
    }
    match callee {
        Callee::Host(func) => match &func.body {
            Body::Direct(call) => with_side(store, options, values, |store, side| {
                call(&mut Context::new(store, options, side), ty)
            }),
            Body::Concurrent(call) => {
                fiber::suspendable(store, |store| call(store, (ty, options), values))
            }
        },
        Callee::Guest(callee) if ty.is_async => fiber::suspendable(store, |store| {
            concurrent::call_from_guest(store, callee, options, values)
        }),
        Callee::Guest(callee) => with_side(store, options, values, |store, side| {
            fiber::suspendable(store, |store| {
                call(store, callee, &mut Guest(options, side))
            })
        }),
        Callee::Direct(callee) => fiber::suspendable(store, |store| {
            as_task(store, callee.options.instance, |store| {
                call_core(store, &callee.core, values)
            })
        }),
        Callee::Nested => breakeven::bail!(
            "cannot enter component instance: it contains the caller, or the caller contains it"
        ),
    }
}

/// Makes a call that is over when `call` returns, given the caller's side.
#[inline]
fn with_side<T>(
    store: &mut StoreContextMut<'_, T>,
    options: &Options,
    values: &mut [u64],
    call: impl FnOnce(&mut StoreContextMut<'_, T>, &mut Side) -> Result<()>,
) -> Result<()> {
    let mut side = Side::with_values(values);
    call(store, &mut side)?;
    if !side.lent.is_empty() {
        State::of(store).end_loans(options.instance, &mut side);
    }
    if let Some(result) = values.first_mut() {
        *result = if options.is_async {
            concurrent::RETURNED
        } else {
            side.flat[0]
        };
    }
    Ok(())
}
