//! The options of `breakeven run`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::ValueHint;

use super::{GuestOptions, profile};

#[derive(clap::Args)]
pub struct Options {
    /// Tell the guest that this is its name, instead of the module's file name
    #[arg(long, value_name = "NAME", allow_hyphen_values = true)]
    pub argv0: Option<OsString>,
    /// Give the guest a listening socket, numbered after the folders
    #[arg(long, value_name = "ADDR")]
    pub listen: Vec<String>,
    /// Call this export with ARGS instead of `_start`, and print its results; for a component, 'NAME(ARGS)'
    #[arg(long, value_name = "EXPORT")]
    pub invoke: Option<String>,
    /// Call the export N times on each instance
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..), requires = "invoke")]
    pub calls: u32,
    /// Instantiate and run the module N times, each in a new store
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    pub repeat: u32,
    /// Load another module first, to be imported as NAME
    #[arg(long = "preload", value_name = "NAME=MODULE", value_parser = parse_preload)]
    pub preloads: Vec<(String, PathBuf)>,

    /// Write the time spent decoding, instantiating and executing, as JSON
    #[arg(long, value_name = "FILE", help_heading = "Watching")]
    pub timings: Option<PathBuf>,
    /// Write exact counts of the work done, as JSON
    #[arg(long, value_name = "FILE", help_heading = "Watching")]
    pub counts: Option<PathBuf>,
    /// Append each WASI call to a file, as a line of JSON
    #[arg(long, value_name = "FILE", help_heading = "Watching")]
    pub trace_host: Option<PathBuf>,
    /// Say which functions move up a tier, when, and at what cost
    #[arg(short, long, help_heading = "Watching")]
    pub verbose: bool,
    /// Sample the guest, and write a flame graph and a file for the Firefox profiler
    #[arg(
        long,
        value_name = "guest[,PATH[,INTERVAL]]",
        help_heading = "Watching"
    )]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = profile::Request::BARE)]
    profile: Option<profile::Request>,
    /// Name compiled code for `perf`, in /tmp/perf-PID.map
    #[arg(long, help_heading = "Watching")]
    pub perf_map: bool,

    /// A .wasm or .wat file, or - for standard input. All that follows goes to the guest
    #[arg(required = true, trailing_var_arg = true, value_names = ["MODULE", "ARGS"], num_args = 1..)]
    #[arg(value_hint = ValueHint::FilePath)]
    module_and_args: Vec<OsString>,

    #[command(flatten)]
    pub guest: GuestOptions,
}

impl Options {
    /// Those of a run that is given nothing more.
    pub fn plain(
        module_and_args: Vec<OsString>,
        invoke: Option<String>,
        guest: GuestOptions,
    ) -> Self {
        Self {
            argv0: None,
            listen: Vec::new(),
            invoke,
            calls: 1,
            repeat: 1,
            preloads: Vec::new(),
            timings: None,
            counts: None,
            trace_host: None,
            verbose: false,
            profile: None,
            perf_map: false,
            module_and_args,
            guest,
        }
    }

    /// Takes in wasmtime's options. Where one of ours says the same thing, ours holds.
    pub fn resolve(&mut self) -> anyhow::Result<()> {
        self.guest.resolve()?;
        self.perf_map |= matches!(self.profile, Some(profile::Request::PerfMap));
        Ok(())
    }

    /// How to sample the guest, if it is to be.
    pub fn sampling(&self) -> Option<&profile::Sampling> {
        match self.profile.as_ref()? {
            profile::Request::Guest(sampling) => Some(sampling),
            profile::Request::PerfMap => None,
        }
    }

    /// `words`, which these were parsed from, with an `=` for the space in wasmtime's `--profile guest`.
    /// The value is optional here, so it has been taken for the module.
    pub fn rejoined(&self, words: &[OsString]) -> Option<Vec<OsString>> {
        let (before, rest) = words.split_at(words.len() - self.module_and_args.len());
        let ([before @ .., option], [value, _, ..]) = (before, rest) else {
            return None;
        };
        let value = value.to_str().filter(|it| profile::Request::is_value(it))?;
        let joined = [format!("--profile={value}").into()];
        (option == "--profile").then(|| [before, &joined, &rest[1..]].concat())
    }

    pub fn module(&self) -> &Path {
        Path::new(&self.module_and_args[0])
    }

    /// The module's file name, which tells the guest nothing about the host's folders.
    pub fn program_name(&self) -> &std::ffi::OsStr {
        self.module()
            .file_name()
            .unwrap_or(self.module().as_os_str())
    }

    pub fn args(&self) -> &[OsString] {
        &self.module_and_args[1..]
    }
}

fn parse_preload(text: &str) -> Result<(String, PathBuf), &'static str> {
    let (name, path) = text
        .split_once('=')
        .ok_or("expected NAME=MODULE, such as env=lib.wasm")?;
    Ok((name.into(), path.into()))
}

pub fn parse_count(text: &str) -> Result<u64, String> {
    let digits = text.replace('_', "");
    let count = match digits.strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex, 16),
        None => digits.parse(),
    };
    count.map_err(|error| format!("{error}; expected a whole number such as 1_000_000"))
}

/// A bare number is seconds.
pub fn parse_time(text: &str) -> Result<Duration, String> {
    let time = match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).map_err(|error| error.to_string()),
        Err(_) => {
            humantime::parse_duration(&text.replace('μ', "u")).map_err(|error| error.to_string())
        }
    };
    time.map_err(|error| format!("{error}; expected a time such as 2s or 500ms"))
}

pub fn parse_size(text: &str) -> Result<u64, String> {
    parse_size::parse_size(text).map_err(|error| format!("{error}; expected a size such as 64MiB"))
}
