//! Choosing a workload's sizes from the peers' timings alone, so that the project's own speed has
//! no say in what it is measured on.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use super::contender::{Contender, Run};
use crate::measure::Task;
use crate::project::Project;
use crate::project::corpus::Workload;

/// The yardstick's execution on top of start-up, for `tiny`.
const TINY_MS: f64 = 0.5;

/// The yardstick's execution, for `short` in the sets that are sized by it.
const SHORT_MS: f64 = 3.0;

/// A class of total time on the best peer.
struct Class {
    aim_ms: f64,
    end_ms: f64,
}

const SHORT: Class = Class {
    aim_ms: 5.0,
    end_ms: 10.0,
};
const MEDIUM: Class = Class {
    aim_ms: 35.0,
    end_ms: 100.0,
};
const LONG: Class = Class {
    aim_ms: 400.0,
    end_ms: 4000.0,
};

/// The work for each size.
pub fn choose(project: &Project, workload: &Workload) -> Result<Vec<(String, i64)>> {
    let rules = &project.config.sizing;
    let mut race = Race::start(project, workload.task()?)?;
    let quickest = race.quickest_starter();
    let quickest = quickest.with_context(|| format!("no peer can run {}", workload.name))?;
    let named = (race.peers.iter()).position(|peer| Some(&peer.name) == rules.yardstick.as_ref());
    let (yardstick, scale) = named.map_or((quickest, rules.stand_in_speedup), |peer| (peer, 1.0));

    let start_up = race.fastest(yardstick, 1)?.execute_ms;
    let mut execute =
        |work| Ok(start_up + scale * (race.fastest(yardstick, work)?.execute_ms - start_up));
    let tiny = match start_up > SHORT_MS {
        true => 1,
        false => solve(&mut execute, start_up + TINY_MS, 1)?,
    };
    let short = match workload
        .names()
        .any(|set| rules.by_execution.iter().any(|each| each == set))
    {
        true => solve(&mut execute, SHORT_MS, 4 * tiny)?,
        false => race.work_for(&SHORT, &[], 4 * tiny)?,
    };
    let short = short.max(2 * tiny);
    let medium = race.work_for(&MEDIUM, &[], 8 * short)?.max(2 * short);
    let long = race
        .work_for(&LONG, &rules.long_peers, 10 * medium)?
        .max(2 * medium);
    let names = ["tiny", "short", "medium", "long"].map(String::from);
    Ok(names.into_iter().zip([tiny, short, medium, long]).collect())
}

/// The peers that can run a workload, and their best runs so far by peer and work.
struct Race {
    task: Task,
    peers: Vec<Contender>,
    best: BTreeMap<(usize, i64), Run>,
}

impl Race {
    fn start(project: &Project, task: Task) -> Result<Self> {
        let (peers, best) = Default::default();
        let mut race = Self { task, peers, best };
        for peer in project.config.rivals() {
            let peer = Contender::named(project, &peer.name)?;
            if peer.run(&race.task.at_size("1".into(), 1))?.is_ok() {
                race.peers.push(peer);
                race.fastest(race.peers.len() - 1, 1)?;
            }
        }
        Ok(race)
    }

    /// The best of three runs, or of one if that is long.
    fn fastest(&mut self, peer: usize, work: i64) -> Result<Run> {
        if let Some(run) = self.best.get(&(peer, work)) {
            return Ok(run.clone());
        }
        let task = self.task.at_size(work.to_string(), work);
        let mut best = self.peers[peer].run(&task)??;
        for _ in 0..if best.total_ms < 50.0 { 2 } else { 0 } {
            let run = self.peers[peer].run(&task)??;
            if run.total_ms < best.total_ms {
                best = run;
            }
        }
        self.best.insert((peer, work), best.clone());
        Ok(best)
    }

    /// A peer's total time at the least work.
    fn start_ms(&self, peer: usize) -> f64 {
        self.best[&(peer, 1)].total_ms
    }

    fn quickest_starter(&self) -> Option<usize> {
        (0..self.peers.len()).min_by(|&a, &b| self.start_ms(a).total_cmp(&self.start_ms(b)))
    }

    /// The work that puts the best of the peers `racing`, or else of all, in a class.
    fn work_for(&mut self, class: &Class, racing: &[String], guess: i64) -> Result<i64> {
        let floor = self
            .quickest_starter()
            .map_or(0.0, |peer| self.start_ms(peer));
        if floor >= class.end_ms {
            return Ok(1);
        }
        // A program that is slow to start still gets some work, inside its class.
        let aim = (1.3 * floor)
            .min(floor.midpoint(class.end_ms))
            .max(class.aim_ms);
        let mut rivals = Vec::from_iter((0..self.peers.len()).filter(|&peer| {
            (racing.is_empty() || racing.contains(&self.peers[peer].name))
                && self.start_ms(peer) < 1.5 * aim
        }));
        if rivals.is_empty() {
            rivals.extend(0..self.peers.len());
        }
        let mut best = |work| {
            (rivals.iter()).try_fold(f64::INFINITY, |best, &peer| {
                Ok(best.min(self.fastest(peer, work)?.total_ms))
            })
        };
        solve(&mut best, aim, guess)
    }
}

/// The work at which `time`, a roughly straight line, is within 15% of `aim`.
fn solve(time: &mut dyn FnMut(i64) -> Result<f64>, aim: f64, mut work: i64) -> Result<i64> {
    let floor = time(1)?;
    if floor >= aim {
        return Ok(1);
    }
    for _ in 0..6 {
        let took = time(work)?;
        if (took - aim).abs() < 0.15 * aim.min(2.0 * (aim - floor)) {
            break;
        }
        let growth = (aim - floor) / (took - floor).max((aim - floor) / 12.0);
        work = rounded(work as f64 * growth);
        // Long runs are dear and straight enough, so one near the aim is not checked again.
        if aim > 100.0 && (0.4..2.5).contains(&growth) {
            break;
        }
    }
    Ok(work)
}

/// To two significant digits, and no more than a manifest holds.
fn rounded(work: f64) -> i64 {
    let step = 10f64.powf(work.log10().floor() - 1.0).max(1.0);
    ((work / step).round() * step).clamp(1.0, 2e9) as i64
}
