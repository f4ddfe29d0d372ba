//! Records: what they hold, and how they are read and written. `docs/lab/record-format.md` is the
//! contract.

mod board;
mod constraints;
mod experiment;
mod format;
pub mod json;
mod ranking;
mod read;
mod samples;
mod search;
mod store;
mod terms;

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use board::{Board, Columns, Tally, Unchecked};
pub use constraints::MOST_POINTS;
pub use experiment::*;
pub use ranking::{Ranking, Span, Target};
pub use read::Flaw;
pub use samples::{DecodePair, FIELD_LIMIT, SampleKey, Samples, Stage, Timing};
pub use search::{Point, Search};
pub use store::{Store, name_of, write_whole};
pub use terms::*;

use crate::rule::{Results, Test, Verdict};

/// The format that this lab writes, and the newest that it reads.
pub const FORMAT: i64 = 2;

/// A record.
#[derive(Debug)]
pub struct Record {
    /// Where it is.
    pub folder: PathBuf,
    /// The hash of its canonical form.
    pub id: String,
    /// What was run.
    pub experiment: Experiment,
    /// What was measured; nothing, if the record was only skimmed.
    pub samples: Samples,
    /// What follows.
    pub results: Results,
    /// Where it came from.
    pub context: Context,
    /// The names of its other files.
    pub files: Vec<String>,
}

impl Record {
    /// The start of the id, as in the folder's name.
    pub fn short_id(&self) -> &str {
        self.id.get(..12).unwrap_or(&self.id)
    }

    /// The record as a later one lists it.
    pub fn as_try(&self) -> Try {
        let experiment = &self.experiment;
        let cells = experiment.cells.iter().chain(&experiment.held_out);
        Try {
            record: name_of(&self.folder),
            rule: experiment.rule,
            verdict: self.results.verdict(),
            workloads: distinct(cells.map(|cell| cell.workload.clone())),
        }
    }

    /// Whether it ran all its blocks, and no challenger was shown to clear the margin or to miss it.
    pub fn has_no_measurable_gain(&self) -> bool {
        let last = self.results.decision().and_then(|each| each.looks().last());
        last.is_some_and(|(_, look)| {
            let mut open = look
                .judgements
                .iter()
                .filter(|each| each.verdict == Verdict::Inconclusive);
            look.verdict == Verdict::Inconclusive
                && open.all(|each| matches!(each.reason, Some(Test::Margin | Test::BestWorkload)))
        })
    }

    /// The value that the record leaves its gate with: the winner, or else the incumbent.
    pub fn choice(&self) -> &str {
        self.results
            .winner()
            .unwrap_or(&self.experiment.arms[INCUMBENT].name)
    }
}

/// Where a record came from. It holds no host name, user name or absolute path.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Context {
    /// The git commit.
    pub commit: Option<String>,
    /// A hash of the tracked files outside `results/` and `docs/`.
    pub sources: Option<String>,
    /// Why the record cannot be cited.
    pub scratch: Option<String>,
    /// The plan file as written.
    pub plan_text: Option<String>,
    /// Whether a user's program took the place of the plan's workloads, so that it is no try.
    pub own_program: bool,
    /// The folder names of the topic's earlier records.
    pub earlier: Vec<String>,
    /// How the plan was edited between the gate's tries.
    pub plan_edits: Vec<String>,
    /// The commit that each arm was built from, if they differ.
    pub commits: BTreeMap<String, String>,
    /// The steps of the bisection that it ends.
    pub bisect: Option<serde_json::Value>,
    /// The hash of each program measured.
    pub binaries: BTreeMap<String, String>,
    /// The engine's defaults, for the gates that no arm sets.
    pub defaults: Settings,
    /// The lab's version.
    pub lab: String,
    /// The Rust compiler's version.
    pub toolchain: Option<String>,
    /// The OS, the processor and the number of cores.
    pub machine: String,
    /// How many cores the arms were held to.
    pub cores: Option<usize>,
    /// How long the experiment took.
    pub elapsed_ns: i64,
    /// How much of that went to running the arms.
    pub arms_ns: i64,
    /// Callgrind's counts.
    #[serde(rename = "witness")]
    pub instructions: Option<InstructionCounts>,
    /// Where a sweep's incumbent came from.
    pub start: Option<Start>,
    /// What was skipped or missing, and why.
    pub notes: Vec<String>,
}

/// Instruction counts on one cell. They miss branch prediction and page faults, so never decide.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InstructionCounts {
    /// The index of the cell.
    pub cell: usize,
    /// Each arm's name and count, the incumbent first.
    pub instructions: Vec<(String, i64)>,
}

/// How a sweep's incumbent was computed from an earlier record.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Start {
    /// That record's folder, from the results folder.
    pub record: String,
    /// The challenger whose cost and saving were used.
    pub arm: String,
    /// The setting's units for each of the record's, in ppm.
    pub scale_ppm: i64,
}
