//! What the probe asks of a host, and what it sees in return.

use std::fmt;

/// Something that can say what happens when a module runs.
pub trait Host {
    /// Runs one module. `None` means that this host cannot be asked, as when the trial needs a
    /// socket and there is no way to hand one over.
    ///
    /// # Errors
    ///
    /// If probing cannot go on at all.
    fn observe(&mut self, trial: &Trial) -> anyhow::Result<Option<Observation>>;
}

/// One module for a host to run.
#[derive(Debug)]
pub struct Trial {
    /// Its file name, by which a trace knows it.
    pub name: String,
    /// The module, in the text format.
    pub text: String,
    /// Whether it expects a listening socket with a client waiting.
    pub needs_client: bool,
}

/// What came of running a module.
#[derive(Debug, Clone)]
pub struct Observation {
    /// How the host ended.
    pub ending: Ending,
    /// What reached standard output.
    pub stdout: String,
    /// What reached standard error.
    pub stderr: String,
}

/// How a host's process ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// It exited with this status.
    Status(i32),
    /// This signal ended it.
    Signal(i32),
    /// It was still running when the probe stopped waiting, or when its trace stopped.
    Unfinished,
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Status(status) => write!(f, "the host exited with status {status}"),
            Self::Signal(signal) => write!(f, "signal {signal} ended the host"),
            Self::Unfinished => f.write_str("the host never finished"),
        }
    }
}
