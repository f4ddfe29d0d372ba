//! `status` and the ledger: each gate's state, break-even and evidence.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};

use super::adr::encoded;
use super::{Exit, say};
use crate::project::registry::{Gate, GateKind, State};
use crate::project::{Project, engine, tries};
use crate::record::{Kind, Record, name_of, write_whole};
use crate::report::figures::text;
use crate::report::table::{Table, row};
use crate::report::{self, prose};

#[derive(clap::Args)]
pub struct Args {
    /// Print a JSON array
    #[arg(long)]
    json: bool,
    /// Also write the ledger, results/README.md
    #[arg(long)]
    write: bool,
}

/// A gate, or a topic such as `peers`, and what is known of it.
struct Entry {
    name: String,
    gate: Option<Gate>,
    /// The deciding record, or else the newest.
    record: Option<Result<Record>>,
    /// The path of that record, or of a proposal's ADR, from the root.
    evidence: Option<String>,
    records: usize,
    /// The place of that record among them, from 1.
    number: Option<usize>,
    /// The newest record, if it is not the deciding one.
    newer: Option<Record>,
}

fn entries(project: &Project, gates: Vec<Gate>) -> Vec<Entry> {
    let mut topics = project.store.topics();
    // A comparison of commands decides nothing that the ledger keeps.
    topics.retain(|topic| topic != Kind::Compare.word());
    topics.retain(|topic| gates.iter().all(|gate| gate.name != *topic));
    let gates = gates
        .into_iter()
        .filter(|gate| gate.kind != GateKind::Test)
        .map(|gate| (gate.name.clone(), Some(gate)));
    let entry = |(name, gate): (String, Option<Gate>)| {
        let folders = project.store.records_of(&name);
        let named = gate.as_ref().and_then(|gate| gate.record.clone());
        let deciding = folders.iter().find(|folder| {
            named
                .as_ref()
                .is_some_and(|named| name_of(folder) == name_of(Path::new(named)))
        });
        let shown = deciding.or(folders.last());
        Entry {
            record: shown.map(|folder| Record::skim(folder)),
            evidence: shown.map(|folder| project.relative(folder)).or(named),
            records: folders.len(),
            number: (1..)
                .zip(&folders)
                .find(|each| Some(each.1) == shown)
                .map(|each| each.0),
            newer: folders
                .last()
                .filter(|&newest| Some(newest) != shown)
                .and_then(|newest| Record::skim(newest).ok()),
            name,
            gate,
        }
    };
    gates
        .chain(topics.into_iter().map(|topic| (topic, None)))
        .map(entry)
        .collect()
}

impl Entry {
    fn row(&self) -> Vec<String> {
        let (default, state) = self
            .gate
            .as_ref()
            .map(|gate| (gate.default.as_str(), gate.state.word()))
            .unwrap_or_default();
        let (mut verdict, mut time, mut even) = Default::default();
        match &self.record {
            Some(Ok(record)) => {
                let decision = record.results.decision();
                let is_declined = self
                    .gate
                    .as_ref()
                    .is_some_and(|gate| gate.state == State::Declined);
                verdict = match is_declined && record.has_no_measurable_gain() {
                    true => "no measurable gain".into(),
                    false => report::verdict(&record.results),
                };
                time = prose::featured_time(&record.results);
                even = decision.and_then(|each| prose::break_even(&record.experiment, each));
            }
            Some(Err(_)) => verdict = "unreadable".into(),
            None => {}
        }
        if let Some(newer) = &self.newer {
            verdict += &format!(" (newest: {})", report::verdict(&newer.results));
        }
        row![
            self.name,
            default,
            state,
            verdict,
            time.unwrap_or_default(),
            even.unwrap_or_default(),
            (self.number).map_or(String::new(), |number| format!(
                "{number} of {}",
                self.records
            )),
            self.evidence.as_deref().unwrap_or_default()
        ]
    }

