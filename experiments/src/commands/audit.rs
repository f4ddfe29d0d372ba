//! `audit`: whether the checkout's plans, records, defaults, citations and ledger agree.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{Exit, adr, compare, forecast, say, status, threshold};
use crate::project::corpus::Corpus;
use crate::project::plan::{Plan, Values};
use crate::project::registry::{self, Gate, GateKind, State};
use crate::project::{Project, TomlFile, tries};
use crate::record::{INCUMBENT, Record, name_of};
use crate::report;
use crate::report::figures::plural;
use crate::report::table::Table;
use crate::rule::Verdict;

/// How the link of a citation starts.
const CITATION: &str = "([record ";

pub fn run(project: &Project) -> Result<Exit> {
    project.require_checkout("`audit`")?;
    let (gates, corpus) = (registry::declared(project)?, Corpus::load(project)?);
    let mut problems = Vec::new();

    let mut plans = Vec::new();
    for path in files(&project.root.join(&project.config.folders.plans), "toml") {
        let read = |file: TomlFile| match compare::is_plan(&file) {
            true => compare::check_plan(&file).map(|()| None),
            false => Plan::read(&file, project.config.run(), &gates, Some(&corpus)).map(Some),
        };
        TomlFile::read(&path)
            .and_then(read)
            .map_or_else(|error| problems.push(error), |plan| plans.extend(plan));
    }
    let mut records = Vec::new();
    for folder in project.store.records() {
        filed(project, &folder)
            .map_or_else(|error| problems.push(error), |record| records.push(record));
    }
    for record in &records {
        problems.extend(keeps_its_tries(project, record).err());
    }
    for gate in &gates {
        problems.extend(
            decided(project, gate, &plans, &records)
                .with_context(|| gate.name.clone())
                .err(),
        );
    }
    let mut pages = files(&project.root.join(&project.config.folders.docs), "md");
    pages.extend(
        ["README.md", "CHANGELOG.md"]
            .map(|name| project.root.join(name))
            .into_iter()
            .filter(|page| page.is_file()),
    );
    for page in &pages {
        problems.extend(
            citations(page, &records)
                .with_context(|| project.relative(page))
                .err(),
        );
    }
    let ledger = fs::read_to_string(status::ledger_path(project)).ok();
    let is_of_a_gate = |record: &Record| record.experiment.plan.gate.is_some();
    let is_due = ledger.is_some() || records.iter().any(is_of_a_gate);
    if is_due && ledger != Some(status::ledger(project)?) {
        problems.push(anyhow::anyhow!(
            "the ledger is out of date; run `status --write`"
        ));
    }

    for problem in &problems {
        eprintln!("error: {problem:#}");
    }
    ensure!(
        problems.is_empty(),
        "the audit found {}",
        plural(problems.len(), "problem")
    );
    say(format!(
        "{}, {}, {} and {} agree.",
        plural(gates.len(), "gate"),
        plural(plans.len(), "plan"),
        plural(records.len(), "record"),
        plural(pages.len(), "page")
    ))
}

/// The files with this extension, at any depth.
fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for path in fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
    {
        if path.is_dir() {
            found.extend(files(&path, extension));
        } else if path.extension().is_some_and(|found| found == extension) {
            found.push(path);
        }
    }
    found.sort();
    found
}

/// A record that verifies, can be cited, and is where its topic, date and id put it.
fn filed(project: &Project, folder: &Path) -> Result<Record> {
    let record = Record::open(folder)?;
    let place = format!(
        "{}/{:.10}-{}",
        record.experiment.topic(),
        record.experiment.time,
        record.short_id()
    );
    ensure!(
        folder.ends_with(&place),
        "{} belongs at {place}",
        project.relative(folder)
    );
    ensure!(
        record.context.scratch.is_none(),
        "{} is a scratch record",
        project.relative(folder)
    );
    Ok(record)
}

/// Checks that no try that a record lists has since been removed or replaced.
fn keeps_its_tries(project: &Project, record: &Record) -> Result<()> {
    let (shown, listed) = (project.relative(&record.folder), &record.experiment.tries);
    let earlier = (record.context.earlier.iter()).filter(|_| record.experiment.plan.gate.is_some());
    for name in earlier.chain(listed.iter().map(|each| &each.record)) {
        let found = Record::skim(&record.folder.with_file_name(name_of(Path::new(name))));
        let found = found
            .with_context(|| format!("{shown} lists the earlier try {name}, which is gone"))?;
        ensure!(
            listed
                .iter()
                .all(|each| each.record != *name || *each == found.as_try()),
            "{shown} misstates the earlier try {name}"
        );
    }
    Ok(())
}

