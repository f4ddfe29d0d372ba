//! The differences between the formats of `record.json`. In memory, every record has the newest's
//! keys.

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Experiment, Rule, Terms};
use crate::rule::{Decision, Results};

/// The keys that format 1 lacks: at the top, in `plan`, and anywhere in `results`.
const NEWER_KEYS: [&str; 3] = ["tries", "held_out", "searches"];
const NEWER_TERMS: [&str; 7] = [
    "metric",
    "phase_names",
    "niche",
    "factors",
    "first_look",
    "tail_loss_ppm",
    "slower_ppm",
];
const NEWER_RESULTS: [&str; 8] = [
    "holdout",
    "arms",
    "effects",
    "searches",
    "swings",
    "without_best",
    "tail",
    "break_even",
];

/// A document as [`Experiment`] reads it. What the document's format does not list is ignored.
pub fn design(document: &Value) -> Result<Value> {
    let mut design = document.clone();
    if document["rule"] != Rule::Standings2.word() {
        (design.as_object_mut()).map(|design| design.remove("ranking"));
    }
    if document["format"] != 1 {
        (design.as_object_mut()).map(|design| design.remove("checks"));
        return Ok(design);
    }
    ensure!(
        document["plan"].is_object() && document["checks"].is_array(),
        "record.json lacks its plan or its checks"
    );
    let defaults = json!(Terms::default());
    for key in NEWER_TERMS {
        design["plan"][key] = defaults[key].clone();
    }
    for key in NEWER_KEYS {
        design[key] = json!([]);
    }
    Ok(design)
}

/// The keys of `record.json` that say what was run.
pub fn write_design(experiment: &Experiment) -> Map<String, Value> {
    let Value::Object(mut design) = json!(experiment) else {
        unreachable!("a struct")
    };
    if experiment.format == 1 {
        design.entry("checks").or_insert(json!([]));
    }
    design
}

/// The keys of `record.json` that the rule gives.
pub fn write_conclusions(experiment: &Experiment, results: &Results) -> Vec<(&'static str, Value)> {
    let mut written = json!(results);
    if experiment.format == 1 {
        each_object(&mut written, &|object| {
            object.retain(|key, _| !NEWER_RESULTS.contains(&key.as_str()));
            rename(object, "model", "break_even");
        });
        return vec![("results", written)];
    }
    (written.as_object_mut()).map(|results| results.remove("checks"));
    let headline = results.decision().and_then(Decision::headline);
    vec![("results", written), ("break_even", json!(headline))]
}

/// A document's `results`, on its word.
pub fn read_results(experiment: &Experiment, document: &Value) -> Result<Results> {
    if experiment.format != 1 {
        return Ok(Results::deserialize(&document["results"])?);
    }
    let mut written = document["results"].clone();
    each_object(&mut written, &|object| {
        rename(object, "break_even", "model")
    });
    let mut results = Results::deserialize(written)?;
    if let Results::Decision(decision) = &mut results {
        decision.summarise(experiment);
    }
    Ok(results)
}

fn rename(object: &mut Map<String, Value>, from: &str, to: &str) {
    if let Some(value) = object.remove(from) {
        object.insert(to.into(), value);
    }
}

fn each_object(value: &mut Value, edit: &impl Fn(&mut Map<String, Value>)) {
    match value {
        Value::Object(object) => {
            edit(object);
            object.values_mut().for_each(|each| each_object(each, edit));
        }
        Value::Array(items) => items.iter_mut().for_each(|each| each_object(each, edit)),
        _ => {}
    }
}
