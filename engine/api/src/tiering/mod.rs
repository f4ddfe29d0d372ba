//! The policy that picks each function's tier.
//!
//! A function is prepared only as far as the work that it has done justifies. It starts in the
//! interpreter. Once it has run `baseline-threshold` times its own size it is compiled on the spot,
//! unless the [background] thread has got there first, and after `optimize-threshold` times its size it
//! waits for the optimizer. Budgets are proportional to size because compile time is.

mod background;
mod compile;
mod event;
mod notes;
mod plan;
mod ranking;

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use breakeven_module::ModuleInfo;
use breakeven_runtime::abi::Entry;
use breakeven_runtime::tiering::Policy;
use breakeven_runtime::{Engine, Module, Settings, Slot};
use breakeven_sys::thread::cores;

pub use breakeven_runtime::Tier;
pub(crate) use event::Callback;
use event::Observers;
pub use event::TierEvent;

use background::Queue;
use compile::{Compilers, Job};
use notes::Note;
use plan::{Plan, Plans, When};
use ranking::TICK;

/// A function that is still interpreted at this step is offered to the spare core again, as urgent.
const URGENT_STEP: u8 = 4;

/// With no spare core, the guest itself compiles an urgent function, once its module is this old. By
/// then a wasted compilation is a small part of the run.
const ONE_CORE_AGE: Duration = Duration::from_millis(1);

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    // Compilers run outside these locks, so the data is whole even if one has panicked.
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// An engine's policy. It has nothing in it if only the interpreter can run.
pub(crate) struct Tiering(Option<Arc<Shared>>);

struct Shared {
    plans: Plans,
    compilers: Arc<Compilers>,
    queue: Queue,
}

impl Tiering {
    pub(crate) fn new(settings: &Settings, on_event: Option<Callback>, perf_map: bool) -> Self {
        Self(Plans::new(settings).map(|plans| {
            let observers = Observers { on_event, perf_map };
            let compilers = Arc::new(Compilers::new(&settings.gates, observers));
            Arc::new(Shared {
                plans,
                queue: Queue::new(compilers.clone()),
                compilers,
            })
        }))
    }

    /// Makes a module of what was decoded, compiling whatever is to be compiled eagerly.
    pub(crate) fn prepare(&self, engine: Arc<Engine>, info: ModuleInfo) -> Arc<Module> {
        let Some(shared) = &self.0 else {
            return Module::new(engine, info, None);
        };
        let policy = Arc::new(ModulePolicy {
            shared: shared.clone(),
            loops: Arc::default(),
            created: Instant::now(),
        });
        let module = Module::new(engine, info, Some(policy.clone()));
        for slot in module.slots() {
            let plan = shared.plans.of(slot.index);
            for (tier, when) in [
                (Tier::Optimized, plan.optimize),
                (Tier::Baseline, plan.baseline),
            ] {
                if when == When::Eager && slot.tier() < tier {
                    shared
                        .compilers
                        .run(&module, &policy.job(slot, plan, tier, None));
                }
            }
            let to_optimizer = plan.optimize.budget(&module, slot.index);
            let is_stepping = matches!(plan.baseline, When::After(_));
            let first = if is_stepping {
                policy.step(&module, slot, plan)
            } else {
                to_optimizer
            };
            slot.budget.store(first, Relaxed);
            slot.baseline_budget.store(to_optimizer, Relaxed);
        }
        module
    }
}

/// The entries into a module's loops, by the loop's offset and the entry's tier. `None` stands for one
/// that was asked for and is not there, so that it is asked for once.
type LoopEntries = Mutex<BTreeMap<(u32, Tier), Option<usize>>>;

struct ModulePolicy {
    shared: Arc<Shared>,
    loops: Arc<LoopEntries>,
    created: Instant,
}

impl ModulePolicy {
    fn job(&self, slot: &Slot, plan: Plan, tier: Tier, at_loop: Option<u32>) -> Job {
        let may_go_on = matches!(plan.optimize, When::After(_));
        Job {
            func: slot.index,
            tier,
            at_loop,
            may_go_on,
            loops: self.loops.clone(),
        }
    }

