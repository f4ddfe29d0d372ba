//! A comparison that is ready to be measured, whatever its arms are.

use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::parameters::label;
use super::times::{Caption, Captions, Times};
use crate::measure::machine::Lock;
use crate::measure::script::{Bindings, Session, substituted};
use crate::measure::{DEFAULT_LIMIT, Effort, Launch, Runner, Task, Trial, bar, with_twin};
use crate::project::Project;
use crate::record::{Arm, Context, Experiment, Kind, Record, SampleKey, Stage, TWIN, Terms};

/// What a record holds, beside the twin.
const MOST_ARMS: usize = 31;
const MOST_CELLS: usize = 256;

/// With no verdict to reach, runs go on until there are this many, and this much time has passed.
const USUAL_RUNS: usize = 10;
const USUAL_TIME: Duration = Duration::from_secs(3);

/// What is compared, and on what terms.
pub struct Comparison {
    pub terms: Terms,
    pub context: Context,
    /// The incumbent, then the challengers.
    pub arms: Vec<(Arm, Launch)>,
    pub tasks: Vec<Task>,
    pub effort: Effort,
    /// How long a run may take.
    pub limit: Duration,
    /// More files for the record.
    pub attachments: Vec<(String, String)>,
    /// What the arms share, if they are commands.
    pub session: Rc<Session>,
}

/// An arm's name if it is given none: A to Z, then AA.
pub fn letter(index: usize) -> String {
    let last = char::from(b'A' + (index % 26) as u8);
    format!("{}{last}", "A".repeat(index / 26))
}

impl Comparison {
    /// One of these tasks, with no arms yet.
    pub fn new(project: &Project, terms: Terms, tasks: Vec<Task>) -> Result<Self> {
        Ok(Self {
            terms,
            context: project.context(false)?,
            arms: Vec::new(),
            tasks,
            effort: Effort::default(),
            limit: DEFAULT_LIMIT,
            attachments: Vec::new(),
            session: Rc::default(),
        })
    }

    /// The same, where the arms will be the project's program.
    pub fn of_program(project: &Project, tasks: Vec<Task>) -> Result<Self> {
        let terms = Terms::with_phases(&project.config.run().phases);
        Self::new(project, terms, tasks)
    }

    /// Refuses, before any time is spent on it, what no record could hold.
    pub fn check_size(arms: usize, cells: usize) -> Result<()> {
        ensure!(
            arms <= MOST_ARMS,
            "there are {arms} arms, and a comparison has at most {MOST_ARMS}"
        );
        ensure!(
            cells <= MOST_CELLS,
            "there are {cells} cases, and a comparison has at most {MOST_CELLS}"
        );
        Ok(())
    }

    /// Says that the arms are every combination of these factors.
    pub fn combine(&mut self, factors: Vec<String>) {
        self.terms.question = format!("What do {} do, alone and together?", factors.join(" and "));
        self.terms.factors = factors;
    }

    /// What to call each arm in each cell, in a table of times.
    pub fn captions(&self) -> Captions {
        let mut captions = Vec::new();
        for (cell, task) in self.tasks.iter().enumerate() {
            for (index, (arm, launch)) in self.arms.iter().enumerate() {
                let place = match self.tasks.len() {
                    1 => String::new(),
                    _ => format!(" on {} ({})", task.cell.workload, task.cell.size),
                };
                let (text, parameters) = match launch {
                    Launch::Script(script) if script.is_named => {
                        let shared = self.session.bindings(&Bindings::new(), &task.cell);
                        let name = substituted(&arm.name, &shared);
                        let place = (name == arm.name && !shared.is_empty())
                            .then(|| format!(" ({})", label(&shared)));
                        (
                            name + &place.unwrap_or_default(),
                            script.bindings_in(&task.cell),
                        )
                    }
                    Launch::Script(script) => {
                        (script.command(&task.cell), script.bindings_in(&task.cell))
                    }
                    Launch::Engine(_) => (arm.name.clone() + &place, arm.gates.clone()),
                };
                let arm = index + usize::from(index >= TWIN);
                captions.push(Caption {
                    arm,
                    cell,
                    text,
                    parameters,
                });
            }
        }
        Captions(captions)
    }

    /// Runs `measure` under the machine's lock. The first setup, which may be a build, comes before
    /// that, and the last cleanup after it, however `measure` ends.
    fn locked<T>(mut self, measure: impl FnOnce(Self, &Lock) -> Result<T>) -> Result<T> {
        let (session, first) = (Rc::clone(&self.session), &self.tasks[0].cell);
        if let Launch::Script(script) = &self.arms[0].1 {
            script.set_up(first)?;
        }
        for (arm, launch) in &self.arms {
            if let Launch::Script(script) = launch {
                let hash = super::scripts::program_hash(&script.command(first));
                self.context
                    .binaries
                    .extend(hash.map(|hash| (arm.name.clone(), hash)));
            }
        }
        let measured = Lock::take().and_then(|lock| measure(self, &lock));
        let cleaned = session.clean_up();
        measured.and_then(|measured| cleaned.map(|()| measured))
    }

    /// Measures until the verdict is clear, and adds the record.
    pub fn measure(self, project: &Project) -> Result<Record> {
        self.locked(|it, lock| {
            let experiment = Experiment::new(Kind::Compare, it.terms);
            Trial::new(
                experiment,
                it.context,
                with_twin(it.arms),
                it.tasks,
                it.limit,
            )?
            .attaching(it.attachments)
            .decide(lock, &project.store, it.effort)
        })
    }

    /// A runner of the arms, without the twin.
    pub fn runner(&self) -> Result<Runner> {
        let arms = self
            .arms
            .iter()
            .map(|(arm, launch)| (arm.name.clone(), launch.clone()));
        Runner::new(arms.collect(), self.limit, self.context.cores)
    }

    /// Times each arm in turn, for the fewest and the most runs given, and judges nothing.
    pub fn time(self, [least, most]: [Option<usize>; 2]) -> Result<Vec<Times>> {
        let captions = self.captions();
        let most = most.unwrap_or(usize::MAX);
        let least = least.unwrap_or(USUAL_RUNS).min(most);
        self.locked(|mut it, _| {
            let (runner, count) = (it.runner()?, it.arms.len());
            let mut block = |block: usize| {
                let mut rows = Vec::new();
                for (cell, task) in it.tasks.iter_mut().enumerate() {
                    // Alone, a command has nothing to agree with.
                    task.program.varies |= count == 1;
                    for index in (0..count).map(|place| (place + block) % count) {
                        let arm = index + usize::from(index >= TWIN);
                        let slot = SampleKey {
                            stage: Stage::Main,
                            block,
                            arm,
                            cell,
                        };
                        rows.push((slot, runner.sample(index, task)?));
                    }
                }
                anyhow::Ok(rows)
            };
            for _ in 0..=it.effort.warmup {
                block(0)?;
            }
            let (start, progress, mut rows) =
                (Instant::now(), bar(least, "Timing".into()), Vec::new());
            for done in 0..most {
                if done >= least && (it.effort.quick || start.elapsed() > USUAL_TIME) {
                    break;
                }
                rows.extend(block(done)?);
                progress.inc(1);
            }
            Ok(captions.times(&rows))
        })
    }
}
