//! Blocks: every arm on every cell, in a seeded, balanced order.

use anyhow::Result;
use sha2::{Digest, Sha256};

use super::stats::{Interval, median, ratio};
use crate::record::{Experiment, Slot, Stage, Timing};

/// Where samples come from: processes when measuring, and rows when verifying. Both go through
/// the same rule, so they cannot disagree about the order or about when to stop.
pub type Source<'a> = dyn FnMut(Slot) -> Result<Timing> + 'a;

/// What to compare two samples by.
#[derive(Clone, Copy)]
pub enum Metric {
    /// Total time.
    Time,
    /// Peak memory.
    Memory,
}

/// The samples of one stage so far.
pub struct Blocks<'a> {
    pub(super) experiment: &'a Experiment,
    stage: Stage,
    pub(super) arms: Vec<usize>,
    cells: Vec<usize>,
    /// Indexed by block, then by cell and arm.
    samples: Vec<Vec<Timing>>,
}

impl<'a> Blocks<'a> {
    /// An empty stage of the given arms on every cell.
    pub fn new(experiment: &'a Experiment, stage: Stage, arms: Vec<usize>) -> Self {
        let cells = (0..experiment.cells.len()).collect();
        Self {
            experiment,
            stage,
            arms,
            cells,
            samples: Vec::new(),
        }
    }

    /// An empty main stage.
    pub fn main(experiment: &'a Experiment) -> Self {
        Self::new(
            experiment,
            Stage::Main,
            (0..experiment.arms.len()).collect(),
        )
    }

    /// The empty stage of one check.
    pub fn check(experiment: &'a Experiment, index: usize) -> Self {
        let arms = vec![0, experiment.checks[index].arm];
        Self {
            cells: vec![index],
            ..Self::new(experiment, Stage::Check, arms)
        }
    }

    /// How many blocks have run.
    pub fn count(&self) -> usize {
        self.samples.len()
    }

    /// Runs blocks until there are `count`.
    pub fn extend_to(&mut self, count: usize, source: &mut Source) -> Result<()> {
        let width = self.experiment.arms.len();
        let height = self.cells.last().map_or(0, |last| last + 1);
        while self.count() < count {
            let mut samples = vec![Timing::default(); width * height];
            for slot in self.order(self.count()) {
                samples[slot.cell * width + slot.arm] = source(slot)?;
            }
            self.samples.push(samples);
        }
        Ok(())
    }

    /// The runs of a block. Rotating a shuffled list puts each arm in each place equally often,
    /// and shuffling again after a full turn changes which arm follows which.
    pub fn order(&self, block: usize) -> Vec<Slot> {
        let (stage, n) = (self.stage, self.arms.len());
        let mut slots = Vec::new();
        for cell in self.shuffled(&self.cells, &format!("{stage}/{block}")) {
            let mut arms = self.shuffled(&self.arms, &format!("{stage}/{}/{cell}", block / n));
            arms.rotate_left(block % n);
            if stage != Stage::Check {
                arms.retain(|arm| !self.experiment.cells[cell].absent.contains(arm));
            }
            slots.extend(arms.into_iter().map(|arm| Slot {
                stage,
                block,
                arm,
                cell,
            }));
        }
        slots
    }

    fn shuffled(&self, indexes: &[usize], label: &str) -> Vec<usize> {
        let seed = self.experiment.seed;
        let mut indexes = indexes.to_vec();
        indexes.sort_by_cached_key(|i| {
            <[u8; 32]>::from(Sha256::digest(format!("{seed}/{label}/{i}")))
        });
        indexes
    }

    /// One sample.
    pub fn sample(&self, block: usize, arm: usize, cell: usize) -> &Timing {
        &self.samples[block][cell * self.experiment.arms.len() + arm]
    }

    /// One sample's total time or peak memory.
    pub fn value(&self, metric: Metric, block: usize, arm: usize, cell: usize) -> i64 {
        let sample = self.sample(block, arm, cell);
        match metric {
            Metric::Time => sample.total_ns(self.experiment.plan.phases),
            Metric::Memory => sample.peak_kib.max(1),
        }
    }

    /// An arm's median in one cell.
    pub fn median(&self, metric: Metric, arm: usize, cell: usize) -> i64 {
        median((0..self.count()).map(|block| self.value(metric, block, arm, cell)))
    }

    /// The ratio of `arm` to `against` over `cells`, taken within each block.
    pub fn ratios(&self, metric: Metric, arm: usize, against: usize, cells: &[usize]) -> Interval {
        Interval::of((0..self.count()).map(|block| {
            let pair = |&cell: &usize| {
                (
                    self.value(metric, block, arm, cell),
                    self.value(metric, block, against, cell),
                )
            };
            ratio(&cells.iter().map(pair).collect::<Vec<_>>())
        }))
    }

    /// The ratio of total times, widened if the arms are different builds.
    pub fn time(&self, arm: usize, against: usize, cells: &[usize]) -> Interval {
        self.ratios(Metric::Time, arm, against, cells)
            .widened(self.experiment.plan.widen_ppm)
    }
}
