//! Measuring an engine beside its peers, for as many blocks as fit the time allowed.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::machine::Lock;
use super::progress::{bar, roughly};
use super::{Misrun, Task, Trial};
use crate::record::{Record, Store};
use crate::rule::Blocks;
use crate::rule::stats::LOOKS;

/// The fewest blocks that have a median and a range.
const FEWEST_BLOCKS: usize = 3;

impl Trial {
    /// Measures for about `budget`, and adds the record. Only the clock decides when to stop.
    pub fn rank(self, lock: &Lock, store: &Store, budget: Duration) -> Result<Record> {
        self.record(lock, store, |trial| {
            let start = Instant::now();
            trial.find_absent_peers()?;
            let experiment = trial.experiment.clone();
            let mut blocks = Blocks::main(&experiment);
            let mut block_time = Duration::ZERO;
            while blocks.count() < FEWEST_BLOCKS
                || (blocks.count() < LOOKS[0] && start.elapsed() + block_time < budget)
            {
                let (begun, done) = (Instant::now(), blocks.count());
                let progress = bar(blocks.order(done).len(), format!("Block {}", done + 1));
                blocks.extend_to(done + 1, &mut |slot| {
                    progress.inc(1);
                    trial.sample(slot)
                })?;
                drop(progress);
                block_time = begun.elapsed();
                eprintln!(
                    "Block {} took {}.",
                    done + 1,
                    roughly(block_time.as_nanos() as i64)
                );
            }
            if blocks.count() < LOOKS[0] {
                trial.context.notes.push(format!(
                    "each interval is the whole range of {} blocks",
                    blocks.count()
                ));
            }
            Ok(())
        })
    }

    /// Runs each engine once on the first of each workload's cells that it runs. That warms the file cache, and finds
    /// the peers that cannot run a workload, which sit it out.
    fn find_absent_peers(&mut self) -> Result<()> {
        let experiment = self.experiment.clone();
        let progress = bar(
            experiment.workloads().len() * experiment.arms.len(),
            "Pilot".into(),
        );
        for tasks in self
            .tasks
            .chunk_by_mut(|a, b| a.cell.workload == b.cell.workload)
        {
            for (index, arm) in experiment.arms.iter().enumerate() {
                progress.inc(1);
                let runs_it = |task: &&mut Task| !task.cell.absent.contains(&index);
                let Some(task) = tasks.iter_mut().find(runs_it) else {
                    continue;
                };
                match self.runner.sample(index, task) {
                    Ok(_) => {}
                    Err(error) if index == 0 => return Err(error),
                    Err(error) => {
                        let misrun = error.downcast::<Misrun>()?;
                        progress.suspend(|| eprintln!("warning: {misrun}"));
                        self.context.notes.push(format!(
                            "{} is absent from {}: it {}",
                            arm.name, misrun.fault.workload, misrun.fault.problem
                        ));
                        tasks
                            .iter_mut()
                            .filter(|task| !task.cell.absent.contains(&index))
                            .for_each(|task| task.cell.absent.push(index));
                    }
                }
            }
        }
        self.tasks
            .retain(|task| task.cell.absent.len() + 1 < experiment.arms.len());
        ensure!(
            !self.tasks.is_empty(),
            "no peer can run any of the workloads"
        );
        self.update_cells();
        Ok(())
    }
}
