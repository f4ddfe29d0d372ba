//! A stage at one look: its verdict, and whether it may stop.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::blocks::{Blocks, Metric, Source};
use super::judge::{Judgement, Verdict};
use super::stats::{Interval, LOOKS, ONE};
use crate::record::{FIRST_CHALLENGER, INCUMBENT, Rule, TWIN, Terms};

/// The twin swings in a block if it or the incumbent takes over a quarter longer than the other.
const STEADY: std::ops::RangeInclusive<i64> = 800_000..=1_250_000;

/// A stage at one look.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Look {
    /// How many blocks had run.
    pub blocks: usize,
    /// The stage's verdict.
    pub verdict: Verdict,
    /// The accepted challenger that no later one beat.
    pub winner: Option<String>,
    /// The twin's ratio to the incumbent.
    pub twin: Interval,
    /// In how many blocks the twin swung.
    #[serde(default)]
    pub swings: usize,
    /// Each challenger against the incumbent.
    pub judgements: Vec<Judgement>,
    /// Accepted challengers against each other.
    pub playoffs: Vec<Judgement>,
}

impl Look {
    /// Whether the twin is shown to be further from the incumbent than the margin.
    pub fn has_drifted(&self, plan: &Terms) -> bool {
        self.twin.low > ONE + plan.margin_ppm || self.twin.high < ONE - plan.margin_ppm
    }

    /// Whether the twin swung in over a third of the blocks.
    pub fn is_unsteady(&self) -> bool {
        3 * self.swings > self.blocks
    }

    /// An unsteady stage goes on, since the disturbance may pass.
    fn is_settled(&self, plan: &Terms) -> bool {
        let spans = |each: &Judgement| {
            (plan.slower_ppm.iter())
                .any(|loss| (each.time.low..each.time.high).contains(&(ONE + loss)))
        };
        let mut all = self.judgements.iter().chain(&self.playoffs);
        self.has_drifted(plan)
            || !(self.is_unsteady()
                || all.any(|each| each.verdict == Verdict::Inconclusive)
                || self.judgements.iter().any(spans))
    }
}

impl Blocks<'_> {
    /// Runs blocks up to the first look at which the verdict is clear, or the last.
    pub fn decide(&mut self, source: &mut Source) -> Result<Look> {
        let plan = &self.experiment.plan;
        for count in LOOKS.into_iter().filter(|&count| count >= plan.first_look) {
            self.extend_to(count, source)?;
            let look = self.look();
            if look.is_settled(plan) || count == plan.last_look {
                return Ok(look);
            }
        }
        unreachable!("a plan's last look is one of LOOKS")
    }

    fn look(&self) -> Look {
        let cells = self.experiment.deciding_cells();
        let (mut judgements, mut playoffs, mut leader) = (Vec::new(), Vec::new(), None);
        for &arm in &self.arms[FIRST_CHALLENGER..] {
            let judgement = self.judge(arm, INCUMBENT, &cells);
            if judgement.verdict == Verdict::Accept {
                let playoff = leader.map(|leader| self.judge(arm, leader, &cells));
                if playoff
                    .as_ref()
                    .is_none_or(|playoff| playoff.verdict == Verdict::Accept)
                {
                    leader = Some(arm);
                }
                playoffs.extend(playoff);
            }
            judgements.push(judgement);
        }

        let pair = [(TWIN, INCUMBENT)];
        let twin: Vec<i64> = self.block_ratios(Metric::Time, &pair, &cells).collect();
        let swings = match self.experiment.rule {
            Rule::Verdict1 => 0,
            _ => twin.iter().filter(|each| !STEADY.contains(each)).count(),
        };
        let is_open = (judgements.iter()).any(|each| each.verdict == Verdict::Inconclusive);
        let mut look = Look {
            blocks: self.count(),
            verdict: match (leader, is_open) {
                (Some(_), _) => Verdict::Accept,
                (None, true) => Verdict::Inconclusive,
                (None, false) => Verdict::Decline,
            },
            winner: leader.map(|arm| self.experiment.arms[arm].name.clone()),
            twin: Interval::of(twin),
            swings,
            judgements,
            playoffs,
        };
        if look.has_drifted(&self.experiment.plan) || look.is_unsteady() {
            (look.verdict, look.winner) = (Verdict::Invalid, None);
        }
        look
    }
}
