//! Runs a compiler on one function, and puts the code to use.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use breakeven_module::{Gate, Gates};
use breakeven_runtime::abi::Entry;
use breakeven_runtime::code::{Compiled, Declined, ImageBuilder};
use breakeven_runtime::{Module, Slot, Tier};
use breakeven_sys::{Mutex, fork};

use crate::plan::{self, Plan, Prospect, When};
use crate::profile::{Note, Profile};
use crate::{Observers, TierEvent};

/// A workbench that has made more code than this at once is not kept, since its buffers never shrink.
const KEPT_CODE_BYTES: usize = 4 << 20;

/// One function, or one of its loops, for one compiler.
#[derive(Clone, Copy)]
pub(crate) struct Job {
    pub(crate) func: u32,
    pub(crate) tier: Tier,
    pub(crate) at_loop: Option<u32>,
    /// Whether the function may go on from baseline code to the optimizer.
    may_go_on: bool,
}

impl Job {
    pub(crate) fn new(slot: &Slot, plan: Plan, tier: Tier, at_loop: Option<u32>) -> Self {
        Self {
            func: slot.index,
            tier,
            at_loop,
            may_go_on: matches!(plan.optimize, When::After(_)),
        }
    }
}

/// Code that is in use.
struct Published {
    start: Entry,
    len: usize,
    loop_entry: Option<Entry>,
}

/// Whether this build has the tier's compiler, and this machine can run its code.
pub(crate) fn is_available(tier: Tier) -> bool {
    #[cfg(feature = "baseline")]
    if tier == Tier::Baseline {
        return breakeven_sys::RUNS_COMPILED_CODE && breakeven_baseline::is_supported();
    }
    tier == Tier::Optimized && cfg!(feature = "optimizer") && breakeven_sys::RUNS_COMPILED_CODE
}

/// One thread's compilers, each made when first needed and kept for its buffers.
#[derive(Default)]
struct Workbench {
    #[cfg(feature = "baseline")]
    baseline: Option<Box<breakeven_baseline::Compiler>>,
    #[cfg(feature = "optimizer")]
    optimizer: Option<Box<breakeven_optimizer::Compiler>>,
}

impl Workbench {
    #[cfg_attr(not(feature = "baseline"), expect(unused_variables))]
    fn compile(
        &mut self,
        module: &Module,
        job: Job,
        gates: &Gates,
        count_heat: bool,
    ) -> Result<Compiled<'_>, Declined> {
        match job.tier {
            #[cfg(feature = "baseline")]
            Tier::Baseline => {
                let options = breakeven_baseline::Options {
                    pin_locals: gates.is_on(Gate::PinLocals),
                    repeat_dispatch: gates.is_on(Gate::RepeatDispatch),
                    count_heat,
                    osr: count_heat && gates.is_on(Gate::Osr),
                };
                self.baseline.get_or_insert_default().compile(
                    module,
                    job.func,
                    options,
                    job.at_loop,
                )
            }
            #[cfg(feature = "optimizer")]
            Tier::Optimized => {
                let compiler = match &mut self.optimizer {
                    Some(compiler) => compiler,
                    none => none.insert(Box::new(breakeven_optimizer::Compiler::new()?)),
                };
                let options = breakeven_optimizer::Options {
                    inline: gates.is_on(Gate::Inline),
                };
                compiler.compile(module, job.func, options, job.at_loop)
            }
            _ => Err(Declined::System("this build has no such compiler".into())),
        }
    }
}

/// An engine's compilers.
pub(crate) struct Compilers {
    gates: Gates,
    pub(crate) observers: Observers,
    created: Instant,
    /// The workbenches that are not in use, apart for each tier so that each keeps to its thread.
    idle: [Mutex<Vec<Workbench>>; 2],
    no_code_pages: AtomicBool,
}

impl Compilers {
    pub(crate) fn new(gates: &Gates, observers: Observers) -> Self {
        let (idle, no_code_pages) = Default::default();
        Self {
            gates: *gates,
            observers,
            created: Instant::now(),
            idle,
            no_code_pages,
        }
    }

