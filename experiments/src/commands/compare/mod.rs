//! `compare`: any commands, commits or settings against each other.

mod comparison;
pub mod parameters;
pub mod program;
pub mod question;
pub mod recipe;
mod redact;
pub mod revisions;
pub mod rules;
pub mod scripts;
mod shell;
mod times;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde_json::json;

pub use self::comparison::{Comparison, letter};
use self::program::{Variants, Workloads};
use self::question::Commands;
use self::rules::{Rules, percent};
use self::times::{Exports, Times};
use super::outcome::Outcome;
use super::{Exit, say};
use crate::project::{Project, TomlFile, keys_of, plan};
use crate::record::{Basis, Record};
use crate::report::figures::{self, change, interval, plain};
use crate::rule::stats::{LOOKS, ONE};

/// All that is fixed before anything is measured.
#[derive(Clone, clap::Args)]
struct Question {
    #[command(flatten)]
    commands: Commands,
    #[command(flatten)]
    variants: Variants,
    #[command(flatten)]
    workloads: Workloads,
    #[command(flatten)]
    rules: Rules,
}

#[derive(clap::Args)]
pub struct Args {
    /// Take the arms and the terms from this file
    #[arg(long, value_name = "FILE", conflicts_with_all = ["Commands", "Variants", "Workloads", "Rules"])]
    plan: Option<PathBuf>,
    /// Stop after 12 blocks; the record cannot be cited
    #[arg(long, conflicts_with_all = ["runs", "min_runs", "max_runs"])]
    quick: bool,
    /// Exit with status 3 if a challenger is shown to lose more than this, overall or in one case
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    fail_if_slower: Option<i64>,
    #[command(flatten)]
    outcome: Outcome,
    #[command(flatten)]
    question: Question,
    #[command(flatten)]
    exports: Exports,
}

impl Question {
    fn read(file: &TomlFile) -> Result<Self> {
        let keys = [
            keys_of::<Commands>(),
            keys_of::<Variants>(),
            keys_of::<Workloads>(),
            keys_of::<Rules>(),
        ]
        .concat();
        Ok(Self {
            commands: file.parse_keys(&keys)?,
            variants: file.parse()?,
            workloads: file.parse()?,
            rules: file.parse()?,
        })
    }

    fn comparison(&self, project: &Project) -> Result<Comparison> {
        let has_commands = !self.commands.commands.is_empty();
        if self.variants.are_given() {
            ensure!(
                !has_commands,
                "the arms are commands, or the project's program, and not both"
            );
            return self.variants.comparison(project, &self.workloads);
        }
        ensure!(
            !self.workloads.are_given(),
            "workloads, sizes and options are for --rev and --gate; commands take --work and -L"
        );
        scripts::comparison(project, &self.commands)
    }
}

/// A plan's file, and why a record of it could not be cited.
type Plan = (TomlFile, Option<String>);

/// How one run of a question is made and reported.
struct Sitting<'a> {
    plan: Option<Plan>,
    quick: bool,
    fail_if_slower: Option<i64>,
    outcome: &'a Outcome,
    exports: &'a Exports,
}

/// Whether a plan is one of `compare`'s, and not that of one gate.
pub fn is_plan(file: &TomlFile) -> bool {
    let table = file.parse::<toml::Table>().unwrap_or_default();
    ["commands", "gates", "revisions"]
        .iter()
        .any(|key| table.contains_key(*key))
}

/// Fails if such a plan has a key or a value that cannot be read.
pub fn check_plan(file: &TomlFile) -> Result<()> {
    Question::read(file).map(drop)
}

/// Runs such a plan for `bench`.
pub fn run_plan(project: &Project, plan: Plan, quick: bool, outcome: &Outcome) -> Result<Exit> {
    let question = Question::read(&plan.0)?;
    let sitting = Sitting {
        plan: Some(plan),
        quick,
        fail_if_slower: None,
        outcome,
        exports: &Exports::default(),
    };
    answer(project, question, &sitting)
}

pub fn run(project: &Project, args: &Args) -> Result<Exit> {
    args.exports.check()?;
    let (question, plan) = match &args.plan {
        Some(path) => {
            let file = TomlFile::read(path)?;
            (
                Question::read(&file)?,
                Some((file, plan::uncommitted(project, path))),
            )
        }
        None => (args.question.clone(), None),
    };
    let sitting = Sitting {
        plan,
        quick: args.quick,
        fail_if_slower: args.fail_if_slower,
        outcome: &args.outcome,
        exports: &args.exports,
    };
    answer(project, question, &sitting)
}

