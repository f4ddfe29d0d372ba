//! Each target's speed with its interval, beside the speed that it should reach.

use anyhow::Result;
use plotters::style::Color;

use super::axis::{self, Axis, Scale};
use super::chart::{Canvas, INK, Series, shortened};
use super::ratios::real;
use crate::record::Experiment;
use crate::rule::stats::ONE;
use crate::rule::{Outcome, Standings};

fn key(outcome: Option<Outcome>) -> (Series, String) {
    let series = match outcome {
        Some(Outcome::Met) => Series(2),
        Some(Outcome::Unclear) => Series(1),
        Some(Outcome::Missed) => Series(4),
        None => Series(0),
    };
    (series, outcome.map_or("no target", Outcome::word).into())
}

pub fn against_goals(experiment: &Experiment, standings: &Standings) -> Result<Option<String>> {
    let rows = Vec::from_iter(standings.attained(experiment));
    let names = Vec::from_iter(rows.iter().map(|row| shortened(&row.0.name, 48)));
    let Some(widest) = names.iter().map(|name| name.chars().count()).max() else {
        return Ok(None);
    };
    let speeds = rows.iter().flat_map(|(target, attained)| {
        let goal = target.speed_ppm.unwrap_or(ONE);
        [attained.speed.low, attained.speed.high, goal, ONE]
    });
    let x = Axis::around(
        "Times as fast; an upright bar is the target",
        Scale::Log,
        |speed| axis::amount(speed) + "x",
        speeds.map(|ppm| real(ppm.max(100))),
    );
    let ends = [0.5, 0.5 - rows.len() as f64];
    let y = Axis::around("", Scale::Linear, axis::amount, ends);
    let outcomes = Outcome::ALL.iter().copied().map(Some).chain([None]);
    let canvas = Canvas {
        height: 136 + 26 * rows.len() as i32,
        left: 24 + 7 * widest as i32,
        ..Canvas::keyed(
            "Speed over the best peer's, higher is better".into(),
            outcomes.map(key).collect(),
        )
    };
    let svg = canvas.draw(x, y, |chart| {
        chart.vertical(1.0, INK)?;
        for (row, ((target, attained), name)) in rows.iter().zip(&names).enumerate() {
            let (y, speed, series) = (-(row as f64), attained.speed, key(attained.outcome).0);
            chart.row_label(y, name)?;
            chart.horizontal(y, INK.mix(0.12))?;
            if let Some(goal) = target.speed_ppm.map(real) {
                chart.line([(goal, y - 0.35), (goal, y + 0.35)], INK.stroke_width(3))?;
            }
            let whisker = [speed.low, speed.high].map(|end| (real(end), y));
            chart.line(whisker, series.colour().stroke_width(2))?;
            chart.mark((real(speed.estimate), y), series)?;
        }
        Ok(())
    });
    svg.map(Some)
}
