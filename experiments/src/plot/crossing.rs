//! The measured break-even: the points of one search, and every search's crossing against the size
//! of its code.

use anyhow::Result;
use plotters::style::Color;

use super::axis::{self, Axis, Scale};
use super::chart::{Canvas, INK, Series};
use super::ratios::real;
use crate::record::{Experiment, INCUMBENT};
use crate::report::figures::{count, interval};
use crate::report::prose::{setting, unit_name};
use crate::rule::{Decision, Faster, by_size};

/// The change at each size of the headline's search. It is the change that is drawn, since near a
/// crossing the arms' own curves lie too close to tell apart.
pub fn measured(experiment: &Experiment, decision: &Decision) -> Result<Option<String>> {
    let Some(index) = decision.headline().and_then(|even| even.search) else {
        return Ok(None);
    };
    let (search, result) = (&experiment.searches[index], &decision.searches[index]);
    let points = by_size(search, &result.points);
    let place = |units: i64| units.max(1) as f64;
    let ratio = |ppm: i64| real(ppm.max(100));
    let x = Axis::around(
        &format!(
            "Number of {}. Each point is measured; a hollow one shows no winner.",
            unit_name(&search.unit)
        ),
        Scale::Log,
        axis::amount,
        points.iter().map(|point| place(point.0)),
    );
    let ends = points
        .iter()
        .flat_map(|(_, each)| [each.time.low, each.time.high]);
    let y = Axis::around(
        &format!("Change in {}", experiment.plan.metric.noun()),
        Scale::Log,
        axis::change,
        ends.map(ratio).chain([0.95, 1.05]),
    );
    let names = [INCUMBENT, search.arm].map(|arm| setting(experiment, &experiment.arms[arm].name));
    let mut title = format!("{} against {}", names[1], names[0]);
    if experiment.plan.phases || experiment.plan.gate.is_some() {
        title += &format!(", on {}", search.workload);
    }
    let (old, new) = (Series::of_arm(INCUMBENT), Series::of_arm(search.arm));
    let legend = [old, new].into_iter().zip(names.map(|name| name + " wins"));
    let svg = Canvas::keyed(title, legend.collect()).draw(x, y, |chart| {
        for crossing in &result.crossings {
            chart.shade(
                (place(crossing.low), f64::MIN),
                (place(crossing.high), f64::MAX),
                INK,
            )?;
            chart.vertical(place(crossing.estimate), INK)?;
        }
        chart.horizontal(1.0, old.colour().stroke_width(2))?;
        let curve = points
            .iter()
            .map(|(units, each)| (place(*units), ratio(each.time.estimate)));
        chart.line(curve.clone(), new.colour().mix(0.6))?;
        for (at, (_, each)) in curve.zip(&points) {
            let series = if each.faster == Faster::Incumbent {
                old
            } else {
                new
            };
            let whisker = [each.time.low, each.time.high].map(|end| (at.0, ratio(end)));
            chart.line(whisker, series.colour().mix(0.7))?;
            match each.faster {
                Faster::Unclear => chart.ring(at, 3, INK)?,
                _ => chart.mark(at, series)?,
            }
            chart.reserve(at);
        }
        for crossing in result.crossings.iter().rev() {
            let label = format!("Break-even: {}", interval(count, *crossing));
            chart.label((place(crossing.estimate), chart.y.value(0.1)), &label, INK)?;
        }
        Ok(())
    })?;
    Ok(Some(svg))
}

/// Each workload's break-even against the size of its code, if several have both.
pub fn by_code_size(experiment: &Experiment, decision: &Decision) -> Result<Option<String>> {
    let Some(even) = decision.headline() else {
        return Ok(None);
    };
    let points: Vec<_> = (experiment.searches.iter().zip(&decision.searches))
        .filter(|(search, result)| search.unit == even.unit && result.shape == even.shape)
        .filter_map(|(search, result)| {
            Some((
                search,
                search.code_bytes?.max(1) as f64,
                *result.crossings.last()?,
            ))
        })
        .collect();
    let [(first, ..), _, ..] = points[..] else {
        return Ok(None);
    };
    let place = |units: i64| units.max(1) as f64;
    let x = Axis::around(
        "Bytes of code in the module",
        Scale::Log,
        axis::amount,
        points.iter().map(|point| point.1),
    );
    let y = Axis::around(
        &format!("Break-even, in {}", unit_name(&even.unit)),
        Scale::Log,
        axis::amount,
        points
            .iter()
            .flat_map(|point| [point.2.low, point.2.high])
            .map(place),
    );
    let frame = Canvas::keyed(
        "The measured break-even against code size".into(),
        super::legend(experiment, [first.arm]),
    );
    let svg = frame.draw(x, y, |chart| {
        for &(search, bytes, crossing) in &points {
            let series = Series::of_arm(search.arm);
            let whisker = [crossing.low, crossing.high].map(|end| (bytes, place(end)));
            chart.line(whisker, series.colour().mix(0.7))?;
            chart.mark((bytes, place(crossing.estimate)), series)?;
            chart.reserve((bytes, place(crossing.estimate)));
        }
        (points.iter()).try_for_each(|&(search, bytes, crossing)| {
            chart.label((bytes, place(crossing.estimate)), &search.workload, INK)
        })
    })?;
    Ok(Some(svg))
}
