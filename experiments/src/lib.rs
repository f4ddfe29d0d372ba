//! The lab measures what a strategy costs against what it saves, finds the break-even, and keeps
//! a record that a stranger can check. It links no engine code: every arm is a command.
//!
//! [`rule`] turns samples into conclusions, [`record`] reads and writes both, and [`plot`] draws
//! them. The rest is the command line: `project` finds what to measure, `measure` runs it, `report`
//! puts it in words, and `commands` has a module for each subcommand.

mod cli;
mod commands;
mod measure;
pub mod plot;
mod project;
pub mod record;
mod report;
pub mod rule;
mod words;

pub use cli::main;
pub use measure::ladder;
