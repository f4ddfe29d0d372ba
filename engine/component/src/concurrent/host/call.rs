//! The host's calls of functions that may block, and its concurrent calls of any.

use std::any::Any;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{self, Poll, Waker};

use breakeven::{Result, StoreContextMut};

use super::inbox::{Inbox, Message};
use super::{Accessor, Chore, event_loop, poison};
use crate::abi::{Context, Place};
use crate::concurrent::thread::{self, Wait};
use crate::concurrent::{CallId, TaskId, ThreadId, task as tasks};
use crate::func::{HostSite, Lifter};
use crate::resource::Received;
use crate::runtime::{self, Lifted, State, Status};
use crate::types::Type;
use crate::{Func, HasData};

/// A call's results, as the host's own type.
type Answer = Box<dyn Any + Send + Sync>;

type LiftAnswer<T> = dyn Fn(&mut Context<'_, T>, &Type, Place) -> Result<Answer> + Send + Sync;
type LowerArguments<T> = dyn Fn(&mut Context<'_, T>, &Type, Place) -> Result<()> + Send + Sync;

pub(crate) struct HostCall<T: 'static> {
    pub(super) instance: u32,
    /// Its task, until that is resolved.
    task: Option<TaskId>,
    /// A concurrent call's, until it starts.
    lower: Option<Box<LowerArguments<T>>>,
    lift: Option<Box<LiftAnswer<T>>>,
    outcome: Option<Result<Answer>>,
    /// The resources in its results, which are destroyed if the host never takes those.
    received: Vec<Received>,
    pub(super) waker: Option<Waker>,
    is_abandoned: bool,
}

impl<T> HostCall<T> {
    pub(super) fn is_finished(&self) -> bool {
        self.outcome.is_some()
    }

    /// Lowers a concurrent call's arguments.
    pub(in crate::concurrent) fn pass_arguments(
        cx: &mut Context<'_, T>,
        id: CallId,
        ty: &Type,
        place: Place,
    ) -> Result<()> {
        let lower = cx.state().scheduler[id].lower.take();
        lower.expect("it starts once")(cx, ty, place)
    }

    /// Lifts its results, and finishes it.
    pub(in crate::concurrent) fn take_results(
        cx: &mut Context<'_, T>,
        id: CallId,
        ty: &Type,
        place: Place,
    ) -> Result<()> {
        let lift = cx.state().scheduler[id].lift.take();
        cx.side.received = Some(Vec::new());
        let answer = lift.expect("it is resolved once")(cx, ty, place)?;
        let received = cx.side.received.take().unwrap_or_default();
        cx.state().finish_call(id, Ok(answer), received);
        Ok(())
    }
}

impl<T> State<T> {
    fn new_host_call<R: Send + Sync + 'static>(
        &mut self,
        callee: &Lifted,
        lift: Lifter<T, R>,
    ) -> CallId {
        let index = self.scheduler.calls.insert(HostCall {
            instance: callee.options.instance,
            task: None,
            lower: None,
            lift: Some(Box::new(move |cx, ty, place| {
                Ok(Box::new(lift(cx, ty, place)?))
            })),
            outcome: None,
            received: Vec::new(),
            waker: None,
            is_abandoned: false,
        });
        CallId(index as u32)
    }

    /// Makes a call's task, and gives its thread.
    fn new_host_task(&mut self, callee: &Arc<Lifted>, id: CallId) -> Result<ThreadId> {
        let (task, thread) = self.new_call(callee, tasks::Origin::Host(id))?;
        self.scheduler[id].task = Some(task);
        Ok(thread)
    }

    pub(super) fn finish_call(
        &mut self,
        id: CallId,
        outcome: Result<Answer>,
        received: Vec<Received>,
    ) {
        let call = &mut self.scheduler[id];
        (call.outcome, call.received) = (Some(outcome), received);
        let (task, waker) = (call.task.take(), call.waker.take());
        if call.is_abandoned {
            self.event_loop.chores.push_back(Chore::Abandon(id));
        }
        if let Some(task) = task {
            self.scheduler[task].origin = tasks::Origin::Gone;
        }
        waker.into_iter().for_each(Waker::wake);
    }

    /// Finishes a call that the host has abandoned, and whose task has agreed to give no results.
    pub(in crate::concurrent) fn confirm_cancellation(&mut self, id: CallId) {
        self.finish_call(id, Ok(Box::new(())), Vec::new());
    }

    /// Forgets a call, and gives its results.
    fn take_outcome<R: 'static>(&mut self, id: CallId) -> Result<R> {
        let outcome = self.scheduler.calls.remove(id.0 as usize).outcome;
        let answer = outcome.expect("it has finished")?;
        Ok(*answer.downcast().expect("it was lifted as this type"))
    }
}

