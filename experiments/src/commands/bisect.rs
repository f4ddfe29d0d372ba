//! `bisect`: the commit at which a project got slower.
//!
//! The two ends give the size of the loss. Each step then measures one commit against the good
//! end, and calls it bad if it has lost more than half of that. A wrong step would lead to a commit
//! that is no slower than its parent, so the last measurement, of those two, checks them all.

use anyhow::{Result, ensure};
use serde::Serialize;
use serde_json::json;

use super::compare::program::Workloads;
use super::compare::rules::Rules;
use super::compare::{Comparison, revisions};
use super::outcome::change_of;
use super::{Exit, say};
use crate::measure::Task;
use crate::measure::process::Interrupted;
use crate::plot::timeline::{self, Mark, Measure, Timeline};
use crate::project::Project;
use crate::project::revision::{Builds, Revision};
use crate::record::{Record, Settings};
use crate::report::figures::{change, interval, percent, plain, plural};
use crate::report::table::{Table, row};
use crate::rule::stats::{Interval, LOOKS, ONE, ratio};
use crate::rule::{Change, Verdict};

const STEADIER: &str = "--metric cpu or --metric instructions resists noise";

#[derive(clap::Args)]
pub struct Args {
    /// A commit that is fast
    good: String,
    /// A later one that is slow
    bad: String,
    /// Print the outcome as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    workloads: Workloads,
    #[command(flatten)]
    rules: Rules,
}

/// One commit against the good end.
#[derive(Serialize)]
struct Step {
    commit: String,
    /// Whether it has the loss; none if it could not be measured.
    bad: Option<bool>,
    time_ppm: Option<Interval>,
    /// The id of its scratch record, which may be that of a commit with the same sources.
    record: Option<String>,
    /// Why it was skipped, or how far it can be trusted.
    remark: Option<String>,
    #[serde(skip)]
    key: String,
}

impl Step {
    fn row(&self) -> Vec<String> {
        let side = self
            .bad
            .map_or("skipped", |bad| if bad { "bad" } else { "good" });
        row![
            format!("{:.12}", self.commit),
            side,
            self.time_ppm
                .map_or(String::new(), |time| interval(change, time)),
            self.remark.as_deref().unwrap_or_default()
        ]
    }
}

struct Search<'a> {
    project: &'a Project,
    builds: Builds<'a>,
    rules: &'a Rules,
    tasks: Vec<Task>,
    good: Revision,
    steps: Vec<Step>,
}

/// The challenger's time in a record of two commits, unless a run went wrong.
fn time_of(record: &Record) -> Option<Interval> {
    Some(record.results.decision()?.featured()?.time)
}

fn fault_of(record: &Record) -> String {
    let fault = record.experiment.fault.iter();
    fault
        .map(|fault| format!("{} {}", fault.arm, fault.problem))
        .collect()
}

