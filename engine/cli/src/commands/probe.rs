//! `breakeven probe`.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result};
use breakeven_probe::{Command, Trace, probe};

use crate::exit;

#[derive(clap::Args)]
pub struct Options {
    /// Print an object whose `functions` maps each name to its state
    #[arg(long)]
    json: bool,
    /// Rebuild the states from the calls that `run --trace-host` recorded during a probe
    #[arg(long, value_name = "FILE", conflicts_with = "command")]
    from_trace: Option<PathBuf>,
    /// The engine to probe instead of this one. {module} stands for the module, {dir} for a folder
    /// to give it, and {listen} for an address at which to give it a listening socket
    #[arg(last = true)]
    command: Vec<OsString>,
}

const OUR_ARGUMENTS: [&str; 8] = [
    "run", "--dir", "{dir}::/", "--env", "PROBE=1", "--listen", "{listen}", "{module}",
];

pub fn run(options: &Options) -> Result<i32> {
    let report = if let Some(path) = &options.from_trace {
        let read = || probe(&mut Trace::parse(&std::fs::read_to_string(path)?)?);
        read().with_context(|| format!("cannot use the trace `{}`", path.display()))?
    } else if options.command.is_empty() {
        let program = std::env::current_exe().context("cannot find this program's own path")?;
        probe(&mut Command::new(
            [program.into_os_string()]
                .into_iter()
                .chain(OUR_ARGUMENTS.map(Into::into)),
        )?)?
    } else {
        probe(&mut Command::new(&options.command)?)?
    };
    if options.json {
        exit::print_json(&report)
    } else {
        exit::print(format!("{report:#}"))
    }?;
    Ok(exit::SUCCESS)
}
