//! `workloads`: keeping a manifest true, and running its workloads on any engine.

mod contender;
mod sizing;
mod timings;

use anyhow::{Context, Result, bail};
use toml_edit::{Item, Table, TableLike};

use self::contender::Contender;
use super::{Exit, say};
use crate::measure::machine::Lock;
use crate::measure::process::Job;
use crate::project::corpus::{Corpus, Workload};
use crate::project::invocation::{Call, Invocation};
use crate::project::{Project, TomlFile, set};

#[derive(clap::Subcommand)]
pub enum Action {
    /// Check each output, and print each engine's time. It is a quick look, and leaves no record
    Run(timings::Args),
    /// Write each size's expected output into the manifest
    Hash {
        /// Workloads and sets of them [default: all]
        names: Vec<String>,
    },
    /// Choose the sizes from the peers' timings, and write them with their outputs
    Size {
        /// Workloads and sets of them [default: all]
        names: Vec<String>,
    },
}

pub fn run(project: &Project, action: &Action) -> Result<Exit> {
    let corpus = Corpus::load(project)?;
    let (names, resize) = match action {
        Action::Run(args) => return timings::run(project, &corpus, args),
        Action::Hash { names } => (names, false),
        Action::Size { names } => (names, true),
    };
    if project.corpus.is_none() {
        project.require_checkout("changing a manifest")?;
    }
    let _lock = resize.then(Lock::take).transpose()?;
    for workload in corpus.chosen(&corpus.workloads_or(names, &[]))? {
        let works = match resize {
            true => sizing::choose(project, workload)?,
            false => workload.works(),
        };
        let mut sizes = Vec::new();
        for (size, work) in works {
            sizes.push((size, work, answer(project, workload, work)?));
        }
        TomlFile::edit(
            &workload.manifest.path,
            "workload",
            &workload.name,
            |entry| {
                for (size, work, hash) in &sizes {
                    let size = table(table(entry, "sizes"), size);
                    set(size, "work", *work);
                    set(size, "sha256", hash.as_str());
                }
            },
        )?;
        let each = sizes.iter().map(|(size, work, _)| format!("{size} {work}"));
        say(format!(
            "{}: {}",
            workload.name,
            Vec::from_iter(each).join(", ")
        ))?;
    }
    Ok(Exit::OK)
}

/// The table under a key, which is added if it is missing.
fn table<'a>(parent: &'a mut dyn TableLike, key: &str) -> &'a mut dyn TableLike {
    let mut empty = Table::new();
    empty.set_implicit(true);
    let item = parent.entry(key).or_insert(Item::Table(empty));
    item.as_table_like_mut().expect("the manifest was read")
}

/// The hash of what the manifest's reference prints; without one, of what two peers agree on.
fn answer(project: &Project, workload: &Workload, work: i64) -> Result<String> {
    let name = &workload.name;
    let task = workload.task()?.dialled(work.to_string(), work);
    if let Some(reference) = &workload.manifest.reference {
        let call = Call {
            workload: name,
            module: task.cell.module.as_ref().map(|_| &*task.module),
            work: Some(work),
            args: &task.args(),
            ..Call::default()
        };
        let words = Invocation::none(project).fill(reference.get_ref(), &call)?;
        let job = Job::new(&words, contender::LIMIT).dir(&project.root);
        let ran = job.input(task.input().as_deref()).run();
        let ran = ran.with_context(|| format!("the reference for {name} is not at hand"))?;
        return Ok(ran
            .succeeded(&format!("the reference for {name}"))?
            .output_hash()?);
    }
    let mut answers = Vec::new();
    for peer in &project.config.peers.references {
        if let Ok(run) = Contender::named(project, peer)?.run(&task)? {
            if answers.contains(&run.output) {
                return Ok(run.output);
            }
            answers.push(run.output);
        }
    }
    bail!(
        "{name}'s manifest has no `reference` in lab.toml, and no two of the peers' `references` agree on its output for {work}"
    )
}
