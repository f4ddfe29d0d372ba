//! `report`: the Markdown for a pull request.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::adr::encoded;
use super::{Exit, say};
use crate::project::Project;
use crate::record::Record;
use crate::report;

#[derive(clap::Args)]
pub struct Args {
    /// A record's folder, or a gate for its newest record [default: the newest of all]
    #[arg(conflicts_with = "since")]
    record: Option<PathBuf>,
    /// Report every record that this git revision lacks
    #[arg(long, value_name = "REF")]
    since: Option<String>,
    /// The address of the checkout's top, to put before each link
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
}

pub fn run(project: &Project, args: &Args) -> Result<Exit> {
    let folders =
        match (&args.record, &args.since) {
            (Some(name), _) => vec![project.store.find(name)?],
            (_, Some(revision)) => {
                let known = project.git([
                    "ls-tree",
                    "-r",
                    "-d",
                    "--name-only",
                    &project.commit_of(revision)?,
                ])?;
                let mut folders = project.store.records();
                folders.retain(|folder| {
                    let path = project.relative(folder);
                    known.lines().all(|line| line != path)
                });
                if folders.is_empty() {
                    return say(format!(
                        "No record has been added since {}.",
                        report::figures::text(revision)
                    ));
                }
                folders
            }
            _ => vec![project.store.newest().with_context(|| {
                format!("there is no record in {}", project.store.root.display())
            })?],
        };
    let base = args.base_url.as_ref().map_or(String::new(), |url| {
        format!("{}/", url.trim_end_matches('/'))
    });
    let review = |folder: &PathBuf| {
        Ok(report::review(
            &Record::open(folder)?,
            &format!("{base}{}", encoded(&project.relative(folder))),
        ))
    };
    say(folders
        .iter()
        .map(review)
        .collect::<Result<Vec<String>>>()?
        .join("\n---\n\n"))
}
