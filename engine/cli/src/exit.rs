//! Turns a subcommand's outcome into a message and an exit status.

use std::fmt;
use std::io::{self, Write};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use anstyle::AnsiColor;
use anyhow::{Error, Result};
use breakeven::{ThrownException, Trap, WasmBacktrace};
use breakeven_wasi::{BadPointer, I32Exit};

pub const SUCCESS: i32 = 0;
pub const FAILURE: i32 = 1;
pub const USAGE: i32 = 2;
/// What a shell reports for a native program that aborts.
pub const TRAP: i32 = 134;

/// A mistake on the command line that the parser could not see.
#[derive(Debug)]
pub struct Usage(pub String);

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Usage {}

pub fn status(error: &Error) -> i32 {
    if let Some(I32Exit(status)) = error.downcast_ref() {
        // The system keeps only the low byte, which must not turn a failure into success.
        match *status as u8 {
            0 if *status != SUCCESS => FAILURE,
            low => low.into(),
        }
    } else if error.is::<Trap>() || error.is::<BadPointer>() || error.is::<ThrownException>() {
        TRAP
    } else if error.is::<Usage>() {
        USAGE
    } else {
        FAILURE
    }
}

/// Prints the error, if there is one, and returns the status to exit with.
pub fn report(outcome: Result<i32>) -> i32 {
    outcome.unwrap_or_else(|error| {
        if error.downcast_ref() == Some(&Trap::Interrupt) {
            complain_briefly(describe(&error));
        } else if !error.is::<I32Exit>() {
            say(AnsiColor::Red, "error", &describe(&error));
        }
        status(&error)
    })
}

/// The causes from the outermost in, then the guest's backtrace.
pub fn describe(error: &Error) -> String {
    let backtrace = error
        .downcast_ref::<WasmBacktrace>()
        .map(ToString::to_string);
    let causes = error
        .chain()
        .map(ToString::to_string)
        .filter(|cause| Some(cause) != backtrace.as_ref());
    let mut causes: Vec<_> = causes.collect();
    if error.is::<Trap>() || error.is::<BadPointer>() {
        causes.insert(causes.len() - 1, "wasm trap".into());
    }
    let message = causes.join(": ");
    match backtrace {
        Some(backtrace) => format!("{message}\n{}", backtrace.trim_end()),
        None => message,
    }
}

/// Reports an error, but waits no more than a second: standard error may be the very pipe that a
/// guest which timed out was stuck on.
pub fn complain_briefly(message: String) {
    let (said, heard) = mpsc::channel();
    let _ = thread::Builder::new().spawn(move || {
        say(AnsiColor::Red, "error", &message);
        said.send(())
    });
    let _ = heard.recv_timeout(Duration::from_secs(1));
}

pub fn note(message: &str) {
    say(AnsiColor::Cyan, "note", message);
}

/// Writes to standard error. If that fails there is nowhere left to say so.
pub fn say(colour: AnsiColor, label: &str, message: &str) {
    let style = colour.on_default().bold();
    let _ = writeln!(anstream::stderr(), "{style}{label}:{style:#} {message}");
}

/// Writes lines to standard output, without colours where they are unwanted. A reader that has seen
/// enough, such as `head`, is no error.
pub fn print(text: impl fmt::Display) -> Result<()> {
    let text = format!("{}\n", text.to_string().trim_end());
    match anstream::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::new(error).context("cannot write to standard output"))
        }
        _ => Ok(()),
    }
}

pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    print(serde_json::to_string_pretty(value)?)
}
