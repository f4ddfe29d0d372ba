//! `export`: all samples as one tidy table.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use polars::prelude::*;

use super::Exit;
use crate::project::Project;
use crate::record::{INCUMBENT, Kind, Record, SampleKey, TWIN, Timing, write_whole};

#[derive(clap::Args)]
pub struct Args {
    /// Records' folders, or gates for their newest [default: every citable record]
    records: Vec<PathBuf>,
    /// Write to this file instead of standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn run(project: &Project, args: &Args) -> Result<Exit> {
    let mut folders: Vec<PathBuf> = args
        .records
        .iter()
        .map(|name| project.store.find(name))
        .collect::<Result<_>>()?;
    if folders.is_empty() {
        folders = project.store.records();
    }
    ensure!(
        !folders.is_empty(),
        "there is no citable record in {}; name a scratch record's folder to export it",
        project.store.root.display()
    );
    let mut csv = Vec::new();
    for (index, folder) in folders.iter().enumerate() {
        CsvWriter::new(&mut csv)
            .include_header(index == 0)
            .finish(&mut frame(&Record::open(folder)?)?)?;
    }
    match &args.output {
        Some(path) => write_whole(path, csv)?,
        None => io::stdout().write_all(&csv)?,
    }
    Ok(Exit::OK)
}

/// Text that a spreadsheet will not take for a formula.
pub fn inert(text: &str) -> String {
    if text.trim_start().starts_with(['=', '+', '-', '@']) {
        format!("'{text}")
    } else {
        text.into()
    }
}

/// A row for each sample, with names in place of indexes.
fn frame(record: &Record) -> Result<DataFrame> {
    let (experiment, rows) = (&record.experiment, &record.samples.rows);
    let cell = |slot: &SampleKey| experiment.cell_of(slot);
    let role = |slot: &SampleKey| match (experiment.kind, slot.arm) {
        (Kind::Peers, 0) => "subject",
        (Kind::Peers, _) => "peer",
        (_, INCUMBENT) => "incumbent",
        (_, TWIN) => "twin",
        _ => "challenger",
    };
    let texts = |text: &dyn Fn(&SampleKey) -> String| {
        rows.iter()
            .map(|row| inert(&text(&row.0)))
            .collect::<Vec<_>>()
    };
    let counts = |count: &dyn Fn(&SampleKey) -> Option<i64>| {
        rows.iter().map(|row| count(&row.0)).collect::<Vec<_>>()
    };
    let measures = |measure: &dyn Fn(&Timing) -> i64| {
        rows.iter().map(|row| measure(&row.1)).collect::<Vec<_>>()
    };
    let phases = |phase: fn(&Timing) -> i64| {
        rows.iter()
            .map(|row| experiment.has_phases(row.0.arm).then(|| phase(&row.1)))
            .collect::<Vec<_>>()
    };
    Ok(df!(
        "record" => texts(&|_| format!("{:.10}-{}", experiment.time, record.short_id())),
        "topic" => texts(&|_| experiment.topic().into()),
        "stage" => texts(&|slot| slot.stage.to_string()),
        "block" => counts(&|slot| Some(slot.block as i64)),
        "arm" => texts(&|slot| experiment.arms[slot.arm].name.clone()),
        "role" => texts(&|slot| role(slot).into()),
        "workload" => texts(&|slot| cell(slot).workload),
        "size" => texts(&|slot| cell(slot).size),
        "work" => counts(&|slot| cell(slot).work),
        "units" => counts(&|slot| cell(slot).units),
        "unit" => texts(&|slot| experiment.unit_of(slot).into()),
        "decode_ns" => phases(|run| run.decode_ns),
        "instantiate_ns" => phases(|run| run.instantiate_ns),
        "execute_ns" => phases(|run| run.execute_ns),
        "deferred_ns" => phases(|run| run.deferred_ns),
        "total_ns" => Vec::from_iter(rows.iter().map(|(slot, run)| run.total_ns(experiment.has_phases(slot.arm)))),
        "wall_ns" => measures(&|run| run.wall_ns),
        "cpu_us" => measures(&|run| run.cpu_us),
        "peak_kib" => measures(&|run| run.peak_kib),
    )?)
}
