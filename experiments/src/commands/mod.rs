//! A module for each subcommand, and what they share: exit statuses and printing.

pub mod adr;
pub mod audit;
pub mod bench;
pub mod bisect;
pub mod calibrate;
pub mod compare;
pub mod explain;
pub mod export;
pub mod flip;
pub mod forecast;
pub mod history;
pub mod init;
pub mod new;
mod outcome;
mod own_program;
mod peers;
pub mod recheck;
pub mod review;
pub mod status;
pub mod threshold;
pub mod verify;
pub mod workloads;

use std::fmt::Display;
use std::io::{self, Write};

use anyhow::Result;

/// An exit status.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Exit(pub u8);

impl Exit {
    pub const OK: Self = Self(0);
    /// An error, or an invalid experiment.
    pub const ERROR: Self = Self(1);
    /// A verdict other than the one expected.
    pub const UNEXPECTED: Self = Self(3);
    /// `EX_USAGE`, since `verify` has a meaning for clap's 2.
    pub const USAGE: Self = Self(64);
    pub const INTERRUPTED: Self = Self(130);
}

/// Prints a command's result as whole lines. Unlike `println!`, it does not panic on a closed pipe.
fn say(text: impl Display) -> Result<Exit> {
    writeln!(io::stdout(), "{}", text.to_string().trim_end())?;
    Ok(Exit::OK)
}
