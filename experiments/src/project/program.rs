//! What a program needs, as `bench --wasm` and a manifest both write it.

use std::path::{self, Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::measure::{Dir, Program, WORK};

/// A program's needs, with paths as they were written.
#[derive(Clone, Debug, Default, PartialEq, clap::Args, Deserialize)]
#[serde(default)]
#[command(next_help_heading = "With --wasm")]
pub struct Needs {
    /// Give it a fresh copy of a folder for each sample; the folder itself is never written
    #[arg(long, value_name = "HOST[::GUEST]", requires = "wasm")]
    dir: Vec<String>,
    /// Give it a variable; without a value, the one that it has here
    #[arg(long, value_name = "NAME[=VALUE]", requires = "wasm")]
    env: Vec<String>,
    /// Load another module first, to be imported as NAME
    #[arg(long, value_name = "NAME=MODULE", requires = "wasm")]
    preload: Vec<String>,
    /// Call this export with ARGS instead of `_start`
    #[arg(long, value_name = "EXPORT", requires = "wasm")]
    invoke: Option<String>,
    /// Run it with the engine's --deterministic
    #[arg(long, requires = "wasm")]
    deterministic: bool,
    /// Give the engine any other option that lab.toml spells, such as max-memory=64MiB
    #[arg(long, value_name = "NAME=VALUE", requires = "wasm")]
    option: Vec<String>,
    /// Its standard input; `-` for the lab's own [default: whatever is piped in]
    #[arg(long, value_name = "FILE", requires = "wasm")]
    pub input: Option<PathBuf>,
    /// The status that it should exit with [default: 0]
    #[arg(long, value_name = "N", requires = "wasm")]
    status: Option<u8>,
    /// A file inside a --dir that it writes, and that every run must leave the same
    #[arg(long, value_name = "FILE", requires = "wasm")]
    output: Vec<PathBuf>,
    /// Do not compare what it prints, which differs from run to run
    #[arg(long, requires = "wasm")]
    output_varies: bool,
    /// The operation whose latency a plan guards, if it reports several
    #[arg(long, value_name = "NAME", requires = "wasm")]
    latency: Option<String>,
    /// Its arguments, in which an `n` in braces stands for the work size
    #[arg(last = true, requires = "wasm")]
    args: Vec<String>,
}

impl Needs {
    /// Whether it names the export to call.
    pub fn invokes(&self) -> bool {
        self.invoke.is_some()
    }

    /// Finds each path from the folder `base`.
    pub fn resolve(&self, base: &Path) -> Result<Program> {
        let dirs: Vec<Dir> = (self.dir.iter())
            .map(|written| dir(base, written))
            .collect::<Result<_>>()?;
        let mut options: Vec<(String, String)> = Vec::new();
        options.extend(self.env.iter().map(|each| ("env".into(), each.clone())));
        options.extend(
            self.invoke
                .iter()
                .map(|name| ("invoke".into(), name.clone())),
        );
        options.extend((self.deterministic).then(|| ("deterministic".into(), String::new())));
        for written in &self.preload {
            let (name, module) = pair("preload", written)?;
            let module = file(base, Path::new(module))?;
            options.push(("preload".into(), format!("{name}={}", module.display())));
        }
        for written in &self.option {
            let (name, value) = pair("option", written)?;
            ensure!(
                !["dir", "fuel", "timings", "counts", "gate"].contains(&name),
                "the lab sets the option `{name}` itself"
            );
            options.push((name.into(), value.into()));
        }
        Ok(Program {
            args: self.args.clone(),
            options,
            input: (self.input.as_ref())
                .map(|path| file(base, path))
                .transpose()?,
            status: Some(self.status.unwrap_or(0).into()),
            outputs: (self.output.iter())
                .map(|path| output(base, path, &dirs))
                .collect::<Result<_>>()?,
            varies: self.output_varies,
            latency: self.latency.clone(),
            dirs,
        })
    }
}

fn pair<'a>(key: &str, written: &'a str) -> Result<(&'a str, &'a str)> {
    (written.split_once('=')).with_context(|| format!("{key} `{written}` needs a name and an ="))
}

/// A file that each run reads. One for each size is looked for when it is needed.
fn file(base: &Path, written: &Path) -> Result<PathBuf> {
    let path = path::absolute(base.join(written))?;
    ensure!(
        (path.exists() && !path.is_dir()) || written.to_string_lossy().contains(WORK),
        "cannot read {}: there is no such file",
        written.display()
    );
    Ok(path)
}

fn dir(base: &Path, written: &str) -> Result<Dir> {
    let (host, guest) = written.split_once("::").unwrap_or((written, written));
    let path = base
        .join(host)
        .canonicalize()
        .ok()
        .filter(|path| path.is_dir());
    Ok(Dir {
        host: path.with_context(|| format!("there is no folder {host}"))?,
        guest: guest.into(),
    })
}

/// Where an output file would be on the host. It may be written as the host or the guest sees it.
fn output(base: &Path, written: &Path, dirs: &[Dir]) -> Result<PathBuf> {
    let as_host = base.join(written);
    let as_host = as_host.ancestors().find_map(|known| {
        let rest = as_host.strip_prefix(known).ok()?;
        let known = Path::new(".").join(known).canonicalize().ok()?;
        Some(
            known
                .components()
                .chain(rest.components())
                .collect::<PathBuf>(),
        )
    });
    let bare = |path: &Path| -> PathBuf {
        let names = |part: &Component| !matches!(part, Component::RootDir | Component::CurDir);
        path.components().filter(names).collect()
    };
    let as_guest = dirs.iter().find_map(|dir| {
        let (written, guest) = (bare(written), bare(Path::new(&dir.guest)));
        Some(dir.host.join(written.strip_prefix(guest).ok()?))
    });
    let inside = as_host.filter(|path| dirs.iter().any(|dir| path.starts_with(&dir.host)));
    inside.or(as_guest).with_context(|| {
        format!(
            "the output {} is in none of the program's folders",
            written.display()
        )
    })
}
