//! The tables of rule `verdict-1`, by which the reports of format 1 are verified.

use super::JUDGEMENTS;
use super::verdict::{cells, none, terms};
use crate::record::Experiment;
use crate::report::figures::{change, count, even, interval, units};
use crate::report::table::{Table, row};
use crate::rule::{Decision, Look};

pub fn tables(experiment: &Experiment, decision: &Decision, main: &Look) -> Vec<Table> {
    vec![
        judgements(decision),
        terms(experiment, main),
        models(experiment, decision),
        checks(experiment, decision),
        cells(experiment, decision),
    ]
}

fn judgements(decision: &Decision) -> Table {
    let all = (decision.looks()).flat_map(|(_, look)| look.judgements.iter().chain(&look.playoffs));
    let rows = all.map(|each| {
        let [time, memory] = [each.time, each.memory].map(|ratio| interval(change, ratio));
        row![
            each.arm,
            each.against,
            each.verdict,
            time,
            memory,
            change(each.p99)
        ]
    });
    let header = [
        "Arm",
        "Against",
        "Verdict",
        "Total time",
        "Peak memory",
        "p99 time",
    ];
    Table::new(JUDGEMENTS, &header, rows)
}

fn models(experiment: &Experiment, decision: &Decision) -> Table {
    let rows = decision.challengers.iter().filter_map(|challenger| {
        let model = challenger.model.as_ref()?;
        let range = (model.least.zip(model.most)).map_or_else(none, |(least, most)| {
            format!("{} to {}", units(least), units(most))
        });
        let share = format!("{} of {}", model.cells, model.of);
        let figure = even(model.shape, model.units);
        Some(row![
            challenger.arm,
            figure,
            experiment.plan.unit,
            share,
            range
        ])
    });
    let header = [
        "Arm",
        "Break-even",
        "Unit",
        "Cases of that shape",
        "Range of their estimates",
    ];
    Table::new("Break-even, by a straight-line model", &header, rows)
}

fn checks(experiment: &Experiment, decision: &Decision) -> Table {
    let rows = (experiment.checks.iter().zip(&decision.checks)).map(|(check, result)| {
        row![
            experiment.arms[check.arm].name,
            check.cell.workload,
            check.cell.units.map_or_else(none, count),
            interval(change, result.time),
            result.predicted,
            result.observed
        ]
    });
    let header = [
        "Arm",
        "Workload",
        "Units",
        "Total time",
        "Predicted faster",
        "Observed faster",
    ];
    Table::new("To either side of the model's break-even", &header, rows)
}
