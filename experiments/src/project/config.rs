//! `lab.toml`: all that the lab knows of a project. `docs/lab/lab-toml.md` is the reference.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::de::{self, IgnoredAny};
use serde::{Deserialize, Deserializer};
use toml::Spanned;

use super::TomlFile;
use super::peers::{Peer, Peers, Sizing, Target};
use super::places::Places;
use super::registry::{self, Gate};
use super::template::Template;
use crate::record::{Settings, UNCOUNTED_UNITS, distinct};
use crate::words::unknown;

/// The file's name. The folder that holds it is the project's root.
pub const FILE: &str = "lab.toml";

/// The placeholders of any command that starts the project's program or a peer.
const PROGRAM: [&str; 5] = ["program", "interpreter", "options", "root", "gate.NAME"];

/// Those of a command that runs a workload.
const WORKLOAD: [&str; 5] = ["workload", "module", "n", "args", "cache"];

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
    #[serde(default, rename = "target")]
    pub targets: Vec<Target>,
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
    /// A quicker build, for plans that leave much of the program unused.
    pub partial: Option<PartialBuild>,
}

/// A build without the parts that some gates switch off.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PartialBuild {
    /// The gates that a plan must hold for it to serve.
    pub hold: Settings,
    /// A shell command, run at the root.
    pub command: String,
    /// What it leaves.
    pub program: Places,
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
    /// What peers have prepared or cached, which is kept from one experiment to the next.
    pub prepared: PathBuf,
}

impl Default for Folders {
    fn default() -> Self {
        Self {
            plans: "plans".into(),
            forecasts: "forecasts".into(),
            results: "results".into(),
            docs: "docs".into(),
            adrs: "docs/adr".into(),
            prepared: ".cache/prepared".into(),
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

impl Config {
    /// Reads the file, and gives each mistake its line.
    pub fn read(file: &TomlFile) -> Result<Self> {
        let config: Self = file.parse()?;
        for (template, known) in config.templates() {
            (template.get_ref().allows_only(&known))
                .map_err(|error| file.mistake(template.span(), error))?;
        }
        (config.run().validate()).map_err(|error| file.mistake(config.run.span(), error))?;
        config.check_targets(file)?;
        Ok(config)
    }

    fn check_targets(&self, file: &TomlFile) -> Result<()> {
        let names = || self.peer.iter().map(|peer| &peer.name).chain([&self.name]);
        for target in &self.targets {
            for name in target.of.iter().chain(&target.against) {
                if names().all(|known| known != name.get_ref()) {
                    let mistake = unknown("peer", name.get_ref(), names());
                    return Err(file.mistake(name.span(), mistake));
                }
            }
            if let Some(speed) = &target.speed
                && !(1e-6..=1e6).contains(speed.get_ref())
            {
                return Err(file.mistake(speed.span(), "a speed is from 0.000001 to 1000000"));
            }
        }
        Ok(())
    }

    /// How an arm is run.
    pub fn run(&self) -> &Run {
        self.run.get_ref()
    }

    /// The peers that can be the best.
    pub fn rivals(&self) -> impl Iterator<Item = &Peer> {
        self.peer.iter().filter(|peer| peer.is_rival())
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
            add(peer.prepare.as_ref(), &[&PROGRAM, &["module", "cache"]]);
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
        let mut run = self.clone();
        run.command = peer.command.clone().unwrap_or(run.command);
        if peer.program.is_some() {
            (run.program, run.interpreter) = (peer.program.clone(), peer.interpreter.clone());
            run.hint = peers.hint.clone();
        }
        if peer.whole_process {
            run.drop_phases();
        }
        run
    }

    /// Has it timed from outside.
    pub fn drop_phases(&mut self) {
        self.phases.clear();
        self.options.remove("timings");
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
