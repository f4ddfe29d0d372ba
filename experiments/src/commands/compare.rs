//! `compare`: any commands against each other.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use clap::value_parser;

use super::outcome::Outcome;
use super::{Exit, revisions};
use crate::measure::machine::Lock;
use crate::measure::{DEFAULT_LIMIT, Effort, Launch, Task, Trial, WORK, quoted, with_twin};
use crate::project::{Project, hash_file, on_path};
use crate::record::{Arm, Cell, DecideOn, Experiment, FIELD_LIMIT, Kind, Terms, distinct, name_of};
use crate::rule::stats::LOOKS;

#[derive(clap::Args)]
pub struct Args {
    /// The incumbent, then its challengers. Each is split into words, and no shell sees it
    #[arg(value_name = "COMMAND", num_args = 2..=26, required_unless_present = "rev", conflicts_with = "rev")]
    commands: Vec<String>,
    /// Work sizes, each put in place of an `n` in braces; the last one's verdict is the headline
    #[arg(long, value_delimiter = ',', value_name = "N,N,...", value_parser = value_parser!(i64).range(0..FIELD_LIMIT), conflicts_with = "rev")]
    work: Vec<i64>,
    /// A revision of the engine to build and measure; give the incumbent first
    #[arg(long, value_name = "REV")]
    rev: Vec<String>,
    /// With --rev, the workloads and sets of them
    #[arg(
        long,
        value_delimiter = ',',
        value_name = "NAME,...",
        default_value = "embedded",
        requires = "rev"
    )]
    workloads: Vec<String>,
    /// With --rev, their sizes
    #[arg(
        long,
        value_delimiter = ',',
        value_name = "SIZE,...",
        default_value = "short",
        requires = "rev"
    )]
    sizes: Vec<String>,
    /// Make one look; the record cannot be cited
    #[arg(long)]
    quick: bool,
    /// Hold every arm to this many cores
    #[arg(long, value_parser = value_parser!(u16).range(1..))]
    cores: Option<u16>,
    /// A run that takes longer counts as hung
    #[arg(long, value_name = "SECONDS", default_value_t = DEFAULT_LIMIT.as_secs(), value_parser = value_parser!(u64).range(1..=86_400))]
    timeout: u64,
    #[command(flatten)]
    outcome: Outcome,
}

/// What is compared, and on what terms.
pub struct Comparison {
    pub terms: Terms,
    /// Each arm's command for a reader, how it is started, and its program's hash.
    pub arms: Vec<(String, Launch, String)>,
    pub tasks: Vec<Task>,
}

pub fn run(project: &Project, args: &Args) -> Result<Exit> {
    let mut context = project.context(args.quick)?;
    context.cores = args.cores.map(usize::from);
    let plain = args
        .rev
        .is_empty()
        .then(|| commands(&args.commands, &args.work))
        .transpose()?;
    let lock = Lock::take()?;
    let Comparison {
        mut terms,
        arms,
        tasks,
    } = match plain {
        Some(comparison) => comparison,
        None => revisions::build(project, &args.rev, &args.workloads, &args.sizes, args.quick)?,
    };
    if args.quick {
        terms.last_look = LOOKS[0];
    }
    let arms = ('A'..='Z')
        .zip(arms)
        .map(|(name, (command, launch, hash))| {
            context.binaries.insert(name.into(), hash);
            (
                Arm {
                    name: name.into(),
                    command,
                    ..Arm::default()
                },
                launch,
            )
        });
    let arms = with_twin(arms.collect());
    // Callgrind does not follow a plain command's children, and would count only a wrapper.
    let effort = Effort {
        quick: args.quick,
        search: true,
        witness: terms.phases,
        ..Effort::default()
    };
    let trial = Trial::new(
        Experiment::new(Kind::Compare, terms),
        context,
        arms,
        tasks,
        Duration::from_secs(args.timeout),
    )?;
    args.outcome
        .finish(project, &trial.decide(&lock, &project.store, effort)?)
}

fn commands(commands: &[String], work: &[i64]) -> Result<Comparison> {
    let dialled = commands.iter().any(|command| command.contains(WORK));
    ensure!(
        dialled || work.is_empty(),
        "--work needs {WORK} in a command, to stand for the size"
    );
    ensure!(
        !dialled || !work.is_empty(),
        "a command has {WORK}, so give its sizes with --work"
    );
    ensure!(
        distinct(work).len() == work.len(),
        "--work has a size twice"
    );

    let mut arms = Vec::new();
    for command in commands {
        let words = shlex::split(command)
            .with_context(|| format!("a quote is not closed in `{command}`"))?;
        let typed = |word: &&String| command.split_whitespace().any(|each| each == *word);
        let mut operators = words.iter().filter(|word| is_shell_operator(word));
        if let Some(operator) = operators.find(typed) {
            eprintln!(
                "warning: no shell sees `{command}`, so `{operator}` is a plain argument. For a shell, write sh -c '...'."
            );
        }
        let program = words.first().context("a command is empty")?;
        let first = work.first().map_or(program.clone(), |work| {
            program.replace(WORK, &work.to_string())
        });
        let path = if first.contains('/') {
            Some(first.into())
        } else {
            on_path(&first)
        };
        let hash = hash_file(&path.with_context(|| {
            format!("there is no program `{program}` on PATH (no shell sees a command)")
        })?)?;
        arms.push((
            quoted(words.iter().map(|word| without_paths(word))),
            Launch::Words(words),
            hash,
        ));
    }
    let task = Task {
        cell: Cell {
            workload: "command".into(),
            size: "as given".into(),
            ..Cell::default()
        },
        is_bounded: true,
        ..Task::default()
    };
    let tasks = if dialled {
        work.iter()
            .map(|&work| task.dialled(work.to_string(), work))
            .collect()
    } else {
        vec![task]
    };
    let question = format!(
        "Is {} faster than A?",
        if commands.len() == 2 {
            "B"
        } else {
            "another command"
        }
    );
    Ok(Comparison {
        terms: Terms {
            question,
            phases: false,
            decide_on: DecideOn::Last,
            ..Terms::default()
        },
        arms,
        tasks,
    })
}

/// Whether a shell would take a word for a pipe, a list or a redirection.
fn is_shell_operator(word: &str) -> bool {
    ["|", "||", "&", "&&", ";", "<"].contains(&word)
        || word.trim_start_matches(['1', '2', '&']).starts_with('>')
}

/// A word with each absolute path in it cut to its last part, since a record is published.
fn without_paths(word: &str) -> String {
    let cut = |part: &str| match part.find('/') {
        // As in `/a/b` and `-I/a/b`. What follows `https:` is no path.
        Some(at)
            if !part.starts_with("//")
                && (at == 0 || part.starts_with('-'))
                && part[at + 1..].contains('/') =>
        {
            format!("{}…/{}", &part[..at], name_of(Path::new(&part[at..])))
        }
        _ => part.to_owned(),
    };
    if word.starts_with('/') && Path::new(word).exists() {
        return cut(word);
    }
    word.replace("file://", "file:")
        .split_inclusive(|c: char| c.is_whitespace() || "=:,;'\"()<>@|&".contains(c))
        .map(cut)
        .collect()
}
