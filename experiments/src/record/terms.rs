//! The question, and the terms on which it is decided: a record's `plan`.

use serde::{Deserialize, Serialize};

use super::Timing;
use crate::rule::stats::{LOOKS, MAX, USUAL_LAST_LOOK};
use crate::words::words;

/// The unit that is a workload's own size.
pub const WORK_UNIT: &str = "work";
/// The unit of a workload whose size is how often it instantiates.
pub const INSTANTIATIONS_UNIT: &str = "instantiations";
/// The unit of a sample that is several runs in a row.
pub const RUNS_UNIT: &str = "runs";
/// The units that no run has to count.
pub const UNCOUNTED_UNITS: [&str; 3] = [WORK_UNIT, RUNS_UNIT, INSTANTIATIONS_UNIT];

words! {
    /// The cells that the verdict rests on.
    pub enum DecideOn {
        /// Every cell.
        All = "all",
        /// The last cell alone.
        Last = "last",
    }
}

words! {
    /// What a plan is judged on.
    #[derive(clap::ValueEnum)]
    pub enum Basis {
        /// The sum of the phases, or wall time.
        Time = "time",
        /// User and system time.
        Cpu = "cpu",
        /// Instructions, counted by callgrind.
        Instructions = "instructions",
    }
}

impl Basis {
    /// What a sentence calls it.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Time => "total time",
            Self::Cpu => "CPU time",
            Self::Instructions => "instructions",
        }
    }

    /// The same, to start a title or head a column.
    pub fn title(self) -> &'static str {
        match self {
            Self::Time => "Total time",
            Self::Cpu => "CPU time",
            Self::Instructions => "Instructions",
        }
    }
}

/// The question, and the terms on which it is decided.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Terms {
    /// What the experiment asks.
    pub question: String,
    /// The gate that the arms set.
    pub gate: Option<String>,
    /// What a cell's `units` counts.
    pub unit: String,
    /// What the arms are judged on.
    pub metric: Basis,
    /// Whether the arms report their phases.
    pub phases: bool,
    /// What a reader calls them.
    pub phase_names: [String; 3],
    /// The cells that the verdict rests on.
    pub decide_on: DecideOn,
    /// The workloads that must gain, if the rest need only not lose.
    pub niche: Vec<String>,
    /// What the arms combine: arm 1 + m has those in the bit mask m on.
    pub factors: Vec<String>,
    /// The fewest blocks in a stage.
    pub first_look: usize,
    /// The most.
    pub last_look: usize,
    /// The least gain worth having.
    pub margin_ppm: i64,
    /// The most time that one cell may lose.
    pub worst_loss_ppm: i64,
    /// The most that one cell's peak memory may grow.
    pub memory_loss_ppm: Option<i64>,
    /// The most that the 99th percentile of the runs' times may grow.
    pub p99_loss_ppm: Option<i64>,
    /// The most that the 99th percentile of the latencies within a run may grow.
    pub tail_loss_ppm: Option<i64>,
    /// Losses that a stage goes on until it has shown or ruled out.
    pub slower_ppm: Vec<i64>,
    /// Added to each end of an interval between two builds.
    pub widen_ppm: i64,
}

impl Default for Terms {
    fn default() -> Self {
        Self {
            question: String::new(),
            gate: None,
            unit: WORK_UNIT.into(),
            metric: Basis::Time,
            phases: true,
            phase_names: ["decode", "instantiate", "execute"].map(String::from),
            decide_on: DecideOn::All,
            niche: Vec::new(),
            factors: Vec::new(),
            first_look: LOOKS[0],
            last_look: USUAL_LAST_LOOK,
            margin_ppm: 30_000,
            worst_loss_ppm: 100_000,
            memory_loss_ppm: Some(100_000),
            p99_loss_ppm: None,
            tail_loss_ppm: None,
            slower_ppm: Vec::new(),
            widen_ppm: 0,
        }
    }
}

impl Terms {
    /// The usual terms, for arms that report two or three phases of these names, or none.
    pub fn with_phases(names: &[String]) -> Self {
        let usual = Self::default();
        Self {
            phases: !names.is_empty(),
            phase_names: match names {
                [first, second, last] => [first, second, last].map(String::clone),
                [first, last] => [first.clone(), String::new(), last.clone()],
                _ => usual.phase_names.clone(),
            },
            ..usual
        }
    }

    /// What a sample is judged on: nanoseconds or instructions, and at least one.
    pub fn total(&self, sample: &Timing) -> i64 {
        match self.metric {
            Basis::Time => sample.total_ns(self.phases),
            Basis::Cpu => 1000 * sample.cpu_us,
            Basis::Instructions => sample.instructions,
        }
        .clamp(1, MAX)
    }
}
