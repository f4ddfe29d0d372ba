//! Subtasks: the caller's side of a call that may block.

use std::sync::Arc;

use breakeven::{Result, StoreContextMut, bail, ensure};

use super::host::job;
use super::waitable::{self, Kind};
use super::{BLOCKED, JobId, TaskId, WaitableId, thread};
use crate::abi::{Options, Side};
use crate::runtime::{Lifted, State};

/// What an async call returns if it has finished.
pub(crate) const RETURNED: u64 = Progress::Returned as u64;

/// The numbers are the canonical ABI's.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Progress {
    Starting,
    Started,
    Returned,
    CancelledBeforeStarted,
    CancelledBeforeReturned,
}

pub(super) struct Subtask {
    pub options: Arc<Options>,
    pub side: Side,
    pub progress: Progress,
    /// What does its work, until it is resolved.
    pub worker: Option<Worker>,
    /// Whether its caller has been told that it is resolved.
    is_delivered: bool,
    is_cancelled: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Worker {
    Task(TaskId),
    /// The host's future.
    Job(JobId),
}

impl<T> State<T> {
    pub(super) fn new_subtask(
        &mut self,
        options: &Arc<Options>,
        side: Side,
        progress: Progress,
    ) -> WaitableId {
        self.new_waitable(Kind::Subtask(Subtask {
            options: options.clone(),
            side,
            progress,
            worker: None,
            is_delivered: false,
            is_cancelled: false,
        }))
    }

    pub(super) fn advance(&mut self, id: WaitableId, progress: Progress) {
        let subtask = self.scheduler[id].subtask();
        subtask.progress = progress;
        if progress >= Progress::Returned {
            subtask.worker = None;
        }
        // A synchronous caller waits only for the end.
        if progress >= Progress::Returned || subtask.options.is_async {
            self.raise_event(id);
        }
    }

    /// Tells a subtask's caller how far it has got.
    pub(super) fn report_progress(&mut self, id: WaitableId) -> u32 {
        let subtask = self.scheduler[id].subtask();
        let (progress, instance) = (subtask.progress, subtask.options.instance);
        if progress >= Progress::Returned {
            subtask.is_delivered = true;
            let mut side = Side::default();
            std::mem::swap(&mut side.lent, &mut subtask.side.lent);
            std::mem::swap(&mut side.host_borrows, &mut subtask.side.host_borrows);
            self.end_loans(instance, &mut side);
        }
        progress as u32
    }

    fn subtask_at(&mut self, instance: u32, index: u32) -> Result<(WaitableId, &mut Subtask)> {
        let id = self.waitable(instance, index)?;
        let Kind::Subtask(subtask) = &mut self.scheduler[id].kind else {
            bail!("handle index {index} is not a subtask");
        };
        Ok((id, subtask))
    }

    pub(super) fn drop_subtask(&mut self, instance: u32, index: u32) -> Result<()> {
        let (id, subtask) = self.subtask_at(instance, index)?;
        ensure!(
            subtask.is_delivered,
            "cannot drop a subtask which has not yet resolved"
        );
        self.remove_waitable(instance, id);
        Ok(())
    }
}

/// Does `work` with a subtask's side of its call.
pub(super) fn with_side<T>(
    store: &mut StoreContextMut<'_, T>,
    id: WaitableId,
    work: impl FnOnce(&mut StoreContextMut<'_, T>, &Options, &mut Side) -> Result<()>,
) -> Result<()> {
    let subtask = State::of(store).scheduler[id].subtask();
    let (options, mut side) = (subtask.options.clone(), std::mem::take(&mut subtask.side));
    work(store, &options, &mut side)?;
    State::of(store).scheduler[id].subtask().side = side;
    Ok(())
}

/// Calls another instance's function that may block. The result, if there is one, replaces the first value.
pub(crate) fn call_from_guest<T>(
    store: &mut StoreContextMut<'_, T>,
    callee: &Arc<Lifted>,
    options: &Arc<Options>,
    values: &mut [u64],
) -> Result<()> {
    // A task that is in the way may be ready to finish, which spares this one a wait.
    if let Some(holder) = State::of(store).ready_holder(callee.options.instance) {
        thread::run(store, holder)?;
    }
    let state = State::of(store);
    let id = state.new_subtask(options, Side::with_values(values), Progress::Starting);
    let (task, thread) = state.new_guest_call(callee, id)?;
    state.scheduler[id].subtask().worker = Some(Worker::Task(task));
    if let Some(thread) = thread {
        thread::run(store, thread)?;
    }
    answer_caller(store, id, options, values)
}

/// Gives the caller of a new subtask its result or, if it need not wait for that, the subtask's handle.
pub(super) fn answer_caller<T>(
    store: &mut StoreContextMut<'_, T>,
    id: WaitableId,
    options: &Options,
    values: &mut [u64],
) -> Result<()> {
    if !options.is_async {
        waitable::wait_for(store, id)?;
    }
    let state = State::of(store);
    let progress = state.take_event(id).payload;
    let result = if u64::from(progress) < RETURNED {
        (progress | state.add_waitable(options.instance, id)? << 4).into()
    } else {
        let returned = state.scheduler[id].subtask().side.flat[0];
        state.scheduler.waitables.remove(id.0 as usize);
        if options.is_async { RETURNED } else { returned }
    };
    values.iter_mut().take(1).for_each(|first| *first = result);
    Ok(())
}

/// `subtask.cancel`.
pub(super) fn cancel<T>(
    store: &mut StoreContextMut<'_, T>,
    options: &Options,
    index: u32,
) -> Result<u32> {
    let state = State::of(store);
    if !options.is_async {
        state.check_may_block()?;
    }
    let (id, subtask) = state.subtask_at(options.instance, index)?;
    ensure!(
        !subtask.is_delivered,
        "`subtask.cancel` called after terminal status delivered"
    );
    ensure!(
        !std::mem::replace(&mut subtask.is_cancelled, true),
        "`subtask.cancel` called twice"
    );
    let worker = subtask.worker;
    state.scheduler[id].check_usable(options)?;
    match worker {
        Some(Worker::Task(task)) => {
            if let Some(thread) = state.request_cancellation(task) {
                thread::run(store, thread)?;
            }
        }
        Some(Worker::Job(work)) => {
            job::cancel(store, work);
            State::of(store).advance(id, Progress::CancelledBeforeReturned);
        }
        None => {}
    }
    while State::of(store).scheduler[id].subtask().worker.is_some() {
        if options.is_async {
            return Ok(BLOCKED);
        }
        State::of(store).take_event(id);
        waitable::wait_for(store, id)?;
    }
    Ok(State::of(store).take_event(id).payload)
}
