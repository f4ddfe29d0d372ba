//! The errors that the API makes, and their passage through running guests.

use std::fmt;

use breakeven_runtime::{Cause, Fault};

use crate::store::{Core, StoreId};
use crate::{Error, Result, WasmBacktrace, format_err};

/// Why an import could not be satisfied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinkErrorKind {
    /// Nothing has its name.
    UnknownImport,
    /// What has its name has the wrong type.
    IncompatibleImport,
}

/// An import that could not be satisfied.
#[derive(Clone, Debug)]
pub struct LinkError {
    pub(crate) kind: LinkErrorKind,
    pub(crate) module: String,
    pub(crate) name: String,
    /// What follows the import's name in the message.
    pub(crate) detail: String,
}

impl LinkError {
    /// What is wrong.
    pub fn kind(&self) -> LinkErrorKind {
        self.kind
    }

    /// The name of the module that the import is from.
    pub fn module(&self) -> &str {
        &self.module
    }

    /// The import's name in that module.
    pub fn name(&self) -> &str {
        &self.name
    }
}

impl fmt::Display for LinkError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = match self.kind {
            LinkErrorKind::UnknownImport => "unknown import",
            LinkErrorKind::IncompatibleImport => "incompatible import type for",
        };
        let (module, name) = (self.module.escape_debug(), self.name.escape_debug());
        write!(f, "{what} `{module}::{name}`{}", self.detail)
    }
}

impl std::error::Error for LinkError {}

/// Says that a store holds an exception that was thrown and not caught.
///
/// [`Store::take_pending_exception`](crate::Store::take_pending_exception) gets the exception. A host
/// function that returns this error throws it on to its caller.
#[derive(Clone, Copy, Debug)]
pub struct ThrownException(pub(crate) StoreId);

impl fmt::Display for ThrownException {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("uncaught Wasm exception")
    }
}

impl std::error::Error for ThrownException {}

/// The error for a `what` of another store or engine.
#[cold]
pub(crate) fn foreign(what: &str, owner: &str) -> Error {
    format_err!("the {what} belongs to another {owner}")
}

/// For the methods whose signatures leave no other way to report a misuse.
#[inline]
#[track_caller]
pub(crate) fn or_panic<T>(result: Result<T>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{error:#}"),
    }
}

/// Fails unless `actual` is `expected`, with a message like "the function has 1 result, not 2".
#[inline]
pub(crate) fn check_count(subject: &str, expected: usize, noun: &str, actual: usize) -> Result<()> {
    if actual == expected {
        return Ok(());
    }
    let plural = if expected == 1 { "" } else { "s" };
    Err(format_err!(
        "{subject} {expected} {noun}{plural}, not {actual}"
    ))
}

/// Up to `most` of `choices`, escaped for a message, those most like `typed` first, each with its likeness.
pub(crate) fn nearest<S: AsRef<str>>(
    typed: &str,
    choices: impl Iterator<Item = S>,
    most: usize,
) -> impl Iterator<Item = (f64, String)> {
    // Comparing takes quadratic time, and a module's names may be of any length.
    let head = |name: &str| name.chars().take(80).collect::<String>();
    let typed = head(typed);
    let score = |choice: S| {
        let choice = head(choice.as_ref());
        (strsim::normalized_levenshtein(&typed, &choice), choice)
    };
    let mut scored: Vec<_> = choices.map(score).collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| a.1.cmp(&b.1)));
    let quote = |(score, name): (f64, String)| (score, name.escape_debug().to_string());
    scored.into_iter().take(most).map(quote)
}

/// The error for a cause other than an exception. A panic is resumed instead.
#[cold]
pub(crate) fn cause_to_error(cause: Cause) -> Error {
    match cause {
        Cause::Trap(trap) => trap.into(),
        Cause::Host(error) => *error.downcast().expect("this crate made the payload"),
        Cause::Panic(payload) => std::panic::resume_unwind(payload),
        Cause::Invalid(error) => error.into(),
        Cause::Resources(message) => Error::msg(message),
        Cause::Exception(_) => unreachable!("only running code throws"),
    }
}

impl Core {
    /// What the host sees of a call or an instantiation that did not return.
    #[cold]
    #[allow(
        clippy::boxed_local,
        reason = "unboxing stays out of the callers' code"
    )]
    pub(crate) fn fault_to_error(&mut self, fault: Box<Fault>) -> Error {
        let error = match fault.cause {
            Cause::Exception(exception) => self.set_pending(exception),
            cause => cause_to_error(cause),
        };
        // An error that has been through a host function has the fuller backtrace already.
        if fault.backtrace.is_empty() || error.is::<WasmBacktrace>() {
            return error;
        }
        error.context(WasmBacktrace::new(self.engine(), fault.backtrace))
    }

    /// What the guest sees of a host function's error.
    #[cold]
    pub(crate) fn error_to_cause(&mut self, error: Error) -> Cause {
        if let Some(&ThrownException(store)) = error.downcast_ref()
            && store == self.id()
            && let Some(exception) = self.state_mut().pending.take()
        {
            return Cause::Exception(exception);
        }
        Cause::Host(Box::new(error))
    }
}
