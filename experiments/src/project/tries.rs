//! A gate's tries, and how its plan was edited between them.

use anyhow::Result;
use toml::Table;

use crate::record::{Record, Store, name_of};

/// A topic's citable records that ran a plan's workloads, oldest first. They are only skimmed.
pub fn of(store: &Store, topic: &str) -> Result<Vec<Record>> {
    let mut records = Vec::new();
    for folder in store.records_of(topic) {
        records.push(Record::skim(&folder)?);
    }
    records.retain(|record| !record.context.own_program);
    Ok(records)
}

/// Each edit to the plan from one try to the next, and then to the plan `now`.
pub fn plan_edits(tries: &[Record], now: Option<&str>) -> Vec<String> {
    let later = tries.iter().skip(1).map(plan_of).chain([now]);
    let edits = tries.iter().zip(later).filter_map(|(record, after)| {
        Some(format!(
            "after {}: {}",
            name_of(&record.folder),
            edit(record, after)?
        ))
    });
    edits.collect()
}

/// The plan that a record ran, as it was written.
pub fn plan_of(record: &Record) -> Option<&str> {
    record.context.plan_text.as_deref()
}

/// How a later plan differs from a record's, if it does.
pub fn edit(record: &Record, after: Option<&str>) -> Option<String> {
    let changes = changes(plan_of(record)?, after?);
    (!changes.is_empty()).then(|| changes.join("; "))
}

/// The keys whose values differ between two plans. Comments and layout are no edits.
fn changes(before: &str, after: &str) -> Vec<String> {
    let [before, after] =
        [before, after].map(|text| toml::from_str::<Table>(text).unwrap_or_default());
    let added = after.keys().filter(|key| !before.contains_key(*key));
    let change = |key: &String| match (before.get(key), after.get(key)) {
        (Some(old), Some(new)) => (old != new).then(|| format!("{key} from {old} to {new}")),
        (Some(old), None) => Some(format!("{key} = {old} removed")),
        (None, new) => Some(format!("{key} = {} added", new?)),
    };
    before.keys().chain(added).filter_map(change).collect()
}

/// The tries that came before a record.
pub fn before(store: &Store, record: &Record) -> Result<Vec<Record>> {
    let is_a_try = record.experiment.plan.gate.is_some() && !record.context.own_program;
    let mut tries = match is_a_try {
        true => of(store, record.experiment.topic())?,
        false => Vec::new(),
    };
    tries.retain(|each| each.experiment.time < record.experiment.time);
    Ok(tries)
}
