//! `bench --wasm`: a user's own program, in place of a plan's workloads.

use std::fs::File;
use std::io::{self, BufRead, IsTerminal};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tempfile::{NamedTempFile, TempPath};

use super::compare::parameters::size;
use crate::measure::{Task, WORK};
use crate::project::corpus::module_task;
use crate::project::program::Needs;
use crate::record::distinct;

/// How long a pipe has to deliver its first byte. A caller may leave one open that it never writes.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
#[group(id = "own_program")]
pub struct Args {
    /// Measure this module instead of the plan's workloads; the record decides no gate
    #[arg(long, value_name = "MODULE")]
    wasm: Option<PathBuf>,
    /// Work sizes, each put in place of an `n` in braces; the last one's verdict is the headline
    #[arg(long, value_delimiter = ',', value_name = "N,N,...", value_parser = size, requires = "wasm", help_heading = "With --wasm")]
    work: Vec<i64>,
    #[command(flatten)]
    needs: Needs,
}

/// A user's program at each of its sizes.
pub struct OwnProgram {
    pub tasks: Vec<Task>,
    /// The file that holds piped input, for as long as the tasks are run.
    _piped: Option<TempPath>,
}

impl Args {
    /// The program that was named, if one was.
    pub fn program(&self) -> Result<Option<OwnProgram>> {
        let Some(module) = &self.wasm else {
            return Ok(None);
        };
        let mut needs = self.needs.clone();
        let piped = match &needs.input {
            None => piped()?,
            Some(path) if path == Path::new("-") => Some(kept(io::stdin())?),
            // As from `<(command)`, which can be read only once.
            Some(path) if path.exists() && !path.is_file() && !path.is_dir() => {
                Some(kept(File::open(path)?)?)
            }
            Some(_) => None,
        };
        needs.input = piped.as_deref().map(Path::to_owned).or(needs.input);

        let name = module.file_stem().unwrap_or_default().to_string_lossy();
        let mut task = module_task(&name, module.clone(), &needs, Path::new(""))?;
        task.is_bounded = true;
        ensure!(
            task.program.places_work() || self.work.is_empty(),
            "--work needs {WORK} in an argument, a variable or the input's name, to stand for the size"
        );
        ensure!(
            !task.program.places_work() || !self.work.is_empty(),
            "the program has {WORK}, so give its sizes with --work"
        );
        let sizes = distinct(&self.work).into_iter();
        let mut tasks: Vec<Task> = sizes
            .map(|&work| task.at_size(work.to_string(), work))
            .collect();
        if tasks.is_empty() {
            tasks.push(task);
        }
        Ok(Some(OwnProgram {
            tasks,
            _piped: piped,
        }))
    }
}

/// Whatever is piped or redirected into the lab.
fn piped() -> Result<Option<TempPath>> {
    if io::stdin().is_terminal() {
        return Ok(None);
    }
    let mut input = io::BufReader::new(File::from(io::stdin().as_fd().try_clone_to_owned()?));
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let has_bytes = input.fill_buf().is_ok_and(|bytes| !bytes.is_empty());
        sender.send(has_bytes.then_some(input))
    });
    match receiver.recv_timeout(PATIENCE) {
        Ok(Some(input)) => {
            eprintln!("Reading standard input to its end, to give to every run.");
            kept(input).map(Some)
        }
        Ok(None) => Ok(None),
        Err(_) => {
            eprintln!(
                "warning: nothing has come on standard input, so the program gets none; `--input -` waits for it."
            );
            Ok(None)
        }
    }
}

/// A stream, kept in a file so that every run can read it.
pub fn kept(mut stream: impl io::Read) -> Result<TempPath> {
    let mut file = NamedTempFile::new()?;
    io::copy(&mut stream, &mut file).context("cannot keep the input")?;
    Ok(file.into_temp_path())
}
