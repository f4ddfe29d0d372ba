//! The command line.

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

use crate::commands::{
    Exit, adr, audit, bench, bisect, calibrate, compare, explain, export, flip, forecast, history,
    init, new, recheck, review, status, threshold, verify, workloads,
};
use crate::measure::process::Interrupted;
use crate::project::Project;

/// Measures what a strategy costs against what it saves, finds the break-even, and keeps a record.
#[derive(Parser)]
#[command(name = "breakeven-lab", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// The folder of records [default: results/]
    #[arg(long, global = true, value_name = "DIR", help_heading = "Places")]
    results: Option<PathBuf>,
    /// The check's folder of scripts, for the board [default: as lab.toml says]
    #[arg(
        long,
        global = true,
        value_name = "DIR",
        env = "BREAKEVEN_SUITE",
        help_heading = "Places"
    )]
    suite: Option<PathBuf>,
    /// A manifest of workloads to use instead of the project's
    #[arg(
        long,
        global = true,
        value_name = "FILE",
        env = "BREAKEVEN_CORPUS",
        help_heading = "Places"
    )]
    corpus: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Command {
    /// Write a lab.toml, which makes this folder a project
    Init(init::Args),
    /// Run a gate's plan, or `peers`, and write a record
    Bench(bench::Args),
    /// Compare any commands, commits or gates
    Compare(Box<compare::Args>),
    /// Find the commit at which the project got slower
    Bisect(bisect::Args),
    /// Plot each workload over commits and machines, and say where each verdict holds
    History(history::Args),
    /// Say where the difference in a record lies: by phase and by function
    Explain(explain::Args),
    /// Write a plan for a gate, to edit and commit
    New {
        /// A strategy or a setting
        gate: String,
    },
    /// Draft a forecast of how a proposal will move the board, without running it
    Forecast {
        /// A proposal
        gate: String,
        /// Its scripts [default: those named for it, or else all that have gated assertions]
        scripts: Vec<String>,
    },
    /// Make an accepted value the default, in a commit of its own with its ADR
    Flip {
        /// A gate whose newest record is an accept, or a proposal with a forecast
        gate: String,
    },
    /// Record that a gate keeps its incumbent, in a commit of its own with its ADR
    Decline {
        /// A gate whose newest record is a decline, or shows no measurable gain
        gate: String,
    },
    /// Show each gate's state, break-even and evidence
    Status(status::Args),
    /// Rerun decided plans, and say which verdicts no longer hold
    Recheck(recheck::Args),
    /// Measure this machine's noise, and the least margin that it can resolve
    Calibrate(calibrate::Args),
    /// Write the Markdown for a pull request
    Report(review::Args),
    /// Print the sentence and link that cite a record in an ADR
    Cite(adr::CiteArgs),
    /// Write an ADR that cites a record
    Adr {
        /// A record's folder, or a gate for its newest record
        record: PathBuf,
    },
    /// Write all samples as one tidy CSV table
    Export(export::Args),
    /// Recompute a record from its samples
    Verify(verify::Args),
    /// Show the threshold that a sweep starts from, and the figures that give it
    Threshold {
        /// A setting whose plan has `start_from`
        setting: String,
    },
    /// Run a manifest's workloads on any engine, or write their sizes and outputs
    #[command(subcommand)]
    Workloads(workloads::Action),
    /// Check that plans, records, defaults, citations and the ledger agree
    Audit,
}

fn run(cli: Cli) -> Result<Exit> {
    let project = &Project::find(cli.results, cli.suite, cli.corpus)?;
    match cli.command {
        Command::Init(args) => init::run(&args),
        Command::Bench(args) => bench::run(project, &args),
        Command::Compare(args) => compare::run(project, &args),
        Command::Bisect(args) => bisect::run(project, &args),
        Command::History(args) => history::run(project, &args),
        Command::Explain(args) => explain::run(project, &args),
        Command::New { gate } => new::run(project, &gate),
        Command::Forecast { gate, scripts } => forecast::run(project, &gate, &scripts),
        Command::Flip { gate } => flip::flip(project, &gate),
        Command::Decline { gate } => flip::decline(project, &gate),
        Command::Status(args) => status::run(project, &args),
        Command::Recheck(args) => recheck::run(project, &args),
        Command::Calibrate(args) => calibrate::run(project, &args),
        Command::Report(args) => review::run(project, &args),
        Command::Cite(args) => adr::cite(project, &args),
        Command::Adr { record } => adr::run(project, &record),
        Command::Export(args) => export::run(project, &args),
        Command::Verify(args) => verify::run(project, &args),
        Command::Threshold { setting } => threshold::run(project, &setting),
        Command::Workloads(action) => workloads::run(project, &action),
        Command::Audit => audit::run(project),
    }
}

/// Runs the command line that the process was given.
pub fn main() -> ExitCode {
    let exit = match Cli::try_parse() {
        Ok(cli) => run(cli).unwrap_or_else(|error| {
            if error.is::<Interrupted>() {
                eprintln!("Interrupted; nothing was recorded.");
                Exit::INTERRUPTED
            } else if error
                .downcast_ref::<io::Error>()
                .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
            {
                Exit::ERROR
            } else {
                eprintln!("error: {error:#}");
                Exit::ERROR
            }
        }),
        Err(usage) => {
            let _ = usage.print();
            if usage.use_stderr() {
                Exit::USAGE
            } else {
                Exit::OK
            }
        }
    };
    exit.0.into()
}
