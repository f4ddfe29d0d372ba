//! Every gate, as the build script compiles it from `gates.toml`.

/// What a gate changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GateKind {
    /// Which modules are accepted.
    Proposal,
    /// Only speed and memory.
    Strategy,
    /// A number that tunes a strategy.
    Setting,
    /// A mode for testing the engine, which is never the default.
    Test,
}

impl GateKind {
    /// The word for it in the registry.
    pub fn name(self) -> &'static str {
        match self {
            Self::Proposal => "proposal",
            Self::Strategy => "strategy",
            Self::Setting => "setting",
            Self::Test => "test",
        }
    }
}

/// What has been decided about a gate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GateState {
    /// Nothing yet.
    Experimental,
    /// Its default was changed, on evidence.
    Accepted,
    /// Its default was kept, on evidence.
    Declined,
}

impl GateState {
    /// The word for it in the registry.
    pub fn name(self) -> &'static str {
        match self {
            Self::Experimental => "experimental",
            Self::Accepted => "accepted",
            Self::Declined => "declined",
        }
    }
}

/// One entry of the registry.
#[derive(Debug)]
pub struct GateInfo {
    /// The gate.
    pub gate: Gate,
    /// Its name, as in `--gate NAME=VALUE`.
    pub name: &'static str,
    /// One sentence on what it does.
    pub description: &'static str,
    /// What it changes.
    pub kind: GateKind,
    /// The values that it takes, or none if it takes a number.
    pub values: &'static [&'static str],
    /// Its value unless it is set.
    pub default: &'static str,
    /// What has been decided about it.
    pub state: GateState,
    /// The record that decided it, or the empty string.
    pub record: &'static str,
}

impl GateInfo {
    /// The position of `value` among the gate's values, or the number that it spells.
    pub(super) const fn parse(&self, value: &str) -> Option<u32> {
        if self.values.is_empty() {
            return match u32::from_str_radix(value, 10) {
                Ok(number) => Some(number),
                Err(_) => None,
            };
        }
        let mut position = 0;
        while position < self.values.len() {
            if self.values[position].eq_ignore_ascii_case(value) {
                return Some(position as u32);
            }
            position += 1;
        }
        None
    }
}

include!(concat!(env!("OUT_DIR"), "/gates.rs"));
