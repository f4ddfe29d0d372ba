//! `bench peers`: the project's program beside its peers, each at its defaults.

use std::iter;
use std::time::Duration;

use anyhow::{Result, ensure};
use toml::Spanned;

use super::bench::{self, Options};
use crate::measure::machine::Lock;
use crate::measure::process::Job;
use crate::measure::{DEFAULT_LIMIT, Launch, Task, Trial};
use crate::project::config::{Config, advice};
use crate::project::corpus::Corpus;
use crate::project::engine::Engine;
use crate::project::invocation::{Call, Invocation};
use crate::project::peers::Peer;
use crate::project::{Project, hash_file};
use crate::record::{Arm, Experiment, Kind, Ranking, Record, Settings, Target, Terms, distinct};
use crate::report::figures::plural;
use crate::rule::stats::ONE;
use crate::words::unknown;

const SECONDS: u64 = 240;

/// A slow peer on a long cell is not hung.
const LIMIT: Duration = Duration::from_secs(300);

#[derive(clap::Args, Default, PartialEq)]
#[group(id = "peers")]
#[command(next_help_heading = "Options for `bench peers`")]
pub struct Args {
    /// Workloads and sets of them [default: as lab.toml says]
    #[arg(long, value_delimiter = ',', value_name = "NAME,...")]
    workloads: Vec<String>,
    /// Their sizes [default: as lab.toml says]
    #[arg(long, value_delimiter = ',', value_name = "SIZE,...")]
    sizes: Vec<String>,
    /// Add blocks, from 3 up to 12, while they fit this time [default: 240]
    #[arg(long)]
    seconds: Option<u64>,
    /// Peers to leave out, at one size or at all; `none` runs all [default: as lab.toml says]
    #[arg(long, value_delimiter = ',', value_name = "PEER[:SIZE],...")]
    leave_out: Option<Vec<String>>,
    /// Hold every engine to this many cores
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..))]
    cores: Option<u16>,
}

pub fn measure(project: &Project, args: &Args, options: Options) -> Result<Record> {
    project.require_checkout("`bench peers`")?;
    let config = &project.config;
    ensure!(!config.peer.is_empty(), "lab.toml has no [[peer]]");
    let mut context = project.context(options.quick)?;
    context.scratch = options.scratch.or(context.scratch);
    context.cores = args.cores.map(usize::from);
    let corpus = Corpus::load(project)?;
    // A user's own program is in no set, and has none of the corpus's sizes.
    let listed = Listed(options.module.is_none().then_some(&corpus));
    let mut tasks = match options.module {
        Some(tasks) => tasks,
        None => {
            let workloads = match args.workloads.is_empty() {
                true => corpus.workloads_or(&at_hand(&corpus, config), &config.peers.workloads),
                false => args.workloads.clone(),
            };
            let sizes = corpus.sizes_or(&args.sizes, &config.peers.sizes);
            bench::tasks(&corpus, &workloads, &sizes, options.quick)?
        }
    };
    let left_out = args.leave_out.as_ref().unwrap_or(&config.peers.leave_out);
    let names = || config.peer.iter().map(|peer| &peer.name);
    for entry in left_out.iter().filter(|entry| *entry != "none") {
        let name = entry.split_once(':').map_or(entry.as_str(), |pair| pair.0);
        ensure!(
            names().any(|known| known == name),
            unknown("peer", name, names())
        );
    }

    let takes_part = |peer: &Peer, task: &Task| {
        let at_this_size = format!("{}:{}", peer.name, task.cell.size);
        !left_out.contains(&peer.name)
            && !left_out.contains(&at_this_size)
            && listed.among(&peer.workloads, task)
            && listed.at(&peer.sizes, task)
    };
    let wanted = (config.peer.iter())
        .filter(|peer| peer.is_ranked() && tasks.iter().any(|task| takes_part(peer, task)));

    let engine = Engine::find(project)?;
    let lock = Lock::take()?;
    engine.describe(&mut context);
    let (mut peers, mut arms) = (Vec::new(), vec![engine.arm(&config.name, Settings::new())]);
    for peer in wanted {
        let name = &peer.name;
        match arm(project, &engine, peer) {
            Ok((arm, launch, hash)) => {
                context.binaries.insert(name.into(), hash);
                arms.push((arm, launch));
                peers.push(peer);
            }
            Err(why) => {
                eprintln!("warning: {name} is missing: {why:#}");
                context
                    .notes
                    .push(format!("{name} is missing: it is not installed"));
            }
        }
    }
    ensure!(
        peers.iter().any(|peer| peer.program.is_some()),
        "no peer is installed{}",
        advice(config.peers.hint.as_ref())
    );
    for task in &mut tasks {
        task.cell.absent = indexes(&peers, |peer| !takes_part(peer, task));
    }
    tasks.retain(|task| task.cell.absent.len() < peers.len());

    let question = format!("How does {}'s speed stand beside its peers'?", config.name);
    let mut experiment = Experiment::new(
        Kind::Peers,
        Terms {
            question,
            phases: !config.run().phases.is_empty(),
            ..Terms::default()
        },
    );
    experiment.ranking = Some(ranking(config, &peers, &tasks, listed));
    let budget =
        Duration::from_secs(
            args.seconds
                .unwrap_or(if options.quick { 0 } else { SECONDS }),
        );
    Trial::new(experiment, context, arms, tasks, LIMIT)?.rank(&lock, &project.store, budget)
}

