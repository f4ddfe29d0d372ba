//! `bench`: from a plan to a record.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::outcome::Outcome;
use super::{Exit, peers, threshold};
use crate::measure::machine::Lock;
use crate::measure::{Effort, Task, Trial, with_twin};
use crate::project::board::Suite;
use crate::project::corpus::{Corpus, module_task};
use crate::project::engine::Engine;
use crate::project::plan::{self, Plan, Values};
use crate::project::{Project, TomlFile};
use crate::record::{Board, Context, Experiment, Kind, Record, Settings};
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
    /// One look at a few workloads; the record cannot be cited
    #[arg(long)]
    quick: bool,
    /// Measure this module instead of the plan's workloads; the record decides no gate
    #[arg(long, value_name = "MODULE")]
    wasm: Option<PathBuf>,
    /// The module's arguments
    #[arg(last = true, requires = "wasm")]
    args: Vec<String>,
    /// Leave the board for `flip` to run
    #[arg(long)]
    no_board: bool,
    #[command(flatten)]
    outcome: Outcome,
    #[command(flatten)]
    peers: peers::Args,
}

/// How to run a plan.
#[derive(Default)]
pub struct Options {
    pub quick: bool,
    pub no_board: bool,
    /// A module to measure instead of the plan's workloads.
    pub module: Option<Task>,
    /// Why the record cannot be cited, beside the usual reasons.
    pub scratch: Option<String>,
}

pub fn run(project: &Project, args: &Args) -> Result<Exit> {
    let module = args.wasm.as_ref().map(|path| {
        let mut task = module_task(
            &path.file_stem().unwrap_or_default().to_string_lossy(),
            path.clone(),
        )?;
        (task.cell.size, task.args) = ("as given".into(), args.args.clone());
        anyhow::Ok(task)
    });
    let mut options = Options {
        quick: args.quick,
        no_board: args.no_board,
        module: module.transpose()?,
        // Among the checkout's records it would be the newest, and so decide the gate.
        scratch: (args.wasm.is_some() && project.keeps_ledger()).then(|| {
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
        if path.is_some_and(|path| {
            project.is_checkout && project.commit_of("HEAD").is_ok() && !project.is_committed(&path)
        }) {
            options.scratch = Some("its plan is not committed".into());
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
    let tasks = match options.module {
        Some(task) => {
            if let ("work", Some(count)) = (&*plan.terms.unit, project.config.run().counts.first())
            {
                plan.terms.unit = count.clone();
            }
            vec![task]
        }
        None => tasks(&corpus, &plan.workloads, &plan.sizes, options.quick)?,
    };
    if options.quick {
        plan.terms.last_look = LOOKS[0];
    }
    // A sweep has many arms and one winner, so `flip` runs its board.
    let suite = if options.no_board || plan.kind == Kind::Sweep {
        None
    } else {
        Suite::find(project)?
    };

    let lock = Lock::take()?;
    let engine = Engine::find(project)?;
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
    let mut experiment = Experiment::new(plan.kind, plan.terms.clone());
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
    Trial::new(experiment, context, arms, tasks, plan.limit)?.decide(&lock, &project.store, effort)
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
