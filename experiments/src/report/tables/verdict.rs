//! The tables of rule `verdict-2`.

use super::{ARMS, CELLS, JUDGEMENTS, POINTS, TERMS, TRIES};
use crate::record::{Experiment, Point, Try};
use crate::report::figures::{change, count, even, interval, ms, percent, total};
use crate::report::table::{Table, row};
use crate::rule::{Decision, Look, by_size};

pub fn tables(experiment: &Experiment, decision: &Decision, main: &Look) -> Vec<Table> {
    vec![
        arms(experiment, decision),
        judgements(experiment, decision),
        effects(experiment, decision),
        searches(experiment, decision),
        tries_table(&experiment.tries),
        terms(experiment, main),
        cells(experiment, decision),
        points(experiment, decision),
    ]
}

pub fn none() -> String {
    "none".into()
}

fn arms(experiment: &Experiment, decision: &Decision) -> Table {
    let plan = &experiment.plan;
    let mut header = vec!["Arm", experiment.plan.metric.title()];
    let named: Vec<usize> = (0..3)
        .filter(|&phase| plan.phases && !plan.phase_names[phase].is_empty())
        .collect();
    header.extend(named.iter().map(|&phase| plan.phase_names[phase].as_str()));
    header.extend(["Wall", "User", "System"]);
    let rows = decision.arms.iter().map(|arm| {
        let phases = named.iter().map(|&phase| arm.phases_ns[phase]);
        let times = phases.chain([arm.wall_ns, arm.user_ns, arm.system_ns]);
        [
            row![arm.arm, total(plan.metric, arm.total)],
            times.map(ms).collect(),
        ]
        .concat()
    });
    Table::new(ARMS, &header, rows)
}

fn judgements(experiment: &Experiment, decision: &Decision) -> Table {
    let all = decision.looks().flat_map(|(stage, look)| {
        (look.judgements.iter().chain(&look.playoffs)).map(move |each| (stage, each))
    });
    let has_several = all.clone().any(|(_, each)| each.without_best.is_some());
    let mut header = vec![
        "Stage",
        "Arm",
        "Against",
        "Verdict",
        experiment.plan.metric.title(),
    ];
    header.extend(has_several.then_some("Without its best workload"));
    header.push("Peak memory");
    header.extend(experiment.plan.tail_loss_ppm.map(|_| "Tail latency"));
    let rows = all.map(|(stage, each)| {
        let mut row = row![
            stage,
            each.arm,
            each.against,
            each.verdict,
            interval(change, each.time)
        ];
        let rest = each.without_best.as_ref();
        row.extend(has_several.then(|| rest.map_or_else(none, |rest| interval(change, rest.time))));
        row.extend(
            [Some(each.memory), each.tail]
                .into_iter()
                .flatten()
                .map(|ratio| interval(change, ratio)),
        );
        row
    });
    Table::new(JUDGEMENTS, &header, rows)
}

fn effects(experiment: &Experiment, decision: &Decision) -> Table {
    let rows = (decision.effects.iter())
        .map(|each| row![each.factors.join(" x "), interval(change, each.time)]);
    Table::new(
        "Main effects and interactions",
        &["Factors", experiment.plan.metric.title()],
        rows,
    )
}

fn searches(experiment: &Experiment, decision: &Decision) -> Table {
    let rows = (experiment.searches.iter().zip(&decision.searches)).map(|(search, result)| {
        let crossings: Vec<String> = (result.crossings.iter())
            .map(|&each| interval(count, each))
            .collect();
        let sizes = by_size(search, &result.points);
        row![
            experiment.arms[search.arm].name,
            search.workload,
            search.code_bytes.map_or_else(none, count),
            result.shape,
            if crossings.is_empty() {
                none()
            } else {
                crossings.join("; ")
            },
            search.unit,
            format!(
                "{} to {}",
                count(sizes[0].0),
                count(sizes[sizes.len() - 1].0)
            )
        ]
    });
    let header = [
        "Arm",
        "Workload",
        "Code bytes",
        "Pays",
        "Winner changes at",
        "Unit",
        "Range tried",
    ];
    Table::new("Break-even, measured", &header, rows)
}

/// A gate's earlier records.
pub fn tries_table(tries: &[Try]) -> Table {
    let rows =
        (tries.iter()).map(|each| row![each.record, each.verdict, each.workloads.join(", ")]);
    Table::new(TRIES, &["Record", "Verdict", "Workloads"], rows)
}

pub fn terms(experiment: &Experiment, main: &Look) -> Table {
    let plan = &experiment.plan;
    let row = row![
        main.blocks,
        percent(plan.margin_ppm),
        percent(plan.worst_loss_ppm),
        interval(change, main.twin)
    ];
    let header = [
        "Blocks",
        "Margin",
        "Worst loss allowed",
        "Incumbent against itself",
    ];
    Table::new(TERMS, &header, [row])
}

pub fn cells(experiment: &Experiment, decision: &Decision) -> Table {
    let rows = decision.challengers.iter().flat_map(|challenger| {
        (experiment.cells.iter().zip(&challenger.cells)).map(move |(cell, result)| {
            let mut row = row![
                challenger.arm,
                cell.workload,
                cell.size,
                result.verdict,
                total(experiment.plan.metric, result.incumbent_ns),
                interval(change, result.time)
            ];
            row.extend(match &result.model {
                Some(line) => [
                    ms(line.cost.estimate),
                    ms(line.saving.estimate),
                    even(line.shape, line.units),
                ],
                None => [none(), none(), none()],
            });
            row
        })
    });
    let header = [
        "Arm",
        "Workload",
        "Size",
        "Verdict",
        "Incumbent",
        experiment.plan.metric.title(),
        "Model's cost",
        "Model's saving",
        "Model's break-even",
    ];
    Table::new(CELLS, &header, rows)
}

fn points(experiment: &Experiment, decision: &Decision) -> Table {
    let rows = (experiment.searches.iter().zip(&decision.searches)).flat_map(|(search, result)| {
        let mut points: Vec<(&Point, _)> = search.points.iter().zip(&result.points).collect();
        points.sort_by_key(|(point, _)| point.units);
        points.into_iter().map(|(point, result)| {
            row![
                search.workload,
                count(point.units),
                point.run_kind(),
                result.blocks,
                total(experiment.plan.metric, result.incumbent_ns),
                total(experiment.plan.metric, result.challenger_ns),
                interval(change, result.time),
                result.faster
            ]
        })
    });
    let header = [
        "Workload",
        "Units",
        "Run",
        "Blocks",
        "Incumbent",
        "Challenger",
        "Change",
        "Faster",
    ];
    Table::new(POINTS, &header, rows)
}
