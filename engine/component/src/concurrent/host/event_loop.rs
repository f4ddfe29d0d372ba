//! The event loop, which runs a store's threads and polls its jobs.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{Ordering, fence};
use std::task::{Context, Poll, Waker};

use breakeven::{AsContextMut, Result, StoreContextMut, bail, ensure, format_err};

use super::inbox::{Message, Signal};
use super::{Accessor, AccessorTask, Chore, JoinHandle, accessor, call, job, spawn};
use crate::concurrent::{CallId, JobId, ThreadId, thread};
use crate::fiber;
use crate::runtime::{State, Status};

/// How many steps the loop takes before it lets the executor look for I/O and run its other tasks.
const STEPS_PER_YIELD: u32 = 128;

const DEADLOCK: &str = "deadlock detected: event loop cannot make further progress";

/// The methods that wasmtime's stores have for the component model's async.
pub trait ConcurrentStore: AsContextMut {
    /// Runs the store's tasks, the guests' and the host's, until `main` has ended. Those that are left
    /// go on in the next such call.
    ///
    /// # Errors
    ///
    /// A guest's trap or the error of a host's task, on which `main` is dropped. It is a deadlock if
    /// `main` waits only for guests, none of which can run, and the host has no work under way.
    fn run_concurrent<R>(
        &mut self,
        main: impl AsyncFnOnce(&Accessor<Self::Data>) -> R,
    ) -> impl Future<Output = Result<R>>
    where
        Self::Data: Send,
    {
        run_concurrent(self.as_context_mut(), main)
    }

    /// Adds a task of the host's, which runs whenever the store's event loop does.
    fn spawn(&mut self, task: impl AccessorTask<Self::Data>) -> Result<JoinHandle> {
        let store = &mut self.as_context_mut();
        let state = State::of(store);
        spawn::spawn(state, Accessor::new(state), task)
    }

    /// How many tasks, threads, calls, waitables, waitable sets, streams and futures the store has. It is
    /// for finding leaks.
    fn concurrent_state_table_size(&mut self) -> usize {
        let store = &mut self.as_context_mut();
        let state = State::of(store);
        state.read_mail();
        state.scheduler.len()
    }
}

impl<S: AsContextMut> ConcurrentStore for S {}

/// Why the loop has stopped.
#[derive(PartialEq, Eq)]
enum Stop {
    Done,
    /// Nothing can go on until it is woken.
    Idle,
    /// It is the executor's turn.
    Yield,
}

/// Takes a step, so that no waiter can starve the rest, and more until it has cause to stop.
fn turn<T>(
    store: &mut StoreContextMut<'_, T>,
    is_done: impl Fn(&State<T>) -> bool,
) -> Result<Stop> {
    loop {
        let state = State::of(store);
        if state.count_step() {
            return Ok(Stop::Yield);
        }
        state.read_mail();
        let chore = state.event_loop.chores.pop_front();
        match chore {
            Some(Chore::Poll(id)) => job::poll(store, id)?,
            Some(Chore::Abandon(id)) => call::abandon(store, id)?,
            None => {}
        }
        let thread = State::of(store).take_ready(None);
        if let Some(thread) = thread {
            run_thread(store, thread, |store| thread::run(store, thread))?;
        }
        if is_done(State::of(store)) {
            return Ok(Stop::Done);
        } else if chore.is_none() && thread.is_none() {
            return Ok(Stop::Idle);
        }
    }
}

