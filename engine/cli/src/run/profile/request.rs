//! The value of `--profile`, which is wasmtime's.

use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use crate::run::options::parse_time;

/// What `--profile` asks for.
#[derive(Clone)]
pub enum Request {
    /// Samples of the guest.
    Guest(Sampling),
    /// What `--perf-map` does.
    PerfMap,
}

#[derive(Clone)]
pub struct Sampling {
    /// The file for the Firefox profiler. The others lie beside it.
    pub path: PathBuf,
    pub interval: Duration,
}

impl Request {
    /// What the option means without a value.
    pub const BARE: &str = "guest,breakeven-profile.json";

    /// Whether `word` starts as a value does.
    pub fn is_value(word: &str) -> bool {
        let strategy = word.split(',').next().unwrap_or_default();
        ["guest", "perfmap", "jitdump", "vtune", "pulley"].contains(&strategy)
    }
}

impl FromStr for Request {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (path, interval) = match Vec::from_iter(text.split(','))[..] {
            ["perfmap"] => return Ok(Self::PerfMap),
            // Scripts that were written for wasmtime look for this file.
            ["guest"] => ("wasmtime-guest-profile.json", None),
            ["guest", path] => (path, None),
            ["guest", path, interval] => (path, Some(parse_time(interval)?)),
            _ => return Err("expected guest[,PATH[,INTERVAL]] or perfmap".into()),
        };
        if path.is_empty() || path.ends_with(".svg") || path.ends_with(".folded") {
            return Err("PATH names the JSON file, beside which the flame graph is written".into());
        }
        let interval = interval.unwrap_or(Duration::from_millis(1));
        if interval < Duration::from_micros(10) {
            return Err("the interval must be at least 10us".into());
        }
        let path = path.into();
        Ok(Self::Guest(Sampling { path, interval }))
    }
}
