//! The board: the outcome of the project's correctness check under some gates.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::config::{self, Check, advice};
use super::engine::Engine;
use super::invocation::Call;
use super::{Project, cache, hash_file};
use crate::measure::machine;
use crate::measure::process::Job;
use crate::record::{Columns, Settings, Tally, distinct, json, name_of, write_whole};

const LIMIT: Duration = Duration::from_secs(900);

/// The check, and its folder of scripts if it has one.
pub struct Suite {
    check: Check,
    root: PathBuf,
    folder: Option<PathBuf>,
    /// A hash of the scripts' names and contents, or else of the check's command.
    pub hash: String,
}

/// The board under one set of gates.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reading {
    /// The totals.
    pub totals: Columns,
    /// Each script's columns, by its file name.
    pub scripts: BTreeMap<String, Columns>,
}

impl Reading {
    /// What a record keeps of it.
    pub fn tally(&self) -> Tally {
        Tally {
            totals: self.totals,
            scripts: json::hash(serde_json::to_string(&self.scripts).expect("plain data")),
        }
    }
}

/// What a check with `prints_totals` prints.
#[derive(Deserialize)]
struct Printed {
    #[serde(flatten)]
    totals: Columns,
    #[serde(default)]
    files: Vec<PrintedFile>,
}

#[derive(Deserialize)]
struct PrintedFile {
    path: PathBuf,
    #[serde(flatten)]
    columns: Columns,
}

impl Suite {
    /// The project's check, unless it has none or its scripts are not at hand.
    pub fn find(project: &Project) -> Result<Option<Self>> {
        let Some(check) = &project.config.check else {
            return Ok(None);
        };
        let suite = Self {
            check: check.clone(),
            root: project.root.clone(),
            folder: None,
            hash: json::hash(&check.command.get_ref().line),
        };
        let Some(scripts) = &check.suite else {
            return Ok(Some(suite));
        };
        let own = Some(project.root.join(&scripts.folder)).filter(|own| own.is_dir());
        let folder = project.suite.clone().or(own);
        folder.map(|folder| suite.at(folder)).transpose()
    }

    /// The check, for a command that cannot do without it.
    pub fn require(project: &Project) -> Result<Self> {
        Self::find(project)?.with_context(|| {
            match (project.config.check.as_ref()).and_then(|check| check.suite.as_ref()) {
                Some(scripts) => format!(
                    "the board must be run, and its suite is not at hand in {}; give --suite DIR, or set BREAKEVEN_SUITE{}",
                    scripts.folder.display(),
                    advice(scripts.hint.as_ref())
                ),
                None => format!("the board must be run, and {} has no [check]", config::FILE),
            }
        })
    }

    fn at(self, folder: PathBuf) -> Result<Self> {
        let extension = self.check.suite.as_ref().map_or("", |each| &each.extension);
        let scripts = hash_scripts(&folder, extension)?;
        ensure!(
            !scripts.is_empty(),
            "the suite {} has no .{extension} script",
            folder.display()
        );
        Ok(Self {
            folder: Some(std::path::absolute(folder)?),
            hash: json::hash(serde_json::to_string(&scripts)?),
            ..self
        })
    }

    /// The scripts of a proposal that has a folder of its own, and otherwise these.
    pub fn for_proposal(self, name: &str) -> Result<Self> {
        let own = || {
            let scripts = self.check.suite.as_ref()?;
            let usual = || Some(scripts.proposals.as_ref()?.join(name));
            let own = scripts.folders.get(name).cloned().or_else(usual)?;
            Some(self.folder.as_ref()?.join(own))
        };
        match own().filter(|own| own.is_dir()) {
            Some(own) => self.at(own),
            None => Ok(self),
        }
    }

