//! What every peer shares: Breakeven's command line, its timing phases and a small WASI.
//!
//! An engine implements [`Peer`], usually through [`peer!`], and its binary calls [`main`].

mod command;
pub mod embed;
mod glue;
pub mod suspend;
pub mod wasi;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

pub use command::Command;
use wasi::Wasi;

const EXIT_TRAP: u8 = 134;
const EXIT_USAGE: u8 = 2;

/// An engine, cut into the phases that `--timings` reports.
pub trait Peer {
    /// An engine with a validated module in it.
    type Decoded;
    /// A store with an instance in it.
    type Running;

    /// Creates the engine and prepares `bytes` as far as the engine does by default.
    fn decode(&self, bytes: &[u8], metered: bool) -> Result<Self::Decoded>;
    /// Links the module against `wasi` and initialises it.
    fn instantiate(decoded: &Self::Decoded, wasi: Wasi, fuel: Option<u64>)
    -> Result<Self::Running>;
    /// Calls `_start`.
    fn execute(running: &mut Self::Running) -> Result<()>;
    /// The guest's WASI state.
    fn wasi(running: &Self::Running) -> &Wasi;
    /// The size of the machine code of the module's functions, if the engine compiles them.
    fn code_bytes(decoded: &Self::Decoded) -> Option<usize>;
    /// Times the crossings between host and guest, and instantiating `module`.
    fn embed(&self, module: &[u8]) -> Result<embed::Costs>;
}

/// Runs the process's command line on `peer`.
pub fn main<P: Peer>(peer: P) -> ExitCode {
    with_command(|command, bytes| match command.verb.as_str() {
        "run" => run(&peer, command, bytes),
        "validate" => {
            let start = Instant::now();
            let decoded = peer.decode(bytes, command.fuel.is_some())?;
            let mut timings = Timings::of_decode(start.elapsed());
            timings.code_bytes = P::code_bytes(&decoded);
            timings.write(command)?;
            Ok(ExitCode::SUCCESS)
        }
        "embed" => {
            println!("{}", peer.embed(bytes)?.to_json());
            Ok(ExitCode::SUCCESS)
        }
        verb => bail!("unknown command `{verb}`: use run, validate or embed"),
    })
}

/// Parses the command line, reads the module, and reports any error of `body`.
pub fn with_command(body: impl FnOnce(&Command, &[u8]) -> Result<ExitCode>) -> ExitCode {
    let command = match Command::parse(std::env::args().skip(1)) {
        Ok(command) => command,
        Err(error) => {
            eprintln!("error: {error:#}\n{}", command::USAGE);
            return ExitCode::from(EXIT_USAGE);
        }
    };
    let path = &command.guest_args[0];
    std::fs::read(path)
        .with_context(|| format!("cannot read {path}"))
        .and_then(|bytes| body(&command, &bytes))
        .unwrap_or_else(|error| {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        })
}

fn run<P: Peer>(peer: &P, command: &Command, bytes: &[u8]) -> Result<ExitCode> {
    let wasi = Wasi::new(&command.guest_args)?;

    let start = Instant::now();
    let decoded = peer.decode(bytes, command.fuel.is_some())?;
    let decoded_at = Instant::now();
    let mut running = P::instantiate(&decoded, wasi, command.fuel)?;
    let instantiated_at = Instant::now();
    let outcome = P::execute(&mut running);
    let returned_at = Instant::now();

    // A guest ends at `proc_exit`: the error that carries it out of the engine is not charged.
    let exit = P::wasi(&running).exit;
    let timings = Timings {
        decode: decoded_at - start,
        instantiate: instantiated_at - decoded_at,
        execute: exit.map_or(returned_at, |exit| exit.at) - instantiated_at,
        code_bytes: P::code_bytes(&decoded),
    };
    timings.write(command)?;
    Ok(ExitCode::from(match (exit, outcome) {
        (Some(exit), _) => exit.status,
        (None, Ok(())) => 0,
        (None, Err(trap)) => {
            eprintln!("trap: {trap:#}");
            EXIT_TRAP
        }
    }))
}

/// The contents of a `--timings` file.
#[derive(Default)]
pub struct Timings {
    decode: Duration,
    instantiate: Duration,
    execute: Duration,
    code_bytes: Option<usize>,
}

impl Timings {
    /// The timings of a command that only decodes.
    pub fn of_decode(decode: Duration) -> Self {
        Self {
            decode,
            ..Self::default()
        }
    }

    /// Writes the file, if the command asks for one.
    ///
    /// No peer tells how long its lazy work took, so `deferred_ns` is 0 and that time stays
    /// in `execute_ns`.
    pub fn write(&self, command: &Command) -> Result<()> {
        let Some(path) = &command.timings else {
            return Ok(());
        };
        let code_bytes = self
            .code_bytes
            .map_or(String::new(), |bytes| format!(",\"code_bytes\":{bytes}"));
        let json = format!(
            "{{\"decode_ns\":{},\"instantiate_ns\":{},\"execute_ns\":{},\"deferred_ns\":0{code_bytes}}}\n",
            self.decode.as_nanos(),
            self.instantiate.as_nanos(),
            self.execute.as_nanos(),
        );
        std::fs::write(path, json).with_context(|| format!("cannot write {path}"))
    }
}
