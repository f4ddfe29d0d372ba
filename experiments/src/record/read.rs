//! Opening a record that may be damaged or forged.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context as _, Error, Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::{Context, Experiment, FORMAT, Record, Rule, Samples, format, json};
use crate::report;
use crate::rule::conclude;

const LARGEST_FILE: u64 = 16 << 20;

/// Why a record cannot be relied on.
#[derive(Debug)]
pub enum Flaw {
    /// It cannot be read, or is of a format or rule that this lab does not know.
    NotEvaluable(Error),
    /// A hash does not match.
    Tampered(Error),
    /// It is whole, but its conclusions do not follow.
    Fail(Error),
}

impl Flaw {
    /// The verifier's verdict, its exit status, and the cause.
    pub fn parts(&self) -> (&'static str, u8, &Error) {
        match self {
            Self::Fail(cause) => ("FAIL", 2, cause),
            Self::NotEvaluable(cause) => ("NOT-EVALUABLE", 3, cause),
            Self::Tampered(cause) => ("TAMPERED", 4, cause),
        }
    }
}

impl Record {
    /// Opens a record, having checked its hashes and recomputed its results and its report's
    /// figures from its samples.
    pub fn verified(folder: &Path) -> Result<Self, Flaw> {
        let (document, listed) = manifest(folder).map_err(Flaw::NotEvaluable)?;
        let contents: BTreeMap<&str, Result<Vec<u8>>> = listed
            .keys()
            .map(|name| (name.as_str(), read(folder, name)))
            .collect();

        let id = json::id(document.as_object().expect("parsed as an object"));
        if document["id"] != id.as_str() {
            return Err(Flaw::Tampered(anyhow!(
                "the id is not the hash of record.json"
            )));
        }
        for (name, bytes) in &contents {
            if bytes
                .as_ref()
                .is_ok_and(|bytes| json::hash(bytes) != listed[*name])
            {
                return Err(Flaw::Tampered(anyhow!(
                    "{name} does not have the recorded hash"
                )));
            }
        }

        let contents = contents.into_iter().map(|(name, bytes)| Ok((name, bytes?)));
        let contents: BTreeMap<&str, Vec<u8>> = contents
            .collect::<Result<_>>()
            .map_err(Flaw::NotEvaluable)?;
        let experiment = experiment(&document).map_err(Flaw::NotEvaluable)?;
        let pairs = contents.get("decode.csv").map(Vec::as_slice);
        let samples = Samples::parse(&experiment, &contents["samples.csv"], pairs)
            .map_err(Flaw::NotEvaluable)?;

        let results = conclude(&experiment, &samples).map_err(Flaw::Fail)?;
        for (key, recomputed) in format::write_conclusions(&experiment, &results) {
            if let Some(place) = json::difference(&recomputed, &document[key], false) {
                return Err(Flaw::Fail(anyhow!(
                    "the results do not follow from the samples: {key}{place}"
                )));
            }
        }
        report::check_figures(&experiment, &results, &contents["report.md"]).map_err(Flaw::Fail)?;

        // Provenance is outside the contract, so a record stands whatever it holds there.
        let context = Context::deserialize(&document["context"]).unwrap_or_default();
        Ok(Self {
            folder: folder.to_owned(),
            id,
            experiment,
            samples,
            results,
            context,
            files: listed.into_keys().collect(),
        })
    }

    /// As [`Self::verified`], for a command that has no use for a flawed record.
    pub fn open(folder: &Path) -> Result<Self> {
        Self::verified(folder).map_err(|flaw| {
            let (verdict, _, cause) = flaw.parts();
            anyhow!(
                "the record {} does not verify ({verdict}): {cause:#}",
                folder.display()
            )
        })
    }

    /// Opens a record on its word, without its samples, for a listing.
    pub fn skim(folder: &Path) -> Result<Self> {
        let skim = || {
            let (document, listed) = manifest(folder)?;
            let experiment = Experiment::deserialize(format::design(&document)?)?;
            anyhow::Ok(Self {
                folder: folder.to_owned(),
                id: String::deserialize(&document["id"])?,
                samples: Samples::default(),
                results: format::read_results(&experiment, &document)?,
                experiment,
                context: Context::deserialize(&document["context"]).unwrap_or_default(),
                files: listed.into_keys().collect(),
            })
        };
        let record = skim().and_then(|record| record.experiment.validate().map(|()| record));
        record.with_context(|| format!("cannot read the record {}", folder.display()))
    }
}

fn read(folder: &Path, name: &str) -> Result<Vec<u8>> {
    let path = folder.join(name);
    let metadata = fs::symlink_metadata(&path).with_context(|| format!("cannot read {name}"))?;
    ensure!(metadata.is_file(), "{name} is not a regular file");
    ensure!(
        metadata.len() <= LARGEST_FILE,
        "{name} is larger than 16 MiB"
    );
    fs::read(path).with_context(|| format!("cannot read {name}"))
}

/// `record.json`, and the hash that it gives for each file.
fn manifest(folder: &Path) -> Result<(Value, BTreeMap<String, String>)> {
    let document =
        Value::Object(json::parse(&read(folder, "record.json")?).context("record.json")?);
    if !(1..=FORMAT).any(|known| document["format"] == known) {
        bail!(
            "record format {:.40} is not known to this lab, which reads formats 1 to {FORMAT}",
            document["format"].to_string()
        );
    }
    ensure!(document["id"].is_string(), "record.json has no id");
    let files = BTreeMap::<String, String>::deserialize(&document["files"]).context("files")?;
    ensure!(files.len() <= 32, "more than 32 files are listed");
    for name in files.keys() {
        ensure!(
            is_plain_name(name),
            "{name:.80} is not a name that a record's file may have"
        );
    }
    for name in ["samples.csv", "report.md"] {
        ensure!(files.contains_key(name), "{name} is not listed");
    }
    Ok((document, files))
}

fn is_plain_name(name: &str) -> bool {
    let Some((stem, "csv" | "md" | "svg")) = name.split_once('.') else {
        return false;
    };
    let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    (1..=64).contains(&stem.len()) && !stem.starts_with('-') && stem.bytes().all(allowed)
}

fn experiment(document: &Value) -> Result<Experiment> {
    let rule = &document["rule"];
    ensure!(
        rule.as_str().and_then(Rule::from_word).is_some(),
        "rule {:.40} is not known to this lab",
        rule.to_string()
    );
    let document = &format::design(document)?;
    let experiment = Experiment::deserialize(document).context("record.json")?;
    // serde also takes an array for a struct, and an object for a word. The format does not.
    if let Some(place) = json::difference(&serde_json::to_value(&experiment)?, document, true) {
        bail!("record.json: {place}");
    }
    experiment.validate()?;
    Ok(experiment)
}
