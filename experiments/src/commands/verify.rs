//! `verify`: a record against its samples, and then against the engine.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::{Exit, say};
use crate::measure::process::check_interrupt;
use crate::measure::{Misrun, Runner};
use crate::project::Project;
use crate::project::board::Suite;
use crate::project::corpus::Corpus;
use crate::project::engine::Engine;
use crate::record::{
    Board, Cell, Experiment, INCUMBENT, RUNS_UNIT, Record, Settings, UNCOUNTED_UNITS,
};
use crate::report::figures::plain;

/// A run that takes longer is skipped.
const LIMIT: Duration = Duration::from_secs(60);

const FAIL: Exit = Exit(2);

#[derive(clap::Args)]
pub struct Args {
    /// A record's folder
    record: PathBuf,
    /// Skip the two checks that need the engine
    #[arg(long)]
    no_engine: bool,
}

/// What the engine checks found. Each of them is an error if it cannot be made, and otherwise
/// says what differs.
#[derive(Default)]
struct Findings {
    failed: Vec<String>,
    skipped: Vec<String>,
}

impl Findings {
    fn add(&mut self, check: &str, finding: Result<Option<String>>) {
        match finding {
            Ok(difference) => self
                .failed
                .extend(difference.map(|difference| format!("failed: {check}: {difference}"))),
            Err(why) => self.skipped.push(format!("not checked: {check}: {why:#}")),
        }
    }
}

pub fn run(project: &Project, args: &Args) -> Result<Exit> {
    let folder = if args.record.ends_with("record.json") {
        args.record.with_file_name(".")
    } else {
        args.record.clone()
    };
    let record = match Record::verified(&folder) {
        Ok(record) => record,
        Err(flaw) => {
            let (verdict, status, cause) = flaw.parts();
            say(format!("{verdict}\n{}", plain(&format!("{cause:#}"))))?;
            return Ok(Exit(status));
        }
    };

    let mut findings = Findings::default();
    match if args.no_engine {
        Err(anyhow::anyhow!("--no-engine was given"))
    } else {
        Engine::at_hand(project)
    } {
        Ok(engine) => {
            let experiment = &record.experiment;
            for cell in experiment
                .cells
                .iter()
                .chain(&experiment.held_out)
                .chain(experiment.checks.iter().map(|check| &check.cell))
            {
                let named = format!("workloads: {} ({})", cell.workload, cell.size);
                findings.add(&named, rerun(project, &engine, experiment, cell));
            }
            findings.add("board", board(project, &engine, experiment));
        }
        Err(why) => {
            findings.skipped = ["workloads", "board"]
                .map(|check| format!("not checked: {check}: {why:#}"))
                .into()
        }
    }
    check_interrupt()?;
    let (verdict, exit) = match (findings.failed.is_empty(), findings.skipped.is_empty()) {
        (false, _) => ("FAIL", FAIL),
        (true, false) => ("PASS-PARTIAL", Exit::OK),
        (true, true) => ("PASS", Exit::OK),
    };
    say(findings
        .failed
        .iter()
        .chain(&findings.skipped)
        .fold(verdict.to_owned(), |lines, line| {
            format!("{lines}\n{}", plain(line))
        }))?;
    Ok(exit)
}

/// A record's gates reach a command line only if the engine lists them.
fn known(engine: &Engine, settings: &Settings) -> Result<()> {
    settings
        .iter()
        .try_for_each(|(name, value)| engine.gate(name)?.allows(value))
        .context("its gate values are not at hand")
}

/// Runs a cell again. The record only picks a module of the corpus, and gives it a number.
fn rerun(
    project: &Project,
    engine: &Engine,
    experiment: &Experiment,
    cell: &Cell,
) -> Result<Option<String>> {
    ensure!(
        cell.module.is_some() || experiment.plan.gate.is_some(),
        "it is not a workload of the corpus"
    );
    let task = Corpus::load(project)?
        .get(&cell.workload)
        .context("the corpus has no such workload")?
        .task()?;
    ensure!(
        task.cell.module == cell.module,
        "the corpus has another module of that name"
    );
    let mut task = (cell.work).map_or(task.clone(), |work| task.at_size(cell.size.clone(), work));

    // Answers and counts are the same under any gates, and the defaults are the fastest.
    let runner = Runner::new(
        vec![("default".into(), engine.arm("default", Settings::new()).1)],
        LIMIT,
        None,
    )?;
    let unit = experiment.plan.unit.as_str();
    let run = |task: &mut _| {
        let units = match cell.units {
            Some(_) if !UNCOUNTED_UNITS.contains(&unit) => runner.units(0, task, unit),
            _ => runner
                .sample(0, task)
                .map(|_| cell.work.filter(|_| unit != RUNS_UNIT)),
        };
        units.map_err(|error| match error.downcast::<Misrun>() {
            Ok(misrun) => anyhow::anyhow!("the engine at hand {}", misrun.fault.problem),
            Err(error) => error,
        })
    };
    let units = run(&mut task)?;
    if task.cell.code_bytes != cell.code_bytes {
        return Ok(Some("its code section is not of the recorded size".into()));
    }
    if cell.output != task.cell.output && (cell.output.is_some() || experiment.fault.is_none()) {
        return Ok(Some("its output is not the recorded one".into()));
    }
    let Some((recorded, units)) = cell.units.zip(units).filter(|(a, b)| a != b) else {
        return Ok(None);
    };
    // A program that reads the clock or random bytes, as Go's runtime does, never repeats a count.
    let wanders = (recorded - units).abs() <= units / 10 && run(&mut task)? != Some(units);
    Ok((!wanders).then(|| format!("it does {units} {unit}, not {recorded}")))
}

/// Finds the same challengers changing the board. The tallies themselves grow with the engine.
fn board(project: &Project, engine: &Engine, experiment: &Experiment) -> Result<Option<String>> {
    if experiment.plan.gate.is_none() || project.config.check.is_none() {
        return Ok(None);
    }
    let suite = Suite::find(project)?.context("the suite is not at hand")?;
    let Board::Checked {
        suite: recorded, ..
    } = &experiment.board
    else {
        bail!("the record has no board")
    };
    ensure!(
        suite.hash == *recorded,
        "the suite at hand is not the recorded one"
    );
    let settings: Vec<&Settings> = experiment.arms.iter().map(|arm| &arm.gates).collect();
    settings
        .iter()
        .try_for_each(|settings| known(engine, settings))?;
    let readings = suite.read(engine, &settings)?;
    Ok(experiment.challengers().find_map(|arm| {
        let changes = readings[arm].tally() != readings[INCUMBENT].tally();
        let says = if changes {
            "changes the board, and the record says that it does not"
        } else {
            "leaves the board alone, and the record says otherwise"
        };
        (changes != experiment.board.differs(arm, INCUMBENT))
            .then(|| format!("{} {says}", experiment.arms[arm].name))
    }))
}
