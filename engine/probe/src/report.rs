//! The probe's result, as a table and as JSON.

use std::collections::BTreeMap;
use std::fmt;

use anstyle::{AnsiColor, Style};
use serde::ser::{Serialize, SerializeStruct, Serializer};

/// What a host does with one function. After `Untrusted`, the states go from best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    /// Its checks could not be believed, because a function that they need did not pass.
    Untrusted,
    /// Every check held.
    Pass,
    /// It reports success, but the effect is missing or a value is out of spec.
    Partial,
    /// It returned an error, or the host crashed or hung.
    Failed,
    /// The import does not resolve.
    Absent,
}

impl State {
    const ALL: [Self; 5] = [
        Self::Pass,
        Self::Partial,
        Self::Failed,
        Self::Absent,
        Self::Untrusted,
    ];

    fn style(self) -> Style {
        match self {
            Self::Pass => AnsiColor::Green.on_default(),
            Self::Partial => AnsiColor::Yellow.on_default(),
            Self::Failed | Self::Absent => AnsiColor::Red.on_default(),
            Self::Untrusted => Style::new().dimmed(),
        }
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Untrusted => "untrusted: dependency failed",
            Self::Pass => "pass",
            Self::Partial => "partial",
            Self::Failed => "failed",
            Self::Absent => "absent",
        })
    }
}

/// What was found about one function.
#[derive(Debug, Clone)]
pub struct Finding {
    /// The function's name.
    pub function: &'static str,
    /// The section in which it is first checked.
    pub section: &'static str,
    /// The worst result among its checks that could be trusted.
    pub state: State,
    /// Why it did not pass.
    pub reason: Option<String>,
}

/// A finding for each function. `Display` gives a table, which `{:#}` colours.
#[derive(Debug, Clone, Default)]
pub struct Report {
    findings: Vec<Finding>,
}

impl Report {
    /// The findings, from base to high level.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// The state of the function of that name.
    pub fn state(&self, function: &str) -> Option<State> {
        self.findings
            .iter()
            .find(|finding| finding.function == function)
            .map(|finding| finding.state)
    }

    /// A later check can make a function's state worse. It cannot vouch for one that an earlier,
    /// more basic check had to leave untrusted.
    pub(crate) fn add(&mut self, new: Finding) {
        match self
            .findings
            .iter_mut()
            .find(|old| old.function == new.function)
        {
            Some(old) if new.state > old.state.max(State::Pass) => {
                *old = Finding {
                    section: old.section,
                    ..new
                };
            }
            Some(_) => {}
            None => self.findings.push(new),
        }
    }

    fn sections(&self) -> impl Iterator<Item = &[Finding]> {
        self.findings.chunk_by(|a, b| a.section == b.section)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for section in self.sections() {
            writeln!(f, "{}", section[0].section)?;
            for Finding {
                function,
                state,
                reason,
                ..
            } in section
            {
                let style = if f.alternate() {
                    state.style()
                } else {
                    Style::new()
                };
                let reason = reason
                    .as_ref()
                    .map(|reason| format!(" ({reason})"))
                    .unwrap_or_default();
                writeln!(f, "  {function:<24} {style}{state}{style:#}{reason}")?;
            }
        }
        let totals = State::ALL.map(|state| {
            let count = self
                .findings
                .iter()
                .filter(|finding| finding.state == state)
                .count();
            format!("{count} {}", format!("{state:?}").to_lowercase())
        });
        write!(f, "\n{}", totals.join(", "))
    }
}

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let by_function = |value: fn(&Finding) -> Option<String>| -> BTreeMap<_, _> {
            self.findings
                .iter()
                .filter_map(|finding| Some((finding.function, value(finding)?)))
                .collect()
        };
        let sections = self.sections().map(|section| {
            let functions: Vec<_> = section.iter().map(|finding| finding.function).collect();
            serde_json::json!({ "name": section[0].section, "functions": functions })
        });
        let mut report = serializer.serialize_struct("Report", 3)?;
        report.serialize_field(
            "functions",
            &by_function(|finding| Some(finding.state.to_string())),
        )?;
        report.serialize_field("reasons", &by_function(|finding| finding.reason.clone()))?;
        report.serialize_field("sections", &sections.collect::<Vec<_>>())?;
        report.end()
    }
}
