//! Finding the break-even by measuring it: each workload is scaled by its work size, and below its
//! smallest run by fuel.

use std::time::{Duration, Instant};

use anyhow::{Context, Error, Result};

use super::decide::Pilot;
use super::ladder::{Ladder, Rung, Step};
use super::progress::Progress;
use super::script::Unready;
use super::{Misrun, Task, Trial};
use crate::record::{
    FIELD_LIMIT, INCUMBENT, INSTANTIATIONS_UNIT, MOST_POINTS, Point, RUNS_UNIT, Search,
    UNCOUNTED_UNITS,
};
use crate::rule::stats::LOOKS;
use crate::rule::{Decision, PointResult};

/// The least fuel that a run is given.
const LEAST_FUEL: i64 = 16;

/// More points than one search can have: its cells, two ladders and a control.
const ROOM: usize = 512;

/// What sets the size of a run.
#[derive(Clone, Copy, PartialEq, Eq)]
enum SizedBy {
    Work,
    Runs,
    Fuel,
}

impl SizedBy {
    /// What gives a task's whole runs other sizes, if anything does.
    fn of(task: &Task) -> Option<Self> {
        match (task.runs, task.cell.work) {
            (Some(_), _) => Some(Self::Runs),
            (None, Some(_)) => Some(Self::Work),
            (None, None) => None,
        }
    }

    fn applied(self, task: &Task, size: i64) -> Task {
        let mut task = task.clone();
        match self {
            Self::Work => task = task.at_size(size.to_string(), size),
            Self::Runs => task.runs = Some(size),
            Self::Fuel => task.fuel = Some(size),
        }
        task.cell.units = None;
        task
    }
}

/// The size of a task's whole runs.
fn size_of(task: &Task) -> i64 {
    task.runs.or(task.cell.work).unwrap_or_default()
}

/// What went wrong at a size that nobody asked for. A workload may well not run there, but a wrong
/// answer spoils the experiment wherever it is found.
fn excuse(error: Error) -> Result<String> {
    if error.is::<Unready>() {
        return Ok("the commands could not be prepared".into());
    }
    match error.downcast::<Misrun>()? {
        misrun if misrun.is_wrong_answer => Err(misrun.into()),
        Misrun { fault, .. } => Ok(format!("{} {}", fault.arm, fault.problem)),
    }
}

impl Trial {
    /// The count that fuel is measured in, if the arms can be stopped by it.
    fn fuel_unit(&self) -> Option<String> {
        let unit = self.experiment.plan.unit.as_str();
        let engine = self.runner.engine(INCUMBENT)?;
        let is_within_a_run = ![RUNS_UNIT, INSTANTIATIONS_UNIT].contains(&unit);
        engine
            .fuel_unit()
            .filter(|_| is_within_a_run)
            .map(str::to_owned)
    }

    /// Whether any workload can be run at another size.
    pub(super) fn can_search(&self) -> bool {
        self.fuel_unit().is_some() || self.tasks.iter().any(|task| SizedBy::of(task).is_some())
    }

