//! Tasks: the callee's side of a call that may block.

use std::any::Any;
use std::sync::Arc;

use breakeven::{Context as _, Coroutine, Memory, Result, StoreContextMut, bail, ensure};

use super::subtask::Progress;
use super::thread::{self, Body, Wait};
use super::waitable::Event;
use super::{TaskId, ThreadId, WaitableId};
use crate::abi::{Context, Options, Place, Side};
use crate::fiber;
use crate::func::Lifter;
use crate::runtime::{CallSite as _, Guest, Lifted, State, call_core, run_post_return};
use crate::types::Type;

/// A call's results, as the host's own type.
type Answer = Box<dyn Any + Send + Sync>;

pub(crate) struct Task<T: 'static> {
    pub instance: u32,
    /// Its function, unless it cannot block.
    callee: Option<Arc<Lifted>>,
    caller: CallOrigin<T>,
    stage: Stage,
    /// Where the store counts what it has borrowed.
    borrows: Option<u32>,
    /// The first is the one that it started with, for as long as that runs.
    pub threads: Vec<ThreadId>,
}

type LiftAnswer<T> = dyn FnOnce(&mut Context<'_, T>, &Type, Place) -> Result<Answer> + Send + Sync;

enum CallOrigin<T: 'static> {
    Guest(WaitableId),
    /// The host waits for it, with this to read its results.
    Host(Box<LiftAnswer<T>>),
    /// The host has yet to take this.
    Answered(Answer),
    Gone,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Initial,
    Started,
    PendingCancel,
    CancelDelivered,
    Resolved,
}

impl<T> Task<T> {
    fn new(callee: &Arc<Lifted>, caller: CallOrigin<T>) -> Self {
        Self {
            callee: Some(callee.clone()),
            caller,
            stage: Stage::Initial,
            ..Self::synchronous(callee.options.instance)
        }
    }

    /// A task that cannot block. Its caller takes its results itself.
    pub(super) fn synchronous(instance: u32) -> Self {
        Self {
            instance,
            callee: None,
            caller: CallOrigin::Gone,
            stage: Stage::Resolved,
            borrows: None,
            threads: Vec::new(),
        }
    }

    /// Whether its core code expects no other task's to run in its instance meanwhile.
    fn needs_exclusive(&self) -> bool {
        self.callee
            .as_ref()
            .is_some_and(|callee| !callee.options.is_async || callee.options.callback.is_some())
    }
}

impl<T> State<T> {
    pub(super) fn new_task(&mut self, task: Task<T>) -> TaskId {
        TaskId(self.scheduler.tasks.insert(task) as u32)
    }

    /// Makes a task that has yet to start, and its thread. Says too whether it may start at once.
    fn new_call(
        &mut self,
        callee: &Arc<Lifted>,
        caller: CallOrigin<T>,
    ) -> Result<(TaskId, ThreadId, bool)> {
        let task = self.new_task(Task::new(callee, caller));
        let thread = self.new_thread(task, Body::Start)?;
        let entering = &mut self.instances[callee.options.instance as usize]
            .admission
            .entering;
        *entering += 1;
        let may_start = *entering == 1 && self.admits(task);
        if !may_start {
            self.start_waiting(thread, Wait::Admission, true);
        }
        Ok((task, thread, may_start))
    }

    /// Makes a subtask's task, and gives its thread if that may start at once.
    pub(super) fn new_guest_call(
        &mut self,
        callee: &Arc<Lifted>,
        subtask: WaitableId,
    ) -> Result<(TaskId, Option<ThreadId>)> {
        let (task, thread, may_start) = self.new_call(callee, CallOrigin::Guest(subtask))?;
        Ok((task, may_start.then_some(thread)))
    }

    pub(super) fn admits(&self, id: TaskId) -> bool {
        let task = &self.scheduler[id];
        let admission = &self.instances[task.instance as usize].admission;
        admission.backpressure == 0 && !(task.needs_exclusive() && admission.exclusive.is_some())
    }

