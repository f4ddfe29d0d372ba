//! The options that `run` and `serve` share: what a guest is given, and its limits.

use std::ffi::OsString;
use std::time::Duration;

use anyhow::{Context, Result};
use breakeven::{Cache, Config};
use breakeven_wasi::ResolvedHost;
use clap::ValueHint;

use super::options::{parse_count, parse_size, parse_time};
use super::wasmtime;
use crate::args::GateOptions;
use crate::commands::cache;

#[derive(clap::Args)]
pub struct GuestOptions {
    /// Give the guest a folder, under the name GUEST if that is given
    #[arg(long = "dir", value_name = "HOST[::GUEST]", value_hint = ValueHint::DirPath, value_parser = parse_dir)]
    pub dirs: Vec<String>,
    /// Give the guest a folder that it can only read, numbered after those of --dir
    #[arg(long = "dir-ro", value_name = "HOST[::GUEST]", value_hint = ValueHint::DirPath)]
    pub read_only_dirs: Vec<String>,
    /// Give the guest a variable; without a value, the one that it has here
    #[arg(long = "env", value_name = "NAME[=VALUE]")]
    pub vars: Vec<OsString>,
    /// Let a component connect to this host and port, and look its name up
    #[arg(long = "allow-host", value_name = "HOST:PORT")]
    hosts: Vec<String>,
    #[arg(skip)]
    pub resolved_hosts: Vec<ResolvedHost>,

    /// Trap after about N instructions
    #[arg(long, value_name = "N", value_parser = parse_count, help_heading = "Limits")]
    pub fuel: Option<u64>,
    /// Trap after this long, such as 2s or 500ms
    #[arg(long, value_name = "TIME", value_parser = parse_time, help_heading = "Limits")]
    pub timeout: Option<Duration>,
    /// Let the guest's memories grow to this size in all, such as 64MiB
    #[arg(long, value_name = "SIZE", value_parser = parse_size, help_heading = "Limits")]
    pub max_memory: Option<u64>,

    /// Give the same results on every run: canonical NaNs, and an exact limit on recursion
    #[arg(long)]
    pub deterministic: bool,
    /// Neither read nor write the cache
    #[arg(long)]
    pub no_cache: bool,
    /// Accept a file that `breakeven compile` wrote. It is machine code, and can do whatever you can
    #[arg(long)]
    pub allow_precompiled: bool,
    #[command(flatten)]
    pub gates: GateOptions,

    #[command(flatten)]
    wasmtime_flags: wasmtime::Flags,
    /// What those flags ask for.
    #[arg(skip)]
    pub wasmtime: wasmtime::Settings,
}

impl GuestOptions {
    /// Takes in wasmtime's options, and resolves names. Where one of ours says the same thing, ours holds.
    pub fn resolve(&mut self) -> Result<()> {
        self.wasmtime = self.wasmtime_flags.read()?;
        self.fuel = self.fuel.or(self.wasmtime.fuel);
        self.timeout = self.timeout.or(self.wasmtime.timeout);
        self.deterministic |= self.wasmtime.is_deterministic();
        self.no_cache |= self.wasmtime.without_cache;
        for host in &self.hosts {
            self.resolved_hosts
                .push(ResolvedHost::new(host).with_context(|| {
                    format!(
                        "cannot resolve `{host}` for --allow-host (expected such as localhost:5432)"
                    )
                })?);
        }
        Ok(())
    }

    pub fn config(&self) -> Result<Config> {
        let mut config = self.gates.config_from(self.wasmtime.gates())?;
        config
            .consume_fuel(self.fuel.is_some())
            .epoch_interruption(self.timeout.is_some())
            .deterministic(self.deterministic);
        if let Some(bytes) = self.wasmtime.max_wasm_stack {
            config.max_wasm_stack(bytes);
        }
        if !self.no_cache {
            let mut cache = cache::settings()?;
            for dir in &self.dirs {
                cache.with_guest_directory(split_dir(dir).0);
            }
            // A user without a home does without.
            config.cache(Cache::new(cache).ok());
        }
        Ok(config)
    }
}

/// A folder's path, and the guest's name for it.
pub fn split_dir(dir: &str) -> (&str, &str) {
    dir.split_once("::").unwrap_or((dir, dir))
}

/// Other tools take a suffix for a read-only folder. Here it would be part of the guest's name for a
/// writable one.
fn parse_dir(text: &str) -> Result<String, &'static str> {
    match text.split_once("::") {
        Some((_, guest)) if guest.ends_with(":ro") || guest.ends_with(":readonly") => {
            Err("for a folder that the guest can only read, use --dir-ro")
        }
        _ => Ok(text.into()),
    }
}
