//! A record's plots, as SVG.

mod axis;
mod chart;
mod crossing;
mod model;
mod peers;
pub(crate) mod percentiles;
mod phases;
mod ratios;
mod targets;
pub(crate) mod timeline;

use anyhow::Result;

use self::chart::Series;
use crate::record::{Basis, Experiment, Kind};
use crate::rule::{Challenger, Decision, Results};

/// With more challengers than this, only the featured one is drawn cell by cell.
const MOST_DRAWN: usize = 4;

/// The plot that a report opens with.
pub const CROSSING: &str = "crossing.svg";
/// The one that follows it.
pub const PHASES: &str = "phases.svg";

/// A challenger that is drawn cell by cell, and its index among the arms.
type Drawn<'a> = (usize, &'a Challenger);

/// The plots among a record's files, the most telling first.
pub fn among(files: &[String]) -> Vec<&str> {
    let order = [
        CROSSING,
        PHASES,
        "bisect",
        "latency",
        "targets",
        "peers",
        "code-size",
        "sweep",
        "ratios",
        "crossing",
    ];
    let mut plots: Vec<&str> = files
        .iter()
        .map(String::as_str)
        .filter(|name| name.ends_with(".svg"))
        .collect();
    plots.sort_by_key(|name| {
        order
            .iter()
            .position(|start| name.starts_with(start))
            .unwrap_or(order.len())
    });
    plots
}

/// Each plot's file name and text.
pub fn all(experiment: &Experiment, results: &Results) -> Result<Vec<(String, String)>> {
    match results {
        Results::Standings(standings) if standings.blocks > 0 => Ok(named([
            (
                "targets.svg",
                targets::against_goals(experiment, standings)?,
            ),
            ("peers.svg", Some(peers::by_length(experiment, standings)?)),
        ])),
        Results::Standings(_) => Ok(Vec::new()),
        Results::Decision(decision) => decided(experiment, decision),
    }
}

fn decided(experiment: &Experiment, decision: &Decision) -> Result<Vec<(String, String)>> {
    let (Some(main), Some(featured)) = (&decision.main, decision.featured()) else {
        return Ok(Vec::new());
    };
    let is_sweep = experiment.kind == Kind::Sweep;
    let few = !is_sweep && decision.challengers.len() <= MOST_DRAWN;
    let drawn: Vec<Drawn> = (experiment.challengers().zip(&decision.challengers))
        .filter(|(_, each)| few || each.arm == featured.arm)
        .collect();
    let plots = [
        (CROSSING, crossing::measured(experiment, decision)?),
        (PHASES, Some(phases::by_arm(experiment, decision)?)),
        (
            "code-size.svg",
            crossing::by_code_size(experiment, decision)?,
        ),
        (
            "sweep.svg",
            is_sweep
                .then(|| ratios::sweep(experiment, decision, main))
                .transpose()?,
        ),
        (
            "ratios.svg",
            Some(ratios::by_cell(experiment, main, &drawn)?),
        ),
        (
            "cost-saving.svg",
            model::cost_and_saving(experiment, &drawn)?,
        ),
    ];
    Ok(named(plots))
}

/// The plots that had something to show.
fn named(plots: impl IntoIterator<Item = (&'static str, Option<String>)>) -> Vec<(String, String)> {
    (plots.into_iter())
        .filter_map(|(name, svg)| Some((name.into(), svg?)))
        .collect()
}

/// An arm's name, with enough beside it to stand in a plot alone.
fn name(experiment: &Experiment, arm: &str) -> String {
    match (
        &experiment.plan.gate,
        experiment.arms.iter().find(|each| each.name == arm),
    ) {
        (Some(gate), _) => format!("{gate}={arm}"),
        (None, Some(each)) => format!("{arm}: {}", each.command),
        (None, None) => arm.into(),
    }
}

/// The legend of these arms.
fn legend(experiment: &Experiment, arms: impl IntoIterator<Item = usize>) -> Vec<(Series, String)> {
    let entry = |arm: usize| {
        (
            Series::of_arm(arm),
            name(experiment, &experiment.arms[arm].name),
        )
    };
    arms.into_iter().map(entry).collect()
}

/// How an axis writes what the arms are judged on.
fn total_label(experiment: &Experiment) -> fn(f64) -> String {
    match experiment.plan.metric {
        Basis::Time | Basis::Cpu => axis::time,
        Basis::Instructions => axis::amount,
    }
}
