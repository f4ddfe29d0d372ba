//! Runs a compiler on one function, and puts the code to use.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use breakeven_module::Gates;
use breakeven_runtime::code::{Compiled, Declined};
use breakeven_runtime::{Module, Slot, Tier};

use super::notes::Note;
use super::{LoopEntries, Observers, TierEvent, lock};

/// One function, or one of its loops, for one compiler.
pub(super) struct Job {
    pub(super) func: u32,
    pub(super) tier: Tier,
    pub(super) at_loop: Option<u32>,
    /// Whether the function may go on from baseline code to the optimizer.
    #[cfg_attr(not(feature = "baseline"), expect(dead_code))]
    pub(super) may_go_on: bool,
    pub(super) loops: Arc<LoopEntries>,
}

/// Whether this build has the tier's compiler, and this machine can run its code.
pub(super) fn is_available(tier: Tier) -> bool {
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
    #[cfg_attr(
        not(any(feature = "baseline", feature = "optimizer")),
        expect(unused_variables)
    )]
    fn compile(
        &mut self,
        module: &Module,
        job: &Job,
        gates: &Gates,
    ) -> Result<Compiled<'_>, Declined> {
        match job.tier {
            #[cfg(feature = "baseline")]
            Tier::Baseline => {
                let count_heat =
                    job.may_go_on && super::plan::is_promising(module, job.func, gates);
                let options = breakeven_baseline::Options {
                    pin_locals: gates.is_on(breakeven_module::Gate::PinLocals),
                    repeat_dispatch: gates.is_on(breakeven_module::Gate::RepeatDispatch),
                    count_heat,
                    osr: count_heat && gates.is_on(breakeven_module::Gate::Osr),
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
                    inline: gates.is_on(breakeven_module::Gate::Inline),
                };
                compiler.compile(module, job.func, options, job.at_loop)
            }
            _ => Err(Declined::System("this build has no such compiler".into())),
        }
    }
}

/// An engine's compilers.
pub(super) struct Compilers {
    gates: Gates,
    observers: Observers,
    created: Instant,
    /// The workbenches that are not in use, apart for each tier so that each keeps to its thread.
    idle: [Mutex<Vec<Workbench>>; 2],
    no_code_pages: AtomicBool,
}

impl Compilers {
    pub(super) fn new(gates: &Gates, observers: Observers) -> Self {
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
    pub(super) fn run(&self, module: &Module, job: &Job) {
        let slot = module.slot(job.func);
        let is_baseline = job.tier == Tier::Baseline;
        if is_baseline && !Note::Claimed.set(slot) {
            return;
        }
        let started = self.observers.is_anyone_there().then(Instant::now);
        if let Some(offset) = job.at_loop {
            lock(&job.loops).entry((offset, job.tier)).or_default();
        }
        let code = catch_unwind(AssertUnwindSafe(|| self.compile(module, slot, job)))
            .unwrap_or_else(|_| Err(Declined::Bug("the compiler panicked".into())));
        if code.is_err() {
            Note::declined(job.tier).set(slot);
        }
        if is_baseline {
            Note::Claimed.clear(slot);
        }
        let Some(started) = started else { return };
        let event = TierEvent {
            func: job.func,
            name: module.info.func_name(job.func),
            wasm_bytes: module.info.body(job.func).span.len(),
            tier: job.tier,
            at_loop: job.at_loop,
            when: started - self.created,
            cost: started.elapsed(),
            outcome: code.as_ref().map(|&(_, len)| len).map_err(Declined::reason),
            is_bug: matches!(code, Err(Declined::Bug(_))),
        };
        self.observers
            .tell(&event, code.as_ref().map_or(0, |&(address, _)| address));
    }

    /// Returns the code's address and length.
    #[expect(unsafe_code, reason = "the runtime has to trust the compilers' output")]
    fn compile(&self, module: &Module, slot: &Slot, job: &Job) -> Result<(usize, usize), Declined> {
        if self.no_code_pages.load(Relaxed) {
            return Err(Declined::System(
                "the system refuses executable memory".into(),
            ));
        }
        module
            .info
            .ensure_valid(job.func)
            .map_err(|error| Declined::Limit(error.to_string().into()))?;
        let idle = &self.idle[usize::from(job.tier == Tier::Optimized)];
        let mut workbench = lock(idle).pop().unwrap_or_default();
        let published = workbench
            .compile(module, job, &self.gates)
            .and_then(|compiled| {
                // SAFETY: the code and its tables are what a compiler made of this module.
                let start =
                    unsafe { module.publish(compiled.code, compiled.fixups, compiled.info) }
                        .map_err(|error| {
                            self.no_code_pages.fetch_or(
                                error.kind() == std::io::ErrorKind::PermissionDenied,
                                Relaxed,
                            );
                            Declined::System(format!("no executable memory: {error}").into())
                        })?;
                if let Some(entry) = compiled.entry {
                    // SAFETY: the compiler says that this is the function's entry.
                    unsafe { module.install(slot, start.wrapping_add(entry as usize), job.tier) };
                }
                if let (Some(offset), Some(entry)) = (job.at_loop, compiled.loop_entry) {
                    lock(&job.loops).insert(
                        (offset, job.tier),
                        Some(start.expose_provenance() + entry as usize),
                    );
                }
                Ok((start.addr(), compiled.code.len()))
            });
        lock(idle).push(workbench);
        published
    }
}
