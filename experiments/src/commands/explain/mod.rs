//! `explain`: where the difference between two arms of a record lies.

mod rerun;

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::json;

use self::rerun::{Costs, PROFILE, guest_costs, rebuild};
use super::{Exit, say};
use crate::measure::process::Interrupted;
use crate::project::Project;
use crate::record::{Basis, Cell, INCUMBENT, Record, Stage, Timing};
use crate::report::figures::{change, count, interval, ms, plain};
use crate::report::table::{Table, row};
use crate::rule::stats::{Interval, ONE, median};
use crate::words::unknown;

/// The name of the row that sums the functions that are not listed.
const OTHERS: &str = "(all others)";

#[derive(clap::Args)]
pub struct Args {
    /// A record's folder, or a gate or `compare` for its newest record
    record: PathBuf,
    /// The challenger [default: the winner, or else the fastest]
    #[arg(long, value_name = "NAME")]
    arm: Option<String>,
    /// The workload and size [default: the one that differs most]
    #[arg(long, value_name = "WORKLOAD[:SIZE]")]
    cell: Option<String>,
    /// How many functions to list
    #[arg(long, value_name = "N", default_value_t = 10)]
    top: usize,
    /// Print the differences as one JSON object
    #[arg(long)]
    json: bool,
}

/// One part of the whole under each arm.
#[derive(Serialize)]
struct Part {
    name: String,
    incumbent: i64,
    challenger: i64,
    /// Of a phase, the interval of the differences within blocks.
    #[serde(skip_serializing_if = "Option::is_none")]
    difference: Option<Interval>,
}

/// How a part is read from a sample.
type Reading = fn(&Timing) -> i64;

/// How a figure is written.
type Show = fn(i64) -> String;

fn signed(show: Show, value: i64) -> String {
    format!("{}{}", if value < 0 { "-" } else { "+" }, show(value.abs()))
}

/// The challenger and the cell to explain, and its ratio there.
fn choose(record: &Record, args: &Args) -> Result<(usize, usize, Interval)> {
    let experiment = &record.experiment;
    let decision = record.results.decision();
    let (decision, featured) = (decision.zip(decision.and_then(|decision| decision.featured())))
        .context("the record has no challenger that was measured against an incumbent")?;
    let name = args.arm.as_ref().unwrap_or(&featured.arm);
    let (arm, challenger) =
        (experiment.arm(name).zip(decision.challenger(name))).ok_or_else(|| {
            unknown(
                "challenger",
                name,
                decision.challengers.iter().map(|each| &each.arm),
            )
        })?;
    let full = |cell: &Cell| format!("{}:{}", cell.workload, cell.size);
    let wanted = |&index: &usize| {
        let cell = &experiment.cells[index];
        (args.cell.as_ref()).is_none_or(|name| *name == cell.workload || *name == full(cell))
    };
    // By the nearer end of its interval, so that a noisy cell does not pass for a changed one.
    let distance = |&cell: &usize| {
        let time = challenger.cells[cell].time;
        (time.low - ONE).max(ONE - time.high)
    };
    let cell = (0..experiment.cells.len())
        .filter(wanted)
        .max_by_key(distance);
    let cell = cell.ok_or_else(|| {
        unknown(
            "case",
            args.cell.as_deref().unwrap_or_default(),
            experiment.cells.iter().map(full),
        )
    })?;
    Ok((arm, cell, challenger.cells[cell].time))
}

/// The phases that the arms report or, if they report none, what the kernel knows.
fn phases(record: &Record, arm: usize, cell: usize) -> Vec<Part> {
    let runs = |arm| -> Vec<&Timing> {
        let rows = record.samples.rows.iter();
        let own =
            rows.filter(|(slot, _)| (slot.stage, slot.arm, slot.cell) == (Stage::Main, arm, cell));
        own.map(|(_, run)| run).collect()
    };
    let (before, after) = (runs(INCUMBENT), runs(arm));
    let [decode, instantiate, execute] = &record.experiment.plan.phase_names;
    let parts: Vec<(String, Reading)> = match record.experiment.plan.phases {
        true => vec![
            (decode.clone(), |run| run.decode_ns),
            (instantiate.clone(), |run| run.instantiate_ns),
            (format!("deferred {decode}"), |run| run.deferred_ns),
            (execute.clone(), |run| run.execute_ns - run.deferred_ns),
        ],
        false => vec![
            // The kernel divides CPU time between user and system only by sampling.
            ("CPU time".into(), |run| 1000 * run.cpu_us),
            ("its system time".into(), |run| {
                1000 * (run.cpu_us - run.user_us)
            }),
            ("waiting".into(), |run| {
                (run.wall_ns - 1000 * run.cpu_us).max(0)
            }),
        ],
    };
    let part = |(name, of): (String, Reading)| Part {
        name,
        incumbent: median(before.iter().map(|run| of(run))),
        challenger: median(after.iter().map(|run| of(run))),
        difference: Some(Interval::of(
            before.iter().zip(&after).map(|(a, b)| of(b) - of(a)),
        )),
    };
    let parts = parts.into_iter().map(part);
    parts
        .filter(|part| part.incumbent != 0 || part.challenger != 0)
        .collect()
}

