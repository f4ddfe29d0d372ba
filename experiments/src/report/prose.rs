//! A record in sentences of plain text: why the verdict is what it is, and how to cite it.

use super::figures::{change, count, even, interval, percent, plural, times};
use crate::record::{Board, Context, Experiment, INCUMBENT, Kind, Record, distinct};
use crate::rule::stats::{LOOKS, ONE};
use crate::rule::{Decision, Headline, Judgement, Results, Standings, Test, Verdict};

/// Why each challenger was not accepted and, if it is open, what would settle it.
pub fn reasons(experiment: &Experiment, results: &Results) -> Vec<String> {
    if let Some(fault) = &experiment.fault {
        return vec![format!(
            "The arm {} {}, on {} ({}).",
            fault.arm, fault.problem, fault.workload, fault.size
        )];
    }
    let Some(decision) = results.decision() else {
        return Vec::new();
    };
    if decision.verdict == Verdict::Invalid {
        return vec!["The incumbent's twin is further from it than the margin, so the machine was too unsteady. Run `calibrate` to see the margin that it can resolve.".into()];
    }
    let judgements = decision
        .main
        .iter()
        .chain(&decision.confirm)
        .flat_map(|look| &look.judgements);
    let mut reasons: Vec<String> = judgements
        .clone()
        .filter_map(|judgement| reason(experiment, decision, judgement))
        .collect();
    if judgements
        .into_iter()
        .any(|judgement| judgement.verdict == Verdict::Inconclusive)
    {
        let more = if experiment.plan.last_look < LOOKS[2] {
            "More blocks, longer runs"
        } else {
            "Longer runs"
        };
        reasons.push(format!("{more} or a quieter machine would settle it."));
    }
    reasons
}

/// Where a sweep's computed threshold comes from, and whether it stands.
pub fn origin(record: &Record) -> Option<String> {
    let start = record.context.start.as_ref()?;
    let outcome = match record.results.winner() {
        Some(winner) => format!("The sweep around it accepts {winner}."),
        None => "It stands, since no multiple of it is accepted.".into(),
    };
    Some(format!(
        "The threshold computed from the arm {} of {} is {}. {outcome}",
        start.arm, start.record, record.experiment.arms[INCUMBENT].name
    ))
}

/// An arm's name, with its gate's if it has one.
fn setting(experiment: &Experiment, arm: &str) -> String {
    let gate = experiment.plan.gate.as_ref();
    gate.map_or(arm.into(), |gate| format!("{gate}={arm}"))
}

fn reason(experiment: &Experiment, decision: &Decision, judgement: &Judgement) -> Option<String> {
    let (arm, plan) = (setting(experiment, &judgement.arm), &experiment.plan);
    let cells = &decision.challenger(&judgement.arm)?.cells;
    let worst = |key: &dyn Fn(usize) -> i64| {
        let cell = &experiment.cells[experiment
            .deciding_cells()
            .into_iter()
            .max_by_key(|&cell| key(cell))?];
        Some(format!("{} ({})", cell.workload, cell.size))
    };
    let declined = judgement.verdict == Verdict::Decline;
    Some(match (judgement.reason?, declined) {
        (Test::Board, _) => {
            format!("{arm} is declined whatever its speed, because it changes the board.")
        }
        (Test::Margin, true) => format!("{arm} is declined because it falls short of the margin."),
        (Test::Margin, false) => {
            let distance = (judgement.time.estimate - (ONE - plan.margin_ppm)).abs();
            format!(
                "{arm} is open because its interval spans the margin; the interval must reach less than {} from the estimate.",
                percent(distance)
            )
        }
        (Test::CellLoss, true) => format!(
            "{arm} is declined because it loses too much time on {}.",
            worst(&|cell| cells[cell].time.low)?
        ),
        (Test::CellLoss, false) => format!(
            "{arm} is open because it may lose too much time on {}.",
            worst(&|cell| cells[cell].time.high)?
        ),
        (Test::Memory, true) => format!(
            "{arm} is declined because it takes too much memory on {}.",
            worst(&|cell| cells[cell].memory.low)?
        ),
        (Test::Memory, false) => format!(
            "{arm} is open because it may take too much memory on {}.",
            worst(&|cell| cells[cell].memory.high)?
        ),
        (Test::P99, _) => format!("{arm} is not accepted because its slowest runs are too slow."),
    })
}

