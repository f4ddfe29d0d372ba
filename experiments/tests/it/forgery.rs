//! A record in memory, to be edited, and perhaps hashed again.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use breakeven_lab::record::{Record, Store, json};
use serde_json::Value;

#[derive(Clone, PartialEq)]
pub struct Forgery {
    pub record: Value,
    /// Every other file. One named `record.json` is written in place of `record`.
    pub files: BTreeMap<String, Vec<u8>>,
}

impl Forgery {
    pub fn of(folder: &Path) -> Self {
        let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
        let mut files: BTreeMap<_, _> = entries
            .map(|entry| {
                (
                    entry.file_name().into_string().unwrap(),
                    fs::read(entry.path()).unwrap(),
                )
            })
            .collect();
        Self {
            record: serde_json::from_slice(&files.remove("record.json").unwrap()).unwrap(),
            files,
        }
    }

    /// The record that an honest lab would write from an edited experiment.
    pub fn concluded(record: Record) -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self::of(
            &Store {
                root: folder.path().into(),
            }
            .add(record.experiment, record.samples, record.context)
            .unwrap()
            .folder,
        )
    }

    /// Makes the hashes match again.
    pub fn reseal(&mut self) {
        for (name, bytes) in &self.files {
            if let Some(hash) = self
                .record
                .get_mut("files")
                .and_then(|files| files.get_mut(name))
            {
                *hash = json::hash(bytes).into();
            }
        }
        self.record["id"] = json::id(self.record.as_object().unwrap()).into();
    }

    pub fn write(&self, folder: &Path) {
        fs::create_dir_all(folder).unwrap();
        fs::write(folder.join("record.json"), self.record.to_string()).unwrap();
        for (name, bytes) in &self.files {
            fs::write(folder.join(name), bytes).unwrap();
        }
    }

    /// Changes the value at a JSON pointer, if there is one.
    pub fn set(&mut self, pointer: &str, change: impl FnOnce(&Value) -> Value) {
        if let Some(value) = self.record.pointer_mut(pointer) {
            *value = change(value);
        }
    }

    /// Edits a file's text, if there is such a file.
    pub fn text(&mut self, name: &str, edit: impl FnOnce(&str) -> String) {
        if let Some(bytes) = self.files.get_mut(name) {
            *bytes = edit(str::from_utf8(bytes).unwrap()).into();
        }
    }

    /// Edits a CSV file's rows, if it has any.
    pub fn rows(&mut self, name: &str, edit: impl FnOnce(&mut Vec<Vec<String>>)) {
        self.text(name, |text| {
            let (header, body) = text.split_once('\n').unwrap();
            let mut rows: Vec<Vec<String>> = body
                .lines()
                .map(|line| line.split(',').map(str::to_owned).collect())
                .collect();
            if !rows.is_empty() {
                edit(&mut rows);
            }
            rows.iter().fold(format!("{header}\n"), |text, row| {
                text + &row.join(",") + "\n"
            })
        });
    }
}
