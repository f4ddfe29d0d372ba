//! Judging one arm against another.

use serde::{Deserialize, Serialize};

use super::blocks::{Blocks, Metric};
use super::stats::{Interval, ONE, p99, ratio};
use crate::record::{Rule, distinct};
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
        /// A run went wrong, or the twin drifted or swung.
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
        /// It still does without the workload that gains most.
        BestWorkload = "best-workload",
        /// No workload outside the niche loses more than the margin.
        NicheLoss = "niche-loss",
        /// No cell loses too much time.
        CellLoss = "cell-loss",
        /// No cell takes too much more memory.
        Memory = "memory",
        /// In no cell are the slowest operations too much slower.
        Tail = "tail",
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
    /// The ratio of total times; for a niche, on its workloads.
    pub time: Interval,
    /// The same without the best workload, if there are several and no niche.
    pub without_best: Option<WithoutBest>,
    /// The ratio of peak memory.
    pub memory: Interval,
    /// The ratio of tail latencies, if they are guarded.
    pub tail: Option<Interval>,
    /// The ratio of the 99th percentiles of time.
    pub p99: i64,
}

/// The gain that is left without the workload that gains most.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WithoutBest {
    /// That workload.
    pub workload: String,
    /// The ratio of total times on the others.
    pub time: Interval,
}

/// A workload's name, and those of its cells that are being judged.
type Workload<'a> = (&'a str, Vec<usize>);

/// The worst of several standings; held, if there are none.
fn worst(standings: impl IntoIterator<Item = Standing>) -> Standing {
    standings.into_iter().max().unwrap_or(Standing::Held)
}

impl Blocks<'_> {
    pub(super) fn judge(&self, arm: usize, against: usize, cells: &[usize]) -> Judgement {
        let plan = &self.experiment.plan;
        let time_on = |cells: &[usize]| self.time(arm, against, cells);
        let gains = |time| within(time, ONE - plan.margin_ppm - 1);
        let every_cell = |metric, loss: Option<i64>| {
            worst(cells.iter().filter_map(|&cell| {
                let most = ONE + loss?;
                Some(within(self.ratios(metric, arm, against, &[cell]), most))
            }))
        };

        let (niche, others): (Vec<Workload>, Vec<Workload>) = (self.workloads(cells).into_iter())
            .partition(|(name, _)| plan.niche.iter().any(|each| each == name));
        let (time, margin, niche_loss, without_best);
        if niche.is_empty() {
            time = time_on(cells);
            (margin, niche_loss) = (gains(time), Standing::Held);
            without_best = self.without_best(arm, against, &others);
        } else {
            time = time_on(&cells_of(&niche));
            margin = worst(niche.iter().map(|each| gains(time_on(&each.1))));
            let holds = |each: &Workload| within(time_on(&each.1), ONE + plan.margin_ppm);
            (niche_loss, without_best) = (worst(others.iter().map(holds)), None);
        }

        let board = match self.experiment.board.differs(arm, against) {
            true => Standing::Broken,
            false => Standing::Held,
        };
        let breadth = worst(without_best.iter().map(|rest| gains(rest.time)));
        let cell_loss =
            (cells.iter()).map(|&cell| within(time_on(&[cell]), ONE + plan.worst_loss_ppm));
        // A percentile has no interval, so it gets every block before it counts against an arm.
        let p99 = self.tail_ratio(arm, against, cells);
        let slowest_runs = match plan.p99_loss_ppm {
            Some(loss) if p99 > ONE + loss && self.count() == plan.last_look => Standing::Broken,
            Some(loss) if p99 > ONE + loss => Standing::Open,
            _ => Standing::Held,
        };
        let tests = [
            (Test::Board, board),
            (Test::Margin, margin),
            (Test::BestWorkload, breadth),
            (Test::NicheLoss, niche_loss),
            (Test::CellLoss, worst(cell_loss)),
            (
                Test::Memory,
                every_cell(Metric::Memory, plan.memory_loss_ppm),
            ),
            (Test::Tail, every_cell(Metric::Tail, plan.tail_loss_ppm)),
            (Test::P99, slowest_runs),
        ];
        let first = |standing| Some(tests.iter().find(|test| test.1 == standing)?.0);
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
            without_best,
            memory: self.ratios(Metric::Memory, arm, against, cells),
            tail: (plan.tail_loss_ppm).map(|_| self.ratios(Metric::Tail, arm, against, cells)),
            p99,
        }
    }

    fn workloads(&self, cells: &[usize]) -> Vec<Workload<'_>> {
        let name = |&cell: &usize| self.experiment.cells[cell].workload.as_str();
        let with_cells = |workload| {
            let own = cells.iter().filter(|&cell| name(cell) == workload);
            (workload, own.copied().collect())
        };
        (distinct(cells.iter().map(name)).into_iter())
            .map(with_cells)
            .collect()
    }

    fn without_best(&self, arm: usize, against: usize, all: &[Workload]) -> Option<WithoutBest> {
        if all.len() < 2 || self.experiment.rule == Rule::Verdict1 {
            return None;
        }
        let best = (0..all.len()).min_by_key(|&i| self.time(arm, against, &all[i].1).estimate)?;
        let mut rest = all.to_vec();
        let workload = rest.remove(best).0.into();
        let time = self.time(arm, against, &cells_of(&rest));
        Some(WithoutBest { workload, time })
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

fn cells_of(workloads: &[Workload]) -> Vec<usize> {
    workloads.iter().flat_map(|each| each.1.clone()).collect()
}
