//! Medians, sign-test intervals and geometric means, in exact integer arithmetic.

use num_bigint::BigUint;
use serde::{Deserialize, Serialize};

/// A ratio of one, in parts per million.
pub const ONE: i64 = 1_000_000;

/// The largest integer that every JSON reader holds exactly.
pub const MAX: i64 = (1 << 53) - 1;

/// The numbers of blocks after which a stage is looked at.
pub const LOOKS: [usize; 6] = [12, 24, 48, 96, 192, 384];

/// The last look, unless a plan asks for another.
pub const USUAL_LAST_LOOK: usize = 48;

/// The rank, from each end, of an interval's bounds at each look. The true median lies outside
/// one of the first three intervals 2.25% of the time, and each later one adds at most 0.6%.
const RANKS: [usize; 6] = [2, 6, 16, 35, 77, 165];

/// A median and the order statistics around it, which assume no distribution.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Interval<T = i64> {
    /// The median.
    pub estimate: T,
    /// The lower bound.
    pub low: T,
    /// The upper bound.
    pub high: T,
}

impl<T: Ord + Copy> Interval<T> {
    /// The interval of one value from each block. There must be at least one.
    pub fn of(values: impl IntoIterator<Item = T>) -> Self {
        let values = sorted(values);
        let n = values.len();
        let rank = LOOKS
            .iter()
            .rposition(|&look| n >= look)
            .map_or(1, |look| RANKS[look]);
        Self {
            estimate: values[(n - 1) / 2],
            low: values[rank - 1],
            high: values[n - rank],
        }
    }
}

impl Interval {
    /// Moves each bound outward by `ppm`.
    pub fn widened(self, ppm: i64) -> Self {
        Self {
            low: (self.low - ppm).max(0),
            high: (self.high + ppm).min(MAX),
            ..self
        }
    }
}

fn sorted<T: Ord>(values: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut values: Vec<T> = values.into_iter().collect();
    values.sort_unstable();
    values
}

/// The median; of an even count, the lower one.
pub fn median<T: Ord + Copy>(values: impl IntoIterator<Item = T>) -> T {
    Interval::of(values).estimate
}

/// The mean of the lower and the upper median, rounded toward zero. Of a handful of values, the
/// lower median alone runs low.
pub fn midpoint(values: impl IntoIterator<Item = i64>) -> i64 {
    let values = sorted(values);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2
}

/// The 99th percentile, by nearest rank.
pub fn p99(values: impl IntoIterator<Item = i64>) -> i64 {
    let values = sorted(values);
    values[(99 * values.len()).div_ceil(100) - 1]
}

/// The geometric mean of `a / b` over pairs of positive values, in ppm, rounded down.
pub fn ratio(pairs: &[(i64, i64)]) -> i64 {
    if let [(a, b)] = *pairs {
        return (i128::from(ONE) * i128::from(a) / i128::from(b)).min(MAX.into()) as i64;
    }
    let (mut above, mut below) = (BigUint::from(1u8), BigUint::from(1u8));
    for &(a, b) in pairs {
        above *= ONE as u128 * a as u128;
        below *= b as u64;
    }
    let root = (above / below).nth_root(pairs.len() as u32);
    i64::try_from(root).map_or(MAX, |root| root.min(MAX))
}
