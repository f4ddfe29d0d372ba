//! `lab.toml`: all that the lab knows of a project. `docs/lab/lab-toml.md` is the reference.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::de::{self, IgnoredAny};
use serde::{Deserialize, Deserializer};
use toml::Spanned;

use super::TomlFile;
use super::places::Places;
use super::registry::{self, Gate};
use super::template::Template;
use crate::record::{UNCOUNTED_UNITS, distinct};

/// The file's name. The folder that holds it is the project's root.
pub const FILE: &str = "lab.toml";

/// The placeholders of any command that starts the project's program or a peer.
const PROGRAM: [&str; 5] = ["program", "interpreter", "options", "root", "gate.NAME"];

/// Those of a command that runs a workload.
const WORKLOAD: [&str; 4] = ["workload", "module", "n", "args"];

/// The name of a project, a peer or a gate. It becomes a key in records, and part of files' names.
pub fn name<'de, D: Deserializer<'de>>(text: D) -> Result<String, D::Error> {
    let name = String::deserialize(text)?;
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
        let why =
            format!("a name has only letters, digits and hyphens, so it cannot be `{name:.40}`");
        return Err(de::Error::custom(why));
    }
    Ok(name)
}

/// A project's description.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// What records call its program.
    #[serde(deserialize_with = "name")]
    pub name: String,
    pub build: Option<Build>,
    pub run: Spanned<Run>,
    #[serde(default)]
    pub gates: Gates,
    pub check: Option<Check>,
    #[serde(default)]
    pub folders: Folders,
    #[serde(default)]
    pub defaults: Defaults,
    #[serde(default, rename = "manifest")]
    pub manifests: Vec<Manifest>,
    #[serde(default)]
    pub peers: Peers,
    #[serde(default)]
    pub peer: Vec<Peer>,
    #[serde(default)]
    pub sizing: Sizing,
    /// The file can be its own registry, which reads this.
    #[serde(default, rename = "gate")]
    _gates: IgnoredAny,
    /// It can be a manifest too.
    #[serde(default, rename = "workload")]
    pub workloads: Vec<IgnoredAny>,
}

/// How the program is built.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Build {
    /// A shell command, run at the root.
    pub command: String,
    /// Prints the compiler's version, for the record.
    pub toolchain: Option<Spanned<Template>>,
    /// Variables for building another revision. `{cache}` is a folder that revisions share.
    #[serde(default)]
    pub revision_env: BTreeMap<String, String>,
}

/// How an arm is run.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Run {
    /// The file that is measured, unless that is the command's first word.
    pub program: Option<Places>,
    /// The variable that names a program to use as it is, with no build.
    pub program_from: Option<String>,
    /// What runs the program, if it is a script.
    pub interpreter: Option<Places>,
    /// What to do when the program is not found.
    pub hint: Option<String>,
    /// Runs a workload.
    pub command: Spanned<Template>,
    /// Does only the first phase of that.
    pub first_phase: Option<Spanned<Template>>,
    /// The phases that a run reports; none if it is timed from outside.
    #[serde(default)]
    pub phases: Vec<String>,
    /// What a run can count.
    #[serde(default)]
    pub counts: Vec<String>,
    /// How the program spells each option that the lab may ask for.
    #[serde(default)]
    pub options: BTreeMap<String, Spanned<Template>>,
}

/// Where the gates are declared.
#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Gates {
    /// The TOML file with an entry for each.
    pub registry: PathBuf,
    /// Prints, as JSON, the gates that the program was built with.
    pub list: Option<Spanned<Template>>,
}

impl Default for Gates {
    fn default() -> Self {
        Self {
            registry: FILE.into(),
            list: None,
        }
    }
}

/// The correctness check, whose outcome is the board.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Check {
    /// Runs it under some gates.
    pub command: Spanned<Template>,
    /// Whether it prints the board as JSON. Otherwise its exit status is its one assertion.
    #[serde(default)]
    pub prints_totals: bool,
    pub suite: Option<Scripts>,
}

