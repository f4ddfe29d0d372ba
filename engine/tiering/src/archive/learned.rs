//! What a module's runs have shown, and the image that is made from it.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::Instant;

use breakeven_runtime::code::{Compiled, Image, ImageBuilder, ImageView};
use breakeven_runtime::{Module, Slot, Tier};
use breakeven_sys::Mutex;

use crate::compile::Job;
use crate::plan::{self, When};
use crate::policy::ModulePolicy;
use crate::pool::STACK_BYTES;
use crate::profile::Note;

/// How many bytes of bodies a thread takes at a time for the baseline compiler.
const BATCH_COST: u32 = 64 << 10;

/// What the compilers have done for a module.
#[derive(Default)]
pub(crate) struct Learned(Mutex<Log>);

#[derive(Default)]
struct Log {
    /// The functions, in the order of their compilations.
    order: Vec<u32>,
    /// The sum of those compilations' [costs](plan::cost).
    cost: u64,
    /// The top tier's code. Baseline code is not kept, since it is soon made again.
    optimized: ImageBuilder,
}

impl Learned {
    pub(crate) fn note(&self, module: &Module, job: Job, compiled: &Compiled<'_>) {
        // Code with counters is never stored, so it is no reason to write an entry again.
        if job.counts {
            return;
        }
        let mut log = self.0.lock();
        log.order.push(job.func);
        log.cost += u64::from(plan::cost(module, job.func));
        if job.tier == Tier::Optimized {
            log.optimized.add(job.func, job.tier, compiled, false);
        }
    }
}

/// How many bytes of bodies have been compiled for a module in this process.
pub(crate) fn compiled_bytes(module: &Module) -> u64 {
    ModulePolicy::of(module).map_or(0, |policy| policy.profile.learned.0.lock().cost)
}

/// What an image is to have, and what may be spent on it.
#[derive(Clone, Copy)]
pub struct Effort {
    /// Whether it has every function, or only those that have run.
    pub is_whole: bool,
    /// When to stop optimizing the hot functions that are still waiting for it.
    pub deadline: Option<Instant>,
    /// How many threads may compile, the caller's included.
    pub threads: u32,
}

/// The best code for a module's functions, linked: the hot ones first, and then the rest in the order
/// of their use.
pub(super) fn gather(module: &Module, effort: Effort) -> ImageBuilder {
    let mut image = ImageBuilder::default();
    let Some(policy) = ModulePolicy::of(module) else {
        return image;
    };
    let inherited = module.code_image();
    let inherited = inherited.as_ref().map(Image::view);
    let (mut optimized, used) = {
        let (log, mut copy) = (policy.profile.learned.0.lock(), ImageBuilder::default());
        let view = log.optimized.view();
        (0..view.funcs.len()).for_each(|position| copy.copy(&view, position));
        (vec![copy], log.order.clone())
    };

    let earlier = inherited
        .iter()
        .flat_map(|view| view.funcs)
        .map(|it| it.func);
    let has_run = |slot: &&Slot| effort.is_whole || !slot.prepared.load(Relaxed).is_null();
    let rest = module.slots().iter().filter(has_run).map(|slot| slot.index);
    let mut seen = HashSet::new();
    let order = earlier.chain(used).chain(rest);
    let order: Vec<u32> = order.filter(|&func| seen.insert(func)).collect();

    let lacks_best = |&func: &u32| {
        let slot = module.slot(func);
        slot.tier() < Tier::Optimized
            && Note::Hot.holds(slot)
            && !Note::OptimizerDeclined.holds(slot)
    };
    let hot: Vec<u32> = order.iter().copied().filter(lacks_best).collect();
    optimized.extend(compile(
        module,
        policy,
        hot.chunks(1).collect(),
        Tier::Optimized,
        effort,
    ));

    let mut best = Best::default();
    best.offer(
        inherited
            .into_iter()
            .chain(optimized.iter().map(ImageBuilder::view)),
    );
    let lacks_code = |func: &u32| !best.0.contains_key(func);
    let cold: Vec<u32> = order.iter().copied().filter(lacks_code).collect();
    let baseline = compile(
        module,
        policy,
        batches(module, &cold),
        Tier::Baseline,
        effort,
    );
    best.offer(baseline.iter().map(ImageBuilder::view));

    for tier in [Tier::Optimized, Tier::Baseline] {
        for (view, position) in order.iter().filter_map(|func| best.0.get(func)) {
            if view.funcs[*position].tier() == tier {
                image.copy(view, *position);
            }
        }
    }
    image.link(module);
    image
}

/// Where each function's code of the highest tier is.
#[derive(Default)]
struct Best<'a>(HashMap<u32, (Rc<ImageView<'a>>, usize)>);

impl<'a> Best<'a> {
    fn offer(&mut self, views: impl Iterator<Item = ImageView<'a>>) {
        for view in views.map(Rc::new) {
            for (position, function) in view.funcs.iter().enumerate() {
                let held = self.0.get(&function.func);
                if held.is_none_or(|(view, at)| view.funcs[*at].tier() < function.tier()) {
                    self.0.insert(function.func, (view.clone(), position));
                }
            }
        }
    }
}

fn batches<'a>(module: &Module, funcs: &'a [u32]) -> Vec<&'a [u32]> {
    let mut cost = 0;
    let is_last = move |&func: &u32| {
        cost = if cost < BATCH_COST { cost } else { 0 } + plan::cost(module, func);
        cost >= BATCH_COST
    };
    funcs.split_inclusive(is_last).collect()
}

/// Compiles each batch into an image of its own. A function that the gates keep from the tier, or that
/// its compiler turns down, is left out.
fn compile(
    module: &Module,
    policy: &ModulePolicy,
    batches: Vec<&[u32]>,
    tier: Tier,
    effort: Effort,
) -> Vec<ImageBuilder> {
    let images: Vec<OnceLock<ImageBuilder>> = batches.iter().map(|_| OnceLock::new()).collect();
    let next = AtomicUsize::new(0);
    let deadline = effort.deadline.filter(|_| tier == Tier::Optimized);
    let work = || {
        while deadline.is_none_or(|deadline| Instant::now() < deadline)
            && let index = next.fetch_add(1, Relaxed)
            && let Some(&batch) = batches.get(index)
        {
            let mut image = ImageBuilder::default();
            for &func in batch {
                let plan = policy.shared.plans.of(func);
                let when = if tier == Tier::Baseline {
                    plan.baseline
                } else {
                    plan.optimize
                };
                if when != When::Never {
                    let job = Job::new(module.slot(func), plan, tier, None);
                    (policy.shared.compilers).compile_into(
                        module,
                        &policy.profile,
                        job,
                        &mut image,
                    );
                }
            }
            images[index].get_or_init(|| image);
        }
    };
    thread::scope(|scope| {
        for _ in 1..batches.len().min(effort.threads as usize) {
            // If the system refuses a thread, this one does its share.
            let _ = (thread::Builder::new().stack_size(STACK_BYTES)).spawn_scoped(scope, work);
        }
        work();
    });
    images
        .into_iter()
        .filter_map(OnceLock::into_inner)
        .collect()
}
