//! A host seen only through the calls that it recorded.

use std::collections::HashMap;

use anyhow::{Context, Result};
use breakeven_wasi::trace::Event;

use crate::guest::VERDICT;
use crate::host::{Ending, Host, Observation, Trial};

/// The runs in a file that `--trace-host` wrote while a host was probed. Output and exit statuses
/// are taken from the guest's calls, so it does not matter whether they ever arrived.
pub struct Trace {
    runs: HashMap<String, Vec<Event>>,
}

impl Trace {
    /// Reads a trace. Where a module was run more than once, the last run counts.
    ///
    /// # Errors
    ///
    /// If a line is not an event, or comes before the first run starts.
    pub fn parse(text: &str) -> Result<Self> {
        let mut runs = HashMap::new();
        let mut run = None;
        for (line, number) in text
            .lines()
            .zip(1..)
            .filter(|(line, _)| !line.trim().is_empty())
        {
            let event = serde_json::from_str(line).ok();
            match event.with_context(|| format!("line {number} is not a line of a host trace"))? {
                Event::Start { module } => {
                    run = Some(runs.entry(module).insert_entry(Vec::new()).into_mut());
                }
                event => {
                    let context = || format!("line {number} comes before any line names a module");
                    run.as_mut().with_context(context)?.push(event);
                }
            }
        }
        Ok(Self { runs })
    }
}

impl Host for Trace {
    fn observe(&mut self, trial: &Trial) -> Result<Option<Observation>> {
        let Some(events) = self.runs.get(&trial.name) else {
            return Ok(None);
        };
        let (mut ending, mut stdout) = (Ending::Unfinished, String::new());
        for event in events {
            match event {
                Event::Call { call, args, errno } => {
                    let number = |name| args.get(name).and_then(serde_json::Value::as_i64);
                    let data = args
                        .get("data")
                        .and_then(|data| data.as_str())
                        .unwrap_or_default();
                    // A verdict counts even if writing it failed.
                    let is_output = *errno == Some(0) || data.starts_with(VERDICT);
                    if call == "fd_write" && number("fd") == Some(1) && is_output {
                        stdout += data;
                    } else if let ("proc_exit", Some(status)) = (call.as_str(), number("status")) {
                        ending = Ending::Status(status as i32);
                    }
                }
                Event::End { status } if ending == Ending::Unfinished => {
                    ending = Ending::Status(*status)
                }
                Event::Start { .. } | Event::End { .. } => {}
            }
        }
        Ok(Some(Observation {
            ending,
            stdout,
            stderr: String::new(),
        }))
    }
}
