//! The tables of rule `standings-1`.

use crate::record::Experiment;
use crate::report::figures::{interval, ms, times};
use crate::report::table::{Table, row};
use crate::rule::Standings;

pub fn tables(experiment: &Experiment, results: &Standings) -> Vec<Table> {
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
