//! `--timings` and `--counts`.

use std::collections::BTreeMap;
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
    /// The time of each instantiation and each call, if they are repeated.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latencies_ns: Option<Latencies>,
}

#[derive(Default, Serialize)]
pub struct Latencies {
    instantiate: Vec<u64>,
    call: Vec<u64>,
}

/// Splits a run into phases. Each ends at the reading that starts the next, so there are no gaps.
pub struct Stopwatch {
    last: Instant,
    /// The store's deferred time at the end of its instantiation, once that has ended.
    deferred_before: Option<Duration>,
    timings: Timings,
}

impl Stopwatch {
    pub fn start(options: &Options) -> Self {
        let repeats = options.repeat > 1 || options.calls > 1;
        let latencies_ns = (repeats && options.timings.is_some()).then(Latencies::default);
        Self {
            last: Instant::now(),
            deferred_before: None,
            timings: Timings {
                latencies_ns,
                ..Timings::default()
            },
        }
    }

    fn lap(&mut self) -> u128 {
        let before = std::mem::replace(&mut self.last, Instant::now());
        (self.last - before).as_nanos()
    }

    /// `earlier` is the part of it that came before the module was read.
    pub fn decoded(&mut self, earlier: Duration) {
        self.timings.decode_ns = self.lap() + earlier.as_nanos();
    }

    /// Counts work that is done for later runs as decoding.
    pub fn prepare<T>(&mut self, work: impl FnOnce() -> T) -> T {
        self.lap();
        let outcome = work();
        self.timings.decode_ns += self.lap();
        outcome
    }

    pub fn instantiated(&mut self, deferred: Duration) {
        let lap = self.lap();
        self.timings.instantiate_ns += lap;
        self.deferred_before = Some(deferred);
        if let Some(latencies) = &mut self.timings.latencies_ns {
            latencies.instantiate.push(lap as u64);
        }
    }

    /// Times one call of the entry point, if latencies are wanted.
    pub fn call<T>(&mut self, call: impl FnOnce() -> T) -> T {
        let Some(latencies) = &mut self.timings.latencies_ns else {
            return call();
        };
        let start = Instant::now();
        let outcome = call();
        latencies.call.push(start.elapsed().as_nanos() as u64);
        outcome
    }

    /// Marks the end of an instance's guest, which may not have got past instantiation.
    pub fn ended(&mut self, deferred: Duration) {
        let lap = self.lap();
        match self.deferred_before.take() {
            Some(before) => {
                self.timings.execute_ns += lap;
                self.timings.deferred_ns += deferred.saturating_sub(before).as_nanos();
            }
            None => self.timings.instantiate_ns += lap,
        }
    }

    pub fn timings(&self) -> &Timings {
        &self.timings
    }
}

/// The work done, summed over stores.
#[derive(Default, Serialize)]
pub struct Counts(BTreeMap<&'static str, u64>);

impl Counts {
    pub fn add<T>(&mut self, store: &Store<T>) {
        let counts = store.work_counts();
        for (name, count) in [
            ("block_entries", counts.block_entries),
            ("calls", counts.calls),
            ("instructions", counts.instructions),
        ] {
            *self.0.entry(name).or_default() += count;
        }
    }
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
