//! What the lab works on: a project's `lab.toml`, and the program, workloads, plans and
//! correctness check that it names.

pub mod board;
mod built_in;
pub mod config;
pub mod corpus;
pub mod engine;
pub mod invocation;
mod keys;
pub mod peers;
mod places;
pub mod plan;
pub mod program;
pub mod registry;
pub mod revision;
mod sections;
pub mod template;
mod toml_file;
pub mod tries;

use std::ffi::OsStr;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, path};

use anyhow::{Context as _, Result, ensure};

pub use keys::keys_of;
pub use toml_file::{TomlFile, set};

use self::config::Config;
use crate::measure::machine;
use crate::record::{Context, Store, json};

/// Where the lab is running, and what it has been pointed at.
pub struct Project {
    /// The top of the checkout, or else the current folder.
    pub root: PathBuf,
    /// Its `lab.toml`, or else the one that is built into the lab.
    pub config: Config,
    /// Whether `root` has a `lab.toml`.
    pub is_checkout: bool,
    /// The records.
    pub store: Store,
    /// The check's folder of scripts, if one was named.
    pub suite: Option<PathBuf>,
    /// A corpus manifest to use instead of the project's.
    pub corpus: Option<PathBuf>,
}

impl Project {
    /// The project around the current folder.
    pub fn find(
        results: Option<PathBuf>,
        suite: Option<PathBuf>,
        corpus: Option<PathBuf>,
    ) -> Result<Self> {
        let here = env::current_dir().context("cannot find the current folder")?;
        let mut project = Self::around(&here)?;
        if let Some(results) = results {
            project.store.root = path::absolute(results)?;
        }
        Ok(Self {
            suite,
            corpus,
            ..project
        })
    }

    /// The project around a folder.
    fn around(here: &Path) -> Result<Self> {
        let checkout = here
            .ancestors()
            .find(|folder| folder.join(config::FILE).is_file());
        let root = checkout.unwrap_or(here).to_owned();
        let config = Config::read(&match checkout {
            Some(root) => TomlFile::read(&root.join(config::FILE))?,
            None => built_in::toml(config::FILE.as_ref()).context("no project is built in")?,
        })?;
        let store = Store {
            root: root.join(&config.folders.results),
        };
        Ok(Self {
            is_checkout: checkout.is_some(),
            root,
            config,
            store,
            suite: None,
            corpus: None,
        })
    }

    /// Fails, naming `what` needs them, unless the sources are at hand.
    pub fn require_checkout(&self, what: &str) -> Result<()> {
        ensure!(
            self.is_checkout,
            "{what} works in a project's checkout, and no folder above this one has a {}; `init` writes one",
            config::FILE
        );
        Ok(())
    }

    /// Whether records go to a checkout's own `results/`, where they are its gates' evidence.
    pub fn keeps_ledger(&self) -> bool {
        self.is_checkout && self.store.root == self.root.join(&self.config.folders.results)
    }

    /// A path from the root, with `/` between its parts; whole if it lies outside.
    pub fn relative(&self, path: &Path) -> String {
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let path = real(path);
        path.strip_prefix(real(&self.root))
            .unwrap_or(&path)
            .to_string_lossy()
            .into_owned()
    }

    /// Runs git at the root, and returns what it prints.
    pub fn git(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<String> {
        let mut git = Command::new("git");
        git.current_dir(&self.root)
            .args(["--no-optional-locks", "-c", "core.quotePath=false"])
            .args(args);
        let output = git.output().context("cannot run git")?;
        let said = if output.stderr.is_empty() {
            &output.stdout
        } else {
            &output.stderr
        };
        ensure!(
            output.status.success(),
            "git failed: {}",
            String::from_utf8_lossy(said).trim()
        );
        Ok(String::from_utf8_lossy(&output.stdout)
            .trim_end()
            .to_owned())
    }

    /// The commit that a revision names.
    pub fn commit_of(&self, revision: &str) -> Result<String> {
        self.git([
            "rev-parse",
            "--verify",
            "--end-of-options",
            &format!("{revision}^{{commit}}"),
        ])
        .with_context(|| format!("`{revision}` does not name a commit"))
    }

    /// Whether a file is in the last commit just as it is on disk.
    pub fn is_committed(&self, path: &Path) -> bool {
        let path = format!(":(literal){}", self.relative(path));
        self.git(["ls-files", "--error-unmatch", "--", &path])
            .is_ok()
            && self
                .git(["status", "--porcelain", "--", &path])
                .is_ok_and(|changes| changes.is_empty())
    }

    /// The paths whose changes cannot alter a measurement, as git spells leaving them out.
    fn not_sources(&self) -> [String; 3] {
        let folders = &self.config.folders;
        [&folders.results, &folders.docs, &folders.adrs]
            .map(|folder| format!(":(exclude,literal){}", folder.display()))
    }

    /// A hash of the tracked sources. Unlike a commit's name, it survives a squash merge.
    pub fn sources(&self) -> Result<String> {
        let list = ["ls-files", "--stage", "--", "."].map(String::from);
        Ok(json::hash(
            self.git(list.iter().chain(&self.not_sources()))?,
        ))
    }

    /// The version of the compiler that builds the project, if it says how to ask.
    fn toolchain(&self) -> Option<String> {
        let template = self.config.build.as_ref()?.toolchain.as_ref()?.get_ref();
        let words = template.fill(|_| Ok(Vec::new())).ok()?;
        let mut ask = Command::new(&words[0]);
        let answer = ask
            .args(&words[1..])
            .current_dir(&self.root)
            .output()
            .ok()?;
        let printed = String::from_utf8_lossy(&answer.stdout);
        let version = printed.lines().next().filter(|_| answer.status.success())?;
        Some(version.trim().into())
    }

    /// The provenance of an experiment that starts now.
    pub fn context(&self, quick: bool) -> Result<Context> {
        let mut context = Context {
            lab: env!("CARGO_PKG_VERSION").into(),
            toolchain: self.toolchain(),
            machine: machine::description(),
            commit: self.commit_of("HEAD").ok().filter(|_| self.is_checkout),
            scratch: quick.then(|| "it is a quick run".into()),
            ..Context::default()
        };
        if context.commit.is_some() {
            context.sources = Some(self.sources()?);
            let store = format!(":(exclude,literal){}", self.relative(&self.store.root));
            let inside = Some(store.as_str()).filter(|_| {
                self.store.root.starts_with(&self.root) && self.store.root != self.root
            });
            let changes = self.git(
                ["status", "--porcelain", "--", "."]
                    .into_iter()
                    .chain(self.not_sources().iter().map(String::as_str))
                    .chain(inside),
            )?;
            if let Some(first) = changes.lines().next() {
                context.scratch.get_or_insert(format!(
                    "there are uncommitted changes, such as {}",
                    &first[3..]
                ));
            }
        }
        Ok(context)
    }
}

/// The folder for what the lab can always make again: boards, builds, and unpacked modules.
pub fn cache() -> PathBuf {
    let set = env::var_os("XDG_CACHE_HOME")
        .filter(|folder| !folder.is_empty())
        .map(PathBuf::from);
    set.or_else(|| Some(env::home_dir()?.join(".cache")))
        .unwrap_or_else(env::temp_dir)
        .join("breakeven-lab")
}

/// The program of this name on PATH.
pub fn on_path(name: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?)
        .map(|folder| folder.join(name))
        .find(|path| path.is_file())
}

/// The hash of a file.
pub fn hash_file(path: &Path) -> Result<String> {
    File::open(path)
        .and_then(json::hash_stream)
        .with_context(|| format!("cannot read {}", path.display()))
}