/// Calls a function that may block, and runs the event loop until it has given its results.
pub(crate) fn call_and_wait<T, R: Send + Sync + 'static>(
    store: &mut StoreContextMut<'_, T>,
    callee: &Arc<Lifted>,
    lower: impl Fn(&mut Context<'_, T>, &Type, Place) -> Result<()>,
    lift: Lifter<T, R>,
    can_wait: bool,
) -> Result<R> {
    let (state, instance) = (State::of(store), callee.options.instance);
    state.check_may_enter(instance)?;
    let id = state.new_host_call(callee, lift);
    let has_finished = |state: &State<T>| state.scheduler[id].is_finished();
    // Its arguments are borrowed, so only this frame can start it.
    let outcome = (|| {
        event_loop::run_until(store, can_wait, |state| {
            state.admits_call(callee) || has_finished(state)
        })?;
        let state = State::of(store);
        state.check_may_enter(instance)?;
        let thread = state.new_host_task(callee, id)?;
        event_loop::run_thread(store, thread, |store| {
            thread::run_with(store, thread, |store| {
                tasks::start(store, thread, |cx, callee, place| {
                    lower(cx, &callee.ty.params, place)
                })
            })?;
            thread::run_next(store)
        })?;
        event_loop::run_until(store, can_wait, has_finished)
    })();
    if outcome.is_err() {
        poison(store, instance);
    }
    let results = State::of(store).take_outcome(id);
    outcome.and(results)
}

/// Abandons a call if it is dropped while it has one.
struct Awaited(Arc<Inbox>, Option<CallId>);

impl Drop for Awaited {
    fn drop(&mut self) {
        if let Some(id) = self.1 {
            self.0.post(Message::Chore(Chore::Abandon(id)));
        }
    }
}

/// Has the event loop make a call, and waits for its results.
pub(crate) async fn call_concurrent<T, D: HasData + ?Sized, R: Send + Sync + 'static>(
    accessor: &Accessor<T, D>,
    func: Func,
    lower: impl Fn(&mut Context<'_, T>, &Type, Place) -> Result<()> + Send + Sync + 'static,
    lift: Lifter<T, R>,
) -> Result<R> {
    let mut awaited = accessor.with(|mut access| queue(&mut access.store, func, lower, lift))?;
    poll_fn(|cx| {
        accessor.with(|mut access| {
            let (state, id) = (State::of(&mut access.store), awaited.1.expect("it waits"));
            if !state.scheduler[id].is_finished() {
                state.scheduler[id].waker = Some(cx.waker().clone());
                return Poll::Pending;
            }
            awaited.1 = None;
            Poll::Ready(state.take_outcome(id))
        })
    })
    .await
}

fn queue<T, R: Send + Sync + 'static>(
    store: &mut StoreContextMut<'_, T>,
    func: Func,
    lower: impl Fn(&mut Context<'_, T>, &Type, Place) -> Result<()> + Send + Sync + 'static,
    lift: Lifter<T, R>,
) -> Result<Awaited> {
    let callee = func.lifted(store)?;
    let (state, instance) = (State::of(store), callee.options.instance);
    if state.status(instance) == Status::Poisoned {
        state.check_may_enter(instance)?;
    }
    let id = state.new_host_call(&callee, lift);
    state.scheduler[id].lower = Some(Box::new(lower));
    if callee.ty.is_async {
        let thread = state.new_host_task(&callee, id);
        let thread = thread.inspect_err(|_| drop(state.scheduler.calls.remove(id.0 as usize)))?;
        state.start_waiting(thread, Wait::Admission, true);
    } else {
        let work = move |store: &mut StoreContextMut<'_, T>, _: &mut task::Context<'_>| {
            Poll::Ready(call_at_once(store, &callee, id))
        };
        state.queue_job(Some(instance), work);
    }
    Ok(Awaited(state.inbox().clone(), Some(id)))
}

/// Makes a concurrent call of a function that cannot block.
fn call_at_once<T>(store: &mut StoreContextMut<'_, T>, callee: &Lifted, id: CallId) -> Result<()> {
    let mut site = HostSite {
        lower: |cx: &mut Context<'_, T>, ty: &Type, place| {
            HostCall::pass_arguments(cx, id, ty, place)
        },
        lift: |cx: &mut Context<'_, T>, ty: &Type, place| HostCall::take_results(cx, id, ty, place),
    };
    runtime::enter(store, callee.options.instance, |store| {
        runtime::call(store, callee, &mut site)
    })
}

/// Cancels a call that the host no longer waits for. It comes here again once it has finished, to be forgotten.
pub(super) fn abandon<T>(store: &mut StoreContextMut<'_, T>, id: CallId) -> Result<()> {
    let state = State::of(store);
    let call = &mut state.scheduler[id];
    if call.is_finished() {
        let received = state.scheduler.calls.remove(id.0 as usize).received;
        return (received.into_iter()).try_for_each(|resource| resource.destroy(store));
    }
    (call.is_abandoned, call.waker) = (true, None);
    let task = call.task;
    match task.and_then(|task| state.request_cancellation(task)) {
        Some(thread) => event_loop::run_thread(store, thread, |store| thread::run(store, thread)),
        None => Ok(()),
    }
}
