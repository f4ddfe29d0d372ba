//! Testing the straight-line model: runs near a quarter of a break-even, and four times it.

use anyhow::Result;

use super::decide::Pilot;
use super::progress::bar;
use super::{Misrun, Task, Trial};
use crate::record::{Check, INCUMBENT};
use crate::report::figures::count;
use crate::rule::Decision;
use crate::rule::stats::LOOKS;

/// A check is skipped if one of its runs would take longer than this, and than twice the cell's.
const LONGEST_RUN_NS: i64 = 250_000_000;

impl Trial {
    pub(super) fn check(&mut self, decision: &mut Decision, pilots: &[Pilot]) -> Result<()> {
        for (arm, challenger) in self.experiment.challengers().zip(&decision.challengers) {
            let Some(headline) = &challenger.break_even else {
                continue;
            };
            let (Some(cell), Some(crossing)) = (headline.cell, headline.crossing()) else {
                continue;
            };
            for (size, target) in [("N/4", crossing / 4), ("4N", crossing.saturating_mul(4))] {
                let dialled = match self.dial(arm, cell, &pilots[cell], size, target) {
                    // Nobody asked for this size, so a workload that cannot do it spoils nothing.
                    Err(error)
                        if error.downcast_ref::<Misrun>().is_some_and(|misrun| {
                            !misrun.fault.problem.contains("wrong answer")
                        }) =>
                    {
                        Err("the workload fails at that size".into())
                    }
                    dialled => dialled?,
                };
                match dialled {
                    Ok(task) => {
                        self.experiment.checks.push(Check {
                            arm,
                            cell: task.cell.clone(),
                        });
                        self.check_tasks.push(task);
                    }
                    Err(why) => self
                        .context
                        .notes
                        .push(format!("{} was not run at {size}: {why}", challenger.arm)),
                }
            }
        }
        let progress = bar(
            self.check_tasks.len() * 2 * LOOKS[0],
            "To either side of the break-even".into(),
        );
        decision.check(&self.experiment.clone(), &mut |slot| {
            progress.inc(1);
            self.sample(slot)
        })
    }

    /// A cell's workload, dialled to do about `target` units; or why it cannot be.
    fn dial(
        &self,
        arm: usize,
        cell: usize,
        pilot: &Pilot,
        size: &str,
        target: i64,
    ) -> Result<Result<Task, String>> {
        let (base, plan) = (&self.tasks[cell], &self.experiment.plan);
        let (Some(work), Some(units)) = (base.cell.work, base.cell.units) else {
            return Ok(Err("the module's work cannot be dialled".into()));
        };
        let units_of = |task: &mut Task| {
            self.runner
                .units(pilot.fastest_arm(), task, &plan.unit)
                .map(Option::unwrap_or_default)
        };

        let wanted = if plan.phases {
            // A program does some work before it reads its size, so the units have an offset.
            let least = units_of(&mut base.dialled(size.into(), 1))?;
            if target < least {
                return Ok(Err(format!(
                    "that is below the smallest run possible, {} units",
                    count(least)
                )));
            }
            if units <= least {
                return Ok(Err(
                    "the cell is too small to show how its units grow with its work".into(),
                ));
            }
            let steps = (target - least) as f64 * (work - 1) as f64 / (units - least) as f64;
            1 + steps.round().min(1e14) as i64
        } else {
            // Only its owner knows which sizes a command can safely be given.
            let sizes = || self.tasks.iter().filter_map(|task| task.cell.work);
            if sizes().all(|size| size > target) || sizes().all(|size| size < target) {
                return Ok(Err("that is outside the work sizes given".into()));
            }
            target
        };
        let cell_ns = pilot.0[INCUMBENT].wall_ns.max(pilot.0[arm].wall_ns);
        if plan.phases
            && cell_ns as f64 * wanted as f64 / work.max(1) as f64
                > LONGEST_RUN_NS.max(2 * cell_ns) as f64
        {
            return Ok(Err("a run of that size would take too long".into()));
        }
        let mut task = base.dialled(size.into(), wanted);
        self.runner.sample(INCUMBENT, &mut task)?;
        task.cell.units = Some(units_of(&mut task)?);
        Ok(Ok(task))
    }
}
