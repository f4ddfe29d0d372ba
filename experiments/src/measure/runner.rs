//! Turning an arm and a cell into one checked sample.

use std::cell::Cell;
use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::process::{Finished, Job};
use super::reported::{REPORT_VARIABLE, Reported};
use crate::project::invocation::{Call, Invocation, Step};
use crate::record::{self, Fault, Timing};

/// What stands for the work size in a plain command.
pub const WORK: &str = "{n}";

/// The name of the file that an arm reports in.
const REPORT: &str = "report.json";

/// How an arm is started.
#[derive(Clone, Debug)]
pub enum Launch {
    /// The project's program, or a peer.
    Engine(Box<Invocation>),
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

    /// An arm's command line. `reporting` is the option that asks an engine for a report, if it has one.
    pub fn words(
        &self,
        arm: usize,
        task: &Task,
        step: Step,
        reporting: Option<&str>,
    ) -> Result<Vec<OsString>> {
        let work = task.cell.work.map(|work| work.to_string());
        match &self.arms[arm].1 {
            Launch::Words(words) => Ok(words
                .iter()
                .map(|word| {
                    work.as_ref()
                        .map_or(word.clone(), |work| word.replace(WORK, work))
                        .into()
                })
                .collect()),
            Launch::Engine(invocation) => {
                let reporting = reporting.filter(|option| invocation.supports(option));
                let options = reporting.map(|option| (option, self.scratch_file(REPORT).into()));
                invocation.words(&Call {
                    step,
                    workload: &task.cell.workload,
                    module: task.cell.module.as_ref().map(|_| &*task.module),
                    work: task.cell.work,
                    args: &Vec::from_iter(
                        work.iter()
                            .chain(&task.args)
                            .filter(|_| step == Step::Run)
                            .cloned(),
                    ),
                    options: options.as_slice(),
                    suite: None,
                })
            }
        }
    }

    /// Runs any command on `cores`, under the arms' time limit.
    pub fn run(&self, words: &[OsString], cores: Option<usize>) -> Result<Finished> {
        let job = Job::new(words, self.limit).env(REPORT_VARIABLE, self.scratch_file(REPORT));
        let finished = job.cores(cores).run()?;
        self.spent_ns.set(self.spent_ns.get() + finished.wall_ns);
        Ok(finished)
    }

    /// Runs an arm, and returns what `read` makes of its report.
    /// The first run of a task whose answer is not known settles that answer.
    fn checked<T>(
        &self,
        arm: usize,
        task: &mut Task,
        step: Step,
        option: &str,
        read: impl FnOnce(Reported) -> Result<T, String>,
    ) -> Result<(Finished, T)> {
        let words = self.words(arm, task, step, Some(option))?;
        let finished = self.run(&words, self.cores)?;
        let report = Reported::take(&self.scratch_file(REPORT));

        let (mut problem, mut advice) = (finished.problem.clone(), "");
        if problem.is_none() && step == Step::Run {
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
        match problem.map_or_else(|| report.and_then(read), Err) {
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

    /// The phases that an arm reports.
    fn phases(&self, arm: usize) -> &[String] {
        match &self.arms[arm].1 {
            Launch::Engine(invocation) => invocation.phases(),
            Launch::Words(_) => &[],
        }
    }

    /// One timed run.
    pub fn sample(&self, arm: usize, task: &mut Task) -> Result<Timing> {
        let (
            Finished {
                wall_ns,
                cpu_us,
                peak_kib,
                ..
            },
            phases,
        ) = self.checked(arm, task, Step::Run, "timings", |report| {
            report.phases(self.phases(arm))
        })?;
        let [decode_ns, instantiate_ns, execute_ns, deferred_ns] = phases;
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
        let first = |report: Reported| report.phase(&self.phases(arm)[0]);
        Ok(self.checked(arm, task, Step::Decode, "timings", first)?.1)
    }

    /// The work that a task does in `unit`: its work size, or a count from a run that is not timed.
    pub fn units(&self, arm: usize, task: &mut Task, unit: &str) -> Result<Option<i64>> {
        match unit {
            "work" => Ok(task.cell.work),
            _ => Ok(Some(
                self.checked(arm, task, Step::Run, "counts", |report| report.count(unit))?
                    .1,
            )),
        }
    }
}
