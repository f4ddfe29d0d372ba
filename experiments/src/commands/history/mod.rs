//! `history`: what the records say over commits and machines.

mod series;
mod verdicts;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde_json::json;

use self::series::{Point, Step};
use self::verdicts::Finding;
use super::compare::rules::percent;
use super::{Exit, say};
use crate::plot::timeline::{self, Mark, Timeline};
use crate::project::{Project, engine};
use crate::record::{Record, Store, distinct, name_of, write_whole};
use crate::report::figures::{change, plural, text};
use crate::report::table::{Table, row};
use crate::rule::stats::ONE;
use crate::words::unknown;

const UNPAIRED: &str = " A step with a ? is between two records, so it may be the machine's drift; `bisect` would settle it.";

#[derive(clap::Args)]
pub struct Args {
    /// Only these workloads
    #[arg(value_name = "WORKLOAD")]
    workloads: Vec<String>,
    /// Another folder of records, such as another machine's
    #[arg(long, value_name = "DIR")]
    also: Vec<PathBuf>,
    /// Read scratch records too, such as those of `recheck` and of `bisect`'s steps
    #[arg(long)]
    scratch: bool,
    /// The least change that is a step
    #[arg(long, value_name = "PERCENT", default_value = "5", value_parser = percent)]
    margin: i64,
    /// Where to write the page and its plots [default: scratch/history, among the records]
    #[arg(long, short, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Print the points and the verdicts as one JSON object
    #[arg(long)]
    json: bool,
}

/// Every record that verifies, oldest first.
fn records(project: &Project, args: &Args) -> Result<Vec<Record>> {
    let mut roots = vec![project.store.root.clone()];
    for root in &args.also {
        ensure!(root.is_dir(), "there is no folder {}", root.display());
        roots.push(root.clone());
    }
    let mut records = Vec::new();
    for store in roots.into_iter().map(|root| Store { root }) {
        let scratch = args.scratch.then(|| store.scratch().records());
        for folder in store
            .records()
            .into_iter()
            .chain(scratch.into_iter().flatten())
        {
            match Record::open(&folder) {
                Ok(record) => records.push(record),
                Err(_) if !folder.join("record.json").exists() => {}
                Err(error) => eprintln!("warning: left out, since {error:#}"),
            }
        }
    }
    records.sort_by_cached_key(|record| (record.experiment.time.clone(), record.id.clone()));
    records.dedup_by(|a, b| a.id == b.id);
    ensure!(
        !records.is_empty(),
        "there is no citable record in {}; `compare --rev A..B` measures a range of commits, and --scratch reads the other records",
        project.store.root.display()
    );
    Ok(records)
}

pub fn run(project: &Project, args: &Args) -> Result<Exit> {
    let records = records(project, args)?;
    let mut points = series::points(project, &records, args.margin as f64 / ONE as f64)?;
    let known = distinct(points.iter().map(|point| point.workload.clone()));
    if let Some(name) = args.workloads.iter().find(|name| !known.contains(name)) {
        return Err(unknown("workload", name, known));
    }
    points.retain(|point| args.workloads.is_empty() || args.workloads.contains(&point.workload));

    let gates = project
        .is_checkout
        .then(|| engine::gates(project))
        .transpose()?;
    let deciding = gates
        .iter()
        .flatten()
        .filter_map(|gate| gate.record.as_ref());
    let deciding: Vec<String> = deciding.map(|path| name_of(Path::new(path))).collect();
    let findings = verdicts::findings(&records, &project.store.root, &deciding);

    let tables = [steps(&points), verdict_table(&findings)];
    let folder =
        (args.output.clone()).unwrap_or_else(|| project.store.scratch().root.join("history"));
    let page = write_page(&folder, &points, &tables)?;
    if args.json {
        return say(
            json!({ "page": page.to_string_lossy(), "points": points, "verdicts": findings }),
        );
    }
    let shown = tables.iter().filter(|table| !table.rows.is_empty());
    let shown: String = shown.map(|table| table.aligned() + "\n").collect();
    let unpaired = points
        .iter()
        .flat_map(|point| &point.step)
        .any(|step| !step.paired);
    let commits = distinct(points.iter().map(|point| point.place)).len();
    let machines = distinct(points.iter().map(|point| &point.machine)).len();
    say(format!(
        "{shown}{} over {} and {}.{}\nPlots: {}",
        plural(tables[0].rows.len(), "step"),
        plural(commits, "commit"),
        plural(machines, "machine"),
        if unpaired { UNPAIRED } else { "" },
        page.display()
    ))
}

/// A step's size, with a question mark if it may be drift.
fn step_change(step: &Step) -> String {
    change((step.ratio * ONE as f64).round() as i64) + if step.paired { "" } else { "?" }
}

fn steps(points: &[Point]) -> Table {
    let mut stepped: Vec<_> = (points.iter())
        .filter_map(|point| Some((point, point.step.as_ref()?)))
        .collect();
    stepped.sort_by_key(|(point, _)| point.place);
    let rows = stepped.into_iter().map(|(point, step)| {
        row![
            format!("{:.12}..{:.12}", step.since, point.commit),
            point.workload,
            point.size,
            point.metric,
            step_change(step),
            point.machine
        ]
    });
    let header = ["Commits", "Workload", "Size", "Metric", "Step", "Machine"];
    Table::new("Steps", &header, rows)
}

fn verdict_table(findings: &[Finding]) -> Table {
    let rows = findings.iter().map(|each| {
        row![
            each.gate,
            each.machine,
            each.finding,
            each.verdict,
            each.time,
            each.record
        ]
    });
    let header = ["Gate", "Machine", "Finding", "Verdict", "Time", "Record"];
    Table::new("Verdicts by machine", &header, rows)
}

fn plot(title: String, points: &[Point]) -> Result<String> {
    let mut commits = distinct(points.iter().map(|point| (point.place, &point.commit)));
    commits.sort();
    let mark = |point: &Point| Mark {
        column: commits.partition_point(|commit| commit.0 < point.place),
        value: point.median,
        range: point.quartiles,
        remark: point.step.as_ref().map(step_change),
    };
    let series = points.chunk_by(|a, b| a.machine == b.machine);
    timeline::draw(Timeline {
        title,
        measure: timeline::Measure::Total(points[0].metric),
        commits: commits.iter().map(|commit| commit.1.clone()).collect(),
        series: series
            .map(|points| (points[0].machine.clone(), points.iter().map(mark).collect()))
            .collect(),
    })
}

/// Writes a plot for each workload, and a page that shows them under the tables.
fn write_page(folder: &Path, points: &[Point], tables: &[Table]) -> Result<PathBuf> {
    let mut page = String::from("# History\n");
    for table in tables.iter().filter(|table| !table.rows.is_empty()) {
        page += &format!("\n## {}\n\n{}", table.title, table.markdown());
    }
    page += &format!(
        "\n## Workloads\n\nEach point is a median, and its bar the middle half of the samples.{UNPAIRED}\n"
    );
    for (number, points) in (1..).zip(points.chunk_by(Point::same_workload)) {
        let title = format!("{}, {}", points[0].workload, points[0].size);
        let file = format!("history-{number}.svg");
        page += &format!("\n![{}]({file})\n", text(&title));
        write_whole(&folder.join(file), plot(title, points)?)?;
    }
    let path = folder.join("history.md");
    write_whole(&path, page)?;
    Ok(path)
}