    /// Searches each workload for the featured challenger's break-even. The quickest go first, and
    /// leave the rest what they do not need of the `budget`.
    pub(super) fn search(
        &mut self,
        decision: &Decision,
        pilots: &[Pilot],
        budget: Duration,
        (progress, later_ns): (&mut Progress, i64),
    ) -> Result<()> {
        let featured = decision
            .featured()
            .and_then(|each| self.experiment.arm(&each.arm));
        let arm = featured.context("there is no challenger")?;
        let mut workloads: Vec<Vec<usize>> = vec![Vec::new(); self.experiment.workloads().len()];
        for cell in 0..self.tasks.len() {
            workloads[self.experiment.workload_of(cell)].push(cell);
        }
        let least_ns = |cells: &Vec<usize>| cells.iter().map(|&cell| pilots[cell].wall_ns()).min();
        workloads.sort_by_key(least_ns);
        // A slow workload needs more of the time, but not in proportion: most of its runs are stopped.
        let weight =
            |cells: &Vec<usize>| (least_ns(cells).unwrap_or_default().max(1) as f64).powf(0.25);

        let end = Instant::now() + budget;
        for (done, cells) in workloads.iter().enumerate() {
            if self.point_tasks.len() + ROOM > MOST_POINTS {
                break;
            }
            let (now, first_row) = (Instant::now(), self.samples.rows.len());
            let part = weight(cells) / workloads[done..].iter().map(weight).sum::<f64>();
            let share = end.saturating_duration_since(now).mul_f64(part);
            let cell = &self.experiment.cells[cells[0]];
            let mut searcher = Searcher {
                search: Search {
                    arm,
                    workload: cell.workload.clone(),
                    code_bytes: cell.code_bytes,
                    unit: self.experiment.plan.unit.clone(),
                    points: Vec::new(),
                },
                first_point: self.point_tasks.len(),
                counter: pilots[cells[0]].fastest_arm(),
                end: end + Duration::from_nanos(later_ns as u64),
                progress,
                trial: self,
            };
            let rungs = cells.iter().map(|&cell| {
                let block_ns = pilots[cell].0[INCUMBENT].wall_ns + pilots[cell].0[arm].wall_ns;
                searcher.adopt(cell, decision.point_at(arm, cell), block_ns)
            });
            let ladder = Ladder::new(rungs.collect());
            let outcome = searcher.run(ladder, now + share);
            let Searcher {
                search,
                first_point,
                ..
            } = searcher;
            let why_not = match outcome {
                Ok(()) if search.points.iter().filter(|point| !point.control).count() > 1 => {
                    self.experiment.searches.push(search);
                    continue;
                }
                Ok(()) => "it has only one size".into(),
                Err(error) => excuse(error)?,
            };
            self.samples.rows.truncate(first_row);
            self.point_tasks.truncate(first_point);
            let note = format!(
                "the break-even of {} was not measured: {why_not}",
                search.workload
            );
            self.context.notes.push(note);
        }
        Ok(())
    }
}

/// The search of one workload.
struct Searcher<'a> {
    trial: &'a mut Trial,
    search: Search,
    /// The index of its first point among those of all searches.
    first_point: usize,
    /// The arm that counts a point's work.
    counter: usize,
    progress: &'a mut Progress,
    /// When the whole experiment should end, at the latest.
    end: Instant,
}

fn ns_until(deadline: Instant) -> i64 {
    deadline
        .saturating_duration_since(Instant::now())
        .as_nanos() as i64
}

