//! The part of Breakeven's command line that a peer understands.

use anyhow::{Context, Result, bail};

pub(crate) const USAGE: &str =
    "usage: run|validate|embed [--timings FILE] [--fuel N] MODULE [ARGS]...";

/// A parsed command line.
pub struct Command {
    /// `run`, `validate` or `embed`.
    pub verb: String,
    /// Where to write the timings.
    pub timings: Option<String>,
    /// How much fuel the guest has, if it is metered.
    pub fuel: Option<u64>,
    /// The module's path, then its arguments.
    pub guest_args: Vec<String>,
}

impl Command {
    pub(crate) fn parse(mut args: impl Iterator<Item = String>) -> Result<Self> {
        let verb = args.next().context("no command given")?;
        let (mut timings, mut fuel) = (None, None);
        loop {
            let arg = args.next().context("no module given")?;
            let mut value = || args.next().with_context(|| format!("{arg} needs a value"));
            match arg.as_str() {
                "--timings" => timings = Some(value()?),
                "--fuel" => fuel = Some(value()?.parse().context("--fuel needs a count")?),
                flag if flag.starts_with("--") => bail!("unknown option {flag}"),
                _ => {
                    return Ok(Self {
                        verb,
                        timings,
                        fuel,
                        guest_args: std::iter::once(arg).chain(args).collect(),
                    });
                }
            }
        }
    }
}
