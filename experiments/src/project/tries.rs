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
    let plans = tries.iter().map(|each| each.context.plan_text.as_deref());
    let later = plans.skip(1).chain([now]);
    let edits = tries.iter().zip(later).filter_map(|(record, after)| {
        let changes = changes(record.context.plan_text.as_deref()?, after?);
        let name = name_of(&record.folder);
        (!changes.is_empty()).then(|| format!("after {name}: {}", changes.join("; ")))
    });
    edits.collect()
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
