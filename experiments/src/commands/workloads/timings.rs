//! `workloads run`: a table of each engine's median time.

use anyhow::Result;
use clap::value_parser;

use super::contender::{Answer, Contender};
use crate::commands::{Exit, say};
use crate::measure::machine::Lock;
use crate::measure::{Task, bar};
use crate::project::Project;
use crate::project::corpus::Corpus;
use crate::report::table::Table;

#[derive(clap::Args)]
pub struct Args {
    /// Workloads and sets of them [default: the project's; with --corpus, all]
    names: Vec<String>,
    /// The project's name, a peer's or a program's path, with any options [default: the project, then its peers]
    #[arg(long = "engine", value_name = "ENGINE")]
    engines: Vec<String>,
    /// Have each engine meter fuel
    #[arg(long)]
    fuel: bool,
    /// The sizes [default: the project's]
    #[arg(long, value_delimiter = ',', value_name = "SIZE,...")]
    sizes: Vec<String>,
    /// How many runs each median is taken over
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u16).range(1..))]
    rounds: u16,
}

/// How an engine has done on one cell.
enum Outcome {
    Milliseconds(Vec<f64>),
    Wrong,
    Refused,
}

/// Exits 1 if any output is wrong, or if the first engine cannot run a workload.
pub fn run(project: &Project, corpus: &Corpus, args: &Args) -> Result<Exit> {
    let defaults = &project.config.defaults;
    let usual: &[String] = project.corpus.as_ref().map_or(&defaults.workloads, |_| &[]);
    let workloads = corpus.workloads_or(&args.names, usual);
    let tasks = corpus.tasks(&workloads, &corpus.sizes_or(&args.sizes, &defaults.sizes))?;
    let mut engines = engines(project, &args.engines)?;
    if args.fuel {
        engines = engines
            .into_iter()
            .map(Contender::metered)
            .collect::<Result<_>>()?;
    }

    let _lock = Lock::take()?;
    let progress = bar(tasks.len(), "Running".into());
    let (mut rows, mut exit) = (Vec::new(), Exit::OK);
    for task in tasks {
        let mut row = vec![task.cell.workload.clone(), task.cell.size.clone()];
        for (index, outcome) in interleave(&engines, task, args.rounds)?
            .into_iter()
            .enumerate()
        {
            if matches!(
                (index, &outcome),
                (_, Outcome::Wrong) | (0, Outcome::Refused)
            ) {
                exit = Exit::ERROR;
            }
            row.push(match outcome {
                Outcome::Milliseconds(mut times) => {
                    times.sort_by(f64::total_cmp);
                    format!("{:.2} ms", times[(times.len() - 1) / 2])
                }
                Outcome::Wrong => "wrong".into(),
                Outcome::Refused => "refused".into(),
            });
        }
        rows.push(row);
        progress.inc(1);
    }
    drop(progress);
    let names = engines.iter().map(|engine| engine.name.as_str());
    let header: Vec<&str> = ["Workload", "Size"].into_iter().chain(names).collect();
    say(Table::new("", &header, rows).aligned())?;
    Ok(exit)
}

/// Those that were named; or else the project's program, and each peer that is installed.
fn engines(project: &Project, named: &[String]) -> Result<Vec<Contender>> {
    if !named.is_empty() {
        return (named.iter())
            .map(|line| Contender::named(project, line))
            .collect();
    }
    let mut engines = vec![Contender::named(project, &project.config.name)?];
    for peer in project.config.rivals() {
        match Contender::named(project, &peer.name) {
            Ok(engine) => engines.push(engine),
            Err(why) => eprintln!("warning: {} is missing: {why:#}", peer.name),
        }
    }
    Ok(engines)
}

/// Whether `answer` is the task's. If none is known, the first that is given is taken as right.
fn agrees(task: &mut Task, Answer { output, written }: &Answer) -> bool {
    task.cell.output.get_or_insert_with(|| output.clone()) == output
        && task.written.get_or_insert_with(|| written.clone()) == written
}

/// Runs the engines in turn.
fn interleave(engines: &[Contender], mut task: Task, rounds: u16) -> Result<Vec<Outcome>> {
    let mut outcomes = Vec::from_iter(engines.iter().map(|_| Outcome::Milliseconds(Vec::new())));
    for _ in 0..rounds {
        for (index, (engine, outcome)) in engines.iter().zip(&mut outcomes).enumerate() {
            let Outcome::Milliseconds(times) = outcome else {
                continue;
            };
            match engine.run(&task)? {
                Ok(run) if agrees(&mut task, &run.answer) => times.push(run.total_ms),
                Ok(_) => *outcome = Outcome::Wrong,
                Err(misrun) => {
                    if index == 0 {
                        eprintln!("error: {misrun}");
                    }
                    *outcome = Outcome::Refused;
                }
            }
        }
    }
    Ok(outcomes)
}
