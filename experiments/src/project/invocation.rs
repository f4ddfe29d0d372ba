//! The command lines of a project's program, or of a peer, as `lab.toml` spells them.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use toml::Spanned;

use super::config::{FILE, Run, advice};
use super::peers::Peer;
use super::places::Places;
use super::template::Template;
use super::{Project, hash_file};
use crate::measure::{Caching, quoted};
use crate::record::{Settings, json};

/// How much of a workload is done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Step {
    /// All of it.
    #[default]
    Run,
    /// Only its first phase.
    Decode,
}

/// What one process is asked to do.
#[derive(Clone, Copy, Default)]
pub struct Call<'a> {
    pub step: Step,
    /// The workload's name.
    pub workload: &'a str,
    /// Its file, if it has one.
    pub module: Option<&'a Path>,
    /// Its work size.
    pub work: Option<i64>,
    /// All of its arguments.
    pub args: &'a [String],
    /// Values for options, by their names in `[run.options]`.
    pub options: &'a [(&'a str, OsString)],
    /// The check's folder of scripts.
    pub suite: Option<&'a Path>,
    /// The folder that it has for a cache.
    pub cache: Option<&'a Path>,
}

/// A program under some gates.
#[derive(Clone, Debug)]
pub struct Invocation {
    run: Run,
    /// The project's root.
    pub root: PathBuf,
    /// The file that is measured.
    pub program: PathBuf,
    /// What is in its cache when a sample starts.
    pub caching: Caching,
    interpreter: Option<PathBuf>,
    /// The gates that it is given as options.
    settings: Settings,
    /// Every gate's value.
    values: Settings,
    /// Further options, as the program spells them.
    words: Vec<OsString>,
}

impl Invocation {
    /// A build of the project's program, at its own defaults.
    pub fn of(project: &Project, program: PathBuf) -> Result<Self> {
        Self::new(project, project.config.run().clone(), program)
    }

    /// A peer, if it is installed. `own` gives the project's program, if the peer is that.
    pub fn peer(project: &Project, peer: &Peer, own: impl Fn() -> Result<Self>) -> Result<Self> {
        let run = project.config.run().for_peer(peer, &project.config.peers);
        let mut caching = Caching {
            warm: peer.warm,
            prepare: (peer.prepare.as_ref()).map(|command| command.get_ref().clone()),
            kept: None,
        };
        let Some(places) = &peer.program else {
            return Ok(Self {
                run,
                caching,
                ..own()?
            });
        };
        let program = locate(places, &project.root, &run)?;
        if !caching.is_cold() {
            let prepare = caching.prepare.as_ref().map_or("", |each| &each.line);
            let version = json::hash(hash_file(&program)? + prepare);
            let folder = project.root.join(&project.config.folders.prepared);
            caching.kept = Some(folder.join(format!("{}-{version:.12}", peer.name)));
        }
        let this = Self::new(project, run, program)?;
        Ok(Self { caching, ..this })
    }

    /// A command that gives a right answer. It takes a workload's options, and reports nothing.
    pub fn reference(project: &Project, command: &Spanned<Template>) -> Self {
        let mut this = Self::none(project);
        this.run.command = command.clone();
        this.run.drop_phases();
        this
    }

    /// No program, for a command that needs only the root and a workload.
    pub fn none(project: &Project) -> Self {
        Self {
            run: project.config.run().clone(),
            root: project.root.clone(),
            program: PathBuf::new(),
            caching: Caching::default(),
            interpreter: None,
            settings: Settings::new(),
            values: Settings::new(),
            words: Vec::new(),
        }
    }

    fn new(project: &Project, run: Run, program: PathBuf) -> Result<Self> {
        let interpreter = run.interpreter.as_ref();
        Ok(Self {
            interpreter: (interpreter.map(|places| locate(places, &project.root, &run)))
                .transpose()?,
            run,
            program,
            ..Self::none(project)
        })
    }

    /// The same program, with further options as it spells them.
    pub fn with_words(mut self, words: impl IntoIterator<Item = OsString>) -> Self {
        self.words.extend(words);
        self
    }

    /// The same program, given `settings` so that its gates have `values`.
    pub fn with_gates(&self, settings: Settings, values: Settings) -> Self {
        Self {
            settings,
            values,
            ..self.clone()
        }
    }

