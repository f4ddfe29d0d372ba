//! The workloads: the checkout's manifests, or the corpus that is built into the lab.

use std::collections::BTreeMap;
use std::fs;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::program::Needs;
use super::toml_file::Keys;
use super::{Project, TomlFile, built_in, config, keys_of, sections};
use crate::measure::Task;
use crate::record::{Cell, distinct, json};
use crate::report::figures::plain;
use crate::words::unknown;

/// The size of a program that takes no work size.
const AS_GIVEN: &str = "as given";

/// A manifest, with each workload read as a `T`.
#[derive(Deserialize)]
struct Manifest<T> {
    workload: Vec<T>,
}

/// A program, and the sizes at which its answer is known.
#[derive(Debug, Deserialize)]
pub struct Workload {
    /// Its name.
    pub name: String,
    module: Option<String>,
    #[serde(default)]
    sets: Vec<String>,
    /// None, if it takes no work size.
    #[serde(default)]
    sizes: BTreeMap<String, Size>,
    /// The hashes of what it prints and of its output files, if it takes no work size.
    sha256: Option<String>,
    output_sha256: Option<Vec<String>>,
    #[serde(default, rename = "description")]
    _description: IgnoredAny,
    #[serde(default, rename = "language")]
    _language: IgnoredAny,
    /// What its other keys say.
    #[serde(skip)]
    needs: Needs,
    /// The manifest that lists it.
    #[serde(skip)]
    pub manifest: config::Manifest,
    /// Whether that is built into the lab.
    #[serde(skip)]
    is_built_in: bool,
    /// The set that it is reported under.
    #[serde(skip)]
    group: String,
}

#[derive(Debug, Deserialize)]
struct Size {
    work: u32,
    sha256: Option<String>,
}

/// Every workload at hand.
pub struct Corpus(Vec<Workload>);

impl Corpus {
    /// Reads the manifest that was named, or the checkout's, or the built-in one.
    pub fn load(project: &Project) -> Result<Self> {
        let mut workloads = Vec::new();
        for (manifest, file, is_built_in) in manifests(project)? {
            let groups = &project.config.defaults.groups;
            let keys = [keys_of::<Workload>(), keys_of::<Needs>()].concat();
            for table in file.parse::<Manifest<Keys>>()?.workload {
                file.check_keys(&table, &keys)?;
            }
            let entries = file.parse::<Manifest<Workload>>()?.workload.into_iter();
            for (workload, needs) in entries.zip(file.parse::<Manifest<Needs>>()?.workload) {
                let group = workload.sets.iter().find(|set| groups.contains(set));
                workloads.push(Workload {
                    manifest: manifest.clone(),
                    needs,
                    is_built_in,
                    group: group.or(workload.sets.first()).cloned().unwrap_or_default(),
                    ..workload
                });
            }
        }
        let names = distinct(workloads.iter().map(|workload| &workload.name));
        ensure!(
            names.len() == workloads.len(),
            "two workloads of the corpus have the same name"
        );
        Ok(Self(workloads))
    }

    /// The workloads that were `given`, or else the project's `defaults`, or else all.
    pub fn workloads_or(&self, given: &[String], defaults: &[String]) -> Vec<String> {
        let all = || self.0.iter().map(|each| each.name.clone()).collect();
        let mut lists = [given, defaults].into_iter();
        (lists.find(|list| !list.is_empty())).map_or_else(all, <[String]>::to_vec)
    }

    /// The sizes that were `given`, or else the project's `defaults`, or else the smallest.
    pub fn sizes_or(&self, given: &[String], defaults: &[String]) -> Vec<String> {
        let sizes = self.0.iter().take(1).flat_map(|first| &first.sizes);
        let smallest = sizes
            .min_by_key(|(_, size)| size.work)
            .map(|(name, _)| name.clone());
        let mut lists = [given, defaults].into_iter();
        (lists.find(|list| !list.is_empty())).map_or(Vec::from_iter(smallest), <[String]>::to_vec)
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

    /// The workloads that these names and sets stand for, each once.
    pub fn chosen(&self, names: &[String]) -> Result<Vec<&Workload>> {
        let mut chosen: Vec<&Workload> = Vec::new();
        for name in names {
            chosen.extend(self.named(name)?);
        }
        let names = distinct(chosen.iter().map(|workload| workload.name.as_str()));
        Ok(names
            .into_iter()
            .filter_map(|name| self.get(name))
            .collect())
    }

    /// Each of the named workloads at each of the named sizes.
    pub fn tasks(&self, workloads: &[String], sizes: &[String]) -> Result<Vec<Task>> {
        let mut tasks = Vec::new();
        for workload in self.chosen(workloads)? {
            let task = workload.task()?;
            if workload.sizes.is_empty() {
                tasks.push(task);
                continue;
            }
            for size in distinct(sizes) {
                let (work, output) = workload.size(size)?;
                let mut task = task.at_size(size.clone(), work);
                task.cell.output = output;
                tasks.push(task);
            }
        }
        Ok(tasks)
    }
}

impl Workload {
    /// Each size, with its work.
    pub fn works(&self) -> Vec<(String, i64)> {
        let sizes = self.sizes.iter();
        sizes
            .map(|(name, size)| (name.clone(), size.work.into()))
            .collect()
    }

