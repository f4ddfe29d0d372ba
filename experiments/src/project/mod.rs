//! What the lab works on: the checkout, its engine, its corpus, its plans and the spec suite.

pub mod board;
pub mod corpus;
pub mod engine;
pub mod plan;
pub mod registry;
mod toml_file;

use std::ffi::OsStr;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, path};

use anyhow::{Context as _, Result, ensure};

pub use toml_file::TomlFile;

use crate::measure::machine;
use crate::record::{Context, Store, json};

/// The paths whose changes cannot alter a measurement, as git spells leaving them out.
const NOT_SOURCES: [&str; 2] = [":!results", ":!docs"];

/// Where the lab is running, and what it has been pointed at.
pub struct Project {
    /// The top of the checkout, or else the current folder.
    pub root: PathBuf,
    /// Whether `root` holds Breakeven's sources.
    pub is_checkout: bool,
    /// The records.
    pub store: Store,
    /// The spec suite's folder, if one was named.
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
        let checkout = here
            .ancestors()
            .find(|folder| folder.join(registry::PATH).is_file());
        let root = checkout.unwrap_or(&here).to_owned();
        let store = Store {
            root: results.map_or(Ok(root.join("results")), path::absolute)?,
        };
        Ok(Self {
            is_checkout: checkout.is_some(),
            root,
            store,
            suite,
            corpus,
        })
    }

    /// Fails, naming `what` needs them, unless the sources are at hand.
    pub fn require_checkout(&self, what: &str) -> Result<()> {
        ensure!(
            self.is_checkout,
            "{what} works in a checkout of Breakeven, and no folder above this one has {}",
            registry::PATH
        );
        Ok(())
    }

    /// Whether records go to a checkout's own `results/`, where they are its gates' evidence.
    pub fn keeps_ledger(&self) -> bool {
        self.is_checkout && self.store.root == self.root.join("results")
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

    /// A hash of the tracked sources. Unlike a commit's name, it survives a squash merge.
    pub fn sources(&self) -> Result<String> {
        Ok(json::hash(
            self.git(
                ["ls-files", "--stage", "--", "."]
                    .iter()
                    .chain(&NOT_SOURCES),
            )?,
        ))
    }

    /// The provenance of an experiment that starts now.
    pub fn context(&self, quick: bool) -> Result<Context> {
        let rustc = Command::new("rustc")
            .arg("--version")
            .current_dir(&self.root)
            .output()
            .ok();
        let mut context = Context {
            lab: env!("CARGO_PKG_VERSION").into(),
            toolchain: rustc
                .filter(|rustc| rustc.status.success())
                .map(|rustc| String::from_utf8_lossy(&rustc.stdout).trim().into()),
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
                    .chain(NOT_SOURCES)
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
