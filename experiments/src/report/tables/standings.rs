//! The tables of rules `standings-1` and `standings-2`.

use super::{CELLS, PROCESSES, STANDINGS};
use crate::record::Experiment;
use crate::report::figures::{interval, ms, times};
use crate::report::table::{Table, row};
use crate::rule::{Placing, Standings};

pub fn tables(experiment: &Experiment, results: &Standings) -> Vec<Table> {
    vec![
        targets(experiment, results),
        standings(experiment, results),
        worst(experiment, results),
        by_cell(CELLS, experiment, results, |each| Some(&each.total_ns)),
        by_cell(PROCESSES, experiment, results, |each| each.wall_ns.as_ref()),
    ]
}

fn targets(experiment: &Experiment, results: &Standings) -> Table {
    let rows = results.attained(experiment).map(|(target, attained)| {
        let cases = match attained.cells[..] {
            [cell] if target.worst => experiment.cells[cell].label(),
            _ => attained.cells.len().to_string(),
        };
        let against = (target.against.iter()).map(|&arm| experiment.arms[arm].name.as_str());
        let goal = (target.speed_ppm.zip(attained.outcome))
            .map(|(speed, outcome)| format!("{}, {outcome}", times(speed)));
        row![
            target.name,
            cases,
            Vec::from_iter(against).join(", "),
            interval(times, attained.speed),
            goal.as_deref().unwrap_or("none")
        ]
    });
    let header = ["Runs", "Cases", "Against the best of", "Speed", "Target"];
    Table::new("Targets", &header, rows)
}

fn standings(experiment: &Experiment, results: &Standings) -> Table {
    let rows = results.standings.iter().map(|each| {
        let speed = interval(times, each.speed);
        let mut row = row![each.group, each.class, each.peer, each.cells, speed];
        if let Some(process) = each.process {
            let execution = each.execution.map(|speed| times(speed.estimate));
            row.extend([execution.unwrap_or("none".into()), times(process.estimate)]);
        }
        row.push(times(each.memory.estimate));
        row
    });
    let mut header = vec![
        "Group",
        "Length",
        "Peer",
        "Cases",
        "Our speed over the peer's",
    ];
    if experiment.ranking.is_some() {
        header.extend(["Execution alone", "Whole process"]);
    }
    header.push("Our memory over the peer's");
    Table::new(STANDINGS, &header, rows)
}

fn worst(experiment: &Experiment, results: &Standings) -> Table {
    let rows = results.worst.iter().map(|&index| {
        let (cell, placing) = (&experiment.cells[index], &results.cells[index]);
        let time = interval(times, placing.time);
        row![cell.group, cell.workload, cell.size, placing.best, time]
    });
    let header = [
        "Group",
        "Workload",
        "Size",
        "Best peer",
        "Our time over that peer's",
    ];
    Table::new("Worst case", &header, rows)
}

/// A row for each cell that has `medians`, with a column for each arm.
fn by_cell(
    title: &'static str,
    experiment: &Experiment,
    results: &Standings,
    medians: fn(&Placing) -> Option<&Vec<Option<i64>>>,
) -> Table {
    let cells = experiment.cells.iter().zip(&results.cells);
    let rows = cells.filter_map(|(cell, placing)| {
        let mut row = row![cell.workload, cell.size, placing.class];
        let times = medians(placing)?.iter();
        row.extend(times.map(|time| time.map_or("absent".into(), ms)));
        Some(row)
    });
    let mut columns = vec!["Workload", "Size", "Length"];
    columns.extend(experiment.arms.iter().map(|arm| arm.name.as_str()));
    Table::new(title, &columns, rows)
}
