//! `recheck`: whether decided verdicts still hold, on this machine and this engine.

use anyhow::{Context, Result, ensure};

use super::bench::{self, Options};
use super::{Exit, say, status};
use crate::measure::process::Interrupted;
use crate::project::registry::{self, Gate, GateKind};
use crate::project::{Project, TomlFile};
use crate::record::Record;
use crate::report::table::{Table, row};
use crate::report::{self, figures::plain};
use crate::rule::Verdict;

#[derive(clap::Args)]
pub struct Args {
    /// The gates to recheck [default: every decided one]
    gates: Vec<String>,
    /// One look at a few workloads for each
    #[arg(long)]
    quick: bool,
    /// Keep the new records as citable ones, which can supersede the old
    #[arg(long, conflicts_with = "quick")]
    keep: bool,
}

pub fn run(project: &Project, args: &Args) -> Result<Exit> {
    project.require_checkout("`recheck`")?;
    let gates = registry::declared(project)?;
    let is_decided = |gate: &&Gate| gate.kind != GateKind::Proposal && gate.record.is_some();
    let mut chosen: Vec<&Gate> = args
        .gates
        .iter()
        .map(|name| registry::find(&gates, name))
        .collect::<Result<_>>()?;
    for gate in &chosen {
        ensure!(
            is_decided(gate),
            "no record has decided {}, so there is nothing to recheck",
            gate.name
        );
    }
    if args.gates.is_empty() {
        chosen = gates.iter().filter(is_decided).collect();
    }
    if chosen.is_empty() {
        return say("No record has decided a gate yet.");
    }

    let (mut rows, mut exit) = (Vec::new(), Exit::OK);
    for gate in chosen {
        eprintln!("Rechecking {}.", gate.name);
        let old = Record::open(
            &project
                .root
                .join(gate.record.as_deref().unwrap_or_default()),
        )?;
        let (now, finding, evidence) = match rerun(project, &old, args) {
            Ok(new) => {
                let finding = match new.results.verdict() {
                    Verdict::Invalid => "invalid",
                    Verdict::Inconclusive if old.results.verdict() != Verdict::Inconclusive => {
                        "unsettled"
                    }
                    _ if new.choice() == old.choice() => "holds",
                    _ => "NO LONGER HOLDS",
                };
                (
                    report::verdict(&new.results),
                    finding,
                    project.relative(&new.folder),
                )
            }
            Err(error) if error.is::<Interrupted>() => return Err(error),
            Err(error) => (
                String::new(),
                "cannot be rerun",
                plain(&format!("{error:#}")),
            ),
        };
        exit = match finding {
            "NO LONGER HOLDS" => Exit::UNEXPECTED,
            "invalid" | "cannot be rerun" if exit == Exit::OK => Exit::ERROR,
            _ => exit,
        };
        rows.push(row![
            gate.name,
            report::verdict(&old.results),
            now,
            finding,
            evidence
        ]);
    }
    if args.keep {
        status::update_ledger(project)?;
    }
    say(Table::new("", &["Gate", "Decided", "Now", "Finding", "Evidence"], rows).aligned())?;
    Ok(exit)
}

/// Runs the plan as it was when the record was made.
fn rerun(project: &Project, old: &Record, args: &Args) -> Result<Record> {
    ensure!(
        old.experiment.cells.iter().all(|cell| cell.work.is_some()),
        "it measured a module that is not in the corpus"
    );
    let file = TomlFile {
        name: "its plan".into(),
        text: old
            .context
            .plan_text
            .clone()
            .context("the record has no plan")?,
    };
    let scratch = (!args.keep).then(|| "it is a recheck".into());
    bench::measure(
        project,
        &file,
        Options {
            quick: args.quick,
            scratch,
            ..Options::default()
        },
    )
}
