//! What `compare` is asked of the project's own program: its commits, or its gates.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::parameters::{Parameter, combinations, factorial, label};
use super::question::Texts;
use super::{Comparison, revisions};
use crate::measure::Task;
use crate::project::corpus::Corpus;
use crate::project::engine::{self, Engine};
use crate::project::revision::Builds;
use crate::project::{Project, registry};
use crate::record::Settings;

/// What the program is run on.
#[derive(Clone, Debug, Default, clap::Args, Deserialize)]
#[serde(default)]
#[command(next_help_heading = "The project's program")]
pub struct Workloads {
    /// The workloads and sets of them [default: lab.toml's]
    #[arg(long, value_delimiter = ',', value_name = "NAME,...")]
    workloads: Vec<String>,
    /// Their sizes [default: lab.toml's]
    #[arg(long, value_delimiter = ',', value_name = "SIZE,...")]
    sizes: Vec<String>,
    /// Give every run an option that lab.toml spells, such as repeat=100
    #[arg(long = "option", value_name = "NAME=VALUE")]
    options: Vec<String>,
}

impl Workloads {
    pub fn tasks(&self, project: &Project) -> Result<Vec<Task>> {
        let (corpus, defaults) = (Corpus::load(project)?, &project.config.defaults);
        let mut tasks = corpus.tasks(
            &corpus.workloads_or(&self.workloads, &defaults.workloads),
            &corpus.sizes_or(&self.sizes, &defaults.sizes),
        )?;
        for option in &self.options {
            let (name, value) = (option.split_once('='))
                .with_context(|| format!("the option `{option}` needs a name and an ="))?;
            for task in &mut tasks {
                task.program.options.push((name.into(), value.into()));
                // The option may change what is printed, so the arms need only agree.
                task.cell.output = None;
            }
        }
        Ok(tasks)
    }

    pub fn are_given(&self) -> bool {
        [&self.workloads, &self.sizes, &self.options]
            .iter()
            .any(|list| !list.is_empty())
    }
}

/// Which builds or settings of the program are the arms.
#[derive(Clone, Debug, Default, clap::Args, Deserialize)]
#[serde(default)]
#[command(next_help_heading = "The project's program")]
pub struct Variants {
    /// A commit to build and measure, the incumbent first; or a range of them, A..B
    #[arg(long = "rev", value_name = "REV", conflicts_with = "Commands")]
    revisions: Vec<String>,
    /// A gate's values, the incumbent first. Two or three gates of two values each are run in every combination; one value holds a gate
    #[arg(
        long = "gate",
        value_name = "NAME=VALUE,...",
        conflicts_with = "Commands"
    )]
    #[serde(skip)]
    gate_list: Vec<String>,
    #[arg(skip)]
    gates: BTreeMap<String, Texts>,
    #[arg(skip)]
    hold: BTreeMap<String, Texts>,
}

impl Variants {
    pub fn are_given(&self) -> bool {
        !(self.revisions.is_empty() && self.gate_list.is_empty() && self.gates.is_empty())
    }

    /// The gates that vary, and those that are held.
    fn gates(&self, project: &Project) -> Result<(Vec<Parameter>, Settings)> {
        let mut all = super::question::listed(&self.gates)?;
        all.extend(super::question::listed(&self.hold)?);
        for written in &self.gate_list {
            let (name, values) = (written.split_once('='))
                .with_context(|| format!("give the values of the gate, as in {written}=off,on"))?;
            all.push(Parameter::list(name, values)?);
        }
        if all.is_empty() {
            return Ok(Default::default());
        }
        let known = engine::gates(project)?;
        for (index, Parameter { name, values }) in all.iter().enumerate() {
            let gate = registry::find(&known, name)?;
            values.iter().try_for_each(|value| gate.allows(value))?;
            ensure!(
                all[..index].iter().all(|other| other.name != *name),
                "the gate {name} is given twice"
            );
        }
        let (varied, held): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|gate| gate.values.len() > 1);
        let held = held
            .into_iter()
            .map(|mut gate| (gate.name, gate.values.remove(0)));
        Ok((varied, held.collect()))
    }

    /// Builds what is to be compared.
    pub fn comparison(&self, project: &Project, workloads: &Workloads) -> Result<Comparison> {
        let (varied, hold) = self.gates(project)?;
        if !self.revisions.is_empty() {
            ensure!(
                varied.is_empty(),
                "commits are the arms, so a gate can only be held at one value"
            );
            let builds = Builds::of(project, "`compare --rev`")?;
            let (commits, tasks) = (
                revisions::commits(project, &self.revisions)?,
                workloads.tasks(project)?,
            );
            Comparison::check_size(commits.len(), tasks.len())?;
            let built = commits.iter().map(|commit| builds.get(commit));
            return revisions::comparison(
                project,
                &built.collect::<Result<Vec<_>>>()?,
                &hold,
                tasks,
            );
        }

        ensure!(
            !varied.is_empty(),
            "give a gate two values or more, as in --gate NAME=off,on"
        );
        let mut comparison = Comparison::of_program(project, workloads.tasks(project)?)?;
        let names: Vec<String> = varied.iter().map(|gate| gate.name.clone()).collect();
        let arms = match &names[..] {
            [name] => {
                comparison.terms.question = format!("Which value of {name} is fastest?");
                combinations(&varied)?
            }
            _ => {
                comparison.combine(names);
                factorial(&varied)?
            }
        };
        let engine = Engine::find(project)?;
        engine.describe(&mut comparison.context);
        let arm = |own: Settings| {
            engine.arm(
                &label(&own),
                hold.clone().into_iter().chain(own.clone()).collect(),
            )
        };
        comparison.arms = arms.into_iter().map(arm).collect();
        Ok(comparison)
    }
}
