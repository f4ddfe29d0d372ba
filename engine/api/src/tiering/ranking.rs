//! The order in which the optimizer takes functions.
//!
//! The hottest goes first: the one that has lately done the most work for what it costs to compile.
//! Code that is waiting reports its heat every [`TICK`], and old heat fades, so a phase of the program
//! that is over loses its place.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Instant;

use breakeven_runtime::Module;

use super::compile::Job;
use super::plan;

/// The budget of a function that waits: some tens of microseconds of its running.
pub(super) const TICK: i32 = 1 << 19;
/// What is left of heat after a microsecond: it halves in 5 ms.
const FADE: f64 = 0.999_86;

struct Candidate {
    module: Weak<Module>,
    job: Job,
    /// Its faded heat, over its cost.
    score: f64,
    /// The heat that it still needs before it may be compiled.
    lacking: u64,
}

/// The jobs that wait for the optimizer.
#[derive(Default)]
pub(super) struct Ranking {
    /// By the module's address, the function, and the loop to enter.
    waiting: BTreeMap<(usize, u32, Option<u32>), Candidate>,
    /// The module and function that were taken last, until that job is done.
    current: Option<(usize, u32)>,
    faded: Option<Instant>,
}

impl Ranking {
    /// Adds a job that must still gain `patience` heat, or warms it if it is waiting. Says whether it
    /// is ready to be taken.
    pub(super) fn warm(&mut self, module: &Module, job: Job, patience: u64) -> bool {
        let (address, func) = (std::ptr::from_ref(module).addr(), job.func);
        if self.current == Some((address, func)) {
            return false;
        }
        let key = (address, func, job.at_loop);
        if !self.waiting.contains_key(&key) {
            // If no job ever gets ready, nothing else removes those of dropped modules.
            self.waiting
                .retain(|_, candidate| candidate.module.strong_count() > 0);
        }
        let candidate = self.waiting.entry(key).or_insert_with(|| Candidate {
            module: Arc::downgrade(&module.shared()),
            job,
            score: 0.0,
            lacking: patience,
        });
        candidate.score += f64::from(TICK) / f64::from(plan::cost(module, func));
        candidate.lacking = candidate.lacking.saturating_sub(TICK as u64);
        candidate.lacking == 0
    }

    /// Takes the hottest job that is ready. The one taken before it is done.
    pub(super) fn take(&mut self) -> Option<(Weak<Module>, Job)> {
        self.current = None;
        let elapsed = self
            .faded
            .replace(Instant::now())
            .map_or(0, |then| then.elapsed().as_micros());
        let fade = FADE.powi(elapsed.min(1_000_000) as i32);
        self.waiting.retain(|_, candidate| {
            candidate.score *= fade;
            candidate.module.strong_count() > 0
        });
        let ready = self
            .waiting
            .iter()
            .filter(|(_, candidate)| candidate.lacking == 0);
        let (&key, _) = ready.max_by(|(_, a), (_, b)| a.score.total_cmp(&b.score))?;
        self.current = Some((key.0, key.1));
        self.waiting
            .remove(&key)
            .map(|candidate| (candidate.module, candidate.job))
    }
}
