//! The optimizer's queue and thread. Nobody ever waits for either.
//!
//! The thread starts with the first job and takes the hottest: the one that has lately done the most
//! work for what it costs to compile. Code that is waiting reports its heat every [`TICK`], and old
//! heat fades, so a phase of the program that is over loses its place.

use std::collections::BTreeMap;
use std::sync::{Arc, Condvar, LazyLock, Mutex, PoisonError, Weak};
use std::thread;
use std::time::Instant;

use breakeven_runtime::Module;

use super::compile::{Compilers, Job};
use super::{lock, plan};

/// The budget of a function that waits: some tens of microseconds of its running.
pub(super) const TICK: i32 = 1 << 19;
/// The seconds in which heat fades to a half.
const HALF_LIFE: f64 = 0.005;
/// On one core compiling takes the guest's own time, so a function must be this many times hotter.
const ONE_CORE_PATIENCE: u64 = 32;
/// Cranelift recurses on deeply nested expressions.
const STACK_BYTES: usize = 16 << 20;

static HAS_SPARE_CORE: LazyLock<bool> =
    LazyLock::new(|| thread::available_parallelism().is_ok_and(|cores| cores.get() > 1));

struct Candidate {
    module: Weak<Module>,
    job: Job,
    /// Its faded heat, over its cost.
    score: f64,
    /// The heat that it still needs before it may be compiled.
    lacking: u64,
}

/// A module's address, a function, and the loop to enter.
type Key = (usize, u32, Option<u32>);

#[derive(Default)]
struct State {
    waiting: BTreeMap<Key, Candidate>,
    /// The module and function being compiled.
    current: Option<(usize, u32)>,
    has_thread: bool,
    is_asleep: bool,
    is_closed: bool,
}

struct Inner {
    state: Mutex<State>,
    wake: Condvar,
    compilers: Arc<Compilers>,
}

/// The queue. Dropping it ends the thread, after the job that it is on.
pub(super) struct Queue(Arc<Inner>);

impl Queue {
    pub(super) fn new(compilers: Arc<Compilers>) -> Self {
        Self(Arc::new(Inner {
            state: Mutex::default(),
            wake: Condvar::new(),
            compilers,
        }))
    }

    /// Adds a job that has just used up its first `budget`, or warms it if it is waiting. Returns the
    /// function's next budget.
    pub(super) fn offer(&self, module: &Module, job: Job, budget: i32) -> i32 {
        let (address, func) = (std::ptr::from_ref(module).addr(), job.func);
        let mut state = lock(&self.0.state);
        if state.current == Some((address, func)) {
            return TICK;
        }
        let patience = if *HAS_SPARE_CORE {
            0
        } else {
            ONE_CORE_PATIENCE
        };
        let candidate = state
            .waiting
            .entry((address, func, job.at_loop))
            .or_insert_with(|| Candidate {
                module: Arc::downgrade(&module.shared()),
                job,
                score: 0.0,
                lacking: patience * budget as u64,
            });
        candidate.score += f64::from(TICK) / f64::from(plan::cost(module, func));
        candidate.lacking = candidate.lacking.saturating_sub(TICK as u64);
        if candidate.lacking > 0 {
            return TICK;
        }
        if !state.has_thread {
            let inner = self.0.clone();
            let builder = thread::Builder::new()
                .name("breakeven-optimizer".into())
                .stack_size(STACK_BYTES);
            state.has_thread = builder.spawn(move || inner.work()).is_ok();
            if !state.has_thread {
                // The guest carries on in its tier, and asks again much later.
                return i32::MAX;
            }
        } else if std::mem::take(&mut state.is_asleep) {
            self.0.wake.notify_one();
        }
        TICK
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        lock(&self.0.state).is_closed = true;
        self.0.wake.notify_one();
    }
}

impl Inner {
    fn work(&self) {
        let mut faded = Instant::now();
        while let Some(candidate) = self.take_hottest(&mut faded) {
            if let Some(module) = candidate.module.upgrade() {
                self.compilers.run(&module, &candidate.job);
            }
        }
    }

    /// Waits for a job, until the queue is closed.
    fn take_hottest(&self, faded: &mut Instant) -> Option<Candidate> {
        let mut state = lock(&self.state);
        state.current = None;
        while !state.is_closed {
            let elapsed = std::mem::replace(faded, Instant::now()).elapsed();
            let fade = (-elapsed.as_secs_f64() / HALF_LIFE).exp2();
            state.waiting.retain(|_, candidate| {
                candidate.score *= fade;
                candidate.module.strong_count() > 0
            });
            let ready = state
                .waiting
                .iter()
                .filter(|(_, candidate)| candidate.lacking == 0);
            if let Some((&key, _)) = ready.max_by(|(_, a), (_, b)| a.score.total_cmp(&b.score)) {
                state.current = Some((key.0, key.1));
                return state.waiting.remove(&key);
            }
            state.is_asleep = true;
            state = self
                .wake
                .wait(state)
                .unwrap_or_else(PoisonError::into_inner);
        }
        None
    }
}
