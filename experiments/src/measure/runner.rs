//! Turning an arm and a cell into one checked sample.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::caches::{CACHE_VARIABLE, Caches, Caching};
use super::copies::Copies;
use super::latency::{self, Latencies};
use super::process::{Finished, Job};
use super::reported::{REPORT_VARIABLE, Reported};
use super::script::Script;
use super::task::Task;
use crate::project::hash_file;
use crate::project::invocation::{Call, Invocation, Step};
use crate::project::template::Template;
use crate::record::{Fault, Timing, UNCOUNTED_UNITS, name_of};

/// The name of the file that an arm reports in.
const REPORT: &str = "report.json";

/// The time allowed for filling a cache, which may mean compiling a large program.
const FILLING_LIMIT: Duration = Duration::from_secs(4 * 3600);

/// A run that counts its work may take this many times the arms' time limit.
const COUNTING_SLOWDOWN: u32 = 20;

/// Given a spare core, an engine may compile in the background, and how far that gets before the
/// run ends is chance: one run can count nine times another. Only Linux can withhold the core.
const CALLGRIND_CORES: Option<usize> = if cfg!(target_os = "linux") {
    Some(1)
} else {
    None
};

/// What a run is for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    /// A sample.
    Time,
    /// Filling the cache.
    Warm,
    /// The time of the first phase alone.
    Decode,
    /// The engine's own counts of the work done.
    Count,
    /// Callgrind's count of the machine's instructions.
    Instructions,
}

/// How an arm is started.
#[derive(Clone, Debug)]
pub enum Launch {
    /// The project's program, or a peer.
    Engine(Box<Invocation>),
    /// Any command.
    Script(Box<Script>),
}

