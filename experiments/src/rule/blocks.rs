//! Blocks: every arm on every cell, in a seeded, balanced order.

use std::ops::Range;

use anyhow::Result;
use sha2::{Digest, Sha256};

use super::stats::{Interval, median, ratio};
use crate::record::{Experiment, INCUMBENT, SampleKey, Stage, Timing};

/// Where samples come from: processes when measuring, and rows when verifying. Both go through
/// the same rule, so they cannot disagree about the order or about when to stop.
pub type Source<'a> = dyn FnMut(SampleKey) -> Result<Timing> + 'a;

/// What to compare two samples by.
#[derive(Clone, Copy)]
pub enum Metric {
    /// The total that the plan is judged on.
    Time,
    /// The last phase alone.
    Execution,
    /// The whole process.
    Wall,
    /// Peak memory.
    Memory,
    /// The 99th percentile of the latencies within a run.
    Tail,
}

/// The samples of one stage so far.
pub struct Blocks<'a> {
    pub(super) experiment: &'a Experiment,
    stage: Stage,
    pub(super) arms: Vec<usize>,
    cells: Range<usize>,
    /// Indexed by block, then by cell and arm.
    samples: Vec<Vec<Timing>>,
}

impl<'a> Blocks<'a> {
    /// An empty stage of the given arms on every cell.
    pub fn new(experiment: &'a Experiment, stage: Stage, arms: Vec<usize>) -> Self {
        let cells = 0..experiment.cells.len();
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

    /// The empty stage of one challenger and the incumbent, on the point or check of this index.
    pub fn pair(experiment: &'a Experiment, stage: Stage, arm: usize, index: usize) -> Self {
        Self {
            cells: index..index + 1,
            ..Self::new(experiment, stage, vec![INCUMBENT, arm])
        }
    }

    /// How many blocks have run.
    pub fn count(&self) -> usize {
        self.samples.len()
    }

    /// Runs blocks until there are `count`.
    pub fn extend_to(&mut self, count: usize, source: &mut Source) -> Result<()> {
        let size = self.experiment.arms.len() * self.cells.len();
        while self.count() < count {
            let mut samples = vec![Timing::default(); size];
            for slot in self.order(self.count()) {
                samples[self.place(slot.arm, slot.cell)] = source(slot)?;
            }
            self.samples.push(samples);
        }
        Ok(())
    }

    /// The runs of a block. Rotating a shuffled list puts each arm in each place equally often,
    /// and shuffling again after a full turn changes which arm follows which.
    pub fn order(&self, block: usize) -> Vec<SampleKey> {
        let (stage, n) = (self.stage, self.arms.len());
        let mut slots = Vec::new();
        for cell in self.shuffled(self.cells.clone().collect(), &format!("{stage}/{block}")) {
            let mut arms =
                self.shuffled(self.arms.clone(), &format!("{stage}/{}/{cell}", block / n));
            arms.rotate_left(block % n);
            if stage == Stage::Main {
                arms.retain(|arm| !self.experiment.cells[cell].absent.contains(arm));
            }
            slots.extend(arms.into_iter().map(|arm| SampleKey {
                stage,
                block,
                arm,
                cell,
            }));
        }
        slots
    }

    fn shuffled(&self, mut indexes: Vec<usize>, label: &str) -> Vec<usize> {
        let seed = self.experiment.seed;
        indexes.sort_by_cached_key(|i| {
            <[u8; 32]>::from(Sha256::digest(format!("{seed}/{label}/{i}")))
        });
        indexes
    }

    fn place(&self, arm: usize, cell: usize) -> usize {
        (cell - self.cells.start) * self.experiment.arms.len() + arm
    }

    /// One sample.
    pub fn sample(&self, block: usize, arm: usize, cell: usize) -> &Timing {
        &self.samples[block][self.place(arm, cell)]
    }

    /// One sample's value, which is at least 1.
    pub fn value(&self, metric: Metric, block: usize, arm: usize, cell: usize) -> i64 {
        let sample = self.sample(block, arm, cell);
        match metric {
            Metric::Time => self.experiment.plan.total(sample),
            Metric::Execution => sample.execute_ns.max(1),
            Metric::Wall => sample.wall_ns.max(1),
            Metric::Memory => sample.peak_kib.max(1),
            Metric::Tail => sample.tail_ns.max(1),
        }
    }

    /// An arm's median in one cell.
    pub fn median(&self, metric: Metric, arm: usize, cell: usize) -> i64 {
        median((0..self.count()).map(|block| self.value(metric, block, arm, cell)))
    }

    /// Each block's ratio over pairs of arms, on `cells`.
    pub(super) fn block_ratios(
        &self,
        metric: Metric,
        pairs: &[(usize, usize)],
        cells: &[usize],
    ) -> impl Iterator<Item = i64> {
        (0..self.count()).map(move |block| {
            let values = cells.iter().flat_map(|&cell| {
                let value = move |arm| self.value(metric, block, arm, cell);
                (pairs.iter()).map(move |&(arm, against)| (value(arm), value(against)))
            });
            ratio(&values.collect::<Vec<_>>())
        })
    }

    /// The ratio of `arm` to `against` over `cells`, taken within each block.
    pub fn ratios(&self, metric: Metric, arm: usize, against: usize, cells: &[usize]) -> Interval {
        Interval::of(self.block_ratios(metric, &[(arm, against)], cells))
    }

    /// The ratio of total times, widened if the arms are different builds.
    pub fn time(&self, arm: usize, against: usize, cells: &[usize]) -> Interval {
        self.ratios(Metric::Time, arm, against, cells)
            .widened(self.experiment.plan.widen_ppm)
    }
}
