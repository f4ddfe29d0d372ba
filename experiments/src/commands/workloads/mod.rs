//! `workloads`: keeping a manifest true, and running its workloads on any engine.

mod answers;
mod contender;
mod sizing;
mod timings;

use anyhow::Result;
use toml_edit::{Array, Item, Table, TableLike};

use super::{Exit, say};
use crate::measure::machine::Lock;
use crate::project::corpus::{Corpus, Workload};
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
        if works.is_empty() {
            hash_as_given(project, workload)?;
            continue;
        }
        let mut sizes = Vec::new();
        for (size, work) in works {
            let task = workload.task()?.at_size(work.to_string(), work);
            sizes.push((size, work, answers::right(project, workload, task)?.output));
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

/// Writes the answer of a workload that takes no work size.
fn hash_as_given(project: &Project, workload: &Workload) -> Result<Exit> {
    let answer = answers::right(project, workload, workload.task()?)?;
    let (path, name) = (&workload.manifest.path, &workload.name);
    TomlFile::edit(path, "workload", name, |entry| {
        if !answer.output.is_empty() {
            set(entry, "sha256", answer.output.as_str());
        }
        if !answer.written.is_empty() {
            set(entry, "output_sha256", Array::from_iter(&answer.written));
        }
    })?;
    say(format!("{name}: as given"))
}

/// The table under a key, which is added if it is missing.
fn table<'a>(parent: &'a mut dyn TableLike, key: &str) -> &'a mut dyn TableLike {
    let mut empty = Table::new();
    empty.set_implicit(true);
    let item = parent.entry(key).or_insert(Item::Table(empty));
    item.as_table_like_mut().expect("the manifest was read")
}
