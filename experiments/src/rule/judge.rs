//! Judging one arm against another, and deciding when a stage may stop.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::blocks::{Blocks, Metric, Source};
use super::stats::{Interval, LOOKS, ONE, p99, ratio};
use crate::record::{FIRST_CHALLENGER, INCUMBENT, TWIN};
use crate::words::words;

words! {
    /// What an experiment, or a part of one, concludes.
    #[derive(clap::ValueEnum)]
    pub enum Verdict {
        /// The challenger clears the margin and every guard.
        Accept = "accept",
        /// It falls short of the margin, or breaks a guard.
        Decline = "decline",
        /// The samples do not say.
        Inconclusive = "inconclusive",
        /// A run went wrong, or the twin drifted.
        Invalid = "invalid",
        /// Standings among peers, which decide nothing.
        Measured = "measured",
    }
}

words! {
    /// The tests that a challenger must hold.
    pub enum Test {
        /// The board is unchanged.
        Board = "board",
        /// The gain clears the margin.
        Margin = "margin",
        /// No cell loses too much time.
        CellLoss = "cell-loss",
        /// No cell takes too much more memory.
        Memory = "memory",
        /// The slowest runs are not too much slower.
        P99 = "p99",
    }
}

/// Ordered so that the worst of several cells is their maximum.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    Held,
    Open,
    Broken,
}

/// Whether a whole interval lies on one side of `most`, the greatest ratio allowed.
fn within(interval: Interval, most: i64) -> Standing {
    match (interval.high <= most, interval.low > most) {
        (true, _) => Standing::Held,
        (_, true) => Standing::Broken,
        _ => Standing::Open,
    }
}

/// One arm against another.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Judgement {
    /// The arm judged.
    pub arm: String,
    /// The arm that it is judged against.
    pub against: String,
    /// `accept`, `decline` or `inconclusive`.
    pub verdict: Verdict,
    /// The test that kept it from being accepted.
    pub reason: Option<Test>,
    /// The ratio of total times.
    pub time: Interval,
    /// The ratio of peak memory.
    pub memory: Interval,
    /// The ratio of the 99th percentiles of time.
    pub p99: i64,
}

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
    /// Each challenger against the incumbent.
    pub judgements: Vec<Judgement>,
    /// Accepted challengers against each other.
    pub playoffs: Vec<Judgement>,
}

impl Look {
    fn is_settled(&self) -> bool {
        let mut all = self.judgements.iter().chain(&self.playoffs);
        self.verdict == Verdict::Invalid || all.all(|each| each.verdict != Verdict::Inconclusive)
    }
}

impl Blocks<'_> {
    /// Runs blocks up to the first look at which the verdict is clear, or the last.
    pub fn decide(&mut self, source: &mut Source) -> Result<Look> {
        for count in LOOKS {
            self.extend_to(count, source)?;
            let look = self.look();
            if look.is_settled() || count == self.experiment.plan.last_look {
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

        let twin = self.ratios(Metric::Time, TWIN, INCUMBENT, &cells);
        let margin = self.experiment.plan.margin_ppm;
        let verdict = if twin.low > ONE + margin || twin.high < ONE - margin {
            Verdict::Invalid
        } else if leader.is_some() {
            Verdict::Accept
        } else if judgements
            .iter()
            .any(|each| each.verdict == Verdict::Inconclusive)
        {
            Verdict::Inconclusive
        } else {
            Verdict::Decline
        };
        let winner = leader.filter(|_| verdict == Verdict::Accept);
        let winner = winner.map(|arm| self.experiment.arms[arm].name.clone());
        Look {
            blocks: self.count(),
            verdict,
            winner,
            twin,
            judgements,
            playoffs,
        }
    }

    pub(super) fn judge(&self, arm: usize, against: usize, cells: &[usize]) -> Judgement {
        let plan = &self.experiment.plan;
        let time = self.time(arm, against, cells);
        let p99 = self.tail_ratio(arm, against, cells);
        let every_cell = |loss: Option<i64>, interval: &dyn Fn(usize) -> Interval| {
            let worst = loss.and_then(|loss| {
                cells
                    .iter()
                    .map(|&cell| within(interval(cell), ONE + loss))
                    .max()
            });
            worst.unwrap_or(Standing::Held)
        };
        let board_changes = self.experiment.board.differs(arm, against);
        // A percentile has no interval, so it gets every block before it counts against an arm.
        let tail = match plan.p99_loss_ppm {
            Some(loss) if p99 > ONE + loss && self.count() == plan.last_look => Standing::Broken,
            Some(loss) if p99 > ONE + loss => Standing::Open,
            _ => Standing::Held,
        };
        let tests = [
            (
                Test::Board,
                if board_changes {
                    Standing::Broken
                } else {
                    Standing::Held
                },
            ),
            (Test::Margin, within(time, ONE - plan.margin_ppm - 1)),
            (
                Test::CellLoss,
                every_cell(Some(plan.worst_loss_ppm), &|cell| {
                    self.time(arm, against, &[cell])
                }),
            ),
            (
                Test::Memory,
                every_cell(plan.memory_loss_ppm, &|cell| {
                    self.ratios(Metric::Memory, arm, against, &[cell])
                }),
            ),
            (Test::P99, tail),
        ];
        let first = |standing| {
            tests
                .iter()
                .find(|test| test.1 == standing)
                .map(|test| test.0)
        };
        let (verdict, reason) = match (first(Standing::Broken), first(Standing::Open)) {
            (Some(test), _) => (Verdict::Decline, Some(test)),
            (None, Some(test)) => (Verdict::Inconclusive, Some(test)),
            (None, None) => (Verdict::Accept, None),
        };
        Judgement {
            arm: self.experiment.arms[arm].name.clone(),
            against: self.experiment.arms[against].name.clone(),
            verdict,
            reason,
            time,
            memory: self.ratios(Metric::Memory, arm, against, cells),
            p99,
        }
    }

    /// Cells are pooled, each scaled by the median of `against`, since one has too few samples
    /// to have a 99th percentile.
    fn tail_ratio(&self, arm: usize, against: usize, cells: &[usize]) -> i64 {
        let tail = |arm| {
            p99(cells.iter().flat_map(|&cell| {
                let scale = self.median(Metric::Time, against, cell);
                (0..self.count())
                    .map(move |block| ratio(&[(self.value(Metric::Time, block, arm, cell), scale)]))
            }))
        };
        ratio(&[(tail(arm), tail(against))])
    }
}
