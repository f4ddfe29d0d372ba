//! Runs the checks in order, and turns what was seen into each function's state.

use anyhow::{Context, Result, ensure};
use breakeven_wasi::{FUNCTIONS, Signature, errno_name};

use crate::checks::{Check, GREETING, Kind, SECTIONS};
use crate::guest::{Channels, FIRST_ERROR, FIRST_WRONG, Guest, PASS, VERDICT, idle_module};
use crate::host::{Ending, Host, Observation, Trial};
use crate::report::{Finding, Report, State};

const SIGTERM: i32 = 15;

/// A state, and why it is not `pass`.
type Judgement = (State, Option<String>);

/// Probes every function of `host`.
///
/// # Errors
///
/// If the host cannot run even a module that imports nothing.
pub fn probe(host: &mut dyn Host) -> Result<Report> {
    let empty = run_idle(host, "empty".into(), None)?;
    ensure!(
        empty.ending == Ending::Status(0),
        "the host cannot run a module that imports nothing: {}\n{}",
        empty.ending,
        empty.stderr.trim_end()
    );
    let mut absent = Vec::new();
    for function in &FUNCTIONS {
        let name = format!("{}.present", function.name);
        if run_idle(host, name, Some(function))?.ending != Ending::Status(0) {
            absent.push(function.name);
        }
    }

    let mut prober = Prober {
        host,
        absent,
        report: Report::default(),
    };
    for section in SECTIONS {
        for check in section.checks {
            if let Some((state, reason)) = prober.run(check)? {
                let finding = Finding {
                    function: check.function,
                    section: section.name,
                    state,
                    reason,
                };
                prober.report.add(finding);
            }
        }
    }
    Ok(prober.report)
}

fn run_idle(
    host: &mut dyn Host,
    name: String,
    function: Option<&Signature>,
) -> Result<Observation> {
    let trial = Trial {
        name: name + ".wasm",
        text: idle_module(function),
        needs_client: false,
    };
    required(host.observe(&trial)?, &trial)
}

fn required(observation: Option<Observation>, trial: &Trial) -> Result<Observation> {
    observation.with_context(|| {
        format!(
            "there is no run of {}; a trace must cover a whole `breakeven probe`",
            trial.name
        )
    })
}

struct Prober<'a> {
    host: &'a mut dyn Host,
    absent: Vec<&'static str>,
    report: Report,
}

impl Prober<'_> {
    fn passed(&self, function: &str) -> bool {
        self.report.state(function) == Some(State::Pass)
    }

    /// The channels known to work or, if none is, those that link.
    fn channels(&self) -> Channels {
        let working = |usable: &dyn Fn(&str) -> bool| Channels {
            fd_write: usable("fd_write"),
            proc_exit: usable("proc_exit"),
        };
        if self.has_channel() {
            working(&|function| self.passed(function))
        } else {
            working(&|function| !self.absent.contains(&function))
        }
    }

    fn has_channel(&self) -> bool {
        self.passed("fd_write") || self.passed("proc_exit")
    }

    /// A check whose dependency failed still runs, if it links, so that a trace of the probe is
    /// complete even when the probe itself could see nothing.
    fn run(&mut self, check: &Check) -> Result<Option<Judgement>> {
        if self.absent.contains(&check.function) {
            return Ok(Some((
                State::Absent,
                Some("the import does not resolve".into()),
            )));
        }
        let mut guest = Guest::default();
        (check.build)(&mut guest);
        let mut broken: Vec<_> = guest.imports.iter().copied().collect();
        broken.retain(|&function| function != check.function && !self.passed(function));
        if !self.has_channel() && !matches!(check.kind, Kind::Exits | Kind::Prints) {
            broken = vec!["proc_exit or fd_write"];
        }
        let untrusted = (
            State::Untrusted,
            Some(format!("needs {}", broken.join(", "))),
        );
        if guest
            .imports
            .iter()
            .any(|function| self.absent.contains(function))
        {
            return Ok(Some(untrusted));
        }

        let trial = Trial {
            name: format!("{}.{}.wasm", check.function, check.name),
            text: guest.finish(self.channels()),
            needs_client: check.kind == Kind::Serves,
        };
        let seen = match self.host.observe(&trial)? {
            None if trial.needs_client => return Ok(None),
            seen => required(seen, &trial)?,
        };
        Ok(Some(if broken.is_empty() {
            judge(check.kind, &guest, &seen)
        } else {
            untrusted
        }))
    }
}

fn judge(kind: Kind, guest: &Guest, seen: &Observation) -> Judgement {
    let partial = |reason: String| (State::Partial, Some(reason));
    let (code, errno) = verdict(seen);
    let step = |first: i32| guest.steps.get(usize::try_from(code? - first).ok()?);
    if let Some(step) = step(FIRST_WRONG) {
        return partial(format!("expected {}", step.expected));
    }
    if let Some(step) = step(FIRST_ERROR) {
        let error = errno
            .and_then(errno_name)
            .map_or("an error".into(), |name| format!("`{name}`"));
        return (
            State::Failed,
            Some(format!("{} returned {error}", step.function)),
        );
    }
    let passed = code == Some(PASS);
    let exited_cleanly = seen.ending == Ending::Status(0);
    let terminated =
        [Ending::Signal(SIGTERM), Ending::Status(128 + SIGTERM)].contains(&seen.ending);
    match kind {
        Kind::Terminates if terminated => (State::Pass, None),
        Kind::Exits if exited_cleanly => partial(format!("expected the exit status {PASS}")),
        Kind::Prints if (passed || exited_cleanly) && !seen.stdout.contains(GREETING) => {
            partial("expected the bytes on standard output".into())
        }
        _ if passed => (State::Pass, None),
        _ => (State::Failed, Some(seen.ending.to_string())),
    }
}

/// The guest's code, from its line of output or else its exit status, and its last errno if known.
fn verdict(seen: &Observation) -> (Option<i32>, Option<u16>) {
    let line = seen
        .stdout
        .lines()
        .rev()
        .find_map(|line| line.strip_prefix(VERDICT)?.split_once(' '));
    match (line, seen.ending) {
        (Some((code, errno)), _) => (code.parse().ok(), errno.parse().ok()),
        (None, Ending::Status(status)) => (Some(status), None),
        (None, _) => (None, None),
    }
}
