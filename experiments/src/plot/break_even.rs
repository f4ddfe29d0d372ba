//! Where a challenger starts to pay: total time against work, and cost against saving.

use anyhow::Result;
use plotters::style::Color;

use super::axis::{self, Axis, Scale};
use super::chart::{Frame, INK, Point, Series};
use crate::record::{Experiment, INCUMBENT, Samples, Stage, Timing};
use crate::report::prose;
use crate::rule::stats::median;
use crate::rule::{Challenger, Crossing};

/// The median of something over an arm's samples in one cell.
fn typical(
    samples: &Samples,
    stage: Stage,
    arm: usize,
    cell: usize,
    value: impl Fn(&Timing) -> i64,
) -> f64 {
    let rows = samples
        .rows
        .iter()
        .filter(|(slot, _)| (slot.stage, slot.arm, slot.cell) == (stage, arm, cell));
    median(rows.map(|(_, timing)| value(timing))) as f64
}

/// The medians measured on a cell's workload: the incumbent's, then the challenger's.
fn measured(
    experiment: &Experiment,
    samples: &Samples,
    arm: usize,
    cell: usize,
) -> [Vec<Point>; 2] {
    let main = experiment
        .cells
        .iter()
        .enumerate()
        .map(|(index, cell)| (Stage::Main, index, cell));
    let checks = experiment
        .checks
        .iter()
        .enumerate()
        .filter(|(_, check)| check.arm == arm);
    let runs: Vec<_> = main
        .chain(checks.map(|(index, check)| (Stage::Check, index, &check.cell)))
        .collect();
    [INCUMBENT, arm].map(|arm| {
        let same = runs
            .iter()
            .filter(|run| run.2.workload == experiment.cells[cell].workload);
        let total = |timing: &Timing| timing.total_ns(experiment.plan.phases);
        same.filter_map(|&(stage, index, cell)| {
            Some((
                cell.units? as f64,
                typical(samples, stage, arm, index, total),
            ))
        })
        .collect()
    })
}

/// The two arms' lines on the headline's cell, with the crossing marked and the runs measured.
pub fn crossing(
    experiment: &Experiment,
    samples: &Samples,
    arm: usize,
    challenger: &Challenger,
) -> Result<Option<String>> {
    let Some(headline) = &challenger.break_even else {
        return Ok(None);
    };
    let of_that_shape = challenger.cells.iter().position(|cell| {
        cell.break_even
            .as_ref()
            .is_some_and(|each| each.shape == headline.shape)
    });
    let Some(cell) = headline.cell.or(of_that_shape) else {
        return Ok(None);
    };
    let Some(even) = &challenger.cells[cell].break_even else {
        return Ok(None);
    };
    let points = measured(experiment, samples, arm, cell);
    let by_size = |a: &&Point, b: &&Point| a.0.total_cmp(&b.0);
    let (Some(&first), Some(&last)) = (
        points[0].iter().min_by(by_size),
        points[0].iter().max_by(by_size),
    ) else {
        return Ok(None);
    };

    let cost = even.cost.estimate as f64;
    let (work, setup, rate) = if experiment.plan.phases {
        let work = experiment.cells[cell].units.unwrap_or(1).max(1) as f64;
        let part = |part: fn(&Timing) -> i64| typical(samples, Stage::Main, INCUMBENT, cell, part);
        let setup = part(|run| run.decode_ns + run.instantiate_ns + run.deferred_ns);
        let rest = part(|run| run.execute_ns - run.deferred_ns);
        (work, setup.max(-cost), rest / work)
    } else {
        let rate = (last.1 - first.1) / (last.0 - first.0);
        (last.0, first.1 - rate * first.0, rate)
    };
    let at = headline
        .crossing()
        .map(|units| units as f64)
        .filter(|&units| units > 0.0);
    // The median of the crossings is not quite the crossing of the medians; it is the one cited.
    let saving_rate = at
        .filter(|_| cost != 0.0)
        .map_or(even.saving.estimate as f64 / work, |at| cost / at);
    // Noise can put the saving above all that the incumbent spends, but work never takes time off.
    let rate = rate.max(saving_rate);
    let incumbent = |units: f64| setup + rate * units;
    let other = |units: f64| incumbent(units) + cost - saving_rate * units;

    // Near the crossing the lines are told apart; far from it, only a log scale shows both ends.
    let near = at
        .map_or(last.0, |at| {
            if experiment.plan.phases {
                5.0 * at
            } else {
                last.0.max(1.5 * at)
            }
        })
        .max(1.0);
    let spread = !experiment.plan.phases
        && first.0 > 0.0
        && last.0 > 30.0 * first.0
        && at.is_none_or(|at| at < last.0 / 10.0);
    let (scale, start) = if spread {
        (Scale::Log, at.map_or(first.0, |at| first.0.min(at / 2.0)))
    } else {
        (Scale::Linear, 0.0)
    };
    let shown = points.map(|points| {
        points
            .into_iter()
            .filter(|point| point.0 <= near)
            .collect::<Vec<_>>()
    });
    let heights = [start, near]
        .into_iter()
        .flat_map(|units| [incumbent(units), other(units)])
        .filter(|&ns| ns > 0.0);
    let unit = prose::unit(experiment);
    let marks = if shown[0].is_empty() {
        "every run measured lies further right"
    } else {
        "marks are measured medians"
    };
    let x = Axis::around(
        &format!("Number of {unit}. Lines are the model; {marks}."),
        scale,
        axis::amount,
        [start, near],
    );
    let y = Axis::around(
        "Total time",
        scale,
        axis::time,
        heights.chain(shown.iter().flatten().map(|point| point.1)),
    );

    let title = format!(
        "Total time against work, on {}",
        experiment.cells[cell].workload
    );
    let legend = [INCUMBENT, arm].map(|arm| super::name(experiment, &experiment.arms[arm].name));
    let svg = Frame::new(title, legend.into()).draw(x, y, |chart| {
        let place = |crossing: Crossing| crossing.finite().map_or(f64::MAX, |units| units as f64);
        if let Some(units) = headline.units {
            chart.shade(
                (place(units.low), f64::MIN),
                (place(units.high), f64::MAX),
                INK,
            )?;
            chart.vertical(place(units.estimate), INK)?;
        }
        chart.curve(incumbent, Series(0).colour().stroke_width(2))?;
        chart.curve(other, Series(1).colour().stroke_width(2))?;
        for (index, points) in shown.iter().enumerate() {
            points
                .iter()
                .try_for_each(|&point| chart.mark(point, Series(index)))?;
        }
        let beside = (
            headline.units.map_or(start, |units| place(units.estimate)),
            chart.y.value(0.92),
        );
        chart.label(
            beside,
            &format!("Break-even: {}", prose::break_even(experiment, headline)),
            INK,
        )
    })?;
    Ok(Some(svg))
}

/// Each cell's cost against its saving. A challenger pays where it lies above the diagonal.
pub fn cost_and_saving(
    experiment: &Experiment,
    challengers: &[&Challenger],
) -> Result<Option<String>> {
    let mut points = Vec::new();
    for (index, challenger) in challengers.iter().enumerate() {
        let cells = experiment.cells.iter().zip(&challenger.cells);
        points.extend(
            cells.filter_map(|(cell, result)| {
                Some((Series(index), cell, result.break_even.as_ref()?))
            }),
        );
    }
    if points.is_empty() {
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
    let frame = Frame::new(
        "Cost against saving: above the grey line, the challenger pays".into(),
        super::names(experiment, challengers),
    );
    let svg = Frame {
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
