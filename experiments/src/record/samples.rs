//! `samples.csv` and `decode.csv`. The format allows one spelling of each, so that two readers
//! cannot differ, and a general CSV reader would accept too much.

use std::fmt::{self, Write};

use anyhow::{Context, Result, ensure};

use super::experiment::Experiment;
use crate::words::words;

/// The columns of `samples.csv` that follow a sample's slot. Format 1 has the first seven.
const MEASURES: [&str; 11] = [
    "decode_ns",
    "instantiate_ns",
    "execute_ns",
    "deferred_ns",
    "wall_ns",
    "cpu_us",
    "peak_kib",
    "user_us",
    "instructions",
    "tail_ns",
    "status",
];

/// One more than the greatest number that a field may hold.
pub const FIELD_LIMIT: i64 = 10i64.pow(15);

words! {
    /// The part of an experiment that a sample belongs to.
    pub enum Stage {
        /// Every arm on every cell.
        Main = "main",
        /// The winner again, in fresh blocks.
        Confirm = "confirm",
        /// The winner on workloads that no earlier try ran.
        Holdout = "holdout",
        /// One size of a search for the break-even.
        Search = "search",
        /// To either side of a model's break-even, in format 1.
        Check = "check",
    }
}

/// A sample's place in an experiment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SampleKey {
    /// Its stage.
    pub stage: Stage,
    /// Its block in that stage.
    pub block: usize,
    /// The index of its arm.
    pub arm: usize,
    /// The index of its cell, held-out cell, point or check.
    pub cell: usize,
}

impl fmt::Display for SampleKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} block {}, arm {}, cell {}",
            self.stage, self.block, self.arm, self.cell
        )
    }
}

/// What one process took.
#[derive(Clone, Copy, Debug, Default)]
pub struct Timing {
    /// Until there is a validated module.
    pub decode_ns: i64,
    /// Linking and initialising.
    pub instantiate_ns: i64,
    /// Running the guest.
    pub execute_ns: i64,
    /// The part of execution that went to preparation.
    pub deferred_ns: i64,
    /// From before the process starts until it has ended.
    pub wall_ns: i64,
    /// User and system time.
    pub cpu_us: i64,
    /// Peak resident memory.
    pub peak_kib: i64,
    /// The part of `cpu_us` that is user time.
    pub user_us: i64,
    /// The instructions that it ran, if they were counted.
    pub instructions: i64,
    /// The 99th percentile of the latencies that it reported, if any.
    pub tail_ns: i64,
    /// Its exit status.
    pub status: i64,
}

impl Timing {
    /// In the order of [`MEASURES`].
    fn fields(&mut self) -> [&mut i64; MEASURES.len()] {
        [
            &mut self.decode_ns,
            &mut self.instantiate_ns,
            &mut self.execute_ns,
            &mut self.deferred_ns,
            &mut self.wall_ns,
            &mut self.cpu_us,
            &mut self.peak_kib,
            &mut self.user_us,
            &mut self.instructions,
            &mut self.tail_ns,
            &mut self.status,
        ]
    }

    /// This run and the next, as one sample.
    pub fn then(mut self, mut next: Self) -> Self {
        let Self {
            peak_kib, tail_ns, ..
        } = self;
        for (sum, more) in self.fields().into_iter().zip(next.fields()) {
            *sum = (*sum + *more).min(FIELD_LIMIT - 1);
        }
        Self {
            peak_kib: peak_kib.max(next.peak_kib),
            tail_ns: tail_ns.max(next.tail_ns),
            status: next.status,
            ..self
        }
    }

    /// The part of `cpu_us` that is system time.
    pub fn system_us(&self) -> i64 {
        (self.cpu_us - self.user_us).max(0)
    }

    /// The sum of the phases, or the wall time of a command that reports none.
    pub fn total_ns(&self, phases: bool) -> i64 {
        if phases {
            self.decode_ns + self.instantiate_ns + self.execute_ns
        } else {
            self.wall_ns
        }
        .max(1)
    }
}

/// One extra measurement of a module's decode time under every arm but the twin.
#[derive(Clone, Debug)]
pub struct DecodePair {
    /// The index of the workload.
    pub workload: usize,
    /// Its number among that workload's.
    pub pair: usize,
    /// The incumbent's time, then each challenger's.
    pub decode_ns: Vec<i64>,
}

impl DecodePair {
    /// How much longer a challenger took than the incumbent.
    pub fn extra_ns(&self, arm: usize) -> i64 {
        self.decode_ns[arm - 1] - self.decode_ns[0]
    }
}

