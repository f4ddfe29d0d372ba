//! The verdict rules: the stages of an experiment with an incumbent, and what they add up to.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::blocks::{Blocks, Metric, Source};
use super::crossing::{BreakEven, Faster, PointResult, SearchResult};
use super::judge::{Judgement, Verdict};
use super::look::Look;
use super::model::{CurveShape, Headline, Line};
use super::stats::{Interval, LOOKS};
use super::totals::{ArmTotals, Effect};
use crate::record::{DecideOn, DecodePair, Experiment, FIRST_CHALLENGER, INCUMBENT, Stage, TWIN};

/// With more challengers than this, the winner may be the luckiest, so it runs again.
pub const CONFIRM_ABOVE: usize = 4;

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
    /// The winner on the held-out workloads, if an earlier try was not an accept.
    pub holdout: Option<Look>,
    /// The absolute times of the incumbent and of each challenger.
    #[serde(default)]
    pub arms: Vec<ArmTotals>,
    /// The effect of each set of factors.
    #[serde(default)]
    pub effects: Vec<Effect>,
    /// Each challenger in each cell.
    pub challengers: Vec<Challenger>,
    /// What each search found.
    #[serde(default)]
    pub searches: Vec<SearchResult>,
    /// Format 1's tests of the straight-line model.
    #[serde(default)]
    pub checks: Vec<CheckResult>,
}

