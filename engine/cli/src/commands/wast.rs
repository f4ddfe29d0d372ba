//! `breakeven wast`.

use std::path::PathBuf;

use anyhow::Result;

use crate::args::GateOptions;
use crate::exit;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    gates: GateOptions,
    /// Print the totals and each file's counts as JSON
    #[arg(long)]
    json: bool,
    /// Scripts, or folders that stand for the scripts directly in them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

pub fn run(options: &Options) -> Result<i32> {
    let report = breakeven_board::run(&options.paths, &options.gates.config()?)?;
    if options.json {
        exit::print_json(&report)
    } else {
        exit::print(&report)
    }?;
    Ok(if report.is_green() {
        exit::SUCCESS
    } else {
        exit::FAILURE
    })
}