    /// Whether it has an option of this name.
    pub fn supports(&self, option: &str) -> bool {
        self.run.options.contains_key(option)
    }

    /// The count that its fuel is measured in, if it can be stopped by fuel: the first.
    pub fn fuel_unit(&self) -> Option<&str> {
        let first = self.run.counts.first().map(String::as_str);
        first.filter(|_| self.supports("fuel"))
    }

    /// The phases that it reports; none if it is timed from outside.
    pub fn phases(&self) -> &[String] {
        &self.run.phases
    }

    /// The command line that runs a workload.
    pub fn words(&self, call: &Call) -> Result<Vec<OsString>> {
        let template = match call.step {
            Step::Run => Some(&self.run.command),
            Step::Decode => self.run.first_phase.as_ref(),
        };
        let template = template.with_context(|| format!("{FILE} has no `first_phase`"))?;
        self.fill(template.get_ref(), call)
    }

    /// Any command line of `lab.toml`. A path as its first word is taken from the root.
    pub fn fill(&self, template: &Template, call: &Call) -> Result<Vec<OsString>> {
        let mut words = template.fill(|name| self.value(name, call))?;
        ensure!(!words.is_empty(), "a command of {FILE} has no words");
        if let Some(path) = template.program().filter(|program| program.contains('/')) {
            words[0] = self.root.join(path).into();
        }
        Ok(words)
    }

    /// Its command for a reader, with no path of this machine and no workload.
    pub fn shown(&self) -> String {
        let program = self.run.program();
        let interpreter = self.run.interpreter.iter().map(Places::name);
        let words = self.run.command.get_ref().fill(|name| {
            Ok(match name {
                "program" => (interpreter.clone().chain([program.name()]))
                    .map(OsString::from)
                    .collect(),
                "module" | "args" => Vec::new(),
                _ if name == "options" || name.starts_with("gate.") => {
                    self.value(name, &Call::default())?
                }
                _ => vec![format!("{{{name}}}").into()],
            })
        });
        quoted((words.unwrap_or_default().iter()).map(|word| word.to_string_lossy()))
    }

    fn value(&self, placeholder: &str, call: &Call) -> Result<Vec<OsString>> {
        let interpreter = self.interpreter.iter().map(OsString::from);
        let lacks = |what| format!("{FILE} uses {{{placeholder}}}, but there is no {what}");
        let word: OsString = match placeholder {
            "program" => return Ok(interpreter.chain([(&self.program).into()]).collect()),
            "interpreter" => return Ok(interpreter.collect()),
            "options" => return self.options(call),
            "args" => return Ok(call.args.iter().map(OsString::from).collect()),
            "root" => (&self.root).into(),
            "workload" => call.workload.into(),
            "module" => call.module.with_context(|| lacks("module"))?.into(),
            "suite" => call.suite.with_context(|| lacks("suite"))?.into(),
            "cache" => call.cache.with_context(|| lacks("cache"))?.into(),
            "n" => (call.work.with_context(|| lacks("work size"))?.to_string()).into(),
            gate => (gate.strip_prefix("gate."))
                .and_then(|gate| self.values.get(gate))
                .with_context(|| lacks("such gate"))?
                .into(),
        };
        Ok(vec![word])
    }

    fn options(&self, call: &Call) -> Result<Vec<OsString>> {
        let mut words = Vec::new();
        for (name, value) in self.settings.iter().filter(|_| self.supports("gate")) {
            words.extend(self.spell("gate", name, value.as_ref())?);
        }
        words.extend_from_slice(&self.words);
        for (option, value) in call.options {
            words.extend(self.spell(option, option, value)?);
        }
        Ok(words)
    }

    /// The words that give an option a value. `name` is the gate's, if the option sets one.
    pub fn spell(&self, option: &str, name: &str, value: &OsStr) -> Result<Vec<OsString>> {
        let spelling = self.run.options.get(option).with_context(|| {
            format!("[run.options] in {FILE} does not say how the program takes `{option}`")
        })?;
        spelling.get_ref().fill(|placeholder| {
            Ok(vec![match placeholder {
                "name" => name.into(),
                _ => value.into(),
            }])
        })
    }
}

fn locate(places: &Places, root: &Path, run: &Run) -> Result<PathBuf> {
    let missing = || format!("there is no {}{}", places.name(), advice(run.hint.as_ref()));
    places.find(root).with_context(missing)
}
