//! The gates: as the engine lists them, and as the registry's source declares them.

use std::fs;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::Project;
use crate::record::{Record, write_whole};
use crate::rule::Verdict;
use crate::words::{unknown, words};

/// The registry's source, from the top of the checkout.
pub const PATH: &str = "engine/module/src/gates/registry.rs";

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
    pub name: String,
    /// What it changes.
    pub kind: GateKind,
    /// Its values, the plainest first; none if it is a number.
    pub values: Vec<String>,
    /// Its value unless another is given.
    pub default: String,
    /// How far it has been decided.
    pub state: State,
    /// The path of its deciding record; for a proposal, of its ADR.
    pub record: Option<String>,
}

impl Gate {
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
        match record.results.verdict() {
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

    /// Reads a line such as `Osr = "osr" strategy ["off", "on"] default "off" experimental record "";`.
    fn parse(line: &str) -> Option<Self> {
        let (head, decision) = line
            .trim()
            .strip_suffix(';')
            .filter(|line| !line.starts_with("//"))?
            .split_once(" default ")?;
        let head: Vec<&str> = head.split('"').collect();
        let ["", default, state, record, ""] = decision.split('"').collect::<Vec<_>>()[..] else {
            return None;
        };
        Some(Self {
            name: (*head.get(1)?).into(),
            kind: GateKind::from_word(head.get(2)?.trim_matches([' ', '[']))?,
            values: head
                .iter()
                .skip(3)
                .step_by(2)
                .map(|&value| value.into())
                .collect(),
            default: default.into(),
            state: State::from_word(state.trim().strip_suffix(" record")?)?,
            record: Some(record.to_owned()).filter(|record| !record.is_empty()),
        })
    }
}

/// The gate of this name.
pub fn find<'a>(gates: &'a [Gate], name: &str) -> Result<&'a Gate> {
    gates
        .iter()
        .find(|gate| gate.name == name)
        .ok_or_else(|| unknown("gate", name, gates.iter().map(|gate| &gate.name)))
}

fn source(project: &Project) -> Result<String> {
    fs::read_to_string(project.root.join(PATH)).with_context(|| format!("cannot read {PATH}"))
}

/// The gates that the checkout declares, which takes no build to know.
pub fn declared(project: &Project) -> Result<Vec<Gate>> {
    let gates: Vec<Gate> = source(project)?.lines().filter_map(Gate::parse).collect();
    ensure!(!gates.is_empty(), "no gate is declared in {PATH}");
    Ok(gates)
}

/// Rewrites a gate's line with its default, state and record.
pub fn rewrite(project: &Project, gate: &Gate) -> Result<()> {
    let rewritten = |line: &str| {
        Gate::parse(line).filter(|declared| declared.name == gate.name)?;
        let (head, ending) = (line.split_once(" default ")?.0, line.rsplit_once(';')?.1);
        let record = gate.record.as_deref().unwrap_or_default();
        Some(format!(
            "{head} default {:?} {} record {record:?};{ending}",
            gate.default, gate.state
        ))
    };
    let text: String = source(project)?
        .split_inclusive('\n')
        .map(|line| rewritten(line).unwrap_or(line.into()))
        .collect();
    write_whole(&project.root.join(PATH), text)
}