    pub(super) fn end_task_if_done(&mut self, id: TaskId) -> Result<()> {
        let task = &self.scheduler[id];
        if task.threads.is_empty() {
            ensure!(
                task.stage == Stage::Resolved,
                "async-lifted export failed to produce a result"
            );
            if let CallOrigin::Gone = task.caller {
                self.scheduler.tasks.remove(id.0 as usize);
            }
        }
        Ok(())
    }

    fn take_exclusive(&mut self, id: TaskId) {
        let task = &self.scheduler[id];
        if task.needs_exclusive() {
            self.instances[task.instance as usize].admission.exclusive = Some(id);
        }
    }

    fn release_exclusive(&mut self, id: TaskId) {
        let instance = self.scheduler[id].instance;
        if self.instances[instance as usize]
            .admission
            .exclusive
            .take_if(|holder| *holder == id)
            .is_some()
        {
            self.wake_blocked(instance);
        }
    }

    /// The running task and its function, if that was lifted with `async`.
    fn async_task(&self, builtin: &str) -> Result<(TaskId, Arc<Lifted>)> {
        let task = self
            .current
            .thread
            .map(|thread| self.scheduler[thread].task);
        let found = task.and_then(|task| Some((task, self.scheduler[task].callee.clone()?)));
        let found = found.filter(|(_, callee)| callee.options.is_async);
        found.with_context(|| {
            format!("`{builtin}` called by a task that was not lifted with `async`")
        })
    }

    /// Marks a task as resolved, and gives its caller.
    fn resolve(&mut self, id: TaskId) -> Result<CallOrigin<T>> {
        let task = &mut self.scheduler[id];
        ensure!(
            task.stage != Stage::Resolved,
            "`task.return` or `task.cancel` called more than once for current task"
        );
        task.stage = Stage::Resolved;
        let (borrows, caller) = (
            task.borrows.take(),
            std::mem::replace(&mut task.caller, CallOrigin::Gone),
        );
        self.end_borrows(borrows)?;
        Ok(caller)
    }

    pub(super) fn task_cancel(&mut self) -> Result<()> {
        let (id, _) = self.async_task("task.cancel")?;
        let stage = self.scheduler[id].stage;
        ensure!(
            matches!(stage, Stage::CancelDelivered | Stage::Resolved),
            "`task.cancel` called by task which has not been cancelled"
        );
        if let CallOrigin::Guest(subtask) = self.resolve(id)? {
            self.advance(subtask, Progress::CancelledBeforeReturned);
        }
        Ok(())
    }

    /// Says whether a thread is to be told now that its task has been cancelled.
    pub(super) fn deliver_pending_cancel(&mut self, thread: ThreadId) -> bool {
        let id = self.scheduler[thread].task;
        let stage = &mut self.scheduler[id].stage;
        let is_pending = *stage == Stage::PendingCancel;
        if is_pending {
            *stage = Stage::CancelDelivered;
        }
        is_pending
    }

    /// Asks a task to end early, and gives the thread that is to be told at once, if one can be.
    pub(super) fn request_cancellation(&mut self, id: TaskId) -> Option<ThreadId> {
        let task = &self.scheduler[id];
        let is_locked = self.instances[task.instance as usize]
            .admission
            .exclusive
            .is_some();
        let can_be_told = |&thread: &ThreadId| {
            let thread = &self.scheduler[thread];
            thread.is_cancellable
                && !thread.is_running
                && !(is_locked && matches!(thread.body, Body::Callback))
        };
        let told = task.threads.iter().copied().find(can_be_told);
        self.scheduler[id].stage = if told.is_some() {
            Stage::CancelDelivered
        } else {
            Stage::PendingCancel
        };
        told.inspect(|&thread| self.scheduler[thread].was_cancelled = true)
    }
}

