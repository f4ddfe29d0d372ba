//! Running a record's arms again, to see inside them.

use std::collections::BTreeMap;
use std::fs;

use anyhow::{Context, Result, bail};

use crate::commands::compare::{Comparison, recipe, revisions, scripts};
use crate::measure::machine::Lock;
use crate::measure::{Runner, Task};
use crate::project::Project;
use crate::project::corpus::Corpus;
use crate::project::engine::Engine;
use crate::project::revision::Builds;
use crate::record::{Arm, Cell, Experiment, INCUMBENT, Kind, Record};
use crate::rule::stats::median;

/// The option of `lab.toml` that has a run profile its guest.
pub const PROFILE: &str = "profile";

/// How many profiles of each arm are taken, since one is a rough sample.
const PROFILES: usize = 5;

/// Each function's cost.
pub type Costs = BTreeMap<String, i64>;

fn corpus_task(project: &Project, cell: &Cell) -> Result<Task> {
    let corpus = Corpus::load(project)?;
    let tasks = corpus.tasks(
        std::slice::from_ref(&cell.workload),
        std::slice::from_ref(&cell.size),
    );
    let task = tasks.ok().and_then(|mut tasks| tasks.pop());
    task.filter(|task| (&task.cell.module, task.cell.work) == (&cell.module, cell.work))
        .with_context(|| {
            format!(
                "the workloads at hand do not have {} as it was measured",
                cell.workload
            )
        })
}

/// The record's two arms and its one cell, ready to run again.
pub fn rebuild(project: &Project, record: &Record, arm: usize, cell: usize) -> Result<Comparison> {
    let Experiment {
        arms, cells, kind, ..
    } = &record.experiment;
    let (pair, context) = ([&arms[INCUMBENT], &arms[arm]], &record.context);
    let mut comparison = if !context.commits.is_empty() {
        let builds = Builds::of(project, "building its commits")?;
        let built = pair.iter().map(|arm| {
            let commit = context
                .commits
                .get(&arm.name)
                .context("an arm has no commit")?;
            builds.get(&project.commit_of(commit)?)
        });
        let tasks = vec![corpus_task(project, &cells[cell])?];
        revisions::comparison(
            project,
            &built.collect::<Result<Vec<_>>>()?,
            &pair[0].gates,
            tasks,
        )?
    } else if *kind == Kind::Compare && pair[0].gates.is_empty() {
        let mut all = scripts::comparison(project, &recipe::recall(record)?)?;
        all.arms
            .retain(|(arm, _)| pair.iter().any(|each| each.name == arm.name));
        all.tasks = vec![all.tasks.swap_remove(cell)];
        all
    } else {
        let mut comparison =
            Comparison::of_program(project, vec![corpus_task(project, &cells[cell])?])?;
        let engine = Engine::find(project)?;
        if !context.binaries.values().any(|hash| *hash == engine.hash) {
            eprintln!(
                "warning: the functions are those of today's build, which is not the one that was measured."
            );
        }
        let settings = |arm: &Arm| {
            let then = context
                .defaults
                .clone()
                .into_iter()
                .chain(arm.gates.clone());
            then.filter(|(name, _)| engine.gate(name).is_ok()).collect()
        };
        comparison.arms = pair
            .iter()
            .map(|arm| engine.arm(&arm.name, settings(arm)))
            .collect();
        comparison
    };
    comparison.context.cores = context.cores;
    comparison.tasks[0].program.varies = true;
    Ok(comparison)
}

/// The median nanoseconds that each of the guest's functions took itself.
pub fn guest_costs(runner: &Runner, task: &Task) -> Result<[Costs; 2]> {
    let folder = tempfile::tempdir()?;
    let (stem, mut task) = (folder.path().join("profile"), task.clone());
    task.program
        .options
        .push((PROFILE.into(), stem.to_string_lossy().into()));
    let (_lock, mut profiles) = (Lock::take()?, [Vec::new(), Vec::new()]);
    for arm in (0..2 * PROFILES).map(|run| run % 2) {
        runner.sample(arm, &mut task)?;
        let path = stem.with_extension("folded");
        let folded = fs::read_to_string(&path).context("the program wrote no folded stacks")?;
        fs::remove_file(path)?;
        let mut costs = Costs::new();
        for line in folded.lines().filter(|line| !line.is_empty()) {
            let Some((stack, Ok(micros))) = line
                .rsplit_once(' ')
                .map(|(stack, n)| (stack, n.parse::<u32>()))
            else {
                bail!("`{line:.80}` is not a folded stack with its count");
            };
            let leaf = stack.rsplit(';').next().unwrap_or(stack);
            *costs.entry(leaf.into()).or_default() += 1000 * i64::from(micros);
        }
        profiles[arm].push(costs);
    }
    Ok(profiles.map(|all| {
        let middle = |name: &String| {
            median(
                all.iter()
                    .map(|costs| costs.get(name).copied().unwrap_or(0)),
            )
        };
        (all.iter().flat_map(Costs::keys))
            .map(|name| (name.clone(), middle(name)))
            .collect()
    }))
}
