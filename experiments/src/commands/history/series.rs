//! Each workload's time at each commit on each machine, and where it stepped.

use std::collections::HashMap;

use anyhow::Result;
use polars::prelude::*;
use serde::Serialize;

use crate::commands::compare::scripts::WORKLOAD as WORKLOAD_OF_COMMANDS;
use crate::project::Project;
use crate::record::{Arm, Basis, Kind, Record, Stage, TWIN};
use crate::rule::stats::{Interval, ONE};

/// What makes two samples comparable, beside their machine.
const WORKLOAD: [&str; 3] = ["workload", "size", "metric"];

/// One workload's samples at one commit on one machine.
#[derive(Debug, Serialize)]
pub struct Point {
    pub workload: String,
    pub size: String,
    pub metric: Basis,
    pub machine: String,
    pub commit: String,
    /// The commit's place among all of them.
    #[serde(skip)]
    pub place: usize,
    pub samples: usize,
    pub median: f64,
    pub quartiles: [f64; 2],
    /// Its samples, by the block that each is from.
    #[serde(skip)]
    blocks: HashMap<String, f64>,
    /// How it differs from the point before it in its series, if it stepped.
    pub step: Option<Step>,
}

#[derive(Debug, Serialize)]
pub struct Step {
    pub since: String,
    pub ratio: f64,
    /// Whether the two commits ran in the same blocks, so that drift cannot be the cause.
    pub paired: bool,
}

impl Point {
    /// A change of more than `margin` that noise does not account for.
    fn step_from(&self, before: &Self, margin: f64) -> Option<Step> {
        let pair = |(block, value): (&String, &f64)| Some(value / before.blocks.get(block)?);
        let ratios = self.blocks.iter().filter_map(pair);
        let ratios: Vec<i64> = ratios.map(|ratio| (ratio * ONE as f64) as i64).collect();
        let paired = !ratios.is_empty();
        let (ratio, apart) = if paired {
            let time = Interval::of(ratios);
            (
                time.estimate as f64 / ONE as f64,
                time.low > ONE || time.high < ONE,
            )
        } else {
            let ([low, high], [least, most]) = (self.quartiles, before.quartiles);
            (self.median / before.median, low > most || high < least)
        };
        (apart && (ratio - 1.0).abs() > margin).then(|| Step {
            since: before.commit.clone(),
            ratio,
            paired,
        })
    }

    pub fn same_workload(&self, other: &Self) -> bool {
        (&self.workload, &self.size, &self.metric) == (&other.workload, &other.size, &other.metric)
    }
}

/// A record's machine, with the cores that its arms were held to.
pub fn machine(record: &Record) -> String {
    let held = record
        .context
        .cores
        .map(|cores| format!(", held to {cores}"));
    record.context.machine.clone() + &held.unwrap_or_default()
}

/// The commit that an arm ran. Outside a repository each record stands for one.
fn commit<'a>(record: &'a Record, arm: &Arm) -> &'a str {
    let context = &record.context;
    (context.commits.get(&arm.name).or(context.commit.as_ref())).unwrap_or(&record.id)
}

/// A row for each sample of the project as it was shipped, and of each plain command.
fn samples(record: &Record) -> PolarsResult<DataFrame> {
    let (experiment, context) = (&record.experiment, &record.context);
    let is_command = experiment.kind == Kind::Compare
        && context.commits.is_empty()
        && context.defaults.is_empty();
    let shipped = |index: usize| match experiment.kind {
        Kind::Peers => index == 0,
        _ => {
            let mut gates = experiment.arms[index].gates.iter();
            index != TWIN
                && (is_command
                    || gates.all(|(gate, value)| context.defaults.get(gate) == Some(value)))
        }
    };
    let rows: Vec<_> = (record.samples.rows.iter())
        .filter(|(slot, _)| slot.stage == Stage::Main && shipped(slot.arm))
        .map(|(slot, run)| {
            (
                &experiment.arms[slot.arm],
                &experiment.cells[slot.cell],
                run,
                slot.block,
            )
        })
        .collect();
    let workloads = rows
        .iter()
        .map(|(arm, cell, ..)| match cell.workload.as_str() {
            WORKLOAD_OF_COMMANDS if is_command => arm.command.clone(),
            bindings if is_command => format!("{} with {bindings}", arm.command),
            name => name.to_owned(),
        });
    // A size may be redefined, and is then another size.
    let sizes = rows.iter().map(|(_, cell, ..)| match cell.work {
        Some(work) if work.to_string() != cell.size => format!("{} ({work})", cell.size),
        _ => cell.size.clone(),
    });
    df!(
        "workload" => workloads.collect::<Vec<_>>(),
        "size" => sizes.collect::<Vec<_>>(),
        "metric" => vec![experiment.plan.metric.word(); rows.len()],
        "machine" => vec![machine(record); rows.len()],
        "commit" => rows.iter().map(|row| commit(record, row.0)).collect::<Vec<_>>(),
        "block" => rows.iter().map(|row| format!("{}/{}", record.id, row.3)).collect::<Vec<_>>(),
        "value" => rows.iter().map(|row| experiment.plan.total(row.2) as f64).collect::<Vec<_>>(),
    )
}

