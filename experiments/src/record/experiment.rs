//! What was asked and what was run: the part of `record.json` that the rule reads.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::board::{Board, Unchecked};
use super::{DecideOn, FORMAT, Point, Ranking, SampleKey, Search, Stage, Terms};
use crate::rule::Verdict;
use crate::words::words;

/// The index of the incumbent among the arms.
pub const INCUMBENT: usize = 0;
/// The index of its twin, which runs the same command to show the noise.
pub const TWIN: usize = 1;
/// The index of the first challenger.
pub const FIRST_CHALLENGER: usize = 2;

/// Gate names and their values.
pub type Settings = BTreeMap<String, String>;

words! {
    /// What the arms of an experiment are.
    pub enum Kind {
        /// The values of a strategy gate.
        Gate = "gate",
        /// Values of a numeric setting.
        Sweep = "sweep",
        /// Commands, or builds of two revisions.
        Compare = "compare",
        /// The project's program and its peers.
        Peers = "peers",
    }
}

words! {
    /// How results follow from samples.
    pub enum Rule {
        /// Challengers against an incumbent, in format 1.
        Verdict1 = "verdict-1",
        /// Challengers against an incumbent.
        Verdict2 = "verdict-2",
        /// A subject among its peers, by total time alone.
        Standings1 = "standings-1",
        /// A subject among its peers, and against its targets.
        Standings2 = "standings-2",
    }
}

/// An experiment's design, and what was found beside its timings.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Experiment {
    /// The format of its record.
    pub format: i64,
    /// When measuring began.
    pub time: String,
    /// What the arms are.
    pub kind: Kind,
    /// How results follow from samples.
    pub rule: Rule,
    /// Decides the order of the runs.
    pub seed: u64,
    /// The question and the terms on which it is decided.
    pub plan: Terms,
    /// What is compared.
    pub arms: Vec<Arm>,
    /// What each arm runs.
    pub cells: Vec<Cell>,
    /// The gate's earlier records, oldest first.
    pub tries: Vec<Try>,
    /// What the winner must also win on, because an earlier try was not an accept.
    pub held_out: Vec<Cell>,
    /// The sizes at which a challenger was measured to find its break-even.
    pub searches: Vec<Search>,
    /// Runs to either side of a model's break-even, which only format 1 has.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<Check>,
    /// Who competes, and the targets, which only `standings-2` has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ranking: Option<Ranking>,
    /// The extra measurements of decode time for each workload.
    pub decode_pairs: usize,
    /// The correctness check under each arm.
    pub board: Board,
    /// The run that made the experiment invalid.
    pub fault: Option<Fault>,
}

/// One of the things compared.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Arm {
    /// Its name in results.
    pub name: String,
    /// Its command, for a reader.
    pub command: String,
    /// The gates that it sets.
    pub gates: Settings,
}

/// One workload at one size.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Cell {
    /// The workload's name.
    pub workload: String,
    /// The size's name.
    pub size: String,
    /// The part of the corpus that it is reported under.
    pub group: String,
    /// The work size passed to it.
    pub work: Option<i64>,
    /// The work that it did, in the plan's unit.
    pub units: Option<i64>,
    /// The size of its module's code section.
    pub code_bytes: Option<i64>,
    /// The hash of its module.
    pub module: Option<String>,
    /// The hash of its standard output.
    pub output: Option<String>,
    /// The arms that did not run it.
    pub absent: Vec<usize>,
}

impl Cell {
    /// Its workload and its size, for a reader.
    pub fn label(&self) -> String {
        format!("{} ({})", self.workload, self.size)
    }
}

/// A cell chosen to lie to one side of a challenger's break-even.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Check {
    /// The challenger.
    pub arm: usize,
    /// What it runs against the incumbent.
    pub cell: Cell,
}

/// An earlier record of the same gate.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Try {
    /// Its folder's name.
    pub record: String,
    /// The rule that judged it.
    pub rule: Rule,
    /// Its verdict.
    pub verdict: Verdict,
    /// The workloads that it ran.
    pub workloads: Vec<String>,
}

/// A run that crashed, hung or printed a wrong answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fault {
    /// The arm's name.
    pub arm: String,
    /// The workload's name.
    pub workload: String,
    /// The size's name.
    pub size: String,
    /// What went wrong, as a predicate: "exited with status 1".
    pub problem: String,
}