/// Those of the default workloads and sets that are built.
fn at_hand(corpus: &Corpus, config: &Config) -> Vec<String> {
    let is_built = |name: &&String| {
        let tasks = (corpus.named(name))
            .and_then(|named| named.iter().try_for_each(|each| each.task().map(drop)));
        tasks
            .inspect_err(|why| eprintln!("warning: {name} is left out: {why:#}"))
            .is_ok()
    };
    config
        .peers
        .workloads
        .iter()
        .filter(is_built)
        .cloned()
        .collect()
}

/// The corpus that the tasks come from, if they do.
#[derive(Clone, Copy)]
struct Listed<'a>(Option<&'a Corpus>);

impl Listed<'_> {
    /// Whether a task is of one of these workloads or sets. None means all.
    fn among(self, names: &[String], task: &Task) -> bool {
        let workload = self.0.and_then(|corpus| corpus.get(&task.cell.workload));
        let mut own = workload.into_iter().flat_map(|workload| workload.names());
        names.is_empty() || own.any(|own| names.iter().any(|name| name == own))
    }

    /// Whether a task is at one of these sizes, or has no sizes to choose from. None means all.
    fn at(self, sizes: &[String], task: &Task) -> bool {
        let has_sizes = self.0.is_some() && task.cell.work.is_some();
        sizes.is_empty() || !has_sizes || sizes.contains(&task.cell.size)
    }
}

/// The indexes, among the arms, of the peers that pass a test.
fn indexes(peers: &[&Peer], test: impl Fn(&Peer) -> bool) -> Vec<usize> {
    let passed = (1..).zip(peers).filter(|(_, peer)| test(peer));
    passed.map(|(index, _)| index).collect()
}

/// The project's targets, as far as these peers and tasks can measure them.
fn ranking(config: &Config, peers: &[&Peer], tasks: &[Task], listed: Listed) -> Ranking {
    let rivals = indexes(peers, Peer::is_rival);
    let index = |name: &Spanned<String>| {
        let names = peers.iter().map(|peer| &peer.name);
        iter::once(&config.name)
            .chain(names)
            .position(|known| known == name.get_ref())
    };
    let targets = config.targets.iter().filter_map(|target| {
        let counted = (tasks.iter()).filter(|task| listed.among(&target.workloads, task));
        Some(Target {
            name: target.name.clone(),
            arm: target.of.as_ref().map_or(Some(0), index)?,
            against: match target.against.is_empty() {
                true => rivals.clone(),
                false => target.against.iter().filter_map(index).collect(),
            },
            workloads: distinct(counted.map(|task| task.cell.workload.clone())),
            class: target.length,
            measure: target.measure,
            worst: target.worst,
            speed_ppm: (target.speed.as_ref())
                .map(|speed| (speed.get_ref() * ONE as f64).round() as i64),
        })
    });
    Ranking {
        targets: targets.collect(),
        whole_process: indexes(peers, |peer| peer.whole_process),
        rivals,
    }
}

/// A peer's arm, and the hash of its program.
fn arm(project: &Project, engine: &Engine, peer: &Peer) -> Result<(Arm, Launch, String)> {
    let invocation = Invocation::peer(project, peer, || Ok(engine.with(&Settings::new())))?;
    let mut command = invocation.shown();
    if peer.warm > 0 {
        command += &format!(
            ", after {} or more",
            plural(peer.warm.into(), "earlier run")
        );
    }
    if let Some(version) = &peer.version {
        let words = invocation.fill(version.get_ref(), &Call::default())?;
        let asked = Job::new(&words, DEFAULT_LIMIT).run()?;
        command += &format!(" ({})", asked.succeeded(&peer.name)?.stdout()?.trim());
    }
    let arm = Arm {
        name: peer.name.clone(),
        command,
        ..Arm::default()
    };
    let hash = hash_file(&invocation.program)?;
    Ok((arm, Launch::Engine(invocation.into()), hash))
}
