//! Verdicts, their tallies, and the board as a table.

use std::fmt;
use std::ops::AddAssign;

use serde::Serialize;

/// What became of one command of a script.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// The engine gave the answer that the script expects.
    Pass,
    /// The engine gave another answer.
    Fail,
    /// The harness cannot put the question.
    Unsupported,
    /// The command needs a proposal that is off, or follows from one that does.
    Gated,
    /// The question was put, and the engine has nothing to answer it with.
    Unimplemented,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Pass => "pass",
            Self::Fail => "fail",
            Self::Unsupported => "unsupported",
            Self::Gated => "gated",
            Self::Unimplemented => "unimplemented",
        })
    }
}

/// How many commands got each verdict.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Tally {
    /// Commands with the verdict [`Verdict::Pass`].
    pub pass: u64,
    /// Commands with the verdict [`Verdict::Fail`].
    pub fail: u64,
    /// Commands with the verdict [`Verdict::Unsupported`].
    pub unsupported: u64,
    /// Commands with the verdict [`Verdict::Gated`].
    pub gated: u64,
    /// Commands with the verdict [`Verdict::Unimplemented`].
    pub unimplemented: u64,
}

impl Tally {
    /// The number of commands, which no gate changes.
    pub fn total(&self) -> u64 {
        self.columns().iter().map(|(_, count)| count).sum()
    }

    /// Whether every command passed or was gated.
    pub fn is_green(&self) -> bool {
        self.pass + self.gated == self.total()
    }

    pub(crate) fn count(&mut self, verdict: Verdict) {
        *match verdict {
            Verdict::Pass => &mut self.pass,
            Verdict::Fail => &mut self.fail,
            Verdict::Unsupported => &mut self.unsupported,
            Verdict::Gated => &mut self.gated,
            Verdict::Unimplemented => &mut self.unimplemented,
        } += 1;
    }

    fn columns(&self) -> [(Verdict, u64); 5] {
        [
            (Verdict::Pass, self.pass),
            (Verdict::Fail, self.fail),
            (Verdict::Unsupported, self.unsupported),
            (Verdict::Gated, self.gated),
            (Verdict::Unimplemented, self.unimplemented),
        ]
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.pass += other.pass;
        self.fail += other.fail;
        self.unsupported += other.unsupported;
        self.gated += other.gated;
        self.unimplemented += other.unimplemented;
    }
}

/// A command that neither passed nor was gated.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Failure {
    /// The line on which the command starts, counted from 1.
    pub line: usize,
    /// The command's verdict.
    pub verdict: Verdict,
    /// What was expected, and what happened.
    pub message: String,
}

/// The board for one script.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct FileReport {
    /// The script's path, as it was given.
    pub path: String,
    /// The script's verdicts.
    #[serde(flatten)]
    pub tally: Tally,
    /// Each command that neither passed nor was gated, in the script's order.
    pub failures: Vec<Failure>,
}

/// The board for a set of scripts.
///
/// It displays as the failures, a row for each script that did not wholly pass, and the totals.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Report {
    /// The sum over all scripts.
    #[serde(flatten)]
    pub tally: Tally,
    /// Each script's own board.
    pub files: Vec<FileReport>,
}

impl Report {
    /// Whether every command passed or was gated.
    pub fn is_green(&self) -> bool {
        self.tally.is_green()
    }
}

impl FromIterator<FileReport> for Report {
    fn from_iter<I: IntoIterator<Item = FileReport>>(files: I) -> Self {
        let mut report = Self::default();
        for file in files {
            report.tally += file.tally;
            report.files.push(file);
        }
        report
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for file in self.files.iter().filter(|file| !file.failures.is_empty()) {
            for failure in &file.failures {
                let (line, verdict) = (failure.line, failure.verdict);
                writeln!(f, "{}:{line}: {verdict}: {}", file.path, failure.message)?;
            }
            writeln!(f)?;
        }

        let width = |verdict: Verdict| verdict.to_string().len().max(6);
        let row = |f: &mut fmt::Formatter<'_>, tally: &Tally, label: &str| {
            for (verdict, count) in tally.columns() {
                write!(f, "{count:>0$}  ", width(verdict))?;
            }
            writeln!(f, "{label}")
        };
        for (verdict, _) in self.tally.columns() {
            write!(f, "{verdict:>0$}  ", width(verdict))?;
        }
        writeln!(f, "script")?;
        for file in &self.files {
            if file.tally.pass != file.tally.total() {
                row(f, &file.tally, &file.path)?;
            }
        }
        let (commands, scripts) = (self.tally.total(), self.files.len());
        let plural = if scripts == 1 { "" } else { "s" };
        let label = format!("total: {commands} in {scripts} script{plural}");
        row(f, &self.tally, &label)
    }
}
