//! Running an experiment: processes in, a record out.

mod caches;
pub mod callgrind;
mod copies;
mod decide;
mod instructions;
pub mod ladder;
mod latency;
pub mod machine;
mod noise;
mod peers;
pub mod process;
mod progress;
pub mod reported;
mod runner;
mod schedule;
pub mod script;
mod search;
mod task;

use std::time::{Duration, Instant};

use anyhow::Result;

pub use caches::Caching;
pub use decide::{Effort, QUICK_BLOCK_NS};
pub use progress::{bar, roughly};
pub use runner::{Launch, Misrun, Runner, quoted};
pub use task::{Dir, Program, Task, WORK};

use self::machine::Lock;
use crate::record::{
    Arm, Basis, Context, Experiment, INCUMBENT, Record, SampleKey, Samples, Stage, Store, TWIN,
    Timing,
};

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
    /// What a winner must also win on.
    held_out: Vec<Task>,
    /// The task of each point of each search.
    point_tasks: Vec<Task>,
    samples: Samples,
    latencies: latency::Pool,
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
        )?
        .counting_instructions(experiment.plan.metric == Basis::Instructions)
        .guarding_tail(experiment.plan.tail_loss_ppm.is_some());
        let mut trial = Self {
            experiment,
            context,
            runner,
            tasks,
            held_out: Vec::new(),
            point_tasks: Vec::new(),
            samples: Samples::default(),
            latencies: latency::Pool::default(),
        };
        trial.update_cells();
        trial.experiment.validate()?;
        Ok(trial)
    }

    /// The same trial, with these tasks to confirm a winner on.
    pub fn holding_out(mut self, held_out: Vec<Task>) -> Result<Self> {
        self.held_out = held_out;
        self.update_cells();
        self.experiment.validate().map(|()| self)
    }

    /// The same trial, whose record also has these files.
    pub fn attaching(mut self, files: Vec<(String, String)>) -> Self {
        self.samples.attachments = files;
        self
    }

    fn update_cells(&mut self) {
        let cells = |tasks: &[Task]| tasks.iter().map(|task| task.cell.clone()).collect();
        self.experiment.cells = cells(&self.tasks);
        self.experiment.held_out = cells(&self.held_out);
    }

    /// Takes one sample, and keeps it.
    fn sample(&mut self, slot: SampleKey) -> Result<Timing> {
        let tasks = match slot.stage {
            Stage::Search => &mut self.point_tasks,
            Stage::Holdout => &mut self.held_out,
            _ => &mut self.tasks,
        };
        let timing = self.runner.sample(slot.arm, &mut tasks[slot.cell])?;
        self.samples.rows.push((slot, timing));
        if slot.stage == Stage::Main && slot.arm != TWIN {
            self.latencies.add(slot, self.runner.take_latencies());
        }
        Ok(timing)
    }

    /// What a user might do about a run that went wrong.
    fn advice(&self, misrun: &Misrun) -> &'static str {
        let arm = self.experiment.arm(&misrun.fault.arm);
        match (self.context.own_program, arm, misrun.is_wrong_answer) {
            (_, _, true) if self.runner.engine(INCUMBENT).is_none() => {
                "\nEvery run must print the same. To time commands that do not, say --outputs-differ."
            }
            (_, _, false) if self.runner.engine(INCUMBENT).is_none() && misrun.has_failed => {
                "\nIf it is meant to fail, say --ignore-failure; if it is meant to take so long, give --timeout."
            }
            (true, Some(INCUMBENT | TWIN), true) => {
                "\nThe program does not give the same output twice. If that is as it should be, say --output-varies."
            }
            (true, Some(INCUMBENT), false) => {
                "\nIf the program needs a folder, a variable or input, give --dir, --env or --input; if that status is right, give --status."
            }
            _ => "",
        }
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
        if self.experiment.plan.metric != Basis::Instructions
            && let Some(complaint) = noise::complaint()
        {
            eprintln!("warning: {complaint}. Stop that work, or judge on `cpu` or `instructions`.");
            self.context.notes.push(complaint);
        }
        let start = Instant::now();
        if let Err(error) = method(&mut self) {
            let misrun = error.downcast::<Misrun>()?;
            eprintln!("error: {misrun}{}", self.advice(&misrun));
            self.samples = Samples::default();
            self.experiment.searches.clear();
            self.held_out.clear();
            self.experiment.decode_pairs = 0;
            self.experiment.fault = Some(misrun.fault);
        }
        self.update_cells();
        if self.experiment.fault.is_none() {
            let files = self.latencies.files(&self.experiment)?;
            self.samples.attachments.extend(files);
        }
        self.context.elapsed_ns = start.elapsed().as_nanos() as i64;
        self.context.arms_ns = self.runner.spent_ns();
        process::check_interrupt()?;
        store.add(self.experiment, self.samples, self.context)
    }
}
