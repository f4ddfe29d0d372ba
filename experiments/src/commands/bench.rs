//! `bench`: from a plan to a record.

use anyhow::{Result, ensure};

use super::outcome::Outcome;
use super::{Exit, compare, own_program, peers, threshold};
use crate::measure::machine::Lock;
use crate::measure::{Effort, Task, Trial, WORK, with_twin};
use crate::project::board::Suite;
use crate::project::config::Run;
use crate::project::corpus::Corpus;
use crate::project::engine::Engine;
use crate::project::plan::{self, Plan, Values};
use crate::project::{Project, TomlFile, tries};
use crate::record::{
    Board, Context, DecideOn, Experiment, INSTANTIATIONS_UNIT, Kind, Record, Settings, Terms,
    WORK_UNIT,
};
use crate::rule::stats::LOOKS;

/// How many workloads a quick run looks at.
const QUICK_WORKLOADS: usize = 3;

/// The least margin that link order and drift leave a meaning to, in ppm.
pub const LEAST_MARGIN: i64 = 20_000;

#[derive(clap::Args)]
pub struct Args {
    /// A gate, the path of a plan, or `peers`
    #[arg(value_name = "GATE|PLAN")]
    what: String,
    /// Only 12 blocks, on a few workloads; the record cannot be cited
    #[arg(long)]
    quick: bool,
    /// Leave the board for `flip` to run
    #[arg(long)]
    no_board: bool,
    #[command(flatten)]
    outcome: Outcome,
    #[command(flatten)]
    peers: peers::Args,
    #[command(flatten)]
    own: own_program::Args,
}

/// How to run a plan.
#[derive(Default)]
pub struct Options {
    pub quick: bool,
    pub no_board: bool,
    /// A module to measure instead of the plan's workloads, at each of its sizes.
    pub module: Option<Vec<Task>>,
    /// Why the record cannot be cited, beside the usual reasons.
    pub scratch: Option<String>,
}

pub fn run(project: &Project, args: &Args) -> Result<Exit> {
    let own = args.own.program()?;
    let mut options = Options {
        quick: args.quick,
        no_board: args.no_board,
        module: own.as_ref().map(|own| own.tasks.clone()),
        // Among the checkout's records it would be the newest, and so decide the gate.
        scratch: (own.is_some() && project.keeps_ledger()).then(|| {
            "--wasm replaces the planned workloads (to cite it, send it elsewhere with --results)"
                .into()
        }),
    };
    let record = if args.what == Kind::Peers.word() {
        peers::measure(project, &args.peers, options)?
    } else {
        ensure!(
            args.peers == peers::Args::default(),
            "those options are for `bench peers`; a gate's plan says what to measure"
        );
        let (file, path) = plan::locate(project, &args.what)?;
        let uncommitted = path.and_then(|path| plan::uncommitted(project, &path));
        options.scratch = uncommitted.or(options.scratch);
        if compare::is_plan(&file) {
            ensure!(
                own.is_none(),
                "--wasm is for a plan of one gate; --corpus names other workloads"
            );
            return compare::run_plan(project, (file, options.scratch), args.quick, &args.outcome);
        }
        measure(project, &file, options)?
    };
    args.outcome.finish(project, &record)
}

