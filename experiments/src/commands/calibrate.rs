//! `calibrate`: this machine's noise, from one command measured against itself.

use anyhow::{Context, Result};
use hdrhistogram::Histogram;
use serde_json::json;

use super::bench::LEAST_MARGIN;
use super::{Exit, say};
use crate::measure::machine::{self, Lock};
use crate::measure::{DEFAULT_LIMIT, Runner, bar, with_twin};
use crate::project::Project;
use crate::project::corpus::Corpus;
use crate::project::engine::Engine;
use crate::record::{Experiment, INCUMBENT, Kind, Settings, TWIN, Terms};
use crate::report::figures::{change, interval, percent};
use crate::report::table::{Table, row};
use crate::rule::stats::{LOOKS, ONE, USUAL_LAST_LOOK, ratio};
use crate::rule::{Blocks, Metric};

/// A run this far above its cell's median, in ppm, is an outlier.
const OUTLIER: u64 = 1_100_000;

#[derive(clap::Args)]
pub struct Args {
    /// Workloads and sets of them [default: the project's first three]
    #[arg(long, value_delimiter = ',', value_name = "NAME,...")]
    workloads: Vec<String>,
    /// Their size [default: the project's]
    #[arg(long)]
    size: Option<String>,
    /// Print the figures as one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(project: &Project, args: &Args) -> Result<Exit> {
    let (corpus, defaults) = (Corpus::load(project)?, &project.config.defaults);
    let mut sizes = corpus.sizes_or(args.size.as_slice(), &defaults.sizes);
    sizes.truncate(1);
    let workloads = corpus.workloads_or(&args.workloads, &defaults.workloads);
    let mut tasks = corpus.tasks(&workloads, &sizes)?;
    if args.workloads.is_empty() {
        tasks.truncate(3);
    }
    let _lock = Lock::take()?;
    let arms = with_twin(vec![Engine::find(project)?.arm("default", Settings::new())]);
    let mut experiment = Experiment::new(Kind::Compare, Terms::default());
    experiment.plan.phases = !project.config.run().phases.is_empty();
    experiment.arms = arms.iter().map(|arm| arm.0.clone()).collect();
    experiment.cells = tasks.iter().map(|task| task.cell.clone()).collect();
    let runner = Runner::new(
        arms.into_iter()
            .map(|(arm, launch)| (arm.name, launch))
            .collect(),
        DEFAULT_LIMIT,
        None,
    )?;

    let (mut blocks, cells) = (Blocks::main(&experiment), experiment.deciding_cells());
    let progress = bar(USUAL_LAST_LOOK * 2 * cells.len(), "Calibrating".into());
    let mut looks = Vec::new();
    for count in LOOKS.into_iter().filter(|&count| count <= USUAL_LAST_LOOK) {
        blocks.extend_to(count, &mut |slot| {
            progress.inc(1);
            runner.sample(slot.arm, &mut tasks[slot.cell])
        })?;
        let twin = blocks.time(TWIN, INCUMBENT, &cells);
        looks.push((count, twin, (twin.high - ONE).max(ONE - twin.low)));
    }
    drop(progress);

    // Each run over its cell's median, so that cells of any length share one distribution.
    let mut runs = Histogram::<u32>::new(4)?;
    for &cell in &cells {
        let typical = blocks.median(Metric::Time, INCUMBENT, cell);
        for (block, arm) in
            (0..blocks.count()).flat_map(|block| [(block, INCUMBENT), (block, TWIN)])
        {
            runs.record(ratio(&[(blocks.value(Metric::Time, block, arm, cell), typical)]) as u64)?;
        }
    }
    let [p5, p25, p75, p95, p99] =
        [0.05, 0.25, 0.75, 0.95, 0.99].map(|quantile| runs.value_at_quantile(quantile) as i64);
    let outliers =
        runs.count_between(OUTLIER, runs.max().max(OUTLIER)) as i64 * ONE / runs.len() as i64;
    let least = looks.last().context("there are looks")?.2.max(LEAST_MARGIN);

    if args.json {
        let looks: Vec<_> = looks.iter().map(|(blocks, twin, reach)| json!({ "blocks": blocks, "twin_ppm": twin, "resolves_ppm": reach })).collect();
        let runs = json!({ "p5": p5, "p25": p25, "p75": p75, "p95": p95, "p99": p99 });
        return say(
            json!({ "machine": machine::description(), "runs_ppm": runs, "outliers_ppm": outliers, "looks": looks, "least_margin_ppm": least }),
        );
    }
    let rows = looks
        .iter()
        .map(|&(blocks, twin, reach)| row![blocks, interval(change, twin), percent(reach)]);
    say(format!(
        "{}\n\nOf {} runs, half were {} to {} from their median, nine in ten {} to {}, and the 99th percentile was {}.\n\
         {} were outliers, over 10% slow.\n\n{}\nThe least margin that this machine can resolve is {}. \
         None under {} means anything, since link order alone moves a result nearly that far.",
        machine::description(),
        runs.len(),
        change(p25),
        change(p75),
        change(p5),
        change(p95),
        change(p99),
        percent(outliers),
        Table::new(
            "",
            &["Blocks", "A command against itself", "Resolves"],
            rows
        )
        .aligned(),
        percent(least),
        percent(LEAST_MARGIN),
    ))
}