/// The error of an arm that crashed, hung or printed a wrong answer.
#[derive(Debug)]
pub struct Misrun {
    /// What the record says of it.
    pub fault: Fault,
    /// Whether it ran to its end, and only its output is wrong.
    pub is_wrong_answer: bool,
    /// Whether it did not end as it should.
    pub has_failed: bool,
    command: String,
    stderr: String,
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
            "the arm {} {}\n  command: {}\n  stderr: {stderr}",
            self.fault.arm, self.fault.problem, self.command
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
    counts_instructions: bool,
    guards_tail: bool,
    /// What the last sample reported.
    latencies: RefCell<Latencies>,
    caches: Caches,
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
            counts_instructions: false,
            guards_tail: false,
            latencies: RefCell::default(),
            caches: Caches::new(folder.path().into()),
            folder,
            spent_ns: Cell::new(0),
        })
    }

    /// The time that processes have taken so far.
    pub fn spent_ns(&self) -> i64 {
        self.spent_ns.get()
    }

    /// Has every sample count its instructions.
    pub fn counting_instructions(self, counts_instructions: bool) -> Self {
        Self {
            counts_instructions,
            ..self
        }
    }

    /// Has a sample fail unless it reports the latencies that are guarded.
    pub fn guarding_tail(self, guards_tail: bool) -> Self {
        Self {
            guards_tail,
            ..self
        }
    }

    /// The latencies that the last sample reported.
    pub fn take_latencies(&self) -> Latencies {
        self.latencies.take()
    }

    /// A path for a file that a process is to write.
    fn scratch_file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn copies<'a>(&'a self, task: &'a Task) -> Copies<'a> {
        Copies {
            dirs: &task.program.dirs,
            scratch: self.folder.path(),
        }
    }

    /// The engine that an arm runs, unless it is a plain command.
    pub fn engine(&self, arm: usize) -> Option<&Invocation> {
        match &self.arms[arm].1 {
            Launch::Engine(invocation) => Some(invocation),
            Launch::Script(_) => None,
        }
    }

    /// An arm's command line.
    fn words(&self, arm: usize, task: &Task, purpose: Purpose) -> Result<Vec<OsString>> {
        let invocation = match &self.arms[arm].1 {
            Launch::Script(script) => return script.words(&task.cell),
            Launch::Engine(invocation) => invocation,
        };
        let reporting = match purpose {
            Purpose::Time | Purpose::Decode => Some("timings"),
            Purpose::Count => Some("counts"),
            Purpose::Warm | Purpose::Instructions => None,
        };
        let reporting = reporting.filter(|option| invocation.supports(option));
        let mut options =
            Vec::from_iter(reporting.map(|name| (name, self.scratch_file(REPORT).into())));
        let (mut step, mut args) = (Step::Decode, Vec::new());
        if purpose != Purpose::Decode {
            (step, args) = (Step::Run, task.args());
            options.extend(task.program.dirs.iter().map(|dir| {
                let mut grant = self.copies(task).place(&dir.host).into_os_string();
                grant.push(format!("::{}", dir.guest));
                ("dir", grant)
            }));
            let named = task.program.options.iter();
            options.extend(named.map(|(name, value)| (name.as_str(), task.sized(value).into())));
            options.extend(task.fuel.map(|fuel| ("fuel", fuel.to_string().into())));
        }
        invocation.words(&Call {
            step,
            workload: &task.cell.workload,
            module: task.cell.module.as_ref().map(|_| &*task.module),
            work: task.cell.work,
            args: &args,
            options: &options,
            suite: None,
            cache: Some(&self.cache(arm, task)),
        })
    }

    fn caching(&self, arm: usize, task: &Task) -> Caching {
        let own = self.engine(arm).map(|engine| engine.caching.clone());
        let mut caching = own.unwrap_or_default();
        caching.warm = caching.warm.max(task.warm);
        caching
    }

    fn cache(&self, arm: usize, task: &Task) -> PathBuf {
        self.caches.folder(&self.caching(arm, task), arm, task)
    }

    /// Puts a task's files back as they were before any run, and an arm's cache as it should be.
    fn reset(&self, arm: usize, task: &mut Task) -> Result<()> {
        let prepare = |command: &Template| self.prepare(arm, task, command);
        for _ in 0..(self.caches).open(&self.caching(arm, task), arm, task, prepare)? {
            self.copies(task).restore()?;
            self.checked(arm, task, Purpose::Warm, |_| Ok(()))?;
        }
        self.copies(task).restore()
    }

    /// Runs the command that fills an arm's cache for a task's module.
    fn prepare(&self, arm: usize, task: &Task, command: &Template) -> Result<()> {
        let (engine, cache) = (self.engine(arm), self.cache(arm, task));
        let call = Call {
            module: task.cell.module.as_ref().map(|_| &*task.module),
            cache: Some(&cache),
            ..Call::default()
        };
        let words = (engine.context("only a peer is prepared")?).fill(command, &call)?;
        let job = Job::new(&words, FILLING_LIMIT).env(CACHE_VARIABLE, &cache);
        let finished = job.run()?;
        finished.problem.as_ref().map_or(Ok(()), |problem| {
            let problem = format!("{problem} while it prepared the module");
            Err(self.misrun(arm, task, &words, &finished, problem).into())
        })
    }

    /// The error of a process that did not end as it should.
    fn misrun(
        &self,
        arm: usize,
        task: &Task,
        words: &[OsString],
        finished: &Finished,
        problem: String,
    ) -> Misrun {
        Misrun {
            fault: Fault {
                arm: self.arms[arm].0.clone(),
                workload: task.cell.workload.clone(),
                size: task.cell.size.clone(),
                problem,
            },
            is_wrong_answer: false,
            has_failed: true,
            command: quoted(words.iter().map(|word| word.to_string_lossy())),
            stderr: finished.stderr(),
        }
    }

    /// The one place where an arm's process is started.
    fn run(&self, arm: usize, job: Job, task: &Task, purpose: Purpose) -> Result<Finished> {
        let mut job = job.env(REPORT_VARIABLE, self.scratch_file(REPORT));
        if let Some(input) = task.input() {
            job = job.input(Some(&input));
        }
        if let Some(engine) = self.engine(arm).filter(|_| task.cell.module.is_none()) {
            job = job.dir(&engine.root);
        }
        // A plain command keeps the environment that its user gave it.
        if self.engine(arm).is_some() || task.runs.is_some() {
            job = job.env(CACHE_VARIABLE, self.cache(arm, task));
        }
        let job = match purpose {
            Purpose::Instructions => job.cores(CALLGRIND_CORES).counting_instructions(true),
            Purpose::Time => {
                (job.cores(self.cores)).counting_instructions(self.counts_instructions)
            }
            Purpose::Warm | Purpose::Count | Purpose::Decode => job.cores(self.cores),
        };
        let finished = job.run()?;
        self.spent_ns.set(self.spent_ns.get() + finished.wall_ns);
        Ok(finished)
    }

    /// How a whole run differs from what is expected of it. The first run of a task whose answer
    /// is not known settles that answer.
    fn wrong_answer(&self, task: &mut Task, finished: &Finished) -> Result<Option<String>> {
        if !task.program.varies {
            let output = finished.output_hash()?;
            let expected = task.cell.output.get_or_insert_with(|| output.clone());
            if output != *expected {
                return Ok(Some(format!(
                    "printed a wrong answer: its output's hash starts {output:.12}, not {expected:.12}"
                )));
            }
        }
        let mut hashes = Vec::new();
        for path in &task.program.outputs {
            match hash_file(&self.copies(task).place(path)) {
                Ok(hash) => hashes.push(hash),
                Err(_) => return Ok(Some(format!("did not write {}", name_of(path)))),
            }
        }
        let expected = task.written.get_or_insert_with(|| hashes.clone());
        let wrong = (0..hashes.len()).find(|&file| Some(&hashes[file]) != expected.get(file));
        Ok(wrong.map(|file| {
            let name = name_of(&task.program.outputs[file]);
            format!("wrote a wrong answer: {name} is not as the manifest or the first run has it")
        }))
    }

    /// Runs an arm, and returns what `read` makes of its report.
    fn checked<T>(
        &self,
        arm: usize,
        task: &mut Task,
        purpose: Purpose,
        read: impl FnOnce(Reported) -> Result<T, String>,
    ) -> Result<(Finished, T)> {
        let words = self.words(arm, task, purpose)?;
        let limit = match purpose {
            Purpose::Count => self.limit * COUNTING_SLOWDOWN,
            Purpose::Warm if self.caching(arm, task).kept.is_some() => FILLING_LIMIT,
            _ => self.limit,
        };
        let job = Job::new(&words, limit);
        let run = |job| self.run(arm, job, task, purpose);
        let finished = match &self.arms[arm].1 {
            Launch::Script(script) => script.run(&task.cell, job, run)?,
            Launch::Engine(_) => run(job)?,
        };
        let report = Reported::take(&self.scratch_file(REPORT));

        // A run that is stopped ends with whatever status its engine gives a trap.
        let is_whole = purpose != Purpose::Decode && task.fuel.is_none();
        let status = match purpose {
            Purpose::Decode => Some(0),
            _ => task.program.status.filter(|_| is_whole),
        };
        let mut problem = match (finished.code, status) {
            (None, _) => finished.problem.clone(),
            (Some(code), Some(0)) if code != 0 => finished.problem.clone(),
            (Some(code), Some(status)) if code != status => {
                Some(format!("exited with status {code}, not {status}"))
            }
            _ => None,
        };
        let has_ended_well = problem.is_none();
        if has_ended_well && is_whole {
            problem = self.wrong_answer(task, &finished)?;
        }
        let is_wrong_answer = has_ended_well && problem.is_some();
        match problem.map_or_else(|| report.and_then(read), Err) {
            Ok(numbers) => Ok((finished, numbers)),
            Err(problem) => Err(Misrun {
                is_wrong_answer,
                has_failed: !has_ended_well,
                ..self.misrun(arm, task, &words, &finished, problem)
            }
            .into()),
        }
    }

    /// The phases that an arm reports.
    fn phases(&self, arm: usize) -> &[String] {
        match &self.arms[arm].1 {
            Launch::Engine(invocation) => invocation.phases(),
            Launch::Script(script) => &script.session.phases,
        }
    }

    /// One sample, from a fresh state: a timed run, or as many in a row as the task says.
    pub fn sample(&self, arm: usize, task: &mut Task) -> Result<Timing> {
        self.reset(arm, task)?;
        let mut sample = self.timed(arm, task)?;
        for _ in 1..task.runs.unwrap_or(1) {
            self.copies(task).restore()?;
            sample = sample.then(self.timed(arm, task)?);
        }
        Ok(sample)
    }

    fn timed(&self, arm: usize, task: &mut Task) -> Result<Timing> {
        let guarded = task.program.latency.clone();
        let read = |report: Reported| {
            let phases = report.phases(self.phases(arm))?;
            let latencies = latency::distributions(&report.latencies_ns);
            let tail_ns = match latency::tail_ns(&latencies, guarded.as_deref()) {
                Err(_) if !self.guards_tail => 0,
                tail_ns => tail_ns?,
            };
            self.latencies.replace(latencies);
            Ok((phases, tail_ns))
        };
        let (finished, (phases, tail_ns)) = self.checked(arm, task, Purpose::Time, read)?;
        let [decode_ns, instantiate_ns, execute_ns, deferred_ns] = phases;
        Ok(Timing {
            decode_ns,
            instantiate_ns,
            execute_ns,
            deferred_ns,
            wall_ns: finished.wall_ns,
            cpu_us: finished.cpu_us,
            peak_kib: finished.peak_kib,
            user_us: finished.user_us,
            instructions: finished.instructions.values().sum(),
            tail_ns,
            status: finished.code.unwrap_or_default().into(),
        })
    }

    /// The time that an engine takes to decode a task's module, without running it.
    pub fn decode_ns(&self, arm: usize, task: &mut Task) -> Result<i64> {
        let first = |report: Reported| report.phase(&self.phases(arm)[0]);
        Ok(self.checked(arm, task, Purpose::Decode, first)?.1)
    }

    /// The work that a task does in `unit`: its size, or a count from a run that is not timed.
    pub fn units(&self, arm: usize, task: &mut Task, unit: &str) -> Result<Option<i64>> {
        if UNCOUNTED_UNITS.contains(&unit) {
            return Ok(task.runs.or(task.cell.work));
        }
        self.reset(arm, task)?;
        let count = |report: Reported| report.count(unit);
        Ok(Some(self.checked(arm, task, Purpose::Count, count)?.1))
    }

    /// The instructions that each function runs for a task, on one core.
    pub fn instructions(&self, arm: usize, task: &mut Task) -> Result<BTreeMap<String, i64>> {
        self.reset(arm, task)?;
        let (finished, ()) = self.checked(arm, task, Purpose::Instructions, |_| Ok(()))?;
        Ok(finished.instructions)
    }
}
