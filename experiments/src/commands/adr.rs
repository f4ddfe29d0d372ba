//! `cite` and `adr`: from a record to a dated decision.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::{Exit, say};
use crate::plot;
use crate::project::{Project, tries};
use crate::record::{Record, name_of, write_whole};
use crate::report::figures::text;
use crate::report::tables::{TRIES, tries_table};
use crate::report::{self, prose};
use crate::rule::Verdict;

#[derive(clap::Args)]
pub struct CiteArgs {
    /// A record's folder, or a gate for its newest record
    record: PathBuf,
    /// The folder of the document that will hold the link, from the top of the checkout [default: the ADRs']
    #[arg(long, value_name = "DIR")]
    from: Option<PathBuf>,
}

/// A path as a link's target, which must not end at a space or a bracket.
pub fn encoded(path: &str) -> String {
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte);
    path.bytes()
        .map(|byte| {
            if plain(byte) {
                char::from(byte).into()
            } else {
                format!("%{byte:02X}")
            }
        })
        .collect()
}

/// The link to a record's folder from a document in the folder `from`.
pub fn link(project: &Project, record: &Record, from: &Path) -> String {
    let path = project.relative(&record.folder);
    let depth = from
        .components()
        .filter(|part| part.as_os_str() != ".")
        .count();
    encoded(&if path.starts_with('/') {
        path
    } else {
        "../".repeat(depth) + &path
    })
}

pub fn cite(project: &Project, args: &CiteArgs) -> Result<Exit> {
    let record = Record::open(&project.store.find(&args.record)?)?;
    say(report::citation(
        &record,
        &link(
            project,
            &record,
            args.from.as_ref().unwrap_or(&project.config.folders.adrs),
        ),
    )?)
}

pub fn run(project: &Project, name: &Path) -> Result<Exit> {
    let record = Record::open(&project.store.find(name)?)?;
    if let Some(path) = citing(project, &record) {
        return say(format!(
            "{} cites this record already.",
            project.relative(&path)
        ));
    }
    let adr = Adr::of(project, &record)?;
    write_whole(&adr.path, &adr.text)?;
    say(project.relative(&adr.path))
}

fn existing(project: &Project) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = fs::read_dir(project.root.join(&project.config.folders.adrs))
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .collect();
    paths.sort();
    paths
}

/// The ADR that was written for a record: one named for its topic that cites it.
pub fn citing(project: &Project, record: &Record) -> Option<PathBuf> {
    let mark = format!("[record {}](", record.short_id());
    let named = existing(project)
        .into_iter()
        .filter(|path| name_of(path).contains(record.experiment.topic()));
    named
        .into_iter()
        .find(|path| fs::read_to_string(path).is_ok_and(|adr| adr.contains(&mark)))
}

/// An ADR that is ready to be written.
pub struct Adr {
    pub path: PathBuf,
    pub text: String,
}

impl Adr {
    /// An ADR of today's date and the next number, from its titled sections.
    pub fn new(
        project: &Project,
        topic: &str,
        title: &str,
        sections: &[(&str, String)],
    ) -> Result<Self> {
        ensure!(
            topic
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-'),
            "`{topic}` cannot be part of a file's name"
        );
        let numbers = existing(project)
            .into_iter()
            .filter_map(|path| name_of(&path).split('-').next()?.parse::<u32>().ok());
        let number = numbers.max().unwrap_or(0) + 1;
        let head = format!(
            "# {number}. {}\n\nDate: {:.10}\n",
            text(title),
            jiff::Timestamp::now().to_string()
        );
        let text = sections.iter().fold(head, |adr, (heading, body)| {
            format!("{adr}\n## {heading}\n\n{}\n", body.trim_end())
        });
        Ok(Self {
            path: project
                .root
                .join(&project.config.folders.adrs)
                .join(format!("{number:04}-{topic}.md")),
            text,
        })
    }

    /// The ADR that acts on a record.
    pub fn of(project: &Project, record: &Record) -> Result<Self> {
        let Record {
            experiment,
            results,
            ..
        } = record;
        let link = link(project, record, &project.config.folders.adrs);
        let mut evidence = vec![report::citation(record, &link)? + "\n"];
        evidence.extend(report::headline_table(experiment, results).map(|table| table.markdown()));
        let plots = plot::among(&record.files);
        let plot = plots.into_iter().find(|&plot| plot != plot::PHASES);
        evidence.extend(plot.map(|plot| {
            format!(
                "![{}]({link}/{})",
                text(plot.trim_end_matches(".svg")),
                encoded(plot)
            )
        }));

        let held = experiment.arms[0]
            .gates
            .iter()
            .filter(|(name, _)| Some(*name) != experiment.plan.gate.as_ref());
        let held: Vec<String> = held
            .map(|(name, value)| format!("{name}={value}"))
            .collect();
        let mut decision = vec![format!("{}.", title(record))];
        decision.extend(prose::origin(record));
        decision.extend(prose::reasons(experiment, results));
        let mut scope = vec![format!(
            "It rests on {}.",
            experiment.workloads().join(", ")
        )];
        scope.extend((!held.is_empty()).then(|| format!("Every arm had {}.", held.join(" and "))));
        scope.push("A later record may supersede it.".into());
        let decision = format!(
            "{}\n\n{}",
            text(&decision.join(" ")),
            text(&scope.join(" "))
        );
        let earlier = tries::before(&project.store, record)?;
        let superseded = earlier.iter().rev().find_map(|each| citing(project, each));
        let superseded = superseded.map_or(String::new(), |path| {
            let name = name_of(&path);
            format!("\n\nThis supersedes [{}]({}).", text(&name), encoded(&name))
        });
        let mut sections = vec![
            ("Question", text(&experiment.plan.question)),
            ("Evidence", evidence.join("\n")),
        ];
        sections.extend(history(&earlier, record).map(|history| (TRIES, history)));
        sections.push(("Decision", decision + &superseded));
        Self::new(project, experiment.topic(), &title(record), &sections)
    }
}

/// What an ADR says of the tries before its record, and of the edits to their plan.
pub fn history(earlier: &[Record], record: &Record) -> Option<String> {
    let tries: Vec<_> = earlier.iter().map(Record::as_try).collect();
    let edits = report::plan_edits(&tries::plan_edits(earlier, tries::plan_of(record)));
    (!tries.is_empty()).then(|| format!("{}\n{edits}", tries_table(&tries).markdown()))
}

/// What a record decides, as the title of an ADR and the subject of a commit.
pub fn title(record: &Record) -> String {
    let choice = record.choice();
    match (&record.experiment.plan.gate, record.results.verdict()) {
        (Some(gate), Verdict::Accept) => format!("Make {gate}={choice} the default"),
        (Some(gate), _) if record.context.start.is_some() => {
            format!("Make {gate}={choice} the default")
        }
        (Some(gate), Verdict::Decline)
            if (record.context.defaults.get(gate)).is_some_and(|default| default != choice) =>
        {
            format!("Return to {gate}={choice}")
        }
        (Some(gate), _) if record.has_no_measurable_gain() => {
            format!("Keep {gate}={choice}: no measurable gain")
        }
        (Some(gate), _) => format!("Keep {gate}={choice}"),
        (None, Verdict::Measured) => format!("Note where {choice} stands"),
        (None, Verdict::Accept) => format!("Prefer {choice}"),
        (None, _) => format!("Keep {choice}"),
    }
}
