//! What `lab.toml` says of other programs, and of the speed to reach beside them.

use serde::Deserialize;
use toml::Spanned;

use super::config::name;
use super::places::Places;
use super::template::Template;
use crate::record::Span;
use crate::rule::Class;

/// The defaults of `bench peers`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Peers {
    pub workloads: Vec<String>,
    pub sizes: Vec<String>,
    /// Each is `PEER` or `PEER:SIZE`.
    pub leave_out: Vec<String>,
    /// Unrelated peers, two of which settle a workload's right answer by agreeing.
    pub references: Vec<String>,
    /// How to get the peers.
    pub hint: Option<String>,
}

/// Another program that runs the same workloads.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Peer {
    #[serde(deserialize_with = "name")]
    pub name: String,
    /// None, if it is the project's own program, run in another way.
    pub program: Option<Places>,
    pub interpreter: Option<Places>,
    /// In place of the project's own.
    pub command: Option<Spanned<Template>>,
    /// Prints its version, for the record.
    pub version: Option<Spanned<Template>>,
    /// Runs once for each module, and leaves in `{cache}` what `command` needs.
    pub prepare: Option<Spanned<Template>>,
    /// How many untimed runs fill its cache before its first sample.
    #[serde(default)]
    pub warm: u16,
    /// Whether it reports no phases.
    #[serde(default)]
    pub whole_process: bool,
    /// The only workloads, and sets of them, that it runs; none means all.
    #[serde(default)]
    pub workloads: Vec<String>,
    /// The only sizes that it runs; none means all.
    #[serde(default)]
    pub sizes: Vec<String>,
    ranked: Option<bool>,
    rival: Option<bool>,
}

impl Peer {
    /// Whether it takes part without being named.
    pub fn is_ranked(&self) -> bool {
        self.ranked != Some(false)
    }

    /// Whether it can be the best peer. Any other is there for reference.
    pub fn is_rival(&self) -> bool {
        self.is_ranked() && self.rival.unwrap_or(self.program.is_some())
    }
}

/// A figure that sums `bench peers` up, and the speed that it should reach.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Target {
    pub name: String,
    /// The peer whose speed it is, unless it is the project's.
    pub of: Option<Spanned<String>>,
    /// Those whose best it is set against; none means every rival.
    #[serde(default)]
    pub against: Vec<Spanned<String>>,
    /// The workloads, and sets of them, that count; none means all.
    #[serde(default)]
    pub workloads: Vec<String>,
    /// The length of the runs that count.
    pub length: Option<Class>,
    #[serde(default)]
    pub measure: Span,
    /// Whether it is of the worst workload and size, and not the mean of all.
    #[serde(default)]
    pub worst: bool,
    /// How many times as fast to be.
    pub speed: Option<Spanned<f64>>,
}

/// How `workloads size` uses the peers.
#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sizing {
    /// The peer whose execution sets the small sizes.
    pub yardstick: Option<String>,
    /// How many times faster the peer is that stands in where that one cannot run a workload.
    pub stand_in_speedup: f64,
    /// The sets whose `short` is set by the yardstick too.
    pub by_execution: Vec<String>,
    /// The peers that are worth running at the size `long`; none means all.
    pub long_peers: Vec<String>,
}

impl Default for Sizing {
    fn default() -> Self {
        Self {
            yardstick: None,
            stand_in_speedup: 1.0,
            by_execution: Vec::new(),
            long_peers: Vec::new(),
        }
    }
}
