//! The project's program: finding or building it, and giving it gates.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context as _, Result};

use super::config::advice;
use super::invocation::{Call, Invocation};
use super::registry::{self, Gate, GateKind};
use super::{Project, hash_file, on_path};
use crate::measure::process::Job;
use crate::measure::{DEFAULT_LIMIT, Launch};
use crate::record::{Arm, Context, Settings};

const BUILD_LIMIT: Duration = Duration::from_secs(4 * 3600);

/// A build of the project's program.
pub struct Engine {
    /// Its hash.
    pub hash: String,
    /// Its gates, with the checkout's defaults.
    pub gates: Vec<Gate>,
    name: String,
    invocation: Invocation,
    /// The variable that named it, if the lab did not build it.
    named_by: Option<String>,
    /// The defaults that it may not have been built with, which every run is given.
    flipped: Settings,
    is_partial: bool,
}

impl Engine {
    /// The program that the project's variable names; or the checkout's, brought up to date; or the
    /// one beside the lab or on PATH.
    pub fn find(project: &Project) -> Result<Self> {
        let path = match named(project) {
            None if project.is_checkout => build(project, &project.root, None)?,
            _ => existing(project)?,
        };
        Self::at(project, path)
    }

    /// As [`Self::find`], for runs that all have the gates `held`. If the program has never been
    /// built, and a partial build serves such runs, only that is made.
    pub fn holding(project: &Project, held: &Settings) -> Result<Self> {
        let (root, config) = (&project.root, &project.config);
        let is_built = config.run().program().under(root, |name| env::var_os(name));
        let partial = (config.build.as_ref())
            .and_then(|build| build.partial.as_ref())
            .filter(|_| project.is_checkout && named(project).is_none() && is_built.is_none())
            .filter(|build| (build.hold.iter()).all(|(gate, value)| held.get(gate) == Some(value)));
        let Some(partial) = partial else {
            return Self::find(project);
        };
        run_build(&partial.command, root, &BTreeMap::new())?;
        let path = (partial.program.under(root, |name| env::var_os(name)))
            .with_context(|| format!("the build left no {}", partial.program.name()))?;
        Ok(Self {
            is_partial: true,
            ..Self::at(project, path)?
        })
    }

    /// As [`Self::find`], but it builds nothing.
    pub fn at_hand(project: &Project) -> Result<Self> {
        Self::at(project, existing(project)?)
    }

