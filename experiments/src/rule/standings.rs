//! Rule `standings-1`: one engine among its peers, by the length of the run.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use super::blocks::{Blocks, Metric};
use super::judge::Verdict;
use super::stats::Interval;
use crate::record::distinct;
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
}

/// Every engine in one cell.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Placing {
    /// Each arm's median total, if it ran.
    pub total_ns: Vec<Option<i64>>,
    /// Each arm's median peak memory, if it ran.
    pub peak_kib: Vec<Option<i64>>,
    /// The fastest peer.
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
        }
    }

    pub(super) fn new(blocks: &Blocks) -> Self {
        let experiment = blocks.experiment;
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
                        standings.push(Standing {
                            group: group.clone(),
                            class,
                            peer: arm.name.clone(),
                            cells: cells.len(),
                            speed: blocks.ratios(Metric::Time, peer, SUBJECT, &cells),
                            memory: blocks.ratios(Metric::Memory, SUBJECT, peer, &cells),
                        });
                    }
                }
            }
        }
        Self {
            verdict: Verdict::Measured,
            blocks: blocks.count(),
            cells: placings,
            standings,
            worst,
        }
    }
}

fn placing(blocks: &Blocks, cell: usize) -> Placing {
    let (arms, absent) = (
        &blocks.experiment.arms,
        &blocks.experiment.cells[cell].absent,
    );
    let medians = |metric| -> Vec<Option<i64>> {
        (0..arms.len())
            .map(|arm| (!absent.contains(&arm)).then(|| blocks.median(metric, arm, cell)))
            .collect()
    };
    let total_ns = medians(Metric::Time);
    let (best_ns, best) = (1..arms.len())
        .filter_map(|peer| Some((total_ns[peer]?, peer)))
        .min()
        .expect("every cell has a peer");
    Placing {
        total_ns,
        peak_kib: medians(Metric::Memory),
        best: arms[best].name.clone(),
        class: Class::of(best_ns),
        time: blocks.ratios(Metric::Time, SUBJECT, best, &[cell]),
    }
}
