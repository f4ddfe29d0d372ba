//! Each arm's absolute times, for the terminal and in hyperfine's export formats.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use polars::prelude::{CsvWriter, SerWriter, df};
use serde::Serialize;

use crate::commands::export::inert;
use crate::measure::script::Bindings;
use crate::record::{SampleKey, Stage, Timing, write_whole};
use crate::report::figures::plain;
use crate::report::table::{Table, row};

/// What a table calls one arm in one cell.
pub struct Caption {
    /// The arm's index in a record.
    pub arm: usize,
    pub cell: usize,
    pub text: String,
    pub parameters: Bindings,
}

/// The rows of a table, in order.
pub struct Captions(pub Vec<Caption>);

impl Captions {
    /// The times of each that has a run in the main stage.
    pub fn times(self, rows: &[(SampleKey, Timing)]) -> Vec<Times> {
        let times = |caption: Caption| {
            let place = (Stage::Main, caption.arm, caption.cell);
            let own = rows
                .iter()
                .filter(|(slot, _)| (slot.stage, slot.arm, slot.cell) == place);
            let runs: Vec<Timing> = own.map(|row| row.1).collect();
            (!runs.is_empty()).then(|| Times::new(caption, &runs))
        };
        self.0.into_iter().filter_map(times).collect()
    }
}

/// The runs of one arm in one cell. Times are in seconds, and the keys are hyperfine's.
#[derive(Serialize)]
pub struct Times {
    command: String,
    #[serde(skip)]
    cell: usize,
    mean: f64,
    stddev: Option<f64>,
    median: f64,
    user: f64,
    system: f64,
    min: f64,
    max: f64,
    times: Vec<f64>,
    memory_usage_byte: Vec<i64>,
    exit_codes: Vec<i64>,
    #[serde(skip_serializing_if = "Bindings::is_empty")]
    parameters: Bindings,
}

impl Times {
    fn new(caption: Caption, runs: &[Timing]) -> Self {
        let n = runs.len() as f64;
        let times: Vec<f64> = runs.iter().map(|run| run.wall_ns as f64 / 1e9).collect();
        let mean = times.iter().sum::<f64>() / n;
        let squares: f64 = times.iter().map(|time| (time - mean).powi(2)).sum();
        let mut sorted = times.clone();
        sorted.sort_by(f64::total_cmp);
        let mean_of = |us: fn(&Timing) -> i64| runs.iter().map(us).sum::<i64>() as f64 / n / 1e6;
        Self {
            command: caption.text,
            cell: caption.cell,
            mean,
            stddev: (runs.len() > 1).then(|| (squares / (n - 1.0)).sqrt()),
            median: sorted[(runs.len() - 1) / 2].midpoint(sorted[runs.len() / 2]),
            user: mean_of(|run| run.user_us),
            system: mean_of(|run| run.cpu_us - run.user_us),
            min: sorted[0],
            max: sorted[runs.len() - 1],
            times,
            memory_usage_byte: runs.iter().map(|run| run.peak_kib * 1024).collect(),
            exit_codes: runs.iter().map(|run| run.status).collect(),
            parameters: caption.parameters,
        }
    }

