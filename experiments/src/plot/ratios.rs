//! Ratios with their intervals, against the margin: by cell, and across a sweep.

use anyhow::Result;
use plotters::style::Color;

use super::Drawn;
use super::axis::{self, Axis, Scale};
use super::chart::{Canvas, INK, Series, shortened};
use crate::record::{DecideOn, Experiment, INCUMBENT};
use crate::report::figures::percent;
use crate::rule::stats::{Interval, ONE};
use crate::rule::{Decision, Look, Verdict};

const GAIN: Series = Series(2);
const LOSS: Series = Series(4);

const WINNER: &str = "winner";
const DECLINED: &str = "declined";

pub fn real(ppm: i64) -> f64 {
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
pub fn by_cell(experiment: &Experiment, main: &Look, challengers: &[Drawn]) -> Result<String> {
    let mut rows: Vec<(String, Vec<Interval>)> = Vec::new();
    if experiment.plan.decide_on == DecideOn::All && experiment.cells.len() > 1 {
        let shown = main.judgements.iter().filter(|each| {
            challengers
                .iter()
                .any(|(_, challenger)| challenger.arm == each.arm)
        });
        let name = if experiment.plan.niche.is_empty() {
            "All"
        } else {
            "The niche"
        };
        rows.push((name.into(), shown.map(|each| each.time).collect()));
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
                .map(|(_, challenger)| challenger.cells[index].time)
                .collect(),
        ));
    }

    let plan = &experiment.plan;
    let title = format!(
        "Change in {}. Green clears the {} margin; red loses over {}.",
        plan.metric.noun(),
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
    let frame = Canvas {
        height: 136 + rows.len() as i32 * (14 + 6 * challengers.len() as i32),
        left: 24
            + 7 * rows
                .iter()
                .map(|row| row.0.chars().count())
                .max()
                .unwrap_or(0) as i32,
        ..Canvas::keyed(
            format!(
                "{} against {}",
                plan.metric.title(),
                super::name(experiment, &experiment.arms[0].name)
            ),
            super::legend(experiment, challengers.iter().map(|each| each.0)),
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
                    Series::of_arm(challengers[index].0)
                        .colour()
                        .stroke_width(2),
                )?;
                chart.mark(
                    (real(interval.estimate), y),
                    Series::of_arm(challengers[index].0),
                )?;
            }
        }
        Ok(())
    })
}

/// The change against the value of a setting, with each value's verdict.
pub fn sweep(experiment: &Experiment, decision: &Decision, main: &Look) -> Result<String> {
    let value = |arm: usize| experiment.arms[arm].name.parse::<f64>().unwrap_or_default();
    let tie = Interval {
        estimate: ONE,
        low: ONE,
        high: ONE,
    };
    let mut points = vec![(INCUMBENT, tie, "incumbent")];
    for (arm, judgement) in experiment.challengers().zip(&main.judgements) {
        let word = match judgement.verdict {
            _ if decision.winner.as_ref() == Some(&judgement.arm) => WINNER,
            Verdict::Accept => "gains",
            Verdict::Decline => DECLINED,
            _ => "open",
        };
        points.push((arm, judgement.time, word));
    }
    points.sort_by(|a, b| value(a.0).total_cmp(&value(b.0)));

    let plan = &experiment.plan;
    let gate = plan.gate.as_deref().unwrap_or_default();
    let scale = if value(points[0].0) > 0.0 {
        Scale::Log
    } else {
        Scale::Signed(1.0)
    };
    let title = format!(
        "{gate}. Green clears the {} margin; the winner is ringed, and a declined value is hollow.",
        percent(plan.margin_ppm)
    );
    let x = Axis::around(
        &title,
        scale,
        axis::amount,
        points.iter().map(|point| value(point.0)),
    );
    let change = format!("Change in {}", plan.metric.noun());
    let y = change_axis(experiment, &change, points.iter().map(|point| point.1));
    let title = format!(
        "{} against {gate}={}",
        plan.metric.title(),
        value(INCUMBENT)
    );
    Canvas::new(title, Vec::new()).draw(x, y, |chart| {
        chart.shade(
            (f64::MIN, 0.0),
            (f64::MAX, real(ONE - plan.margin_ppm)),
            GAIN.colour(),
        )?;
        chart.horizontal(1.0, INK)?;
        let place = |&(arm, time, _): &(usize, Interval, &str)| (value(arm), real(time.estimate));
        chart.line(points.iter().map(place), INK.mix(0.5))?;
        points.iter().for_each(|point| chart.reserve(place(point)));
        for point @ &(arm, time, word) in &points {
            let (series, at) = (Series::of_arm(arm), place(point));
            let whisker = [time.low, time.high].map(|end| (at.0, real(end)));
            chart.line(whisker, series.colour().stroke_width(2))?;
            match word {
                DECLINED => chart.ring(at, 4, series.colour())?,
                _ => chart.mark(at, series)?,
            }
            if word == WINNER {
                chart.ring(at, 10, series.colour())?;
            }
            // A label stands clear of the winner's ring.
            let rise = if word == WINNER { 0.03 } else { 0.0 };
            let beside = (at.0, chart.y.value(chart.y.fraction(at.1) + rise));
            chart.label(beside, &format!("{}: {word}", at.0), series.colour())?;
        }
        Ok(())
    })
}
