//! The gates: as the engine lists them, and as the registry declares them.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use toml::Spanned;

use super::toml_file::set;
use super::{Project, TomlFile};
use crate::record::Record;
use crate::rule::Verdict;
use crate::words::{unknown, words};

words! {
    /// What a gate changes.
    pub enum GateKind {
        /// Which modules are accepted.
        Proposal = "proposal",
        /// Only speed and memory.
        Strategy = "strategy",
        /// A number that tunes a strategy.
        Setting = "setting",
        /// Something for tests, which never becomes a default.
        Test = "test",
    }
}

words! {
    /// How far a gate has been decided.
    pub enum State {
        /// Not yet.
        Experimental = "experimental",
        /// Its default was chosen on evidence.
        Accepted = "accepted",
        /// It stays off on evidence.
        Declined = "declined",
    }
}

/// One gate.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Gate {
    /// Its name.
    #[serde(deserialize_with = "super::config::name")]
    pub name: String,
    /// What it changes.
    pub kind: GateKind,
    /// Its values, the plainest first; none if it is a number.
    #[serde(default)]
    pub values: Vec<String>,
    /// Its value unless another is given.
    pub default: String,
    /// How far it has been decided.
    #[serde(default = "undecided")]
    pub state: State,
    /// The path of its deciding record; for a proposal, of its ADR.
    pub record: Option<String>,
}

fn undecided() -> State {
    State::Experimental
}

impl Gate {
    /// Fails unless the gate can be declared after `others`.
    fn validate(&self, others: &[Self]) -> Result<()> {
        let name = &self.name;
        ensure!(
            others.iter().all(|other| other.name != *name),
            "{name} is declared twice"
        );
        self.allows(&self.default)
    }

    /// Fails unless the gate can take this value.
    pub fn allows(&self, value: &str) -> Result<()> {
        if self.values.is_empty() {
            ensure!(
                value.parse::<u32>().is_ok(),
                "{} takes a whole number from 0 to {}, not `{value:.40}`",
                self.name,
                u32::MAX
            );
        } else if !self.values.iter().any(|known| known == value) {
            return Err(unknown(
                &format!("value of {}", self.name),
                value,
                &self.values,
            ));
        }
        Ok(())
    }

    /// The state that a record puts the gate in, if it decides anything. Declining a challenger
    /// to a value that was accepted earlier leaves the gate accepted.
    pub fn state_after(&self, record: &Record) -> Option<State> {
        let is_closed = record.context.start.is_none() && record.has_no_measurable_gain();
        match if is_closed {
            Verdict::Decline
        } else {
            record.results.verdict()
        } {
            Verdict::Decline
                if self
                    .values
                    .first()
                    .is_some_and(|plainest| plainest == record.choice()) =>
            {
                Some(State::Declined)
            }
            Verdict::Accept | Verdict::Decline => Some(State::Accepted),
            Verdict::Inconclusive if record.context.start.is_some() => Some(State::Accepted),
            _ => None,
        }
    }
}

/// The gate of this name.
pub fn find<'a>(gates: &'a [Gate], name: &str) -> Result<&'a Gate> {
    gates
        .iter()
        .find(|gate| gate.name == name)
        .ok_or_else(|| unknown("gate", name, gates.iter().map(|gate| &gate.name)))
}

/// Where the registry is.
pub fn path(project: &Project) -> PathBuf {
    project.root.join(&project.config.gates.registry)
}

#[derive(Deserialize)]
struct Registry {
    #[serde(default)]
    gate: Vec<Spanned<Gate>>,
}

/// The gates that the checkout declares, which takes no build to know.
pub fn declared(project: &Project) -> Result<Vec<Gate>> {
    let gates = read(&TomlFile::read(&path(project))?)?;
    project.config.check_gates(&gates)?;
    Ok(gates)
}

/// The gates in a registry.
pub fn read(file: &TomlFile) -> Result<Vec<Gate>> {
    let mut gates: Vec<Gate> = Vec::new();
    for entry in file.parse::<Registry>()?.gate {
        let (span, gate) = (entry.span(), entry.into_inner());
        gate.validate(&gates)
            .map_err(|error| file.mistake(span, error))?;
        gates.push(gate);
    }
    Ok(gates)
}

/// Sets a gate's default, state and record, and leaves the rest of the registry as it is written.
pub fn rewrite(project: &Project, gate: &Gate) -> Result<()> {
    TomlFile::edit(&path(project), "gate", &gate.name, |entry| {
        set(entry, "default", gate.default.as_str());
        set(entry, "state", gate.state.word());
        if let Some(record) = &gate.record {
            set(entry, "record", record.as_str());
        }
    })
}
