//! Work on a stack of its own, which can be suspended and resumed.
//!
//! A fiber belongs to a [`Task`](super::Task), which is a future, or to a
//! [`Coroutine`](super::Coroutine), which is its store's. Each switch to or from a fiber also swaps the
//! store's [`Run`] with the one that the fiber keeps. So the store always has the run of the code that is
//! running, and every other run is in one of its [`Fibers`], where the collector finds it. A fiber that is
//! leaked stays among them, whole, and its store stays usable.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::task::Context;

use super::depth::Allowance;
use super::{Stack, StackRef, pool};
use crate::arch::{self, DefaultFloatMode};
use crate::{Cause, Run, Store};

/// What a stack's header has while the stack is a fiber's.
pub(super) struct State {
    /// The stack pointer of the side that is not running.
    sp: *mut u8,
    /// That side's run.
    parked: Run,
    /// The fiber's [`Job`], wherever that is while it runs.
    job: *mut (),
    /// Its place in its store's list.
    index: usize,
    pub(super) resumer: Resumer,
}

/// Who resumed a fiber last.
#[derive(Clone, Copy)]
pub(super) enum Resumer {
    /// A poll of its task, with this context.
    Poll(*mut Context<'static>),
    /// Code in its store, which is `depth` coroutines deep. A wait suspends `task` along with it.
    Store { task: Option<StackRef>, depth: u32 },
    /// Its owner, which is being dropped. The fiber must not be suspended again.
    Drop,
}

/// The work until the fiber takes it, and then what came of it.
pub(super) struct Job<F, R> {
    pub(super) work: Option<F>,
    pub(super) outcome: Option<std::thread::Result<R>>,
}

impl<F, R> Job<F, R> {
    pub(super) fn new(work: Option<F>) -> Self {
        let outcome = None;
        Self { work, outcome }
    }
}

/// A store's fibers that have started and not ended.
#[derive(Default)]
pub(crate) struct Fibers(Vec<StackRef>);

impl Fibers {
    /// Every run of the store but its current one.
    pub(crate) fn parked_runs(&self) -> impl Iterator<Item = Run> {
        // SAFETY: a fiber leaves the list before it gives up its stack.
        let parked = |stack: &StackRef| unsafe { (*stack.state()).parked };
        self.0.iter().map(parked)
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

impl StackRef {
    /// # Safety
    /// The stack is a fiber's.
    #[inline]
    pub(super) unsafe fn state(self) -> *mut State {
        // SAFETY: as required of the caller.
        unsafe { (*self.0).fiber.as_mut().unwrap_unchecked() }
    }

    /// The run that resumed this stack, if it is a fiber's.
    ///
    /// # Safety
    /// The stack is none, or is in use and not suspended.
    pub(crate) unsafe fn resumed_by(self) -> Option<Run> {
        // SAFETY: as required of the caller.
        Some(unsafe { self.0.as_ref() }?.fiber.as_ref()?.parked)
    }

    /// Goes back to the code that resumed this fiber, until that resumes it again.
    ///
    /// # Safety
    /// The thread is running on this fiber, or on a coroutine that it is waiting for.
    #[inline]
    pub(super) unsafe fn suspend(self) {
        // SAFETY: as required of the caller, the other side is in `resume`.
        unsafe { arch::switch(&raw mut (*self.state()).sp) };
    }
}

impl Stack {
    /// Runs a job on a new fiber, until that is suspended or the job has its outcome.
    ///
    /// # Safety
    /// The store is not borrowed, and the job has its work.
    #[inline(always)]
    pub(super) unsafe fn start<F: FnOnce(&mut Store) -> R, R>(
        mut self,
        store: *mut Store,
        allowance: Allowance,
        job: *mut Job<F, R>,
        resumer: Resumer,
    ) -> Self {
        // SAFETY: as required of the caller. The stack is idle, and has room below its aligned top.
        unsafe {
            let (top, this) = (self.assign(store, allowance), self.as_ref());
            let fibers = &mut (*store).stacks.fibers.0;
            self.header().fiber = Some(State {
                sp: arch::prepare_switch(top, main::<F, R>),
                parked: (*store).run.copy(),
                job: job.cast(),
                index: fibers.len(),
                resumer,
            });
            fibers.push(this);
            (*store).run = Run::new(this, allowance);
            self.switch(store, job);
        }
        self
    }

    /// Runs the fiber on, until it is suspended again or the job has its outcome.
    ///
    /// # Safety
    /// The fiber is this store's, is suspended, and was started with such a job.
    #[inline(always)]
    pub(super) unsafe fn resume<F, R>(
        &self,
        store: *mut Store,
        job: *mut Job<F, R>,
        resumer: Resumer,
    ) {
        // SAFETY: as required of the caller.
        unsafe {
            let state = self.as_ref().state();
            ((*state).job, (*state).resumer) = (job.cast(), resumer);
            ((*store).run, (*state).parked) = ((*state).parked.copy(), (*store).run.copy());
            self.switch(store, job);
        }
    }

    /// # Safety
    /// The fiber is suspended, the store has its run, and it has parked the caller's.
    #[inline(always)]
    unsafe fn switch<F, R>(&self, store: *mut Store, job: *mut Job<F, R>) {
        let _mode = DefaultFloatMode::enter();
        // SAFETY: as required of the caller.
        unsafe {
            let (state, run) = (self.as_ref().state(), &raw mut (*store).run);
            arch::switch(&raw mut (*state).sp);
            let own = (*state).parked.copy();
            // A fiber that has ended is retired next, so nothing will look at what it has parked.
            if (*job).outcome.is_none() {
                (*state).parked = (*run).copy();
            }
            *run = own;
        }
    }

    /// Gives up the stack of a fiber of this store's whose job has its outcome.
    #[inline(always)]
    pub(super) fn retire(mut self, store: &mut Store) {
        if let Some(state) = &self.header().fiber {
            store.stacks.fibers.remove(state.index);
        }
        self.header().fiber = None;
        store.stacks.leave(&mut self);
        pool::give(self);
    }
}

/// The outermost frame on a fiber's stack.
unsafe extern "C" fn main<F: FnOnce(&mut Store) -> R, R>() -> ! {
    let stack = StackRef::around(arch::stack_pointer());
    // SAFETY: `resume` has switched here, and lends the store and the job until the next switch.
    // Nothing is left to drop at the last one, which never returns.
    unsafe {
        let job = || (*stack.state()).job.cast::<Job<F, R>>();
        let work = (*job()).work.take().unwrap_unchecked();
        let finish = |outcome| (&raw mut (*job()).outcome).write(Some(outcome));
        let attempt = AssertUnwindSafe(|| finish(Ok(work(&mut *(*stack.0).store))));
        catch_unwind(attempt).unwrap_or_else(|panic| finish(Err(panic)));
        stack.suspend();
        std::hint::unreachable_unchecked()
    }
}

impl Store {
    /// Who resumed the fiber that is running, if all the frames on it may be suspended.
    #[inline]
    pub(super) fn resumer(&self) -> Option<Resumer> {
        if !self.run.stack.is_current() || !self.run.is_mobile() {
            return None;
        }
        // SAFETY: the stack that this thread runs on is mapped.
        Some(unsafe { &(*self.run.stack.0).fiber }.as_ref()?.resumer)
    }
}

/// Runs code in a frame of its own. A compiler takes a function to stay on one thread, and would
/// otherwise keep the address of a thread-local from before a switch.
#[inline(never)]
pub(super) fn on_this_thread<T>(run: impl FnOnce() -> T) -> T {
    run()
}

/// Says that a fiber cannot wait, because it is being dropped.
#[derive(Debug)]
pub struct Dropped;

impl From<Dropped> for Cause {
    #[cold]
    fn from(_: Dropped) -> Self {
        Self::Resources("the suspended call was dropped".into())
    }
}