/// The distinct items, in order of first appearance.
pub fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut seen = Vec::new();
    for item in items {
        if !seen.contains(&item) {
            seen.push(item);
        }
    }
    seen
}

impl Experiment {
    /// An experiment that starts now, with no arms or cells yet.
    pub fn new(kind: Kind, plan: Terms) -> Self {
        let now = jiff::Timestamp::now();
        Self {
            format: FORMAT,
            time: format!("{now:.3}"),
            kind,
            rule: if kind == Kind::Peers {
                Rule::Standings2
            } else {
                Rule::Verdict2
            },
            seed: now.subsec_nanosecond().unsigned_abs().into(),
            plan,
            arms: Vec::new(),
            cells: Vec::new(),
            tries: Vec::new(),
            held_out: Vec::new(),
            searches: Vec::new(),
            checks: Vec::new(),
            ranking: (kind == Kind::Peers).then(Ranking::default),
            decode_pairs: 0,
            board: Board::Unchecked(Unchecked::NotChecked),
            fault: None,
        }
    }

    /// The folder of `results/` that its record belongs in.
    pub fn topic(&self) -> &str {
        self.plan.gate.as_deref().unwrap_or(self.kind.word())
    }

    /// The index of the arm of this name.
    pub fn arm(&self, name: &str) -> Option<usize> {
        self.arms.iter().position(|arm| arm.name == name)
    }

    /// Whether it is a comparison of wall times, which `compare` sets out as hyperfine would.
    pub fn is_of_wall_times(&self) -> bool {
        self.kind == Kind::Compare && self.plan.metric == super::Basis::Time && !self.plan.phases
    }

    /// The indexes of the challengers.
    pub fn challengers(&self) -> Range<usize> {
        FIRST_CHALLENGER..self.arms.len()
    }

    /// The indexes of the cells that the verdict rests on.
    pub fn deciding_cells(&self) -> Vec<usize> {
        let first = if self.plan.decide_on == DecideOn::Last {
            self.cells.len() - 1
        } else {
            0
        };
        (first..self.cells.len()).collect()
    }

    /// The names of the workloads.
    pub fn workloads(&self) -> Vec<&str> {
        distinct(self.cells.iter().map(|cell| cell.workload.as_str()))
    }

    /// Whether an accept must be confirmed on held-out workloads: some try was not an accept, and
    /// none since has been confirmed that way.
    pub fn owes_confirmation(&self) -> bool {
        let confirmed = |each: &Try| each.verdict == Verdict::Accept && each.rule != Rule::Verdict1;
        (self.tries.iter().rev())
            .take_while(|each| !confirmed(each))
            .any(|each| each.verdict != Verdict::Accept)
    }

    /// Whether an earlier try ran this workload.
    pub fn has_tried(&self, workload: &str) -> bool {
        let mut tried = self.tries.iter().flat_map(|each| &each.workloads);
        tried.any(|name| name == workload)
    }

    /// What the sample in a slot ran.
    pub fn cell_of(&self, slot: &SampleKey) -> Cell {
        match slot.stage {
            Stage::Main | Stage::Confirm => self.cells[slot.cell].clone(),
            Stage::Holdout => self.held_out[slot.cell].clone(),
            Stage::Check => self.checks[slot.cell].cell.clone(),
            Stage::Search => {
                let (search, point) = self.point(slot.cell);
                Cell {
                    workload: search.workload.clone(),
                    size: point.run_kind().into(),
                    work: point.work,
                    units: Some(point.units),
                    code_bytes: search.code_bytes,
                    ..Cell::default()
                }
            }
        }
    }

    /// What the units of the sample in a slot count.
    pub fn unit_of(&self, slot: &SampleKey) -> &str {
        match slot.stage {
            Stage::Search => &self.point(slot.cell).0.unit,
            _ => &self.plan.unit,
        }
    }

    /// The point of this index among those of all searches.
    fn point(&self, index: usize) -> (&Search, &Point) {
        let mut points = (self.searches.iter())
            .flat_map(|search| search.points.iter().map(move |point| (search, point)));
        points.nth(index).expect("the rule called for the point")
    }

    /// The index of a cell's workload among [`Self::workloads`].
    pub fn workload_of(&self, cell: usize) -> usize {
        let name = &self.cells[cell].workload;
        self.workloads()
            .iter()
            .position(|workload| workload == name)
            .expect("listed")
    }
}