/// The scripts that the check reads.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scripts {
    /// Their folder, unless `--suite` names another.
    pub folder: PathBuf,
    /// How their names end.
    pub extension: String,
    /// The folder inside it where a proposal may have a folder of its own.
    pub proposals: Option<PathBuf>,
    /// The folders inside it of the proposals that have theirs elsewhere.
    #[serde(default)]
    pub folders: BTreeMap<String, PathBuf>,
    /// How to get them.
    pub hint: Option<String>,
}

/// Where things are kept, from the root.
#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Folders {
    pub plans: PathBuf,
    pub forecasts: PathBuf,
    pub results: PathBuf,
    /// The pages whose citations are audited.
    pub docs: PathBuf,
    pub adrs: PathBuf,
}

impl Default for Folders {
    fn default() -> Self {
        Self {
            plans: "plans".into(),
            forecasts: "forecasts".into(),
            results: "results".into(),
            docs: "docs".into(),
            adrs: "docs/adr".into(),
        }
    }
}

/// What is measured when no plan says.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Defaults {
    /// Workloads and sets of them; none means all.
    pub workloads: Vec<String>,
    /// Their sizes; none means the smallest.
    pub sizes: Vec<String>,
    /// The sets that are reported apart. Any other workload is reported under its first set.
    pub groups: Vec<String>,
}

/// A file of workloads.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub path: PathBuf,
    /// A shell command, run at the root, that makes their files.
    pub build: Option<String>,
    /// Prints a workload's right answer.
    pub reference: Option<Spanned<Template>>,
}

/// The defaults of `bench peers`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Peers {
    pub workloads: Vec<String>,
    pub sizes: Vec<String>,
    /// Each is `PEER` or `PEER:SIZE`.
    pub leave_out: Vec<String>,
    /// Unrelated peers, two of which settle a workload's right answer by agreeing.
    pub references: Vec<String>,
    /// How to get the peers.
    pub hint: Option<String>,
}

/// Another program that runs the same workloads.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Peer {
    #[serde(deserialize_with = "name")]
    pub name: String,
    pub program: Places,
    pub interpreter: Option<Places>,
    /// In place of the project's own.
    pub command: Option<Spanned<Template>>,
    /// Prints its version, for the record.
    pub version: Option<Spanned<Template>>,
    /// Unless this is false, it takes part without being named.
    ranked: Option<bool>,
}

/// How `workloads size` uses the peers.
#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sizing {
    /// The peer whose execution sets the small sizes.
    pub yardstick: Option<String>,
    /// How many times faster the peer is that stands in where that one cannot run a workload.
    pub stand_in_speedup: f64,
    /// The sets whose `short` is set by the yardstick too.
    pub by_execution: Vec<String>,
    /// The peers that are worth running at the size `long`; none means all.
    pub long_peers: Vec<String>,
}

impl Default for Sizing {
    fn default() -> Self {
        Self {
            yardstick: None,
            stand_in_speedup: 1.0,
            by_execution: Vec::new(),
            long_peers: Vec::new(),
        }
    }
}

impl Config {
    /// Reads the file, and gives each mistake its line.
    pub fn read(file: &TomlFile) -> Result<Self> {
        let config: Self = file.parse()?;
        for (template, known) in config.templates() {
            (template.get_ref().allows_only(&known))
                .map_err(|error| file.mistake(template.span(), error))?;
        }
        (config.run().validate()).map_err(|error| file.mistake(config.run.span(), error))?;
        Ok(config)
    }

    /// How an arm is run.
    pub fn run(&self) -> &Run {
        self.run.get_ref()
    }

    /// The peers that take part without being named.
    pub fn ranked_peers(&self) -> impl Iterator<Item = &Peer> {
        self.peer.iter().filter(|peer| peer.ranked != Some(false))
    }

