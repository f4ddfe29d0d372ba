//! The straight-line model of a break-even: a challenger's cost, over its saving on a unit of work.

use num_bigint::BigInt;
use serde::{Deserialize, Serialize};

use super::blocks::{Blocks, Metric};
use super::stats::{Interval, MAX, midpoint};
use crate::record::{Basis, DecodePair, INCUMBENT};
use crate::words::words;

words! {
    /// Which arm wins where.
    pub enum CurveShape {
        /// The challenger wins from some size up.
        After = "after",
        /// It wins up to some size.
        Until = "until",
        /// It wins, and is never shown to lose.
        Always = "always",
        /// It loses, and is never shown to win.
        Never = "never",
        /// The samples do not say.
        Undetermined = "undetermined",
    }
}

/// The units of work at which two lines cross. Infinity is stored as null.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Crossing {
    /// They cross here.
    At(i64),
    /// They never cross.
    Infinite,
}

impl Crossing {
    fn of(cost: i64, saving: i64, work: i64) -> Self {
        if cost <= 0 && saving >= 0 {
            return Self::At(0);
        }
        if saving <= 0 {
            return Self::Infinite;
        }
        let (cost, saving) = (i128::from(cost), i128::from(saving));
        match i64::try_from((2 * cost * i128::from(work) + saving) / (2 * saving)) {
            Ok(units) if units <= MAX => Self::At(units),
            _ => Self::Infinite,
        }
    }

    /// The number of units, unless it is infinite.
    pub fn finite(self) -> Option<i64> {
        match self {
            Self::At(units) => Some(units),
            Self::Infinite => None,
        }
    }
}

/// The model's break-even in one cell.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Line {
    /// Which arm wins where.
    pub shape: CurveShape,
    /// The challenger's extra preparation, in nanoseconds.
    pub cost: Interval,
    /// How much shorter the rest of its run is, in nanoseconds.
    pub saving: Interval,
    /// Where the lines cross, for `after` and `until`.
    pub units: Option<Interval<Crossing>>,
}

impl Line {
    /// From each block's cost, and its saving over `work` units.
    fn new(blocks: &[(i64, i64)], work: i64) -> Self {
        let cost = Interval::of(blocks.iter().map(|block| block.0));
        let saving = Interval::of(blocks.iter().map(|block| block.1));
        // A cost whose sign is open does not matter if it is repaid within the run measured.
        let crossing = |shape, sign: i64, cost_is_clear: bool| {
            let units = Interval::of(
                blocks
                    .iter()
                    .map(|&(c, s)| Crossing::of(sign * c, sign * s, work)),
            );
            if cost_is_clear || units.high <= Crossing::At(work) {
                (shape, Some(units))
            } else {
                (CurveShape::Undetermined, None)
            }
        };
        let (shape, units) = match (saving.low > 0, saving.high < 0) {
            (true, _) if cost.high <= 0 => (CurveShape::Always, None),
            (true, _) => crossing(CurveShape::After, 1, cost.low > 0),
            (_, true) if cost.low >= 0 => (CurveShape::Never, None),
            (_, true) => crossing(CurveShape::Until, -1, cost.high < 0),
            _ => (CurveShape::Undetermined, None),
        };
        Self {
            shape,
            cost,
            saving,
            units,
        }
    }
}

/// The model's break-even over all of a challenger's cells.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Headline {
    /// The commonest shape.
    pub shape: CurveShape,
    /// How many cells have it.
    pub cells: usize,
    /// How many cells have a break-even.
    pub of: usize,
    /// The median cell of that shape.
    pub cell: Option<usize>,
    /// That cell's crossing.
    pub units: Option<Interval<Crossing>>,
    /// The lowest estimate among the cells of that shape.
    pub least: Option<Crossing>,
    /// The highest.
    pub most: Option<Crossing>,
}

