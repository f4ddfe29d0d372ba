//! What the main stage says beside its verdict: each arm's absolute time, and each factor's effect.

use serde::{Deserialize, Serialize};

use super::blocks::{Blocks, Metric};
use super::stats::{Interval, MAX, median};
use crate::record::{INCUMBENT, Timing};

/// One arm's medians, summed over the deciding cells.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ArmTotals {
    /// Its name.
    pub arm: String,
    /// What the plan is judged on.
    pub total: i64,
    /// Decoding, instantiating and executing.
    pub phases_ns: [i64; 3],
    /// Wall time.
    pub wall_ns: i64,
    /// User time.
    pub user_ns: i64,
    /// System time.
    pub system_ns: i64,
}

/// The main effect of one factor, or the interaction of several.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Effect {
    /// Their names.
    pub factors: Vec<String>,
    /// The ratio of total times. An interaction of one means that the factors' ratios multiply.
    pub time: Interval,
}

impl Blocks<'_> {
    /// The incumbent's totals, then each challenger's.
    pub(super) fn arm_totals(&self) -> Vec<ArmTotals> {
        let (experiment, cells) = (self.experiment, self.experiment.deciding_cells());
        let totals = |arm: usize| {
            let sum = |value: &dyn Fn(&Timing) -> i64| {
                let typical =
                    |cell| median((0..self.count()).map(|b| value(self.sample(b, arm, cell))));
                (cells.iter()).fold(0, |sum, &cell| (sum + typical(cell)).min(MAX))
            };
            ArmTotals {
                arm: experiment.arms[arm].name.clone(),
                total: sum(&|run| experiment.plan.total(run)),
                phases_ns: [
                    sum(&|run| run.decode_ns),
                    sum(&|run| run.instantiate_ns),
                    sum(&|run| run.execute_ns),
                ],
                wall_ns: sum(&|run| run.wall_ns),
                user_ns: sum(&|run| 1000 * run.user_us),
                system_ns: sum(&|run| 1000 * run.system_us()),
            }
        };
        let arms = [INCUMBENT].into_iter().chain(experiment.challengers());
        arms.map(totals).collect()
    }

    /// The contrasts of a two-level factorial design, one for each set of factors.
    pub(super) fn effects(&self) -> Vec<Effect> {
        let (plan, cells) = (&self.experiment.plan, self.experiment.deciding_cells());
        let masks = 0..1usize << plan.factors.len();
        let arm = |mask| if mask == 0 { INCUMBENT } else { 1 + mask };
        let effect = |set: usize| {
            let (above, below): (Vec<usize>, Vec<usize>) =
                (masks.clone()).partition(|mask| (set & !mask).count_ones().is_multiple_of(2));
            let pairs: Vec<_> = (above.into_iter().map(arm))
                .zip(below.into_iter().map(arm))
                .collect();
            let members = (0..)
                .zip(&plan.factors)
                .filter(|(bit, _)| set >> bit & 1 == 1);
            Effect {
                factors: members.map(|(_, name)| name.clone()).collect(),
                time: Interval::of(self.block_ratios(Metric::Time, &pairs, &cells))
                    .widened(plan.widen_ppm),
            }
        };
        masks.clone().skip(1).map(effect).collect()
    }
}
