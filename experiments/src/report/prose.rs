//! A record in sentences of plain text: why the verdict is what it is, and how to cite it.

use super::answer::from_where;
use super::figures::{change, count, even, interval, percent, plural, times};
use crate::record::{
    Board, Cell, Context, Experiment, INCUMBENT, Kind, Record, Rule, Stage, WORK_UNIT, distinct,
};
use crate::rule::stats::{Interval, LOOKS, ONE};
use crate::rule::{
    Change, Decision, Faster, Headline, Judgement, Outcome, Results, Standings, Test, Verdict,
};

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
    if let Some((_, look)) = decision
        .looks()
        .find(|(_, look)| look.verdict == Verdict::Invalid)
    {
        let how = match look.is_unsteady() {
            true => format!(
                "by over a quarter in {} of {} blocks",
                look.swings, look.blocks
            ),
            false => "by more than the margin".into(),
        };
        return vec![format!(
            "The incumbent differs from a second run of itself {how}, so the machine was too unsteady. Run `calibrate` to see the margin that it can resolve."
        )];
    }
    let judgements = (decision.looks())
        .flat_map(|(stage, look)| look.judgements.iter().map(move |each| (stage, each)));
    let mut reasons: Vec<String> = (judgements.clone())
        .filter_map(|(stage, judgement)| reason(experiment, decision, stage, judgement))
        .collect();
    if decision.is_unconfirmed() {
        reasons.push("An earlier try was not an accept, so this one needs a confirming run on workloads that no try has used; name them in the plan's `confirm_on`.".into());
    } else if (judgements.into_iter()).any(|(_, each)| each.verdict == Verdict::Inconclusive) {
        let more = match LOOKS.iter().find(|&&look| look > experiment.plan.last_look) {
            Some(look) => format!("More blocks (the next step is {look}), longer runs"),
            None => "Longer runs".into(),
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
pub fn setting(experiment: &Experiment, arm: &str) -> String {
    let gate = experiment.plan.gate.as_ref();
    gate.map_or(arm.into(), |gate| format!("{gate}={arm}"))
}

fn reason(
    experiment: &Experiment,
    decision: &Decision,
    stage: Stage,
    judgement: &Judgement,
) -> Option<String> {
    let (arm, plan) = (setting(experiment, &judgement.arm), &experiment.plan);
    let cells = &decision.challenger(&judgement.arm)?.cells;
    // Only the main stage is reported cell by cell.
    let worst = |key: &dyn Fn(usize) -> i64| {
        let worst = experiment
            .deciding_cells()
            .into_iter()
            .max_by_key(|&cell| key(cell));
        let worst = worst
            .filter(|_| stage == Stage::Main)
            .map(|cell| &experiment.cells[cell]);
        worst.map_or("one workload".into(), Cell::label)
    };
    let declined = judgement.verdict == Verdict::Decline;
    let verb = |sure: &'static str, unsure| if declined { sure } else { unsure };
    let end = |ratio: Interval| if declined { ratio.low } else { ratio.high };
    let why = match judgement.reason? {
        Test::Board => {
            return Some(format!(
                "{arm} is declined whatever its speed, because it changes the board."
            ));
        }
        Test::Margin if !plan.niche.is_empty() && stage != Stage::Holdout => {
            format!(
                "a workload that must gain {} short of the margin",
                verb("falls", "may fall")
            )
        }
        Test::Margin if declined => match Change::of(judgement.time, plan.margin_ppm) {
            Change::Slower => "it is slower".into(),
            Change::Same => "it is the same, to within the margin".into(),
            _ => "it does not gain as much as the margin".into(),
        },
        Test::Margin => format!(
            "its interval spans the margin; the interval must reach less than {} from the estimate",
            percent((judgement.time.estimate - (ONE - plan.margin_ppm)).abs())
        ),
        Test::BestWorkload => {
            let rest = judgement.without_best.as_ref()?;
            format!(
                "without {}, where it gains most, the change is {}, which {} the margin",
                rest.workload,
                interval(change, rest.time),
                verb("does not clear", "may not clear")
            )
        }
        Test::NicheLoss => format!(
            "a workload that must not lose {} more than the margin",
            verb("loses", "may lose")
        ),
        Test::CellLoss => format!(
            "it {} too much time on {}",
            verb("loses", "may lose"),
            worst(&|cell| end(cells[cell].time))
        ),
        Test::Memory => format!(
            "it {} over {} more memory on {}",
            verb("takes", "may take"),
            percent(plan.memory_loss_ppm?),
            worst(&|cell| end(cells[cell].memory))
        ),
        Test::Tail => format!("its slowest operations {} too slow", verb("are", "may be")),
        Test::P99 => format!(
            "the 99th percentile of its runs changes by {}",
            change(judgement.p99)
        ),
    };
    let place = match stage {
        Stage::Main => "",
        Stage::Holdout => " on the held-out workloads",
        _ => " in its confirming blocks",
    };
    Some(format!(
        "{arm} is {}{place} because {why}.",
        verb("declined", "open")
    ))
}

/// What metering does to the difference between the arms, where fuel was used.
pub fn metering(experiment: &Experiment, results: &Results) -> Vec<String> {
    let found = results
        .decision()
        .into_iter()
        .flat_map(|decision| &decision.searches);
    let (mut shifts, mut remarks) = (Vec::new(), Vec::new());
    for (search, result) in experiment.searches.iter().zip(found) {
        let points = || search.points.iter().zip(&result.points);
        let Some((control, metered)) = points().find(|(point, _)| point.control) else {
            continue;
        };
        let Some((_, plain)) =
            points().find(|(point, _)| point.fuel.is_none() && point.work == control.work)
        else {
            continue;
        };
        let [from, to] = [plain, metered].map(|each| change(each.time.estimate));
        let shift = format!("{from} to {to} on {}", search.workload);
        shifts.push(((metered.time.estimate - plain.time.estimate).abs(), shift));
        if plain.faster != metered.faster
            && ![plain.faster, metered.faster].contains(&Faster::Unclear)
        {
            remarks.push(format!(
                "metering changes the winner on {}, so its stopped runs mislead",
                search.workload
            ));
        }
    }
    if let Some((_, most)) = shifts.iter().max() {
        remarks.insert(0, format!(
            "runs below the smallest were stopped by fuel; on a whole run, metering moves the change most from {most}"
        ));
    }
    remarks
}

/// What else a reader should know: the board, callgrind's counts, and what was skipped.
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
    if let Some((counted, cell)) = context
        .instructions
        .as_ref()
        .and_then(|counted| Some((counted, experiment.cells.get(counted.cell)?)))
    {
        let counts: Vec<String> = counted
            .instructions
            .iter()
            .map(|(arm, n)| format!("{arm} {}", count(*n)))
            .collect();
        remarks.push(format!(
            "callgrind's instructions on {} ({}): {}",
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

/// The featured challenger's break-even in a few words, which say so if it is only a model's.
pub fn break_even(experiment: &Experiment, decision: &Decision) -> Option<String> {
    let even = decision.headline()?;
    Some(match from_where(experiment, decision, even) {
        Some(clause) => clause.trim_start_matches("it ").into(),
        None => format!(
            "not measured (model: {})",
            modelled(experiment, decision.model()?)
        ),
    })
}

/// The model's break-even with its interval and its unit.
fn modelled(experiment: &Experiment, model: &Headline) -> String {
    let figure = even(model.shape, model.units);
    match model.units {
        Some(_) => format!("{figure} {}", unit_name(&experiment.plan.unit)),
        None => figure,
    }
}

/// A unit as a plural noun.
pub fn unit_name(unit: &str) -> String {
    match unit {
        WORK_UNIT => "units of work".into(),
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
        Results::Standings(standings) if experiment.rule == Rule::Standings1 => Some(format!(
            "{scope}, {}",
            standings_1_claim(experiment, standings)?
        )),
        Results::Standings(standings) => Some(format!(
            "On {workloads}, {}",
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
    let measured = decision
        .headline()
        .and_then(|even| from_where(experiment, decision, even));
    let measured = measured.map_or(String::new(), |clause| format!("; {clause}"));
    // Format 1 cited the model's figure.
    let model = decision
        .model()
        .filter(|_| experiment.rule == Rule::Verdict1);
    let even = model.map_or(measured, |headline| {
        let share = if headline.of > 1 {
            format!(" in {} of {} cells", headline.cells, headline.of)
        } else {
            String::new()
        };
        format!(
            ", with break-even {}{share}",
            modelled(experiment, headline)
        )
    });
    let board = if judgement.reason == Some(Test::Board) {
        ", since it changes the board"
    } else {
        ""
    };
    Some(format!(
        "{} changes {} by {} against {}{even}; at a margin of {} the verdict is {}{board}",
        name(&judgement.arm),
        experiment.plan.metric.noun(),
        interval(change, judgement.time),
        name(&judgement.against),
        percent(experiment.plan.margin_ppm),
        decision.verdict,
    ))
}

fn standings_claim(experiment: &Experiment, results: &Standings) -> Option<String> {
    let placings = || experiment.cells.iter().zip(&results.cells);
    let ahead = placings().filter(|each| each.1.time.high < ONE).count();
    let (cell, worst) = placings().max_by_key(|each| each.1.time.estimate)?;
    let outcomes = results
        .attained(experiment)
        .filter_map(|each| each.1.outcome);
    let outcomes = Vec::from_iter(outcomes);
    let met = outcomes
        .iter()
        .filter(|&&each| each == Outcome::Met)
        .count();
    let targets = match outcomes.len() {
        0 => String::new(),
        all => format!(", and meets {met} of {}", plural(all, "target")),
    };
    Some(format!(
        "{} is clearly faster than the best peer in {ahead} of {}{targets}; it does worst on {}, where it takes {} {}'s time",
        experiment.arms[0].name,
        plural(results.cells.len(), "case"),
        cell.label(),
        times(worst.time.estimate),
        worst.best
    ))
}

fn standings_1_claim(experiment: &Experiment, results: &Standings) -> Option<String> {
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