impl Search<'_> {
    fn comparison(&self, before: &Revision, after: &Revision) -> Result<Comparison> {
        let pair = [before.clone(), after.clone()];
        let mut comparison =
            revisions::comparison(self.project, &pair, &Settings::new(), self.tasks.clone())?;
        self.rules.apply(&mut comparison)?;
        Ok(comparison)
    }

    fn against_good(&self, revision: &Revision, margin_ppm: Option<i64>) -> Result<Record> {
        let mut comparison = self.comparison(&self.good, revision)?;
        if let Some(margin_ppm) = margin_ppm {
            (comparison.terms.margin_ppm, comparison.terms.slower_ppm) =
                (margin_ppm, vec![margin_ppm]);
        }
        comparison.context.scratch = Some("it is one step of a bisection".into());
        comparison.measure(self.project)
    }

    /// Measures the bad end, keeps the cells in which it is slower, and returns their ratio.
    fn loss(&mut self, bad: &Revision) -> Result<i64> {
        let record = self.against_good(bad, None)?;
        let (Some(time), Some(decision)) = (time_of(&record), record.results.decision()) else {
            anyhow::bail!("the two ends cannot be compared: {}", fault_of(&record));
        };
        let word = |time| Change::of(time, record.experiment.plan.margin_ppm);
        let cells = &decision.challengers[0].cells;
        let mut slower: Vec<usize> = (0..cells.len()).collect();
        let shown = |&cell: &usize| word(cells[cell].time) == Change::Slower;
        if word(time) != Change::Slower || slower.iter().any(shown) {
            slower.retain(shown);
        }
        ensure!(
            decision.verdict != Verdict::Invalid,
            "the machine is too unsteady to compare the two ends; {STEADIER}"
        );
        ensure!(
            !slower.is_empty(),
            "{:.12} is not shown to be slower than {:.12}: it is {}, at {}. A smaller --margin finds a smaller loss, and {STEADIER}",
            bad.commit,
            self.good.commit,
            word(time),
            interval(change, time)
        );
        let time = match slower[..] {
            _ if slower.len() == cells.len() => time,
            _ => {
                let mean = |end: fn(Interval) -> i64| {
                    let pairs = slower
                        .iter()
                        .map(|&cell| (end(cells[cell].time).max(1), ONE));
                    ratio(&pairs.collect::<Vec<_>>())
                };
                Interval {
                    estimate: mean(|time| time.estimate),
                    low: mean(|time| time.low),
                    high: mean(|time| time.high),
                }
            }
        };
        self.tasks = slower
            .into_iter()
            .map(|cell| self.tasks[cell].clone())
            .collect();
        self.steps.push(Step {
            commit: bad.commit.clone(),
            bad: Some(true),
            time_ppm: Some(time),
            record: Some(record.id),
            remark: None,
            key: bad.key.clone(),
        });
        Ok(time.estimate)
    }

    fn step(&self, commit: &str, threshold: i64) -> Result<Step> {
        let mut step = Step {
            commit: commit.into(),
            bad: None,
            time_ppm: None,
            record: None,
            remark: None,
            key: String::new(),
        };
        let revision = match self.builds.get(commit) {
            Err(error) if !error.is::<Interrupted>() => {
                eprintln!("warning: {error:#}");
                step.remark = Some("it does not build".into());
                return Ok(step);
            }
            built => built?,
        };
        step.key.clone_from(&revision.key);
        let twin = self
            .steps
            .iter()
            .find(|earlier| earlier.key == revision.key);
        if revision.key == self.good.key || twin.is_some() {
            step.bad = twin.map_or(Some(false), |twin| twin.bad);
            let other = twin.map_or(&self.good.commit, |twin| &twin.commit);
            step.remark = Some(format!("it has the sources of {other:.12}"));
            return Ok(step);
        }
        let record = self.against_good(&revision, Some(threshold))?;
        step.time_ppm = time_of(&record);
        step.bad = step.time_ppm.map(|time| time.estimate > ONE + threshold);
        step.remark = match step.time_ppm {
            None => Some(fault_of(&record)),
            Some(time) => (time.low..time.high)
                .contains(&(ONE + threshold))
                .then(|| "unclear, so it goes by the estimate".into()),
        };
        step.record = Some(record.id);
        Ok(step)
    }

    fn on_side(&self, bad: bool) -> impl DoubleEndedIterator<Item = &str> {
        let steps = self.steps.iter().filter(move |step| step.bad == Some(bad));
        steps.map(|step| step.commit.as_str())
    }

    fn first_bad(&self) -> &str {
        self.on_side(true)
            .next_back()
            .expect("the bad end is a step")
    }

    /// The commits that may yet be the first bad one, those that best halve them first.
    fn suspects(&self) -> Result<Vec<String>> {
        let words = [
            "rev-list",
            "--bisect-all",
            self.first_bad(),
            "--not",
            &self.good.commit,
        ];
        let listed =
            (self.project).git(words.into_iter().chain(self.on_side(false)).chain(["--"]))?;
        Ok(listed
            .lines()
            .filter_map(|line| Some(line.split(' ').next()?.into()))
            .collect())
    }

    /// Narrows the suspects until each has been tried, and returns them.
    fn narrow(&mut self, threshold: i64) -> Result<Vec<String>> {
        loop {
            let suspects = self.suspects()?;
            let tried = |commit: &String| self.steps.iter().any(|step| step.commit == *commit);
            let Some(next) = suspects.iter().find(|commit| !tried(commit)) else {
                return Ok(suspects);
            };
            eprintln!(
                "{} left; trying {next:.12}.",
                plural(suspects.len(), "commit")
            );
            let step = self.step(next, threshold)?;
            eprintln!("{}", step.row().join("  ").trim_end());
            self.steps.push(step);
        }
    }

    /// The newest good commit that a commit comes from.
    fn last_good(&self, commit: &str) -> Result<String> {
        let line = self
            .project
            .git(["rev-list", "--topo-order", commit, "--"])?;
        let is_good = |name: &&str| {
            *name == self.good.commit || self.on_side(false).any(|good| good == *name)
        };
        let parent = self.project.commit_of(&format!("{commit}^"))?;
        let skipped = self
            .steps
            .iter()
            .any(|step| step.commit == parent && step.bad.is_none());
        Ok(line
            .lines()
            .find(is_good)
            .filter(|_| skipped)
            .map_or(parent, String::from))
    }

    fn plot(&self) -> Result<String> {
        let range = format!("{}..{}", self.good.commit, self.steps[0].commit);
        let line = (self.project).git(["rev-list", "--topo-order", "--reverse", &range, "--"])?;
        let commits: Vec<String> = [self.good.commit.as_str()]
            .into_iter()
            .chain(line.lines())
            .map(String::from)
            .collect();
        let real = |ppm: i64| ppm as f64 / ONE as f64;
        let tie = Interval {
            estimate: ONE,
            low: ONE,
            high: ONE,
        };
        let mark = |(column, commit): (usize, &String)| {
            let step = self.steps.iter().find(|step| step.commit == *commit);
            let time = if column == 0 { tie } else { step?.time_ppm? };
            Some(Mark {
                column,
                value: real(time.estimate),
                range: [time.low, time.high].map(|end| real(end.max(100))),
                remark: (commit == self.first_bad()).then(|| change(time.estimate)),
            })
        };
        let marks = commits.iter().enumerate().filter_map(mark).collect();
        timeline::draw(Timeline {
            title: format!("Each step against {:.12}", self.good.commit),
            measure: Measure::Change,
            series: vec![("Commits that were measured".into(), marks)],
            commits,
        })
    }
}

