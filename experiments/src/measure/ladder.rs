//! Choosing the sizes of a search: a ladder over the whole range, and bisection wherever the
//! winner changes. It runs nothing, so that it can be tried on planted curves.

use crate::rule::Faster;
use crate::rule::stats::{LOOKS, USUAL_LAST_LOOK};

/// The most sizes on one ladder.
const MOST_RUNGS: usize = 32;

/// A range is covered by at least this many gaps, unless they would be narrower than a doubling.
const GAPS: f64 = 6.0;

/// A bracket is narrowed to the first of these ratios before the ladder is filled in, and to the
/// second afterwards.
const ROUGH: f64 = 1.15;
const FINE: f64 = 1.04;

/// The most blocks at a size that bounds a crossing, where the arms differ least.
const PATIENT_LOOK: usize = 192;

/// A ladder is climbed past its top by this factor, while a block stays this short.
const CLIMB: i64 = 4;
const LONGEST_BLOCK_NS: i64 = 500_000_000;

/// A size that has been measured.
#[derive(Clone, Copy, Debug)]
pub struct Rung {
    /// The work size, the fuel or the number of runs.
    pub size: i64,
    /// The work done, if it is counted, and otherwise the size. Sizes that do nearly the same work
    /// leave nothing to measure between them.
    pub units: i64,
    /// Which arm is shown to win there.
    pub faster: Faster,
    /// The time of one run of each arm.
    pub block_ns: i64,
}

/// A size to measure.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    /// The size.
    pub size: i64,
    most_blocks: usize,
}

impl Step {
    /// The most blocks to spend on it: up to a third of the time left.
    pub fn last_look(self, block_ns: i64, left_ns: i64) -> usize {
        let fits =
            |&look: &usize| look <= self.most_blocks && look as i64 * block_ns <= left_ns / 3;
        LOOKS.into_iter().rfind(fits).unwrap_or(LOOKS[0])
    }
}

/// The sizes measured so far, of one kind.
#[derive(Debug)]
pub struct Ladder {
    /// By size.
    rungs: Vec<Rung>,
    refused: Vec<i64>,
    /// How far it may reach beyond the sizes that it starts with, if at all.
    floor: Option<i64>,
    may_climb: bool,
}

impl Ladder {
    /// A ladder between these rungs, of which there is at least one.
    pub fn new(mut rungs: Vec<Rung>) -> Self {
        rungs.sort_by_key(|rung| rung.size);
        Self {
            rungs,
            refused: Vec::new(),
            floor: None,
            may_climb: false,
        }
    }

    /// Lets it reach down to this size.
    pub fn down_to(self, floor: i64) -> Self {
        let floor = Some(floor).filter(|&floor| floor < self.rungs[0].size);
        Self { floor, ..self }
    }

    /// Lets it climb past its top, until the challenger wins.
    pub fn climbing(self) -> Self {
        Self {
            may_climb: true,
            ..self
        }
    }

    /// Adds a size that has been measured.
    pub fn add(&mut self, rung: Rung) {
        let place = self.rungs.partition_point(|each| each.size < rung.size);
        self.rungs.insert(place, rung);
    }

    /// Notes a size at which the workload cannot run.
    pub fn refuse(&mut self, size: i64) {
        self.refused.push(size);
    }

    /// Its lowest rung.
    pub fn bottom(&self) -> Rung {
        self.rungs[0]
    }

    /// Whether the winner changes anywhere.
    pub fn has_crossing(&self) -> bool {
        !self.brackets().is_empty()
    }

    /// The size that is most worth measuring, of those that fit the time left.
    pub fn next(&self, left_ns: i64) -> Option<Step> {
        if self.rungs.len() + self.refused.len() >= MOST_RUNGS {
            return None;
        }
        let steps = |most_blocks, sizes: Vec<i64>| {
            (sizes.into_iter()).map(move |size| Step { size, most_blocks })
        };
        let is_new =
            |size| !self.refused.contains(&size) && self.rungs.iter().all(|rung| rung.size != size);
        steps(PATIENT_LOOK, Vec::from_iter(self.floor))
            .chain(steps(PATIENT_LOOK, self.narrowing(ROUGH)))
            .chain(steps(USUAL_LAST_LOOK, Vec::from_iter(self.above())))
            .chain(steps(USUAL_LAST_LOOK, self.filling()))
            .chain(steps(PATIENT_LOOK, self.narrowing(FINE)))
            .find(|step| is_new(step.size) && LOOKS[0] as i64 * self.block_ns(step.size) < left_ns)
    }

    /// The runs of rungs whose first and last have different winners, and the rest none.
    fn brackets(&self) -> Vec<&[Rung]> {
        let shown: Vec<usize> = (0..self.rungs.len())
            .filter(|&index| self.rungs[index].faster != Faster::Unclear)
            .collect();
        (shown.windows(2))
            .map(|ends| &self.rungs[ends[0]..=ends[1]])
            .filter(|rungs| rungs[0].faster != rungs[rungs.len() - 1].faster)
            .collect()
    }

    /// Only the gaps at a bracket's ends can tighten it, and only if they are much of it.
    fn narrowing(&self, ratio: f64) -> Vec<i64> {
        let gaps = self.brackets().into_iter().flat_map(|rungs| {
            let last = rungs.len() - 1;
            let least = ratio.ln().max(width(&[rungs[0], rungs[last]]) / 6.0);
            [&rungs[..2], &rungs[last - 1..]]
                .into_iter()
                .filter(move |gap| width(gap) > least)
        });
        middles(gaps)
    }

    fn filling(&self) -> Vec<i64> {
        let span = width(&[self.bottom(), self.rungs[self.rungs.len() - 1]]);
        let least = (span / GAPS).max(2f64.ln());
        middles(self.rungs.windows(2).filter(|gap| width(gap) > least))
    }

    fn above(&self) -> Option<i64> {
        let top = self.rungs[self.rungs.len() - 1];
        let is_worth_it = self.may_climb && top.faster != Faster::Challenger;
        let size = top.size.max(1).checked_mul(CLIMB)?;
        (is_worth_it && CLIMB * top.block_ns <= LONGEST_BLOCK_NS && size <= i32::MAX.into())
            .then_some(size)
    }

    /// A guess at the time of a block, from the rungs to either side.
    fn block_ns(&self, size: i64) -> i64 {
        let place = self.rungs.partition_point(|rung| rung.size < size);
        match (self.rungs[..place].last(), self.rungs.get(place)) {
            (Some(below), Some(above)) => {
                let share = (size - below.size) as f64 / (above.size - below.size) as f64;
                below.block_ns + (share * (above.block_ns - below.block_ns) as f64) as i64
            }
            (Some(top), None) => CLIMB * top.block_ns,
            (None, _) => 0,
        }
    }
}

/// The logarithm of the ratio of the work at a gap's ends.
fn width(gap: &[Rung]) -> f64 {
    (gap[1].units.max(1) as f64 / gap[0].units.max(1) as f64).ln()
}

/// The geometric middle of each gap, the widest first.
fn middles<'a>(gaps: impl Iterator<Item = &'a [Rung]>) -> Vec<i64> {
    let mut gaps: Vec<_> = gaps.collect();
    gaps.sort_by(|a, b| width(b).total_cmp(&width(a)));
    let middle = |gap: &[Rung]| {
        (gap[0].size.max(1) as f64 * gap[1].size as f64)
            .sqrt()
            .round() as i64
    };
    gaps.into_iter().map(middle).collect()
}
