//! Total time against the length of the run, a line for each engine.

use anyhow::Result;
use plotters::style::Color;

use super::axis::{self, Axis, Scale};
use super::chart::{Canvas, Point, Series};
use crate::record::{Experiment, distinct};
use crate::report::figures::plural;
use crate::rule::{Placing, Standings};

fn geometric_mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| {
        (sum + value.ln(), count + 1.0)
    });
    (count > 0.0).then(|| f64::exp(sum / count))
}

fn best_ns(placing: &Placing) -> f64 {
    placing.total_ns[1..]
        .iter()
        .flatten()
        .min()
        .map_or(1.0, |&ns| ns as f64)
}

/// A point for each size. An engine is placed by its ratio to the best peer on the cells that it
/// ran, so that sitting a workload out does not move it.
fn line(experiment: &Experiment, standings: &Standings, arm: usize) -> Vec<Point> {
    let point = |size: &String| {
        let placings = || {
            experiment
                .cells
                .iter()
                .zip(&standings.cells)
                .filter(|(cell, _)| cell.size == *size)
                .map(|pair| pair.1)
        };
        let length = geometric_mean(placings().map(best_ns))?;
        let ratio = geometric_mean(
            placings().filter_map(|each| Some(each.total_ns[arm]? as f64 / best_ns(each))),
        )?;
        Some((length, length * ratio))
    };
    let mut points: Vec<Point> = distinct(experiment.cells.iter().map(|cell| &cell.size))
        .into_iter()
        .filter_map(point)
        .collect();
    points.sort_by(|a, b| a.0.total_cmp(&b.0));
    points
}

pub fn by_length(experiment: &Experiment, standings: &Standings) -> Result<String> {
    let lines: Vec<Vec<Point>> = (0..experiment.arms.len())
        .map(|arm| line(experiment, standings, arm))
        .collect();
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
        plural(experiment.workloads().len(), "program")
    );
    let frame = Canvas::new(
        title,
        experiment.arms.iter().map(|arm| arm.name.clone()).collect(),
    );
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
