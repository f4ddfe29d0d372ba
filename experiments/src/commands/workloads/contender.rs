//! An engine that is named on the command line, and single runs of it.

use std::path::{self, Path};
use std::time::Duration;

use anyhow::{Context, Result};
use toml::Spanned;

use crate::measure::{Launch, Misrun, Runner, Task};
use crate::project::Project;
use crate::project::engine::Engine;
use crate::project::invocation::Invocation;
use crate::project::template::Template;
use crate::record::Settings;
use crate::words::unknown;

/// A slow engine on a long size is not hung.
pub const LIMIT: Duration = Duration::from_secs(300);

/// The project's program, a peer, or another program with the same command line.
pub struct Contender {
    /// As it was typed.
    pub name: String,
    invocation: Invocation,
}

/// The hashes of what a run printed, or nothing if that varies, and of the files that it wrote.
#[derive(Clone, PartialEq, Eq)]
pub struct Answer {
    pub output: String,
    pub written: Vec<String>,
}

/// What one run answered, and how long it took.
#[derive(Clone)]
pub struct Run {
    pub answer: Answer,
    pub execute_ms: f64,
    pub total_ms: f64,
}

impl Contender {
    /// The one that a name or a path stands for. Any further words are options for it.
    pub fn named(project: &Project, line: &str) -> Result<Self> {
        let words =
            shlex::split(line).with_context(|| format!("a quote is not closed in `{line}`"))?;
        let (name, options) = words.split_first().context("an engine's name is empty")?;
        let config = &project.config;
        let own = || Ok(Engine::find(project)?.with(&Settings::new()));
        let invocation = if *name == config.name {
            own()?
        } else if let Some(peer) = config.peer.iter().find(|peer| peer.name == *name) {
            Invocation::peer(project, peer, own)?
        } else if Path::new(name).is_file() {
            Invocation::of(project, path::absolute(name)?)?
        } else {
            let peers = config.peer.iter().map(|peer| &peer.name);
            return Err(unknown("engine", name, peers.chain([&config.name])));
        };
        Ok(Self {
            name: line.into(),
            invocation: invocation.with_words(options.iter().map(Into::into)),
        })
    }

    /// The reference for the workload `name`, which is run by `command`.
    pub fn reference(project: &Project, name: &str, command: &Spanned<Template>) -> Self {
        Self {
            name: format!("the reference for {name}"),
            invocation: Invocation::reference(project, command),
        }
    }

    /// The same engine, counting fuel that never runs out.
    pub fn metered(self) -> Result<Self> {
        let fuel = self
            .invocation
            .spell("fuel", "fuel", 10u64.pow(15).to_string().as_ref())?;
        Ok(Self {
            invocation: self.invocation.with_words(fuel),
            ..self
        })
    }

    /// Runs a task once, whatever it prints. The inner error is the engine's failure.
    pub fn run(&self, task: &Task) -> Result<Result<Run, Misrun>> {
        let phases = !self.invocation.phases().is_empty();
        let arm = (
            self.name.clone(),
            Launch::Engine(self.invocation.clone().into()),
        );
        let mut task = task.clone();
        (task.cell.output, task.written) = (None, None);
        let timing = match Runner::new(vec![arm], LIMIT, None)?.sample(0, &mut task) {
            Ok(timing) => timing,
            Err(error) => return error.downcast().map(Err),
        };
        let total_ns = timing.total_ns(phases);
        Ok(Ok(Run {
            answer: Answer {
                output: task.cell.output.unwrap_or_default(),
                written: task.written.unwrap_or_default(),
            },
            execute_ms: if phases { timing.execute_ns } else { total_ns } as f64 / 1e6,
            total_ms: total_ns as f64 / 1e6,
        }))
    }
}