    /// The board under each of `arms`.
    pub fn read(&self, engine: &Engine, arms: &[&Settings]) -> Result<Vec<Reading>> {
        let different = distinct(arms.iter().copied());
        let mut readings = Vec::new();
        // Any other check may write files, so two of them could disturb each other.
        let at_once = self.folder.as_ref().map_or(1, |_| machine::cores());
        for batch in different.chunks(at_once) {
            thread::scope(|scope| {
                let runs: Vec<_> = batch
                    .iter()
                    .map(|settings| scope.spawn(|| self.cached(engine, settings)))
                    .collect();
                runs.into_iter().try_for_each(|run| {
                    run.join()
                        .expect("no panic")
                        .map(|reading| readings.push(reading))
                })
            })?;
        }
        // That it fails under each would read as an unchanged board.
        ensure!(
            readings.iter().any(|reading| reading.totals.pass > 0),
            "nothing passes the check under any arm, so it cannot tell them apart"
        );
        Ok(arms
            .iter()
            .flat_map(|arm| different.iter().position(|settings| settings == arm))
            .map(|index| readings[index].clone())
            .collect())
    }

    /// The same binary, scripts and gates give the same board, so it is run only once.
    fn cached(&self, engine: &Engine, settings: &Settings) -> Result<Reading> {
        if self.folder.is_none() {
            return self.run(engine, settings);
        }
        let key = json::hash(serde_json::to_string(&(
            &engine.hash,
            &self.hash,
            engine.values(settings),
        ))?);
        let path = cache().join("boards").join(key);
        if let Some(reading) = fs::read(&path)
            .ok()
            .and_then(|bytes| serde_json::from_slice(&bytes).ok())
        {
            return Ok(reading);
        }
        let reading = self.run(engine, settings)?;
        // A failure may be the machine's doing, so it is not remembered. Nor need success be.
        if reading.totals.fail == 0 {
            let _ = write_whole(&path, serde_json::to_vec(&reading)?);
        }
        Ok(reading)
    }

    fn run(&self, engine: &Engine, settings: &Settings) -> Result<Reading> {
        let call = Call {
            suite: self.folder.as_deref(),
            ..Call::default()
        };
        let words = (engine.with(settings)).fill(self.check.command.get_ref(), &call)?;
        let finished = Job::new(&words, LIMIT).dir(&self.root).run()?;
        let name = format!("the board under {settings:?}");
        // A board with failures exits 1, and is a reading like any other.
        let printed = if self.check.prints_totals {
            let Ok(printed) = serde_json::from_str(&finished.stdout()?) else {
                finished.succeeded(&name)?;
                bail!("{name} did not print its totals as JSON");
            };
            printed
        } else {
            let failure = finished.succeeded(&name).err();
            failure.iter().for_each(|why| eprintln!("warning: {why}"));
            let totals = Columns {
                pass: failure.is_none().into(),
                fail: failure.is_some().into(),
                ..Columns::default()
            };
            let files = Vec::new();
            Printed { totals, files }
        };
        let scripts = printed.files.into_iter();
        Ok(Reading {
            totals: printed.totals,
            scripts: scripts
                .map(|file| (name_of(&file.path), file.columns))
                .collect(),
        })
    }
}

/// The hash of each script in a folder, by name. A folder with none of its own stands for its subfolders.
fn hash_scripts(folder: &Path, extension: &str) -> Result<BTreeMap<String, String>> {
    let paths = fs::read_dir(folder)
        .and_then(|entries| {
            entries
                .map(|entry| Ok(entry?.path()))
                .collect::<std::io::Result<Vec<_>>>()
        })
        .with_context(|| format!("cannot read the suite {}", folder.display()))?;
    let mut scripts = BTreeMap::new();
    for path in paths
        .iter()
        .filter(|path| path.extension().is_some_and(|found| found == extension))
    {
        scripts.insert(name_of(path), hash_file(path)?);
    }
    if scripts.is_empty() {
        for inner in paths.iter().filter(|path| path.is_dir()) {
            let found = hash_scripts(inner, extension)?.into_iter();
            scripts.extend(found.map(|(name, hash)| (format!("{}/{name}", name_of(inner)), hash)));
        }
    }
    Ok(scripts)
}