    /// The best entry into a loop that is above tier `from`.
    fn loop_entry(&self, offset: u32, from: Tier) -> Option<Entry> {
        let loops = lock(&self.loops);
        let better = loops
            .range((offset, from)..=(offset, Tier::Optimized))
            .filter(|((_, tier), _)| *tier > from);
        better
            .rev()
            .find_map(|(_, &entry)| entry)
            .map(std::ptr::with_exposed_provenance)
    }

    /// Whether a job would make something that is neither there nor known to be impossible.
    fn is_open(&self, slot: &Slot, tier: Tier, at_loop: Option<u32>) -> bool {
        !Note::declined(tier).holds(slot)
            && at_loop.map_or(slot.tier() < tier, |offset| {
                !lock(&self.loops).contains_key(&(offset, tier))
            })
    }

    /// The budget for one step towards baseline code.
    #[inline]
    fn step(&self, module: &Module, slot: &Slot, plan: Plan) -> i32 {
        plan.baseline.budget(module, slot.index) / i32::from(self.shared.plans.steps)
    }

    /// Moves an interpreted function or loop towards baseline code, and returns the next budget.
    fn compile(&self, module: &Module, slot: &Slot, plan: Plan, at_loop: Option<u32>) -> i32 {
        if !self.is_open(slot, Tier::Baseline, at_loop) {
            // Another thread is at it, or without `osr` this call has to finish where it is.
            return self
                .step(module, slot, plan)
                .max(if Note::Claimed.holds(slot) { 0 } else { TICK });
        }
        let job = || self.job(slot, plan, Tier::Baseline, at_loop);
        let steps = notes::steps(slot) + 1;
        let is_due = steps >= self.shared.plans.steps
            || steps >= URGENT_STEP && self.created.elapsed() > ONE_CORE_AGE && cores() == 1;
        if is_due {
            self.shared.compilers.run(module, &job());
        } else if [1, URGENT_STEP].contains(&steps) && slot.tier() == Tier::Interpreter {
            self.shared.queue.offer_early(module, job(), steps > 1);
        }
        notes::set_steps(slot, if is_due { 0 } else { steps });
        self.step(module, slot, plan)
    }

    /// Moves a function or loop towards the optimizer, and returns the next budget.
    fn optimize(&self, module: &Module, slot: &Slot, plan: Plan, at_loop: Option<u32>) -> i32 {
        if !matches!(plan.optimize, When::After(_)) || Note::OptimizerDeclined.holds(slot) {
            return i32::MAX;
        }
        if !self.is_open(slot, Tier::Optimized, at_loop) {
            return TICK;
        }
        let job = self.job(slot, plan, Tier::Optimized, at_loop);
        let budget = plan.optimize.budget(module, slot.index);
        if self.shared.plans.is_seeded() {
            self.shared.compilers.run(module, &job);
            return budget;
        }
        self.shared.queue.offer(module, job, budget)
    }
}

impl Policy for ModulePolicy {
    fn hot(&self, module: &Module, slot: &Slot, from: Tier, at_loop: Option<u32>) -> Option<Entry> {
        let plan = self.shared.plans.of(slot.index);
        let at_loop = at_loop.filter(|_| self.shared.plans.osr);
        let entry = || at_loop.and_then(|offset| self.loop_entry(offset, from));
        let is_interpreted = from == Tier::Interpreter;
        let wants_baseline =
            is_interpreted && plan.baseline != When::Never && !Note::BaselineDeclined.holds(slot);
        let budget = if entry().is_some() {
            // Other calls of the function may be waiting to leave too.
            self.step(module, slot, plan).min(TICK)
        } else if wants_baseline {
            self.compile(module, slot, plan, at_loop)
        } else {
            // A call that is under way needs an entry into its loop only if it outlasts the function's
            // own compilation, or is the only call that there has been.
            let is_stuck =
                slot.tier() == Tier::Optimized || !is_interpreted && !slot.is_called_again();
            self.optimize(module, slot, plan, at_loop.filter(|_| is_stuck))
        };
        (if is_interpreted {
            &slot.budget
        } else {
            &slot.baseline_budget
        })
        .store(budget, Relaxed);
        entry()
    }
}
