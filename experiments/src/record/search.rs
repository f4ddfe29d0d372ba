//! The sizes at which a break-even was looked for: a record's `searches`.

use serde::{Deserialize, Serialize};

/// One challenger against the incumbent, on one workload at many sizes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Search {
    /// The challenger.
    pub arm: usize,
    /// The workload's name.
    pub workload: String,
    /// The size of its module's code section.
    pub code_bytes: Option<i64>,
    /// What its points' `units` count.
    pub unit: String,
    /// The sizes, in the order in which they were measured.
    pub points: Vec<Point>,
}

/// One size of a search.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Point {
    /// The work that a run did.
    pub units: i64,
    /// The work size passed to it.
    pub work: Option<i64>,
    /// The fuel after which it was stopped.
    pub fuel: Option<i64>,
    /// The cell of the main stage whose samples it uses, in place of its own.
    pub cell: Option<usize>,
    /// Whether it only shows what metering does: a whole run again, with fuel to spare.
    pub control: bool,
    /// The most blocks that it may have.
    pub last_look: usize,
}

impl Point {
    /// How its size was set, in a word.
    pub fn run_kind(&self) -> &'static str {
        match (self.control, self.fuel) {
            (true, _) => "metered",
            (false, Some(_)) => "stopped",
            (false, None) => "whole",
        }
    }
}
