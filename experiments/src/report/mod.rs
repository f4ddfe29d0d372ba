//! A record for a reader: `report.md`, a pull request's comment, the terminal, and citations.

pub mod figures;
pub mod prose;
pub mod table;
mod tables;

use anyhow::{Context as _, Result, bail, ensure};

pub use tables::tables;

use self::figures::{plain, text};
use self::table::Table;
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

fn verdict_line(results: &Results) -> String {
    format!("**Verdict: {}**", text(&verdict(results)))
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
        .filter(|part| !part.is_empty())
        .map(|part| part.trim_end().to_owned())
        .collect();
    parts.join("\n\n") + "\n"
}

/// A record in Markdown: the verdict, the table that sums it up, the plots, and then the detail.
/// `base` is put before the name of each plot.
fn document(
    experiment: &Experiment,
    results: &Results,
    context: &Context,
    base: &str,
    plots: &[&str],
) -> [String; 2] {
    let mut tables = tables(experiment, results).into_iter();
    let mut head = vec![
        verdict_line(results),
        list(prose::reasons(experiment, results)),
    ];
    head.extend(tables.next().map(|first| first.markdown()));
    head.extend(plots.iter().map(|name| {
        format!(
            "![{}]({base}{name})",
            name.trim_end_matches(".svg").replace('-', " ")
        )
    }));

    let mut detail: Vec<String> = tables
        .map(|table| format!("### {}\n\n{}", table.title, table.markdown()))
        .collect();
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
    let plots: Vec<&str> = plots.iter().map(|(name, _)| name.as_str()).collect();
    let [head, detail] = document(experiment, results, context, "", &plots);
    sections([
        format!("# {}", text(&experiment.plan.question)),
        head,
        detail,
    ])
}

/// A record's part of a pull request's comment. `base` is the address of its folder.
pub fn review(record: &Record, base: &str) -> String {
    let plots = plot::among(&record.files);
    let [head, detail] = document(
        &record.experiment,
        &record.results,
        &record.context,
        &format!("{base}/"),
        &plots,
    );
    let title = format!("## {}", text(&record.experiment.plan.question));
    let link = format!("[Record {}]({base}/report.md)", record.short_id());
    sections([
        title,
        head,
        link,
        "<details><summary>Detail</summary>".into(),
        detail,
        "</details>".into(),
    ])
}

/// A record for the terminal. A long table of cells is left to `report.md`.
pub fn summary(record: &Record) -> String {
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
    let shown = |table: &&Table| {
        table.title != "Cells" || (experiment.cells.len() > 1 && table.rows.len() <= 40)
    };
    parts.extend(
        tables(experiment, results)
            .iter()
            .filter(shown)
            .map(Table::aligned),
    );
    parts.push(lines(prose::remarks(experiment, context)));
    let mut close = vec![format!("Verdict: {}", verdict(results))];
    close.extend(prose::reasons(experiment, results));
    close.push(format!("Record: {}", record.folder.display()));
    parts.push(lines(close));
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
    let tables = tables(experiment, results);
    for wanted in
        std::iter::once(verdict_line(results)).chain(tables.iter().flat_map(Table::markdown_rows))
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
