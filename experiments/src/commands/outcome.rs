//! How `bench` and `compare` end: what they print, and their exit status.

use anyhow::Result;
use serde_json::{Value, json};

use super::{Exit, say, status};
use crate::project::Project;
use crate::record::{Kind, Record};
use crate::report;
use crate::rule::{Change, Decision, Verdict};

/// A record larger than this weighs on every clone.
const LARGE_RECORD: u64 = 1_000_000;

#[derive(clap::Args)]
pub struct Outcome {
    /// Exit with status 3 if a valid measurement has another verdict
    #[arg(long, value_name = "VERDICT")]
    pub expect: Option<Verdict>,
    /// Print the outcome as one JSON object
    #[arg(long)]
    pub json: bool,
    /// Also show each workload at each size, and each point of the search for the break-even
    #[arg(long)]
    cells: bool,
}

impl Outcome {
    pub fn finish(&self, project: &Project, record: &Record) -> Result<Exit> {
        self.finish_with(project, record, None)
    }

    /// The same, with one more key for the JSON.
    pub fn finish_with(
        &self,
        project: &Project,
        record: &Record,
        more: Option<(&str, Value)>,
    ) -> Result<Exit> {
        if record.context.scratch.is_none() {
            if record.experiment.kind != Kind::Compare {
                status::update_ledger(project)?;
            }
            let size: u64 = record
                .folder
                .read_dir()?
                .flatten()
                .filter_map(|file| file.metadata().ok())
                .map(|file| file.len())
                .sum();
            if size > LARGE_RECORD {
                eprintln!(
                    "warning: the record takes {} KB; fewer cases or arms would keep it under 1,000.",
                    size / 1000
                );
            }
        }
        say(if self.json {
            let mut json = as_json(record);
            more.into_iter().for_each(|(key, value)| json[key] = value);
            json.to_string()
        } else {
            report::summary(record, self.cells)
        })?;
        Ok(self.exit(record))
    }

    /// The exit status.
    pub fn exit(&self, record: &Record) -> Exit {
        match (record.results.verdict(), self.expect) {
            (Verdict::Invalid, _) => Exit::ERROR,
            (verdict, Some(expected)) if verdict != expected => {
                eprintln!("error: the verdict is {verdict}, and {expected} was expected");
                Exit::UNEXPECTED
            }
            _ => Exit::OK,
        }
    }
}

/// The featured challenger's change in one word. An invalid record's is unclear.
pub fn change_of(record: &Record) -> Change {
    let decision = record.results.decision();
    let valid = decision.filter(|decision| decision.verdict != Verdict::Invalid);
    valid
        .and_then(Decision::featured)
        .map_or(Change::Unclear, |featured| {
            Change::of(featured.time, record.experiment.plan.margin_ppm)
        })
}

fn as_json(record: &Record) -> Value {
    let decision = record.results.decision();
    let featured = decision.and_then(Decision::featured);
    let results = decision
        .zip(featured)
        .and_then(|(decision, featured)| decision.challenger(&featured.arm));
    let cells = record.experiment.cells.iter().zip(results.iter().flat_map(|each| &each.cells)).map(|(cell, result)| {
        json!({ "workload": cell.workload, "size": cell.size, "work": cell.work, "verdict": result.verdict, "time_ppm": result.time })
    });
    json!({
        "record": record.folder.to_string_lossy(),
        "verdict": record.results.verdict(),
        "change": change_of(record),
        "winner": record.results.winner(),
        "citable": record.context.scratch.is_none(),
        "arm": featured.map(|judgement| &judgement.arm),
        "time_ppm": featured.map(|judgement| judgement.time),
        "break_even": decision.and_then(Decision::headline),
        "answer": report::answer(&record.experiment, &record.results),
        "cells": cells.collect::<Vec<_>>(),
    })
}
