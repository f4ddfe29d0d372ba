//! A TOML file that people write, whose mistakes are reported with their line.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::fs;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Error, Result, anyhow};
use serde::de::{DeserializeOwned, IgnoredAny};
use toml::Spanned;
use toml_edit::{DocumentMut, Item, TableLike, Value};

use crate::record::write_whole;
use crate::words::unknown;

/// A table's keys, each with its place.
pub type Keys = BTreeMap<Spanned<String>, IgnoredAny>;

/// A file's name, for messages, and its text.
#[derive(Clone, Debug)]
pub struct TomlFile {
    /// What to call it.
    pub name: String,
    /// What it holds.
    pub text: String,
}

impl TomlFile {
    /// Reads a file, which must be UTF-8.
    pub fn read(path: &Path) -> Result<Self> {
        let text =
            fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Self {
            name: path.display().to_string(),
            text,
        })
    }

    /// An error at the line on which `span` starts.
    pub fn mistake(&self, span: Range<usize>, message: impl Display) -> Error {
        let line = 1 + self
            .text
            .bytes()
            .take(span.start)
            .filter(|&byte| byte == b'\n')
            .count();
        anyhow!("{}:{line}: {message}", self.name)
    }

    /// Parses the file.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(&self.text)
            .map_err(|error| self.mistake(error.span().unwrap_or_default(), error.message()))
    }

    /// Parses a file that may have no key at its top but `keys`.
    pub fn parse_keys<T: DeserializeOwned>(&self, keys: &[&str]) -> Result<T> {
        self.check_keys(&self.parse()?, keys)?;
        self.parse()
    }

    /// Fails if one of the file's tables has a key that is not among `keys`.
    pub fn check_keys(&self, table: &Keys, keys: &[&str]) -> Result<()> {
        let is_unknown = |key: &&Spanned<String>| !keys.contains(&key.get_ref().as_str());
        table.keys().find(is_unknown).map_or(Ok(()), |key| {
            Err(self.mistake(key.span(), unknown("key", key.get_ref(), keys)))
        })
    }

    /// Changes the entry called `name` in the file's list of tables `list`, and nothing else.
    pub fn edit(
        path: &Path,
        list: &str,
        name: &str,
        change: impl FnOnce(&mut dyn TableLike),
    ) -> Result<()> {
        let file = Self::read(path)?;
        let mut document: DocumentMut = file.text.parse()?;
        let entries = &mut document[list];
        let index = (0..)
            .map_while(|index| entries.get(index))
            .position(|entry| entry.get("name").and_then(Item::as_str) == Some(name));
        let entry = index.and_then(|index| entries.get_mut(index)?.as_table_like_mut());
        change(entry.with_context(|| format!("{} has no {list} `{name}`", file.name))?);
        // toml_edit drops a byte order mark, and ends every line with a line feed alone.
        let mark = file.text.starts_with('\u{feff}').then_some("\u{feff}");
        let mut text = format!("{}{document}", mark.unwrap_or_default());
        if file.text.contains("\r\n") {
            text = text.lines().flat_map(|line| [line, "\r\n"]).collect();
        }
        write_whole(path, text)
    }
}

/// Sets a key of an entry that is being edited, and keeps the comments around it.
pub fn set(entry: &mut dyn TableLike, key: &str, value: impl Into<Value>) {
    let (item, mut value) = (entry.entry(key).or_insert(Item::None), value.into());
    if let Some(old) = item.as_value() {
        *value.decor_mut() = old.decor().clone();
    }
    *item = Item::Value(value);
}
