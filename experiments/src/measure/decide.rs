//! Measuring challengers against an incumbent, from the pilot to the search for the break-even.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::machine::Lock;
use super::progress::{Progress, bar};
use super::runner::Misrun;
use super::schedule::Schedule;
use super::{Trial, instructions};
use crate::project::invocation::Invocation;
use crate::record::{Cell, DecodePair, INCUMBENT, Record, Store, TWIN, Timing};
use crate::rule::stats::{LOOKS, USUAL_LAST_LOOK};
use crate::rule::{Decision, Verdict};

/// A run that executes for less than this may have run nothing.
const IDLE_NS: i64 = 200_000;

/// The least time for the searches, unless a plan says: in a quick run, and in any other.
const QUICK_SEARCH: Duration = Duration::from_secs(10);
const SEARCH: Duration = Duration::from_secs(30);

/// A quick run drops its slowest cells until a block is shorter than this.
pub const QUICK_BLOCK_NS: i64 = 1_100_000_000;

/// The time that the extra measurements of decoding may take.
const DECODE_BUDGET_NS: i64 = 8_000_000_000;

/// What to measure beside the blocks.
#[derive(Clone, Copy, Debug, Default)]
pub struct Effort {
    /// Drop a plan's slow cells, search briefly, and skip all else beside the blocks.
    pub quick: bool,
    /// How many more times each arm runs each cell before the blocks.
    pub warmup: usize,
    /// The most extra measurements of decoding for each workload.
    pub decode_pairs: usize,
    /// Search for the break-even.
    pub search: bool,
    /// The time for that, if not the usual.
    pub search_time: Option<Duration>,
    /// Ask callgrind for instruction counts.
    pub count_instructions: bool,
}

impl Effort {
    /// The time for the searches, if there are to be any. Slow programs get more.
    fn search_time(&self, block_ns: i64) -> Option<Duration> {
        let blocks = |count: usize| Duration::from_nanos(count as u64 * block_ns as u64);
        self.search.then(|| match self.search_time {
            asked if self.quick => {
                (QUICK_SEARCH.max(blocks(LOOKS[0]))).min(asked.unwrap_or(Duration::MAX))
            }
            Some(time) => time,
            None => SEARCH.max(blocks(LOOKS[1])),
        })
    }
}

/// One run of each arm on one cell, which is not recorded. Its wall times include the lab's share.
pub(super) struct Pilot(pub Vec<Timing>);

impl Pilot {
    pub fn wall_ns(&self) -> i64 {
        self.0.iter().map(|timing| timing.wall_ns).sum()
    }

    /// The arm to count a cell's work with: the counts are the same under all.
    pub fn fastest_arm(&self) -> usize {
        (0..self.0.len())
            .min_by_key(|&arm| self.0[arm].wall_ns)
            .unwrap_or(INCUMBENT)
    }
}

impl Trial {
    /// Measures until the verdict is clear, and adds the record.
    pub fn decide(self, lock: &Lock, store: &Store, effort: Effort) -> Result<Record> {
        self.record(lock, store, |trial| trial.measure(effort))
    }

    fn measure(&mut self, effort: Effort) -> Result<()> {
        let mut pilots = self.pilot()?;
        for _ in 0..effort.warmup {
            pilots = self.pilot()?;
        }
        // A size that a user named is never dropped.
        if effort.quick && self.experiment.plan.gate.is_some() && !self.context.own_program {
            self.drop_slow_cells(&mut pilots);
        }
        self.count_work(&pilots)?;

        let block_ns = pilots.iter().map(Pilot::wall_ns).sum();
        let wanted_pairs = if effort.quick { 0 } else { effort.decode_pairs };
        let pairs_ns = self.plan_decode_pairs(wanted_pairs, &pilots);
        let search_time = effort.search_time(block_ns).filter(|_| self.can_search());
        let callgrind =
            (effort.count_instructions && !effort.quick).then(|| instructions::plan(&pilots));
        let callgrind_ns = callgrind.iter().flatten().map(|plan| plan.1).sum();
        let later_ns = callgrind_ns + search_time.unwrap_or_default().as_nanos() as i64;
        let mut schedule = Schedule::new(&self.experiment, block_ns, later_ns);
        schedule.announce(pairs_ns);

        let mut progress = Progress::new();
        self.decode_pairs(&mut |share| {
            let pairs_ns = (share * pairs_ns as f64) as i64;
            progress.show(
                "Timing the first phase alone",
                schedule.whole().map(|ns| ns + pairs_ns),
            );
        })?;
        let (experiment, pairs) = (self.experiment.clone(), self.samples.pairs.clone());
        let decision = Decision::reach(&experiment, &pairs, &mut |slot| {
            let (step, left_ns) = schedule.at(slot);
            progress.show(&step, left_ns);
            self.sample(slot)
        })?;
        if decision.holdout.is_none() {
            self.held_out.clear();
        }
        if decision.verdict == Verdict::Invalid {
            return Ok(());
        }
        if let Some(budget) = search_time {
            self.search(&decision, &pilots, budget, (&mut progress, callgrind_ns))?;
        }
        match callgrind {
            Some(Ok((cell, _))) => {
                progress.show("Counting instructions", [0, callgrind_ns]);
                self.count_instructions(cell)?;
            }
            Some(Err(why)) => self
                .context
                .notes
                .push(format!("no instruction counts: {why}")),
            None => {}
        }
        Ok(())
    }

