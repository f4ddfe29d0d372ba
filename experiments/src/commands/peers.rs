//! `bench peers`: the project's program beside its peers, each at its defaults.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::bench::{self, Options};
use crate::measure::machine::Lock;
use crate::measure::process::Job;
use crate::measure::{DEFAULT_LIMIT, Launch, Trial};
use crate::project::config::{Peer, advice};
use crate::project::corpus::Corpus;
use crate::project::engine::Engine;
use crate::project::invocation::{Call, Invocation};
use crate::project::{Project, hash_file};
use crate::record::{Arm, Experiment, Kind, Record, Settings, Terms};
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
    let mut tasks = match options.module {
        Some(tasks) => tasks,
        None => {
            let corpus = Corpus::load(project)?;
            let workloads = corpus.workloads_or(&args.workloads, &config.peers.workloads);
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

    let mut peers = Vec::new();
    for peer in config
        .ranked_peers()
        .filter(|peer| !left_out.contains(&peer.name))
    {
        let name = &peer.name;
        match arm(project, peer) {
            Ok((arm, launch, hash)) => {
                context.binaries.insert(name.into(), hash);
                peers.push((arm, launch));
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
        !peers.is_empty(),
        "no peer is installed{}",
        advice(config.peers.hint.as_ref())
    );
    for task in &mut tasks {
        let is_left_out =
            |arm: &Arm| left_out.contains(&format!("{}:{}", arm.name, task.cell.size));
        task.cell.absent = (1..)
            .zip(&peers)
            .filter(|(_, peer)| is_left_out(&peer.0))
            .map(|(index, _)| index)
            .collect();
    }
    tasks.retain(|task| task.cell.absent.len() < peers.len());

    let lock = Lock::take()?;
    let engine = Engine::find(project)?;
    engine.describe(&mut context);
    peers.insert(0, engine.arm(&config.name, Settings::new()));
    let question = format!(
        "How does {}'s total time stand beside its peers', each at its defaults?",
        config.name
    );
    let experiment = Experiment::new(
        Kind::Peers,
        Terms {
            question,
            phases: !config.run().phases.is_empty(),
            ..Terms::default()
        },
    );
    let budget =
        Duration::from_secs(
            args.seconds
                .unwrap_or(if options.quick { 0 } else { SECONDS }),
        );
    Trial::new(experiment, context, peers, tasks, LIMIT)?.rank(&lock, &project.store, budget)
}

/// A peer's arm, and the hash of its program.
fn arm(project: &Project, peer: &Peer) -> Result<(Arm, Launch, String)> {
    let invocation = Invocation::peer(project, peer)?;
    let mut command = invocation.shown();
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