/// Runs a plan, and adds its record.
pub fn measure(project: &Project, file: &TomlFile, options: Options) -> Result<Record> {
    // The plan is read before the engine is built, so that a mistake in it costs no wait.
    let corpus = Corpus::load(project)?;
    let gates = crate::project::engine::gates(project)?;
    let mut plan = Plan::read(
        file,
        project.config.run(),
        &gates,
        options.module.is_none().then_some(&corpus),
    )?;
    if plan.terms.margin_ppm < LEAST_MARGIN {
        eprintln!(
            "warning: drift and link order alone move a result by nearly 2%, so a margin under that means little."
        );
    }
    let mut context = project.context(options.quick)?;
    context.scratch = options.scratch.or(context.scratch);
    (context.plan_text, context.cores) = (Some(file.text.clone()), plan.cores);
    let values = arm_values(project, &plan, &mut context)?;
    let mut tasks = match options.module {
        Some(tasks) => {
            adapt(&mut plan.terms, &tasks, project.config.run());
            context.own_program = true;
            tasks
        }
        None => tasks(&corpus, &plan.workloads, &plan.sizes, options.quick)?,
    };
    if plan.terms.unit == INSTANTIATIONS_UNIT {
        // A module's work size is otherwise its first argument, which counts something else.
        for task in tasks.iter().filter(|task| task.cell.module.is_some()) {
            ensure!(
                task.program.places_work(),
                "the plan counts instantiations, but no option of {} takes {WORK} as their number",
                task.cell.workload
            );
        }
    }
    if options.quick {
        (plan.terms.first_look, plan.terms.last_look) = (LOOKS[0], LOOKS[0]);
        (plan.terms.niche).retain(|name| tasks.iter().any(|task| task.cell.workload == *name));
    }
    let mut experiment = Experiment::new(plan.kind, plan.terms.clone());
    let mut held_out = Vec::new();
    if context.scratch.is_none() && !context.own_program {
        let earlier = tries::of(&project.store, &plan.gate)?;
        context.plan_edits = tries::plan_edits(&earlier, Some(&file.text));
        experiment.tries = earlier.iter().map(Record::as_try).collect();
        held_out = confirming_tasks(&experiment, &plan, &corpus, &tasks)?;
    }
    for task in tasks.iter_mut().chain(&mut held_out) {
        (task.runs, task.warm) = (plan.runs, plan.warm);
    }
    // A sweep has many arms and one winner, so `flip` runs its board.
    let suite = if options.no_board || plan.kind == Kind::Sweep {
        None
    } else {
        Suite::find(project)?
    };

    // The check, or a user's program, may need any part of the engine.
    let engine = match suite.is_some() || context.own_program || project.corpus.is_some() {
        true => Engine::find(project)?,
        false => Engine::holding(project, &plan.hold)?,
    };
    let lock = Lock::take()?;
    engine.describe(&mut context);
    let settings = |value: &String| {
        plan.hold
            .clone()
            .into_iter()
            .chain([(plan.gate.clone(), value.clone())])
            .collect()
    };
    let arms = with_twin(
        values
            .iter()
            .map(|value| engine.arm(value, settings(value)))
            .collect(),
    );
    if let Some(suite) = suite {
        eprintln!("Running the board under each arm.");
        let readings = suite.read(
            &engine,
            &arms
                .iter()
                .map(|arm| &arm.0.gates)
                .collect::<Vec<&Settings>>(),
        )?;
        experiment.board = Board::Checked {
            suite: suite.hash,
            arms: readings.iter().map(|reading| reading.tally()).collect(),
        };
    }
    let effort = Effort {
        quick: options.quick,
        ..plan.effort
    };
    Trial::new(experiment, context, arms, tasks, plan.limit)?
        .holding_out(held_out)?
        .decide(&lock, &project.store, effort)
}

/// Fits a plan's terms to a user's own program.
fn adapt(terms: &mut Terms, tasks: &[Task], run: &Run) {
    if tasks[0].cell.work.is_some() {
        terms.decide_on = DecideOn::Last;
    } else if let (WORK_UNIT, Some(count)) = (terms.unit.as_str(), run.counts.first()) {
        terms.unit = count.clone();
    }
}

/// What an accept must be confirmed on, if an earlier try was not one: those of the plan's
/// `confirm_on`, or else of its workloads that must gain, that no try has run.
fn confirming_tasks(
    experiment: &Experiment,
    plan: &Plan,
    corpus: &Corpus,
    main: &[Task],
) -> Result<Vec<Task>> {
    if !experiment.owes_confirmation() {
        return Ok(Vec::new());
    }
    let mut tasks = corpus.tasks(&plan.confirm_on, &plan.sizes)?;
    if tasks.is_empty() {
        let niche = &plan.terms.niche;
        let must_gain = |task: &&Task| niche.is_empty() || niche.contains(&task.cell.workload);
        tasks.extend(main.iter().filter(must_gain).cloned());
    }
    tasks.retain(|task| !experiment.has_tried(&task.cell.workload));
    if tasks.is_empty() {
        eprintln!(
            "warning: an earlier try of {} was not an accept, so this one cannot be either, unless the plan's `confirm_on` names workloads that no try has run.",
            plan.gate
        );
    }
    Ok(tasks)
}

/// The cells of an experiment; of a quick one, a few workloads from across the list at one size.
pub fn tasks(
    corpus: &Corpus,
    workloads: &[String],
    sizes: &[String],
    quick: bool,
) -> Result<Vec<Task>> {
    let tasks = corpus.tasks(workloads, if quick { &sizes[..1] } else { sizes })?;
    let step = if quick {
        tasks.len().div_ceil(QUICK_WORKLOADS)
    } else {
        1
    };
    Ok(tasks.into_iter().step_by(step).collect())
}

fn arm_values(project: &Project, plan: &Plan, context: &mut Context) -> Result<Vec<String>> {
    match &plan.values {
        Values::Listed(values) => Ok(values.clone()),
        Values::Around { .. } => {
            let sweep = threshold::Sweep::of(project, plan)?;
            context.notes.push(format!(
                "the incumbent is the threshold computed from {}",
                sweep.start.record
            ));
            context.start = Some(sweep.start);
            Ok(sweep.values)
        }
    }
}
