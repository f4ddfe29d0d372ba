//! Each arm's absolute time, split into its phases.

use anyhow::Result;
use plotters::style::Color;

use super::axis::{self, Axis, Scale};
use super::chart::{Canvas, INK, Series, shortened};
use crate::record::{Basis, Experiment, INCUMBENT};
use crate::rule::{ArmTotals, Decision};

/// How strongly each part of a bar is tinted.
const TINTS: [f64; 3] = [1.0, 0.62, 0.3];

/// The named parts of an arm's bar.
fn parts<'a>(experiment: &'a Experiment, arm: &ArmTotals) -> Vec<(&'a str, f64)> {
    let plan = &experiment.plan;
    let parts = match plan.metric {
        Basis::Time if plan.phases => (plan.phase_names.iter().map(String::as_str))
            .zip(arm.phases_ns)
            .collect(),
        Basis::Cpu => vec![("user", arm.user_ns), ("system", arm.system_ns)],
        Basis::Time => vec![("wall", arm.total)],
        Basis::Instructions => vec![("instructions", arm.total)],
    };
    let named = parts.into_iter().filter(|part| !part.0.is_empty());
    named.map(|(name, amount)| (name, amount as f64)).collect()
}

pub fn by_arm(experiment: &Experiment, decision: &Decision) -> Result<String> {
    let arms = [INCUMBENT].into_iter().chain(experiment.challengers());
    let bars: Vec<_> = (arms.zip(&decision.arms))
        .map(|(arm, totals)| {
            (
                arm,
                shortened(&super::name(experiment, &totals.arm), 28),
                parts(experiment, totals),
            )
        })
        .collect();
    let length = |parts: &[(&str, f64)]| parts.iter().map(|part| part.1).sum::<f64>();
    let longest = bars.iter().map(|bar| length(&bar.2)).fold(1.0, f64::max);
    let label = super::total_label(experiment);
    let title = match experiment.deciding_cells()[..] {
        [cell] if cell > 0 => format!("Medians at size {}", experiment.cells[cell].size),
        [_] => "Medians".into(),
        ref cells => format!("Medians, summed over the {} runs of the plan", cells.len()),
    };
    let x = Axis::around(&title, Scale::Linear, label, [0.0, longest]);
    let y = Axis::around(
        "",
        Scale::Linear,
        axis::amount,
        [0.5, 0.5 - bars.len() as f64],
    );
    let widest = bars.iter().map(|bar| bar.1.chars().count()).max();
    let frame = Canvas {
        height: 124 + 52 * bars.len() as i32,
        left: 24 + 7 * widest.unwrap_or(0) as i32,
        ..Canvas::new(
            format!("{} of each arm", experiment.plan.metric.title()),
            Vec::new(),
        )
    };
    frame.draw(x, y, |chart| {
        for (row, (arm, name, parts)) in bars.iter().enumerate() {
            let (y, mut start) = (-(row as f64), 0.0);
            chart.row_label(y + 0.15, name)?;
            for ((_, amount), tint) in parts.iter().zip(TINTS) {
                let colour = Series::of_arm(*arm).colour().mix(tint);
                chart.fill((start, y + 0.36), (start + amount, y - 0.06), colour)?;
                start += amount;
            }
            let each = parts
                .iter()
                .map(|(name, amount)| format!("{name} {}", label(*amount)));
            chart.caption((0.0, y - 0.26), &each.collect::<Vec<_>>().join(" + "), INK)?;
        }
        Ok(())
    })
}
