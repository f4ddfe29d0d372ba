//! `threshold`: the ski-rental point, computed from a committed record.
//!
//! Preparing a function pays once the work that it has done would have repaid that. Cost grows
//! with its size, so the threshold is cost a byte over saving a unit of work.

use anyhow::{Context, Result, bail, ensure};

use super::{Exit, say};
use crate::project::plan::{self, Plan, Values};
use crate::project::{Project, engine};
use crate::record::{Cell, Record, Start, distinct, name_of};
use crate::report::table::{Table, row};
use crate::rule::stats::{ONE, median};
use crate::rule::{CurveShape, Line, Verdict};

/// A sweep around a computed threshold.
pub struct Sweep {
    /// Where the threshold comes from.
    pub start: Start,
    /// The threshold, then its multiples.
    pub values: Vec<String>,
}

impl Sweep {
    /// The sweep of a plan with `start_from`, from the newest valid record that has its arm.
    pub fn of(project: &Project, plan: &Plan) -> Result<Self> {
        let Values::Around {
            gate,
            arm,
            scale_ppm,
            factors,
        } = &plan.values
        else {
            bail!(
                "the plan of {} lists its values; `start_from` would compute them",
                plan.gate
            );
        };
        let usable = |record: &Record| {
            record.results.verdict() != Verdict::Invalid
                && record.experiment.arms[1..]
                    .iter()
                    .any(|each| each.name == *arm)
        };
        let newest = project
            .store
            .records_of(gate)
            .into_iter()
            .rfind(|folder| Record::skim(folder).is_ok_and(|record| usable(&record)));
        let folder = newest.with_context(|| {
            format!("no record has {gate}={arm} as a challenger; run `bench {gate}` first")
        })?;
        let start = Start {
            record: format!("{gate}/{}", name_of(&folder)),
            arm: arm.clone(),
            scale_ppm: *scale_ppm,
        };
        let threshold = compute(project, &start)?;
        let multiples = factors
            .iter()
            .map(|factor| (f64::from(threshold) * factor).round().max(1.0) as u32);
        let values = distinct([threshold].into_iter().chain(multiples));
        ensure!(values.len() > 1, "every factor gives {threshold} again");
        Ok(Self {
            start,
            values: values.iter().map(u32::to_string).collect(),
        })
    }
}

/// A cell in which preparing costs more and runs faster, and its threshold in ppm.
struct Basis<'a> {
    cell: &'a Cell,
    even: &'a Line,
    threshold_ppm: i128,
}

fn bases<'a>(record: &'a Record, start: &Start) -> Vec<Basis<'a>> {
    let results = record
        .results
        .decision()
        .and_then(|decision| decision.challenger(&start.arm));
    let cells = record
        .experiment
        .cells
        .iter()
        .zip(results.into_iter().flat_map(|each| &each.cells));
    let basis = |cell: &'a Cell, even: &'a Line| {
        let units = even
            .units?
            .estimate
            .finite()
            .filter(|_| even.shape == CurveShape::After)?;
        let threshold_ppm = (i128::from(units) * i128::from(start.scale_ppm))
            .checked_div(cell.code_bytes?.into())?;
        Some(Basis {
            cell,
            even,
            threshold_ppm,
        })
    };
    cells
        .filter_map(|(cell, result)| basis(cell, result.model.as_ref()?))
        .collect()
}

fn source(project: &Project, start: &Start) -> Result<Record> {
    let named = project
        .store
        .records()
        .into_iter()
        .find(|folder| folder.ends_with(&start.record));
    Record::open(&named.with_context(|| format!("the record {} is missing", start.record))?)
}

/// The median over the cells of break-even per byte of code, scaled and rounded; at least 1.
pub fn compute(project: &Project, start: &Start) -> Result<u32> {
    let record = source(project, start)?;
    let bases = bases(&record, start);
    ensure!(
        !bases.is_empty(),
        "in {}, {} has no case with a break-even of the shape `after`",
        start.record,
        start.arm
    );
    let ppm = median(bases.iter().map(|basis| basis.threshold_ppm));
    Ok(((ppm + i128::from(ONE / 2)) / i128::from(ONE)).clamp(1, u32::MAX.into()) as u32)
}

pub fn run(project: &Project, setting: &str) -> Result<Exit> {
    let plan = Plan::read(
        &plan::locate(project, setting)?.0,
        project.config.run(),
        &engine::gates(project)?,
        None,
    )?;
    let Sweep { start, values } = Sweep::of(project, &plan)?;
    let record = source(project, &start)?;
    let per =
        |ns: i64, count: Option<i64>| format!("{:.3} ns", ns as f64 / count.unwrap_or(1) as f64);
    let rows = bases(&record, &start).into_iter().map(
        |Basis {
             cell,
             even,
             threshold_ppm,
         }| {
            let threshold = format!("{:.2}", threshold_ppm as f64 / ONE as f64);
            row![
                cell.workload,
                cell.size,
                per(even.cost.estimate, cell.code_bytes),
                per(even.saving.estimate, cell.units),
                threshold
            ]
        },
    );
    let table = Table::new(
        "",
        &[
            "Workload",
            "Size",
            "Cost a byte",
            "Saving a unit",
            "Threshold",
        ],
        rows,
    );
    say(format!(
        "From {} in {}, in {}:\n\n{}\nThe median gives {} = {}. The sweep also tries {}.",
        start.arm,
        start.record,
        record.experiment.plan.unit,
        table.aligned(),
        plan.gate,
        values[0],
        values[1..].join(", ")
    ))
}
