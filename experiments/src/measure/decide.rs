//! Measuring challengers against an incumbent, from the pilot to the second witness.

use anyhow::Result;

use super::Trial;
use super::machine::Lock;
use super::progress::{bar, roughly};
use super::runner::Misrun;
use crate::record::{DecodePair, INCUMBENT, Record, Slot, Store, TWIN, Timing};
use crate::rule::stats::LOOKS;
use crate::rule::{Decision, Verdict};

/// A block longer than this gives the machine time to drift within it.
const LONGEST_BLOCK_NS: i64 = 3_500_000_000;

/// A quick run drops its slowest cells until a block is shorter than this.
pub const QUICK_BLOCK_NS: i64 = 1_100_000_000;

/// The time that the extra measurements of decoding may take.
const DECODE_BUDGET_NS: i64 = 15_000_000_000;

/// What to measure beside the blocks.
#[derive(Clone, Copy, Debug)]
pub struct Effort {
    /// Drop slow cells, and skip everything beside the blocks.
    pub quick: bool,
    /// The most extra measurements of decoding for each workload.
    pub decode_pairs: usize,
    /// Test each break-even to either side.
    pub checks: bool,
    /// Ask callgrind for instruction counts.
    pub witness: bool,
}

/// One run of each arm on one cell, which is not recorded.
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
        while effort.quick
            && pilots.len() > 1
            && pilots.iter().map(Pilot::wall_ns).sum::<i64>() > QUICK_BLOCK_NS
        {
            let slowest = (0..pilots.len())
                .max_by_key(|&cell| pilots[cell].wall_ns())
                .expect("not empty");
            pilots.remove(slowest);
            self.tasks.remove(slowest);
        }
        self.update_cells();
        let pairs_ns =
            self.plan_decode_pairs(if effort.quick { 0 } else { effort.decode_pairs }, &pilots);
        self.announce(pilots.iter().map(Pilot::wall_ns).sum(), pairs_ns);

        for (task, pilot) in self.tasks.iter_mut().zip(&pilots) {
            task.cell.units =
                self.runner
                    .units(pilot.fastest_arm(), task, &self.experiment.plan.unit)?;
        }
        self.update_cells();
        self.decode_pairs()?;
        let mut decision = self.stages()?;
        if effort.quick || decision.verdict == Verdict::Invalid {
            return Ok(());
        }
        if effort.checks {
            self.check(&mut decision, &pilots)?;
        }
        if effort.witness {
            self.witness(&pilots)?;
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
                let timing = self.runner.sample(arm, task);
                // If the incumbent never prints the same twice, the challenger is not to blame.
                if arm != INCUMBENT && timing.as_ref().is_err_and(|error| error.is::<Misrun>()) {
                    self.runner.sample(TWIN, task)?;
                }
                timings.push(timing?);
                progress.inc(1);
            }
            timings.insert(TWIN, timings[INCUMBENT]);
            pilots.push(Pilot(timings));
        }
        Ok(pilots)
    }

    fn announce(&self, block_ns: i64, pairs_ns: i64) {
        let after = |blocks: usize| roughly(pairs_ns + blocks as i64 * block_ns);
        let last = self.experiment.plan.last_look;
        let most = if last > LOOKS[0] {
            format!(", and {} at most", after(last))
        } else {
            String::new()
        };
        eprintln!(
            "A block takes {}. Estimated time: {} to the first look{most}.",
            roughly(block_ns),
            after(LOOKS[0])
        );
        if block_ns > LONGEST_BLOCK_NS {
            eprintln!(
                "warning: the machine may drift within so long a block; fewer cells or less work (a size such as \"short/4\") would shorten it."
            );
        }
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
        self.experiment.decode_pairs = if pairs < LOOKS[2] { 0 } else { pairs };
        if self.experiment.decode_pairs == 0 && wanted > 0 {
            self.context.notes.push(
                "decoding is too slow for extra pairs, so its cost comes from the blocks".into(),
            );
        }
        self.experiment.decode_pairs as i64 * pair_ns
    }

    fn decode_pairs(&mut self) -> Result<()> {
        let (modules, count) = (self.modules(), self.experiment.decode_pairs);
        let arms: Vec<usize> = [INCUMBENT]
            .into_iter()
            .chain(self.experiment.challengers())
            .collect();
        let progress = bar(modules.len() * count, "Decoding".into());
        for pair in 0..count {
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
                progress.inc(1);
            }
        }
        self.samples
            .pairs
            .sort_by_key(|row| (row.workload, row.pair));
        Ok(())
    }

    fn stages(&mut self) -> Result<Decision> {
        let (experiment, pairs) = (self.experiment.clone(), self.samples.pairs.clone());
        let mut current = None;
        Decision::reach(&experiment, &pairs, &mut |slot: Slot| {
            let look = LOOKS
                .into_iter()
                .find(|&look| slot.block < look)
                .expect("the rule stops at the last look");
            if current
                .as_ref()
                .is_none_or(|(shown, _)| *shown != (slot.stage, look))
            {
                current = None;
                let arms = if slot.stage == crate::record::Stage::Main {
                    experiment.arms.len()
                } else {
                    3
                };
                let message = format!("Blocks {} to {look} ({})", slot.block + 1, slot.stage);
                let progress = bar(
                    (look - slot.block) * arms * experiment.cells.len(),
                    message.clone(),
                );
                if progress.is_hidden() {
                    eprintln!("{message}");
                }
                current = Some(((slot.stage, look), progress));
            }
            let timing = self.sample(slot);
            current.iter().for_each(|(_, progress)| progress.inc(1));
            timing
        })
    }
}
