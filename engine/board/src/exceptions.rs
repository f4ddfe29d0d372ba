//! The assertions for which the engine's kind of refusal may differ from the script's.
//!
//! The module must still be refused. `docs/internals/board.md` lists the same entries.

use breakeven::gates::Proposal;

use crate::expect::Refusal;
use crate::feature_set::FeatureSet;

struct Exception {
    /// The folder in which it holds.
    fork: Option<Proposal>,
    asserted: Refusal,
    message: &'static str,
}

const EXCEPTIONS: &[Exception] = &[
    // Three assertions say that a memory size of 2^32 is malformed. Since memory64 a size is a
    // 64-bit number, and the core suite asserts that the same modules are invalid.
    Exception {
        fork: Some(Proposal::Threads),
        asserted: Refusal::Malformed,
        message: "i32 constant out of range",
    },
];

/// Whether the other kind of refusal satisfies this assertion too.
pub(crate) fn is_listed(set: FeatureSet, asserted: Refusal, message: &str) -> bool {
    EXCEPTIONS
        .iter()
        .any(|entry| (entry.fork, entry.asserted, entry.message) == (set.fork, asserted, message))
}
