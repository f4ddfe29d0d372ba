//! Named switches for proposals and strategies.

mod proposal;
mod registry;

use std::fmt;

pub use proposal::{Proposal, Proposals};
use registry::{COUNT, REGISTRY};
pub use registry::{Gate, GateInfo, GateKind, GateState};

/// The values of [`Gate::Endtable`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Endtable {
    /// Search forward for the target when a branch is taken.
    Scan,
    /// Build every function's side table while validating.
    Eager,
    /// Build a function's side table at its first call.
    Lazy,
}

/// The values of [`Gate::Baseline`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Baseline {
    /// Never compile.
    Off,
    /// Compile every function at load.
    Eager,
    /// Compile a function at its first call.
    Lazy,
    /// Compile a function once it passes the threshold.
    Hot,
}

/// The values of [`Gate::Optimize`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Optimize {
    /// Never optimize.
    Off,
    /// Optimize every function at load.
    Eager,
    /// Optimize a function once it passes the threshold.
    Hot,
}

impl Gate {
    /// Its entry in the registry.
    pub fn info(self) -> &'static GateInfo {
        &REGISTRY[self as usize]
    }

    /// The gate called `name`.
    pub fn from_name(name: &str) -> Result<Self, GateError> {
        let found = REGISTRY.iter().find(|info| info.name == name);
        found.map(|info| info.gate).ok_or_else(|| {
            let hint = suggestion(name, REGISTRY.iter().map(|info| info.name));
            GateError(format!("there is no gate `{name}`; {hint}"))
        })
    }
}

/// A gate's name or value that the registry does not have.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GateError(String);

impl fmt::Display for GateError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for GateError {}

/// The nearest of `choices` to `typed` if one is near, and all of them.
fn suggestion<'a>(typed: &str, choices: impl Iterator<Item = &'a str>) -> String {
    let choices: Vec<_> = choices.collect();
    let scored = choices
        .iter()
        .map(|choice| (strsim::jaro(typed, choice), choice));
    let all = choices.join(", ");
    match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((score, nearest)) if score > 0.7 => {
            format!("did you mean `{nearest}`? The choices are {all}")
        }
        _ => format!("the choices are {all}"),
    }
}

/// A value for every gate.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Gates {
    /// For each gate, the position of its value in its list, or its number.
    values: [u32; COUNT],
    single_table: bool,
}

static DEFAULTS: Gates = {
    let mut values = [0; COUNT];
    let mut index = 0;
    while index < COUNT {
        let info = &REGISTRY[index];
        values[index] = info
            .parse(info.default)
            .expect("a default is one of its gate's values");
        index += 1;
    }
    Gates {
        values,
        single_table: false,
    }
};

impl Default for Gates {
    #[inline(never)]
    fn default() -> Self {
        DEFAULTS
    }
}

impl Gates {
    /// Every entry of the registry.
    pub fn all() -> &'static [GateInfo] {
        &REGISTRY
    }

    /// Sets a gate by its name.
    ///
    /// Turning a proposal on turns on what it builds on; turning one off turns off what builds on it.
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), GateError> {
        let gate = Gate::from_name(name)?;
        let info = gate.info();
        let parsed = info.parse(value).ok_or_else(|| {
            let hint = match info.values {
                [] => format!("it takes a whole number from 0 to {}", u32::MAX),
                values => suggestion(value, values.iter().copied()),
            };
            GateError(format!("the gate `{name}` has no value `{value}`; {hint}"))
        })?;
        match Proposal::ALL
            .iter()
            .find(|proposal| proposal.gate() == gate)
        {
            Some(&proposal) => self.set_proposal(proposal, parsed != 0),
            None => self.values[gate as usize] = parsed,
        }
        Ok(())
    }

    /// Sets a gate from `NAME=VALUE`.
    pub fn assign(&mut self, assignment: &str) -> Result<(), GateError> {
        let (name, value) = assignment.split_once('=').ok_or_else(|| {
            GateError(format!(
                "`{assignment}` has no value; write NAME=VALUE, as in simd=on"
            ))
        })?;
        self.set(name.trim(), value.trim())
    }

    /// A gate's value, as [`set`](Self::set) takes it.
    pub fn get(&self, gate: Gate) -> String {
        let number = self.number(gate);
        match gate.info().values {
            [] => number.to_string(),
            values => values[number as usize].to_owned(),
        }
    }

    /// Turns a proposal on with what it builds on, or off with what builds on it.
    pub fn set_proposal(&mut self, proposal: Proposal, on: bool) {
        for &other in Proposal::ALL {
            let (upper, lower) = if on {
                (proposal, other)
            } else {
                (other, proposal)
            };
            if std::iter::successors(Some(upper), |upper| upper.builds_on())
                .any(|base| base == lower)
            {
                self.values[other.gate() as usize] = on.into();
            }
        }
    }

    /// These gates with exactly `proposals` on, and what they build on.
    #[must_use]
    pub fn with_proposals(mut self, proposals: Proposals) -> Self {
        Proposal::ALL
            .iter()
            .for_each(|&proposal| self.set_proposal(proposal, false));
        proposals
            .iter()
            .for_each(|proposal| self.set_proposal(proposal, true));
        self
    }

    /// The proposals that are on, and what they build on.
    pub fn proposals(&self) -> Proposals {
        let on = Proposal::ALL
            .iter()
            .copied()
            .filter(|proposal| self.is_on(proposal.gate()));
        on.flat_map(|proposal| [Some(proposal), proposal.builds_on()])
            .flatten()
            .collect()
    }

    /// Whether modules may use `proposal`.
    pub fn allows(&self, proposal: Proposal) -> bool {
        self.proposals().contains(proposal)
    }

    /// Makes a module with two tables invalid, as it was in Wasm 1.0.
    ///
    /// This is no gate: it serves test scripts that were forked from an older suite.
    pub fn set_single_table(&mut self, single: bool) {
        self.single_table = single;
    }

    /// Whether a module may have only one table.
    pub fn single_table(&self) -> bool {
        self.single_table
    }

    /// Whether `gate` has any value but its first, or a number other than 0.
    #[inline]
    pub fn is_on(&self, gate: Gate) -> bool {
        self.number(gate) != 0
    }

    /// A numeric gate's value, or the position of another gate's value in its list.
    #[inline]
    pub fn number(&self, gate: Gate) -> u32 {
        self.values[gate as usize]
    }

    /// The value of [`Gate::Endtable`].
    #[inline]
    pub fn endtable(&self) -> Endtable {
        [Endtable::Scan, Endtable::Eager, Endtable::Lazy][self.number(Gate::Endtable) as usize]
    }

    /// The value of [`Gate::Baseline`].
    #[inline]
    pub fn baseline(&self) -> Baseline {
        use Baseline::{Eager, Hot, Lazy, Off};
        [Off, Eager, Lazy, Hot][self.number(Gate::Baseline) as usize]
    }

    /// The value of [`Gate::Optimize`].
    #[inline]
    pub fn optimize(&self) -> Optimize {
        [Optimize::Off, Optimize::Eager, Optimize::Hot][self.number(Gate::Optimize) as usize]
    }
}

impl fmt::Debug for Gates {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map()
            .entries(REGISTRY.iter().map(|info| (info.name, self.get(info.gate))))
            .finish()
    }
}
