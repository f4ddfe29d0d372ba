//! A throwaway checkout, and the lab's binary run inside it.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_breakeven-lab");
pub const REGISTRY: &str = "engine/module/gates.toml";

pub fn fixture(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/fixtures")
        .join(path)
}

/// Every fixture record. A name that starts with `2/` is of format 2.
pub const FIXTURE_RECORDS: [&str; 19] = [
    "gate",
    "board-changed",
    "compare",
    "peers",
    "sweep",
    "fault",
    "guarded",
    "2/gate",
    "2/holdout",
    "2/factors",
    "2/two-crossings",
    "2/unconfirmed",
    "2/niche",
    "2/sweep",
    "2/unsteady",
    "2/instructions",
    "2/peers",
    "2/targets",
    "2/fault",
];

pub fn fixture_record(name: &str) -> PathBuf {
    let (format, name) = name.split_once('/').unwrap_or(("1", name));
    fixture(&format!("records/format-{format}/{name}"))
}

pub fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let target = to.join(entry.file_name());
        if entry.path().is_dir() {
            copy(&entry.path(), &target);
        } else {
            fs::write(target, fs::read(entry.path()).unwrap()).unwrap();
        }
    }
}

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no `{text}` in:\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    pub fn record(&self) -> PathBuf {
        self.json()["record"].as_str().unwrap().into()
    }
}

pub struct Lab {
    /// Holds the checkout, the cache and the lock.
    pub home: TempDir,
    pub root: PathBuf,
    /// Whether its workloads are those of its `lab.toml`, and not the fixture's.
    pub has_own_workloads: bool,
}

impl Lab {
    /// An empty folder, with a space and an accent in its path.
    pub fn empty() -> Self {
        let home = TempDir::new().unwrap();
        let root = home.path().canonicalize().unwrap().join("mon dépôt");
        fs::create_dir(&root).unwrap();
        Self {
            home,
            root,
            has_own_workloads: false,
        }
    }

    pub fn checkout() -> Self {
        let lab = Self::empty();
        copy(&fixture("checkout"), &lab.root);
        lab.write("lab.toml", include_str!("../../built-in/lab.toml"));
        lab.write(".gitignore", "/results/scratch/\n");
        lab.git(&["init", "--quiet"]);
        lab.commit();
        lab
    }

    fn isolated(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(&self.root)
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .env("GIT_CONFIG_NOSYSTEM", "1");
        for role in ["AUTHOR", "COMMITTER"] {
            command
                .env(format!("GIT_{role}_NAME"), "test")
                .env(format!("GIT_{role}_EMAIL"), "test@example.com");
        }
        command
            .env("BREAKEVEN", fixture("mock-engine.sh"))
            .env("BREAKEVEN_CORPUS", fixture("checkout/corpus/manifest.toml"))
            .env("BREAKEVEN_SUITE", fixture("checkout/suite"))
            .env("BREAKEVEN_LAB_LOCK", self.home.path().join("lock"))
            .env("XDG_CACHE_HOME", self.home.path().join("cache"));
        if self.has_own_workloads {
            command.env_remove("BREAKEVEN_CORPUS");
        }
        command
    }

    /// The lab, with arguments split as a shell would split them.
    pub fn command(&self, line: &str) -> Command {
        let mut command = self.isolated(BINARY);
        command.args(shlex::split(line).unwrap());
        command
    }

    /// A shell script, in which `$0` is the lab.
    pub fn shell(&self, script: &str) -> Ran {
        Ran::of(self.isolated("sh").args(["-c", script, BINARY]))
    }

    pub fn run(&self, line: &str) -> Ran {
        Ran::of(&mut self.command(line))
    }

    #[track_caller]
    pub fn ok(&self, line: &str) -> Ran {
        self.run(line).exits(0)
    }

    #[track_caller]
    pub fn refuses(&self, line: &str, why: &str) {
        self.run(line).exits(1).says(why);
    }

    pub fn git(&self, args: &[&str]) -> String {
        Ran::of(self.isolated("git").args(args)).exits(0).stdout
    }

    pub fn commit(&self) {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--allow-empty", "--message", "Work"]);
    }

    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.root.join(path)).unwrap()
    }

    pub fn write(&self, path: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    /// Writes an executable script. It is a link to one that is never open for writing, which
    /// another test's fork could make busy.
    pub fn script(&self, path: &str, body: &str) {
        self.write(format!("{path}.sh"), body);
        let launcher = fixture("launcher.sh");
        assert!(launcher.metadata().unwrap().permissions().mode() & 0o100 != 0);
        std::os::unix::fs::symlink(launcher, self.root.join(path)).unwrap();
    }

    #[track_caller]
    pub fn edit(&self, path: impl AsRef<Path>, from: &str, to: &str) {
        let text = self.read(&path);
        assert!(text.contains(from), "no `{from}` in:\n{text}");
        self.write(path, text.replacen(from, to, 1));
    }

    /// Commits a cheap plan for a gate, with some more lines.
    pub fn plan(&self, gate: &str, lines: &str) {
        let plan = format!(
            "question = 'Does it pay?'\ngate = '{gate}'\nworkloads = ['parse']\nsizes = ['short']\ndecode_pairs = 0\nchecks = false\nwitness = false\n{lines}\n"
        );
        self.write(format!("experiments/plans/{gate}.toml"), plan);
        self.commit();
    }

    /// Commits a fixture record, where the lab would have put it.
    pub fn adopt(&self, name: &str) -> String {
        let record = breakeven_lab::record::Record::open(&fixture_record(name)).unwrap();
        let path = format!(
            "results/{}/{:.10}-{}",
            record.experiment.topic(),
            record.experiment.time,
            record.short_id()
        );
        copy(&record.folder, &self.root.join(&path));
        self.commit();
        path
    }

    /// Every folder under `results/` that holds any file, from the root.
    pub fn folders(&self) -> Vec<String> {
        let found = self
            .shell("find results -mindepth 2 -type f 2>/dev/null | sed 's,/[^/]*$,,' | sort -u");
        found.stdout.lines().map(str::to_owned).collect()
    }
}
