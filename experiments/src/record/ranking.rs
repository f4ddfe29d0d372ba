//! Who competes in a comparison with peers, and the targets that it is held to.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::Experiment;
use crate::rule::Class;
use crate::words::words;

/// The most targets in a record.
const MOST_TARGETS: usize = 64;

words! {
    /// Which of a run's times is compared.
    #[derive(Default)]
    pub enum Span {
        /// All of its phases.
        #[default]
        Total = "total",
        /// Its last phase alone.
        Execution = "execution",
        /// The whole process, timed from outside.
        Process = "process",
    }
}

/// A record's `ranking`, which only rule `standings-2` has.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Ranking {
    /// The peers among which the best is found. The others are there for reference.
    pub rivals: Vec<usize>,
    /// The peers that report no phases.
    pub whole_process: Vec<usize>,
    /// The figures that sum the record up.
    pub targets: Vec<Target>,
}

/// One arm's speed over the best of some others, and the speed that it should reach.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Target {
    /// What a reader calls it.
    pub name: String,
    /// The arm whose speed it is.
    pub arm: usize,
    /// The arms that it is set against.
    pub against: Vec<usize>,
    /// The workloads that count.
    pub workloads: Vec<String>,
    /// The length of the runs that count, unless all do.
    pub class: Option<Class>,
    /// The time that is compared.
    pub measure: Span,
    /// Whether it is of the worst cell, and not the mean of all.
    pub worst: bool,
    /// The speed to reach; none, if the figure is only reported.
    pub speed_ppm: Option<i64>,
}

impl Ranking {
    /// Checks the format's constraints.
    pub(super) fn validate(&self, experiment: &Experiment) -> Result<()> {
        let arms = experiment.arms.len();
        ensure!(
            (self.rivals.iter().chain(&self.whole_process)).all(|arm| (1..arms).contains(arm)),
            "the ranking names an arm that is not a peer"
        );
        ensure!(
            self.targets.len() <= MOST_TARGETS,
            "there are more than {MOST_TARGETS} targets"
        );
        for target in &self.targets {
            let named = || target.against.iter().chain([&target.arm]);
            ensure!(
                named().all(|&arm| arm < arms) && target.speed_ppm.is_none_or(|speed| speed >= 0),
                "an arm or the speed of the target `{:.80}` is out of range",
                target.name
            );
            let is_measured = match target.measure {
                Span::Total => named().all(|arm| !self.whole_process.contains(arm)),
                Span::Execution => named().all(|&arm| experiment.has_phases(arm)),
                Span::Process => true,
            };
            ensure!(
                is_measured,
                "the target `{:.80}` has an arm that reports no phases, so its measure must be `process`",
                target.name
            );
        }
        Ok(())
    }
}

impl Experiment {
    /// Whether an arm reports its phases.
    pub fn has_phases(&self, arm: usize) -> bool {
        let is_outside = |ranking: &Ranking| ranking.whole_process.contains(&arm);
        self.plan.phases && !self.ranking.as_ref().is_some_and(is_outside)
    }

    /// Whether an arm is a peer that competes to be the best.
    pub fn is_rival(&self, arm: usize) -> bool {
        (self.ranking.as_ref()).map_or(arm > 0, |ranking| ranking.rivals.contains(&arm))
    }

    /// The targets that it is held to.
    pub fn targets(&self) -> &[Target] {
        (self.ranking.as_ref()).map_or(&[], |ranking| &ranking.targets)
    }
}
