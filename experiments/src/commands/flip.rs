//! `flip` and `decline`: acting on the evidence, in a commit of its own.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use super::adr::{self, Adr};
use super::{Exit, forecast, say, status};
use crate::project::Project;
use crate::project::board::Suite;
use crate::project::engine::Engine;
use crate::project::registry::{self, Gate, GateKind, State};
use crate::record::{Board, INCUMBENT, Record, Start, write_whole};
use crate::report::prose;
use crate::rule::Verdict;

pub fn flip(project: &Project, name: &str) -> Result<Exit> {
    let gate = decidable(project, name)?;
    if gate.kind == GateKind::Proposal {
        ensure!(gate.default == "off", "{name} is on already");
        let title = format!("Turn {name} on by default");
        let adr = forecast::reconcile(project, name, &title)?;
        let record = Some(project.relative(&adr.path));
        let gate = Gate {
            default: "on".into(),
            state: State::Accepted,
            record,
            ..gate
        };
        return commit(
            project,
            &gate,
            &adr,
            None,
            &format!("{title}\n\nIts scripts are green, and the board moves as forecast."),
        );
    }

    let record = newest(project, &gate)?;
    let verdict = record.results.verdict();
    // A computed threshold stands unless the sweep finds a better value.
    let stands = record.context.start.is_some() && verdict != Verdict::Invalid;
    if verdict != Verdict::Accept && !stands {
        let why = prose::reasons(&record.experiment, &record.results).join(" ");
        bail!(
            "the newest record of {name}, {}, is {verdict}, not accept. {why}",
            project.relative(&record.folder)
        );
    }
    gate.allows(record.choice())?;
    if project.config.check.is_some() && matches!(record.experiment.board, Board::Unchecked(_)) {
        check_board(project, &gate, &record)?;
    }
    act(project, gate, &record)
}

pub fn decline(project: &Project, name: &str) -> Result<Exit> {
    let gate = decidable(project, name)?;
    ensure!(
        gate.kind != GateKind::Proposal,
        "{name} is a proposal: it stays off until it is flipped"
    );
    let record = newest(project, &gate)?;
    let verdict = record.results.verdict();
    ensure!(
        verdict == Verdict::Decline || record.has_no_measurable_gain(),
        "the newest record of {name}, {}, is {verdict}, not decline",
        project.relative(&record.folder)
    );
    gate.allows(record.choice())?;
    act(project, gate, &record)
}

fn decidable(project: &Project, name: &str) -> Result<Gate> {
    project.require_checkout("changing a default")?;
    let gate = registry::find(&registry::declared(project)?, name)?.clone();
    ensure!(
        gate.kind != GateKind::Test,
        "{name} is for tests, and never becomes a default"
    );
    ensure!(
        project.is_committed(&registry::path(project)),
        "this takes a commit of its own, so first commit {}",
        project.config.gates.registry.display()
    );
    Ok(gate)
}

fn newest(project: &Project, gate: &Gate) -> Result<Record> {
    let name = &gate.name;
    let folder = project.store.records_of(name).pop().with_context(|| {
        format!("{name} has no record that can be cited; commit its plan and the sources, and run `bench {name}` without --quick")
    })?;
    let (record, path) = (Record::open(&folder)?, project.relative(&folder));
    ensure!(
        record.experiment.plan.gate.as_ref() == Some(name),
        "{path} is not a record of {name}"
    );
    ensure!(
        !path.starts_with('/'),
        "{path} is outside the checkout, so it cannot be committed"
    );
    ensure!(
        gate.record.as_ref() != Some(&path),
        "{name} is decided by {path} already"
    );
    Ok(record)
}

/// Runs the board that `bench` left unchecked.
fn check_board(project: &Project, gate: &Gate, record: &Record) -> Result<()> {
    let mut before = record.experiment.arms[INCUMBENT].gates.clone();
    let mut after = before.clone();
    after.insert(gate.name.clone(), record.choice().into());
    if before == after {
        before.insert(gate.name.clone(), gate.default.clone());
    }
    let readings = Suite::require(project)?.read(&Engine::find(project)?, &[&before, &after])?;
    let moves = readings[1].totals.since(readings[0].totals);
    ensure!(
        readings[0].tally() == readings[1].tally(),
        "{}={} changes the board ({moves}), so it can never be the default",
        gate.name,
        record.choice()
    );
    Ok(())
}

fn act(project: &Project, gate: Gate, record: &Record) -> Result<Exit> {
    let adr = match adr::citing(project, record) {
        Some(path) => Adr {
            text: fs::read_to_string(&path)?,
            path,
        },
        None => Adr::of(project, record)?,
    };
    let choice = record.choice();
    let state = gate
        .state_after(record)
        .context("the record decides nothing")?;
    let gate = Gate {
        default: choice.into(),
        state,
        record: Some(project.relative(&record.folder)),
        ..gate
    };
    let claim = prose::claim(&record.experiment, &record.results).unwrap_or_default();
    let origin = prose::origin(record).map_or(String::new(), |origin| origin + "\n\n");
    commit(
        project,
        &gate,
        &adr,
        record.context.start.as_ref(),
        &format!(
            "{}\n\n{origin}{claim} (record {}).",
            adr::title(record),
            record.short_id()
        ),
    )
}

/// Commits the gate's line, its ADR, its records, the one that its threshold starts from and the
/// ledger, and nothing else; or else puts every file back as it was.
fn commit(
    project: &Project,
    gate: &Gate,
    adr: &Adr,
    start: Option<&Start>,
    message: &str,
) -> Result<Exit> {
    let files = [
        registry::path(project),
        adr.path.clone(),
        status::ledger_path(project),
    ];
    let saved = files.clone().map(|path| fs::read(path).ok());
    let records: Vec<PathBuf> = [&gate.name]
        .into_iter()
        .chain(start.map(|start| &start.record))
        .map(|name| project.store.root.join(name))
        .filter(|folder| folder.is_dir())
        .collect();
    let paths: Vec<String> = files
        .iter()
        .chain(&records)
        .map(|path: &PathBuf| project.relative(path))
        .collect();
    let git = |words: &[&str]| {
        project.git(
            words
                .iter()
                .copied()
                .chain(["--"])
                .chain(paths.iter().map(String::as_str)),
        )
    };

    let committed = registry::rewrite(project, gate)
        .and_then(|()| write_whole(&adr.path, &adr.text))
        .and_then(|()| status::write_ledger(project))
        .and_then(|()| git(&["add"]))
        .and_then(|_| git(&["commit", "--quiet", "--message", message]));
    if let Err(error) = committed {
        let _ = git(&["reset", "--quiet"]);
        for (path, bytes) in files.iter().zip(saved) {
            match bytes {
                Some(bytes) => write_whole(path, bytes)?,
                None => drop(fs::remove_file(path)),
            }
        }
        return Err(error.context("nothing was changed"));
    }
    say(format!(
        "{}\n{} is now {}; see {}.",
        project.git(["log", "-1", "--format=Committed %h: %s"])?,
        gate.name,
        gate.state,
        project.relative(&adr.path)
    ))
}
