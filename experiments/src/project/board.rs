//! The board: the spec suite's outcome under some gates.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::engine::Engine;
use super::{Project, cache, hash_file};
use crate::measure::machine;
use crate::measure::process::Job;
use crate::record::{Columns, Settings, Tally, distinct, json, name_of, write_whole};

/// Where `just board` keeps its clone, from the top of the checkout.
const CLONE: &str = ".cache/spec-testsuite";

const LIMIT: Duration = Duration::from_secs(900);

/// A folder of scripts.
pub struct Suite {
    folder: PathBuf,
    /// A hash of the scripts' names and contents.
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

/// What `breakeven wast --json` prints.
#[derive(Deserialize)]
struct Printed {
    #[serde(flatten)]
    totals: Columns,
    files: Vec<PrintedFile>,
}

#[derive(Deserialize)]
struct PrintedFile {
    path: PathBuf,
    #[serde(flatten)]
    columns: Columns,
}

impl Suite {
    /// The suite that was named, or else the checkout's clone if there is one.
    pub fn find(project: &Project) -> Result<Option<Self>> {
        let clone = Some(project.root.join(CLONE)).filter(|clone| clone.is_dir());
        project.suite.clone().or(clone).map(Self::at).transpose()
    }

    /// The suite, for a command that cannot do without it.
    pub fn require(project: &Project) -> Result<Self> {
        Self::find(project)?.with_context(|| {
            format!("the board must be run, and the spec suite is not at hand; give --suite DIR, set BREAKEVEN_SUITE, or run `just board` to clone it into {CLONE}")
        })
    }

    fn at(folder: PathBuf) -> Result<Self> {
        let mut scripts = BTreeMap::new();
        for entry in fs::read_dir(&folder)
            .with_context(|| format!("cannot read the spec suite {}", folder.display()))?
        {
            let path = entry?.path();
            if path
                .extension()
                .is_some_and(|extension| extension == "wast")
            {
                scripts.insert(name_of(&path), hash_file(&path)?);
            }
        }
        ensure!(
            !scripts.is_empty(),
            "the spec suite {} has no .wast script",
            folder.display()
        );
        Ok(Self {
            folder: std::path::absolute(folder)?,
            hash: json::hash(serde_json::to_string(&scripts)?),
        })
    }

    /// The scripts of a proposal that has a folder of its own, and otherwise these.
    pub fn for_proposal(self, name: &str) -> Result<Self> {
        let own = self.folder.join("proposals").join(name);
        if own.is_dir() {
            Self::at(own)
        } else {
            Ok(self)
        }
    }

    /// The board under each of `arms`.
    pub fn read(&self, engine: &Engine, arms: &[&Settings]) -> Result<Vec<Reading>> {
        let different = distinct(arms.iter().copied());
        let mut readings = Vec::new();
        for batch in different.chunks(machine::cores()) {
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
        Ok(arms
            .iter()
            .flat_map(|arm| different.iter().position(|settings| settings == arm))
            .map(|index| readings[index].clone())
            .collect())
    }

    /// The same binary, scripts and gates give the same board, so it is run only once.
    fn cached(&self, engine: &Engine, settings: &Settings) -> Result<Reading> {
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
        let reading = run(engine, settings, &self.folder)?;
        // A failure may be the machine's doing, so it is not remembered. Nor need success be.
        if reading.totals.fail == 0 {
            let _ = write_whole(&path, serde_json::to_vec(&reading)?);
        }
        Ok(reading)
    }
}

fn run(engine: &Engine, settings: &Settings, folder: &Path) -> Result<Reading> {
    let mut words: Vec<OsString> = vec![engine.path.clone().into(), "wast".into(), "--json".into()];
    words.extend(engine.options(settings));
    words.push(folder.into());
    // A board with failures exits 1, and is a reading like any other.
    let finished = Job::new(&words, LIMIT).run()?;
    let Ok(printed) = serde_json::from_str::<Printed>(&finished.stdout()?) else {
        let name = format!("the board under {settings:?}");
        finished.succeeded(&name)?;
        bail!("{name} did not print its totals as JSON");
    };
    let scripts = printed
        .files
        .into_iter()
        .map(|file| (name_of(&file.path), file.columns))
        .collect();
    Ok(Reading {
        totals: printed.totals,
        scripts,
    })
}