/// Starts a task, with `pass` to lower its arguments.
fn start<T>(
    store: &mut StoreContextMut<'_, T>,
    thread: ThreadId,
    pass: impl FnOnce(&mut Context<'_, T>, &Lifted, Place) -> Result<()>,
) -> Result<Option<Coroutine>> {
    let state = State::of(store);
    let id = state.scheduler[thread].task;
    let callee = state.scheduler[id].callee.clone().expect("it may block");
    state.instances[callee.options.instance as usize]
        .admission
        .entering -= 1;
    state.scheduler[id].stage = Stage::Started;
    state.take_exclusive(id);
    let mut side = Side::default();
    let cx = &mut Context::new(store, &callee.options, &mut side);
    let place = cx.room_for_arguments(&callee.ty.params)?;
    pass(cx, &callee, place)?;
    State::of(store).scheduler[id].borrows = side.borrows;
    Ok(Some(fiber::spawn(store, move |store| {
        let mut side = Side::with_values(&side.flat);
        call_core(store, callee.core, &mut side.flat)?;
        if callee.options.callback.is_some() {
            return after_callback(store, thread, side.flat[0] as u32);
        }
        if !callee.options.is_async {
            deliver(
                &mut Context::new(store, &callee.options, &mut side),
                id,
                &callee,
                true,
            )?;
            run_post_return(store, &callee.options, &mut side.flat)?;
        }
        exit(State::of(store), thread)
    })))
}

/// Starts a subtask's task, unless it has been cancelled.
pub(super) fn start_for_guest<T>(
    store: &mut StoreContextMut<'_, T>,
    thread: ThreadId,
) -> Result<Option<Coroutine>> {
    let state = State::of(store);
    let id = state.scheduler[thread].task;
    let CallOrigin::Guest(subtask) = state.scheduler[id].caller else {
        bail!("a call from the host is waiting to start, and another call has been made meanwhile");
    };
    if state.scheduler[thread].was_cancelled {
        state.instances[state.current.instance as usize]
            .admission
            .entering -= 1;
        state.resolve(id)?;
        state.advance(subtask, Progress::CancelledBeforeStarted);
        return state.end_thread(thread).map(|()| None);
    }
    state.advance(subtask, Progress::Started);
    start(store, thread, |cx, callee, place| {
        with_caller(cx, subtask, |cx, mut guest| {
            guest.pass_arguments(cx, &callee.ty, place)
        })
    })
}

/// Does `work` with a subtask's side of its call.
fn with_caller<T>(
    cx: &mut Context<'_, T>,
    id: WaitableId,
    work: impl FnOnce(&mut Context<'_, T>, Guest<'_>) -> Result<()>,
) -> Result<()> {
    let subtask = cx.state().scheduler[id].subtask();
    let (options, mut side) = (subtask.options.clone(), std::mem::take(&mut subtask.side));
    work(cx, Guest(&options, &mut side))?;
    cx.state().scheduler[id].subtask().side = side;
    Ok(())
}

/// Hands a task's results to its caller.
fn deliver<T>(
    cx: &mut Context<'_, T>,
    id: TaskId,
    callee: &Lifted,
    were_returned: bool,
) -> Result<()> {
    let place = cx.results(&callee.ty.results, were_returned)?;
    match cx.state().resolve(id)? {
        CallOrigin::Guest(subtask) => {
            with_caller(cx, subtask, |cx, mut guest| {
                guest.take_results(cx, &callee.ty, place)
            })?;
            cx.state().advance(subtask, Progress::Returned);
        }
        CallOrigin::Host(lift) => {
            let answer = lift(cx, &callee.ty.results, place)?;
            cx.state().scheduler[id].caller = CallOrigin::Answered(answer);
        }
        CallOrigin::Answered(_) | CallOrigin::Gone => unreachable!("it had not been resolved"),
    }
    Ok(())
}

pub(super) fn task_return<T>(
    store: &mut StoreContextMut<'_, T>,
    results: &Type,
    options: &Options,
    values: &[u64],
) -> Result<()> {
    let (id, callee) = State::of(store).async_task("task.return")?;
    let address = |memory: Memory| memory.data_ptr(&*store);
    ensure!(
        *results == callee.ty.results
            && options.encoding == callee.options.encoding
            && options.memory.is_none_or(|memory| callee
                .options
                .memory
                .is_none_or(|own| address(own) == address(memory))),
        "invalid `task.return` signature and/or options for current task"
    );
    deliver(
        &mut Context::new(store, options, &mut Side::with_values(values)),
        id,
        &callee,
        false,
    )
}

fn exit<T>(state: &mut State<T>, thread: ThreadId) -> Result<()> {
    state.release_exclusive(state.scheduler[thread].task);
    state.end_thread(thread)
}

/// Does what a callback, or the function before it, has asked for.
fn after_callback<T>(
    store: &mut StoreContextMut<'_, T>,
    thread: ThreadId,
    request: u32,
) -> Result<()> {
    let state = State::of(store);
    let set = match request & 0xf {
        0 => return exit(state, thread),
        1 => None,
        2 => Some(state.set(state.current.instance, request >> 4)?),
        code => bail!("unsupported callback code {code}"),
    };
    let is_cancelled = state.deliver_pending_cancel(thread);
    state.release_exclusive(state.scheduler[thread].task);
    (
        state.scheduler[thread].body,
        state.scheduler[thread].was_cancelled,
    ) = (Body::Callback, is_cancelled);
    state.start_waiting(thread, Wait::Callback(set), true);
    state.scheduler.next = is_cancelled.then_some(thread);
    Ok(())
}

/// Calls a task's callback with the event that has ended its wait.
pub(super) fn call_back<T>(
    store: &mut StoreContextMut<'_, T>,
    thread: ThreadId,
    wait: Option<Wait>,
) -> Coroutine {
    let state = State::of(store);
    let id = state.scheduler[thread].task;
    let event = match wait {
        _ if std::mem::take(&mut state.scheduler[thread].was_cancelled) => Event::CANCELLED,
        Some(Wait::Callback(Some(set))) => state.next_event(set),
        _ => Event::NONE,
    };
    state.take_exclusive(id);
    let callee = state.scheduler[id].callee.as_ref();
    let callback = callee
        .and_then(|callee| callee.options.callback)
        .expect("it has one");
    fiber::spawn(store, move |store| {
        let mut values = [event.code, event.index, event.payload].map(u64::from);
        call_core(store, callback, &mut values)?;
        after_callback(store, thread, values[0] as u32)
    })
}

/// Calls a function that may block, and runs the store's tasks until it has given its results.
pub(crate) fn call_from_host<T, R: Send + Sync + 'static>(
    store: &mut StoreContextMut<'_, T>,
    callee: &Arc<Lifted>,
    lower: impl Fn(&mut Context<'_, T>, &Type, Place) -> Result<()>,
    lift: Lifter<T, R>,
) -> Result<R> {
    let lift = move |cx: &mut Context<'_, T>, ty: &Type, place| {
        Ok(Box::new(lift(cx, ty, place)?) as Answer)
    };
    let (id, own, may_start) =
        State::of(store).new_call(callee, CallOrigin::Host(Box::new(lift)))?;
    let (mut next, mut has_started) = (may_start.then_some(own), false);
    loop {
        let state = State::of(store);
        let caller = &mut state.scheduler[id].caller;
        if let CallOrigin::Answered(_) = caller
            && let CallOrigin::Answered(answer) = std::mem::replace(caller, CallOrigin::Gone)
        {
            state.end_task_if_done(id)?;
            return Ok(*answer.downcast().expect("it was lifted as this type"));
        }
        let thread = next.take().or_else(|| state.take_ready(None));
        let thread =
            thread.context("deadlock detected: event loop cannot make further progress")?;
        if thread == own && !std::mem::replace(&mut has_started, true) {
            thread::run_with(store, own, |store| {
                start(store, own, |cx, callee, place| {
                    lower(cx, &callee.ty.params, place)
                })
            })?;
            thread::run_next(store)?;
        } else {
            thread::run(store, thread)?;
        }
    }
}