    /// Warms the file cache, catches a broken arm early, and shows how long a block will take.
    fn pilot(&mut self) -> Result<Vec<Pilot>> {
        let arms = self.experiment.arms.len();
        let progress = bar(self.tasks.len() * (arms - 1), "Pilot".into());
        let mut pilots = Vec::new();
        for task in &mut self.tasks {
            let mut timings = Vec::new();
            for arm in (0..arms).filter(|&arm| arm != TWIN) {
                let start = Instant::now();
                let timing = self.runner.sample(arm, task);
                // If the incumbent never prints the same twice, the challenger is not to blame.
                if arm != INCUMBENT && timing.as_ref().is_err_and(|error| error.is::<Misrun>()) {
                    self.runner.sample(TWIN, task)?;
                }
                let wall_ns = start.elapsed().as_nanos() as i64;
                timings.push(Timing { wall_ns, ..timing? });
                progress.inc(1);
            }
            timings.insert(TWIN, timings[INCUMBENT]);
            pilots.push(Pilot(timings));
        }
        Ok(pilots)
    }

    fn drop_slow_cells(&mut self, pilots: &mut Vec<Pilot>) {
        while pilots.len() > 1 && pilots.iter().map(Pilot::wall_ns).sum::<i64>() > QUICK_BLOCK_NS {
            let slowest = (0..pilots.len())
                .max_by_key(|&cell| pilots[cell].wall_ns())
                .expect("not empty");
            pilots.remove(slowest);
            let Cell { workload, size, .. } = self.tasks.remove(slowest).cell;
            let note = format!("{workload} ({size}) is too slow for a quick run");
            self.context.notes.push(note);
        }
        let niche = &mut self.experiment.plan.niche;
        niche.retain(|name| self.tasks.iter().any(|task| task.cell.workload == *name));
    }

    /// Gives each cell its units, and refuses one that runs nothing.
    fn count_work(&mut self, pilots: &[Pilot]) -> Result<()> {
        let progress = bar(pilots.len(), "Counting the work".into());
        let engine = self.runner.engine(INCUMBENT);
        for (task, pilot) in self.tasks.iter_mut().zip(pilots) {
            let arm = pilot.fastest_arm();
            task.cell.units = self.runner.units(arm, task, &self.experiment.plan.unit)?;
            if let Some(unit) = engine.and_then(Invocation::fuel_unit)
                && pilot.0[arm].execute_ns < IDLE_NS
            {
                ensure!(
                    self.runner.units(arm, task, unit)? != Some(0),
                    "{} runs no {unit}: it has no entry point, so name an export with --invoke",
                    task.cell.workload
                );
            }
            progress.inc(1);
        }
        self.update_cells();
        Ok(())
    }

    /// The first task of each workload.
    fn modules(&self) -> Vec<usize> {
        let first = |name| {
            self.experiment
                .cells
                .iter()
                .position(|cell| cell.workload == name)
        };
        self.experiment
            .workloads()
            .into_iter()
            .filter_map(first)
            .collect()
    }

    /// Settles on as many of the `wanted` pairs as fit their budget, and returns their time.
    fn plan_decode_pairs(&mut self, wanted: usize, pilots: &[Pilot]) -> i64 {
        let timings = self
            .modules()
            .into_iter()
            .flat_map(|cell| pilots[cell].0.iter().skip(TWIN));
        let pair_ns = timings
            .map(|run| (run.wall_ns - run.execute_ns - run.instantiate_ns).max(1))
            .sum::<i64>();
        let pairs = wanted.min((DECODE_BUDGET_NS / pair_ns) as usize);
        // Each block needs a pair of its own.
        let least = self.experiment.plan.last_look.max(USUAL_LAST_LOOK);
        self.experiment.decode_pairs = if pairs < least { 0 } else { pairs };
        if self.experiment.decode_pairs == 0 && wanted > 0 {
            self.context.notes.push(
                "the model's cost comes from the blocks, with no extra runs of the first phase"
                    .into(),
            );
        }
        self.experiment.decode_pairs as i64 * pair_ns
    }

    /// Takes the extra measurements of decoding, and tells `left` what share of them remains.
    fn decode_pairs(&mut self, left: &mut dyn FnMut(f64)) -> Result<()> {
        let (modules, count) = (self.modules(), self.experiment.decode_pairs);
        let arms: Vec<usize> = [INCUMBENT]
            .into_iter()
            .chain(self.experiment.challengers())
            .collect();
        for pair in 0..count {
            left(1.0 - pair as f64 / count as f64);
            for (workload, &cell) in modules.iter().enumerate() {
                let mut decode_ns = vec![0; arms.len()];
                // Block b takes the pairs b, b + 12 and so on. The extra turn every 12 pairs
                // keeps those from all starting with the same arm.
                for place in 0..arms.len() {
                    let column = (place + pair + pair / LOOKS[0]) % arms.len();
                    decode_ns[column] =
                        self.runner.decode_ns(arms[column], &mut self.tasks[cell])?;
                }
                self.samples.pairs.push(DecodePair {
                    workload,
                    pair,
                    decode_ns,
                });
            }
        }
        self.samples
            .pairs
            .sort_by_key(|row| (row.workload, row.pair));
        Ok(())
    }
}
