//! The latencies of the many small operations that a run may report, as HDR histograms.

use std::collections::BTreeMap;

use anyhow::Result;
use hdrhistogram::Histogram;
use polars::prelude::{CsvWriter, SerWriter, df};

use crate::commands::export::inert;
use crate::plot::percentiles;
use crate::record::{Experiment, FIELD_LIMIT, SampleKey};

/// Significant figures that a histogram keeps.
const FIGURES: u8 = 3;

/// The quantile that is guarded.
const TAIL: f64 = 0.99;

/// A record holds few files, so only so many distributions are drawn.
const MOST_PLOTS: usize = 12;

/// One run's distribution for each kind of operation.
pub type Latencies = BTreeMap<String, Histogram<u64>>;

/// The distributions of reported latencies.
pub fn distributions(reported: &BTreeMap<String, Vec<u64>>) -> Latencies {
    let distribution = |(name, all): (&String, &Vec<u64>)| {
        let mut histogram = Histogram::new(FIGURES).expect("a valid precision");
        for &ns in all {
            // A histogram rounds up, and the result must still fit a record.
            let ns = ns.min(FIELD_LIMIT as u64 / 2);
            histogram.record(ns).expect("it grows to fit");
        }
        (name.clone(), histogram)
    };
    let nonempty = reported.iter().filter(|(_, all)| !all.is_empty());
    nonempty.map(distribution).collect()
}

/// The 99th percentile of the operation of this name, or of the only one. The error is a
/// predicate, of which the run is the subject.
pub fn tail_ns(latencies: &Latencies, name: Option<&str>) -> Result<i64, String> {
    let names = Vec::from_iter(latencies.keys().map(String::as_str));
    let name = match (name, &names[..]) {
        (_, []) => return Err("reported no latencies, and their tail is guarded".into()),
        (Some(name), _) | (None, &[name]) => name,
        (None, _) => {
            return Err(format!(
                "reported latencies of {}; say with `latency` which is guarded",
                names.join(" and ")
            ));
        }
    };
    let histogram = latencies.get(name);
    let histogram = histogram.ok_or_else(|| {
        format!(
            "reported latencies of {}, and none of {name}",
            names.join(" and ")
        )
    })?;
    Ok(histogram.value_at_quantile(TAIL) as i64)
}

/// Quantiles and their latencies, ten to each nine, as far into the tail as the count allows.
fn curve(histogram: &Histogram<u64>) -> Vec<(f64, i64)> {
    let steps = (10.0 * (histogram.len() as f64).log10()) as u32;
    (0..=steps)
        .map(|step| 1.0 - 10f64.powf(-f64::from(step) / 10.0))
        .map(|quantile| (quantile * 1e9).round() / 1e9)
        .map(|quantile| (quantile, histogram.value_at_quantile(quantile) as i64))
        .collect()
}

/// The latencies of all blocks, by cell and operation, then by arm.
#[derive(Default)]
pub struct Pool(BTreeMap<(usize, String), BTreeMap<usize, Histogram<u64>>>);

impl Pool {
    /// Adds one sample's.
    pub fn add(&mut self, slot: SampleKey, latencies: Latencies) {
        for (name, histogram) in latencies {
            let arms = self.0.entry((slot.cell, name)).or_default();
            let pooled = arms
                .entry(slot.arm)
                .or_insert_with(|| Histogram::new_from(&histogram));
            pooled.auto(true);
            pooled.add(histogram).expect("it grows to fit");
        }
    }

    /// `latency.csv` and the percentile plots, if any latency was reported.
    pub fn files(&self, experiment: &Experiment) -> Result<Vec<(String, String)>> {
        let (mut files, mut csv) = (Vec::new(), Vec::new());
        for ((cell, operation), arms) in &self.0 {
            let cell = &experiment.cells[*cell];
            let curves: Vec<_> = arms
                .iter()
                .map(|(&arm, histogram)| (arm, curve(histogram)))
                .collect();
            for ((arm, curve), histogram) in curves.iter().zip(arms.values()) {
                let same = |text: &str| vec![inert(text); curve.len()];
                let mut frame = df!(
                    "operation" => same(operation),
                    "workload" => same(&cell.workload),
                    "size" => same(&cell.size),
                    "arm" => same(&experiment.arms[*arm].name),
                    "count" => vec![histogram.len(); curve.len()],
                    "quantile" => Vec::from_iter(curve.iter().map(|point| point.0)),
                    "latency_ns" => Vec::from_iter(curve.iter().map(|point| point.1)),
                )?;
                let is_first = csv.is_empty();
                CsvWriter::new(&mut csv)
                    .include_header(is_first)
                    .finish(&mut frame)?;
            }
            if files.len() < MOST_PLOTS {
                let title = format!(
                    "Latency of {operation}, on {} ({})",
                    cell.workload, cell.size
                );
                let svg = percentiles::draw(experiment, title, &curves)?;
                files.push((format!("latency-{}.svg", files.len() + 1), svg));
            }
        }
        if !csv.is_empty() {
            files.push(("latency.csv".into(), String::from_utf8(csv)?));
        }
        Ok(files)
    }
}