    fn json(&self) -> Value {
        let record = self.record.as_ref().and_then(|record| record.as_ref().ok());
        json!({
            "name": self.name,
            "default": self.gate.as_ref().map(|gate| &gate.default),
            "state": self.gate.as_ref().map(|gate| gate.state),
            "verdict": record.map(|record| record.results.verdict()),
            "break_even": record.and_then(|record| record.results.decision()?.headline()),
            "evidence": self.evidence,
            "records": self.records,
        })
    }
}

fn table(entries: &[Entry]) -> Table {
    Table::new(
        "",
        &[
            "Gate",
            "Default",
            "State",
            "Verdict",
            "Total time",
            "Break-even",
            "Try",
            "Evidence",
        ],
        entries.iter().map(Entry::row),
    )
}

pub fn run(project: &Project, args: &Args) -> Result<Exit> {
    if args.write {
        write_ledger(project)?;
    }
    let gates = engine::gates(project).unwrap_or_else(|error| {
        eprintln!("warning: only records are listed: {error:#}");
        Vec::new()
    });
    let entries = entries(project, gates);
    for error in entries
        .iter()
        .filter_map(|entry| entry.record.as_ref()?.as_ref().err())
    {
        eprintln!("warning: {error:#}");
    }
    say(if args.json {
        entries
            .iter()
            .map(Entry::json)
            .collect::<Value>()
            .to_string()
    } else {
        table(&entries).aligned()
    })
}

pub fn ledger_path(project: &Project) -> PathBuf {
    project.store.root.join("README.md")
}

/// Every try of each gate that has had several, with the edit to the plan that came before it.
fn tries_section(project: &Project, entries: &[Entry]) -> String {
    let mut rows = Vec::new();
    for entry in entries
        .iter()
        .filter(|entry| entry.gate.is_some() && entry.records > 1)
    {
        // A record that cannot be read is the audit's to report.
        let all = tries::of(&project.store, &entry.name).unwrap_or_default();
        for (index, record) in all.iter().enumerate() {
            let edit = all[..index]
                .last()
                .and_then(|last| tries::edit(last, tries::plan_of(record)));
            rows.push(row![
                entry.name,
                name_of(&record.folder),
                report::verdict(&record.results),
                prose::featured_time(&record.results).unwrap_or_default(),
                record.as_try().workloads.join(", "),
                edit.unwrap_or_default()
            ]);
        }
    }
    if rows.is_empty() {
        return String::new();
    }
    let header = [
        "Gate",
        "Record",
        "Verdict",
        "Total time",
        "Workloads",
        "Edits to the plan",
    ];
    format!(
        "\n## Tries\n\nEvery record of each gate that was measured more than once, oldest first.\n\n{}",
        Table::new("", &header, rows).markdown()
    )
}

/// The ledger as it should be now.
pub fn ledger(project: &Project) -> Result<String> {
    let entries = entries(project, engine::gates(project)?);
    let mut markdown = table(&entries).markdown();
    let inside = project.relative(&project.store.root) + "/";
    for path in entries.iter().filter_map(|entry| entry.evidence.as_ref()) {
        let target = path
            .strip_prefix(&inside)
            .map_or(format!("../{path}"), |record| format!("{record}/report.md"));
        let link = format!(
            "| [{}]({}) |",
            text(&name_of(Path::new(path))),
            encoded(&target)
        );
        markdown = markdown.replace(&format!("| {} |", text(path)), &link);
    }
    markdown += &tries_section(project, &entries);
    Ok(format!(
        "# Ledger\n\nEach gate with its deciding record, or else its newest. The lab's `status --write` generates this page, and its manual explains the columns.\n\n{markdown}"
    ))
}

pub fn write_ledger(project: &Project) -> Result<()> {
    write_whole(&ledger_path(project), ledger(project)?)
}

/// Keeps the checkout's own ledger current. A results folder elsewhere gets none unasked.
pub fn update_ledger(project: &Project) -> Result<()> {
    if project.keeps_ledger() {
        write_ledger(project)
    } else {
        Ok(())
    }
}
