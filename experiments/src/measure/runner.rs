//! Turning an arm and a cell into one checked sample.

use std::cell::Cell;
use std::ffi::OsString;
use std::fmt;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::Value;
use tempfile::TempDir;

use super::process::{Finished, Job};
use crate::record::{self, FIELD_LIMIT, Fault, Timing};

/// What stands for the work size in a plain command.
pub const WORK: &str = "{n}";

/// How an arm is started.
#[derive(Clone, Debug)]
pub enum Launch {
    /// A program with the `run` and `validate` command lines of `breakeven`.
    Engine {
        /// The program, and any words that come before the subcommand.
        program: Vec<OsString>,
        /// The options that follow the subcommand.
        options: Vec<OsString>,
    },
    /// Any command, in whose words [`WORK`] is replaced.
    Words(Vec<String>),
}

/// What a cell runs.
#[derive(Clone, Debug, Default)]
pub struct Task {
    /// The cell as the record has it. Its `output` is the answer expected, once one is known.
    pub cell: record::Cell,
    /// The module, for an engine.
    pub module: PathBuf,
    /// The arguments of a module that takes no work size.
    pub args: Vec<String>,
}

impl Task {
    /// The same workload at another work size, whose answer is not known beforehand.
    pub fn dialled(&self, size: String, work: i64) -> Self {
        let cell = record::Cell {
            size,
            work: Some(work),
            units: None,
            output: None,
            ..self.cell.clone()
        };
        Self {
            cell,
            ..self.clone()
        }
    }
}

/// The error of an arm that crashed, hung or printed a wrong answer.
#[derive(Debug)]
pub struct Misrun {
    /// What the record says of it.
    pub fault: Fault,
    command: String,
    stderr: String,
    advice: &'static str,
}

impl fmt::Display for Misrun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let stderr = if self.stderr.is_empty() {
            "(empty)"
        } else {
            &self.stderr
        };
        write!(
            f,
            "the arm {} {}\n  command: {}\n  stderr: {stderr}{}",
            self.fault.arm, self.fault.problem, self.command, self.advice
        )
    }
}

impl std::error::Error for Misrun {}

/// Words as a shell would need them.
pub fn quoted(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let quote = |word: &str| {
        let bare = !word.is_empty()
            && word
                .chars()
                .all(|c| c.is_alphanumeric() || "-_=./{}:,+@%…".contains(c));
        shlex::try_quote(word)
            .ok()
            .filter(|_| !bare)
            .map_or(word.to_owned(), |quoted| quoted.into_owned())
    };
    words
        .into_iter()
        .map(|word| quote(word.as_ref()))
        .collect::<Vec<_>>()
        .join(" ")
}

/// Runs arms, one process at a time.
pub struct Runner {
    arms: Vec<(String, Launch)>,
    limit: Duration,
    cores: Option<usize>,
    folder: TempDir,
    spent_ns: Cell<i64>,
}

