//! A measure over commits.

use anyhow::Result;
use plotters::style::Color;

use super::axis::{self, Axis, Scale};
use super::chart::{Canvas, INK, Series};
use crate::record::Basis;

/// The most commits whose names fit under the frame.
const MOST_NAMED: usize = 10;

/// What is plotted.
#[derive(Clone, Copy)]
pub enum Measure {
    /// Totals in this metric.
    Total(Basis),
    /// Ratios to the first commit.
    Change,
}

/// One commit's figure in one series.
pub struct Mark {
    /// The index of the commit.
    pub column: usize,
    /// The estimate.
    pub value: f64,
    /// The ends of its bar.
    pub range: [f64; 2],
    /// Why it stands out from the mark before it.
    pub remark: Option<String>,
}

/// Some series over some commits.
pub struct Timeline {
    /// The plot's title.
    pub title: String,
    /// What the marks are.
    pub measure: Measure,
    /// The commits, oldest first.
    pub commits: Vec<String>,
    /// Each series' name and marks.
    pub series: Vec<(String, Vec<Mark>)>,
}

/// The SVG.
pub fn draw(timeline: Timeline) -> Result<String> {
    let Timeline {
        title,
        measure,
        commits,
        series,
    } = timeline;
    let marks = || series.iter().flat_map(|(_, marks)| marks);
    let (name, label): (_, fn(f64) -> String) = match measure {
        Measure::Total(Basis::Time) => ("Total time", axis::time),
        Measure::Total(Basis::Cpu) => ("CPU time", axis::time),
        Measure::Total(Basis::Instructions) => ("Instructions", axis::amount),
        Measure::Change => ("Change since the first commit", axis::change),
    };
    // Some room to either side, so that noise does not fill the frame.
    let room = marks().flat_map(|mark| [mark.value * 0.95, mark.value * 1.05]);
    let y = Axis::around(
        name,
        Scale::Log,
        label,
        marks().flat_map(|mark| mark.range).chain(room),
    );
    let x = Axis::around(
        "",
        Scale::Linear,
        axis::amount,
        [-0.5, commits.len() as f64 - 0.5],
    );
    let legend = series.iter().map(|(name, _)| name.clone()).collect();
    Canvas::new(title, legend).draw(x, y, |chart| {
        let named = commits.iter().enumerate();
        for (column, commit) in named.step_by(commits.len().div_ceil(MOST_NAMED)) {
            chart.vertical(column as f64, INK.mix(0.2))?;
            chart.column_label(column as f64, &format!("{commit:.7}"))?;
        }
        for (index, (_, marks)) in series.iter().enumerate() {
            let colour = Series(index).colour();
            let at = |mark: &Mark| (mark.column as f64, mark.value);
            chart.line(marks.iter().map(at), colour.mix(0.5))?;
            for mark in marks {
                chart.line(
                    mark.range.map(|end| (mark.column as f64, end)),
                    colour.stroke_width(2),
                )?;
                chart.mark(at(mark), Series(index))?;
                chart.reserve(at(mark));
            }
            for pair in marks.windows(2) {
                let Some(remark) = &pair[1].remark else {
                    continue;
                };
                chart.shade(
                    (at(&pair[0]).0, f64::MIN),
                    (at(&pair[1]).0, f64::MAX),
                    colour,
                )?;
                let commit = &commits[pair[1].column];
                chart.label(at(&pair[1]), &format!("{remark} at {commit:.7}"), colour)?;
            }
        }
        Ok(())
    })
}
