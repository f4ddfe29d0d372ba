//! Ratios with their intervals, against the margin: by cell, and across a sweep.

use anyhow::Result;
use plotters::style::Color;

use super::axis::{self, Axis, Scale};
use super::chart::{Frame, INK, Series, shortened};
use crate::record::{DecideOn, Experiment};
use crate::report::figures::percent;
use crate::rule::stats::{Interval, ONE};
use crate::rule::{Challenger, Look};

const GAIN: Series = Series(2);
const LOSS: Series = Series(4);

fn real(ppm: i64) -> f64 {
    ppm as f64 / ONE as f64
}

/// The axis of changes in total time, which always shows the margin.
fn change_axis(
    experiment: &Experiment,
    title: &str,
    intervals: impl Iterator<Item = Interval>,
) -> Axis {
    let margin = experiment.plan.margin_ppm;
    let ends = intervals
        .flat_map(|each| [each.low, each.high])
        .chain([ONE - margin - margin / 2, ONE + margin]);
    Axis::around(
        title,
        Scale::Log,
        axis::change,
        ends.map(|ppm| real(ppm.max(100))),
    )
}

/// A row for all the cells together, and one for each.
pub fn by_cell(
    experiment: &Experiment,
    main: &Look,
    challengers: &[&Challenger],
) -> Result<String> {
    let mut rows: Vec<(String, Vec<Interval>)> = Vec::new();
    if experiment.plan.decide_on == DecideOn::All && experiment.cells.len() > 1 {
        let shown = main.judgements.iter().filter(|each| {
            challengers
                .iter()
                .any(|challenger| challenger.arm == each.arm)
        });
        rows.push(("All cells".into(), shown.map(|each| each.time).collect()));
    }
    for (index, cell) in experiment.cells.iter().enumerate() {
        let name = format!(
            "{} ({})",
            shortened(&cell.workload, 18),
            shortened(&cell.size, 10)
        );
        rows.push((
            name,
            challengers
                .iter()
                .map(|challenger| challenger.cells[index].time)
                .collect(),
        ));
    }

    let plan = &experiment.plan;
    let title = format!(
        "Change in total time. Green clears the {} margin; red loses over {}.",
        percent(plan.margin_ppm),
        percent(plan.worst_loss_ppm)
    );
    let x = change_axis(
        experiment,
        &title,
        rows.iter().flat_map(|row| row.1.iter().copied()),
    );
    let y = Axis::around(
        "",
        Scale::Linear,
        axis::amount,
        [0.5, 0.5 - rows.len() as f64],
    );
    let frame = Frame {
        height: 136 + rows.len() as i32 * (14 + 6 * challengers.len() as i32),
        left: 24
            + 7 * rows
                .iter()
                .map(|row| row.0.chars().count())
                .max()
                .unwrap_or(0) as i32,
        ..Frame::new(
            format!(
                "Total time against {}",
                super::name(experiment, &experiment.arms[0].name)
            ),
            super::names(experiment, challengers),
        )
    };
    frame.draw(x, y, |chart| {
        chart.shade(
            (0.0, f64::MIN),
            (real(ONE - plan.margin_ppm), f64::MAX),
            GAIN.colour(),
        )?;
        chart.shade(
            (real(ONE + plan.worst_loss_ppm), f64::MIN),
            (f64::MAX, f64::MAX),
            LOSS.colour(),
        )?;
        chart.vertical(1.0, INK)?;
        for (row, (name, intervals)) in rows.iter().enumerate() {
            chart.row_label(-(row as f64), name)?;
            chart.horizontal(-(row as f64), INK.mix(0.12))?;
            for (index, interval) in intervals.iter().enumerate() {
                let y = 0.35 - row as f64 - 0.7 * (index as f64 + 0.5) / intervals.len() as f64;
                chart.line(
                    [(real(interval.low), y), (real(interval.high), y)],
                    Series(index).colour().stroke_width(2),
                )?;
                chart.mark((real(interval.estimate), y), Series(index))?;
            }
        }
        Ok(())
    })
}

/// Total time against the value of a setting.
pub fn sweep(experiment: &Experiment, main: &Look) -> Result<String> {
    let value = |name: &str| name.parse::<f64>().unwrap_or_default();
    let start = value(&experiment.arms[0].name);
    let mut points: Vec<(f64, Interval)> = main
        .judgements
        .iter()
        .map(|each| (value(&each.arm), each.time))
        .collect();
    points.push((
        start,
        Interval {
            estimate: ONE,
            low: ONE,
            high: ONE,
        },
    ));
    points.sort_by(|a, b| a.0.total_cmp(&b.0));

    let gate = experiment.plan.gate.as_deref().unwrap_or_default();
    let scale = if points[0].0 > 0.0 {
        Scale::Log
    } else {
        Scale::Signed(1.0)
    };
    let x = Axis::around(
        gate,
        scale,
        axis::amount,
        points.iter().map(|point| point.0),
    );
    let y = change_axis(
        experiment,
        "Change in total time",
        points.iter().map(|point| point.1),
    );
    let legend = format!(
        "All cells. Green clears the {} margin.",
        percent(experiment.plan.margin_ppm)
    );
    Frame::new(format!("Total time against {gate}={start}"), vec![legend]).draw(x, y, |chart| {
        chart.shade(
            (f64::MIN, 0.0),
            (f64::MAX, real(ONE - experiment.plan.margin_ppm)),
            GAIN.colour(),
        )?;
        chart.horizontal(1.0, INK)?;
        chart.line(
            points.iter().map(|(x, time)| (*x, real(time.estimate))),
            Series(0).colour().mix(0.5),
        )?;
        for &(x, time) in &points {
            chart.line(
                [(x, real(time.low)), (x, real(time.high))],
                Series(0).colour().stroke_width(2),
            )?;
            chart.mark((x, real(time.estimate)), Series(0))?;
            chart.label((x, real(time.high)), &x.to_string(), INK)?;
        }
        Ok(())
    })
}
