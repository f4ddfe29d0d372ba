//! Plans: one TOML file for each question. `docs/lab/plans.md` is the reference.

mod reader;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};

use super::registry::{self, GateKind};
use super::{Project, TomlFile, built_in};
use crate::measure::Effort;
use crate::record::{Kind, Settings, Terms};

/// The values that a plan compares.
#[derive(Debug)]
pub enum Values {
    /// As written, the incumbent first.
    Listed(Vec<String>),
    /// A threshold computed from another gate's record, and multiples of it.
    Around {
        /// That gate.
        gate: String,
        /// The challenger whose cost and saving are used.
        arm: String,
        /// The setting's units for each of that record's.
        scale_ppm: i64,
        /// The multiples.
        factors: Vec<f64>,
    },
}

/// A plan whose gates and values exist.
#[derive(Debug)]
pub struct Plan {
    /// The gate that it decides.
    pub gate: String,
    /// `gate` or `sweep`.
    pub kind: Kind,
    /// What the record keeps of it.
    pub terms: Terms,
    /// The arms' values.
    pub values: Values,
    /// The gates that every arm sets.
    pub hold: Settings,
    /// Workloads and sets of them.
    pub workloads: Vec<String>,
    /// Those to confirm an accept on, if an earlier try was not one.
    pub confirm_on: Vec<String>,
    /// How many runs in a row make a sample, if that is the unit.
    pub runs: Option<i64>,
    /// How many untimed runs fill the cache before the first sample.
    pub warm: u16,
    /// Their sizes.
    pub sizes: Vec<String>,
    /// How many cores the arms get.
    pub cores: Option<usize>,
    /// How long a run may take.
    pub limit: Duration,
    /// What is measured beside the blocks.
    pub effort: Effort,
}

/// The path of the plan with this name.
pub fn path(project: &Project, name: &str) -> PathBuf {
    project.root.join(from_root(project, name))
}

fn from_root(project: &Project, name: &str) -> PathBuf {
    project.config.folders.plans.join(format!("{name}.toml"))
}

/// The plan that a user means by a path or by a gate, and its path unless it is built in.
pub fn locate(project: &Project, name: &str) -> Result<(TomlFile, Option<PathBuf>)> {
    let is_path = name.ends_with(".toml") || name.contains('/');
    let path = if is_path || Path::new(name).is_file() {
        PathBuf::from(name)
    } else {
        path(project, name)
    };
    if is_path || path.is_file() {
        return Ok((TomlFile::read(&path)?, Some(path)));
    }
    let shown = from_root(project, name);
    if let Some(file) = built_in::toml(&shown).filter(|_| !project.is_checkout) {
        return Ok((file, None));
    }
    match registry::find(&super::engine::gates(project)?, name)?.kind {
        GateKind::Proposal => bail!(
            "{name} is a proposal, which the board decides: run `forecast {name}`, then `flip {name}`"
        ),
        _ => bail!(
            "{name} has no plan yet; `new {name}` writes one at {}",
            shown.display()
        ),
    }
}

/// Why a record of the plan at this path could not be cited, if it is not committed.
pub fn uncommitted(project: &Project, path: &Path) -> Option<String> {
    let tracked = project.is_checkout && project.commit_of("HEAD").is_ok();
    (tracked && !project.is_committed(path)).then(|| "its plan is not committed".into())
}
