//! Total time against the length of the run, a line for each engine.

use anyhow::Result;
use plotters::style::Color;

use super::axis::{self, Axis, Scale};
use super::chart::{Canvas, Point, Series};
use crate::record::{Cell, Experiment, distinct};
use crate::report::figures::plural;
use crate::rule::{Placing, Standings};

fn geometric_mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| {
        (sum + value.ln(), count + 1.0)
    });
    (count > 0.0).then(|| f64::exp(sum / count))
}

/// The cells of the workloads that run at several sizes; or all, if none does.
fn drawn<'a>(experiment: &'a Experiment, standings: &'a Standings) -> Vec<(&'a Cell, &'a Placing)> {
    let has_sizes = experiment.cells.iter().any(|cell| cell.work.is_some());
    (experiment.cells.iter().zip(&standings.cells))
        .filter(|(cell, _)| cell.work.is_some() == has_sizes)
        .collect()
}

/// A point for each size. An engine is placed by its ratio to the best peer on the cells that it
/// ran, so that sitting a workload out does not move it.
fn line(experiment: &Experiment, cells: &[(&Cell, &Placing)], arm: usize) -> Vec<Point> {
    let best_ns = |placing: &Placing| {
        let best = experiment.arm(&placing.best);
        best.and_then(|best| placing.total_ns[best]).unwrap_or(1) as f64
    };
    let point = |size: &String| {
        let placings = || (cells.iter().filter(|each| each.0.size == *size)).map(|each| each.1);
        let length = geometric_mean(placings().map(best_ns))?;
        let ratio = geometric_mean(
            placings().filter_map(|each| Some(each.total_ns[arm]? as f64 / best_ns(each))),
        )?;
        Some((length, length * ratio))
    };
    let mut points: Vec<Point> = distinct(cells.iter().map(|each| &each.0.size))
        .into_iter()
        .filter_map(point)
        .collect();
    points.sort_by(|a, b| a.0.total_cmp(&b.0));
    points
}

/// The subject and its rivals.
pub fn by_length(experiment: &Experiment, standings: &Standings) -> Result<String> {
    let cells = drawn(experiment, standings);
    let arms = (0..experiment.arms.len()).filter(|&arm| arm == 0 || experiment.is_rival(arm));
    let (names, lines): (Vec<String>, Vec<Vec<Point>>) = arms
        .map(|arm| {
            (
                experiment.arms[arm].name.clone(),
                line(experiment, &cells, arm),
            )
        })
        .filter(|(_, points)| !points.is_empty())
        .unzip();
    let x = Axis::around(
        "Length of the run: the best peer's time",
        Scale::Log,
        axis::time,
        lines.iter().flatten().map(|point| point.0),
    );
    let y = Axis::around(
        "Decode + instantiate + execute",
        Scale::Log,
        axis::time,
        lines.iter().flatten().map(|point| point.1),
    );
    let title = format!(
        "Total time, lower is better (geometric mean of {})",
        plural(
            distinct(cells.iter().map(|each| &each.0.workload)).len(),
            "program"
        )
    );
    let frame = Canvas::new(title, names);
    Canvas {
        height: 480,
        ..frame
    }
    .draw(x, y, |chart| {
        for (arm, points) in lines.iter().enumerate().rev() {
            chart.line(
                points.iter().copied(),
                Series(arm)
                    .colour()
                    .stroke_width(if arm == 0 { 4 } else { 2 }),
            )?;
            points
                .iter()
                .try_for_each(|&point| chart.mark(point, Series(arm)))?;
        }
        Ok(())
    })
}
