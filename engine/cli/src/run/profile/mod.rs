//! `--profile`: samples of the guest's stack, taken where it polls the epoch, which every tier does.

mod firefox;
mod flame;
mod request;
mod samples;

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use breakeven::{Engine, Module, Store, UpdateDeadline, WasmBacktrace};

pub use self::request::{Request, Sampling};
use self::samples::{MOST_FRAMES, Samples};
use crate::exit;

/// Writes samples in one format.
type Format = fn(&Samples, &mut dyn Write) -> io::Result<()>;

/// Samples the guests of any number of stores, one after another.
pub struct Profiler {
    samples: Arc<Mutex<Samples>>,
    outputs: Vec<(PathBuf, File, Format)>,
}

impl Profiler {
    /// Creates the files, so that no run is wasted on a bad path, and starts the clock.
    pub fn start(
        sampling: &Sampling,
        program: &str,
        engine: &Engine,
        main: Option<&Module>,
    ) -> Result<Self> {
        let Sampling { path, interval } = sampling.clone();
        let mut outputs: Vec<(_, Format)> = vec![(path.clone(), firefox::write)];
        // Nothing belongs beside a pipe or a device.
        if path.is_file() || !path.exists() {
            outputs.push((path.with_extension("flame.svg"), flame::write_graph));
            outputs.push((path.with_extension("folded"), flame::write_folded));
        }
        let create = |(path, format): (PathBuf, _)| {
            let file = File::create(&path).with_context(|| unwritable(&path))?;
            Ok((path, file, format))
        };
        let outputs = outputs.into_iter().map(create).collect::<Result<_>>()?;

        let samples = Arc::new(Mutex::new(Samples::new(program, main, interval)));
        let (engine, is_wanted) = (engine.clone(), Arc::downgrade(&samples));
        let tick = move || {
            while is_wanted.strong_count() > 0 {
                thread::sleep(interval);
                engine.increment_epoch();
            }
        };
        (thread::Builder::new().spawn(tick))
            .context("cannot start the thread that --profile needs")?;
        Ok(Self { samples, outputs })
    }

    /// Samples the guests of `store`. That takes its deadline, so this also ends them after `timeout`.
    pub fn watch<T>(&self, store: &mut Store<T>, timeout: Option<Duration>) {
        let (samples, start) = (Arc::clone(&self.samples), Instant::now());
        lock(&samples).resume();
        // Even the shortest run has one sample.
        store.set_epoch_deadline(0);
        store.epoch_deadline_callback(move |store| {
            lock(&samples).add(WasmBacktrace::capture_innermost(&store, MOST_FRAMES).frames());
            Ok(match timeout {
                Some(timeout) if start.elapsed() >= timeout => UpdateDeadline::Interrupt,
                _ => UpdateDeadline::Continue(1),
            })
        });
    }

    /// Writes the files, and says where they are.
    pub fn finish(self) -> Result<()> {
        let (samples, mut names) = (lock(&self.samples), Vec::new());
        for (path, file, format) in self.outputs {
            let mut file = BufWriter::new(file);
            let written = format(&samples, &mut file).and_then(|()| file.flush());
            written.with_context(|| unwritable(&path))?;
            names.push(path.display().to_string());
        }
        let message = format!(
            "wrote {}; the first is for https://profiler.firefox.com",
            names.join(", ")
        );
        exit::say(anstyle::AnsiColor::Cyan, "profile", &message);
        Ok(())
    }
}

fn lock(samples: &Mutex<Samples>) -> std::sync::MutexGuard<'_, Samples> {
    samples.lock().unwrap_or_else(PoisonError::into_inner)
}

fn unwritable(path: &std::path::Path) -> String {
    format!("cannot write the profile `{}`", path.display())
}
