//! `compare --rev`: building revisions of the engine, away from the work tree.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::bench;
use super::compare::Comparison;
use crate::measure::process::Job;
use crate::measure::{DEFAULT_LIMIT, Launch};
use crate::project::corpus::Corpus;
use crate::project::invocation::Invocation;
use crate::project::{Project, cache, engine, hash_file};
use crate::record::Terms;

/// Link order alone moves a result by this much, in ppm, and a twin cannot see it.
const LINK_ORDER: i64 = 16_000;

pub fn build(
    project: &Project,
    revisions: &[String],
    workloads: &[String],
    sizes: &[String],
    quick: bool,
) -> Result<Comparison> {
    project.require_checkout("`compare --rev`")?;
    ensure!(
        (2..=26).contains(&revisions.len()),
        "give --rev twice: the incumbent, then the challenger"
    );
    let commits: Vec<String> = revisions
        .iter()
        .map(|revision| project.commit_of(revision))
        .collect::<Result<_>>()?;
    let tasks = bench::tasks(&Corpus::load(project)?, workloads, sizes, quick)?;

    let folder = cache().join("revisions");
    fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
    let mut arms = Vec::new();
    for (revision, commit) in revisions.iter().zip(&commits) {
        eprintln!("Building {revision} ({commit:.12}).");
        let binary = folder.join(format!("breakeven-{}", arms.len()));
        fs::copy(
            build_commit(project, commit, &folder)
                .with_context(|| format!("cannot build {revision}"))?,
            &binary,
        )?;
        let launch = Launch::Engine(Invocation::of(project, binary.clone())?.into());
        arms.push((
            format!("breakeven run, built at {commit:.12}"),
            launch,
            hash_file(&binary)?,
        ));
    }
    let question = format!(
        "Is the engine faster at {} than at {}?",
        revisions[1..].join(" or "),
        revisions[0]
    );
    Ok(Comparison {
        terms: Terms {
            question,
            widen_ppm: LINK_ORDER,
            ..Terms::default()
        },
        arms,
        tasks,
    })
}

/// Revisions share a target folder, so that their dependencies are built once.
fn build_commit(project: &Project, commit: &str, folder: &std::path::Path) -> Result<PathBuf> {
    let sources = tempfile::tempdir_in(folder)?;
    let archive = sources.path().join("sources.tar");
    project.git([
        OsStr::new("archive"),
        "--output".as_ref(),
        archive.as_ref(),
        commit.as_ref(),
    ])?;
    // With -m the files are new, so cargo cannot take one revision's build for another's.
    let tar: [OsString; 5] = [
        "tar".into(),
        "-xmf".into(),
        archive.into(),
        "-C".into(),
        sources.path().into(),
    ];
    Job::new(&tar, DEFAULT_LIMIT).run()?.succeeded("tar")?;
    engine::build(project, sources.path(), Some(&folder.join("target")))
}
