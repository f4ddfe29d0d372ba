//! The straight-line model's parts: each cell's cost against its saving.

use anyhow::Result;
use plotters::style::Color;

use super::Drawn;
use super::axis::{self, Axis, Scale};
use super::chart::{Canvas, INK, Series};
use crate::record::Experiment;
use crate::rule::stats::median;

/// Each cell's cost against its saving. A challenger pays where it lies above the diagonal.
pub fn cost_and_saving(experiment: &Experiment, challengers: &[Drawn]) -> Result<Option<String>> {
    let mut points = Vec::new();
    for &(arm, challenger) in challengers {
        let cells = experiment.cells.iter().zip(&challenger.cells);
        points.extend(cells.filter_map(|(cell, result)| {
            Some((Series::of_arm(arm), cell, result.model.as_ref()?))
        }));
    }
    // Without phases there is one point, from a line through the sizes.
    if points.is_empty() || !experiment.plan.phases {
        return Ok(None);
    }
    let costs = points
        .iter()
        .flat_map(|point| [point.2.cost.low, point.2.cost.high]);
    let savings = points
        .iter()
        .flat_map(|point| [point.2.saving.low, point.2.saving.high]);
    let scale = Scale::Signed((median(costs.clone().map(i64::abs)) as f64 / 3.0).max(1e3));
    let x = Axis::around(
        "Cost: extra time spent preparing",
        scale,
        axis::time,
        costs.chain([0]).map(|ns| ns as f64),
    );
    let y = Axis::around(
        "Saving: less time spent running",
        scale,
        axis::time,
        savings.chain([0]).map(|ns| ns as f64),
    );
    let frame = Canvas::keyed(
        "The model's cost against its saving: above the grey line, the challenger pays".into(),
        super::legend(experiment, challengers.iter().map(|each| each.0)),
    );
    let svg = Canvas {
        height: 480,
        ..frame
    }
    .draw(x, y, |chart| {
        chart.curve(|cost| cost, INK.stroke_width(2))?;
        for (series, _, even) in &points {
            let (cost, saving, whisker) = (
                even.cost.estimate as f64,
                even.saving.estimate as f64,
                series.colour().mix(0.45),
            );
            chart.line(
                [
                    (even.cost.low as f64, saving),
                    (even.cost.high as f64, saving),
                ],
                whisker,
            )?;
            chart.line(
                [
                    (cost, even.saving.low as f64),
                    (cost, even.saving.high as f64),
                ],
                whisker,
            )?;
            chart.mark((cost, saving), *series)?;
            chart.reserve((cost, saving));
        }
        // A workload's sizes lie one above another, so only its last is named.
        for sizes in points.chunk_by(|a, b| a.0.0 == b.0.0 && a.1.workload == b.1.workload) {
            let (series, cell, even) = sizes[sizes.len() - 1];
            chart.label(
                (even.cost.estimate as f64, even.saving.estimate as f64),
                &cell.workload,
                series.colour(),
            )?;
        }
        Ok(())
    })?;
    Ok(Some(svg))
}