pub fn run(project: &Project, args: &Args) -> Result<Exit> {
    let builds = Builds::of(project, "`bisect`")?;
    let (good, bad) = (
        project.commit_of(&args.good)?,
        project.commit_of(&args.bad)?,
    );
    ensure!(
        good != bad
            && project
                .git(["merge-base", "--is-ancestor", &good, &bad])
                .is_ok(),
        "{} does not come before {}; give the fast commit, then a slow one that descends from it",
        args.good,
        args.bad
    );
    ensure!(
        args.rules.allow_a_verdict(),
        "each step needs at least {} runs",
        LOOKS[0]
    );
    let mut search = Search {
        project,
        tasks: args.workloads.tasks(project)?,
        good: builds.get(&good)?,
        builds,
        rules: &args.rules,
        steps: Vec::new(),
    };
    let loss = search.loss(&search.builds.get(&bad)?)?;
    // Halfway in ratio, and below the 100% that a margin may be.
    let threshold = (((loss as f64 * ONE as f64).sqrt() as i64) - ONE).min(ONE / 2);
    eprintln!(
        "{bad:.12} takes {} on {}. A commit is bad if it loses more than {}.",
        change(loss),
        plural(search.tasks.len(), "case"),
        percent(threshold)
    );
    let suspects = search.narrow(threshold)?;

    let culprit = search.first_bad().to_owned();
    let before = search.last_good(&culprit)?;
    let mut comparison =
        search.comparison(&search.builds.get(&before)?, &search.builds.get(&culprit)?)?;
    let mut found = json!({
        "good": good, "bad": bad, "threshold_ppm": threshold, "suspects": suspects, "steps": search.steps,
    });
    comparison.context.bisect = Some(found.clone());
    comparison.context.notes.push(format!(
        "these commits come from a bisection of {good:.12}..{bad:.12}, whose steps are in bisect.svg"
    ));
    comparison
        .attachments
        .push(("bisect.svg".into(), search.plot()?));
    let record = comparison.measure(project)?;

    let word = change_of(&record);
    let confirmed = word == Change::Slower;
    let figure = time_of(&record).map_or(fault_of(&record), |time| interval(change, time));
    let subject = plain(&project.git(["log", "-1", "--format=%s", &culprit, "--"])?);
    let names: Vec<String> = suspects
        .iter()
        .map(|commit| format!("{commit:.12}"))
        .collect();
    let answer = match (confirmed, suspects.len()) {
        (true, 1) => format!(
            "{culprit} is the first slow commit: {figure} against its parent. Its subject is “{subject}”."
        ),
        (true, _) => format!(
            "The first slow commit is one of {}, since not all of them could be measured. Together they take {figure}.",
            names.join(", ")
        ),
        (false, _) => format!(
            "No commit is shown to be the cause. The steps led to {culprit:.12}, but against {before:.12} it is {word}: {figure}. The loss may have come a little at a time, or noise misled a step."
        ),
    };
    found["commit"] = json!((confirmed && suspects.len() == 1).then_some(&culprit));
    found["change"] = json!(word);
    found["time_ppm"] = json!(time_of(&record));
    found["record"] = json!(record.folder.to_string_lossy());
    let header = ["Commit", "Side", "Against the good end", ""];
    let steps = Table::new("", &header, search.steps.iter().map(Step::row)).aligned();
    say(match args.json {
        true => found.to_string(),
        false => format!("{steps}\nRecord: {}\n{answer}", record.folder.display()),
    })?;
    Ok(if found["commit"].is_null() {
        Exit::UNEXPECTED
    } else {
        Exit::OK
    })
}
