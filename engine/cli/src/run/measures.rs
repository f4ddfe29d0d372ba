//! `--timings` and `--counts`.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use breakeven::Store;
use serde::Serialize;

use super::Options;
use crate::exit;

#[derive(Default, Serialize)]
pub struct Timings {
    pub decode_ns: u128,
    pub instantiate_ns: u128,
    pub execute_ns: u128,
    pub deferred_ns: u128,
}

/// Splits a run into phases. Each ends at the reading that starts the next, so there are no gaps.
pub struct Stopwatch {
    start: Instant,
    decoded: Duration,
    /// When instantiation ended, and the deferred time up to then.
    instantiated: Option<(Duration, Duration)>,
}

impl Stopwatch {
    pub fn start() -> Self {
        Self {
            start: Instant::now(),
            decoded: Duration::ZERO,
            instantiated: None,
        }
    }

    pub fn decoded(&mut self) {
        self.decoded = self.start.elapsed();
    }

    pub fn instantiated(&mut self, deferred: Duration) {
        self.instantiated = Some((self.start.elapsed(), deferred));
    }

    pub fn stop(self, deferred: Duration) -> Timings {
        let end = self.start.elapsed();
        let (instantiated, deferred_before) = self.instantiated.unwrap_or((end, deferred));
        Timings {
            decode_ns: self.decoded.as_nanos(),
            instantiate_ns: (instantiated - self.decoded).as_nanos(),
            execute_ns: (end - instantiated).as_nanos(),
            deferred_ns: deferred.saturating_sub(deferred_before).as_nanos(),
        }
    }
}

pub fn counts<T>(store: &Store<T>) -> impl Serialize {
    let counts = store.work_counts();
    serde_json::json!({
        "block_entries": counts.block_entries,
        "calls": counts.calls,
        "instructions": counts.instructions,
    })
}

/// Catches, before a long run, what would spoil or lose its measurements.
pub fn check(options: &Options) -> Result<()> {
    for path in [&options.timings, &options.counts, &options.trace_host]
        .into_iter()
        .flatten()
    {
        check_destination(path)?;
    }
    if options.timings.is_some() && options.counts.is_some() {
        exit::note("--counts slows the guest down; take --timings from a run without it");
    }
    Ok(())
}

/// Refuses a file that cannot be written, and a module, which an option takes for its FILE if that
/// is left out.
pub fn check_destination(path: &Path) -> Result<()> {
    let folder = path
        .parent()
        .filter(|folder| *folder != "")
        .unwrap_or(Path::new("."));
    let name = path.display();
    ensure!(
        folder.is_dir(),
        "cannot write `{name}`: there is no folder `{}`",
        folder.display()
    );
    ensure!(!path.is_dir(), "cannot write `{name}`: it is a folder");
    ensure!(path != "-", "cannot write `-`: give a file, or /dev/stdout");
    ensure!(
        !(path.is_file() && is_module(path)),
        "will not write to `{name}`, which is a module; give the option a file of its own"
    );
    Ok(())
}

fn is_module(path: &Path) -> bool {
    let mut magic = [0; 4];
    let read = File::open(path).and_then(|mut file| file.read_exact(&mut magic));
    (read.is_ok() && magic == *b"\0asm")
        || path
            .extension()
            .is_some_and(|end| end == "wat" || end == "wasm")
}

pub fn write(path: &Path, measures: &impl Serialize) -> Result<()> {
    let json = serde_json::to_string(measures)? + "\n";
    std::fs::write(path, json).with_context(|| format!("cannot write `{}`", path.display()))
}