    fn at(project: &Project, path: PathBuf) -> Result<Self> {
        let hash = hash_file(&path)?;
        let invocation = Invocation::of(project, path)?;
        let declared = match project.is_checkout {
            true => registry::declared(project)?,
            false => Vec::new(),
        };
        let listed = listed(project, &invocation)?;
        let mut gates = listed.clone().unwrap_or_else(|| declared.clone());
        let mut flipped = Settings::new();
        for declared in declared {
            if let Some(built) = gates.iter_mut().find(|built| built.name == declared.name) {
                if listed.is_none() || built.default != declared.default {
                    flipped.insert(declared.name, declared.default.clone());
                }
                (built.default, built.state, built.record) =
                    (declared.default, declared.state, declared.record);
            }
        }
        Ok(Self {
            hash,
            gates,
            name: project.config.name.clone(),
            invocation,
            named_by: named(project).and(project.config.run().program_from.clone()),
            flipped,
            is_partial: false,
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

    /// The program with these settings, over the checkout's defaults.
    pub fn with(&self, settings: &Settings) -> Invocation {
        let given = self.flipped.clone().into_iter().chain(settings.clone());
        (self.invocation).with_gates(given.collect(), self.values(settings))
    }

    /// The arm that runs the program with these settings.
    pub fn arm(&self, name: &str, gates: Settings) -> (Arm, Launch) {
        let launch = Launch::Engine(self.with(&gates).into());
        let shown = (self.invocation).with_gates(gates.clone(), self.values(&gates));
        let arm = Arm {
            name: name.into(),
            command: shown.shown(),
            gates,
        };
        (arm, launch)
    }

    /// Adds the program to a record's provenance.
    pub fn describe(&self, context: &mut Context) {
        (context.binaries).insert(self.name.clone(), self.hash.clone());
        let tuned = self.gates.iter().filter(|gate| gate.kind != GateKind::Test);
        context.defaults = tuned
            .map(|gate| (gate.name.clone(), gate.default.clone()))
            .collect();
        if self.is_partial {
            let note = "the engine was built without the parts that this plan switches off";
            context.notes.push(note.into());
        }
        if let (Some(_), Some(variable)) = (&context.commit, &self.named_by) {
            context.notes.push(format!(
                "the engine was named by {variable}, so the lab did not build it from the commit"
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

/// The gates that a program was built with, if it can say.
fn listed(project: &Project, program: &Invocation) -> Result<Option<Vec<Gate>>> {
    let Some(list) = &project.config.gates.list else {
        return Ok(None);
    };
    let path = program.program.display();
    let words = program.fill(list.get_ref(), &Call::default())?;
    let listing = Job::new(&words, DEFAULT_LIMIT).run()?;
    let listing = listing.succeeded(&format!("asked for its gates, {path}"))?;
    serde_json::from_str(&listing.stdout()?)
        .with_context(|| format!("{path} does not list its gates as JSON"))
}

fn named(project: &Project) -> Option<OsString> {
    env::var_os(project.config.run().program_from.as_ref()?).filter(|path| !path.is_empty())
}

fn existing(project: &Project) -> Result<PathBuf> {
    if let Some(named) = named(project) {
        let on_path = named
            .to_str()
            .filter(|name| !name.contains('/'))
            .and_then(on_path);
        return Ok(on_path.map_or_else(|| path::absolute(named), Ok)?);
    }
    let run = project.config.run();
    let places = run.program();
    let found = match project.is_checkout {
        true => places.find(&project.root),
        false => places.installed(),
    };
    found.with_context(|| {
        let variable = (run.program_from.as_ref()).map(|name| format!("or name it in {name}"));
        format!(
            "`{}` is neither beside the lab nor on PATH{}{}",
            places.name(),
            advice(run.hint.as_ref()),
            advice(variable.as_ref())
        )
    })
}

/// Builds the sources at `root`, and returns the program's path. Other revisions than the work
/// tree's share a `cache`.
pub fn build(project: &Project, root: &Path, cache: Option<&Path>) -> Result<PathBuf> {
    let run = project.config.run();
    let places = run.program();
    let Some(build) = &project.config.build else {
        return (places.find(root)).with_context(|| format!("there is no {}", places.name()));
    };
    let mut variables = BTreeMap::new();
    if let Some(cache) = cache {
        // A build that stamps its date into the program takes this one, the same every time.
        variables.insert("SOURCE_DATE_EPOCH", OsString::from("315532800"));
        for (name, value) in &build.revision_env {
            let value = value
                .replace("{cache}", &cache.to_string_lossy())
                .replace("{root}", &root.to_string_lossy());
            variables.insert(name.as_str(), OsString::from(value));
        }
    }
    run_build(&build.command, root, &variables)?;
    let variable = |name: &str| variables.get(name).cloned().or_else(|| env::var_os(name));
    // An installed program must not pass for the one that was built, unless it is only its runner.
    let runner = || places.installed().filter(|_| run.program.is_none());
    (places.under(root, variable).or_else(runner))
        .with_context(|| format!("the build left no {}", places.name()))
}

/// Runs a shell command that builds something, and shows all that it prints on standard error.
pub fn run_build(command: &str, root: &Path, variables: &BTreeMap<&str, OsString>) -> Result<()> {
    let mut shell = Command::new("sh");
    shell.args(["-ec", &format!("exec >&2\n{command}")]);
    shell.current_dir(root).envs(variables);
    // `cargo run` sets these for the lab, and a build script that watches one would run again.
    for (name, _) in env::vars_os() {
        if name.to_str().is_some_and(|name| {
            name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")
        }) {
            shell.env_remove(name);
        }
    }
    let built = Job::of(shell, BUILD_LIMIT).showing_stderr().run()?;
    built.succeeded(&format!("the build, `{command}`,"))?;
    Ok(())
}