/// Each commit's place: parents before children, and one that the repository has lost, as after a
/// squash merge, by when it was first measured.
fn places(project: &Project, records: &[Record]) -> HashMap<String, usize> {
    let mut dates: HashMap<String, (i64, usize)> = HashMap::new();
    for (index, record) in records.iter().enumerate() {
        let measured = record.experiment.time.parse::<jiff::Timestamp>();
        let date = (measured.unwrap_or_default().as_second(), index);
        for arm in &record.experiment.arms {
            dates.entry(commit(record, arm).into()).or_insert(date);
        }
    }
    let is_name = |name: &&str| name.bytes().all(|byte| byte.is_ascii_hexdigit());
    let names = dates.keys().map(String::as_str).filter(is_name);
    let log = [
        "log",
        "--ignore-missing",
        "--date-order",
        "--reverse",
        "--format=%H %ct",
    ];
    let log = project.git(log.into_iter().chain(names).chain(["--"]));
    let mut latest = 0;
    for (index, line) in log.unwrap_or_default().lines().enumerate() {
        let (name, date) = line.split_once(' ').unwrap_or_default();
        latest = date.parse().unwrap_or(latest).max(latest);
        dates
            .entry(name.into())
            .and_modify(|date| *date = (latest, index));
    }
    let mut order: Vec<_> = dates.into_iter().map(|(name, date)| (date, name)).collect();
    order.sort();
    order.into_iter().map(|(_, name)| name).zip(0..).collect()
}

fn point(group: &DataFrame, places: &HashMap<String, usize>) -> Result<Point> {
    let text = |name| {
        anyhow::Ok(
            group
                .column(name)?
                .str()?
                .get(0)
                .unwrap_or_default()
                .to_owned(),
        )
    };
    let values = group.column("value")?.f64()?;
    let quantile = |q| {
        anyhow::Ok(
            values
                .quantile(q, QuantileMethod::Linear)?
                .unwrap_or_default(),
        )
    };
    let commit = text("commit")?;
    let blocks = group.column("block")?.str()?.iter().flatten();
    Ok(Point {
        workload: text("workload")?,
        size: text("size")?,
        metric: Basis::from_word(&text("metric")?).expect("written by `samples`"),
        machine: text("machine")?,
        place: places[&commit],
        commit,
        samples: group.height(),
        median: quantile(0.5)?,
        quartiles: [quantile(0.25)?, quantile(0.75)?],
        blocks: blocks
            .map(String::from)
            .zip(values.iter().flatten())
            .collect(),
        step: None,
    })
}

/// The points of records that are given oldest first: by workload, then machine, then commit.
pub fn points(project: &Project, records: &[Record], margin: f64) -> Result<Vec<Point>> {
    let Some((first, rest)) = records.split_first() else {
        return Ok(Vec::new());
    };
    let mut frame = samples(first)?;
    for record in rest {
        frame.vstack_mut(&samples(record)?)?;
    }
    let places = places(project, records);
    let commits = frame.column("commit")?.str()?.iter().flatten();
    let column: Vec<u32> = commits.map(|commit| places[commit] as u32).collect();
    frame.with_column(Column::new("place".into(), column))?;

    let key = [&WORKLOAD[..], &["machine", "place"]].concat();
    let frame = frame.sort(&key, SortMultipleOptions::default())?;
    let mut points: Vec<Point> = Vec::new();
    for group in frame.group_by_stable(&key)?.get_groups().iter() {
        let mut point = point(&frame.slice(group.first().into(), group.len()), &places)?;
        let before = (points.last())
            .filter(|before| before.same_workload(&point) && before.machine == point.machine);
        point.step = before.and_then(|before| point.step_from(before, margin));
        points.push(point);
    }
    Ok(points)
}
