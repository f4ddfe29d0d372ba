//! Judges what the engine did against what a command expects.

use std::fmt;
use std::sync::Arc;

use breakeven::text::Unfolded;
use breakeven::{
    Error, LinkError, LinkErrorKind, Module, ModuleError, ModuleErrorKind, ThrownException, Trap,
    Val,
};
use wast::{QuoteWat, QuoteWatTest};

use crate::exceptions;
use crate::feature_set::Engines;
use crate::report::Verdict;

/// A step's result, or why its command does not pass.
pub(crate) type Outcome<T = ()> = Result<T, Miss>;

/// Any verdict but `pass`, with its reason. An error from the engine converts to a `fail`.
#[derive(Clone)]
pub(crate) struct Miss {
    verdict: Verdict,
    reason: Arc<Error>,
}

impl Miss {
    fn new(verdict: Verdict, reason: impl fmt::Display) -> Self {
        let reason = Arc::new(Error::msg(reason.to_string()));
        Self { verdict, reason }
    }

    pub(crate) fn fail(reason: impl fmt::Display) -> Self {
        Self::new(Verdict::Fail, reason)
    }

    pub(crate) fn unsupported(reason: impl fmt::Display) -> Self {
        Self::new(Verdict::Unsupported, reason)
    }

    pub(crate) fn unimplemented(reason: impl fmt::Display) -> Self {
        Self::new(Verdict::Unimplemented, reason)
    }

    pub(crate) fn gated() -> Self {
        Self::new(Verdict::Gated, "a proposal is off")
    }

    pub(crate) fn verdict(&self) -> Verdict {
        self.verdict
    }

    /// Its reason, with every cause.
    #[cfg(feature = "components")]
    pub(crate) fn chain(&self) -> String {
        format!("{:#}", self.reason)
    }

    /// The same verdict for the commands that use a missing instance. It drops the engine's error,
    /// which they could mistake for the trap that they expect.
    pub(crate) fn for_dependents(&self) -> Self {
        Self::new(self.verdict, "an earlier module gave no instance")
    }
}

impl From<Error> for Miss {
    fn from(error: Error) -> Self {
        Self {
            verdict: Verdict::Fail,
            reason: Arc::new(error),
        }
    }
}

impl fmt::Display for Miss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.reason.root_cause())
    }
}

/// Passes if `outcome` is an error of type `E` for which `is_wanted` holds.
fn error<E>(outcome: Outcome<Vec<Val>>, wanted: &str, is_wanted: impl Fn(&E) -> bool) -> Outcome
where
    E: std::error::Error + Send + Sync + 'static,
{
    match outcome {
        Ok(values) => Err(Miss::fail(format!(
            "expected {wanted}, got success with {values:?}"
        ))),
        Err(miss) if miss.verdict != Verdict::Fail => Err(miss),
        Err(miss) if miss.reason.downcast_ref().is_some_and(is_wanted) => Ok(()),
        Err(miss) => Err(Miss::fail(format!("expected {wanted}, got: {miss}"))),
    }
}

/// Passes on the trap that `message` names, and on no other.
pub(crate) fn trap(outcome: Outcome<Vec<Val>>, message: &str) -> Outcome {
    // As in "uninitialized element 2": the engine's traps do not carry the index.
    let name = message.trim_end_matches(|c: char| c.is_ascii_digit() || c == ' ');
    error(outcome, &format!("the trap {message:?}"), |trap: &Trap| {
        trap.message().starts_with(name)
    })
}

/// Passes on an uncaught exception.
pub(crate) fn exception(outcome: Outcome<Vec<Val>>) -> Outcome {
    error(outcome, "an exception", |_: &ThrownException| true)
}

/// Passes on the link error that `message` names.
pub(crate) fn unlinkable(outcome: Outcome<Vec<Val>>, message: &str) -> Outcome {
    let wanted = format!("the link error {message:?}");
    error(outcome, &wanted, |error: &LinkError| {
        let name = match error.kind() {
            LinkErrorKind::UnknownImport => "unknown import",
            LinkErrorKind::IncompatibleImport => "incompatible import type",
        };
        name.starts_with(message)
    })
}

/// The two ways in which a script can expect a module to be refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    Malformed,
    Invalid,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Malformed => "a malformed module",
            Self::Invalid => "an invalid module",
        })
    }
}

/// Passes if the module is refused in the way `asserted`.
pub(crate) fn refusal(
    engines: &Engines,
    source: QuoteWat<'_>,
    asserted: Refusal,
    message: &str,
) -> Outcome {
    let set = engines.set;
    let other = |got: &dyn fmt::Display| {
        Miss::fail(format!("expected {asserted} ({message:?}), got {got}"))
    };
    let (actual, miss) = match encode(source) {
        Err(miss) if miss.verdict == Verdict::Fail => (Refusal::Malformed, miss),
        Err(miss) => return Err(miss),
        Ok(bytes) => {
            let Err(error) = Module::from_binary(&engines.tested, &bytes) else {
                return Err(other(&"a valid one"));
            };
            let kind = error.downcast_ref().map(ModuleError::kind);
            let miss = Miss::from(error);
            match kind {
                Some(ModuleErrorKind::Malformed) => (Refusal::Malformed, miss),
                Some(ModuleErrorKind::Invalid) => (Refusal::Invalid, miss),
                Some(ModuleErrorKind::Gated { proposal }) if set.proposals.contains(proposal) => {
                    return Err(Miss::gated());
                }
                // The script's language has no such feature, in its grammar or in its typing rules.
                Some(ModuleErrorKind::Gated { .. } | ModuleErrorKind::Unsupported) => return Ok(()),
                _ => return Err(other(&format_args!("another refusal: {miss}"))),
            }
        }
    };
    if actual == asserted || exceptions::is_listed(set, asserted, message) {
        return Ok(());
    }
    Err(other(&format_args!("{actual}: {miss}")))
}

/// The verdict on a module that the engine refused and the script takes to be valid.
pub(crate) fn unexpected_refusal(error: Error) -> Miss {
    match error.downcast_ref().map(ModuleError::kind) {
        Some(ModuleErrorKind::Gated { .. }) => Miss::gated(),
        Some(ModuleErrorKind::Unsupported) => Miss::unimplemented(error),
        _ => error.into(),
    }
}

/// The module's binary form. Text that does not parse is a `fail`.
pub(crate) fn encode(mut source: QuoteWat<'_>) -> Outcome<Vec<u8>> {
    #[cfg(not(feature = "components"))]
    if let QuoteWat::QuoteComponent(..) | QuoteWat::Wat(wast::Wat::Component(_)) = source {
        return Err(Miss::unsupported("a component"));
    }
    let unparsed = |error: wast::Error| Miss::fail(error.message());
    match source.to_test().map_err(unparsed)? {
        QuoteWatTest::Binary(bytes) => Ok(bytes),
        QuoteWatTest::Text(text) => Unfolded::new(str::from_utf8(&text).map_err(Miss::fail)?)
            .and_then(|unfolded| unfolded.assemble())
            .map_err(unparsed),
    }
}
