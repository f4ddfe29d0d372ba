//! Callgrind's instruction counts on the cheapest cell, as a cross-check that never decides.

use anyhow::Result;

use super::callgrind::Callgrind;
use super::decide::Pilot;
use super::{Misrun, Trial};
use crate::record::{InstructionCounts, TWIN};

const BUDGET_NS: i64 = 15_000_000_000;

/// What valgrind takes to start, and to translate a program's code, for each arm.
const START_NS: i64 = 1_200_000_000;

/// The cell to count and the time that it should take; or why there is none.
pub(super) fn plan(pilots: &[Pilot]) -> Result<(usize, i64), String> {
    Callgrind::new().map_err(|_| "valgrind is not installed")?;
    let (cell, pilot) = (pilots.iter().enumerate())
        .min_by_key(|(_, pilot)| pilot.wall_ns())
        .expect("there is a cell");
    let running_ns = pilot.wall_ns() * i64::from(Callgrind::SLOWDOWN);
    if running_ns > BUDGET_NS {
        return Err("every case is too long for callgrind".into());
    }
    Ok((cell, running_ns + START_NS * (pilot.0.len() as i64 - 1)))
}

impl Trial {
    pub(super) fn count_instructions(&mut self, cell: usize) -> Result<()> {
        let mut instructions = Vec::new();
        for (index, arm) in self.experiment.arms.iter().enumerate() {
            if index == TWIN {
                continue;
            }
            match self.runner.instructions(index, &mut self.tasks[cell]) {
                Ok(counts) => instructions.push((arm.name.clone(), counts.values().sum())),
                Err(error) => {
                    error.downcast::<Misrun>()?;
                    let why = format!("{} does not run under callgrind", arm.name);
                    self.context
                        .notes
                        .push(format!("no instruction counts: {why}"));
                    return Ok(());
                }
            }
        }
        self.context.instructions = Some(InstructionCounts { cell, instructions });
        Ok(())
    }
}
