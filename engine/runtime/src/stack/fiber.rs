//! Work on a stack of its own, which can be suspended and resumed.
//!
//! A [`Fiber`] is a future. Polling it switches to its stack, and a [`Suspender`] switches back. Each
//! switch also swaps the store's [`Run`] with the one that the fiber keeps. So the store always has the
//! run of the code that is running, and every other run is in one of its [`Fibers`], where the collector
//! finds it. A fiber that is leaked stays among them, whole, and its store stays usable.

use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::ptr;
use std::task::{Context, Poll};

use super::{Stack, StackRef, pool};
use crate::arch::{self, DefaultFloatMode};
use crate::{Cause, Run, Store};

/// What a stack's header has while the stack is a fiber's.
pub(super) struct State {
    /// The stack pointer of the side that is not running.
    sp: *mut u8,
    /// That side's run.
    parked: Run,
    /// The context of the poll under way, or null if the fiber is being dropped.
    context: *mut Context<'static>,
    /// The fiber's [`Job`], wherever that is during this poll.
    job: *mut (),
    /// The fiber's place in its store's list.
    index: usize,
}

impl StackRef {
    /// # Safety
    /// The stack is a fiber's.
    #[inline]
    unsafe fn state(self) -> *mut State {
        // SAFETY: as required of the caller.
        unsafe { (*self.0).fiber.as_mut().unwrap_unchecked() }
    }

    /// The run that resumed this stack, if it is a fiber's.
    ///
    /// # Safety
    /// The stack is none, or is in use and not suspended.
    pub(crate) unsafe fn resumer(self) -> Option<Run> {
        // SAFETY: as required of the caller.
        Some(unsafe { self.0.as_ref() }?.fiber.as_ref()?.parked)
    }
}

/// A store's fibers that have started and not ended.
#[derive(Default)]
pub(crate) struct Fibers(Vec<StackRef>);

impl Fibers {
    /// Every run of the store but its current one.
    pub(crate) fn parked_runs(&self) -> impl Iterator<Item = Run> {
        // SAFETY: a fiber leaves the list before it gives up its stack.
        self.0
            .iter()
            .map(|stack| unsafe { (*stack.state()).parked })
    }

    #[inline]
    fn remove(&mut self, index: usize) {
        self.0.swap_remove(index);
        if let Some(moved) = self.0.get(index) {
            // SAFETY: as in `parked_runs`.
            unsafe { (*moved.state()).index = index };
        }
    }
}

/// The work until the fiber takes it, and then what came of it.
struct Job<F, R> {
    work: Option<F>,
    outcome: Option<std::thread::Result<R>>,
}

/// Work on a store that may be suspended. Dropping it makes each wait fail, until the work ends.
#[must_use]
pub struct Fiber<'a, F, R> {
    store: *mut Store,
    /// Its stack, from the first poll until the work ends.
    stack: Option<Stack>,
    job: Job<F, R>,
    borrow: PhantomData<&'a mut Store>,
}

// SAFETY: the pointer stands for an exclusive borrow of a store, which may move between threads as an
// `OwnedStore` may. `Store::suspender` requires the same of every frame on a suspended stack.
unsafe impl<F: Send, R: Send> Send for Fiber<'_, F, R> {}

/// Nothing points into a fiber between polls.
impl<F, R> Unpin for Fiber<'_, F, R> {}

impl<'a, F: FnOnce(&mut Store) -> R, R> Fiber<'a, F, R> {
    /// A fiber that will do `work`. It takes no stack until it is polled.
    #[inline]
    pub fn new(store: &'a mut Store, work: F) -> Self {
        Self {
            store,
            stack: None,
            job: Job {
                work: Some(work),
                outcome: None,
            },
            borrow: PhantomData,
        }
    }

    #[inline]
    fn start(&mut self) -> Result<(), Cause> {
        assert!(self.job.work.is_some(), "a fiber was polled after its end");
        // SAFETY: the store is borrowed exclusively.
        let store = unsafe { &mut *self.store };
        let (stack, bytes) = (self.stack.insert(pool::take()?), store.stack_allowance());
        let (top, this) = (stack.assign(self.store, bytes), stack.as_ref());
        stack.header().fiber = Some(State {
            // SAFETY: the stack is idle, and has room below its aligned top.
            sp: unsafe { arch::prepare_switch(top, Self::main) },
            parked: Run::new(this, bytes),
            context: ptr::null_mut(),
            job: ptr::null_mut(),
            index: store.fibers.0.len(),
        });
        store.fibers.0.push(this);
        Ok(())
    }

