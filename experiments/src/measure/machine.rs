//! The machine: its description for a record, and the lock that lets one lab measure at a time.

use std::fs::{self, File, TryLockError};
use std::path::PathBuf;
use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, Result};

use super::process::check_interrupt;
use crate::report::figures::plural;

/// The right to measure, held until it is dropped or the lab dies.
pub struct Lock {
    _file: File,
}

impl Lock {
    /// Takes the lock, waiting for any other lab to finish.
    pub fn take() -> Result<Self> {
        // Not under TMPDIR, which differs between the users of one machine.
        let path = env::var_os("BREAKEVEN_LAB_LOCK")
            .map_or("/tmp/breakeven-lab.lock".into(), PathBuf::from);
        // Another user's file can be locked through a handle that only reads.
        let file =
            File::open(&path).or_else(|_| File::options().create(true).append(true).open(&path));
        let file = file.with_context(|| {
            format!(
                "cannot open the lock {}; set BREAKEVEN_LAB_LOCK to another path",
                path.display()
            )
        })?;
        wait_for(
            &file,
            "Another lab is measuring on this machine; waiting for it.",
        )?;
        Ok(Self { _file: file })
    }
}

/// Locks a file until it is closed. If that means waiting, it says `why`.
pub fn wait_for(file: &File, why: &str) -> Result<()> {
    for attempt in 0.. {
        match file.try_lock() {
            Ok(()) => break,
            Err(TryLockError::Error(error)) => return Err(error).context("cannot take a lock"),
            Err(TryLockError::WouldBlock) if attempt == 0 => eprintln!("{why}"),
            Err(TryLockError::WouldBlock) => thread::sleep(Duration::from_millis(100)),
        }
        check_interrupt()?;
    }
    Ok(())
}

/// How many cores the lab may use.
pub fn cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

/// The OS, the processor and the number of cores, with nothing that names this one machine.
pub fn description() -> String {
    let cpuinfo = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = cpuinfo
        .lines()
        .find_map(|line| Some(line.strip_prefix("model name")?.split_once(':')?.1.trim()));
    let model = model.map_or(String::new(), |model| format!(", {model}"));
    format!(
        "{} {}{model}, {}",
        env::consts::OS,
        env::consts::ARCH,
        plural(cores(), "core")
    )
}
