//! How long an experiment has left, at the least and at the most.

use std::time::Instant;

use super::progress::{between, roughly};
use crate::record::{Experiment, SampleKey, Stage};
use crate::rule::CONFIRM_ABOVE;
use crate::rule::stats::LOOKS;

/// A block longer than this gives the machine time to drift within it.
const LONGEST_BLOCK_NS: i64 = 3_500_000_000;

/// The stages that may run, and what follows them.
pub struct Schedule {
    /// Each stage, and the time of one of its blocks.
    stages: Vec<(Stage, i64)>,
    first_look: usize,
    last_look: usize,
    /// The most that the searches and the instruction counts take.
    later_ns: i64,
    /// The stage at hand, and when it began.
    begun: Option<(Stage, Instant)>,
}

impl Schedule {
    pub fn new(experiment: &Experiment, block_ns: i64, later_ns: i64) -> Self {
        let runs = experiment.arms.len() * experiment.cells.len();
        // A confirming stage has the incumbent, its twin and the winner.
        let confirming = |cells: usize| block_ns / runs as i64 * 3 * cells as i64;
        let mut stages = vec![(Stage::Main, block_ns)];
        if experiment.challengers().len() > CONFIRM_ABOVE {
            stages.push((Stage::Confirm, confirming(experiment.cells.len())));
        }
        stages.push((Stage::Holdout, confirming(experiment.held_out.len())));
        Self {
            stages,
            first_look: experiment.plan.first_look,
            last_look: experiment.plan.last_look,
            later_ns,
            begun: None,
        }
    }

    /// Says how long it should all take, with `before_ns` that comes first.
    pub fn announce(&self, before_ns: i64) {
        let block_ns = self.stages[0].1;
        eprintln!(
            "A block takes {}. Estimated time: {}.",
            roughly(block_ns),
            between(self.whole().map(|ns| ns + before_ns))
        );
        if block_ns > LONGEST_BLOCK_NS {
            eprintln!(
                "warning: the machine may drift within so long a block; fewer cases or less work (a size such as \"short/4\") would shorten it."
            );
        }
    }

    /// The time from the first block on.
    pub fn whole(&self) -> [i64; 2] {
        self.left(0, 0, self.first_look)
    }

    fn left(&self, stage: usize, block: usize, look: usize) -> [i64; 2] {
        let block_ns = self.stages[stage].1;
        let rest_ns: i64 = self.stages[stage..].iter().map(|each| each.1).sum();
        [
            (look - block) as i64 * block_ns,
            self.last_look as i64 * rest_ns - block as i64 * block_ns + self.later_ns,
        ]
    }

    /// The step that a run belongs to, and the time left, going by the blocks so far.
    pub fn at(&mut self, slot: SampleKey) -> (String, [i64; 2]) {
        let SampleKey { stage, block, .. } = slot;
        let index = self.stages.iter().position(|each| each.0 == stage);
        let index = index.expect("the rule has no other stage");
        let begun = self.begun.filter(|begun| begun.0 == stage);
        let (_, start) = *self.begun.insert(begun.unwrap_or((stage, Instant::now())));
        if block > 0 {
            self.stages[index].1 = start.elapsed().as_nanos() as i64 * 2 / (2 * block as i64 + 1);
        }
        let look = LOOKS
            .into_iter()
            .find(|&look| block < look && look >= self.first_look);
        let look = look.expect("the rule stops at the last look");
        let step = match stage {
            Stage::Main => "Measuring",
            Stage::Holdout => "Confirming on held-out workloads",
            _ => "Confirming the winner",
        };
        (
            format!("{step}, up to block {look}"),
            self.left(index, block, look),
        )
    }
}
