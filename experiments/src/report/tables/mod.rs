//! A record's tables, whose rows are the figures that a verifier checks.

mod standings;
mod verdict;
mod verdict_1;

pub use verdict::tries_table;

use super::table::Table;
use crate::record::{Experiment, Rule};
use crate::rule::Results;

/// The titles of the tables that others pick out.
pub const ARMS: &str = "Each arm";
pub const JUDGEMENTS: &str = "Judgements";
pub const TERMS: &str = "Terms";
pub const TRIES: &str = "Earlier tries";
pub const POINTS: &str = "Measured points";
pub const CELLS: &str = "Each case";
pub const PROCESSES: &str = "Each case, as a whole process";
pub const STANDINGS: &str = "Against each peer";

/// The tables in the format's order, without any that is empty.
pub fn tables(experiment: &Experiment, results: &Results) -> Vec<Table> {
    let mut tables = match results {
        Results::Standings(standings) => standings::tables(experiment, standings),
        Results::Decision(decision) => match (&decision.main, experiment.rule) {
            (None, _) => Vec::new(),
            (Some(main), Rule::Verdict1) => verdict_1::tables(experiment, decision, main),
            (Some(main), _) => verdict::tables(experiment, decision, main),
        },
    };
    tables.retain(|table| !table.rows.is_empty());
    tables
}

/// The one table that sums a record up.
pub fn headline_table(experiment: &Experiment, results: &Results) -> Option<Table> {
    (tables(experiment, results).into_iter()).find(|table| table.title != ARMS)
}
