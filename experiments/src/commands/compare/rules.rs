//! The terms on which a comparison is judged. The flags and a plan's keys are one list.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::value_parser;
use serde::{Deserialize, Deserializer};

use super::Comparison;
use crate::measure::callgrind::Callgrind;
use crate::record::{Basis, distinct};
use crate::rule::stats::{LOOKS, ONE, USUAL_LAST_LOOK};

/// The limit of a guard, in ppm; none if it is lifted.
#[derive(Clone, Copy, Debug)]
pub struct Guard(Option<i64>);

/// A percentage, in ppm.
pub fn percent(text: &str) -> Result<i64> {
    let number = text.trim().trim_end_matches('%').parse::<f64>().ok();
    let number = number.filter(|number| (0.0..=1e6).contains(number));
    Ok((number.with_context(|| format!("`{text}` is not a percentage"))? * 1e4).round() as i64)
}

fn guard(text: &str) -> Result<Guard> {
    match text {
        "none" | "false" => Ok(Guard(None)),
        _ => Ok(Guard(Some(percent(text)?))),
    }
}

/// Reads a plan's value as its flag's would be read.
fn parsed<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    parse: fn(&str) -> Result<T>,
) -> Result<Option<T>, D::Error> {
    let text = super::question::texts(deserializer)?.join(",");
    parse(&text).map(Some).map_err(serde::de::Error::custom)
}

fn percent_key<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<i64>, D::Error> {
    parsed(deserializer, percent)
}

fn guard_key<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Guard>, D::Error> {
    parsed(deserializer, guard)
}

/// How arms are run and judged, whatever they are.
#[derive(Clone, Debug, Default, clap::Args, Deserialize)]
#[serde(default)]
#[command(next_help_heading = "Terms")]
pub struct Rules {
    #[arg(skip)]
    question: Option<String>,
    /// The least change that matters [default: 3]
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    #[serde(rename = "margin_percent", deserialize_with = "percent_key")]
    margin: Option<i64>,
    /// The most time that one case may lose under an accepted arm [default: 10]
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    #[serde(rename = "worst_loss_percent", deserialize_with = "percent_key")]
    worst_loss: Option<i64>,
    /// The most that its peak memory may grow, or `none` [default: 10; none for commands]
    #[arg(long, value_name = "PERCENT", value_parser = guard)]
    #[serde(rename = "worst_memory_loss_percent", deserialize_with = "guard_key")]
    worst_memory_loss: Option<Guard>,
    /// The most that the 99th percentile of the latencies that it reports may grow
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    #[serde(rename = "worst_tail_loss_percent", deserialize_with = "percent_key")]
    worst_tail_loss: Option<i64>,
    /// Which operation's latency that is, if a run reports several
    #[arg(long, value_name = "NAME")]
    latency: Option<String>,
    /// What the arms are judged on [default: time]
    #[arg(long)]
    metric: Option<Basis>,
    /// Do not compare what the runs print
    #[arg(long, visible_alias = "output-varies")]
    outputs_differ: bool,
    /// How many runs of each arm come before those that count [default, and least: 1]
    #[arg(long, short, value_name = "N")]
    warmup: Option<u16>,
    /// Run each arm at least this often
    #[arg(long, short, value_name = "N", value_parser = value_parser!(u16).range(1..))]
    min_runs: Option<u16>,
    /// Run each arm at most this often [default: 48]
    #[arg(long, short = 'M', value_name = "N", value_parser = value_parser!(u16).range(1..))]
    max_runs: Option<u16>,
    /// Run each arm this often. Fewer than 12 runs give times, and no verdict
    #[arg(long, short, value_name = "N", value_parser = value_parser!(u16).range(1..), conflicts_with_all = ["min_runs", "max_runs"])]
    runs: Option<u16>,
    /// Hold every arm to this many cores
    #[arg(long, value_parser = value_parser!(u16).range(1..))]
    cores: Option<u16>,
    /// A run that takes longer counts as hung [default: 30]
    #[arg(long, value_name = "SECONDS", value_parser = value_parser!(u32).range(1..=86_400))]
    #[serde(rename = "timeout_seconds")]
    timeout: Option<u32>,
}

impl Rules {
    /// The fewest and the most runs that were asked for.
    pub fn runs(&self) -> [Option<usize>; 2] {
        [self.min_runs, self.max_runs].map(|bound| self.runs.or(bound).map(usize::from))
    }

    /// Whether enough runs are allowed for a verdict.
    pub fn allow_a_verdict(&self) -> bool {
        self.runs()[1].is_none_or(|most| most >= LOOKS[0])
    }

    /// The first look and the last. The rule's error rate holds only at its own looks.
    fn looks(&self) -> Result<[usize; 2]> {
        let [least, most] = self.runs();
        let first = LOOKS.into_iter().find(|&look| look >= least.unwrap_or(0));
        let first = first.with_context(|| {
            format!("a comparison makes at most {} runs", LOOKS[LOOKS.len() - 1])
        })?;
        let within = |look: &usize| *look <= most.unwrap_or(USUAL_LAST_LOOK);
        let last = LOOKS.into_iter().rfind(within).unwrap_or(first).max(first);
        if most.is_some_and(|most| most < last) {
            eprintln!(
                "A verdict can be reached only after {LOOKS:?} runs, so each arm gets {last}."
            );
        }
        Ok([first, last])
    }

    /// Puts a comparison on these terms.
    pub fn apply(&self, comparison: &mut Comparison) -> Result<()> {
        let [least, most] = self.runs();
        ensure!(
            least.zip(most).is_none_or(|(least, most)| least <= most),
            "the fewest runs are more than the most"
        );
        ensure!(
            ![
                self.cores.map(u32::from),
                self.timeout,
                most.map(|most| most as u32)
            ]
            .contains(&Some(0)),
            "the cores, the timeout and the runs must each be above 0"
        );
        let terms = &mut comparison.terms;
        if comparison.arms.len() > 1 && self.allow_a_verdict() {
            [terms.first_look, terms.last_look] = self.looks()?;
        }
        terms.question = self.question.clone().unwrap_or(terms.question.clone());
        terms.margin_ppm = self.margin.unwrap_or(terms.margin_ppm);
        ensure!(terms.margin_ppm < ONE, "the margin must be under 100%");
        terms.worst_loss_ppm = self.worst_loss.unwrap_or(terms.worst_loss_ppm);
        terms.memory_loss_ppm = self
            .worst_memory_loss
            .map_or(terms.memory_loss_ppm, |guard| guard.0);
        terms.tail_loss_ppm = self.worst_tail_loss;
        terms.slower_ppm = distinct(terms.slower_ppm.iter().copied().chain([terms.margin_ppm]));
        terms.metric = self.metric.unwrap_or(terms.metric);
        if terms.metric == Basis::Instructions {
            Callgrind::new()?;
            // Where code lies does not change how much of it runs.
            terms.widen_ppm = 0;
        }
        comparison.effort.warmup = usize::from(self.warmup.unwrap_or(0)).saturating_sub(1);
        comparison.context.cores = self.cores.map(usize::from);
        if let Some(seconds) = self.timeout {
            comparison.limit = Duration::from_secs(seconds.into());
        }
        for task in &mut comparison.tasks {
            task.program.varies |= self.outputs_differ;
            task.program.latency = self.latency.clone().or(task.program.latency.take());
        }
        if comparison.tasks.iter().any(|task| task.program.varies) {
            let note = "what the runs printed was not compared";
            comparison.context.notes.push(note.into());
        }
        Ok(())
    }
}