impl Headline {
    pub(super) fn new(cells: &[Option<Line>]) -> Option<Self> {
        let count = |shape| {
            cells
                .iter()
                .flatten()
                .filter(|each| each.shape == shape)
                .count()
        };
        let of = cells.iter().flatten().count();
        let shape = if 2 * count(CurveShape::Undetermined) > of {
            CurveShape::Undetermined
        } else {
            // `max_by_key` keeps the last of equals.
            [
                CurveShape::Never,
                CurveShape::Always,
                CurveShape::Until,
                CurveShape::After,
            ]
            .into_iter()
            .max_by_key(|&shape| count(shape))?
        };
        let mut crossings: Vec<_> = (cells.iter().enumerate())
            .filter_map(|(index, each)| {
                Some((
                    index,
                    each.as_ref().filter(|each| each.shape == shape)?.units?,
                ))
            })
            .collect();
        crossings.sort_by_key(|(_, units)| units.estimate);
        let middle = crossings.get(crossings.len().saturating_sub(1) / 2);
        (of > 0).then(|| Self {
            shape,
            cells: count(shape),
            of,
            cell: middle.map(|middle| middle.0),
            units: middle.map(|middle| middle.1),
            least: crossings.first().map(|first| first.1.estimate),
            most: crossings.last().map(|last| last.1.estimate),
        })
    }

    /// The estimate, if the lines cross somewhere.
    pub fn crossing(&self) -> Option<i64> {
        self.units?.estimate.finite()
    }
}

impl Blocks<'_> {
    /// A challenger's break-even in each cell that has one.
    pub(super) fn lines(&self, arm: usize, pairs: &[DecodePair]) -> Vec<Option<Line>> {
        let count = self.experiment.cells.len();
        if self.experiment.plan.metric != Basis::Time {
            vec![None; count]
        } else if self.experiment.plan.phases {
            (0..count)
                .map(|cell| self.by_phases(arm, cell, pairs))
                .collect()
        } else {
            let mut cells = vec![None; count - 1];
            cells.push(self.by_line(arm));
            cells
        }
    }

    fn by_phases(&self, arm: usize, cell: usize, pairs: &[DecodePair]) -> Option<Line> {
        let work = self.experiment.cells[cell].units?;
        let per_workload = self.experiment.decode_pairs;
        let pairs = &pairs[self.experiment.workload_of(cell) * per_workload..][..per_workload];
        let blocks = (0..self.count()).map(|block| {
            let (new, old) = (
                self.sample(block, arm, cell),
                self.sample(block, INCUMBENT, cell),
            );
            // Each block takes its own share of the pairs, so that the blocks stay independent.
            let decode = match pairs {
                [] => new.decode_ns - old.decode_ns,
                _ => midpoint(
                    pairs[block..]
                        .iter()
                        .step_by(self.count())
                        .map(|pair| pair.extra_ns(arm)),
                ),
            };
            let deferred = new.deferred_ns - old.deferred_ns;
            (
                decode + new.instantiate_ns - old.instantiate_ns + deferred,
                deferred - (new.execute_ns - old.execute_ns),
            )
        });
        Some(Line::new(&blocks.collect::<Vec<_>>(), work))
    }

    /// Cost and saving as the intercept and slope of the least-squares line over the work sizes.
    fn by_line(&self, arm: usize) -> Option<Line> {
        let sizes: Vec<i64> = self
            .experiment
            .cells
            .iter()
            .map(|cell| cell.units)
            .collect::<Option<_>>()?;
        let work = *sizes.iter().max()?;
        let weighted = |values: &[i64]| -> BigInt {
            sizes
                .iter()
                .zip(values)
                .map(|(&w, &value)| BigInt::from(w) * value)
                .sum()
        };
        let (m, sum_w, sum_ww) = (sizes.len(), sizes.iter().sum::<BigInt>(), weighted(&sizes));
        let spread = m * &sum_ww - &sum_w * &sum_w;
        if spread == BigInt::ZERO {
            return None;
        }
        let quotient = |above: BigInt| {
            i64::try_from((above / &spread).clamp((-MAX).into(), MAX.into())).expect("clamped")
        };
        let blocks = (0..self.count()).map(|block| {
            let total = |arm, cell| self.value(Metric::Time, block, arm, cell);
            let extra: Vec<i64> = (0..m)
                .map(|cell| total(arm, cell) - total(INCUMBENT, cell))
                .collect();
            let (sum_d, sum_wd) = (extra.iter().sum::<BigInt>(), weighted(&extra));
            (
                quotient(&sum_ww * &sum_d - &sum_w * &sum_wd),
                quotient(work * (&sum_w * &sum_d - m * &sum_wd)),
            )
        });
        Some(Line::new(&blocks.collect::<Vec<_>>(), work))
    }
}
