//! Lifting and lowering: scripts from a model of the canonical ABI, which both command lines must pass.

mod image;
mod script;
mod types;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::Findings;

/// How many scripts a process runs.
const BATCH: usize = 20;

/// An engine may allocate this many KiB, which is twice what Breakeven allows the values of a call.
const MEMORY_LIMIT: u32 = 1 << 20;

/// Gives an engine's complaint about some scripts, if it has one.
fn complaint(engine: &OsString, scripts: &[PathBuf]) -> Result<Option<String>> {
    let output = Command::new("sh")
        .args([
            "-c",
            &format!("ulimit -d {MEMORY_LIMIT}; exec \"$@\""),
            "sh",
        ])
        .arg(engine)
        .arg("wast")
        .args(scripts)
        .output()
        .context("cannot run a shell")?;
    let [stdout, stderr] =
        [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    let report = format!(
        "{} fails it, with {}\n{stdout}{stderr}",
        engine.display(),
        output.status
    );
    Ok((!output.status.success()).then_some(report))
}

pub fn run(first: u64, count: u64, findings: &mut Findings<'_>) -> Result<()> {
    let engines = [
        ("BREAKEVEN", "target/release/breakeven"),
        ("WASMTIME", "wasmtime"),
    ]
    .map(|(variable, usual)| std::env::var_os(variable).unwrap_or(usual.into()));
    let folder = tempfile::tempdir()?;
    let paths: Vec<_> = (0..BATCH)
        .map(|index| folder.path().join(format!("{index}.wast")))
        .collect();
    let end = first.saturating_add(count);
    for start in (first..end).step_by(BATCH) {
        let batch: Vec<_> = (start..end).take(BATCH).map(script::generate).collect();
        for (path, script) in paths.iter().zip(&batch) {
            std::fs::write(path, script)?;
        }
        for engine in &engines {
            let Some(together) = complaint(engine, &paths[..batch.len()])? else {
                continue;
            };
            let before = findings.count;
            for ((seed, script), path) in (start..).zip(&batch).zip(paths.chunks(1)) {
                if let Some(report) = complaint(engine, path)? {
                    findings.add_as("wast", "components", seed, script.as_bytes(), &report)?;
                }
                if !findings.has_room() {
                    return Ok(());
                }
            }
            if findings.count == before {
                findings.add_as(
                    "wast",
                    "components",
                    start,
                    batch.concat().as_bytes(),
                    &together,
                )?;
            }
        }
    }
    println!("components: {count} types");
    Ok(())
}
