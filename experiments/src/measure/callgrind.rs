//! Counting instructions with valgrind's callgrind, in all and by function.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::project::on_path;

/// One run under callgrind, and the profiles that its processes leave.
pub struct Callgrind {
    valgrind: PathBuf,
    folder: TempDir,
}

impl Callgrind {
    /// Callgrind runs a program about this many times slower.
    pub const SLOWDOWN: u32 = 50;

    /// Fails if valgrind is not installed.
    pub fn new() -> Result<Self> {
        Ok(Self {
            valgrind: on_path("valgrind")
                .context("instructions are counted by valgrind, which is not on PATH")?,
            folder: TempDir::new().context("cannot make a temporary folder")?,
        })
    }

    /// The words to put before a command.
    pub fn words(&self) -> Vec<OsString> {
        let mut profile = OsString::from("--callgrind-out-file=");
        profile.push(self.folder.path().join("%p"));
        let options = [
            "--tool=callgrind",
            "--quiet",
            "--trace-children=yes",
            // A child starts with a copy of its parent's counts, which would be summed twice.
            "--dump-before=fork",
            // Compiled code may be written through one mapping and run through another.
            "--smc-check=all",
            "--compress-strings=no",
            "--separate-recs=1",
        ];
        [self.valgrind.clone().into(), profile]
            .into_iter()
            .chain(options.map(OsString::from))
            .collect()
    }

    /// The instructions that each function ran itself.
    pub fn by_function(&self) -> Result<BTreeMap<String, i64>> {
        let mut costs = BTreeMap::new();
        for entry in fs::read_dir(self.folder.path())? {
            add_costs(
                &String::from_utf8_lossy(&fs::read(entry?.path())?),
                &mut costs,
            );
        }
        Ok(costs)
    }
}

/// Adds each function's own cost in a profile, whose names are not compressed.
fn add_costs(profile: &str, costs: &mut BTreeMap<String, i64>) {
    let mut lines = profile.lines();
    let mut function = "";
    while let Some(line) = lines.next() {
        if let Some(name) = line.strip_prefix("fn=") {
            // A bare address differs from run to run, and from build to build.
            function = if name.starts_with("0x") {
                "(code without symbols)"
            } else {
                name
            };
        } else if line.starts_with("calls=") {
            // The next line is the callee's inclusive cost.
            lines.next();
        } else if line.starts_with(|c: char| c.is_ascii_digit() || "+-*".contains(c))
            && let Some(Ok(cost)) = line.split(' ').nth(1).map(str::parse::<i64>)
        {
            *costs.entry(function.into()).or_default() += cost;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_is_charged_its_own_lines_and_not_its_calls() {
        let profile = "events: Ir\nsummary: 137\nfn=main\n16 20\ncfn=work\ncalls=2 50\n+1 100\n* 5\n\
                       fn=work\n50 100\nfn=0x0000abc0\n0 7\nfn=0x0000def0\n0 5\ntotals: 137\n";
        let mut costs = BTreeMap::new();
        add_costs(profile, &mut costs);
        let expected = [("(code without symbols)", 12), ("main", 25), ("work", 100)];
        assert_eq!(costs, expected.map(|(name, n)| (name.into(), n)).into());
    }
}
