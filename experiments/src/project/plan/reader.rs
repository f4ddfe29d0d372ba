//! From a plan's text to a plan, giving each mistake its line.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::{Result, anyhow};
use serde::Deserialize;
use toml::{Spanned, Value};

use super::{Plan, Values};
use crate::measure::{DEFAULT_LIMIT, Effort};
use crate::project::config::Run;
use crate::project::corpus::Corpus;
use crate::project::registry::{self, Gate, GateKind};
use crate::project::{TomlFile, keys_of};
use crate::record::{Basis, Kind, RUNS_UNIT, Settings, Terms, distinct};
use crate::rule::stats::LOOKS;
use crate::words::unknown;

/// How many runs in a row make a sample, if they are the unit.
const USUAL_RUNS: usize = 8;

type List<T> = Spanned<Vec<Spanned<T>>>;
type Optional<T> = Option<Spanned<T>>;

#[derive(Deserialize)]
struct Written {
    question: Spanned<String>,
    gate: Spanned<String>,
    incumbent: Optional<Value>,
    challengers: Option<List<Value>>,
    sweep: Option<List<Value>>,
    start_from: Optional<WrittenStart>,
    factors: Option<List<f64>>,
    hold: Option<BTreeMap<Spanned<String>, Spanned<Value>>>,
    workloads: Option<List<String>>,
    must_gain: Option<List<String>>,
    must_not_lose: Option<List<String>>,
    confirm_on: Option<List<String>>,
    sizes: List<String>,
    unit: Optional<String>,
    runs: Optional<usize>,
    warm: Optional<usize>,
    metric: Optional<String>,
    margin_percent: Optional<f64>,
    worst_loss_percent: Optional<f64>,
    worst_memory_loss_percent: Optional<f64>,
    worst_p99_loss_percent: Optional<f64>,
    worst_tail_loss_percent: Optional<f64>,
    cores: Optional<usize>,
    first_look: Optional<usize>,
    last_look: Optional<usize>,
    decode_pairs: Optional<usize>,
    timeout_seconds: Optional<f64>,
    checks: Option<bool>,
    search_seconds: Optional<f64>,
    witness: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenStart {
    gate: Spanned<String>,
    arm: Spanned<String>,
    scale: Optional<f64>,
}

impl Plan {
    /// Reads a plan, and checks each name in it. Without a corpus its workloads are not checked.
    pub fn read(
        file: &TomlFile,
        run: &Run,
        gates: &[Gate],
        corpus: Option<&Corpus>,
    ) -> Result<Self> {
        let written: Written = file.parse_keys(keys_of::<Written>())?;
        let reader = Reader { file, run, gates };
        let gate = reader.gate(&written.gate)?;
        let kind = reader.at(
            &written.gate,
            match gate.kind {
                GateKind::Strategy => Ok(Kind::Gate),
                GateKind::Setting => Ok(Kind::Sweep),
                other => Err(anyhow!(
                    "{} is a {other} gate, and a plan measures a strategy or a setting",
                    gate.name
                )),
            },
        )?;

        let mut hold = Settings::new();
        for (name, value) in written.hold.iter().flatten() {
            reader.require(
                name,
                *name.get_ref() != gate.name,
                "the gate that is measured cannot also be held",
            )?;
            hold.insert(
                name.get_ref().clone(),
                reader.value(reader.gate(name)?, value)?,
            );
        }
        let workloads = reader.cells(&written, corpus)?;

        let count = |key: &Optional<usize>, allowed: fn(usize) -> bool, message| {
            key.as_ref()
                .map(|n| {
                    reader
                        .require(n, allowed(*n.get_ref()), message)
                        .map(|()| *n.get_ref())
                })
                .transpose()
        };
        let decode_pairs = count(
            &written.decode_pairs,
            |n| n == 0 || (48..=10_000).contains(&n),
            "decode_pairs must be 0, or from 48 to 10000",
        )?;
        let is_gate = kind == Kind::Gate;
        let mut terms = reader.terms(&written)?;
        let look = |key| {
            let message = "a look is after 12, 24, 48, 96, 192 or 384 blocks";
            count(key, |n| LOOKS.contains(&n), message)
        };
        terms.first_look = look(&written.first_look)?.unwrap_or(terms.first_look);
        terms.last_look =
            look(&written.last_look)?.unwrap_or(terms.last_look.max(terms.first_look));
        if let Some(first) = &written.first_look {
            let is_in_order = terms.first_look <= terms.last_look;
            reader.require(first, is_in_order, "first_look comes after last_look")?;
        }
        terms.niche = reader.niche(&written, corpus)?;
        let runs = count(
            &written.runs,
            |n| (2..=1000).contains(&n),
            "runs must be from 2 to 1000",
        )?;
        if let Some(key) = &written.runs {
            reader.require(
                key,
                terms.unit == RUNS_UNIT,
                "`runs` goes with unit = \"runs\"",
            )?;
        }
        let runs = (terms.unit == RUNS_UNIT).then_some(runs.unwrap_or(USUAL_RUNS) as i64);
        let warm = count(&written.warm, |n| n <= 1000, "warm must be at most 1000")?.unwrap_or(0);
        if let Some(key) = &written.warm {
            let message = "`warm` cannot go with unit = \"runs\", whose samples each start cold";
            reader.require(key, runs.is_none(), message)?;
        }
        let usual_pairs = if is_gate { terms.last_look.max(200) } else { 0 };
        Ok(Self {
            gate: gate.name.clone(),
            kind,
            terms,
            values: reader.values(&written, gate)?,
            hold,
            workloads,
            confirm_on: names(written.confirm_on.as_ref()),
            runs,
            warm: warm as u16,
            sizes: names([&written.sizes]),
            cores: count(&written.cores, |n| n > 0, "cores must be at least 1")?,
            limit: reader
                .number(&written.timeout_seconds, 0.01..=86_400.0)?
                .map_or(DEFAULT_LIMIT, Duration::from_secs_f64),
            effort: Effort {
                decode_pairs: (run
                    .first_phase
                    .as_ref()
                    .filter(|_| runs.is_none() && warm == 0))
                .map_or(0, |_| decode_pairs.unwrap_or(usual_pairs)),
                search: written.checks.unwrap_or(true),
                search_time: (reader.number(&written.search_seconds, 0.1..=86_400.0)?)
                    .map(Duration::from_secs_f64),
                count_instructions: written.witness.unwrap_or(is_gate),
                ..Effort::default()
            },
        })
    }
}

/// Checks the parts of a plan.
struct Reader<'a> {
    file: &'a TomlFile,
    run: &'a Run,
    gates: &'a [Gate],
}

