//! The second witness: callgrind's instruction counts, on the cheapest cell.

use std::ffi::OsString;
use std::fs;

use anyhow::Result;

use super::Trial;
use super::decide::Pilot;
use crate::project::invocation::Step;
use crate::project::on_path;
use crate::record::{TWIN, Witness};

/// Callgrind runs a program about this many times slower.
const SLOWDOWN: i64 = 50;

const BUDGET_NS: i64 = 15_000_000_000;

/// Given a spare core, the engine compiles in the background, and how far that gets before the
/// run ends is chance: one run can count nine times another. Only Linux can withhold the core.
const CORES: Option<usize> = if cfg!(target_os = "linux") {
    Some(1)
} else {
    None
};

impl Trial {
    pub(super) fn witness(&mut self, pilots: &[Pilot]) -> Result<()> {
        match self.count_instructions(pilots)? {
            Ok(witness) => self.context.witness = Some(witness),
            Err(why) => self.context.notes.push(format!("no second witness: {why}")),
        }
        Ok(())
    }

    fn count_instructions(&self, pilots: &[Pilot]) -> Result<Result<Witness, String>> {
        let Some(valgrind) = on_path("valgrind") else {
            return Ok(Err("valgrind is not installed".into()));
        };
        let cell = (0..pilots.len())
            .min_by_key(|&cell| pilots[cell].wall_ns())
            .expect("there is a cell");
        if pilots[cell].wall_ns() * SLOWDOWN > BUDGET_NS {
            return Ok(Err("every cell is too long for callgrind".into()));
        }
        let path = self.runner.scratch_file("callgrind.out");
        let mut option = OsString::from("--callgrind-out-file=");
        option.push(&path);
        let mut instructions = Vec::new();
        for (index, arm) in self
            .experiment
            .arms
            .iter()
            .enumerate()
            .filter(|&(index, _)| index != TWIN)
        {
            // Compiled code is written through one mapping and run through another.
            let mut words = vec![
                valgrind.clone().into(),
                "--tool=callgrind".into(),
                "--smc-check=all".into(),
                option.clone(),
            ];
            words.extend(
                self.runner
                    .words(index, &self.tasks[cell], Step::Run, None)?,
            );
            let ran = self.runner.run(&words, CORES)?.problem.is_none();
            let profile = fs::read_to_string(&path).unwrap_or_default();
            match profile
                .lines()
                .find_map(|line| line.strip_prefix("summary: ")?.parse().ok())
            {
                Some(total) if ran => instructions.push((arm.name.clone(), total)),
                _ => return Ok(Err(format!("{} does not run under callgrind", arm.name))),
            }
        }
        Ok(Ok(Witness { cell, instructions }))
    }
}
