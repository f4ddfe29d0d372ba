//! The cache that each run is given, so that none reads or writes the user's own.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::task::Task;
use crate::project::template::Template;
use crate::record::json;

/// The variable that tells a program where its cache is.
pub const CACHE_VARIABLE: &str = "XDG_CACHE_HOME";

/// The file that says a cache's preparation ran to its end.
const PREPARED: &str = ".prepared";

/// What is in an arm's cache when a sample starts. By default, nothing.
#[derive(Clone, Debug, Default)]
pub struct Caching {
    /// How many untimed runs come before the first sample of each task.
    pub warm: u16,
    /// The command that is run once for each module.
    pub prepare: Option<Template>,
    /// Where the caches outlive the experiment, one for each module.
    pub kept: Option<PathBuf>,
}

impl Caching {
    /// Whether every sample starts with an empty cache.
    pub fn is_cold(&self) -> bool {
        self.warm == 0 && self.prepare.is_none()
    }
}

/// The caches of one experiment.
pub struct Caches {
    /// The lab's own temporary folder.
    scratch: PathBuf,
    /// Each arm and task that has had its untimed runs.
    warmed: RefCell<BTreeSet<String>>,
}

/// Tells one arm's runs of one task from all others.
fn key(arm: usize, task: &Task) -> String {
    let cell = &task.cell;
    json::hash(format!("{:?}", (arm, &cell.workload, cell.work, task.fuel)))
}

impl Caches {
    /// Caches inside the folder `scratch`, unless they are kept.
    pub fn new(scratch: PathBuf) -> Self {
        let warmed = RefCell::default();
        Self { scratch, warmed }
    }

    /// The cache of an arm's runs of a task.
    pub fn folder(&self, caching: &Caching, arm: usize, task: &Task) -> PathBuf {
        match (&caching.kept, &task.cell.module) {
            _ if caching.is_cold() => self.scratch.join("cache"),
            (Some(kept), Some(module)) => kept.join(&module[..16]),
            _ => self.scratch.join(format!("cache-{:.16}", key(arm, task))),
        }
    }

    /// Makes that cache ready for a sample, calling `prepare` if its module has not been prepared.
    /// Returns how many untimed runs are still to be made.
    pub fn open(
        &self,
        caching: &Caching,
        arm: usize,
        task: &Task,
        prepare: impl FnOnce(&Template) -> Result<()>,
    ) -> Result<u16> {
        let folder = self.folder(caching, arm, task);
        if caching.is_cold() && folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
        if let Some(kept) = &caching.kept {
            fs::create_dir_all(kept)?;
            fs::write(kept.join(".gitignore"), "*\n")?;
        }
        if let Some(command) = &caching.prepare
            && !folder.join(PREPARED).exists()
        {
            prepare(command)?;
            fs::write(folder.join(PREPARED), "")?;
        }
        let is_first = self.warmed.borrow_mut().insert(key(arm, task));
        Ok(if is_first { caching.warm } else { 0 })
    }
}
