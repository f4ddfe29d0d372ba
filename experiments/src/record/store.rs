//! The results folder: adding a record whole or not at all, and finding those that are there.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use serde_json::json;

use super::{Context, Experiment, Record, Samples, format, json};
use crate::rule::conclude;
use crate::{plot, report};

/// The ignored folder for records that cannot be cited, and for those being written.
const SCRATCH: &str = "scratch";

/// The start of the name of a record that is being written.
const PARTIAL: &str = ".partial-";

/// A folder of records, each at `<topic>/<date>-<id>`.
pub struct Store {
    /// The folder.
    pub root: PathBuf,
}

impl Store {
    /// The records that cannot be cited.
    pub fn scratch(&self) -> Self {
        Self {
            root: self.root.join(SCRATCH),
        }
    }

    /// Makes sure, before any time is spent on measuring, that a record can be added, and removes
    /// what a killed lab left behind. The caller holds the machine's lock, so nothing that is
    /// removed is still being written.
    pub fn prepare(&self) -> Result<()> {
        for entry in fs::read_dir(self.root.join(SCRATCH))
            .into_iter()
            .flatten()
            .flatten()
        {
            if entry.file_name().to_string_lossy().starts_with(PARTIAL) {
                let _ = fs::remove_dir_all(entry.path());
            }
        }
        self.staging()
            .map(drop)
            .with_context(|| format!("cannot write to {}", self.root.display()))
    }

    fn staging(&self) -> std::io::Result<tempfile::TempDir> {
        let scratch = self.root.join(SCRATCH);
        fs::create_dir_all(&scratch)?;
        tempfile::Builder::new().prefix(PARTIAL).tempdir_in(scratch)
    }

    /// Draws an experiment's conclusions, and adds its record.
    pub fn add(
        &self,
        experiment: Experiment,
        samples: Samples,
        mut context: Context,
    ) -> Result<Record> {
        experiment.validate()?;
        let topic = experiment.topic();
        context.earlier = self
            .records_of(topic)
            .iter()
            .map(|folder| name_of(folder))
            .collect();
        let results = conclude(&experiment, &samples)?;

        let mut files = plot::all(&experiment, &results)?;
        files.extend_from_slice(&samples.attachments);
        files.push((
            "report.md".into(),
            report::markdown(&experiment, &results, &context, &files),
        ));
        files.push(("samples.csv".into(), samples.rows_csv(&experiment)));
        if experiment.decode_pairs > 0 {
            files.push(("decode.csv".into(), samples.pairs_csv(&experiment)));
        }
        let hashes: BTreeMap<String, String> = files
            .iter()
            .map(|(name, text)| (name.clone(), json::hash(text)))
            .collect();

        let mut document = format::write_design(&experiment);
        let mut rest = format::write_conclusions(&experiment, &results);
        rest.extend([("files", json!(hashes)), ("context", json!(context))]);
        document.extend(rest.into_iter().map(|(key, value)| (key.to_owned(), value)));
        let id = json::id(&document);
        document.insert("id".into(), id.as_str().into());
        // Written last, so that a folder left by a killed lab is not a record.
        files.push(("record.json".into(), json::pretty(&document)));

        let parent = if context.scratch.is_some() {
            self.root.join(SCRATCH)
        } else {
            self.root.clone()
        };
        let folder = parent
            .join(topic)
            .join(format!("{}-{}", &experiment.time[..10], &id[..12]));
        self.publish(&folder, &files).with_context(|| {
            format!(
                "cannot write a record in {}; none was added",
                self.root.display()
            )
        })?;
        Ok(Record {
            folder,
            id,
            experiment,
            samples,
            results,
            context,
            files: hashes.into_keys().collect(),
        })
    }

    fn publish(&self, folder: &Path, files: &[(String, String)]) -> std::io::Result<()> {
        let staging = self.staging()?;
        for (name, text) in files {
            let mut file = File::create(staging.path().join(name))?;
            file.write_all(text.as_bytes())?;
            file.sync_all()?;
        }
        File::open(staging.path())?.sync_all()?;
        fs::create_dir_all(folder.parent().expect("inside the store"))?;
        fs::rename(staging.path(), folder)
    }

    /// The gates, and the other topics, that have records.
    pub fn topics(&self) -> Vec<String> {
        let mut topics: Vec<String> = subfolders(&self.root)
            .map(|path| name_of(&path))
            .filter(|name| name != SCRATCH)
            .collect();
        topics.sort();
        topics
    }

    /// A topic's citable records, oldest first.
    pub fn records_of(&self, topic: &str) -> Vec<PathBuf> {
        let mut dated: Vec<_> = subfolders(&self.root.join(topic))
            .map(|folder| (time_of(&folder), folder))
            .collect();
        dated.sort();
        dated.into_iter().map(|(_, folder)| folder).collect()
    }

    /// Every citable record.
    pub fn records(&self) -> Vec<PathBuf> {
        self.topics()
            .iter()
            .flat_map(|topic| self.records_of(topic))
            .collect()
    }

    /// The newest citable record of any topic.
    pub fn newest(&self) -> Option<PathBuf> {
        self.records()
            .into_iter()
            .max_by_key(|folder| time_of(folder))
    }

    /// The record that a user means by a path, or by a topic for its newest.
    pub fn find(&self, name: &Path) -> Result<PathBuf> {
        if name.is_file() {
            return Ok(name.with_file_name("."));
        }
        if name.join("record.json").exists() {
            return Ok(name.to_owned());
        }
        let topic = name_of(name);
        let newest = self.records_of(&topic).pop();
        newest.with_context(|| {
            format!(
                "{} is neither a record's folder nor a gate that has a record in {}",
                name.display(),
                self.root.display()
            )
        })
    }
}

/// The last part of a path.
pub fn name_of(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

fn subfolders(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
        .map(|entry| entry.path())
}

/// When a record was measured. The lab writes that near the start, so a listing need not parse it.
fn time_of(folder: &Path) -> Option<String> {
    let mut head = [0; 256];
    let length = File::open(folder.join("record.json"))
        .ok()?
        .read(&mut head)
        .ok()?;
    match String::from_utf8_lossy(&head[..length]).split_once("\n \"time\": \"") {
        Some((_, rest)) => Some(rest.split('"').next()?.to_owned()),
        None => Some(Record::skim(folder).ok()?.experiment.time),
    }
}

/// Replaces a file whole or not at all.
pub fn write_whole(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    let write = || {
        let folder = path.parent().unwrap_or(Path::new(""));
        fs::create_dir_all(folder)?;
        let mut file = tempfile::Builder::new()
            .permissions(fs::Permissions::from_mode(0o666))
            .tempfile_in(folder)?;
        file.write_all(bytes.as_ref())?;
        file.as_file().sync_all()?;
        file.persist(path)
            .map(drop)
            .map_err(|failure| failure.error)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
