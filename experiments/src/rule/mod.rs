//! How conclusions follow from samples, as `docs/lab/record-format.md` defines it.
//!
//! Nothing here runs a process, prints, or uses a float. A change to what it computes needs a
//! new [`Rule`], since committed records must keep verifying.

mod blocks;
mod change;
mod crossing;
mod decision;
mod judge;
mod look;
mod model;
mod standings;
pub mod stats;
mod targets;
mod totals;

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

pub use blocks::{Blocks, Metric, Source};
pub use change::Change;
pub use crossing::{BreakEven, Faster, PointResult, SearchResult, by_size};
pub use decision::{CONFIRM_ABOVE, CellResult, Challenger, CheckResult, Decision};
pub use judge::{Judgement, Test, Verdict, WithoutBest};
pub use look::Look;
pub use model::{Crossing, CurveShape, Headline, Line};
pub use standings::{Class, Placing, Standing, Standings};
pub use targets::{Attainment, Outcome};
pub use totals::{ArmTotals, Effect};

use crate::record::{Experiment, Rule, SampleKey, Samples};

/// A record's `results`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Results {
    /// Under `verdict-1` or `verdict-2`.
    Decision(Box<Decision>),
    /// Under `standings-1` or `standings-2`.
    Standings(Standings),
}

impl Results {
    /// The verdict of the whole experiment.
    pub fn verdict(&self) -> Verdict {
        match self {
            Self::Decision(decision) => decision.verdict,
            Self::Standings(standings) => standings.verdict,
        }
    }

    /// The decision, if the experiment had an incumbent.
    pub fn decision(&self) -> Option<&Decision> {
        match self {
            Self::Decision(decision) => Some(decision),
            Self::Standings(_) => None,
        }
    }

    /// The accepted challenger's name.
    pub fn winner(&self) -> Option<&str> {
        self.decision()?.winner.as_deref()
    }
}

/// Replays the samples through the experiment's rule. It fails if they are not exactly the runs
/// that the rule calls for, in its order.
pub fn conclude(experiment: &Experiment, samples: &Samples) -> Result<Results> {
    let per_workload = experiment.decode_pairs;
    let pairs = (0..experiment.workloads().len())
        .flat_map(|workload| (0..per_workload).map(move |pair| (workload, pair)));
    ensure!(
        pairs.eq(samples.pairs.iter().map(|row| (row.workload, row.pair))),
        "decode.csv does not have {per_workload} pairs for each workload in turn"
    );

    let mut next = 0;
    let mut replay = |wanted: SampleKey| {
        next += 1;
        match samples.rows.get(next - 1) {
            Some((slot, timing)) if *slot == wanted => Ok(*timing),
            Some((slot, _)) => bail!(
                "line {} of samples.csv is {slot}, but the rule calls for {wanted}",
                next + 1
            ),
            None => bail!("samples.csv ends where the rule calls for {wanted}"),
        }
    };
    let has_extras = !(experiment.checks.is_empty() && experiment.searches.is_empty());
    let results = match (experiment.rule, &experiment.fault) {
        (_, Some(_)) if per_workload > 0 || has_extras => {
            bail!("a record with a fault has no searches, checks or decode pairs")
        }
        (Rule::Verdict1 | Rule::Verdict2, Some(_)) => Results::Decision(Decision::invalid().into()),
        (Rule::Standings1 | Rule::Standings2, Some(_)) => Results::Standings(Standings::invalid()),
        (Rule::Verdict1 | Rule::Verdict2, None) => {
            let mut decision = Decision::reach(experiment, &samples.pairs, &mut replay)?;
            decision.search(experiment, &mut replay)?;
            decision.check(experiment, &mut replay)?;
            Results::Decision(decision.into())
        }
        (Rule::Standings1 | Rule::Standings2, None) => {
            let count = samples.rows.last().map_or(1, |(slot, _)| slot.block + 1);
            let mut blocks = Blocks::main(experiment);
            blocks.extend_to(count.min(stats::USUAL_LAST_LOOK), &mut replay)?;
            Results::Standings(Standings::new(&blocks))
        }
    };
    ensure!(
        next == samples.rows.len(),
        "samples.csv goes on after line {}, where the rule stops",
        next + 1
    );
    Ok(results)
}