impl Reader<'_> {
    fn at<T, U>(&self, place: &Spanned<T>, result: Result<U>) -> Result<U> {
        result.map_err(|error| self.file.mistake(place.span(), error))
    }

    fn require<T>(&self, place: &Spanned<T>, holds: bool, message: &str) -> Result<()> {
        if holds {
            Ok(())
        } else {
            Err(self.file.mistake(place.span(), message))
        }
    }

    fn gate(&self, name: &Spanned<String>) -> Result<&Gate> {
        self.at(name, registry::find(self.gates, name.get_ref()))
    }

    fn value(&self, gate: &Gate, written: &Spanned<Value>) -> Result<String> {
        let value = written
            .get_ref()
            .as_str()
            .map_or_else(|| written.get_ref().to_string(), str::to_owned);
        self.at(written, gate.allows(&value))?;
        Ok(value
            .parse::<u32>()
            .map_or(value, |number| number.to_string()))
    }

    fn number(&self, key: &Optional<f64>, range: RangeInclusive<f64>) -> Result<Option<f64>> {
        let Some(number) = key else { return Ok(None) };
        self.require(
            number,
            range.contains(number.get_ref()),
            &format!("this must be from {} to {}", range.start(), range.end()),
        )?;
        Ok(Some(*number.get_ref()))
    }

    fn terms(&self, written: &Written) -> Result<Terms> {
        let ppm = |key, range| {
            Ok::<_, anyhow::Error>(
                self.number(key, range)?
                    .map(|percent| (percent * 1e4).round() as i64),
            )
        };
        let loss = |key| ppm(key, 0.0..=1e6);
        let question = written
            .question
            .get_ref()
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
        self.require(
            &written.question,
            (1..=500).contains(&question.len()),
            "the question must have 1 to 500 bytes",
        )?;
        if let Some(unit) = written
            .unit
            .as_ref()
            .filter(|unit| self.run.units().all(|known| known != unit.get_ref()))
        {
            return self.at(unit, Err(unknown("unit", unit.get_ref(), self.run.units())));
        }
        let defaults = Terms::with_phases(&self.run.phases);
        let metric = written.metric.as_ref().map(|word| {
            let choices = Basis::ALL.iter().map(|each| each.word());
            let metric = Basis::from_word(word.get_ref());
            self.at(
                word,
                metric.ok_or_else(|| unknown("metric", word.get_ref(), choices)),
            )
        });
        Ok(Terms {
            question,
            metric: metric.transpose()?.unwrap_or(defaults.metric),
            gate: Some(written.gate.get_ref().clone()),
            unit: written
                .unit
                .as_ref()
                .map_or(defaults.unit.clone(), |unit| unit.get_ref().clone()),
            margin_ppm: ppm(&written.margin_percent, 0.1..=99.0)?.unwrap_or(defaults.margin_ppm),
            worst_loss_ppm: loss(&written.worst_loss_percent)?.unwrap_or(defaults.worst_loss_ppm),
            memory_loss_ppm: loss(&written.worst_memory_loss_percent)?.or(defaults.memory_loss_ppm),
            tail_loss_ppm: loss(&written.worst_tail_loss_percent)?,
            p99_loss_ppm: loss(&written.worst_p99_loss_percent)?,
            ..defaults
        })
    }

    /// Checks the lists of workloads and of sizes, and returns the main stage's workloads.
    fn cells(&self, written: &Written, corpus: Option<&Corpus>) -> Result<Vec<String>> {
        let main = match (
            &written.workloads,
            &written.must_gain,
            &written.must_not_lose,
        ) {
            (Some(all), None, None) => vec![all],
            (None, Some(niche), Some(rest)) => vec![niche, rest],
            _ => {
                let message = "give either `workloads`, or both `must_gain` and `must_not_lose`";
                return Err(self.file.mistake(written.gate.span(), message));
            }
        };
        let lists = || main.iter().copied().chain(&written.confirm_on);
        for list in lists().chain([&written.sizes]) {
            self.require(
                list,
                !list.get_ref().is_empty(),
                "this list must not be empty",
            )?;
        }
        if let Some(corpus) = corpus {
            for name in lists().flat_map(Spanned::get_ref) {
                for workload in self.at(name, corpus.named(name.get_ref()))? {
                    for size in written.sizes.get_ref() {
                        self.at(size, workload.allows(size.get_ref()))?;
                    }
                }
            }
        }
        Ok(names(main))
    }

    /// The workloads that must gain, with each set spelt out.
    fn niche(&self, written: &Written, corpus: Option<&Corpus>) -> Result<Vec<String>> {
        let mut niche = Vec::new();
        if let Some(corpus) = corpus {
            for name in names(written.must_gain.as_ref()) {
                niche.extend(corpus.named(&name)?.iter().map(|each| each.name.clone()));
            }
        }
        Ok(distinct(niche))
    }

    fn values(&self, written: &Written, gate: &Gate) -> Result<Values> {
        let counted = |length: usize| (1..=30).contains(&length);
        match (
            &written.challengers,
            &written.sweep,
            &written.start_from,
            &written.factors,
        ) {
            (Some(list), None, None, None) | (None, Some(list), None, None) => {
                self.require(
                    list,
                    counted(list.get_ref().len()),
                    "this list must have 1 to 30 values",
                )?;
                let incumbent = written
                    .incumbent
                    .as_ref()
                    .map(|value| self.value(gate, value))
                    .transpose()?;
                let mut values =
                    vec![incumbent.unwrap_or(gate.values.first().unwrap_or(&gate.default).clone())];
                for challenger in list.get_ref() {
                    let value = self.value(gate, challenger)?;
                    // A sweep may pass through its incumbent.
                    if written.sweep.is_none() || value != values[0] {
                        self.require(
                            challenger,
                            !values.contains(&value),
                            &format!("`{value}` is an arm already"),
                        )?;
                        values.push(value);
                    }
                }
                self.require(
                    list,
                    values.len() > 1,
                    "a sweep needs a value other than the incumbent",
                )?;
                Ok(Values::Listed(values))
            }
            (None, None, Some(start), Some(factors)) => {
                self.require(
                    start,
                    gate.kind == GateKind::Setting && written.incumbent.is_none(),
                    "start_from is for a setting, in place of `incumbent`",
                )?;
                self.require(
                    factors,
                    counted(factors.get_ref().len()),
                    "this list must have 1 to 30 values",
                )?;
                let WrittenStart {
                    gate: source,
                    arm,
                    scale,
                } = start.get_ref();
                self.at(arm, self.gate(source)?.allows(arm.get_ref()))?;
                let factors = factors.get_ref().iter().filter_map(|factor| {
                    self.number(&Some(factor.clone()), 1e-6..=1e6).transpose()
                });
                Ok(Values::Around {
                    gate: source.get_ref().clone(),
                    arm: arm.get_ref().clone(),
                    scale_ppm: (self.number(scale, 1e-6..=1e6)?.unwrap_or(1.0) * 1e6).round()
                        as i64,
                    factors: factors.collect::<Result<_>>()?,
                })
            }
            _ => self.at(
                &written.gate,
                Err(anyhow!(
                    "give one of `challengers`, `sweep`, or `start_from` with `factors`"
                )),
            ),
        }
    }
}

fn names<'a>(lists: impl IntoIterator<Item = &'a List<String>>) -> Vec<String> {
    let names = lists.into_iter().flat_map(Spanned::get_ref);
    names.map(|name| name.get_ref().clone()).collect()
}
