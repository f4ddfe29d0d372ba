//! A record for a reader: `report.md`, a pull request's comment, the terminal, and citations.

mod answer;
pub mod figures;
pub mod prose;
pub mod table;
pub mod tables;

use anyhow::{Context as _, Result, bail, ensure};

pub use answer::answer;
pub use tables::{headline_table, tables};

use self::figures::{plain, text};
use self::table::Table;
use self::tables::{ARMS, CELLS, POINTS, PROCESSES, TERMS, TRIES};
use crate::plot;
use crate::record::{Context, Experiment, Kind, Record};
use crate::rule::{Results, Verdict};

/// The verdict, with the winner if there is one.
pub fn verdict(results: &Results) -> String {
    results
        .winner()
        .map_or(results.verdict().to_string(), |winner| {
            format!("accept {winner}")
        })
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    items
        .into_iter()
        .map(|item| format!("- {}\n", text(&item)))
        .collect()
}

fn legend(experiment: &Experiment) -> Vec<String> {
    experiment
        .arms
        .iter()
        .map(|arm| format!("{}: {}", arm.name, arm.command))
        .collect()
}

fn sections(parts: impl IntoIterator<Item = String>) -> String {
    let parts: Vec<String> = parts
        .into_iter()
        .filter(|part| !part.trim().is_empty())
        .map(|part| part.trim_end().to_owned())
        .collect();
    parts.join("\n\n") + "\n"
}

/// A report's figures, in the order in which the format has them.
struct Figures {
    /// Each arm's absolute time, which comes before the verdict.
    arms: Option<Table>,
    verdict: String,
    rest: Vec<Table>,
}

impl Figures {
    fn of(experiment: &Experiment, results: &Results) -> Self {
        let mut rest = tables(experiment, results);
        let arms = rest.extract_if(.., |table| table.title == ARMS).next();
        Self {
            arms,
            verdict: format!("**Verdict: {}**", text(&verdict(results))),
            rest,
        }
    }
}

/// The edits to the plan between a gate's tries, as a list in Markdown.
pub fn plan_edits(edits: &[String]) -> String {
    list(
        edits
            .iter()
            .map(|edit| format!("The plan was edited {edit}.")),
    )
}

/// A record in Markdown, as its head and its detail. The head has the answer, the crossing plot,
/// each arm's time and the verdict. `base` is put before the name of each plot.
fn document(
    experiment: &Experiment,
    results: &Results,
    context: &Context,
    base: &str,
    plots: &[&str],
) -> [String; 2] {
    let Figures {
        arms,
        verdict,
        rest,
    } = Figures::of(experiment, results);
    let images = |wanted: &dyn Fn(&str) -> bool| {
        let image = |name: &&str| {
            format!(
                "![{}]({base}{name})",
                name.trim_end_matches(".svg").replace('-', " ")
            )
        };
        sections(plots.iter().filter(|name| wanted(name)).map(image))
    };
    let mut rest = rest.into_iter();
    let head = [
        text(&answer(experiment, results)),
        images(&|name| name == plot::CROSSING),
        arms.map(|table| table.markdown()).unwrap_or_default(),
        images(&|name| name == plot::PHASES),
        verdict,
        list(prose::reasons(experiment, results)),
        rest.next()
            .map(|table| table.markdown())
            .unwrap_or_default(),
    ];

    let mut detail = vec![images(&|name| {
        ![plot::CROSSING, plot::PHASES].contains(&name)
    })];
    for table in rest {
        detail.push(format!("### {}\n\n{}", table.title, table.markdown()));
        detail.extend((table.title == TRIES).then(|| plan_edits(&context.plan_edits)));
    }
    let cores = context
        .cores
        .map(|cores| format!("every arm was held to {}", figures::plural(cores, "core")));
    let facts = [
        Some(format!("machine: {}", context.machine)),
        cores,
        context.toolchain.clone(),
        context
            .commit
            .as_ref()
            .map(|commit| format!("commit {commit}")),
    ];
    detail.push(format!("### Arms\n\n{}", list(legend(experiment))));
    detail.push(format!(
        "### Conditions\n\n{}",
        list(
            prose::remarks(experiment, context)
                .into_iter()
                .chain(prose::metering(experiment, results))
                .chain(facts.into_iter().flatten())
        )
    ));
    [sections(head), sections(detail)]
}