/// Every measurement of an experiment.
#[derive(Clone, Debug, Default)]
pub struct Samples {
    /// The rows of `samples.csv`.
    pub rows: Vec<(SampleKey, Timing)>,
    /// The rows of `decode.csv`.
    pub pairs: Vec<DecodePair>,
    /// More files for the record, by name. They are hashed, and not otherwise checked.
    pub attachments: Vec<(String, String)>,
}

impl Samples {
    /// The text of `samples.csv`.
    pub fn rows_csv(&self, experiment: &Experiment) -> String {
        let mut csv = rows_header(experiment) + "\n";
        for (slot, mut timing) in self.rows.iter().copied() {
            let _ = write!(
                csv,
                "{},{},{},{}",
                slot.stage, slot.block, slot.arm, slot.cell
            );
            for field in &timing.fields()[..measures(experiment).len()] {
                let _ = write!(csv, ",{field}");
            }
            csv.push('\n');
        }
        csv
    }

    /// The text of `decode.csv`.
    pub fn pairs_csv(&self, experiment: &Experiment) -> String {
        let mut csv = pairs_header(experiment) + "\n";
        for row in &self.pairs {
            let times: Vec<String> = row.decode_ns.iter().map(i64::to_string).collect();
            let _ = writeln!(csv, "{},{},{}", row.workload, row.pair, times.join(","));
        }
        csv
    }

    /// Reads both files. The second is ignored if the experiment has no decode pairs.
    pub fn parse(experiment: &Experiment, rows: &[u8], pairs: Option<&[u8]>) -> Result<Self> {
        let stages: &[Stage] = match experiment.format {
            1 => &[Stage::Main, Stage::Confirm, Stage::Check],
            _ => &[Stage::Main, Stage::Confirm, Stage::Holdout, Stage::Search],
        };
        let rows = table(rows, &rows_header(experiment), |fields| {
            let stage = Stage::from_word(fields[0]).filter(|stage| stages.contains(stage));
            let n = numbers(&fields[1..])?;
            let slot = SampleKey {
                stage: stage.context("the stage is unknown")?,
                block: n[0] as usize,
                arm: n[1] as usize,
                cell: n[2] as usize,
            };
            let mut timing = Timing::default();
            for (field, &number) in timing.fields().into_iter().zip(&n[3..]) {
                *field = number;
            }
            Ok((slot, timing))
        })
        .context("samples.csv")?;
        if experiment.decode_pairs == 0 {
            return Ok(Self {
                rows,
                ..Self::default()
            });
        }
        let pairs = table(
            pairs.context("decode.csv is not listed")?,
            &pairs_header(experiment),
            |fields| {
                let n = numbers(fields)?;
                Ok(DecodePair {
                    workload: n[0] as usize,
                    pair: n[1] as usize,
                    decode_ns: n[2..].to_vec(),
                })
            },
        )
        .context("decode.csv")?;
        Ok(Self {
            rows,
            pairs,
            ..Self::default()
        })
    }
}

fn measures(experiment: &Experiment) -> &'static [&'static str] {
    match experiment.format {
        1 => &MEASURES[..7],
        _ => &MEASURES,
    }
}

fn rows_header(experiment: &Experiment) -> String {
    format!("stage,block,arm,cell,{}", measures(experiment).join(","))
}

fn pairs_header(experiment: &Experiment) -> String {
    experiment
        .challengers()
        .fold("workload,pair,arm0".into(), |header, arm| {
            format!("{header},arm{arm}")
        })
}

fn table<T>(bytes: &[u8], header: &str, row: impl Fn(&[&str]) -> Result<T>) -> Result<Vec<T>> {
    let text = str::from_utf8(bytes)?
        .strip_suffix('\n')
        .context("it does not end with a line feed")?;
    let mut lines = text.split('\n');
    ensure!(lines.next() == Some(header), "the header is not `{header}`");
    let width = header.split(',').count();
    let parse = |(line, number): (&str, usize)| {
        let fields: Vec<&str> = line.split(',').collect();
        ensure!(
            fields.len() == width,
            "line {number} has {} fields, not {width}",
            fields.len()
        );
        row(&fields).with_context(|| format!("line {number}"))
    };
    lines.zip(2..).map(parse).collect()
}

fn numbers(fields: &[&str]) -> Result<Vec<i64>> {
    let number = |field: &&str| {
        let plain = *field == "0" || field.starts_with(|first| matches!(first, '1'..='9'));
        let value = field
            .parse()
            .ok()
            .filter(|&value| plain && value < FIELD_LIMIT);
        value.context("a field is not a plain number of at most 15 digits")
    };
    fields.iter().map(number).collect()
}