    /// A warning, if it failed and was timed all the same.
    pub fn failures(&self) -> Option<String> {
        let failed = self.exit_codes.iter().filter(|&&code| code != 0);
        Some(format!(
            "`{}` exited with status {} in {} of {} runs, which were timed all the same.",
            plain(&self.command),
            failed.clone().next()?,
            failed.count(),
            self.times.len()
        ))
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Unit {
    Microsecond,
    Millisecond,
    Second,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
enum Order {
    #[default]
    #[value(alias = "auto")]
    Command,
    MeanTime,
}

/// How times are shown, and where they are written.
#[derive(Default, clap::Args)]
#[command(next_help_heading = "Tables")]
pub struct Exports {
    /// With `none`, print no result. The other styles are alike: there is no colour, and a progress bar only on a terminal
    #[arg(long, value_parser = ["auto", "basic", "full", "nocolor", "color", "none"], hide_possible_values = true)]
    style: Option<String>,
    /// The unit of a table's times [default: one that suits each]
    #[arg(long, short = 'u', value_name = "UNIT")]
    time_unit: Option<Unit>,
    /// The order of a table's rows
    #[arg(long, value_name = "ORDER", default_value = "command")]
    sort: Order,
    /// Write every run's time, with hyperfine's keys
    #[arg(long, value_name = "FILE")]
    export_json: Option<PathBuf>,
    /// Write the times in seconds, with hyperfine's columns
    #[arg(long, value_name = "FILE")]
    export_csv: Option<PathBuf>,
    /// Write the table of times as Markdown
    #[arg(long, value_name = "FILE")]
    export_markdown: Option<PathBuf>,
    /// Write it as AsciiDoc
    #[arg(long, value_name = "FILE")]
    export_asciidoc: Option<PathBuf>,
    /// Write it for Org mode
    #[arg(long, value_name = "FILE")]
    export_orgmode: Option<PathBuf>,
}

type Writer = fn(&Exports, &[Times]) -> Result<String>;

impl Exports {
    fn wanted(&self) -> impl Iterator<Item = (&Path, Writer)> {
        let all: [(_, Writer); 5] = [
            (&self.export_json, |_, all| json(all)),
            (&self.export_csv, |_, all| csv(all)),
            (&self.export_markdown, |it, all| {
                Ok(it.table(all).markdown())
            }),
            (&self.export_asciidoc, |it, all| {
                Ok(asciidoc(&it.table(all)))
            }),
            (&self.export_orgmode, |it, all| Ok(orgmode(&it.table(all)))),
        ];
        all.into_iter()
            .filter_map(|(path, writer)| Some((path.as_deref()?, writer)))
    }

    /// Whether to print no result: as was asked, or since an export goes to standard output.
    pub fn silence(&self) -> bool {
        self.style.as_deref() == Some("none") || self.wanted().any(|(path, _)| path == "-")
    }

    /// Catches, before anything is measured, a file that could not be written.
    pub fn check(&self) -> Result<()> {
        for (path, _) in self.wanted() {
            let folder = path.parent().filter(|folder| *folder != "");
            ensure!(
                folder.is_none_or(Path::is_dir) && !path.is_dir(),
                "cannot write {}: it is a folder, or its folder does not exist",
                path.display()
            );
        }
        Ok(())
    }

    pub fn write(&self, all: &[Times]) -> Result<()> {
        for (path, writer) in self.wanted() {
            let text = writer(self, all)?;
            if path == "-" {
                crate::commands::say(text)?;
            } else if path.is_symlink() || (path.exists() && !path.is_file()) {
                // A link, a pipe or a device is written to, not replaced.
                std::fs::write(path, text)?;
            } else {
                write_whole(path, text)?;
            }
        }
        Ok(())
    }

    pub fn table(&self, all: &[Times]) -> Table {
        let mut rows: Vec<&Times> = all.iter().collect();
        if self.sort == Order::MeanTime {
            rows.sort_by(|a, b| a.cell.cmp(&b.cell).then(a.mean.total_cmp(&b.mean)));
        }
        let row = |each: &Times| {
            let (scale, unit) = match (self.time_unit, each.mean) {
                (Some(Unit::Second), _) | (None, 1.0..) => (1.0, "s"),
                (Some(Unit::Millisecond), _) | (None, 0.001..) => (1e3, "ms"),
                _ => (1e6, "µs"),
            };
            let decimals = if unit == "µs" { 1 } else { 3 };
            let time = |seconds: f64| format!("{:.decimals$} {unit}", seconds * scale);
            let rivals = all.iter().filter(|other| other.cell == each.cell);
            let fastest = rivals.map(|other| other.mean).fold(f64::MAX, f64::min);
            row![
                each.command,
                time(each.mean),
                each.stddev.map_or(String::new(), time),
                time(each.min),
                time(each.max),
                time(each.user),
                time(each.system),
                each.times.len(),
                format!("{:.2}", each.mean / fastest),
            ]
        };
        let header = [
            "Command",
            "Mean wall",
            "σ",
            "Min",
            "Max",
            "User",
            "System",
            "Runs",
            "Relative",
        ];
        Table::new("Mean times", &header, rows.into_iter().map(row))
    }
}

fn json(all: &[Times]) -> Result<String> {
    Ok(serde_json::to_string_pretty(&serde_json::json!({ "results": all }))? + "\n")
}

fn csv(all: &[Times]) -> Result<String> {
    let column = |field: fn(&Times) -> f64| all.iter().map(field).collect::<Vec<_>>();
    let mut frame = df!(
        "command" => all.iter().map(|each| inert(&each.command)).collect::<Vec<_>>(),
        "mean" => column(|each| each.mean),
        "stddev" => column(|each| each.stddev.unwrap_or_default()),
        "median" => column(|each| each.median),
        "user" => column(|each| each.user),
        "system" => column(|each| each.system),
        "min" => column(|each| each.min),
        "max" => column(|each| each.max),
    )?;
    for name in crate::record::distinct(all.iter().flat_map(|each| each.parameters.keys())) {
        let value = |each: &Times| each.parameters.get(name).map(|value| inert(value));
        let values: Vec<_> = all.iter().map(value).collect();
        frame.hstack_mut(df!(format!("parameter_{name}") => values)?.columns())?;
    }
    let mut bytes = Vec::new();
    CsvWriter::new(&mut bytes).finish(&mut frame)?;
    Ok(String::from_utf8(bytes)?)
}

fn asciidoc(table: &Table) -> String {
    let line = |fields: &Vec<String>| {
        let field = |field: &String| format!("|{} ", plain(field).replace('|', r"\|"));
        fields.iter().map(field).collect::<String>() + "\n"
    };
    let lines: String = [&table.header]
        .into_iter()
        .chain(&table.rows)
        .map(line)
        .collect();
    // A literal column takes no markup.
    format!(
        "[%header,cols=\"<l,{}*>\"]\n|===\n{lines}|===\n",
        table.header.len() - 1
    )
}

fn orgmode(table: &Table) -> String {
    let line = |fields: &[String]| format!("| {} |\n", fields.join(" | "));
    let rows = table.rows.iter().map(|row| {
        // Org has no escape for a bar inside verbatim text, so the text is split around it.
        let verbatim = |part: &str| match part.trim() {
            "" => String::new(),
            part => format!("={}=", part.replace("= ", "=\u{200b} ")),
        };
        let command: Vec<String> = plain(&row[0]).split('|').map(verbatim).collect();
        line(&[&[command.join(r" \vert{} ")], &row[1..]].concat())
    });
    line(&table.header) + "|-\n" + &rows.collect::<String>()
}
