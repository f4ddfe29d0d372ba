//! `breakeven validate`.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use breakeven::Engine;

use crate::args::GateOptions;
use crate::exit;
use crate::run::measures::{self, Timings};
use crate::source::Source;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    gates: GateOptions,
    /// Write the time taken, as JSON
    #[arg(long, value_name = "FILE")]
    timings: Option<PathBuf>,
    /// A .wasm or .wat file, or - for standard input
    module: PathBuf,
}

pub fn run(options: &Options) -> Result<i32> {
    let config = options.gates.config()?;
    if let Some(path) = &options.timings {
        measures::check_destination(path)?;
    }
    let start = Instant::now();
    let engine = Engine::new(&config)?;
    let spent = start.elapsed();
    let source = Source::read(&options.module, &engine)?;
    let start = Instant::now() - spent;
    let module = source.decode()?;
    let timings = Timings {
        decode_ns: start.elapsed().as_nanos(),
        ..Timings::default()
    };
    if let Some(path) = &options.timings {
        measures::write(path, &timings)?;
    }
    // The process is about to end, which frees them sooner.
    std::mem::forget((engine, module));
    Ok(exit::SUCCESS)
}