/// What else a reader should know: the board, the second witness, and what was skipped.
pub fn remarks(experiment: &Experiment, context: &Context) -> Vec<String> {
    let mut remarks = Vec::new();
    match &experiment.board {
        Board::Checked { arms: tallies, .. } => {
            let changed = experiment
                .challengers()
                .filter(|&arm| experiment.board.differs(arm, 0))
                .map(|arm| {
                    format!(
                        "board: changed under {} ({})",
                        experiment.arms[arm].name,
                        tallies[arm].totals.since(tallies[0].totals)
                    )
                });
            remarks.extend(changed);
            if remarks.is_empty() {
                remarks.push("board: the same under every arm".into());
            }
        }
        Board::Unchecked(word) if experiment.plan.gate.is_some() => {
            remarks.push(format!("board: {word}"))
        }
        Board::Unchecked(_) => {}
    }
    if let Some((witness, cell)) = context
        .witness
        .as_ref()
        .and_then(|witness| Some((witness, experiment.cells.get(witness.cell)?)))
    {
        let counts: Vec<String> = witness
            .instructions
            .iter()
            .map(|(arm, n)| format!("{arm} {}", count(*n)))
            .collect();
        remarks.push(format!(
            "second witness, callgrind's instructions on {} ({}): {}",
            cell.workload,
            cell.size,
            counts.join("; ")
        ));
    }
    remarks.extend(context.notes.iter().cloned());
    remarks.extend(
        context
            .scratch
            .iter()
            .map(|why| format!("this record cannot be cited: {why}")),
    );
    remarks
}

/// The winner, or else the fastest challenger, with its change in total time.
pub fn featured_time(results: &Results) -> Option<String> {
    let Judgement { arm, time, .. } = results.decision()?.featured()?;
    Some(format!("{arm}: {}", interval(change, *time)))
}

/// A break-even with its interval and its unit.
pub fn break_even(experiment: &Experiment, headline: &Headline) -> String {
    let figure = even(headline.shape, headline.units);
    if headline.units.is_some() {
        format!("{figure} {}", unit(experiment))
    } else {
        figure
    }
}

/// What an experiment counts work in, as a plural noun.
pub fn unit(experiment: &Experiment) -> String {
    match experiment.plan.unit.as_str() {
        "work" => "units of work".into(),
        counted => counted.replace('_', " "),
    }
}

/// The sentence that cites a record, without its link. Documents that hold it are checked
/// against it, so a change here fails their audit.
pub fn claim(experiment: &Experiment, results: &Results) -> Option<String> {
    let workloads = match experiment.workloads().as_slice() {
        [one] => (*one).to_owned(),
        many => plural(many.len(), "workload"),
    };
    let sizes = distinct(
        experiment
            .deciding_cells()
            .into_iter()
            .map(|cell| experiment.cells[cell].size.as_str()),
    );
    let scope = format!("On {workloads} ({})", sizes.join(", "));
    match results {
        Results::Decision(decision) => Some(format!(
            "{scope}, {}",
            decision_claim(experiment, decision)?
        )),
        Results::Standings(standings) => Some(format!(
            "{scope}, {}",
            standings_claim(experiment, standings)?
        )),
    }
}

fn decision_claim(experiment: &Experiment, decision: &Decision) -> Option<String> {
    let judgement = decision.featured()?;
    let name = |name: &str| match experiment.arms.iter().find(|arm| arm.name == name) {
        Some(arm) if experiment.kind == Kind::Compare => format!("“{}”", arm.command),
        _ => setting(experiment, name),
    };
    let even = decision.headline().map_or(String::new(), |headline| {
        let share = if headline.of > 1 {
            format!(" in {} of {} cells", headline.cells, headline.of)
        } else {
            String::new()
        };
        format!(
            ", with break-even {}{share}",
            break_even(experiment, headline)
        )
    });
    let board = if judgement.reason == Some(Test::Board) {
        ", since it changes the board"
    } else {
        ""
    };
    Some(format!(
        "{} changes total time by {} against {}{even}; at a margin of {} the verdict is {}{board}",
        name(&judgement.arm),
        interval(change, judgement.time),
        name(&judgement.against),
        percent(experiment.plan.margin_ppm),
        decision.verdict,
    ))
}

fn standings_claim(experiment: &Experiment, results: &Standings) -> Option<String> {
    let parts: Vec<String> = (results
        .standings
        .chunk_by(|a, b| (&a.group, a.class) == (&b.group, b.class)))
    .filter_map(|peers| peers.iter().min_by_key(|each| each.speed.estimate))
    .map(|each| {
        format!(
            "{} {}'s on {} {} runs",
            interval(times, each.speed),
            each.peer,
            each.group,
            each.class
        )
    })
    .collect();
    (!parts.is_empty()).then(|| {
        format!(
            "{}'s speed against its strongest peer is {}",
            experiment.arms[0].name,
            parts.join(", ")
        )
    })
}
