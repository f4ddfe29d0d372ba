//! On which machines each verdict holds.

use std::path::Path;

use serde::Serialize;

use super::series::machine;
use crate::record::{Record, distinct, name_of};
use crate::report;
use crate::rule::Verdict;

/// The newest valid record of one gate on one machine.
#[derive(Serialize)]
pub struct Finding {
    pub gate: String,
    pub machine: String,
    pub verdict: String,
    /// `holds`, `does not hold` or `unsettled`, against the deciding record.
    pub finding: &'static str,
    pub time: String,
    pub record: String,
}

/// The findings of records that are given oldest first. `deciding` has the folder names of those
/// that gates rest on; a gate with none rests on its newest citable record in `home`.
pub fn findings(records: &[Record], home: &Path, deciding: &[String]) -> Vec<Finding> {
    let valid = |record: &&Record| record.results.verdict() != Verdict::Invalid;
    let gate_of = |record: &Record| record.experiment.plan.gate.clone();
    let mut gates = distinct(records.iter().filter(valid).filter_map(gate_of));
    gates.sort();
    let mut findings = Vec::new();
    for gate in gates {
        let tries: Vec<&Record> = (records.iter().filter(valid))
            .filter(|record| gate_of(record).as_ref() == Some(&gate))
            .collect();
        let standing = |record: &&&Record| {
            let decides = deciding.contains(&name_of(&record.folder));
            (
                decides,
                record.folder.starts_with(home),
                record.context.scratch.is_none(),
            )
        };
        let reference = *tries.iter().max_by_key(standing).expect("not empty");
        // Another incumbent, or other workloads, would make it another question.
        let asks = |record: &Record| {
            let arms = record.experiment.arms.iter().map(|arm| arm.name.clone());
            let workloads = record.experiment.workloads().into_iter().map(String::from);
            (arms.collect::<Vec<_>>(), workloads.collect::<Vec<_>>())
        };
        let repeats = tries
            .iter()
            .filter(|record| asks(record) == asks(reference));
        for name in distinct(repeats.clone().map(|record| machine(record))) {
            let on_it = |record: &&&Record| machine(record) == name;
            let newest = repeats.clone().rfind(on_it).expect("it is listed");
            let open = |record: &Record| record.results.verdict() == Verdict::Inconclusive;
            findings.push(Finding {
                gate: gate.clone(),
                machine: name,
                verdict: report::verdict(&newest.results),
                finding: match newest.choice() == reference.choice() {
                    _ if open(newest) && !open(reference) => "unsettled",
                    true => "holds",
                    false => "does not hold",
                },
                time: report::prose::featured_time(&newest.results).unwrap_or_default(),
                record: newest.short_id().into(),
            });
        }
    }
    findings
}
