//! The command line's grammar. Each subcommand keeps its own options.

use std::ffi::OsString;

use anyhow::Result;
use breakeven::Config;
use breakeven::gates::Gates;
use clap::error::{ContextKind, ContextValue};
use clap::{Args, Parser, Subcommand};
use clap_complete::Shell;

use crate::commands::{gates, inspect, opcodes, probe, validate, wast};
use crate::exit::Usage;
use crate::run;

/// A WebAssembly engine that prepares each function only as far as it pays.
#[derive(Parser)]
#[command(name = "breakeven", version)]
#[command(
    after_help = "`breakeven MODULE [ARGS]...` is short for `breakeven run MODULE [ARGS]...`."
)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a module
    Run(Box<run::Options>),
    /// Check that a module is valid
    Validate(validate::Options),
    /// Show a module's sections, imports, exports, proposals and largest functions
    Inspect(inspect::Options),
    /// Run .wast scripts, and count their verdicts
    Wast(wast::Options),
    /// List each gate's values, default, state and deciding record
    Gates(gates::Options),
    /// List the opcodes with their encodings and observer classes
    Opcodes(opcodes::Options),
    /// Find out what a WASI host really does
    Probe(probe::Options),
    /// Print a completion script for a shell
    Completions {
        /// The shell
        shell: Shell,
    },
}

/// Reads the process's arguments, or exits with help or a usage error.
pub fn parse() -> Command {
    let mut words: Vec<OsString> = std::env::args_os().collect();
    if words
        .get(1)
        .is_some_and(|first| implies_run(&first.to_string_lossy()))
    {
        words.insert(1, "run".into());
    }
    let cli = Cli::try_parse_from(words);
    cli.unwrap_or_else(|error| with_tip(error).exit()).command
}

/// Says what stands here for one of wasmtime's groups of options, if that is the mistake.
fn with_tip(mut error: clap::Error) -> clap::Error {
    let option = error.get(ContextKind::InvalidArg).map(ToString::to_string);
    let instead = match option.as_deref() {
        Some("-W" | "--wasm") => "--fuel, --timeout, --max-memory or --gate PROPOSAL=on",
        Some("-S" | "--wasi") => "--dir, --env or --listen",
        Some("-O" | "--optimize" | "-C" | "--codegen") => "--gate; `breakeven gates` lists them",
        _ => return error,
    };
    let tip = format!("for this option of wasmtime's, use {instead}");
    error.insert(
        ContextKind::Suggested,
        ContextValue::StyledStrs(vec![tip.into()]),
    );
    error
}

/// Whether the first argument is a path or one of `run`'s options, rather than a subcommand.
fn implies_run(first: &str) -> bool {
    first.contains(['.', '/'])
        || first.starts_with('-') && !["-h", "--help", "-V", "--version"].contains(&first)
}

#[derive(Args)]
pub struct GateOptions {
    /// Set a gate; may be repeated. `breakeven gates` lists them
    #[arg(long = "gate", value_name = "NAME=VALUE")]
    assignments: Vec<String>,
}

impl GateOptions {
    /// The default configuration, with these gates set.
    pub fn config(&self) -> Result<Config> {
        let mut gates = Gates::default();
        for assignment in &self.assignments {
            gates
                .assign(assignment)
                .map_err(|error| Usage(error.to_string()))?;
        }
        let mut config = Config::new();
        config.gates(gates);
        Ok(config)
    }
}
