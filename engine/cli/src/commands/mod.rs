//! The subcommands other than `run` and `serve`. Each returns the status to exit with.

pub mod cache;
pub mod compile;
pub mod gates;
pub mod inspect;
pub mod opcodes;
pub mod probe;
pub mod validate;
pub mod wast;

use anyhow::Result;
use clap::CommandFactory;

use crate::exit;

pub fn completions(shell: clap_complete::Shell) -> Result<i32> {
    let mut script = Vec::new();
    clap_complete::generate(
        shell,
        &mut crate::args::Cli::command(),
        "breakeven",
        &mut script,
    );
    exit::print(String::from_utf8(script)?)?;
    Ok(exit::SUCCESS)
}

/// Lines up rows in columns, two spaces apart.
fn columns<const N: usize>(indent: &str, rows: impl IntoIterator<Item = [String; N]>) -> String {
    // One long name would push every row across the screen.
    const WIDEST: usize = 60;
    let rows: Vec<_> = rows.into_iter().collect();
    let width = |column: usize| {
        rows.iter()
            .map(|row| row[column].chars().count())
            .max()
            .unwrap_or(0)
    };
    let widths: [usize; N] = std::array::from_fn(|column| width(column).min(WIDEST));
    let line = |row: &[String; N]| {
        let cells: String = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell:<width$}  "))
            .collect();
        format!("{indent}{}\n", cells.trim_end())
    };
    rows.iter().map(line).collect()
}
