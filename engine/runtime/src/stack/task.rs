//! A fiber as a future, and waiting for other futures on it.

use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::ptr;
use std::task::{Context, Poll};

use super::fiber::{Dropped, Job, Resumer, on_this_thread};
use super::unboxed::{BoxedFuture, Room, Unboxed};
use super::{Stack, StackRef, pool};
use crate::{Cause, Fault, Store, Trap};

/// Work on a store that may wait for futures. Dropping it makes each wait fail, until the work ends.
#[must_use]
pub struct Task<'a, F, R> {
    store: *mut Store,
    /// Its fiber, from the first poll until the work ends.
    fiber: Option<Stack>,
    job: Job<F, R>,
    borrow: PhantomData<&'a mut Store>,
}

// SAFETY: the pointer stands for an exclusive borrow of a store, which may move between threads as an
// `OwnedStore` may. `Task::new` and `Store::suspender` require the same of every suspended frame.
unsafe impl<F: Send, R: Send> Send for Task<'_, F, R> {}

/// Nothing points into a task between polls.
impl<F, R> Unpin for Task<'_, F, R> {}

impl<'a, F, R> Task<'a, F, R> {
    /// A task that will do `work`. It takes no stack until it is polled.
    ///
    /// # Safety
    /// While the work waits or calls a guest, its frames hold nothing that is tied to their thread.
    #[inline]
    pub unsafe fn new(store: &'a mut Store, work: F) -> Self {
        Self {
            store,
            fiber: None,
            job: Job::new(Some(work)),
            borrow: PhantomData,
        }
    }

    #[inline(always)]
    fn resume(&mut self, resumer: Resumer) {
        let Some(fiber) = &self.fiber else { return };
        // SAFETY: `poll` made the fiber for this store and job, and it is suspended between polls.
        pool::nested(|| unsafe { fiber.resume(self.store, &raw mut self.job, resumer) });
        self.retire_if_done();
    }

    #[inline(always)]
    fn retire_if_done(&mut self) {
        if let Some(fiber) = self.fiber.take_if(|_| self.job.outcome.is_some()) {
            // SAFETY: the store is borrowed exclusively.
            fiber.retire(unsafe { &mut *self.store });
        }
    }

    #[cold]
    fn cancel(&mut self) {
        self.resume(Resumer::Drop);
    }
}

impl<F: FnOnce(&mut Store) -> R, R> Future for Task<'_, F, R> {
    /// The work's result, unless no stack could be had. The work's panic goes on from the poll.
    type Output = Result<R, Box<Fault>>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let resumer = Resumer::Poll(ptr::from_mut(context).cast());
        if self.fiber.is_none() {
            assert!(self.job.work.is_some(), "a task was polled after its end");
            // SAFETY: the store is borrowed exclusively.
            let store = unsafe { &mut *self.store };
            let allowance = store.allowance_left().ok_or(Trap::StackOverflow)?;
            let (stack, store, job) = (pool::take()?, self.store, &raw mut self.job);
            // SAFETY: as above, and the job has its work.
            let fiber = pool::nested(|| unsafe { stack.start(store, allowance, job, resumer) });
            self.fiber = Some(fiber);
            self.retire_if_done();
        } else {
            self.resume(resumer);
        }
        if let Some(Ok(result)) = &self.job.outcome {
            // SAFETY: this is `take`, without the copy of the whole outcome that made each call stall.
            unsafe {
                let result = ptr::read(result);
                (&raw mut self.job.outcome).write(None);
                return Poll::Ready(Ok(result));
            }
        }
        match self.job.outcome.take() {
            Some(Err(panic)) => resume_unwind(panic),
            _ => Poll::Pending,
        }
    }
}

impl<F, R> Drop for Task<'_, F, R> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.fiber.is_some() {
            self.cancel();
        }
    }
}

/// The right to suspend a task's fiber, along with the coroutines that it is waiting for.
pub struct Suspender(StackRef);

impl Store {
    /// The fiber of the task that the running code may suspend.
    #[inline]
    pub(crate) fn task(&self) -> Option<StackRef> {
        match self.resumer()? {
            Resumer::Poll(_) | Resumer::Drop => Some(self.run.stack),
            Resumer::Store { task, .. } => task,
        }
    }

    /// The right to wait, if a [`Task`] led to the running code and no other host function did.
    ///
    /// # Safety
    /// The result is used only in the caller's own extent, on its stack. While it waits, the frames from
    /// there up to the guest's hold nothing that is tied to their thread, such as an `Rc` or a lock.
    #[inline]
    pub unsafe fn suspender(&self) -> Option<Suspender> {
        self.task().map(Suspender)
    }
}

impl Suspender {
    /// Makes a future and polls it to its end, and suspends the task whenever it is pending.
    ///
    /// # Errors
    ///
    /// If the task is dropped instead of resumed.
    #[inline]
    pub fn block_on<'a, T>(
        &self,
        make: impl FnOnce() -> Pin<Box<dyn Future<Output = T> + Send + 'a>>,
    ) -> Result<T, Dropped> {
        let mut future = on_this_thread(make);
        let output = self.wait(|context| future.as_mut().poll(context));
        on_this_thread(|| drop(future));
        output
    }

    /// The same for a future that is not pinned yet, which then mostly needs no allocation.
    #[inline]
    pub fn block_on_unpinned<'a, T>(
        &self,
        make: impl FnOnce() -> BoxedFuture<'a, T>,
    ) -> Result<T, Dropped> {
        let room = &mut Room::new();
        let mut future = on_this_thread(move || Unboxed::new(make(), room));
        let output = self.wait(|context| future.as_mut().poll(context));
        on_this_thread(|| drop(future));
        output
    }

    /// Lets the executor run its other tasks.
    pub(crate) fn yield_now(&self) -> Result<(), Cause> {
        let mut has_yielded = false;
        let wake = |context: &mut Context<'_>| {
            if std::mem::replace(&mut has_yielded, true) {
                return Poll::Ready(());
            }
            context.waker().wake_by_ref();
            Poll::Pending
        };
        // A waker's panic must not unwind into guest frames.
        Ok(catch_unwind(AssertUnwindSafe(|| self.wait(wake))).map_err(Cause::Panic)??)
    }

    #[inline]
    fn wait<T>(&self, mut poll: impl FnMut(&mut Context<'_>) -> Poll<T>) -> Result<T, Dropped> {
        // SAFETY: the task is running, and its poll lends the context until the next switch.
        unsafe {
            while let Resumer::Poll(context) = (*self.0.state()).resumer {
                if let Poll::Ready(output) = on_this_thread(|| poll(&mut *context)) {
                    return Ok(output);
                }
                self.0.suspend();
            }
        }
        Err(Dropped)
    }
}
