//! Seeded differential fuzzing. See docs/fuzzing.md.

mod execute;
#[allow(dead_code)]
#[path = "../../../engine/module/tests/it/oracle/mod.rs"]
mod oracle;
mod programs;
mod validate;
mod worker;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};

/// A run stops after this many findings, which mostly have one cause.
const MOST_FINDINGS: usize = 10;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Mode {
    /// The validator against wasmparser
    Validate,
    /// The tiers against each other and against wasmtime
    Execute,
    /// Both
    All,
}

/// Differential fuzzing of Breakeven's validator and tiers.
#[derive(Parser)]
#[command(name = "just fuzz")]
struct Options {
    /// What to test
    #[arg(value_enum, default_value = "all")]
    mode: Mode,
    /// How many modules to try [default: 100000 to validate, 2000 to execute]
    #[arg(long)]
    count: Option<u64>,
    /// The first seed; the others follow it
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Where to write each finding's module and report
    #[arg(long, default_value = "fuzz/findings")]
    findings: PathBuf,
}

/// The findings of a run.
struct Findings<'a> {
    folder: &'a Path,
    count: usize,
}

impl Findings<'_> {
    /// Saves a module and the report on it, whose first line is printed.
    fn add(&mut self, mode: &str, seed: u64, module: &[u8], report: &str) -> Result<()> {
        self.count += 1;
        let path = self.folder.join(format!("{mode}-{seed}.wasm"));
        std::fs::create_dir_all(self.folder)
            .and_then(|()| std::fs::write(&path, module))
            .and_then(|()| std::fs::write(path.with_extension("txt"), report))
            .with_context(|| format!("cannot write {}", path.display()))?;
        println!(
            "{}: {}",
            path.display(),
            report.lines().next().unwrap_or_default()
        );
        Ok(())
    }

    fn has_room(&self) -> bool {
        self.count < MOST_FINDINGS
    }
}

fn main() -> Result<ExitCode> {
    let options = Options::parse();
    let mut findings = Findings {
        folder: &options.findings,
        count: 0,
    };
    if options.mode != Mode::Execute {
        validate::run(
            options.seed,
            options.count.unwrap_or(100_000),
            &mut findings,
        )?;
    }
    if options.mode != Mode::Validate {
        execute::run(options.seed, options.count.unwrap_or(2000), &mut findings)?;
    }
    println!("findings: {}", findings.count);
    Ok(if findings.count == 0 {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}
