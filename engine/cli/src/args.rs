//! The command line's grammar. Each subcommand keeps its own options.

use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;
use breakeven::Config;
use breakeven::gates::Gates;
use clap::{Args, Parser, Subcommand};
use clap_complete::Shell;

use crate::commands::{cache, compile, gates, inspect, opcodes, probe, validate, wast};
use crate::exit::{self, Usage};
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
#[command(defer = true)]
pub enum Command {
    /// Run a module or a component
    Run(Box<run::Options>),
    /// Answer HTTP requests with a component
    #[cfg(feature = "serve")]
    Serve(Box<crate::serve::Options>),
    /// Compile a module or a component ahead of time, for `run --allow-precompiled`
    Compile(Box<compile::Options>),
    /// Show or clear the cache of compiled code
    Cache(cache::Options),
    /// Check that a module or a component is valid
    Validate(validate::Options),
    /// Show a module's sections, imports, exports, proposals and largest functions, or a component's world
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
    let command = parse_words(&words);
    match &command {
        Command::Run(options) => (options.rejoined(&words)).map_or(command, |it| parse_words(&it)),
        _ => command,
    }
}

fn parse_words(words: &[OsString]) -> Command {
    Cli::try_parse_from(words).map_or_else(
        |error| match words.get(2..).and_then(run::wasmtime::help) {
            Some(outcome) => std::process::exit(exit::report(outcome)),
            None => error.exit(),
        },
        |cli| cli.command,
    )
}

/// Whether the first argument is a path or one of `run`'s options, rather than a subcommand.
fn implies_run(first: &str) -> bool {
    first.contains(['.', '/'])
        || first.starts_with('-') && !["-h", "--help", "-V", "--version"].contains(&first)
        || !Command::has_subcommand(first) && first != "help" && Path::new(first).is_file()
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
        self.config_from(Gates::default())
    }

    /// The same, starting from other gates than the defaults.
    pub fn config_from(&self, mut gates: Gates) -> Result<Config> {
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
