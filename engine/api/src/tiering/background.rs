//! The compiling thread. Nobody ever waits for it.
//!
//! It starts with the first job worth a thread. Baseline jobs go first, since each repays itself
//! within microseconds, and then the optimizer's, by their [ranking](super::ranking).

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::thread;
use std::time::{Duration, Instant};

use breakeven_module::cores;
use breakeven_runtime::{Module, Tier};

use super::compile::{Compilers, Job};
use super::ranking::{Ranking, TICK};
use super::{lock, notes, plan};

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
    /// Baseline jobs that the thread has not seen, and their bytes.
    early: Vec<(Weak<Module>, Job)>,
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
    pub(super) fn offer_early(&self, module: &Module, job: Job) {
        let mut state = lock(&self.0.state);
        let is_worth_it = state.early_bytes >= WORTH_A_THREAD;
        if is_worth_it && (state.worker == Worker::Refused || cores() == 1) {
            return;
        }
        state.early_bytes += plan::cost(module, job.func).min(WORTH_A_THREAD);
        state.early.push((Arc::downgrade(&module.shared()), job));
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
            let builder = thread::Builder::new()
                .name("breakeven-jit".into())
                .stack_size(STACK_BYTES);
            if builder.spawn(move || inner.work()).is_err() {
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
            self.work_early();
            let mut state = lock(&self.state);
            if state.worker == Worker::Closed {
                return;
            }
            if let Some((module, job)) = state.ranking.take() {
                drop(state);
                module
                    .upgrade()
                    .inspect(|module| self.compilers.run(module, &job));
                continue;
            }
            drop(state);
            self.wait_for_news();
        }
    }

    /// Does baseline jobs until there are none, those whose functions have run the most first.
    fn work_early(&self) {
        let mut jobs: Vec<(Arc<Module>, Job)> = Vec::new();
        loop {
            if self.has_news.swap(false, Relaxed) {
                let mut state = lock(&self.state);
                state.early_bytes = 0;
                jobs.extend(
                    state
                        .early
                        .drain(..)
                        .filter_map(|(module, job)| Some((module.upgrade()?, job))),
                );
            }
            // Looking at the newest alone keeps a long backlog from costing its square.
            let newest = jobs.iter().enumerate().rev().take(256);
            let Some((index, _)) =
                newest.max_by_key(|(_, (module, job))| notes::steps(module.slot(job.func)))
            else {
                return;
            };
            let (module, job) = jobs.swap_remove(index);
            if module.slot(job.func).tier() == Tier::Interpreter {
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