/// Has `run` run a thread, whose instance the host cannot enter meanwhile.
pub(super) fn run_thread<T>(
    store: &mut StoreContextMut<'_, T>,
    thread: ThreadId,
    run: impl FnOnce(&mut StoreContextMut<'_, T>) -> Result<()>,
) -> Result<()> {
    let state = State::of(store);
    let instance = state.scheduler[state.scheduler[thread].task].instance;
    let status = &mut state.instantiation_of(instance).status;
    let outer = std::mem::replace(status, Status::Entered);
    run(store)?;
    let state = State::of(store);
    state.leave(instance, outer);
    state.wake_watchers();
    Ok(())
}

impl<T> State<T> {
    /// Says whether it is time to yield.
    fn count_step(&mut self) -> bool {
        self.event_loop.steps = (self.event_loop.steps + 1) % STEPS_PER_YIELD;
        self.event_loop.steps == 0
    }

    pub(in crate::concurrent) fn wake_watchers(&mut self) {
        self.event_loop.watchers.drain(..).for_each(Waker::wake);
    }

    /// Whether `main` waits for guests, and nothing but this store has its waker.
    fn waits_only_for_guests(&self, main: &Arc<Signal>) -> bool {
        let calls = self.scheduler.calls.iter();
        let wakers = calls
            .filter_map(|(_, call)| call.waker.as_ref())
            .chain(&self.event_loop.watchers);
        let is_main = |waker: &&Waker| waker.data() == Arc::as_ptr(main).cast();
        let kept = wakers.filter(is_main).count();
        let is_alone = kept > 0 && Arc::strong_count(main) == 1 + kept;
        // Whoever has just dropped a waker may have woken it first.
        fence(Ordering::Acquire);
        is_alone && !main.is_raised()
    }
}

async fn yield_now() {
    let mut has_yielded = false;
    poll_fn(|cx| {
        if std::mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

/// Runs the loop on the caller's stack until `is_done`. Only an async call `can_wait` for the host's jobs.
pub(super) fn run_until<T>(
    store: &mut StoreContextMut<'_, T>,
    can_wait: bool,
    is_done: impl Fn(&State<T>) -> bool,
) -> Result<()> {
    while !is_done(State::of(store)) {
        match turn(store, &is_done)? {
            Stop::Yield if can_wait => fiber::wait(store, yield_now())?,
            Stop::Done | Stop::Yield => {}
            Stop::Idle => {
                let state = State::of(store);
                ensure!(!state.scheduler.jobs.is_empty(), DEADLOCK);
                ensure!(
                    can_wait,
                    "a synchronous call has to wait for the host's async work; use call_async"
                );
                let mail = state.inbox().clone().wait();
                fiber::wait(store, mail)?;
            }
        }
    }
    Ok(())
}

/// A store and the future that uses it, whose destructors may too.
struct Main<'a, 'b, T: 'static, F> {
    store: StoreContextMut<'a, T>,
    future: Pin<&'b mut Option<F>>,
}

impl<T, F: Future> Main<'_, '_, T, F> {
    fn poll(&mut self, signal: &Arc<Signal>) -> Poll<F::Output> {
        let future = self
            .future
            .as_mut()
            .as_pin_mut()
            .expect("it is not dropped");
        let waker = Waker::from(signal.clone());
        accessor::lend(&mut self.store, || {
            future.poll(&mut Context::from_waker(&waker))
        })
    }
}

impl<T, F> Drop for Main<'_, '_, T, F> {
    fn drop(&mut self) {
        accessor::lend(&mut self.store, || self.future.set(None));
    }
}

/// Each turn takes a fiber, so a store has none of its own while it waits.
async fn run_concurrent<T, R>(
    mut store: StoreContextMut<'_, T>,
    main: impl AsyncFnOnce(&Accessor<T>) -> R,
) -> Result<R> {
    let state = State::of(&mut store);
    let (accessor, inbox) = (Accessor::new(state), state.inbox().clone());
    let signal = Signal::new(inbox.clone(), Message::Main);
    let future = pin!(Some(async { main(&accessor).await }));
    let mut main = Main { store, future };
    loop {
        if let Poll::Ready(output) = main.poll(&signal) {
            return Ok(output);
        }
        loop {
            let is_woken = |_: &State<T>| signal.is_raised();
            let stop = fiber::on_fiber(main.store.as_context_mut(), |mut store| {
                turn(&mut store, is_woken)
            });
            match stop.await? {
                Stop::Done => {}
                Stop::Yield => yield_now().await,
                Stop::Idle => {
                    let state = State::of(&mut main.store);
                    if state.scheduler.jobs.is_empty() && state.waits_only_for_guests(&signal) {
                        bail!(DEADLOCK);
                    } else if !signal.is_raised() {
                        inbox.clone().wait().await;
                    }
                }
            }
            if signal.lower() {
                break;
            }
        }
    }
}

/// Closes the instantiation of a component instance that has trapped. The host's calls of it fail, and
/// the host's work for it is dropped.
#[cold]
pub(crate) fn poison<T>(store: &mut StoreContextMut<'_, T>, instance: u32) {
    let state = State::of(store);
    state.instantiation_of(instance).status = Status::Poisoned;
    let is_poisoned = |instance: u32| state.status(instance) == Status::Poisoned;
    let jobs: Vec<_> = (state.scheduler.jobs.iter())
        .filter(|(_, job)| job.owner.is_some_and(is_poisoned))
        .map(|(index, _)| JobId(index as u32))
        .collect();
    let calls: Vec<_> = (state.scheduler.calls.iter())
        .filter(|(_, call)| !call.is_finished() && is_poisoned(call.instance))
        .map(|(index, _)| CallId(index as u32))
        .collect();
    for id in calls {
        let error = format_err!("the component instance has trapped");
        state.finish_call(id, Err(error), Vec::new());
    }
    state.drop_host_ends_of_poisoned();
    state.wake_watchers();
    jobs.into_iter().for_each(|id| job::cancel(store, id));
}
