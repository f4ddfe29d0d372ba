//! How near each target of rule `standings-2` is to being met.

use serde::{Deserialize, Serialize};

use super::blocks::{Blocks, Metric};
use super::standings::Placing;
use super::stats::{Interval, ratio};
use crate::record::{Span, Target};
use crate::words::words;

words! {
    /// Where a speed's interval lies.
    pub enum Outcome {
        /// At or above its target.
        Met = "met",
        /// Below it.
        Missed = "missed",
        /// On both sides.
        Unclear = "unclear",
    }
}

/// What was measured for a target.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attainment {
    /// The cells that the speed is of.
    pub cells: Vec<usize>,
    /// The best opponent's time in each of them, over the arm's.
    pub speed: Interval,
    /// None, if there is no speed to reach.
    pub outcome: Option<Outcome>,
}

/// None, if no cell counts for the target.
pub(super) fn attainment(
    blocks: &Blocks,
    placings: &[Placing],
    target: &Target,
) -> Option<Attainment> {
    let metric = match target.measure {
        Span::Total => Metric::Time,
        Span::Execution => Metric::Execution,
        Span::Process => Metric::Wall,
    };
    // A cell that counts, and the best opponent in it.
    let matched = |(index, placing): (usize, &Placing)| {
        let ran = |arm: &usize| placing.total_ns[*arm].is_some();
        let workload = &blocks.experiment.cells[index].workload;
        let counts = target.workloads.contains(workload)
            && target.class.is_none_or(|class| class == placing.class)
            && ran(&target.arm);
        let opponents = target.against.iter().copied().filter(|_| counts);
        let best = (opponents.filter(ran)).min_by_key(|&arm| blocks.median(metric, arm, index))?;
        Some((index, best))
    };
    let speed = |matches: &[(usize, usize)]| {
        Interval::of((0..blocks.count()).map(|block| {
            let pair = |&(cell, best): &(usize, usize)| {
                let time = |arm| blocks.value(metric, block, arm, cell);
                (time(best), time(target.arm))
            };
            ratio(&Vec::from_iter(matches.iter().map(pair)))
        }))
    };
    let all = Vec::from_iter(placings.iter().enumerate().filter_map(matched));
    let matches = match target.worst {
        true => all.chunks(1).min_by_key(|one| speed(one).estimate)?,
        false => Some(&all[..]).filter(|all| !all.is_empty())?,
    };
    let speed = speed(matches);
    Some(Attainment {
        cells: matches.iter().map(|pair| pair.0).collect(),
        speed,
        outcome: target.speed_ppm.map(|least| match speed {
            Interval { low, .. } if low >= least => Outcome::Met,
            Interval { high, .. } if high < least => Outcome::Missed,
            _ => Outcome::Unclear,
        }),
    })
}
