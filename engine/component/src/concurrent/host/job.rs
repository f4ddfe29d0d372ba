//! Jobs: the host's work that a store polls, each with a waker of its own.

use std::task::{Context, Poll, Waker};

use breakeven::{Result, StoreContextMut};

use super::inbox::{Message, Signal};
use super::{Chore, Unshared, accessor, poison};
use crate::concurrent::JobId;
use crate::runtime::State;

/// What polling a job does. It calls the host's own code only in `fiber::unsuspendable`.
pub(crate) trait Work<T: 'static>:
    FnMut(&mut StoreContextMut<'_, T>, &mut Context<'_>) -> Poll<Result<()>> + Send + 'static
{
}

impl<T: 'static, F> Work<T> for F where
    F: FnMut(&mut StoreContextMut<'_, T>, &mut Context<'_>) -> Poll<Result<()>> + Send + 'static
{
}

pub(crate) struct Job<T: 'static> {
    /// It is away while it is polled.
    work: Option<Unshared<Box<dyn Work<T>>>>,
    /// The component instance that it serves. It ends if that traps, and its error is a trap there.
    pub(super) owner: Option<u32>,
    /// What an event loop inside its poll has left to be done afterwards.
    was_woken: bool,
    was_cancelled: bool,
}

impl<T> State<T> {
    fn new_job(&mut self, owner: Option<u32>) -> JobId {
        let index = self.scheduler.jobs.insert(Job {
            work: None,
            owner,
            was_woken: false,
            was_cancelled: false,
        });
        let id = JobId(index as u32);
        if index == self.event_loop.signals.len() {
            let signal = Signal::new(self.inbox().clone(), Message::Chore(Chore::Poll(id)));
            self.event_loop.signals.push(signal);
        }
        id
    }

    /// Adds a job, which the event loop is the first to poll.
    pub(super) fn queue_job(&mut self, owner: Option<u32>, work: impl Work<T>) -> JobId {
        let id = self.new_job(owner);
        self.scheduler[id].work = Some(Unshared::new(Box::new(work)));
        self.event_loop.chores.push_back(Chore::Poll(id));
        id
    }
}

/// Polls `work` now, and keeps it as a job unless that finishes it.
pub(super) fn start<T>(
    store: &mut StoreContextMut<'_, T>,
    owner: Option<u32>,
    work: impl Work<T>,
) -> Result<Option<JobId>> {
    let id = State::of(store).new_job(owner);
    let is_kept = poll_work(store, id, work, |work| Box::new(work))?;
    Ok(is_kept.then_some(id))
}

/// Polls a job, unless it has ended since it was woken.
pub(in crate::concurrent) fn poll<T>(store: &mut StoreContextMut<'_, T>, id: JobId) -> Result<()> {
    let Some(job) = State::of(store).scheduler.jobs.get_mut(id.0 as usize) else {
        return Ok(());
    };
    match job.work.take() {
        Some(work) => poll_work(store, id, work.into_inner(), |work| work).map(drop),
        None => {
            job.was_woken = true;
            Ok(())
        }
    }
}

/// Says whether the job goes on.
fn poll_work<T, W: Work<T>>(
    store: &mut StoreContextMut<'_, T>,
    id: JobId,
    mut work: W,
    boxed: impl FnOnce(W) -> Box<dyn Work<T>>,
) -> Result<bool> {
    let signal = State::of(store).event_loop.signals[id.0 as usize].clone();
    signal.lower();
    let outcome = work(store, &mut Context::from_waker(&Waker::from(signal)));
    let state = State::of(store);
    let job = &mut state.scheduler[id];
    if outcome.is_pending() && !job.was_cancelled {
        job.work = Some(Unshared::new(boxed(work)));
        if std::mem::take(&mut job.was_woken) {
            state.event_loop.chores.push_back(Chore::Poll(id));
        }
        return Ok(true);
    }
    let owner = state.scheduler.jobs.remove(id.0 as usize).owner;
    accessor::lend(store, || drop(work));
    let Poll::Ready(Err(error)) = outcome else {
        return Ok(false);
    };
    if let Some(instance) = owner {
        poison(store, instance);
    }
    Err(error)
}

/// Drops a job, whose destructors may use their accessors.
pub(in crate::concurrent) fn cancel<T>(store: &mut StoreContextMut<'_, T>, id: JobId) {
    let jobs = &mut State::of(store).scheduler.jobs;
    match jobs.get_mut(id.0 as usize) {
        Some(job) if job.work.is_none() => job.was_cancelled = true,
        Some(_) => {
            let job = jobs.remove(id.0 as usize);
            accessor::lend(store, || drop(job));
        }
        None => {}
    }
}
