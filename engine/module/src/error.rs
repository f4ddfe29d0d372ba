//! Why a module was refused.

use std::fmt;

use crate::{Proposal, Proposals};

/// The result of decoding or validating.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The ways in which a module can be refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The bytes do not follow the binary grammar.
    Malformed,
    /// The module is well formed but breaks a typing rule.
    Invalid,
    /// The module needs a proposal whose gate is off.
    Gated {
        /// The first such proposal that the module uses.
        proposal: Proposal,
    },
    /// The module is past one of the engine's stated limits.
    Limit,
    /// The bytes use something outside Wasm 3.0 that no gate turns on.
    Unsupported,
}

/// A refusal, with the byte offset of its cause.
///
/// It is boxed so that a `Result` fits in registers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    kind: ErrorKind,
    offset: usize,
    message: String,
    func: Option<u32>,
    missing: Proposals,
}

impl Error {
    /// An error of `kind` at byte `offset` of the module.
    #[cold]
    #[inline(never)]
    pub fn new(kind: ErrorKind, offset: usize, message: impl fmt::Display) -> Self {
        let missing = match kind {
            ErrorKind::Gated { proposal } => Proposals::NONE.with(proposal),
            _ => Proposals::NONE,
        };
        let message = message.to_string();
        Self(Box::new(Details {
            kind,
            offset,
            message,
            func: None,
            missing,
        }))
    }

    #[cold]
    pub(crate) fn malformed(offset: usize, message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Malformed, offset, &message as &dyn fmt::Display)
    }

    #[cold]
    pub(crate) fn invalid(offset: usize, message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Invalid, offset, &message as &dyn fmt::Display)
    }

    /// An index that is past the end of the index space of `what`.
    #[cold]
    pub(crate) fn unknown(offset: usize, what: impl fmt::Display, index: u32) -> Self {
        Self::invalid(offset, format_args!("unknown {what} {index}"))
    }

    pub(crate) fn in_func(mut self, func: u32) -> Self {
        self.0.func = Some(func);
        self
    }

    pub(crate) fn at(mut self, offset: usize) -> Self {
        self.0.offset = offset;
        self
    }

    pub(crate) fn also_missing(mut self, proposals: Proposals) -> Self {
        self.0.missing = self.0.missing.union(proposals);
        self
    }

    /// The way in which the module was refused.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Where in the module's bytes the cause lies.
    pub fn offset(&self) -> usize {
        self.0.offset
    }

    /// The cause. It begins with the spec suite's wording, where the suite has one.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The index of the function whose body holds the cause, if one does.
    pub fn func(&self) -> Option<u32> {
        self.0.func
    }

    /// The proposals that the module is known to need and whose gates are off.
    pub fn missing_proposals(&self) -> Proposals {
        self.0.missing
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details {
            offset,
            message,
            func,
            missing,
            ..
        } = &*self.0;
        write!(f, "{message} (")?;
        if let Some(func) = func {
            write!(f, "in function {func}, ")?;
        }
        write!(f, "at byte offset {offset:#x})")?;
        if !missing.is_empty() {
            write!(f, "; to run this module, pass")?;
            for proposal in missing.iter() {
                write!(f, " --gate {proposal}=on")?;
            }
        }
        Ok(())
    }
}

impl std::error::Error for Error {}
