//! What was asked and what was run: the part of `record.json` that the rule reads.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::board::{Board, Unchecked};
use crate::rule::stats::{LOOKS, ONE};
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
        /// Breakeven and other engines.
        Peers = "peers",
    }
}

words! {
    /// How results follow from samples.
    pub enum Rule {
        /// Challengers against an incumbent.
        Verdict1 = "verdict-1",
        /// A subject among its peers.
        Standings1 = "standings-1",
    }
}

words! {
    /// The cells that the verdict rests on.
    pub enum DecideOn {
        /// Every cell.
        All = "all",
        /// The last cell alone.
        Last = "last",
    }
}

/// An experiment's design, and what was found beside its timings.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Experiment {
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
    /// Runs to either side of a break-even.
    pub checks: Vec<Check>,
    /// The extra measurements of decode time for each workload.
    pub decode_pairs: usize,
    /// The spec suite under each arm.
    pub board: Board,
    /// The run that made the experiment invalid.
    pub fault: Option<Fault>,
}

/// The question, and the terms on which it is decided.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Terms {
    /// What the experiment asks.
    pub question: String,
    /// The gate that the arms set.
    pub gate: Option<String>,
    /// What a cell's `units` counts.
    pub unit: String,
    /// Whether the arms report their phases.
    pub phases: bool,
    /// The cells that the verdict rests on.
    pub decide_on: DecideOn,
    /// The most blocks in a stage.
    pub last_look: usize,
    /// The least gain worth having.
    pub margin_ppm: i64,
    /// The most time that one cell may lose.
    pub worst_loss_ppm: i64,
    /// The most that one cell's peak memory may grow.
    pub memory_loss_ppm: Option<i64>,
    /// The most that the 99th percentile of time may grow.
    pub p99_loss_ppm: Option<i64>,
    /// Added to each end of an interval between two builds.
    pub widen_ppm: i64,
}

impl Default for Terms {
    fn default() -> Self {
        Self {
            question: String::new(),
            gate: None,
            unit: "work".into(),
            phases: true,
            decide_on: DecideOn::All,
            last_look: LOOKS[2],
            margin_ppm: 30_000,
            worst_loss_ppm: 100_000,
            memory_loss_ppm: None,
            p99_loss_ppm: None,
            widen_ppm: 0,
        }
    }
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

/// A cell chosen to lie to one side of a challenger's break-even.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Check {
    /// The challenger.
    pub arm: usize,
    /// What it runs against the incumbent.
    pub cell: Cell,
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
            time: format!("{now:.3}"),
            kind,
            rule: if kind == Kind::Peers {
                Rule::Standings1
            } else {
                Rule::Verdict1
            },
            seed: now.subsec_nanosecond().unsigned_abs().into(),
            plan,
            arms: Vec::new(),
            cells: Vec::new(),
            checks: Vec::new(),
            decode_pairs: 0,
            board: Board::Unchecked(Unchecked::NotChecked),
            fault: None,
        }
    }

    /// The folder of `results/` that its record belongs in.
    pub fn topic(&self) -> &str {
        self.plan.gate.as_deref().unwrap_or(self.kind.word())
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

    /// The index of a cell's workload among [`Self::workloads`].
    pub fn workload_of(&self, cell: usize) -> usize {
        let name = &self.cells[cell].workload;
        self.workloads()
            .iter()
            .position(|workload| workload == name)
            .expect("listed")
    }

    /// Checks the format's constraints, which everything that reads an experiment relies on.
    pub fn validate(&self) -> Result<()> {
        let (plan, arms) = (&self.plan, self.arms.len());
        let standings = self.rule == Rule::Standings1;
        ensure!(
            standings == (self.kind == Kind::Peers),
            "rule {} is not for {} records",
            self.rule,
            self.kind
        );
        let least = if standings { 2 } else { 3 };
        ensure!(
            (least..=32).contains(&arms),
            "there are {arms} arms, and a record holds {least} to 32"
        );
        ensure!(
            distinct(self.arms.iter().map(|arm| &arm.name)).len() == arms,
            "two arms have the same name"
        );
        ensure!(
            (1..=256).contains(&self.cells.len()),
            "there are {} cells, and a record holds 1 to 256",
            self.cells.len()
        );
        ensure!(self.checks.len() <= 64, "there are more than 64 checks");
        ensure!(plan.margin_ppm < ONE, "the margin is 100% or more");
        ensure!(
            LOOKS.contains(&plan.last_look),
            "last_look is not 12, 24 or 48"
        );
        ensure!(
            self.decode_pairs == 0
                || (plan.phases && !standings && (48..=10_000).contains(&self.decode_pairs)),
            "decode_pairs cannot be {}",
            self.decode_pairs
        );

        let mut counts = vec![plan.margin_ppm, plan.worst_loss_ppm, plan.widen_ppm];
        counts.extend(
            [plan.memory_loss_ppm, plan.p99_loss_ppm]
                .into_iter()
                .flatten(),
        );
        for cell in self
            .cells
            .iter()
            .chain(self.checks.iter().map(|check| &check.cell))
        {
            counts.extend(
                [cell.work, cell.units, cell.code_bytes]
                    .into_iter()
                    .flatten(),
            );
        }
        if let Board::Checked { arms: tallies, .. } = &self.board {
            ensure!(
                tallies.len() == arms,
                "the board does not have one tally for each arm"
            );
            counts.extend(
                tallies
                    .iter()
                    .flat_map(|tally| tally.totals.named().map(|column| column.1)),
            );
        }
        ensure!(
            counts.iter().all(|&count| count >= 0),
            "a count is negative"
        );

        for cell in &self.cells {
            let only_peers = standings && cell.absent.iter().all(|arm| (1..arms).contains(arm));
            let one_ran = (1..arms).any(|arm| !cell.absent.contains(&arm));
            ensure!(
                cell.absent.is_empty() || (only_peers && one_ran),
                "an arm that must run {} is absent",
                cell.workload
            );
        }
        for check in &self.checks {
            let valid =
                !standings && self.challengers().contains(&check.arm) && check.cell.units.is_some();
            ensure!(valid, "a check has no challenger or no units");
        }
        Ok(())
    }
}
