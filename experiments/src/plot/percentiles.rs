//! Latency against percentile, on an axis that stretches the tail.

use anyhow::Result;
use plotters::style::Color;

use super::axis::{self, Axis, Scale};
use super::chart::{Canvas, Series};
use crate::record::Experiment;

/// The label of "one operation in n is slower", as a percentile.
fn percentile(n: f64) -> String {
    format!("{}%", ((100.0 - 100.0 / n) * 1e6).round() / 1e6)
}

/// The SVG of each arm's index, and its quantiles with their latencies in nanoseconds.
pub fn draw(
    experiment: &Experiment,
    title: String,
    arms: &[(usize, Vec<(f64, i64)>)],
) -> Result<String> {
    let point = |&(quantile, ns): &(f64, i64)| (1.0 / (1.0 - quantile), ns.max(1) as f64);
    let points = || arms.iter().flat_map(|(_, curve)| curve.iter().map(point));
    let x = Axis::around(
        "Percentile",
        Scale::Log,
        percentile,
        points().map(|at| at.0).chain([100.0]),
    );
    let y = Axis::around("Latency", Scale::Log, axis::time, points().map(|at| at.1));
    let legend = super::legend(experiment, arms.iter().map(|arm| arm.0));
    Canvas::keyed(title, legend).draw(x, y, |chart| {
        for (arm, curve) in arms {
            let series = Series::of_arm(*arm);
            chart.line(curve.iter().map(point), series.colour().stroke_width(2))?;
            for at in curve.iter().step_by(10) {
                chart.mark(point(at), series)?;
            }
        }
        Ok(())
    })
}