    /// Fails unless a run is told each of these gates, and no command names another. Arms that
    /// were not told would all be the same.
    pub fn check_gates(&self, gates: &[Gate]) -> Result<()> {
        for (template, _) in self.templates() {
            for placeholder in template.get_ref().placeholders() {
                if let Some(name) = placeholder.strip_prefix("gate.") {
                    registry::find(gates, name).with_context(|| format!("in {FILE}"))?;
                }
            }
        }
        let run = self.run();
        for Gate { name, .. } in gates {
            ensure!(
                run.options.contains_key("gate")
                    || run.command.get_ref().has(&format!("gate.{name}")),
                "the program is never told {name}; in {FILE}, put {{gate.{name}}} in the command, or `gate` in [run.options]"
            );
        }
        Ok(())
    }

    /// Each command, and the placeholders that it may have.
    fn templates(&self) -> Vec<(&Spanned<Template>, Vec<&'static str>)> {
        let (run, mut all) = (self.run(), Vec::new());
        let mut add = |template, lists: &[&[&'static str]]| {
            all.extend(Option::map(template, |each| (each, lists.concat())));
        };
        add(Some(&run.command), &[&PROGRAM, &WORKLOAD]);
        add(run.first_phase.as_ref(), &[&PROGRAM, &WORKLOAD]);
        for option in run.options.values() {
            add(Some(option), &[&["name", "value"]]);
        }
        let build = self.build.as_ref();
        add(build.and_then(|build| build.toolchain.as_ref()), &[]);
        add(self.gates.list.as_ref(), &[&PROGRAM]);
        if let Some(check) = &self.check {
            let suite: &[_] = check.suite.as_ref().map_or(&[], |_| &["suite"]);
            add(Some(&check.command), &[&PROGRAM, suite]);
        }
        for manifest in &self.manifests {
            add(
                manifest.reference.as_ref(),
                &[&["root", "options"], &WORKLOAD],
            );
        }
        for peer in &self.peer {
            add(peer.command.as_ref(), &[&PROGRAM, &WORKLOAD]);
            add(peer.version.as_ref(), &[&PROGRAM]);
        }
        all
    }
}

impl Run {
    fn validate(&self) -> Result<()> {
        let command = self.command.get_ref();
        ensure!(
            self.program.is_some() || (command.program().is_some() && !command.has("program")),
            "give `program`, the file that is measured"
        );
        ensure!(
            self.options.is_empty() || command.has("options"),
            "the command needs {{options}}, to say where [run.options] go"
        );
        ensure!(
            matches!(self.phases.len(), 0 | 2 | 3)
                && distinct(&self.phases).len() == self.phases.len(),
            "`phases` takes two or three names: the preparation, perhaps a set-up, then the work"
        );
        ensure!(
            self.first_phase.is_none() || !self.phases.is_empty(),
            "`first_phase` needs `phases`"
        );
        Ok(())
    }

    /// Where the file that is measured may be.
    pub fn program(&self) -> Places {
        let first_word = || self.command.get_ref().program().unwrap_or_default().into();
        (self.program.clone()).unwrap_or_else(|| Places::One(first_word()))
    }

    /// How a peer is run: in the same way, but for what it says itself.
    pub fn for_peer(&self, peer: &Peer, peers: &Peers) -> Self {
        Self {
            program: Some(peer.program.clone()),
            interpreter: peer.interpreter.clone(),
            hint: peers.hint.clone(),
            command: peer.command.as_ref().unwrap_or(&self.command).clone(),
            ..self.clone()
        }
    }

    /// What a break-even can be counted in.
    pub fn units(&self) -> impl Iterator<Item = &str> {
        self.counts
            .iter()
            .map(String::as_str)
            .chain(UNCOUNTED_UNITS)
    }
}

/// A project's advice, as the end of a message.
pub fn advice(hint: Option<&String>) -> String {
    hint.map_or(String::new(), |hint| format!("; {hint}"))
}
