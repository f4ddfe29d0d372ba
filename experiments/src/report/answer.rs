//! The one plain sentence that a report opens with and the terminal ends with: what wins, by how
//! much, and from what point.

use super::figures::{change, count, percent, plural};
use super::prose::{self, unit_name};
use crate::record::{Basis, Experiment};
use crate::rule::stats::ONE;
use crate::rule::{
    BreakEven, Change, CurveShape, Decision, Faster, Judgement, Results, Verdict, by_size,
};

/// The sentence.
pub fn answer(experiment: &Experiment, results: &Results) -> String {
    if let Some(fault) = &experiment.fault {
        return format!(
            "There is no answer, because the arm {} {}.",
            fault.arm, fault.problem
        );
    }
    if results.verdict() == Verdict::Invalid {
        return "There is no answer, because the machine was too unsteady.".into();
    }
    let Some((decision, judgement)) = results
        .decision()
        .and_then(|each| Some((each, each.featured()?)))
    else {
        return prose::claim(experiment, results).unwrap_or_default() + ".";
    };
    let measured = decision
        .headline()
        .and_then(|even| from_where(experiment, decision, even));
    format!(
        "{}{}.",
        what_wins(experiment, decision, judgement),
        measured.map_or(String::new(), |clause| format!("; {clause}"))
    )
}

/// An arm as the subject of a sentence. A bare letter says less than its command.
fn subject(experiment: &Experiment, name: &str) -> String {
    match experiment.arm(name).map(|arm| &experiment.arms[arm]) {
        Some(arm) if experiment.plan.gate.is_none() && name.len() == 1 => {
            format!("{name} (“{}”)", arm.command)
        }
        _ => prose::setting(experiment, name),
    }
}

fn what_wins(experiment: &Experiment, decision: &Decision, judgement: &Judgement) -> String {
    let (plan, time) = (&experiment.plan, judgement.time);
    let [arm, against] = [&judgement.arm, &judgement.against].map(|name| subject(experiment, name));
    let (less, what) = match plan.metric {
        Basis::Time => ("less", "time"),
        Basis::Cpu => ("less", "CPU time"),
        Basis::Instructions => ("fewer", "instructions"),
    };
    let by = format!(
        "{} {} {what} ({} to {}){}",
        percent((time.estimate - ONE).abs()),
        if time.estimate < ONE { less } else { "more" },
        change(time.low),
        change(time.high),
        scope(experiment)
    );
    match Change::of(time, plan.margin_ppm) {
        _ if decision.winner.is_some() => {
            format!("{arm} wins: it is faster than {against}, with {by}")
        }
        Change::Faster => format!("{arm} is faster than {against}, with {by}, but is not accepted"),
        Change::Slower => format!("{against} wins: {arm} is slower, with {by}"),
        Change::Same => format!(
            "{arm} is the same as {against} to within {}, with {by}",
            percent(plan.margin_ppm)
        ),
        Change::Unclear => format!("It is unclear whether {arm} beats {against}, with {by}"),
    }
}

/// What the change was measured on, unless there was only one thing to run.
fn scope(experiment: &Experiment) -> String {
    let deciding = experiment.deciding_cells();
    match (
        &experiment.plan.niche[..],
        &deciding[..],
        &experiment.workloads()[..],
    ) {
        ([], &[last], _) if last > 0 => format!(" at size {}", experiment.cells[last].size),
        ([], _, [_]) => String::new(),
        ([], _, all) => format!(" on {}", plural(all.len(), "workload")),
        (niche, ..) => format!(" on its niche ({})", niche.join(", ")),
    }
}

/// Where the challenger pays, if that was measured.
pub fn from_where(
    experiment: &Experiment,
    decision: &Decision,
    even: &BreakEven,
) -> Option<String> {
    let index = even.search?;
    let (search, result) = (
        experiment.searches.get(index)?,
        decision.searches.get(index)?,
    );
    let (points, unit) = (by_size(search, &result.points), unit_name(&search.unit));
    let (least, most) = (points.first()?.0, points.last()?.0);
    let tried = format!("from {} to {} {unit}", count(least), count(most));
    let mut shown = points
        .iter()
        .filter(|point| point.1.faster != Faster::Unclear);
    let first_shown = shown.next().map_or(least, |point| point.0);
    let last_shown = shown.next_back().map_or(first_shown, |point| point.0);
    let verb = if even.shape == CurveShape::Always {
        "pays"
    } else {
        "loses"
    };

    let mut clause = match (even.shape, result.crossings.last()) {
        (shape, Some(at)) => format!(
            "it pays {} {} {unit} (measured between {} and {})",
            if shape == CurveShape::After {
                "from"
            } else {
                "up to"
            },
            count(at.estimate),
            count(at.low),
            count(at.high)
        ),
        (CurveShape::Undetermined, None) => format!("neither is shown to win at any size {tried}"),
        _ if (first_shown, last_shown) == (least, most) => format!(
            "it {verb} on every run, from {} up to the {} {unit} tried",
            count(least),
            count(most)
        ),
        _ => format!(
            "it {verb} from {} to {}, and the winner changes at no size {tried}",
            count(first_shown),
            count(last_shown)
        ),
    };
    if let [earlier @ .., _] = &result.crossings[..]
        && !earlier.is_empty()
    {
        let earlier: Vec<String> = earlier.iter().map(|at| count(at.estimate)).collect();
        clause += &format!(
            ", after the winner has changed at {}",
            earlier.join(" and ")
        );
    }
    if even.of > 1 {
        clause += &format!(" on {}, the median workload", search.workload);
    }
    if even.agree < even.of {
        clause += &format!(" ({} of {} agree)", even.agree, even.of);
    }
    Some(clause)
}