    /// The outermost frame on the fiber's stack.
    unsafe extern "C" fn main() -> ! {
        let stack = StackRef::around(arch::stack_pointer());
        // SAFETY: `resume` has switched here, and lends the store and the job until the next switch.
        // Nothing is left to drop at the last one, which never returns.
        unsafe {
            let job = || (*stack.state()).job.cast::<Job<F, R>>();
            let work = (*job()).work.take().unwrap_unchecked();
            let outcome = catch_unwind(AssertUnwindSafe(|| work(&mut *(*stack.0).store)));
            (&raw mut (*job()).outcome).write(Some(outcome));
            arch::switch(&raw mut (*stack.state()).sp);
            std::hint::unreachable_unchecked()
        }
    }
}

impl<F, R> Fiber<'_, F, R> {
    /// Runs a fiber that has a stack until it is suspended, or ends and gives that back.
    #[inline]
    fn resume(&mut self, context: *mut Context<'_>) {
        let Some(stack) = self.stack.as_ref().map(Stack::as_ref) else {
            return;
        };
        // SAFETY: the stack is this fiber's and is suspended, and the store is borrowed exclusively.
        unsafe {
            let (state, run) = (stack.state(), &raw mut (*self.store).run);
            ((*state).context, (*state).job) = (context.cast(), (&raw mut self.job).cast());
            let _mode = DefaultFloatMode::enter();
            ptr::swap_nonoverlapping(run, &raw mut (*state).parked, 1);
            pool::nested(|| arch::switch(&raw mut (*state).sp));
            ptr::swap_nonoverlapping(run, &raw mut (*state).parked, 1);
            if let Some(mut stack) = self.stack.take_if(|_| self.job.outcome.is_some()) {
                (*self.store).fibers.remove((*state).index);
                stack.header().fiber = None;
                pool::give(stack, &mut (*self.store).calls);
            }
        }
    }
}

impl<F: FnOnce(&mut Store) -> R, R> Future for Fiber<'_, F, R> {
    /// The work's result, unless no stack could be had. The work's panic goes on from the poll.
    type Output = Result<R, Cause>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        if self.stack.is_none() {
            self.start()?;
        }
        self.resume(context);
        match self.job.outcome.take() {
            None => Poll::Pending,
            Some(Ok(result)) => Poll::Ready(Ok(result)),
            Some(Err(panic)) => resume_unwind(panic),
        }
    }
}

impl<F, R> Drop for Fiber<'_, F, R> {
    #[inline]
    fn drop(&mut self) {
        if self.stack.is_some() {
            // With no context the work cannot be suspended again, so this runs it to its end.
            self.resume(ptr::null_mut());
        }
    }
}

/// The right to suspend the running fiber.
pub struct Suspender(StackRef);

impl Store {
    /// Whether the work of a [`Fiber`] called the running code directly. A call that a host function
    /// made has that function's frames beneath it, which may be tied to their thread.
    #[inline]
    pub(crate) fn can_suspend(&self) -> bool {
        let stack = self.run.stack;
        // SAFETY: the stack that this thread runs on is mapped.
        stack.is_current() && unsafe { (*stack.0).fiber.is_some() } && self.run.is_outermost()
    }

    /// The right to suspend the running code, if it was called in a way that allows that.
    ///
    /// # Safety
    /// The result is used only in the caller's own extent, on its stack. While it waits, the frames from
    /// there up to the guest's hold nothing that is tied to their thread, such as an `Rc` or a lock.
    #[inline]
    pub unsafe fn suspender(&self) -> Option<Suspender> {
        self.can_suspend().then_some(Suspender(self.run.stack))
    }
}

impl Suspender {
    /// Makes a future and polls it to its end, and suspends the fiber whenever it is pending.
    ///
    /// # Errors
    ///
    /// If the fiber is dropped instead of resumed.
    #[inline]
    pub fn block_on<'a, T>(
        &self,
        make: impl FnOnce() -> Pin<Box<dyn Future<Output = T> + Send + 'a>>,
    ) -> Result<T, Cause> {
        let mut future = on_this_thread(make);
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
        catch_unwind(AssertUnwindSafe(|| self.wait(wake))).map_err(Cause::Panic)?
    }

    #[inline]
    fn wait<T>(&self, mut poll: impl FnMut(&mut Context<'_>) -> Poll<T>) -> Result<T, Cause> {
        // SAFETY: this runs on the fiber, whose poll lends its context until the next switch.
        unsafe {
            let state = self.0.state();
            while let Some(context) = (*state).context.as_mut() {
                if let Poll::Ready(output) = on_this_thread(|| poll(context)) {
                    return Ok(output);
                }
                arch::switch(&raw mut (*state).sp);
            }
        }
        Err(dropped())
    }
}

/// Runs the host's code in a frame of its own. A compiler takes a function to stay on one thread, and
/// would otherwise keep the address of a thread-local from before a switch.
#[inline(never)]
fn on_this_thread<T>(run: impl FnOnce() -> T) -> T {
    run()
}

#[cold]
fn dropped() -> Cause {
    Cause::Resources("the suspended call was dropped".into())
}