fn answer(project: &Project, mut question: Question, args: &Sitting) -> Result<Exit> {
    question.commands = question.commands.normalized()?;
    let _piped = question.commands.keep_input()?;
    let mut comparison = question.comparison(project)?;
    comparison.terms.slower_ppm.extend(args.fail_if_slower);
    question.rules.apply(&mut comparison)?;
    if let Some((file, scratch)) = &args.plan {
        comparison.context.plan_text = Some(file.text.clone());
        comparison.context.scratch = scratch.clone().or(comparison.context.scratch);
    }
    if args.quick {
        (comparison.terms.first_look, comparison.terms.last_look) = (LOOKS[0], LOOKS[0]);
        comparison.effort.quick = true;
        comparison.context.scratch = Some("it is a quick run".into());
    }

    if comparison.arms.len() == 1 || !question.rules.allow_a_verdict() {
        ensure!(
            args.fail_if_slower.is_none()
                && args.outcome.expect.is_none()
                && comparison.terms.metric == Basis::Time
                && comparison.terms.tail_loss_ppm.is_none(),
            "a limit, a guard or a metric is for a verdict, which needs two arms and {} runs of each",
            LOOKS[0]
        );
        if comparison.arms.len() > 1 {
            eprintln!(
                "Fewer than {} runs give no verdict, and no record.",
                LOOKS[0]
            );
        }
        let times = comparison.time(question.rules.runs())?;
        show(args, &times, true)?;
        if args.outcome.json {
            say(json!({ "record": null, "verdict": null, "times": times }))?;
        }
        return Ok(Exit::OK);
    }

    let captions = comparison.captions();
    let record = comparison.measure(project)?;
    if !question.commands.commands.is_empty() {
        recipe::keep(&record, &question.commands);
    }
    let times = captions.times(&record.samples.rows);
    // The summary has a table of its own for arms that are not judged on these times.
    show(args, &times, record.experiment.is_of_wall_times())?;
    let exit = match args.exports.silence() {
        true => args.outcome.exit(&record),
        false => (args.outcome).finish_with(project, &record, Some(("times", json!(times))))?,
    };
    let limit = args.fail_if_slower.filter(|_| exit != Exit::ERROR);
    let losses = limit.map(|most| losses(&record, most));
    for loss in losses.iter().flatten() {
        eprintln!("error: {}", plain(loss));
    }
    Ok(match losses {
        Some(losses) if exit == Exit::OK && !losses.is_empty() => Exit::UNEXPECTED,
        _ => exit,
    })
}

fn show(args: &Sitting, times: &[Times], with_table: bool) -> Result<()> {
    if times.is_empty() {
        return Ok(());
    }
    for warning in times.iter().filter_map(Times::failures) {
        eprintln!("warning: {warning}");
    }
    if with_table && !args.outcome.json && !args.exports.silence() {
        say(args.exports.table(times).aligned())?;
        say("")?;
    }
    args.exports.write(times)
}

/// A sentence for each challenger that is shown to lose more than `most`.
fn losses(record: &Record, most: i64) -> Vec<String> {
    let Some(decision) = record.results.decision() else {
        return Vec::new();
    };
    let mut losses = Vec::new();
    for judgement in decision.main.iter().flat_map(|look| &look.judgements) {
        let results = decision
            .challenger(&judgement.arm)
            .into_iter()
            .flat_map(|each| &each.cells);
        let cells = record.experiment.cells.iter().zip(results);
        let cells = cells.map(|(cell, result)| {
            (
                format!(" on {} ({})", cell.workload, cell.size),
                result.time,
            )
        });
        let mut all = [(String::new(), judgement.time)].into_iter().chain(cells);
        let limit = figures::percent(most);
        if let Some((place, time)) = all.find(|(_, time)| time.low > ONE + most) {
            let (arm, time) = (&judgement.arm, interval(change, time));
            losses.push(format!("{arm} is more than {limit} slower{place}: {time}"));
        } else if judgement.time.high > ONE + most {
            eprintln!(
                "warning: a loss of {limit} under {} is neither shown nor ruled out.",
                plain(&judgement.arm)
            );
        }
    }
    losses
}