/// One challenger in detail.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Challenger {
    /// Its name.
    pub arm: String,
    /// Its break-even over all workloads.
    pub break_even: Option<BreakEven>,
    /// What the straight-line model says.
    pub model: Option<Headline>,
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
    /// Where the straight-line model has the challenger start or stop paying.
    pub model: Option<Line>,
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
            holdout: None,
            arms: Vec::new(),
            effects: Vec::new(),
            challengers: Vec::new(),
            searches: Vec::new(),
            checks: Vec::new(),
        }
    }

    /// Runs the main stage, and each confirming stage that is called for.
    pub fn reach(
        experiment: &Experiment,
        pairs: &[DecodePair],
        source: &mut Source,
    ) -> Result<Self> {
        let mut blocks = Blocks::main(experiment);
        let main = blocks.decide(source)?;
        let mut decision = Self {
            verdict: main.verdict,
            winner: main.winner.clone(),
            main: Some(main),
            arms: blocks.arm_totals(),
            effects: blocks.effects(),
            challengers: (experiment.challengers())
                .map(|arm| challenger(&blocks, arm, pairs))
                .collect(),
            ..Self::invalid()
        };
        if experiment.challengers().len() > CONFIRM_ABOVE {
            decision.confirm = decision.rerun_winner(experiment, Stage::Confirm, source)?;
        }
        if decision.winner.is_some() && experiment.owes_confirmation() {
            if experiment.held_out.is_empty() {
                (decision.verdict, decision.winner) = (Verdict::Inconclusive, None);
            } else {
                let mut fresh = experiment.clone();
                fresh.cells = experiment.held_out.clone();
                (fresh.plan.decide_on, fresh.plan.niche) = (DecideOn::All, Vec::new());
                decision.holdout = decision.rerun_winner(&fresh, Stage::Holdout, source)?;
            }
        }
        decision.summarise(experiment);
        Ok(decision)
    }

    /// Runs the winner, if there is one, in a stage of its own, whose verdict then stands.
    fn rerun_winner(
        &mut self,
        experiment: &Experiment,
        stage: Stage,
        source: &mut Source,
    ) -> Result<Option<Look>> {
        let Some(winner) = self.winner.as_ref().and_then(|name| experiment.arm(name)) else {
            return Ok(None);
        };
        let look = Blocks::new(experiment, stage, vec![INCUMBENT, TWIN, winner]).decide(source)?;
        (self.verdict, self.winner) = (look.verdict, look.winner.clone());
        Ok(Some(look))
    }

    /// Runs the experiment's searches.
    pub fn search(&mut self, experiment: &Experiment, source: &mut Source) -> Result<()> {
        let mut indexes = 0..;
        for search in &experiment.searches {
            let points =
                (search.points.iter().zip(&mut indexes)).map(|(point, index)| match point.cell {
                    Some(cell) => Ok(self.point_at(search.arm, cell)),
                    None => {
                        PointResult::measure(experiment, search.arm, index, point.last_look, source)
                    }
                });
            let points = points.collect::<Result<_>>()?;
            self.searches.push(SearchResult::new(search, points));
        }
        self.summarise(experiment);
        Ok(())
    }

    /// A challenger in a cell of the main stage, as a point of a search.
    pub fn point_at(&self, arm: usize, cell: usize) -> PointResult {
        let result = &self.challengers[arm - FIRST_CHALLENGER].cells[cell];
        PointResult {
            blocks: self.main.as_ref().map_or(0, |main| main.blocks),
            time: result.time,
            faster: Faster::of(result.time),
            incumbent_ns: result.incumbent_ns,
            challenger_ns: result.challenger_ns,
        }
    }

    /// Gives each challenger its break-even: from its searches, or else from the model.
    pub(crate) fn summarise(&mut self, experiment: &Experiment) {
        for (arm, challenger) in experiment.challengers().zip(&mut self.challengers) {
            let searches: Vec<_> = (experiment.searches.iter().zip(&self.searches).enumerate())
                .filter(|(_, (search, _))| search.arm == arm)
                .map(|(index, (search, result))| (index, search, result))
                .collect();
            challenger.break_even = BreakEven::measured(&searches).or_else(|| {
                let model = challenger.model.as_ref()?;
                Some(BreakEven::modelled(model, &experiment.plan.unit))
            });
        }
    }

    /// Runs the experiment's checks.
    pub fn check(&mut self, experiment: &Experiment, source: &mut Source) -> Result<()> {
        for (index, check) in experiment.checks.iter().enumerate() {
            let name = &experiment.arms[check.arm].name;
            let (shape, crossing) = (self.challenger(name).and_then(|each| each.model.as_ref()))
                .and_then(|headline| Some((headline.shape, headline.crossing()?)))
                .with_context(|| {
                    format!("check {index} tests a break-even that {name} does not have")
                })?;
            let units = check.cell.units.context("a check has no units")?;
            let pays = if shape == CurveShape::After {
                units > crossing
            } else {
                units < crossing
            };

            let mut blocks = Blocks::pair(experiment, Stage::Check, check.arm, index);
            blocks.extend_to(LOOKS[0], source)?;
            let time = blocks.time(check.arm, INCUMBENT, &[index]);
            self.checks.push(CheckResult {
                time,
                predicted: if pays {
                    Faster::Challenger
                } else {
                    Faster::Incumbent
                },
                observed: Faster::of(time),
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
        let Look {
            judgements, winner, ..
        } = self.confirm.as_ref().or(self.main.as_ref())?;
        let winner = judgements
            .iter()
            .find(|each| Some(&each.arm) == winner.as_ref());
        winner.or_else(|| judgements.iter().min_by_key(|each| each.time.estimate))
    }

    /// The break-even of the featured challenger.
    pub fn headline(&self) -> Option<&BreakEven> {
        self.challenger(&self.featured()?.arm)?.break_even.as_ref()
    }

    /// What the model says of the featured challenger.
    pub fn model(&self) -> Option<&Headline> {
        self.challenger(&self.featured()?.arm)?.model.as_ref()
    }

    /// The stages that ran before the searches, in order.
    pub fn looks(&self) -> impl Iterator<Item = (Stage, &Look)> + Clone {
        let stages = [Stage::Main, Stage::Confirm, Stage::Holdout];
        (stages
            .into_iter()
            .zip([&self.main, &self.confirm, &self.holdout]))
        .filter_map(|(stage, look)| Some((stage, look.as_ref()?)))
    }

    /// Whether a challenger won, and lacks only a confirming run on held-out workloads.
    pub fn is_unconfirmed(&self) -> bool {
        self.winner.is_none()
            && self
                .looks()
                .last()
                .is_some_and(|(_, look)| look.winner.is_some())
    }
}

fn challenger(blocks: &Blocks, arm: usize, pairs: &[DecodePair]) -> Challenger {
    let lines = blocks.lines(arm, pairs);
    let model = Headline::new(&lines);
    let cells = lines.into_iter().enumerate().map(|(cell, model)| {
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
            model,
        }
    });
    Challenger {
        arm: blocks.experiment.arms[arm].name.clone(),
        break_even: None,
        model,
        cells: cells.collect(),
    }
}
