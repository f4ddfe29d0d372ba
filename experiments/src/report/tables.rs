//! A record's tables, whose rows are the figures that a verifier checks.

use super::figures::{change, count, even, interval, ms, percent, times, units};
use super::table::{Table, row};
use crate::record::Experiment;
use crate::rule::{Decision, Results, Standings};

/// The tables in the format's order, without any that is empty. The first sums the record up,
/// and the last has every cell.
pub fn tables(experiment: &Experiment, results: &Results) -> Vec<Table> {
    let mut tables = match results {
        Results::Decision(decision) => decision_tables(experiment, decision),
        Results::Standings(standings) => standings_tables(experiment, standings),
    };
    tables.retain(|table| !table.rows.is_empty());
    tables
}

fn decision_tables(experiment: &Experiment, decision: &Decision) -> Vec<Table> {
    let Some(main) = &decision.main else {
        return Vec::new();
    };
    let plan = &experiment.plan;
    let none = || "none".to_owned();

    let confirmed = decision.confirm.iter().flat_map(|look| &look.judgements);
    let judgements = main
        .judgements
        .iter()
        .chain(&main.playoffs)
        .chain(confirmed)
        .map(|each| {
            row![
                each.arm,
                each.against,
                each.verdict,
                interval(change, each.time),
                interval(change, each.memory),
                change(each.p99)
            ]
        });
    let terms = row![
        main.blocks,
        percent(plan.margin_ppm),
        percent(plan.worst_loss_ppm),
        interval(change, main.twin)
    ];
    let headlines = decision.challengers.iter().filter_map(|challenger| {
        let headline = challenger.break_even.as_ref()?;
        let range = headline
            .least
            .zip(headline.most)
            .map_or_else(none, |(least, most)| {
                format!("{} to {}", units(least), units(most))
            });
        let share = format!("{} of {}", headline.cells, headline.of);
        Some(row![
            challenger.arm,
            even(headline.shape, headline.units),
            plan.unit,
            share,
            range
        ])
    });
    let checks = experiment
        .checks
        .iter()
        .zip(&decision.checks)
        .map(|(check, result)| {
            let (arm, work) = (
                &experiment.arms[check.arm].name,
                check.cell.units.map_or_else(none, count),
            );
            row![
                arm,
                check.cell.workload,
                work,
                interval(change, result.time),
                result.predicted,
                result.observed
            ]
        });
    let cells = decision.challengers.iter().flat_map(|challenger| {
        experiment
            .cells
            .iter()
            .zip(&challenger.cells)
            .map(move |(cell, result)| {
                let mut row = row![
                    challenger.arm,
                    cell.workload,
                    cell.size,
                    result.verdict,
                    ms(result.incumbent_ns),
                    interval(change, result.time)
                ];
                row.extend(match &result.break_even {
                    Some(each) => [
                        ms(each.cost.estimate),
                        ms(each.saving.estimate),
                        even(each.shape, each.units),
                    ],
                    None => [none(), none(), none()],
                });
                row
            })
    });
    vec![
        Table::new(
            "Judgements",
            &[
                "Arm",
                "Against",
                "Verdict",
                "Total time",
                "Peak memory",
                "p99 time",
            ],
            judgements,
        ),
        Table::new(
            "Terms",
            &["Blocks", "Margin", "Worst loss allowed", "Twin"],
            [terms],
        ),
        Table::new(
            "Break-even",
            &[
                "Arm",
                "Break-even",
                "Unit",
                "Cells of that shape",
                "Range of their estimates",
            ],
            headlines,
        ),
        Table::new(
            "To either side of the break-even",
            &[
                "Arm",
                "Workload",
                "Units",
                "Total time",
                "Predicted faster",
                "Observed faster",
            ],
            checks,
        ),
        Table::new(
            "Cells",
            &[
                "Arm",
                "Workload",
                "Size",
                "Verdict",
                "Incumbent",
                "Total time",
                "Cost",
                "Saving",
                "Break-even",
            ],
            cells,
        ),
    ]
}

fn standings_tables(experiment: &Experiment, results: &Standings) -> Vec<Table> {
    let standings = results.standings.iter().map(|each| {
        row![
            each.group,
            each.class,
            each.peer,
            each.cells,
            interval(times, each.speed),
            times(each.memory.estimate)
        ]
    });
    let worst = results.worst.iter().map(|&index| {
        let (cell, placing) = (&experiment.cells[index], &results.cells[index]);
        row![
            cell.group,
            cell.workload,
            cell.size,
            placing.best,
            interval(times, placing.time)
        ]
    });
    let cells = experiment
        .cells
        .iter()
        .zip(&results.cells)
        .map(|(cell, placing)| {
            let mut row = row![cell.workload, cell.size, placing.class];
            row.extend(
                placing
                    .total_ns
                    .iter()
                    .map(|total| total.map_or("absent".into(), ms)),
            );
            row
        });
    let mut columns = vec!["Workload", "Size", "Class"];
    columns.extend(experiment.arms.iter().map(|arm| arm.name.as_str()));
    vec![
        Table::new(
            "Standings",
            &[
                "Group",
                "Class",
                "Peer",
                "Cells",
                "Our speed over the peer's",
                "Our memory over the peer's",
            ],
            standings,
        ),
        Table::new(
            "Worst cell",
            &[
                "Group",
                "Workload",
                "Size",
                "Best peer",
                "Our time over that peer's",
            ],
            worst,
        ),
        Table::new("Cells", &columns, cells),
    ]
}
