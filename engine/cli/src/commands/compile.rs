//! `breakeven compile`.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::BufWriter;
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use breakeven_wasi::I32Exit;
use clap::ValueHint;

use crate::exit;
use crate::run::{self, GuestOptions, measures};
use crate::source::Program;

#[derive(clap::Args)]
#[command(
    after_help = "Give the same gates as the runs will have, and --deterministic, --fuel and --timeout if they will, with any values. `serve` always has a --timeout."
)]
pub struct Options {
    /// A .wasm or .wat file, or - for standard input
    #[arg(value_hint = ValueHint::FilePath)]
    module: PathBuf,
    /// Write to this file, and not to the module's name with .cwasm in this folder
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Run it once with ARGS first, and optimize what was hot
    #[arg(long)]
    train: bool,
    /// Train by calling this export instead of `_start`
    #[arg(long, value_name = "EXPORT", requires = "train")]
    invoke: Option<String>,
    /// The guest's arguments in that run
    #[arg(last = true, requires = "train")]
    args: Vec<OsString>,
    #[command(flatten)]
    guest: GuestOptions,
}

pub fn run(options: Options) -> Result<i32> {
    let output = match options.output {
        Some(output) => output,
        None => {
            let name = options.module.file_name().filter(|&name| name != "-");
            Path::new(name.context("name the file to write with --output")?).with_extension("cwasm")
        }
    };
    measures::check_destination(&output)?;
    let words = [vec![options.module.into()], options.args].concat();
    let mut sample = run::Options::plain(words, options.invoke, options.guest);
    sample.resolve()?;
    sample.guest.no_cache = true;

    let loaded = run::load(&sample)?;
    let program = ManuallyDrop::new(loaded.main.clone());
    if options.train {
        let status = match run::execute(&sample, loaded, None) {
            Err(error) if error.is::<I32Exit>() => exit::status(&error),
            outcome => outcome.context("the sample run failed")?,
        };
        ensure!(
            status == exit::SUCCESS,
            "the sample run ended with status {status}"
        );
    }
    write(&program, &output).with_context(|| format!("cannot write `{}`", output.display()))?;
    Ok(exit::SUCCESS)
}

/// A regular file is replaced whole, since a process may be running the code in it.
fn write(program: &Program, path: &Path) -> Result<()> {
    let write = |path: &Path| program.serialize_to(BufWriter::new(File::create(path)?));
    if path.exists() && !path.is_file() {
        return write(path);
    }
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
    let draft = path.with_added_extension(format!("{}.part", std::process::id()));
    let outcome = write(&draft).and_then(|()| Ok(fs::rename(&draft, &path)?));
    outcome.inspect_err(|_| drop(fs::remove_file(&draft)))
}