/// Checks that a deciding record and its ADR show every earlier try, and every edit to the plan.
fn shows_every_try(project: &Project, record: &Record) -> Result<()> {
    let (shown, earlier) = (
        project.relative(&record.folder),
        tries::before(&project.store, record)?,
    );
    // A record of format 1 has no place for them.
    if record.experiment.format > 1 {
        for each in earlier.iter().map(Record::as_try) {
            ensure!(
                record.experiment.tries.contains(&each),
                "{shown} leaves out the earlier try {}; measure again",
                each.record
            );
        }
        ensure!(
            record.context.plan_edits == tries::plan_edits(&earlier, tries::plan_of(record)),
            "{shown} misstates the edits to its plan"
        );
    }
    if let Some(history) = adr::history(&earlier, record) {
        let path = adr::citing(project, record).with_context(|| format!("no ADR cites {shown}"))?;
        let page = one_line(&fs::read_to_string(&path)?);
        for line in history.lines() {
            ensure!(
                page.contains(&one_line(line)),
                "{} does not show every earlier try and edit to the plan; it lacks: {line}",
                project.relative(&path)
            );
        }
    }
    Ok(())
}

/// Checks a gate's default and state against its evidence.
fn decided(project: &Project, gate: &Gate, plans: &[Plan], records: &[Record]) -> Result<()> {
    let Gate {
        name,
        default,
        state,
        ..
    } = gate;
    let Some(path) = &gate.record else {
        ensure!(
            *state == State::Experimental,
            "it is {state}, but names no record"
        );
        let plainest = gate
            .values
            .first()
            .is_none_or(|plainest| plainest == default);
        let planned = |plan: &Plan| {
            plan.gate == *name
                && matches!(&plan.values, Values::Listed(values) if values[0] == *default)
        };
        ensure!(
            plainest || plans.iter().any(planned),
            "its default is {default}, but no record decided that; `flip {name}` changes a default"
        );
        return Ok(());
    };
    if gate.kind == GateKind::Proposal {
        ensure!(
            project.root.join(path).is_file() && forecast::path(project, name).is_file(),
            "its ADR or its forecast is missing"
        );
        ensure!(
            default == "on" && *state == State::Accepted,
            "{path} turns it on, but it is {default} and {state}"
        );
        return Ok(());
    }

    let record = records
        .iter()
        .find(|record| project.relative(&record.folder) == *path);
    let record = record
        .filter(|record| record.experiment.plan.gate.as_ref() == Some(name))
        .with_context(|| format!("{path} is not one of its records"))?;
    let expected = gate.state_after(record).with_context(|| {
        format!(
            "{path} is {}, which decides nothing",
            record.results.verdict()
        )
    })?;
    ensure!(
        default == record.choice(),
        "its default is {default}, but {path} gives {}",
        record.choice()
    );
    ensure!(
        *state == expected,
        "it is {state}, but {path} makes it {expected}"
    );
    shows_every_try(project, record)?;
    if let Some(start) = &record.context.start {
        let (computed, swept) = (
            threshold::compute(project, start)?.to_string(),
            &record.experiment.arms[INCUMBENT].name,
        );
        ensure!(
            computed == *swept,
            "its sweep started from {swept}, but {} gives {computed}",
            start.record
        );
    }
    Ok(())
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Checks each citation in a page, and a table of figures that follows one, against its record.
fn citations(page: &Path, records: &[Record]) -> Result<()> {
    let text = fs::read_to_string(page)?
        .lines()
        .collect::<Vec<_>>()
        .join("\n");
    // What lies between code fences is an example.
    let paragraphs: Vec<&str> = text
        .split("```")
        .step_by(2)
        .flat_map(|prose| prose.split("\n\n"))
        .collect();
    for (index, paragraph) in paragraphs.iter().enumerate() {
        let paragraph = one_line(paragraph);
        for (at, _) in paragraph.match_indices(CITATION) {
            let Some((id, rest)) = paragraph[at + CITATION.len()..].split_once("](") else {
                continue;
            };
            let link = rest
                .split(')')
                .next()
                .unwrap_or_default()
                .trim_end_matches("/report.md");
            let record = records
                .iter()
                .find(|record| record.short_id() == id)
                .with_context(|| {
                    format!("it cites record {id}, which is not among those that verify")
                })?;
            let target = page.with_file_name(link);
            ensure!(
                target.is_dir() && name_of(&target) == name_of(&record.folder),
                "its link {link} does not lead to record {id}"
            );
            ensure!(
                record.results.verdict() != Verdict::Invalid,
                "it cites record {id}, which is invalid"
            );
            let sentence = one_line(&report::citation(record, link)?);
            let claim = &sentence[..sentence.rfind(CITATION).unwrap_or_default()];
            ensure!(
                paragraph[..at].ends_with(claim),
                "its citation differs from the record, which says: {sentence}"
            );

            let tables = report::tables(&record.experiment, &record.results);
            let rows: Vec<String> = tables
                .iter()
                .flat_map(Table::markdown_rows)
                .map(|row| one_line(&row))
                .collect();
            let next = paragraphs
                .get(index + 1)
                .filter(|next| next.starts_with('|'));
            for row in next.iter().flat_map(|table| table.lines().skip(2)) {
                ensure!(
                    rows.contains(&one_line(row)),
                    "the table after its citation has a row that record {id} does not: {row}"
                );
            }
        }
    }
    Ok(())
}
