//! The workspace's own seeded tests, on more seeds than `cargo test` gives them.

use std::ops::Range;
use std::process::Command;

use anyhow::{Context, Result};

use crate::Findings;

/// Runs the tests that match `filters`, of the package that `options` choose. A failure prints its own
/// report, with the seed.
pub fn run(
    options: &[&str],
    filters: &[&str],
    seeds: Range<u64>,
    findings: &mut Findings<'_>,
) -> Result<()> {
    let status = Command::new("cargo")
        .args(["test", "--quiet", "--test", "it"])
        .args(options)
        .args(["--", "--nocapture"])
        .args(filters)
        .env("BREAKEVEN_SEEDS", format!("{seeds:?}"))
        .status()
        .context("cannot start cargo")?;
    findings.count += usize::from(!status.success());
    Ok(())
}
