//! How to run a record's commands again. A record may come from anyone, so the commands that it
//! shows are never run: `explain` runs only those that were typed on this machine.

use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result};

use super::question::Commands;
use crate::project::cache;
use crate::record::{Record, json, write_whole};

fn path(record: &Record) -> PathBuf {
    cache().join("commands").join(json::hash(&record.id))
}

/// Keeps the commands of a new record, and the folder that they ran in.
pub fn keep(record: &Record, commands: &Commands) {
    let write = || {
        write_whole(
            &path(record),
            serde_json::to_vec(&(env::current_dir()?, commands))?,
        )
    };
    if let Err(error) = write() {
        eprintln!("warning: `explain` will not be able to run these commands again: {error:#}");
    }
}

/// A record's commands, having moved to the folder that they ran in.
pub fn recall(record: &Record) -> Result<Commands> {
    let kept = fs::read(path(record)).ok();
    let kept = kept.context(
        "its commands were not typed on this machine, and those in a record are never run",
    )?;
    let (folder, commands): (PathBuf, Commands) = serde_json::from_slice(&kept)?;
    env::set_current_dir(&folder)
        .with_context(|| format!("its commands ran in {}", folder.display()))?;
    Ok(commands)
}
