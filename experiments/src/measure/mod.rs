//! Running an experiment: processes in, a record out.

pub mod callgrind;
mod checks;
mod decide;
pub mod machine;
mod peers;
pub mod process;
mod progress;
pub mod reported;
mod runner;
mod witness;

use std::time::{Duration, Instant};

use anyhow::Result;

pub use decide::{Effort, QUICK_BLOCK_NS};
pub use progress::{bar, roughly};
pub use runner::{Launch, Misrun, Runner, Task, WORK, quoted};

use self::machine::Lock;
use crate::record::{Arm, Context, Experiment, Record, Samples, Slot, Stage, Store, Timing};

/// How long a run may take before it counts as hung, unless the plan says otherwise.
pub const DEFAULT_LIMIT: Duration = Duration::from_secs(30);

/// An experiment while it is measured.
pub struct Trial {
    /// Its design. The cells are filled in from `tasks`.
    pub experiment: Experiment,
    /// Its provenance.
    pub context: Context,
    runner: Runner,
    tasks: Vec<Task>,
    /// The tasks of the checks.
    check_tasks: Vec<Task>,
    samples: Samples,
}

/// The arms of an experiment with an incumbent, which is the first: they and its twin.
pub fn with_twin(mut arms: Vec<(Arm, Launch)>) -> Vec<(Arm, Launch)> {
    let mut twin = arms[0].clone();
    twin.0.name += " twin";
    arms.insert(1, twin);
    arms
}

impl Trial {
    /// A trial of these arms on these tasks. `context.cores` says how many cores they get.
    pub fn new(
        mut experiment: Experiment,
        context: Context,
        arms: Vec<(Arm, Launch)>,
        tasks: Vec<Task>,
        limit: Duration,
    ) -> Result<Self> {
        experiment.arms = arms.iter().map(|(arm, _)| arm.clone()).collect();
        let runner = Runner::new(
            arms.into_iter()
                .map(|(arm, launch)| (arm.name, launch))
                .collect(),
            limit,
            context.cores,
        )?;
        let mut trial = Self {
            experiment,
            context,
            runner,
            tasks,
            check_tasks: Vec::new(),
            samples: Samples::default(),
        };
        trial.update_cells();
        trial.experiment.validate()?;
        Ok(trial)
    }

    fn update_cells(&mut self) {
        self.experiment.cells = self.tasks.iter().map(|task| task.cell.clone()).collect();
    }

    /// Takes one sample, and keeps it.
    fn sample(&mut self, slot: Slot) -> Result<Timing> {
        let tasks = if slot.stage == Stage::Check {
            &mut self.check_tasks
        } else {
            &mut self.tasks
        };
        let timing = self.runner.sample(slot.arm, &mut tasks[slot.cell])?;
        self.samples.rows.push((slot, timing));
        Ok(timing)
    }

    /// Measures by `method`, and adds the record: an invalid one if an arm goes wrong.
    fn record(
        mut self,
        _: &Lock,
        store: &Store,
        method: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<Record> {
        store.prepare()?;
        if let Some(why) = &self.context.scratch {
            eprintln!("This will be a scratch record, which cannot be cited: {why}.");
        }
        let start = Instant::now();
        if let Err(error) = method(&mut self) {
            let misrun = error.downcast::<Misrun>()?;
            eprintln!("error: {misrun}");
            self.samples = Samples::default();
            self.experiment.checks.clear();
            self.experiment.decode_pairs = 0;
            self.experiment.fault = Some(misrun.fault);
        }
        self.update_cells();
        self.context.elapsed_ns = start.elapsed().as_nanos() as i64;
        self.context.arms_ns = self.runner.spent_ns();
        process::check_interrupt()?;
        store.add(self.experiment, self.samples, self.context)
    }
}
