//! The compiling thread. Nobody ever waits for it.
//!
//! It starts with the first job worth a thread. Baseline jobs go first, since each repays itself
//! within microseconds, and then the optimizer's, by their [ranking](super::ranking).

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use breakeven_runtime::{Module, Tier};
use breakeven_sys::thread::{cores, spawn_beside};

use super::compile::{Compilers, Job};
use super::ranking::{Ranking, TICK};
use super::{lock, plan};

/// On one core compiling takes the guest's own time, so a function must be this many times hotter.
const ONE_CORE_PATIENCE: u64 = 32;
/// The bytes of baseline jobs that repay the guest for starting or waking the thread.
const WORTH_A_THREAD: u32 = 1 << 10;
/// How long the thread watches for more baseline jobs before it sleeps. They come in bursts.
const LINGER: Duration = Duration::from_micros(200);
/// Cranelift recurses on deeply nested expressions.
const STACK_BYTES: usize = 16 << 20;

#[derive(Default, PartialEq, Eq)]
enum Worker {
    #[default]
    Unstarted,
    Awake,
    Asleep,
    /// The system refused a thread.
    Refused,
    /// The engine is gone.
    Closed,
}

#[derive(Default)]
struct State {
    /// Baseline jobs, in the order to do them.
    early: VecDeque<(Weak<Module>, Job)>,
    /// The bytes of those offered since the thread last took one.
    early_bytes: u32,
    ranking: Ranking,
    worker: Worker,
}

struct Inner {
    state: Mutex<State>,
    /// Whether there is a job that the thread has not seen.
    has_news: AtomicBool,
    wake: Condvar,
    compilers: Arc<Compilers>,
}

/// The thread's queue. Dropping it ends the thread, after the job that it is on.
pub(super) struct Queue(Arc<Inner>);

impl Queue {
    pub(super) fn new(compilers: Arc<Compilers>) -> Self {
        let (state, has_news, wake) = Default::default();
        Self(Arc::new(Inner {
            state,
            has_news,
            wake,
            compilers,
        }))
    }

    /// Offers a baseline job ahead of need. If the thread does not get to it, the guest will do it.
    /// An urgent one goes to the front.
    pub(super) fn offer_early(&self, module: &Module, job: Job, is_urgent: bool) {
        let mut state = lock(&self.0.state);
        let is_worth_it = state.early_bytes >= WORTH_A_THREAD;
        if state.worker == Worker::Refused || is_worth_it && cores() == 1 {
            return;
        }
        state.early_bytes += plan::cost(module, job.func).min(WORTH_A_THREAD);
        let push = if is_urgent {
            VecDeque::push_front
        } else {
            VecDeque::push_back
        };
        push(&mut state.early, (Arc::downgrade(&module.shared()), job));
        if state.worker == Worker::Awake || state.early_bytes >= WORTH_A_THREAD && cores() > 1 {
            self.rouse(state);
        }
    }

    /// Offers a job for the optimizer that has used up its first `budget`, or warms it if it is
    /// waiting. Returns the function's next budget.
    pub(super) fn offer(&self, module: &Module, job: Job, budget: i32) -> i32 {
        let patience = if cores() > 1 {
            0
        } else {
            ONE_CORE_PATIENCE * budget as u64
        };
        let mut state = lock(&self.0.state);
        if state.worker == Worker::Refused {
            return i32::MAX;
        }
        if state.ranking.warm(module, job, patience) {
            self.rouse(state);
        }
        TICK
    }

    fn rouse(&self, mut state: MutexGuard<'_, State>) {
        self.0.has_news.store(true, Relaxed);
        let before = std::mem::replace(&mut state.worker, Worker::Awake);
        drop(state);
        if before == Worker::Asleep {
            self.0.wake.notify_one();
        } else if before == Worker::Unstarted {
            let inner = self.0.clone();
            if !spawn_beside(STACK_BYTES, Box::new(move || inner.work())) {
                lock(&self.0.state).worker = Worker::Refused;
            }
        }
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        let before = std::mem::replace(&mut lock(&self.0.state).worker, Worker::Closed);
        if before == Worker::Asleep {
            self.0.wake.notify_one();
        }
    }
}

impl Inner {
    fn work(&self) {
        loop {
            let mut state = lock(&self.state);
            if state.worker == Worker::Closed {
                return;
            }
            self.has_news.store(false, Relaxed);
            state.early_bytes = 0;
            let next = state.early.pop_front().or_else(|| state.ranking.take());
            drop(state);
            let Some((module, job)) = next else {
                self.wait_for_news();
                continue;
            };
            // The guest may have compiled the function itself by now.
            let is_needed = |module: &Arc<Module>| {
                job.tier == Tier::Optimized || module.slot(job.func).tier() < job.tier
            };
            if let Some(module) = module.upgrade().filter(is_needed) {
                self.compilers.run(&module, &job);
            }
        }
    }

    fn wait_for_news(&self) {
        let idle = Instant::now();
        while cores() > 1 && !self.has_news.load(Relaxed) && idle.elapsed() < LINGER {
            std::hint::spin_loop();
        }
        let mut state = lock(&self.state);
        if state.worker == Worker::Awake && !self.has_news.load(Relaxed) {
            state.worker = Worker::Asleep;
            let is_asleep = |state: &mut State| state.worker == Worker::Asleep;
            drop(
                self.wake
                    .wait_while(state, is_asleep)
                    .unwrap_or_else(PoisonError::into_inner),
            );
        }
    }
}
