//! What a record keeps of the board: the correctness check's outcome under each arm.

use serde::{Deserialize, Serialize};

use crate::words::words;

words! {
    /// What stands in place of a board when the suite was not at hand.
    pub enum Unchecked {
        /// The only value.
        NotChecked = "not checked",
    }
}

/// The check under each arm.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Board {
    /// The suite was not run.
    Unchecked(Unchecked),
    /// It was.
    Checked {
        /// The suite's hash.
        suite: String,
        /// Its outcome under each arm.
        arms: Vec<Tally>,
    },
}

impl Board {
    /// Whether the suite is known to read differently under two arms.
    pub fn differs(&self, a: usize, b: usize) -> bool {
        matches!(self, Self::Checked { arms, .. } if arms[a] != arms[b])
    }
}

/// The board's five columns, or how they move.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Columns {
    /// Assertions that hold.
    pub pass: i64,
    /// Assertions that do not.
    pub fail: i64,
    /// Those that the harness cannot ask.
    pub unsupported: i64,
    /// Those that need a proposal that is off.
    pub gated: i64,
    /// Those that nothing exists to answer.
    pub unimplemented: i64,
}

impl Columns {
    /// Each column's name and value.
    pub fn named(self) -> [(&'static str, i64); 5] {
        let Self {
            pass,
            fail,
            unsupported,
            gated,
            unimplemented,
        } = self;
        [
            ("pass", pass),
            ("fail", fail),
            ("unsupported", unsupported),
            ("gated", gated),
            ("unimplemented", unimplemented),
        ]
    }

    /// How each column has moved since `before`.
    pub fn since(self, before: Self) -> Self {
        Self {
            pass: self.pass - before.pass,
            fail: self.fail - before.fail,
            unsupported: self.unsupported - before.unsupported,
            gated: self.gated - before.gated,
            unimplemented: self.unimplemented - before.unimplemented,
        }
    }
}

impl std::fmt::Display for Columns {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(
            &self
                .named()
                .map(|(name, by)| format!("{by:+} {name}"))
                .join(", "),
        )
    }
}

/// The board under one arm.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    /// The totals.
    #[serde(flatten)]
    pub totals: Columns,
    /// A hash of each script's columns, so that changes which cancel out still show.
    pub scripts: String,
}
