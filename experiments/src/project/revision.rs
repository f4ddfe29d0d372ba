//! Builds of other commits, made away from the work tree and kept in the cache.
//!
//! Compilers write their sources' path and the time into what they build, which moves code and
//! data about and changes its speed. So every commit is built at one path and at one time, and
//! then moved to where it is kept.

use std::env;
use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

use super::invocation::Invocation;
use super::{Project, cache, config, engine, hash_file, registry};
use crate::measure::machine::wait_for;
use crate::measure::process::Job;
use crate::record::{Settings, json, write_whole};

const CHECKOUT_LIMIT: Duration = Duration::from_secs(3600);

/// In a kept build: the sources, and the file that gives the program's path from beside them.
const TREE: &str = "tree";
const PROGRAM: &str = "program";

/// A commit, built.
#[derive(Clone)]
pub struct Revision {
    /// Its full name.
    pub commit: String,
    /// A hash of all that its build depends on.
    pub key: String,
    /// The hash of its program.
    pub hash: String,
    invocation: Invocation,
    /// Its gates' defaults, and those of them that it has to be told.
    defaults: Settings,
    told: Settings,
}

impl Revision {
    /// Its program, at its own defaults but for `hold`.
    pub fn with(&self, hold: &Settings) -> Invocation {
        let over = |base: &Settings| base.clone().into_iter().chain(hold.clone()).collect();
        (self.invocation).with_gates(over(&self.told), over(&self.defaults))
    }
}

/// One project's builds.
pub struct Builds<'a> {
    project: &'a Project,
    folder: PathBuf,
    /// The project's folder inside its repository.
    prefix: String,
}

impl<'a> Builds<'a> {
    /// Fails, naming `what` needs it, unless the project is in a git repository.
    pub fn of(project: &'a Project, what: &str) -> Result<Self> {
        project.require_checkout(what)?;
        let prefix = project.git(["rev-parse", "--show-prefix"])?;
        let place = json::hash(project.root.as_os_str().as_encoded_bytes());
        let folder = cache().join("revisions").join(&place[..16]);
        fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
        Ok(Self {
            project,
            folder,
            prefix,
        })
    }

    /// A commit's build: the one that is kept, or else a new one.
    pub fn get(&self, commit: &str) -> Result<Revision> {
        let key = self.key(commit)?;
        let kept = self.folder.join(&key[..24]);
        if !kept.exists() {
            let lock = File::create(self.folder.join("lock"))?;
            wait_for(
                &lock,
                "Another lab is building this project; waiting for it.",
            )?;
            if !kept.exists() {
                eprintln!("Building {commit:.12}.");
                (self.build(commit, &kept))
                    .with_context(|| format!("cannot build {commit:.12}"))?;
            }
        }
        let program = kept.join(fs::read_to_string(kept.join(PROGRAM))?);
        let project = Project::around(&kept.join(TREE).join(&self.prefix))?;
        // A commit from before the registry's present form is left to its built-in defaults.
        let gates = registry::declared(&project).unwrap_or_default();
        let defaults: Settings = gates
            .into_iter()
            .map(|gate| (gate.name, gate.default))
            .collect();
        let told = match project.config.gates.list {
            Some(_) => Settings::new(),
            None => defaults.clone(),
        };
        Ok(Revision {
            commit: commit.into(),
            key,
            hash: hash_file(&program)?,
            invocation: Invocation::of(&project, program)?,
            defaults,
            told,
        })
    }

    fn key(&self, commit: &str) -> Result<String> {
        let folders = &self.project.config.folders;
        let not_sources = [&folders.results, &folders.docs, &folders.adrs]
            .map(|folder| Path::new(&self.prefix).join(folder));
        let listing = (self.project).git(["ls-tree", "-r", "-z", "--full-tree", commit])?;
        let sources = listing.split('\0').filter(|entry| {
            let path = Path::new(entry.split_once('\t').unwrap_or_default().1);
            !not_sources.iter().any(|folder| path.starts_with(folder))
        });
        let mut flags: Vec<_> = env::vars_os()
            .filter(|(name, _)| steers_a_build(name))
            .collect();
        flags.sort();
        let lent = match listing.contains(&format!("\t{}{}\0", self.prefix, config::FILE)) {
            true => Vec::new(),
            false => fs::read(self.project.root.join(config::FILE))?,
        };
        let all = (
            sources.collect::<Vec<_>>(),
            self.project.toolchain(),
            flags,
            lent,
        );
        Ok(json::hash(format!("{all:?}")))
    }

    fn build(&self, commit: &str, kept: &Path) -> Result<()> {
        let work = self.folder.join("work");
        if work.exists() {
            fs::remove_dir_all(&work)?;
        }
        let tree = work.join(TREE);
        let root = tree.join(&self.prefix);
        fs::create_dir_all(&root)?;
        self.check_out(commit, &tree, &work.join("index"))?;
        if !root.join(config::FILE).exists() {
            fs::copy(
                self.project.root.join(config::FILE),
                root.join(config::FILE),
            )?;
        }

        let shared = self.folder.join("shared");
        let mut program = engine::build(&Project::around(&root)?, &root, Some(&shared))?;
        if program.starts_with(&shared) {
            let moved = work
                .join("bin")
                .join(program.file_name().unwrap_or_default());
            fs::create_dir(work.join("bin"))?;
            fs::copy(&program, &moved)?;
            program = moved;
        }
        // Anything else is installed on the machine, and runs the sources.
        if let Ok(inside) = program.strip_prefix(&work) {
            self.share(&program)?;
            program = inside.to_owned();
        }
        write_whole(&work.join(PROGRAM), program.as_os_str().as_encoded_bytes())?;
        Ok(fs::rename(work, kept)?)
    }

    /// Every file is new, so no build tool can take another commit's output for this one's.
    fn check_out(&self, commit: &str, tree: &Path, index: &Path) -> Result<()> {
        let repository = self.project.git(["rev-parse", "--absolute-git-dir"])?;
        let words = [
            "git",
            "-c",
            "core.sparseCheckout=false",
            "read-tree",
            "--reset",
            "-u",
            commit,
        ];
        Job::new(&words.map(OsString::from), CHECKOUT_LIMIT)
            .dir(tree)
            .env("GIT_DIR", repository)
            .env("GIT_WORK_TREE", tree)
            .env("GIT_INDEX_FILE", index)
            .run()?
            .succeeded("git")
            .map(drop)
    }

    /// Makes programs with the same bytes one file. Two copies lie in different pages of memory,
    /// which is enough to tell them apart.
    fn share(&self, program: &Path) -> Result<()> {
        let first = self.folder.join(format!("program-{}", hash_file(program)?));
        let link = program.with_extension("link");
        if fs::hard_link(&first, &link).is_ok() {
            fs::rename(link, program)?;
        } else {
            // A file system without links keeps copies.
            let _ = fs::hard_link(program.canonicalize()?, first);
        }
        Ok(())
    }
}

/// Whether a variable is one that compilers and their build tools commonly obey.
fn steers_a_build(name: &OsString) -> bool {
    name.to_str().is_some_and(|name| {
        ["CC", "CXX"].contains(&name)
            || name.starts_with("CARGO_PROFILE_")
            || (name.ends_with("FLAGS") && !name.contains("MAKE"))
    })
}