/// The text of `report.md`, given the plots' names and contents.
pub fn markdown(
    experiment: &Experiment,
    results: &Results,
    context: &Context,
    plots: &[(String, String)],
) -> String {
    let files: Vec<String> = plots.iter().map(|(name, _)| name.clone()).collect();
    let [head, detail] = document(experiment, results, context, "", &plot::among(&files));
    sections([
        format!("# {}", text(&experiment.plan.question)),
        head,
        detail,
    ])
}

/// A record's report, folded, for a pull request's comment. `base` is the address of its folder.
pub fn folded(record: &Record, base: &str) -> String {
    let plots = plot::among(&record.files);
    let [head, detail] = document(
        &record.experiment,
        &record.results,
        &record.context,
        &format!("{base}/"),
        &plots,
    );
    // The summary is HTML, in which Markdown's escapes do not work.
    let topic = plain(record.experiment.topic()).replace('&', "&amp;");
    sections([
        format!(
            "<details><summary>{}, record {}</summary>",
            topic.replace('<', "&lt;"),
            record.short_id()
        ),
        format!("## {}", text(&record.experiment.plan.question)),
        head,
        detail,
        "</details>".into(),
    ])
}

/// A record for the terminal. It ends with the answer, and has the long tables only with `cells`.
pub fn summary(record: &Record, cells: bool) -> String {
    let Record {
        experiment,
        results,
        context,
        ..
    } = record;
    let lines = |items: Vec<String>| {
        items
            .iter()
            .map(|item| plain(item) + "\n")
            .collect::<String>()
    };
    let mut parts = vec![plain(&experiment.plan.question)];
    if experiment.kind == Kind::Compare {
        parts.push(lines(legend(experiment)));
    }
    let shown = |table: &&Table| match table.title {
        TERMS | CELLS | PROCESSES | POINTS => cells,
        ARMS => !experiment.is_of_wall_times(),
        _ => true,
    };
    parts.extend(
        tables(experiment, results)
            .iter()
            .filter(shown)
            .map(Table::aligned),
    );
    let edits = (context.plan_edits.iter()).map(|edit| format!("the plan was edited {edit}"));
    let remarks = prose::remarks(experiment, context);
    parts.push(lines(
        [
            edits.collect(),
            remarks,
            prose::metering(experiment, results),
        ]
        .concat(),
    ));
    let mut close = vec![format!("Verdict: {}", verdict(results))];
    close.extend(prose::reasons(experiment, results));
    close.push(format!("Record: {}", record.folder.display()));
    parts.extend([lines(close), plain(&answer(experiment, results))]);
    sections(parts)
}

/// The sentence for an ADR, ending in a link to the report in the folder at `link`.
pub fn citation(record: &Record, link: &str) -> Result<String> {
    if let Some(why) = &record.context.scratch {
        bail!(
            "{} is a scratch record and cannot be cited: {why}",
            record.folder.display()
        );
    }
    let claim = prose::claim(&record.experiment, &record.results)
        .filter(|_| record.results.verdict() != Verdict::Invalid);
    let claim = claim.with_context(|| {
        format!(
            "{} is invalid, so it has no figures to cite",
            record.folder.display()
        )
    })?;
    Ok(format!(
        "{} ([record {}]({link}/report.md)).",
        text(&claim),
        record.short_id()
    ))
}

/// Checks the figure lines of `report.md` against the results.
pub fn check_figures(experiment: &Experiment, results: &Results, report: &[u8]) -> Result<()> {
    let report = str::from_utf8(report).context("report.md is not UTF-8")?;
    let mut found = report
        .split('\n')
        .zip(1..)
        .filter(|(line, _)| line.starts_with("**") || line.starts_with("| "));
    let Figures {
        arms,
        verdict,
        rest,
    } = Figures::of(experiment, results);
    let before = arms.iter().flat_map(Table::markdown_rows);
    for wanted in before
        .chain([verdict])
        .chain(rest.iter().flat_map(Table::markdown_rows))
    {
        let (line, number) = found
            .next()
            .with_context(|| format!("report.md lacks the line `{wanted}`"))?;
        ensure!(
            line == wanted,
            "line {number} of report.md should be `{wanted}`"
        );
    }
    found.next().map_or(Ok(()), |(_, number)| {
        bail!("line {number} of report.md has figures that the results do not")
    })
}
