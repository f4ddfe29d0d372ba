//! The host's background tasks in a store.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};

use breakeven::Result;

use super::job::Work;
use super::{Accessor, accessor};
use crate::runtime::State;
use crate::{HasData, HasSelf};

/// Work that a store can [spawn](crate::ConcurrentStore::spawn).
pub trait AccessorTask<T, D: HasData + ?Sized = HasSelf<T>>: Send + 'static {
    /// Does it. Its error ends the event loop that is running.
    fn run(self, accessor: &Accessor<T, D>) -> impl Future<Output = Result<()>> + Send;
}

/// A spawned task, which goes on if this is dropped. As a future it is ready once the task has ended or
/// been dropped.
pub struct JoinHandle(Arc<Mutex<Progress>>);

#[derive(Default)]
struct Progress {
    is_aborted: bool,
    has_ended: bool,
    task: Option<Waker>,
    joiner: Option<Waker>,
}

impl JoinHandle {
    fn lock(&self) -> MutexGuard<'_, Progress> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Changes its progress, and then wakes the waker that `change` has taken from it.
    fn update(&self, change: impl FnOnce(&mut Progress) -> Option<Waker>) {
        let waker = change(&mut self.lock());
        waker.into_iter().for_each(Waker::wake);
    }

    /// Has the store drop the task, instead of polling it again.
    pub fn abort(&self) {
        self.update(|progress| {
            progress.is_aborted = true;
            progress.task.take()
        });
    }
}

impl Future for JoinHandle {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let mut progress = self.lock();
        if progress.has_ended {
            return Poll::Ready(());
        }
        progress.joiner = Some(cx.waker().clone());
        Poll::Pending
    }
}

/// The task's own side of its handle.
struct Running(JoinHandle);

impl Running {
    fn is_aborted(&self, cx: &Context<'_>) -> bool {
        let mut progress = self.0.lock();
        progress.task.get_or_insert_with(|| cx.waker().clone());
        progress.is_aborted
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.update(|progress| {
            (progress.has_ended, progress.task) = (true, None);
            progress.joiner.take()
        });
    }
}

/// The work of polling a future of the host's.
pub(super) fn polling<T: 'static>(
    future: impl Future<Output = Result<()>> + Send + 'static,
) -> impl Work<T> {
    let mut future = Box::pin(future);
    move |store: &mut breakeven::StoreContextMut<'_, T>, cx: &mut Context<'_>| {
        accessor::lend(store, || future.as_mut().poll(cx))
    }
}

pub(super) fn spawn<T, D: HasData + ?Sized>(
    state: &mut State<T>,
    accessor: Accessor<T, D>,
    task: impl AccessorTask<T, D>,
) -> Result<JoinHandle> {
    let handle = JoinHandle(Arc::default());
    let running = Running(JoinHandle(handle.0.clone()));
    let future = async move {
        let mut future = pin!(task.run(&accessor));
        poll_fn(|cx| match running.is_aborted(cx) {
            true => Poll::Ready(Ok(())),
            false => future.as_mut().poll(cx),
        })
        .await
    };
    state.queue_job(None, polling(future));
    Ok(handle)
}
