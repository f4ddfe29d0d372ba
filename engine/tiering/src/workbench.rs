//! One thread's compilers, and which of them a job goes to.

use breakeven_baseline::{Guidance, Options, Profile, Rewritten};
use breakeven_module::{Gate, Gates};
use breakeven_runtime::Module;
use breakeven_runtime::code::{Compiled, Declined};

use crate::compile::Job;
use crate::plan::Profiling;
use crate::watch::{self, Watches};

/// Without the feature, nothing refers to the compiler, so it is not linked.
const HAS_BASELINE: bool = cfg!(feature = "baseline");

/// Each compiler is made when first needed, and kept for its buffers.
#[derive(Default)]
pub(crate) struct Workbench {
    baseline: Option<Box<breakeven_baseline::Compiler>>,
    #[cfg(feature = "optimizer")]
    optimizer: Option<Box<breakeven_optimizer::Compiler>>,
}

/// How a job is to be done.
pub(crate) enum Method {
    Plain { counts_heat: bool },
    Counting,
    Guided(Box<Rewritten>),
    Cranelift,
}

fn options(gates: &Gates, count_heat: bool) -> Options {
    Options {
        pin_locals: gates.is_on(Gate::PinLocals),
        repeat_dispatch: gates.is_on(Gate::RepeatDispatch),
        count_heat,
        osr: count_heat && gates.is_on(Gate::Osr),
        inline: gates.is_on(Gate::Inline),
        guess_callees: gates.is_on(Gate::GuessCallees),
        block_layout: gates.is_on(Gate::BlockLayout),
    }
}

/// The profile that a job is to take for a function's.
fn profile(module: &Module, watches: &Watches, job: Job, func: u32) -> Option<Profile> {
    match job.profiling {
        Profiling::Off => None,
        Profiling::Measured { .. } => watches.profile(module, func),
        Profiling::Scrambled(seed) => Some(watch::scrambled(module, func, seed)),
    }
}

/// A job's function as its profile would have it, if it has one.
pub(crate) fn rewrite(
    module: &Module,
    watches: &Watches,
    job: Job,
    gates: &Gates,
) -> Option<Rewritten> {
    let (options, profiles) = (options(gates, false), |func| {
        profile(module, watches, job, func)
    });
    let own = HAS_BASELINE.then(|| profiles(job.func))??;
    Some(breakeven_baseline::rewrite(
        module, job.func, options, &own, &profiles,
    ))
}

impl Workbench {
    /// Decides how to make a function's top-tier code.
    pub(crate) fn best_method(
        &mut self,
        module: &Module,
        watches: &Watches,
        job: Job,
        gates: &Gates,
    ) -> Method {
        if !HAS_BASELINE || job.profiling == Profiling::Off || job.needs_cranelift(module) {
            return Method::Cranelift;
        }
        let compiler = self.baseline.get_or_insert_default();
        if job.profiling == (Profiling::Measured { or_cranelift: true })
            && (watches.profile(module, job.func))
                .is_some_and(|profile| compiler.is_ill_suited(module, job.func, &profile))
        {
            return Method::Cranelift;
        }
        Self::without_cranelift(module, watches, job, gates)
    }

    /// The same, by the baseline compiler.
    pub(crate) fn without_cranelift(
        module: &Module,
        watches: &Watches,
        job: Job,
        gates: &Gates,
    ) -> Method {
        let rewritten = rewrite(module, watches, job, gates).map(Box::new);
        rewritten.map_or(Method::Plain { counts_heat: false }, Method::Guided)
    }

    pub(crate) fn compile(
        &mut self,
        module: &Module,
        watches: &Watches,
        job: Job,
        gates: &Gates,
        method: &Method,
    ) -> Result<Compiled<'_>, Declined> {
        let counters;
        let (guidance, count_heat) = match method {
            Method::Cranelift => return self.optimize(module, job, gates),
            _ if !HAS_BASELINE => unreachable!("no plan asks for a compiler that is not there"),
            &Method::Plain { counts_heat } => (Guidance::None, counts_heat),
            Method::Counting => {
                counters = watches.counters(module, job.func);
                (Guidance::Count(&counters), true)
            }
            Method::Guided(function) => (Guidance::Follow(function), false),
        };
        let (compiler, options) = (
            self.baseline.get_or_insert_default(),
            options(gates, count_heat),
        );
        compiler.compile(module, job.func, options, guidance, job.at_loop)
    }

    #[cfg(feature = "optimizer")]
    fn optimize(
        &mut self,
        module: &Module,
        job: Job,
        gates: &Gates,
    ) -> Result<Compiled<'_>, Declined> {
        let compiler = match &mut self.optimizer {
            Some(compiler) => compiler,
            none => none.insert(Box::new(breakeven_optimizer::Compiler::new()?)),
        };
        let options = breakeven_optimizer::Options {
            inline: gates.is_on(Gate::Inline),
        };
        compiler.compile(module, job.func, options, job.at_loop)
    }

    #[cfg(not(feature = "optimizer"))]
    fn optimize(&mut self, _: &Module, _: Job, _: &Gates) -> Result<Compiled<'_>, Declined> {
        Err(Declined::System("this build has no optimizer".into()))
    }
}
