//! The `breakeven` binary: finding or building it, and giving it gates.

use std::env;
use std::ffi::OsString;
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context as _, Result};
use serde_json::Value;

use super::registry::{self, Gate, GateKind};
use super::{Project, hash_file, on_path};
use crate::measure::process::Job;
use crate::measure::{DEFAULT_LIMIT, Launch, quoted};
use crate::record::{Arm, Context, Settings};

/// The variable that names a binary to use as it is.
const NAMED_BY: &str = "BREAKEVEN";

const BUILD_LIMIT: Duration = Duration::from_secs(4 * 3600);

/// A binary of the engine.
pub struct Engine {
    /// Where it is.
    pub path: PathBuf,
    /// Its hash.
    pub hash: String,
    /// Its gates, with the checkout's defaults.
    pub gates: Vec<Gate>,
    /// The defaults that have been flipped since it was built, which every run is given.
    flipped: Settings,
}

impl Engine {
    /// The binary that `$BREAKEVEN` names; or the checkout's, brought up to date; or the one
    /// beside the lab or on PATH.
    pub fn find(project: &Project) -> Result<Self> {
        let path = match named() {
            None if project.is_checkout => build(&project.root, None)?,
            _ => existing(project)?,
        };
        Self::at(project, path)
    }

    /// As [`Self::find`], but it builds nothing.
    pub fn at_hand(project: &Project) -> Result<Self> {
        Self::at(project, existing(project)?)
    }

    fn at(project: &Project, path: PathBuf) -> Result<Self> {
        let listing = Job::new(
            &[path.clone().into(), "gates".into(), "--json".into()],
            DEFAULT_LIMIT,
        )
        .run()?;
        let mut gates: Vec<Gate> =
            serde_json::from_str(&listing.succeeded("`breakeven gates --json`")?.stdout()?)
                .with_context(|| {
                    format!("{} does not list gates as breakeven does", path.display())
                })?;
        let mut flipped = Settings::new();
        for declared in if project.is_checkout {
            registry::declared(project)?
        } else {
            Vec::new()
        } {
            if let Some(built) = gates.iter_mut().find(|built| built.name == declared.name) {
                if built.default != declared.default {
                    flipped.insert(declared.name, declared.default.clone());
                }
                (built.default, built.state, built.record) =
                    (declared.default, declared.state, declared.record);
            }
        }
        Ok(Self {
            hash: hash_file(&path)?,
            path,
            gates,
            flipped,
        })
    }

    /// The gate of this name.
    pub fn gate(&self, name: &str) -> Result<&Gate> {
        registry::find(&self.gates, name)
    }

    /// Every gate's value when `settings` are given.
    pub fn values(&self, settings: &Settings) -> Settings {
        self.gates
            .iter()
            .map(|gate| (gate.name.clone(), gate.default.clone()))
            .chain(settings.clone())
            .collect()
    }

    /// The options that give the binary these settings, over the checkout's defaults.
    pub fn options(&self, settings: &Settings) -> Vec<OsString> {
        let all: Settings = self
            .flipped
            .clone()
            .into_iter()
            .chain(settings.clone())
            .collect();
        gate_options(&all).into_iter().map(OsString::from).collect()
    }

    /// The arm that runs the binary with these settings.
    pub fn arm(&self, name: &str, gates: Settings) -> (Arm, Launch) {
        let launch = Launch::Engine {
            program: vec![self.path.clone().into()],
            options: self.options(&gates),
        };
        let command = quoted(
            ["breakeven".into(), "run".into()]
                .into_iter()
                .chain(gate_options(&gates)),
        );
        (
            Arm {
                name: name.into(),
                command,
                gates,
            },
            launch,
        )
    }

    /// Adds the binary to a record's provenance.
    pub fn describe(&self, context: &mut Context) {
        context
            .binaries
            .insert("breakeven".into(), self.hash.clone());
        let tuned = self.gates.iter().filter(|gate| gate.kind != GateKind::Test);
        context.defaults = tuned
            .map(|gate| (gate.name.clone(), gate.default.clone()))
            .collect();
        if context.commit.is_some() && named().is_some() {
            context.notes.push(format!(
                "the engine was named by {NAMED_BY}, so the lab did not build it from the commit"
            ));
        }
    }
}

/// The gates, without building anything.
pub fn gates(project: &Project) -> Result<Vec<Gate>> {
    if project.is_checkout {
        registry::declared(project)
    } else {
        Ok(Engine::at_hand(project)?.gates)
    }
}

fn gate_options(settings: &Settings) -> Vec<String> {
    settings
        .iter()
        .flat_map(|(name, value)| ["--gate".into(), format!("{name}={value}")])
        .collect()
}

fn named() -> Option<OsString> {
    env::var_os(NAMED_BY).filter(|path| !path.is_empty())
}

fn existing(project: &Project) -> Result<PathBuf> {
    if let Some(named) = named() {
        let on_path = named
            .to_str()
            .filter(|name| !name.contains('/'))
            .and_then(on_path);
        return Ok(on_path.map_or_else(|| path::absolute(named), Ok)?);
    }
    let built = project
        .is_checkout
        .then(|| project.root.join("target/release/breakeven"));
    let beside = env::current_exe()
        .ok()
        .map(|lab| lab.with_file_name("breakeven"));
    let found = built
        .into_iter()
        .chain(beside)
        .find(|path| path.is_file())
        .or_else(|| on_path("breakeven"));
    found.with_context(|| format!("`breakeven` is neither beside the lab nor on PATH; install the crate breakeven-cli, or name the binary in {NAMED_BY}"))
}

/// Has cargo bring the release binary of the sources at `root` up to date, and returns its path.
pub fn build(root: &Path, target: Option<&Path>) -> Result<PathBuf> {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.current_dir(root).args([
        "build",
        "--release",
        "--package",
        "breakeven-cli",
        "--message-format=json-render-diagnostics",
    ]);
    cargo.envs(target.map(|target| ("CARGO_TARGET_DIR", target)));
    // `cargo run` sets these for the lab, and a build script that watches one would run again.
    for (name, _) in env::vars_os() {
        if name.to_str().is_some_and(|name| {
            name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")
        }) {
            cargo.env_remove(name);
        }
    }
    let messages = Job::of(cargo, BUILD_LIMIT)
        .showing_stderr()
        .run()?
        .succeeded("building the engine: cargo")?
        .stdout()?;
    let built = messages.lines().rev().find_map(|line| {
        let message: Value = serde_json::from_str(line).ok()?;
        message["executable"]
            .as_str()
            .filter(|_| message["target"]["name"] == "breakeven")
            .map(PathBuf::from)
    });
    built.context("cargo built no binary named breakeven")
}
