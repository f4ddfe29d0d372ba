//! The file through which any command reports its phases, counts and latencies.
//! `docs/lab/lab-toml.md` defines it.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use serde::Deserialize;
use serde_json::Value;

use crate::record::FIELD_LIMIT;

/// The variable that gives every command the file's path.
pub const REPORT_VARIABLE: &str = "BREAKEVEN_LAB_REPORT";

/// What a command reported. Each error is a predicate, of which the command is the subject.
#[derive(Debug, Default, Deserialize)]
pub struct Reported {
    /// The time of each small operation, by the operations' name.
    #[serde(default)]
    pub latencies_ns: BTreeMap<String, Vec<u64>>,
    #[serde(flatten)]
    numbers: BTreeMap<String, Value>,
}

impl Reported {
    /// Reads the file and removes it, so that the next run cannot pass it off as its own. A command
    /// that wrote none has reported nothing.
    pub fn take(path: &Path) -> Result<Self, String> {
        let bytes = match fs::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Self::default()),
            read => read.and_then(|bytes| fs::remove_file(path).map(|()| bytes)),
        };
        let bytes = bytes.map_err(|error| format!("left a report that cannot be read: {error}"))?;
        serde_json::from_slice(&bytes)
            .map_err(|error| format!("wrote a report that is not a valid JSON object: {error}"))
    }

    /// The count of this name.
    pub fn count(&self, name: &str) -> Result<i64, String> {
        let value = (self.numbers.get(name))
            .ok_or_else(|| format!("did not write {name} to its report"))?;
        (value.as_i64().filter(|n| (0..FIELD_LIMIT).contains(n))).ok_or_else(|| {
            format!(
                "reported {name} as {:.40}, which is not a whole number from 0 to 10^{}",
                value.to_string(),
                FIELD_LIMIT.ilog10()
            )
        })
    }

    /// The time of the phase of this name.
    pub fn phase(&self, name: &str) -> Result<i64, String> {
        self.count(&format!("{name}_ns"))
    }

    /// The preparation, the set-up, the work, and the preparation that was deferred into the work,
    /// where `names` are those of the first three, or of the first and the third.
    pub fn phases(&self, names: &[String]) -> Result<[i64; 4], String> {
        let times: Result<Vec<i64>, _> = names.iter().map(|name| self.phase(name)).collect();
        let deferred = || match self.numbers.contains_key("deferred_ns") {
            true => self.phase("deferred"),
            false => Ok(0),
        };
        Ok(match times?[..] {
            [prepare, set_up, work] => [prepare, set_up, work, deferred()?],
            [prepare, work] => [prepare, 0, work, deferred()?],
            _ => [0; 4],
        })
    }
}
