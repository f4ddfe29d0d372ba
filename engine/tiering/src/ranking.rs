//! The order in which the optimizer takes functions.
//!
//! The hottest goes first: the one that has lately done the most work for what it costs to compile.
//! Code that is waiting reports its heat every [`TICK`], and old heat fades, so a phase of the program
//! that is over loses its place.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use breakeven_runtime::Module;

use crate::plan;
use crate::pool::Task;

/// The budget of a function that waits: some tens of microseconds of its running.
pub(crate) const TICK: i32 = 1 << 19;
/// What is left of heat after a microsecond: it halves in 5 ms.
const FADE: f64 = 0.999_86;

struct Candidate {
    task: Task,
    /// Its faded heat, over its cost.
    score: f64,
    /// The heat that it still needs before it may be compiled.
    lacking: u64,
}

impl Candidate {
    fn is_alive(&self) -> bool {
        self.task.module.strong_count() > 0
    }
}

/// The jobs that wait for the optimizer.
#[derive(Default)]
pub(crate) struct Ranking {
    /// By the module's address, the function, and the loop to enter.
    waiting: BTreeMap<(usize, u32, Option<u32>), Candidate>,
    /// The module and function of each job that is under way.
    taken: BTreeSet<(usize, u32)>,
    /// How many were waiting when those of dropped modules were last removed.
    swept: usize,
    faded: Option<Instant>,
}

impl Ranking {
    /// Adds a job that must still gain `patience` heat, or warms it if it is waiting. Says whether it
    /// is ready to be taken.
    pub(crate) fn warm(&mut self, module: &Module, task: Task, patience: u64) -> bool {
        let (address, func) = function_of(&task);
        if self.taken.contains(&(address, func)) {
            return false;
        }
        if self.waiting.len() > 2 * self.swept {
            // If no job ever gets ready, nothing else does this.
            self.waiting.retain(|_, candidate| candidate.is_alive());
            self.swept = self.waiting.len();
        }
        let key = (address, func, task.job.at_loop);
        let candidate = self.waiting.entry(key).or_insert(Candidate {
            task,
            score: 0.0,
            lacking: patience,
        });
        candidate.score += f64::from(TICK) / f64::from(plan::cost(module, func));
        candidate.lacking = candidate.lacking.saturating_sub(TICK as u64);
        candidate.lacking == 0
    }

    /// Takes the hottest job that is ready.
    pub(crate) fn take(&mut self) -> Option<Task> {
        let elapsed = self
            .faded
            .replace(Instant::now())
            .map_or(0, |then| then.elapsed().as_micros());
        let fade = FADE.powi(elapsed.min(1_000_000) as i32);
        self.waiting.retain(|_, candidate| {
            candidate.score *= fade;
            candidate.is_alive()
        });
        let ready = self.waiting.iter().filter(|(key, candidate)| {
            candidate.lacking == 0 && !self.taken.contains(&(key.0, key.1))
        });
        let (&key, _) = ready.max_by(|(_, a), (_, b)| a.score.total_cmp(&b.score))?;
        self.taken.insert((key.0, key.1));
        self.waiting.remove(&key).map(|candidate| candidate.task)
    }

    /// Says that a job that was taken is done.
    pub(crate) fn finish(&mut self, task: &Task) {
        self.taken.remove(&function_of(task));
    }

    /// Says that no job that was taken will be done.
    pub(crate) fn abandon_all(&mut self) {
        self.taken.clear();
    }
}

fn function_of(task: &Task) -> (usize, u32) {
    (task.module.as_ptr().addr(), task.job.func)
}
