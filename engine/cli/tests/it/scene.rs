//! A temporary folder in which to run `breakeven`.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};

pub const BINARY: &str = env!("CARGO_BIN_EXE_breakeven");

/// The folder, and another that stands for the user's caches.
pub struct Scene(tempfile::TempDir, tempfile::TempDir);

impl Scene {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap())
    }

    pub fn cache_home(&self) -> &Path {
        self.1.path()
    }

    /// A scene that holds `m.wat`.
    pub fn with_module(text: &str) -> Self {
        Self::new().file("m.wat", text)
    }

    pub fn file(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), contents).unwrap();
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn json(&self, name: &str) -> serde_json::Value {
        serde_json::from_slice(&std::fs::read(self.path(name)).unwrap()).unwrap()
    }

    /// `line` is split at spaces.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(BINARY);
        self.within(command.args(line.split_whitespace()));
        command
    }

    /// Has a command run here, with nothing of the user's.
    pub fn within<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.current_dir(self.0.path()).stdin(Stdio::null());
        for name in ["CLICOLOR_FORCE", "NO_COLOR", "BREAKEVEN_CACHE_SIZE"] {
            command.env_remove(name);
        }
        command.env("XDG_CACHE_HOME", self.cache_home())
    }

    pub fn run(&self, line: &str) -> Ran {
        Ran::of(&mut self.command(line))
    }
}

/// Sends a signal, such as `TERM`.
pub fn signal(child: &Child, name: &str) {
    let kill = format!("kill -{name} {}", child.id());
    assert!(
        Command::new("sh")
            .args(["-c", &kill])
            .status()
            .unwrap()
            .success()
    );
}

#[derive(Debug)]
pub struct Ran {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            status: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    /// The output of a run that must have succeeded.
    #[track_caller]
    pub fn output(self) -> String {
        assert_eq!(self.status, Some(0), "{self:#?}");
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> serde_json::Value {
        serde_json::from_str(&self.output()).unwrap()
    }

    /// Asserts the exit status, and that standard error has each of `phrases`.
    #[track_caller]
    pub fn ends(&self, status: i32, phrases: &[&str]) {
        assert_eq!(self.status, Some(status), "{self:#?}");
        for phrase in phrases {
            assert!(
                self.stderr.contains(phrase),
                "no `{phrase}` in:\n{}",
                self.stderr
            );
        }
    }
}

/// A module with `fields`, one exported page of memory, and WASI's functions under their own
/// names. `$print` writes a range of memory to standard output and gives the errno.
pub fn wasi_module(fields: &str) -> String {
    let imports = breakeven_wasi::FUNCTIONS.iter().map(|function| {
        let params: String = function.params.iter().map(|p| if p.wide { " i64" } else { " i32" }).collect();
        let (name, result) = (function.name, if function.returns_errno { "i32" } else { "" });
        format!(r#"(import "wasi_snapshot_preview1" "{name}" (func ${name} (param{params}) (result {result})))"#)
    });
    format!(
        r#"(module {} (memory (export "memory") 1)
            (func $print (param i32 i32) (result i32)
                (i32.store (i32.const 0) (local.get 0))
                (i32.store (i32.const 4) (local.get 1))
                (call $fd_write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8)))
            {fields})"#,
        imports.collect::<String>()
    )
}

/// A WASI command whose `_start` is `body`.
pub fn wasi_command(body: &str) -> String {
    wasi_module(&format!(r#"(func (export "_start") {body})"#))
}
