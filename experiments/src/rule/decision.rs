//! Rule `verdict-1`: the stages of an experiment with an incumbent, and what they add up to.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::blocks::{Blocks, Metric, Source};
use super::break_even::{BreakEven, Headline, Shape};
use super::judge::{Judgement, Look, Verdict};
use super::stats::{Interval, LOOKS, ONE};
use crate::record::{DecodePair, Experiment, INCUMBENT, Stage, TWIN};
use crate::words::words;

/// With more challengers than this, the winner may be the luckiest, so it runs again.
const CONFIRM_ABOVE: usize = 4;

/// Everything that an experiment with an incumbent concludes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Decision {
    /// The experiment's verdict.
    pub verdict: Verdict,
    /// The accepted challenger.
    pub winner: Option<String>,
    /// The main stage, unless a run went wrong.
    pub main: Option<Look>,
    /// The winner's fresh blocks, if it had many rivals.
    pub confirm: Option<Look>,
    /// Each challenger in each cell.
    pub challengers: Vec<Challenger>,
    /// The tests of the straight-line model.
    pub checks: Vec<CheckResult>,
}

/// One challenger in detail.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Challenger {
    /// Its name.
    pub arm: String,
    /// Its break-even over all cells.
    pub break_even: Option<Headline>,
    /// Each cell by itself.
    pub cells: Vec<CellResult>,
}

/// One challenger in one cell.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CellResult {
    /// The verdict if this were the only cell.
    pub verdict: Verdict,
    /// The ratio of total times.
    pub time: Interval,
    /// The ratio of peak memory.
    pub memory: Interval,
    /// The incumbent's median total.
    pub incumbent_ns: i64,
    /// The challenger's median total.
    pub challenger_ns: i64,
    /// Where the challenger starts or stops paying.
    pub break_even: Option<BreakEven>,
}

words! {
    /// Which arm is the faster in a check.
    pub enum Faster {
        /// The challenger.
        Challenger = "challenger",
        /// The incumbent.
        Incumbent = "incumbent",
        /// The interval holds a tie.
        Unclear = "unclear",
    }
}

/// A run to one side of a break-even.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CheckResult {
    /// The ratio of total times.
    pub time: Interval,
    /// What the break-even says.
    pub predicted: Faster,
    /// What happened.
    pub observed: Faster,
}

impl Decision {
    /// The result of an experiment in which a run went wrong.
    pub fn invalid() -> Self {
        Self {
            verdict: Verdict::Invalid,
            winner: None,
            main: None,
            confirm: None,
            challengers: Vec::new(),
            checks: Vec::new(),
        }
    }

    /// Runs the main stage, and the confirming stage if it is called for.
    pub fn reach(
        experiment: &Experiment,
        pairs: &[DecodePair],
        source: &mut Source,
    ) -> Result<Self> {
        let mut blocks = Blocks::main(experiment);
        let main = blocks.decide(source)?;
        let to_confirm = experiment.challengers().find(|&arm| {
            experiment.challengers().len() > CONFIRM_ABOVE
                && main.winner.as_ref() == Some(&experiment.arms[arm].name)
        });
        let confirm = to_confirm
            .map(|winner| {
                Blocks::new(experiment, Stage::Confirm, vec![INCUMBENT, TWIN, winner])
                    .decide(source)
            })
            .transpose()?;
        let last = confirm.as_ref().unwrap_or(&main);
        Ok(Self {
            verdict: last.verdict,
            winner: last.winner.clone(),
            challengers: experiment
                .challengers()
                .map(|arm| challenger(&blocks, arm, pairs))
                .collect(),
            main: Some(main),
            confirm,
            checks: Vec::new(),
        })
    }

    /// Runs the experiment's checks.
    pub fn check(&mut self, experiment: &Experiment, source: &mut Source) -> Result<()> {
        for (index, check) in experiment.checks.iter().enumerate() {
            let name = &experiment.arms[check.arm].name;
            let (shape, crossing) = (self
                .challenger(name)
                .and_then(|each| each.break_even.as_ref()))
            .and_then(|headline| Some((headline.shape, headline.crossing()?)))
            .with_context(|| {
                format!("check {index} tests a break-even that {name} does not have")
            })?;
            let units = check.cell.units.context("a check has no units")?;
            let pays = if shape == Shape::After {
                units > crossing
            } else {
                units < crossing
            };

            let mut blocks = Blocks::check(experiment, index);
            blocks.extend_to(LOOKS[0], source)?;
            let time = blocks.time(check.arm, INCUMBENT, &[index]);
            self.checks.push(CheckResult {
                time,
                predicted: if pays {
                    Faster::Challenger
                } else {
                    Faster::Incumbent
                },
                observed: match (time.high < ONE, time.low > ONE) {
                    (true, _) => Faster::Challenger,
                    (_, true) => Faster::Incumbent,
                    _ => Faster::Unclear,
                },
            });
        }
        Ok(())
    }

    /// The challenger of this name.
    pub fn challenger(&self, name: &str) -> Option<&Challenger> {
        self.challengers.iter().find(|each| each.arm == name)
    }

    /// The judgement to quote when there is room for one: the winner's, or else the fastest's.
    pub fn featured(&self) -> Option<&Judgement> {
        let judgements = &self.confirm.as_ref().or(self.main.as_ref())?.judgements;
        let winner = judgements
            .iter()
            .find(|each| Some(&each.arm) == self.winner.as_ref());
        winner.or_else(|| judgements.iter().min_by_key(|each| each.time.estimate))
    }

    /// The break-even of the featured challenger.
    pub fn headline(&self) -> Option<&Headline> {
        self.challenger(&self.featured()?.arm)?.break_even.as_ref()
    }
}

fn challenger(blocks: &Blocks, arm: usize, pairs: &[DecodePair]) -> Challenger {
    let break_evens = blocks.break_evens(arm, pairs);
    let break_even = Headline::new(&break_evens);
    let cells = break_evens
        .into_iter()
        .enumerate()
        .map(|(cell, break_even)| {
            let Judgement {
                verdict,
                time,
                memory,
                ..
            } = blocks.judge(arm, INCUMBENT, &[cell]);
            let incumbent_ns = blocks.median(Metric::Time, INCUMBENT, cell);
            let challenger_ns = blocks.median(Metric::Time, arm, cell);
            CellResult {
                verdict,
                time,
                memory,
                incumbent_ns,
                challenger_ns,
                break_even,
            }
        });
    Challenger {
        arm: blocks.experiment.arms[arm].name.clone(),
        break_even,
        cells: cells.collect(),
    }
}