    /// Its sets, and its own name.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.sets
            .iter()
            .map(String::as_str)
            .chain([self.name.as_str()])
    }

    /// Fails unless it can be run at this size. One that takes no work size runs at any.
    pub fn allows(&self, size: &str) -> Result<()> {
        if self.sizes.is_empty() {
            Ok(())
        } else {
            self.size(size).map(drop)
        }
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
            size.sha256.clone().filter(|_| work == size.work),
        ))
    }

    /// Where its module is, if it has one.
    pub fn module(&self) -> Result<Option<PathBuf>> {
        let path = (self.module.as_ref()).map(|module| self.manifest.path.with_file_name(module));
        match path {
            Some(path) if self.is_built_in => built_in::unpack(&path).map(Some),
            path => Ok(path),
        }
    }

    /// Its task, at no size yet.
    pub fn task(&self) -> Result<Task> {
        let (mut task, base) = (Task::default(), self.manifest.path.with_file_name(""));
        if let Some(path) = self.module()? {
            let build = (self.manifest.build.as_ref()).map(|build| format!("`{build}` builds it"));
            ensure!(
                path.is_file(),
                "the module of {} is not built: there is no {}{}",
                self.name,
                path.display(),
                config::advice(build.as_ref())
            );
            task = module_task(&self.name, path, &self.needs, &base)?;
        } else {
            (task.program, task.cell.size) = (self.needs.resolve(&base)?, AS_GIVEN.into());
        }
        (task.cell.output, task.written) = (self.sha256.clone(), self.output_sha256.clone());
        (task.cell.workload, task.cell.group) = (self.name.clone(), self.group.clone());
        Ok(task)
    }
}

/// Each manifest at hand: its entry, with its whole path; its text; and whether it is built in.
fn manifests(project: &Project) -> Result<Vec<(config::Manifest, TomlFile, bool)>> {
    let read = |path: PathBuf| {
        let is_it = |entry: &&config::Manifest| {
            project.relative(&project.root.join(&entry.path)) == project.relative(&path)
        };
        let entry = project.config.manifests.iter().find(is_it).cloned();
        let file = TomlFile::read(&path)?;
        let entry = entry.unwrap_or_default();
        Ok((config::Manifest { path, ..entry }, file, false))
    };
    let listed = project.config.manifests.iter();
    if let Some(named) = &project.corpus {
        Ok(vec![read(path::absolute(named)?)?])
    } else if project.is_checkout {
        let own = (!project.config.workloads.is_empty()).then_some(Path::new(config::FILE));
        let paths = own.into_iter().chain(listed.map(|entry| &*entry.path));
        paths.map(|path| read(project.root.join(path))).collect()
    } else {
        Ok(listed
            .filter_map(|entry| Some((entry.clone(), built_in::toml(&entry.path)?, true)))
            .collect())
    }
}

/// The task of any module, at no size yet. Its needs have paths from the folder `base`.
pub fn module_task(name: &str, module: PathBuf, needs: &Needs, base: &Path) -> Result<Task> {
    let bytes = fs::read(&module).with_context(|| format!("cannot read {}", module.display()))?;
    if let Some(exports) = sections::exports_without_entry(&bytes).filter(|_| !needs.invokes()) {
        let some: Vec<&str> = exports.iter().take(8).map(String::as_str).collect();
        bail!(
            "{name} has no entry point, so nothing would be timed; name an export with --invoke. It exports: {}",
            plain(&some.join(", "))
        );
    }
    Ok(Task {
        cell: Cell {
            workload: name.into(),
            size: AS_GIVEN.into(),
            code_bytes: sections::code_bytes(&bytes),
            module: Some(json::hash(&bytes)),
            ..Cell::default()
        },
        module: path::absolute(module)?,
        program: needs.resolve(base)?,
        ..Task::default()
    })
}