    /// Does a job. Whatever goes wrong, the function just stays in its tier.
    pub(crate) fn run(&self, module: &Module, profile: &Profile, job: Job) {
        let slot = module.slot(job.func);
        let is_baseline = job.tier == Tier::Baseline;
        // A forked child must find neither a claim nor a body's validation half done. The optimizer
        // is otherwise too slow to wait for, and shares nothing.
        let hold = (is_baseline || self.gates.is_on(Gate::LazyValidate)).then(fork::hold);
        if is_baseline && !Note::Claimed.set(slot) {
            return;
        }
        let started = self.observers.is_anyone_there().then(Instant::now);
        let code = catch_unwind(AssertUnwindSafe(|| self.compile(module, profile, job)))
            .unwrap_or_else(|_| Err(Declined::Bug("the compiler panicked".into())));
        let published = code.as_ref().ok();
        if let Some(offset) = job.at_loop {
            profile.note_loop(offset, job.tier, published.and_then(|code| code.loop_entry));
        }
        if code.is_err() {
            Note::declined(job.tier).set(slot);
        }
        if is_baseline {
            Note::Claimed.clear(slot);
        }
        drop(hold);

        let Some(started) = started else { return };
        let event = TierEvent {
            func: job.func,
            name: module.info.func_name(job.func),
            wasm_bytes: module.info.body(job.func).span.len(),
            tier: job.tier,
            at_loop: job.at_loop.map(|at| module.info.original_offset(at)),
            when: started - self.created,
            cost: started.elapsed(),
            outcome: code.as_ref().map(|code| code.len).map_err(Declined::reason),
            is_bug: matches!(code, Err(Declined::Bug(_))),
        };
        let address = published.map_or(0, |code| code.start.addr());
        self.observers.tell(&event, address);
    }

    fn compile(&self, module: &Module, profile: &Profile, job: Job) -> Result<Published, Declined> {
        if self.no_code_pages.load(Relaxed) {
            return Err(Declined::System(
                "the system refuses executable memory".into(),
            ));
        }
        let spend = |bytes| match profile.spend(job.tier, bytes) {
            true => Ok(()),
            false => Err(Declined::Limit(
                "its module has all the code that its size allows".into(),
            )),
        };
        spend(0)?;
        self.make(module, job, |compiled, _| {
            spend(compiled.bytes())?;
            profile.learned.note(module, job, &compiled);
            self.publish(module, job, compiled)
        })
    }

    /// Does a job for an image, and not for this process. Whatever goes wrong, the function is left out.
    pub(crate) fn compile_into(&self, module: &Module, job: Job, image: &mut ImageBuilder) {
        let _hold = (job.tier == Tier::Baseline).then(fork::hold);
        let add = |compiled: Compiled<'_>, counts_heat| {
            image.add(job.func, job.tier, &compiled, counts_heat);
            Ok(())
        };
        let _ = catch_unwind(AssertUnwindSafe(|| self.make(module, job, add)));
    }

    /// Runs a compiler. `then` is given the code, and whether that counts heat.
    fn make<T>(
        &self,
        module: &Module,
        job: Job,
        then: impl FnOnce(Compiled<'_>, bool) -> Result<T, Declined>,
    ) -> Result<T, Declined> {
        module
            .info
            .ensure_valid(job.func)
            .map_err(|error| Declined::Limit(error.to_string().into()))?;
        let idle = &self.idle[usize::from(job.tier == Tier::Optimized)];
        let mut workbench = idle.lock().pop().unwrap_or_default();
        let prospect = match job.tier {
            Tier::Baseline if job.may_go_on => plan::prospect(module, job.func),
            _ => Prospect::None,
        };
        let mut counts_heat = prospect != Prospect::None;
        let mut compiled = workbench.compile(module, job, &self.gates, counts_heat)?;
        if prospect == Prospect::Inlining && compiled.repeats_dispatch {
            // This is its last tier, so it need not count heat. It is small, and quick to compile again.
            counts_heat = false;
            compiled = workbench.compile(module, job, &self.gates, counts_heat)?;
        }
        let is_kept = compiled.code.len() <= KEPT_CODE_BYTES;
        let outcome = then(compiled, counts_heat)?;
        if is_kept {
            idle.lock().push(workbench);
        }
        Ok(outcome)
    }

    #[expect(unsafe_code, reason = "the runtime has to trust the compilers' output")]
    fn publish(
        &self,
        module: &Module,
        job: Job,
        compiled: Compiled<'_>,
    ) -> Result<Published, Declined> {
        // SAFETY: the code and its tables are what a compiler made of this module.
        let start = unsafe { module.publish(compiled.code, compiled.fixups, compiled.info) };
        let start = start.map_err(|error| {
            let is_for_good = error.kind() == std::io::ErrorKind::PermissionDenied;
            self.no_code_pages.fetch_or(is_for_good, Relaxed);
            Declined::System(format!("no executable memory: {error}").into())
        })?;
        let at = |offset: u32| start.wrapping_add(offset as usize);
        if let Some(entry) = compiled.entry {
            // SAFETY: the compiler says that this is the function's entry.
            unsafe { module.install(module.slot(job.func), at(entry), job.tier) };
        }
        Ok(Published {
            start,
            len: compiled.code.len(),
            loop_entry: compiled.loop_entry.map(at),
        })
    }
}
