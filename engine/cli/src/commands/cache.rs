//! `breakeven cache`.

use std::env;
use std::time::Duration;

use anyhow::{Context, Result};
use breakeven::{Cache, CacheConfig, CacheEntry};
use serde_json::json;

use super::columns;
use crate::exit::{self, Usage};
use crate::run::options::parse_size;

const SIZE_VARIABLE: &str = "BREAKEVEN_CACHE_SIZE";

#[derive(clap::Args)]
#[command(
    after_help = "The cache is in $XDG_CACHE_HOME/breakeven. It holds at most $BREAKEVEN_CACHE_SIZE, by default 1GiB."
)]
pub struct Options {
    #[arg(value_enum, default_value = "show")]
    action: Action,
    /// Show it as a JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Action {
    /// List what it holds, the most lately used first
    Show,
    /// Remove all that it holds
    Clear,
}

/// The user's cache.
pub fn settings() -> Result<CacheConfig> {
    let mut config = CacheConfig::new();
    if let Some(text) = env::var_os(SIZE_VARIABLE).filter(|text| !text.is_empty()) {
        let size = parse_size(&text.to_string_lossy());
        let size = size.map_err(|why| Usage(format!("{SIZE_VARIABLE}: {why}")))?;
        config.with_files_total_size_soft_limit(size);
    }
    Ok(config)
}

pub fn run(options: &Options) -> Result<i32> {
    let cache = Cache::new(settings()?)?;
    let (folder, limit) = (
        cache.directory().display(),
        cache.files_total_size_soft_limit(),
    );
    if let Action::Clear = options.action {
        (cache.clear()).with_context(|| format!("cannot clear `{folder}`"))?;
    }
    let entries = (cache.entries()).with_context(|| format!("cannot read `{folder}`"))?;
    let bytes: u64 = entries.iter().map(|entry| entry.bytes).sum();
    let idle = |entry: &CacheEntry| entry.used.elapsed().unwrap_or_default().as_secs();
    if options.json {
        let row = |it: &CacheEntry| json!({ "name": it.name, "bytes": it.bytes, "idle_seconds": idle(it) });
        let entries: Vec<_> = entries.iter().map(row).collect();
        let folder = folder.to_string();
        exit::print_json(
            &json!({ "folder": folder, "bytes": bytes, "limit": limit, "entries": entries }),
        )?;
        return Ok(exit::SUCCESS);
    }
    let rows = entries.iter().map(|entry| {
        let name = match &*entry.name {
            "" => "-".into(),
            name => name.escape_debug().to_string(),
        };
        let idle = humantime::format_duration(Duration::from_secs(idle(entry)));
        [name, mebibytes(entry.bytes), format!("used {idle} ago")]
    });
    let (bytes, limit) = (mebibytes(bytes), mebibytes(limit));
    exit::print(format!(
        "{folder}: {bytes} of {limit}\n{}",
        columns("  ", rows)
    ))?;
    Ok(exit::SUCCESS)
}

fn mebibytes(bytes: u64) -> String {
    format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20))
}
