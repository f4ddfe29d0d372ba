//! `report`: the Markdown for a pull request. It leads with a line for each record, and folds the
//! rest.

use std::cmp::Reverse;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::adr::encoded;
use super::{Exit, say};
use crate::project::{Project, registry};
use crate::record::Record;
use crate::report;
use crate::report::figures::{plural, text};

/// GitHub takes 65,536 characters in a comment, and whoever posts it adds a few.
const MOST_BYTES: usize = 60_000;

#[derive(clap::Args)]
pub struct Args {
    /// A record's folder, or a gate for its newest record [default: the newest of all]
    #[arg(conflicts_with = "since")]
    record: Option<PathBuf>,
    /// Report every record that this git revision lacks
    #[arg(long, value_name = "REF")]
    since: Option<String>,
    /// The address of the checkout's top, to put before each link: https://HOST/OWNER/REPO/blob/REF
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
}

/// How much a record counts for, the most first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    Deciding,
    Newest,
    Earlier,
}

pub fn run(project: &Project, args: &Args) -> Result<Exit> {
    let folders =
        match (&args.record, &args.since) {
            (Some(name), _) => vec![project.store.find(name)?],
            (_, Some(revision)) => added_since(project, revision)?,
            _ => vec![(project.store.newest()).with_context(|| {
                format!("there is no record in {}", project.store.root.display())
            })?],
        };
    if let (Some(revision), []) = (&args.since, folders.as_slice()) {
        return say(format!(
            "No record has been added since {}.",
            text(revision)
        ));
    }
    let base = args.base_url.as_deref();
    let [pages, files] =
        ["blob", "raw"].map(|view| base.map_or(String::new(), |url| top(url, view)));

    let (mut lines, mut folds) = (String::new(), Vec::new());
    for (standing, record) in ranked(project, &folders)? {
        let folder = encoded(&project.relative(&record.folder));
        lines += &line(&record, standing, &format!("{pages}{folder}"));
        folds.push(report::folded(&record, &format!("{files}{folder}")));
    }
    let mut comment = lines;
    let mut folds = folds.into_iter().peekable();
    while let Some(fold) = folds.next_if(|fold| comment.len() + fold.len() < MOST_BYTES) {
        comment += &format!("\n{fold}");
    }
    if folds.len() > 0 {
        let rest = plural(folds.len(), "record");
        comment += &format!(
            "\nThere is no room for the detail of the last {rest}; follow the links above."
        );
    }
    say(comment)
}

fn added_since(project: &Project, revision: &str) -> Result<Vec<PathBuf>> {
    let commit = project.commit_of(revision)?;
    let known = project.git(["ls-tree", "-r", "-d", "--name-only", &commit])?;
    let mut folders = project.store.records();
    folders.retain(|folder| {
        let path = project.relative(folder);
        known.lines().all(|line| line != path)
    });
    Ok(folders)
}

/// The records by their standing, and then the newest first.
fn ranked(project: &Project, folders: &[PathBuf]) -> Result<Vec<(Standing, Record)>> {
    let gates = match project.is_checkout {
        true => registry::declared(project)?,
        false => Vec::new(),
    };
    let mut ranked = Vec::new();
    for folder in folders {
        let (record, path) = (Record::open(folder)?, project.relative(folder));
        let tries = (record.experiment.plan.gate.as_ref())
            .map_or(Vec::new(), |gate| project.store.records_of(gate));
        let standing = if gates.iter().any(|gate| gate.record.as_ref() == Some(&path)) {
            Standing::Deciding
        } else if tries
            .iter()
            .rev()
            .skip(1)
            .any(|each| project.relative(each) == path)
        {
            Standing::Earlier
        } else {
            Standing::Newest
        };
        ranked.push((standing, record));
    }
    ranked.sort_by_key(|(standing, record)| (*standing, Reverse(record.experiment.time.clone())));
    Ok(ranked)
}

/// A record's line. `folder` is the address of its folder.
fn line(record: &Record, standing: Standing, folder: &str) -> String {
    let note = match standing {
        Standing::Deciding => " (decides the gate)",
        Standing::Newest => "",
        Standing::Earlier => " (an earlier try)",
    };
    format!(
        "- **{}: {}**{note}. {} [Record {}]({folder}/report.md)\n",
        text(record.experiment.topic()),
        text(&report::verdict(&record.results)),
        text(&report::answer(&record.experiment, &record.results)),
        record.short_id()
    )
}

/// What goes before a path from the checkout's top. A forge renders a page only under `blob`, and
/// serves an image only under `raw`, so the one in the address is changed to the `view` wanted.
fn top(url: &str, view: &str) -> String {
    let mut parts: Vec<&str> = url.trim_end_matches('/').split('/').collect();
    // The scheme, the host, the owner and the repository come first.
    let mut later = parts.iter_mut().skip(5);
    if let Some(part) = later.find(|part| ["blob", "raw", "tree"].contains(part)) {
        *part = view;
    }
    parts.join("/") + "/"
}
