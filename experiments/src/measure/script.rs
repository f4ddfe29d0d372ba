//! An arm that is any command line, with the commands that run around it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::process::{Finished, Job, Output};
use crate::record::Cell;

/// The parameter that stands for the work size.
pub const WORK_NAME: &str = "n";

/// A hook may be a build.
const HOOK_LIMIT: Duration = Duration::from_secs(4 * 3600);

/// The error of a run that could not be made, since a hook failed or its input is missing.
#[derive(Debug)]
pub struct Unready(String);

impl fmt::Display for Unready {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Unready {}

/// Parameters' names and values.
pub type Bindings = BTreeMap<String, String>;

/// A text with a value in place of each `{name}`. Values are not searched for more names.
pub fn substituted(text: &str, bindings: &Bindings) -> String {
    let mut pieces = text.split('{');
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |text, piece| {
        let bound = piece
            .split_once('}')
            .and_then(|(name, rest)| Some((bindings.get(name)?, rest)));
        match bound {
            Some((value, rest)) => text + value + rest,
            None => text + "{" + piece,
        }
    })
}

/// What one arm runs. Any of it may hold parameters.
#[derive(Clone, Debug, Default)]
pub struct Lines {
    /// The command that is timed.
    pub command: String,
    /// Run before each run of it.
    pub prepare: Option<String>,
    /// Run after each.
    pub conclude: Option<String>,
    /// Run before a series of runs.
    pub setup: Option<String>,
    /// Run after that series.
    pub cleanup: Option<String>,
    /// The file that is its standard input.
    pub input: Option<String>,
}

impl Lines {
    /// Whether a parameter occurs anywhere.
    pub fn mention(&self, name: &str) -> bool {
        let rest = [
            &self.prepare,
            &self.conclude,
            &self.setup,
            &self.cleanup,
            &self.input,
        ];
        let mut all = rest.into_iter().flatten().chain([&self.command]);
        all.any(|line| line.contains(&format!("{{{name}}}")))
    }

    fn bound(&self, bindings: &Bindings) -> Self {
        let bound = |line: &Option<String>| line.as_ref().map(|line| substituted(line, bindings));
        Self {
            command: substituted(&self.command, bindings),
            prepare: bound(&self.prepare),
            conclude: bound(&self.conclude),
            setup: bound(&self.setup),
            cleanup: bound(&self.cleanup),
            input: bound(&self.input),
        }
    }
}

/// The exit statuses, other than 0, that do not count as failure.
#[derive(Clone, Debug, Default)]
pub enum Ignored {
    /// None.
    #[default]
    Nothing,
    /// These.
    Statuses(Vec<i32>),
    /// All.
    Everything,
}

/// What the arms of one comparison have in common.
#[derive(Debug, Default)]
pub struct Session {
    /// The shell that runs the hooks.
    pub shell: Vec<String>,
    /// Whether it also runs the timed commands, which are otherwise split into words.
    pub through_shell: bool,
    /// Where their output goes.
    pub output: Output,
    /// The failures that are timed all the same.
    pub ignored: Ignored,
    /// The phases that they report, if they do.
    pub phases: Vec<String>,
    /// The parameters of each workload.
    pub workloads: BTreeMap<String, Bindings>,
    /// The lines whose setup ran last, until their cleanup has.
    pub set_up: RefCell<Option<Lines>>,
}

impl Session {
    /// An arm's `own` parameters, and those of a cell.
    pub fn bindings(&self, own: &Bindings, cell: &Cell) -> Bindings {
        let shared = self.workloads.get(&cell.workload);
        let mut bindings = shared.cloned().unwrap_or_default();
        bindings.extend(own.clone());
        bindings.extend(cell.work.map(|work| (WORK_NAME.into(), work.to_string())));
        bindings
    }

    /// The words that have the shell run a line.
    pub fn shell_words(&self, line: &str) -> Vec<OsString> {
        let words = self.shell.iter().map(String::as_str).chain(["-c", line]);
        words.map(OsString::from).collect()
    }

    fn hook(&self, name: &str, line: &Option<String>) -> Result<()> {
        let Some(line) = line else { return Ok(()) };
        let shown = self.output == Output::Shown;
        Job::new(&self.shell_words(line), HOOK_LIMIT)
            .output(if shown { Output::Shown } else { Output::Null })
            .sparing_children()
            .run()?
            .succeeded(&format!("the {name} command `{line}`"))
            .map(drop)
            .map_err(|error| Unready(error.to_string()).into())
    }

    /// Runs are interleaved, and one arm's setup may overwrite another's, so a series ends
    /// whenever the next run has another setup or cleanup.
    fn enter(&self, lines: &Lines) -> Result<()> {
        let same = |last: &Lines| last.setup == lines.setup && last.cleanup == lines.cleanup;
        if !self.set_up.borrow().as_ref().is_some_and(same) {
            self.clean_up()?;
            self.hook("setup", &lines.setup)?;
            self.set_up.replace(Some(lines.clone()));
        }
        Ok(())
    }

    /// Ends the last series of runs.
    pub fn clean_up(&self) -> Result<()> {
        let last = self.set_up.take();
        self.hook("cleanup", &last.and_then(|lines| lines.cleanup))
    }
}

/// One arm.
#[derive(Clone, Debug)]
pub struct Script {
    /// What it runs.
    pub lines: Lines,
    /// Its own parameters.
    pub bindings: Bindings,
    /// Whether the user named it.
    pub is_named: bool,
    /// What it shares with the other arms.
    pub session: Rc<Session>,
}

impl Script {
    /// Every parameter's value in a cell.
    pub fn bindings_in(&self, cell: &Cell) -> Bindings {
        self.session.bindings(&self.bindings, cell)
    }

    /// Its command in a cell, as it would be typed.
    pub fn command(&self, cell: &Cell) -> String {
        substituted(&self.lines.command, &self.bindings_in(cell))
    }

    /// The program and the arguments that run its command in a cell.
    pub fn words(&self, cell: &Cell) -> Result<Vec<OsString>> {
        let command = self.command(cell);
        if self.session.through_shell {
            return Ok(self.session.shell_words(&command));
        }
        let words = shlex::split(&command)
            .with_context(|| format!("a quote is not closed in `{command}`"))?;
        ensure!(!words.is_empty(), "a command is empty");
        Ok(words.into_iter().map(OsString::from).collect())
    }

    /// Runs its setup for a cell, unless that is in force.
    pub fn set_up(&self, cell: &Cell) -> Result<()> {
        self.session
            .enter(&self.lines.bound(&self.bindings_in(cell)))
    }

    /// Has `run` run the job of its command in a cell, between its hooks.
    pub fn run(
        &self,
        cell: &Cell,
        job: Job,
        run: impl FnOnce(Job) -> Result<Finished>,
    ) -> Result<Finished> {
        let (session, lines) = (&self.session, self.lines.bound(&self.bindings_in(cell)));
        session.enter(&lines)?;
        session.hook("prepare", &lines.prepare)?;
        let input = lines.input.as_ref().map(Path::new);
        if let Some(missing) = input.filter(|path| !path.exists() || path.is_dir()) {
            return Err(Unready(format!("there is no input file {}", missing.display())).into());
        }
        let mut finished = run(job.input(input).output(session.output.clone()))?;
        session.hook("conclude", &lines.conclude)?;
        let ignored = finished.code.is_some_and(|code| match &session.ignored {
            Ignored::Nothing => false,
            Ignored::Statuses(statuses) => statuses.contains(&code),
            Ignored::Everything => true,
        });
        if ignored {
            finished.problem = None;
        }
        Ok(finished)
    }
}
