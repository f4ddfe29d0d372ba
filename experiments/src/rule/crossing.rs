//! The measured break-even: where, among the sizes of a search, the winner changes.
//!
//! No line is assumed. A crossing is bracketed by a size at which one arm is shown to win, and a
//! size at which the other is.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::blocks::{Blocks, Metric, Source};
use super::model::{Crossing, CurveShape, Headline};
use super::stats::{Interval, LOOKS, ONE, median};
use crate::record::{Experiment, INCUMBENT, Search, Stage};
use crate::words::words;

words! {
    /// Which arm is shown to be the faster.
    pub enum Faster {
        /// The challenger.
        Challenger = "challenger",
        /// The incumbent.
        Incumbent = "incumbent",
        /// The interval holds a tie.
        Unclear = "unclear",
    }
}

impl Faster {
    /// By the ratio of the challenger's time to the incumbent's.
    pub fn of(time: Interval) -> Self {
        match (time.high < ONE, time.low > ONE) {
            (true, _) => Self::Challenger,
            (_, true) => Self::Incumbent,
            _ => Self::Unclear,
        }
    }
}

/// The two arms at one size.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PointResult {
    /// How many blocks ran.
    pub blocks: usize,
    /// The ratio of total times.
    pub time: Interval,
    /// Which arm that shows to be the faster.
    pub faster: Faster,
    /// The incumbent's median total.
    pub incumbent_ns: i64,
    /// The challenger's.
    pub challenger_ns: i64,
}

impl PointResult {
    /// Runs the point of this index until one arm is shown to be the faster, or to `last_look`.
    pub fn measure(
        experiment: &Experiment,
        arm: usize,
        index: usize,
        last_look: usize,
        source: &mut Source,
    ) -> Result<Self> {
        let mut blocks = Blocks::pair(experiment, Stage::Search, arm, index);
        for count in LOOKS {
            blocks.extend_to(count, source)?;
            let time = blocks.time(arm, INCUMBENT, &[index]);
            let faster = Faster::of(time);
            if faster != Faster::Unclear || count == last_look {
                return Ok(Self {
                    blocks: count,
                    time,
                    faster,
                    incumbent_ns: blocks.median(Metric::Time, INCUMBENT, index),
                    challenger_ns: blocks.median(Metric::Time, arm, index),
                });
            }
        }
        unreachable!("a point's last look is one of LOOKS")
    }
}

/// What a search found.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SearchResult {
    /// Which arm wins where; by the last crossing, if there are several.
    pub shape: CurveShape,
    /// Each change of winner, the smallest first.
    pub crossings: Vec<Interval>,
    /// Each of the search's points.
    pub points: Vec<PointResult>,
}

/// A search's points by size, each with its units. A control is not among them.
pub fn by_size<'a>(search: &Search, results: &'a [PointResult]) -> Vec<(i64, &'a PointResult)> {
    let mut points: Vec<_> = (search.points.iter().zip(results))
        .filter(|(point, _)| !point.control)
        .map(|(point, result)| (point.units, result))
        .collect();
    points.sort_by_key(|point| point.0);
    points
}

impl SearchResult {
    /// From the results of a search's points.
    pub fn new(search: &Search, points: Vec<PointResult>) -> Self {
        let sorted = by_size(search, &points);
        let faster = |index: usize| sorted[index].1.faster;
        let shown: Vec<usize> = (0..sorted.len())
            .filter(|&index| faster(index) != Faster::Unclear)
            .collect();
        let crossings: Vec<Interval> = (shown.windows(2))
            .filter(|pair| faster(pair[0]) != faster(pair[1]))
            .map(|pair| bracket(&sorted[pair[0]..=pair[1]]))
            .collect();
        // Among many ties, one may be shown by chance.
        let last = (shown.last()).filter(|&&last| shown.len() > 1 || last == sorted.len() - 1);
        let shape = match (last.map(|&last| faster(last)), crossings.is_empty()) {
            (None, _) => CurveShape::Undetermined,
            (Some(Faster::Challenger), true) => CurveShape::Always,
            (Some(Faster::Challenger), false) => CurveShape::After,
            (Some(_), true) => CurveShape::Never,
            (Some(_), false) => CurveShape::Until,
        };
        Self {
            shape,
            crossings,
            points,
        }
    }
}

/// The crossing among points whose first and last have different winners: the median of the places
/// at which the line from one ratio to the next passes a tie.
fn bracket(points: &[(i64, &PointResult)]) -> Interval {
    let ties = points.windows(2).filter_map(|pair| {
        let [(from, above), (to, below)] =
            [pair[0], pair[1]].map(|(units, each)| (units, i128::from(each.time.estimate - ONE)));
        let passes = (above < 0) != (below < 0);
        passes.then(|| from + (i128::from(to - from) * above / (above - below)) as i64)
    });
    Interval {
        estimate: median(ties),
        low: points[0].0,
        high: points[points.len() - 1].0,
    }
}

/// A challenger's break-even over all its workloads.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BreakEven {
    /// Whether it comes from searches, rather than from the straight-line model.
    pub measured: bool,
    /// The commonest shape.
    pub shape: CurveShape,
    /// What the three figures count.
    pub unit: String,
    /// Where the winner changes, on the median workload of that shape.
    pub estimate: Option<i64>,
    /// The interval's lower bound.
    pub low: Option<i64>,
    /// Its upper bound.
    pub high: Option<i64>,
    /// The index of that workload's search.
    pub search: Option<usize>,
    /// How many searches, or cells of the model, agree on the shape.
    pub agree: usize,
    /// How many there are.
    pub of: usize,
}

impl BreakEven {
    /// From a challenger's searches, each with its index.
    pub(super) fn measured(searches: &[(usize, &Search, &SearchResult)]) -> Option<Self> {
        let is_open = |result: &SearchResult| result.shape == CurveShape::Undetermined;
        let mostly_open =
            2 * searches.iter().filter(|each| is_open(each.2)).count() > searches.len();
        let like = |search: &Search, shape| -> Vec<_> {
            let alike = (searches.iter())
                .filter(|each| each.2.shape == shape && each.1.unit == search.unit);
            alike.copied().collect()
        };
        let mut group = (searches.iter())
            .filter(|each| is_open(each.2) == mostly_open)
            .map(|each| like(each.1, each.2.shape))
            .min_by_key(|group| std::cmp::Reverse(group.len()))?;
        group.sort_by_key(|each| each.2.crossings.last().map(|last| last.estimate));
        let (index, search, result) = group[(group.len() - 1) / 2];
        let crossing = result.crossings.last();
        Some(Self {
            measured: true,
            shape: result.shape,
            unit: search.unit.clone(),
            estimate: crossing.map(|units| units.estimate),
            low: crossing.map(|units| units.low),
            high: crossing.map(|units| units.high),
            search: Some(index),
            agree: group.len(),
            of: searches.len(),
        })
    }

    /// From the model, for want of a search.
    pub(super) fn modelled(model: &Headline, unit: &str) -> Self {
        let figure = |pick: fn(Interval<Crossing>) -> Crossing| pick(model.units?).finite();
        Self {
            measured: false,
            shape: model.shape,
            unit: unit.into(),
            estimate: figure(|units| units.estimate),
            low: figure(|units| units.low),
            high: figure(|units| units.high),
            search: None,
            agree: model.cells,
            of: model.of,
        }
    }
}
