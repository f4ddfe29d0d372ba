//! A record's plots, as SVG.

mod axis;
mod break_even;
mod chart;
mod peers;
mod ratios;

use anyhow::Result;

use crate::record::{Experiment, Kind, Samples};
use crate::rule::{Challenger, Decision, Results};

/// With more challengers than this, only the featured one is drawn cell by cell.
const MOST_DRAWN: usize = 4;

/// The plots among a record's files, in the order that [`all`] gives them.
pub fn among(files: &[String]) -> Vec<&str> {
    let of_kind = |kind| {
        let names = files.iter().map(String::as_str);
        names.filter(move |name| name.starts_with(kind) && name.ends_with(".svg"))
    };
    ["peers", "sweep", "ratios", "crossing", "cost-saving"]
        .into_iter()
        .flat_map(of_kind)
        .collect()
}

/// Each plot's file name and text.
pub fn all(
    experiment: &Experiment,
    results: &Results,
    samples: &Samples,
) -> Result<Vec<(String, String)>> {
    match results {
        Results::Standings(standings) if standings.blocks > 0 => Ok(vec![(
            "peers.svg".into(),
            peers::by_length(experiment, standings)?,
        )]),
        Results::Standings(_) => Ok(Vec::new()),
        Results::Decision(decision) => decided(experiment, decision, samples),
    }
}

fn decided(
    experiment: &Experiment,
    decision: &Decision,
    samples: &Samples,
) -> Result<Vec<(String, String)>> {
    let (Some(main), Some(featured)) = (&decision.main, decision.featured()) else {
        return Ok(Vec::new());
    };
    let few = experiment.kind != Kind::Sweep && decision.challengers.len() <= MOST_DRAWN;
    let (arms, drawn): (Vec<usize>, Vec<&Challenger>) = experiment
        .challengers()
        .zip(&decision.challengers)
        .filter(|(_, each)| few || each.arm == featured.arm)
        .unzip();

    let mut plots = Vec::new();
    if experiment.kind == Kind::Sweep {
        plots.push(("sweep.svg".into(), ratios::sweep(experiment, main)?));
    }
    plots.push((
        "ratios.svg".into(),
        ratios::by_cell(experiment, main, &drawn)?,
    ));
    for (number, (&arm, challenger)) in (1..).zip(arms.iter().zip(&drawn)) {
        plots.extend(
            break_even::crossing(experiment, samples, arm, challenger)?
                .map(|svg| (format!("crossing-{number}.svg"), svg)),
        );
    }
    plots.extend(
        break_even::cost_and_saving(experiment, &drawn)?.map(|svg| ("cost-saving.svg".into(), svg)),
    );
    Ok(plots)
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

fn names(experiment: &Experiment, challengers: &[&Challenger]) -> Vec<String> {
    challengers
        .iter()
        .map(|challenger| name(experiment, &challenger.arm))
        .collect()
}