impl Runner {
    /// A runner of these named arms, each held to `cores` and stopped after `limit`.
    pub fn new(arms: Vec<(String, Launch)>, limit: Duration, cores: Option<usize>) -> Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("breakeven-lab-")
            .tempdir()
            .context("cannot make a temporary folder")?;
        Ok(Self {
            arms,
            limit,
            cores,
            folder,
            spent_ns: Cell::new(0),
        })
    }

    /// The time that processes have taken so far.
    pub fn spent_ns(&self) -> i64 {
        self.spent_ns.get()
    }

    /// A path for a file that a process is to write.
    pub fn scratch_file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// An arm's command line. `reporting` is an engine's option that names a file to write.
    pub fn words(
        &self,
        arm: usize,
        task: &Task,
        subcommand: &str,
        reporting: Option<&str>,
    ) -> Vec<OsString> {
        let work = task.cell.work.map(|work| work.to_string());
        match &self.arms[arm].1 {
            Launch::Words(words) => words
                .iter()
                .map(|word| {
                    work.as_ref()
                        .map_or(word.clone(), |work| word.replace(WORK, work))
                        .into()
                })
                .collect(),
            Launch::Engine { program, options } => {
                let mut words = program.clone();
                words.push(subcommand.into());
                words.extend_from_slice(options);
                words.extend(
                    reporting.into_iter().flat_map(|option| {
                        [option.into(), self.scratch_file("report.json").into()]
                    }),
                );
                words.push(task.module.clone().into());
                if subcommand == "run" {
                    words.extend(work.iter().chain(&task.args).map(OsString::from));
                }
                words
            }
        }
    }

    /// Runs any command on `cores`, under the arms' time limit.
    pub fn run(&self, words: &[OsString], cores: Option<usize>) -> Result<Finished> {
        let finished = Job::new(words, self.limit).cores(cores).run()?;
        self.spent_ns.set(self.spent_ns.get() + finished.wall_ns);
        Ok(finished)
    }

    /// Runs an arm, and returns the numbers under `keys` in the file that it was asked to write.
    /// The first run of a task whose answer is not known settles that answer.
    fn checked(
        &self,
        arm: usize,
        task: &mut Task,
        subcommand: &str,
        option: &str,
        keys: &[&str],
    ) -> Result<(Finished, Vec<i64>)> {
        let words = self.words(arm, task, subcommand, Some(option));
        let finished = self.run(&words, self.cores)?;
        let path = self.scratch_file("report.json");
        let report: Value = fs::read(&path)
            .ok()
            .and_then(|bytes| serde_json::from_slice(&bytes).ok())
            .unwrap_or_default();
        let _ = fs::remove_file(path);

        let (mut problem, mut advice) = (finished.problem.clone(), "");
        if problem.is_none() && subcommand == "run" {
            let output = finished.output_hash()?;
            let expected = task.cell.output.get_or_insert_with(|| output.clone());
            if output != *expected {
                problem = Some(format!(
                    "printed a wrong answer: its output's hash starts {output:.12}, not {expected:.12}"
                ));
                if let Launch::Words(_) = self.arms[arm].1 {
                    advice = "\nEvery run must print the same. To time commands that do not, write each as sh -c '... >/dev/null'.";
                }
            }
        }
        let number = |key: &&str| {
            report[key]
                .as_i64()
                .filter(|n| (0..FIELD_LIMIT).contains(n))
                .ok_or_else(|| format!("did not write {key} for {option}"))
        };
        match problem.map_or_else(|| keys.iter().map(number).collect(), Err) {
            Ok(numbers) => Ok((finished, numbers)),
            Err(problem) => Err(Misrun {
                fault: Fault {
                    arm: self.arms[arm].0.clone(),
                    workload: task.cell.workload.clone(),
                    size: task.cell.size.clone(),
                    problem,
                },
                command: quoted(words.iter().map(|word| word.to_string_lossy())),
                stderr: finished.stderr(),
                advice,
            }
            .into()),
        }
    }

    /// One timed run.
    pub fn sample(&self, arm: usize, task: &mut Task) -> Result<Timing> {
        let keys: &[&str] = match self.arms[arm].1 {
            Launch::Engine { .. } => &["decode_ns", "instantiate_ns", "execute_ns", "deferred_ns"],
            Launch::Words(_) => &[],
        };
        let (
            Finished {
                wall_ns,
                cpu_us,
                peak_kib,
                ..
            },
            phases,
        ) = self.checked(arm, task, "run", "--timings", keys)?;
        let [decode_ns, instantiate_ns, execute_ns, deferred_ns] =
            phases.try_into().unwrap_or_default();
        Ok(Timing {
            decode_ns,
            instantiate_ns,
            execute_ns,
            deferred_ns,
            wall_ns,
            cpu_us,
            peak_kib,
        })
    }

    /// The time that an engine takes to decode a task's module, without running it.
    pub fn decode_ns(&self, arm: usize, task: &mut Task) -> Result<i64> {
        Ok(self
            .checked(arm, task, "validate", "--timings", &["decode_ns"])?
            .1[0])
    }

    /// The work that a task does in `unit`: its work size, or a count from a run that is not timed.
    pub fn units(&self, arm: usize, task: &mut Task, unit: &str) -> Result<Option<i64>> {
        match unit {
            "work" => Ok(task.cell.work),
            _ => Ok(Some(
                self.checked(arm, task, "run", "--counts", &[unit])?.1[0],
            )),
        }
    }
}