impl Searcher<'_> {
    fn tasks(&mut self) -> &mut [Task] {
        &mut self.trial.point_tasks[self.first_point..]
    }

    /// Takes a cell of the main stage as a point.
    fn adopt(&mut self, cell: usize, result: PointResult, block_ns: i64) -> Rung {
        let task = self.trial.tasks[cell].clone();
        self.search.points.push(Point {
            work: task.cell.work,
            cell: Some(cell),
            last_look: result.blocks,
            ..Point::default()
        });
        let (size, units) = (size_of(&task), task.cell.units);
        self.trial.point_tasks.push(task);
        Rung {
            size,
            units: units.unwrap_or(size),
            faster: result.faster,
            block_ns,
        }
    }

    fn run(&mut self, mut ladder: Ladder, deadline: Instant) -> Result<()> {
        let (task, fuel_unit) = (self.tasks()[0].clone(), self.trial.fuel_unit());
        if let Some(sized_by) = SizedBy::of(&task).filter(|_| !task.program.has_input_by_size()) {
            if sized_by == SizedBy::Runs {
                ladder = ladder.down_to(1);
            } else if !task.is_bounded {
                ladder = ladder.down_to(1).climbing();
            }
            // Unless whole runs show a crossing, most of the time is kept for fuel.
            let kept_ns = fuel_unit.as_ref().map_or(0, |_| ns_until(deadline) * 2 / 3);
            self.climb(&mut ladder, sized_by, &task, deadline, kept_ns)?;
        }
        if let Some(unit) = fuel_unit.filter(|_| !ladder.has_crossing()) {
            self.stop_early(ladder.bottom(), unit, deadline)?;
        }
        self.count()
    }

    /// Searches below the smallest whole run.
    fn stop_early(&mut self, bottom: Rung, fuel_unit: String, deadline: Instant) -> Result<()> {
        let smallest = self.tasks().iter().min_by_key(|task| size_of(task));
        let mut whole = smallest.expect("there is a cell").clone();
        let size = self
            .trial
            .runner
            .units(self.counter, &mut whole, &fuel_unit)?;
        let size = size.unwrap_or_default();
        if size <= LEAST_FUEL {
            return Ok(());
        }
        let spare = SizedBy::Fuel.applied(&whole, FIELD_LIMIT - 1);
        if self
            .attempt("with fuel", |this| this.measure(spare, LOOKS[0]))?
            .is_none()
        {
            return Ok(());
        }
        self.search.points.last_mut().expect("just added").control = true;

        let mut top = Rung { size, ..bottom };
        if UNCOUNTED_UNITS.contains(&self.search.unit.as_str()) {
            (self.search.unit, top.units) = (fuel_unit, size);
            self.tasks()
                .iter_mut()
                .for_each(|task| task.cell.units = None);
            self.count()?;
        }
        let mut ladder = Ladder::new(vec![top]).down_to(LEAST_FUEL);
        self.climb(&mut ladder, SizedBy::Fuel, &whole, deadline, 0)
    }

    /// Measures a point; or, if the workload cannot be run `how` it asks, leaves only a note.
    fn attempt<T>(
        &mut self,
        how: &str,
        point: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<Option<T>> {
        let (rows, tasks) = (self.trial.samples.rows.len(), self.trial.point_tasks.len());
        point(self).map(Some).or_else(|error| {
            let note = format!(
                "{} was not run {how}: {}",
                self.search.workload,
                excuse(error)?
            );
            self.trial.context.notes.push(note);
            self.trial.samples.rows.truncate(rows);
            self.trial.point_tasks.truncate(tasks);
            Ok(None)
        })
    }

    /// Measures the sizes that a ladder asks for. Until it has a crossing, it leaves `kept_ns`.
    fn climb(
        &mut self,
        ladder: &mut Ladder,
        sized_by: SizedBy,
        task: &Task,
        deadline: Instant,
        kept_ns: i64,
    ) -> Result<()> {
        loop {
            // The lowest rung is always tried, since it tells the most.
            let left_ns =
                (ns_until(deadline) - if ladder.has_crossing() { 0 } else { kept_ns }).max(1);
            let Some(step) = ladder.next(left_ns) else {
                return Ok(());
            };
            let how = match sized_by {
                SizedBy::Fuel => format!("with {} fuel", step.size),
                _ => format!("at size {}", step.size),
            };
            let task = sized_by.applied(task, step.size);
            match self.attempt(&how, |this| this.rung(task, step, left_ns))? {
                Some(rung) => ladder.add(rung),
                None => ladder.refuse(step.size),
            }
        }
    }

    /// Measures one size, after a block that is not recorded and shows how many there is time for.
    fn rung(&mut self, mut task: Task, step: Step, left_ns: i64) -> Result<Rung> {
        let units = self
            .trial
            .runner
            .units(self.counter, &mut task, &self.search.unit)?;
        task.cell.units = units;
        let start = Instant::now();
        for arm in [INCUMBENT, self.search.arm] {
            self.trial.runner.sample(arm, &mut task)?;
        }
        let block_ns = start.elapsed().as_nanos() as i64;
        let result = self.measure(task, step.last_look(block_ns, left_ns))?;
        Ok(Rung {
            size: step.size,
            units: units.unwrap_or(step.size),
            faster: result.faster,
            block_ns: start.elapsed().as_nanos() as i64 / (1 + result.blocks as i64),
        })
    }

    fn measure(&mut self, task: Task, last_look: usize) -> Result<PointResult> {
        let point = Point {
            work: task.cell.work,
            fuel: task.fuel,
            last_look,
            ..Point::default()
        };
        let (experiment, index) = (self.trial.experiment.clone(), self.trial.point_tasks.len());
        let step = format!("Searching for the break-even of {}", self.search.workload);
        self.trial.point_tasks.push(task);
        let result = PointResult::measure(
            &experiment,
            self.search.arm,
            index,
            last_look,
            &mut |slot| {
                self.progress.show(&step, [0, ns_until(self.end)]);
                self.trial.sample(slot)
            },
        )?;
        self.search.points.push(point);
        Ok(result)
    }

    /// Gives each point its units.
    fn count(&mut self) -> Result<()> {
        let tasks = &mut self.trial.point_tasks[self.first_point..];
        for (point, task) in self.search.points.iter_mut().zip(tasks) {
            task.cell.units = match task.cell.units {
                None => self
                    .trial
                    .runner
                    .units(self.counter, task, &self.search.unit)?,
                known => known,
            };
            point.units = task.cell.units.unwrap_or_default();
        }
        Ok(())
    }
}