/// The functions that differ most, then all the others together.
fn differences([before, after]: [Costs; 2], top: usize) -> Vec<Part> {
    let part = |name: &str, incumbent, challenger| Part {
        name: name.into(),
        incumbent,
        challenger,
        difference: None,
    };
    let cost = |costs: &Costs, name| costs.get(name).copied().unwrap_or(0);
    let names = before
        .keys()
        .chain(after.keys().filter(|name| !before.contains_key(*name)));
    let mut parts: Vec<Part> = names
        .map(|name| part(name, cost(&before, name), cost(&after, name)))
        .collect();
    parts.sort_by_key(|part| -(part.challenger - part.incumbent).abs());
    let differing = parts.partition_point(|part| part.challenger != part.incumbent);
    let rest = parts.split_off(top.min(differing));
    let sum = |of: fn(&Part) -> i64| rest.iter().map(of).sum();
    parts.push(part(
        OTHERS,
        sum(|part| part.incumbent),
        sum(|part| part.challenger),
    ));
    parts
}

/// The parts of one view, or else none, with a note of why.
fn attempt(
    notes: &mut Vec<String>,
    what: &str,
    top: usize,
    costs: Result<[Costs; 2]>,
) -> Result<Vec<Part>> {
    match costs {
        Ok(costs) => return Ok(differences(costs, top)),
        Err(error) if error.is::<Interrupted>() => return Err(error),
        Err(error) => notes.push(format!("Nothing by {what}: {error:#}.")),
    }
    Ok(Vec::new())
}

pub fn run(project: &Project, args: &Args) -> Result<Exit> {
    let record = Record::open(&project.store.find(&args.record)?)?;
    let (arm, cell, time) = choose(&record, args)?;

    let (mut notes, mut functions, mut guest) = (Vec::new(), Vec::new(), Vec::new());
    let mut phases = phases(&record, arm, cell);
    if record.experiment.plan.metric == Basis::Instructions {
        phases.clear();
        notes.push("Nothing by phase: the record's times are those under callgrind.".into());
    }
    match rebuild(project, &record, arm, cell) {
        Ok(mut comparison) => {
            let runner = comparison.runner()?;
            let task = &mut comparison.tasks[0];
            eprintln!("Running both arms under callgrind.");
            let counted = runner
                .instructions(0, task)
                .and_then(|before| Ok([before, runner.instructions(1, task)?]));
            functions = attempt(&mut notes, "function", args.top, counted)?;
            if runner
                .engine(0)
                .is_some_and(|engine| engine.supports(PROFILE))
            {
                guest = attempt(
                    &mut notes,
                    "the guest's function",
                    args.top,
                    guest_costs(&runner, task),
                )?;
            }
            comparison.session.clean_up()?;
        }
        Err(error) => drop(attempt(&mut notes, "function", 0, Err(error))?),
    }

    let (arms, cell) = (&record.experiment.arms, &record.experiment.cells[cell]);
    let names = [&arms[INCUMBENT].name, &arms[arm].name];
    if args.json {
        return say(json!({
            "arm": names[1], "against": names[0], "workload": cell.workload, "size": cell.size, "time_ppm": time,
            "phases_ns": phases, "function_instructions": functions, "guest_function_ns": guest, "notes": notes,
        }));
    }
    let views: [(_, _, Show, _); 3] = [
        ("Phase", &phases, ms, ""),
        ("Function", &functions, count, " instructions"),
        ("Guest's function", &guest, ms, ""),
    ];
    let (mut text, mut leads) = (String::new(), Vec::new());
    for (title, parts, show, unit) in views.into_iter().filter(|view| !view.1.is_empty()) {
        let gap = |part: &Part| {
            part.difference
                .map_or(part.challenger - part.incumbent, |gap| gap.estimate)
        };
        let rows = parts.iter().map(|part| {
            let ends = part
                .difference
                .map(|gap| format!(" ({} to {})", signed(show, gap.low), signed(show, gap.high)));
            let gap = signed(show, gap(part)) + &ends.unwrap_or_default();
            row![
                show(part.incumbent),
                show(part.challenger),
                gap,
                format!("{:.100}", part.name)
            ]
        });
        let header = [
            names[0],
            names[1],
            &format!("Difference{}", unit.replace(' ', " in ")),
            title,
        ];
        text += &(Table::new("", &header, rows).aligned() + "\n");
        let named = parts.iter().filter(|part| part.name != OTHERS);
        // Of equals, the first.
        let lead = named.rev().max_by_key(|part| gap(part).abs());
        leads.extend(lead.map(|part| {
            format!(
                "by {}, in {:.100} ({}{unit})",
                title.to_lowercase(),
                part.name,
                signed(show, gap(part))
            )
        }));
    }
    let largest =
        (!leads.is_empty()).then(|| format!(" The difference is largest, {}.", leads.join("; ")));
    let answer = format!(
        "On {} ({}), {} takes {} against {}.{}",
        cell.workload,
        cell.size,
        names[1],
        interval(change, time),
        names[0],
        largest.unwrap_or_default()
    );
    say(text
        + &notes
            .iter()
            .map(|note| note.clone() + "\n")
            .collect::<String>()
        + &plain(&answer))
}
