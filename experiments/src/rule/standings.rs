//! Rules `standings-1` and `standings-2`: one engine among its peers, by the length of the run.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use super::blocks::{Blocks, Metric};
use super::judge::Verdict;
use super::stats::Interval;
use super::targets::{Attainment, attainment};
use crate::record::{Experiment, Target, distinct};
use crate::words::words;

const SUBJECT: usize = 0;

words! {
    /// The length of a run, by the best peer's time.
    pub enum Class {
        /// Under 10 ms.
        Short = "short",
        /// From 10 to 100 ms.
        Medium = "medium",
        /// Between medium and long.
        Between = "between",
        /// Over 300 ms.
        Long = "long",
    }
}

impl Class {
    fn of(total_ns: i64) -> Self {
        match total_ns {
            ..10_000_000 => Self::Short,
            10_000_000..=100_000_000 => Self::Medium,
            100_000_001..=300_000_000 => Self::Between,
            _ => Self::Long,
        }
    }
}

/// Everything that a comparison with peers concludes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Standings {
    /// `measured` or `invalid`.
    pub verdict: Verdict,
    /// How many blocks ran.
    pub blocks: usize,
    /// Each cell by itself.
    pub cells: Vec<Placing>,
    /// The subject against each peer, by group and class.
    pub standings: Vec<Standing>,
    /// For each group, the cell in which the subject does worst.
    pub worst: Vec<usize>,
    /// Under `standings-2`, what was measured for each target, if anything was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub targets: Option<Vec<Option<Attainment>>>,
}

/// Every engine in one cell.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Placing {
    /// Each arm's median total, if it ran.
    pub total_ns: Vec<Option<i64>>,
    /// Under `standings-2`, each arm's median time as a whole process, if it ran.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wall_ns: Option<Vec<Option<i64>>>,
    /// Each arm's median peak memory, if it ran.
    pub peak_kib: Vec<Option<i64>>,
    /// The fastest rival; or the fastest peer, if no rival ran.
    pub best: String,
    /// The class of that peer's time.
    pub class: Class,
    /// The subject's time over that peer's.
    pub time: Interval,
}

/// The subject against one peer, over the cells of one group and class.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Standing {
    /// The part of the corpus.
    pub group: String,
    /// The length of the runs.
    pub class: Class,
    /// The peer's name.
    pub peer: String,
    /// How many of the cells it ran.
    pub cells: usize,
    /// The peer's time over the subject's.
    pub speed: Interval,
    /// Under `standings-2`, the same for the last phase alone, if both report it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub execution: Option<Interval>,
    /// Under `standings-2`, the same for whole processes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub process: Option<Interval>,
    /// The subject's peak memory over the peer's.
    pub memory: Interval,
}

impl Standings {
    /// The result of an experiment in which a run went wrong.
    pub fn invalid() -> Self {
        Self {
            verdict: Verdict::Invalid,
            blocks: 0,
            cells: Vec::new(),
            standings: Vec::new(),
            worst: Vec::new(),
            targets: None,
        }
    }

    /// The targets for which something was measured, each with what that was.
    pub fn attained<'a>(
        &'a self,
        experiment: &'a Experiment,
    ) -> impl Iterator<Item = (&'a Target, &'a Attainment)> {
        let pairs = experiment
            .targets()
            .iter()
            .zip(self.targets.iter().flatten());
        pairs.filter_map(|(target, attained)| Some((target, attained.as_ref()?)))
    }

    pub(super) fn new(blocks: &Blocks) -> Self {
        let experiment = blocks.experiment;
        let is_detailed = experiment.ranking.is_some();
        let placings: Vec<Placing> = (0..experiment.cells.len())
            .map(|cell| placing(blocks, cell))
            .collect();
        let (mut standings, mut worst) = (Vec::new(), Vec::new());
        for group in distinct(experiment.cells.iter().map(|cell| &cell.group)) {
            let members =
                || (0..placings.len()).filter(|&cell| &experiment.cells[cell].group == group);
            worst.extend(members().min_by_key(|&cell| Reverse(placings[cell].time.estimate)));
            for &class in Class::ALL {
                for (peer, arm) in experiment.arms.iter().enumerate().skip(1) {
                    let ran = |&cell: &usize| {
                        placings[cell].class == class && placings[cell].total_ns[peer].is_some()
                    };
                    let cells: Vec<usize> = members().filter(ran).collect();
                    if !cells.is_empty() {
                        let speed = |metric| blocks.ratios(metric, peer, SUBJECT, &cells);
                        standings.push(Standing {
                            group: group.clone(),
                            class,
                            peer: arm.name.clone(),
                            cells: cells.len(),
                            speed: speed(total_of(experiment, peer)),
                            execution: (is_detailed && experiment.has_phases(peer))
                                .then(|| speed(Metric::Execution)),
                            process: is_detailed.then(|| speed(Metric::Wall)),
                            memory: blocks.ratios(Metric::Memory, SUBJECT, peer, &cells),
                        });
                    }
                }
            }
        }
        let attained = |target| attainment(blocks, &placings, target);
        Self {
            targets: is_detailed.then(|| experiment.targets().iter().map(attained).collect()),
            verdict: Verdict::Measured,
            blocks: blocks.count(),
            cells: placings,
            standings,
            worst,
        }
    }
}

/// What stands for an arm's total, and for the subject's beside it.
fn total_of(experiment: &Experiment, arm: usize) -> Metric {
    match experiment.has_phases(arm) {
        true => Metric::Time,
        false => Metric::Wall,
    }
}

fn placing(blocks: &Blocks, cell: usize) -> Placing {
    let experiment = blocks.experiment;
    let (arms, absent) = (&experiment.arms, &experiment.cells[cell].absent);
    let medians = |metric: &dyn Fn(usize) -> Metric| -> Vec<Option<i64>> {
        (0..arms.len())
            .map(|arm| (!absent.contains(&arm)).then(|| blocks.median(metric(arm), arm, cell)))
            .collect()
    };
    let total_ns = medians(&|arm| total_of(experiment, arm));
    let (_, best_ns, best) = (1..arms.len())
        .filter_map(|peer| Some((!experiment.is_rival(peer), total_ns[peer]?, peer)))
        .min()
        .expect("every cell has a peer");
    Placing {
        total_ns,
        wall_ns: (experiment.ranking.as_ref()).map(|_| medians(&|_| Metric::Wall)),
        peak_kib: medians(&|_| Metric::Memory),
        best: arms[best].name.clone(),
        class: Class::of(best_ns),
        time: blocks.ratios(total_of(experiment, best), SUBJECT, best, &[cell]),
    }
}
