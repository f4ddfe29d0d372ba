//! The workloads: the checkout's manifests, or the corpus that is built into the lab.

use std::collections::BTreeMap;
use std::fs;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::{Project, TomlFile, cache};
use crate::measure::Task;
use crate::record::{Cell, distinct, json, write_whole};
use crate::words::unknown;

const MANIFESTS: [&str; 2] = ["benches/corpus/manifest.toml", "benches/wide/manifest.toml"];

/// The sets that are reported apart. Any other workload is reported under its first set.
const GROUPS: [&str; 2] = ["tuned", "untuned"];

#[derive(Deserialize)]
struct Manifest {
    workload: Vec<Workload>,
}

/// A program, and the sizes at which its answer is known.
#[derive(Debug, Deserialize)]
pub struct Workload {
    /// Its name.
    pub name: String,
    module: String,
    #[serde(default)]
    sets: Vec<String>,
    sizes: BTreeMap<String, Size>,
    /// The manifest's folder; none if the module is built into the lab.
    #[serde(skip)]
    folder: Option<PathBuf>,
}

#[derive(Debug, Deserialize)]
struct Size {
    work: u32,
    sha256: String,
}

/// Every workload at hand.
pub struct Corpus(Vec<Workload>);

impl Corpus {
    /// Reads the manifest that was named, or the checkout's, or the built-in one.
    pub fn load(project: &Project) -> Result<Self> {
        let paths: Vec<PathBuf> = match &project.corpus {
            Some(named) => vec![path::absolute(named)?],
            None => MANIFESTS
                .iter()
                .map(|path| project.root.join(path))
                .filter(|path| project.is_checkout && path.is_file())
                .collect(),
        };
        let mut workloads = Vec::new();
        for path in &paths {
            let listed = TomlFile::read(path)?.parse::<Manifest>()?.workload;
            workloads.extend(listed.into_iter().map(|workload| Workload {
                folder: path.parent().map(Path::to_owned),
                ..workload
            }));
        }
        if paths.is_empty() {
            let file = TomlFile {
                name: "the built-in corpus".into(),
                text: breakeven_corpus::MANIFEST.into(),
            };
            workloads = file.parse::<Manifest>()?.workload;
        }
        let names = distinct(workloads.iter().map(|workload| &workload.name));
        ensure!(
            names.len() == workloads.len(),
            "two workloads of the corpus have the same name"
        );
        Ok(Self(workloads))
    }

    /// The workload of this name.
    pub fn get(&self, name: &str) -> Option<&Workload> {
        self.0.iter().find(|workload| workload.name == name)
    }

    /// The workload, or the set of workloads, of this name.
    pub fn named(&self, name: &str) -> Result<Vec<&Workload>> {
        let named: Vec<&Workload> = self
            .0
            .iter()
            .filter(|workload| workload.names().any(|known| known == name))
            .collect();
        if named.is_empty() {
            return Err(unknown(
                "workload or set",
                name,
                distinct(self.0.iter().flat_map(Workload::names)),
            ));
        }
        Ok(named)
    }

    /// Each of the named workloads at each of the named sizes.
    pub fn tasks(&self, workloads: &[String], sizes: &[String]) -> Result<Vec<Task>> {
        let mut chosen: Vec<&Workload> = Vec::new();
        for name in workloads {
            chosen.extend(self.named(name)?);
        }
        let names = distinct(chosen.iter().map(|workload| workload.name.as_str()));
        let mut tasks = Vec::new();
        for workload in names.into_iter().filter_map(|name| self.get(name)) {
            let task = workload.task()?;
            for size in distinct(sizes) {
                let (work, output) = workload.size(size)?;
                let mut task = task.dialled(size.clone(), work);
                task.cell.output = output;
                tasks.push(task);
            }
        }
        Ok(tasks)
    }
}

impl Workload {
    fn names(&self) -> impl Iterator<Item = &str> {
        self.sets
            .iter()
            .map(String::as_str)
            .chain([self.name.as_str()])
    }

    /// The work and the expected answer at a size such as `short`. `short/4` is a quarter of that
    /// work, at which the arms need only agree.
    pub fn size(&self, name: &str) -> Result<(i64, Option<String>)> {
        let (base, divisor) = name.split_once('/').unwrap_or((name, "1"));
        let size = self
            .sizes
            .get(base)
            .ok_or_else(|| unknown(&format!("size of {}", self.name), base, self.sizes.keys()))?;
        let divisor = divisor.parse::<u32>().ok().filter(|&divisor| divisor > 0);
        let work = size.work.div_ceil(divisor.with_context(|| {
            format!("in the size `{name:.40}`, a whole number above 0 must follow the /")
        })?);
        Ok((
            work.into(),
            (work == size.work).then(|| size.sha256.clone()),
        ))
    }

    /// Its module, at no size yet.
    pub fn task(&self) -> Result<Task> {
        let path = match &self.folder {
            Some(folder) => folder.join(&self.module),
            None => unpack(&self.module)?,
        };
        ensure!(
            path.is_file(),
            "the module of {} is not built: there is no {} (`just --list` has the recipe)",
            self.name,
            path.display()
        );
        let mut task = module_task(&self.name, path)?;
        let group = self
            .sets
            .iter()
            .find(|set| GROUPS.contains(&set.as_str()))
            .or(self.sets.first());
        task.cell.group = group.cloned().unwrap_or_default();
        Ok(task)
    }
}

/// The task of any module, at no size yet.
pub fn module_task(name: &str, module: PathBuf) -> Result<Task> {
    let bytes = fs::read(&module).with_context(|| format!("cannot read {}", module.display()))?;
    let cell = Cell {
        workload: name.into(),
        code_bytes: code_bytes(&bytes),
        module: Some(json::hash(&bytes)),
        ..Cell::default()
    };
    Ok(Task {
        cell,
        module: path::absolute(module)?,
        args: Vec::new(),
    })
}

/// Writes a built-in module where the engine can read it.
fn unpack(name: &str) -> Result<PathBuf> {
    let bytes = breakeven_corpus::module(name)
        .with_context(|| format!("{name} is not built into the lab"))?;
    // A program is told its file's name, and its work count depends on that.
    let path = cache().join("modules").join(json::hash(bytes)).join(name);
    if fs::read(&path).ok().as_deref() != Some(bytes) {
        write_whole(&path, bytes)?;
    }
    Ok(path)
}

/// The size of a binary module's code section.
fn code_bytes(module: &[u8]) -> Option<i64> {
    const CODE: u8 = 10;
    let mut rest = module.strip_prefix(b"\0asm")?.get(4..)?;
    loop {
        let (&id, after) = rest.split_first()?;
        let digits = 1 + after.iter().take(5).position(|byte| byte & 0x80 == 0)?;
        let size = after[..digits]
            .iter()
            .rev()
            .fold(0, |size, byte| size << 7 | i64::from(byte & 0x7f));
        if id == CODE {
            return Some(size);
        }
        rest = after.get(digits + size as usize..)?;
    }
}
