//! `bench peers`: Breakeven beside other engines, each at its defaults.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::bench::{self, Options};
use crate::measure::machine::Lock;
use crate::measure::process::Job;
use crate::measure::{DEFAULT_LIMIT, Launch, Trial};
use crate::project::corpus::Corpus;
use crate::project::engine::Engine;
use crate::project::{Project, hash_file, on_path};
use crate::record::{Arm, Experiment, Kind, Record, Settings, Terms};
use crate::words::unknown;

/// Each peer, and its program from the top of the checkout.
const PEERS: [(&str, &str); 4] = [
    ("wasmi", "benches/peers/target/release/peer-wasmi"),
    ("winch", "benches/peers/target/release/peer-winch"),
    ("cranelift", "benches/peers/target/release/peer-cranelift"),
    ("v8", "benches/peers/v8.mjs"),
];

/// An interpreter takes ten times as long as the rest on these, and is never the best there.
const LEFT_OUT: &str = "wasmi:long";

const SECONDS: u64 = 240;

/// A slow peer on a long cell is not hung.
const LIMIT: Duration = Duration::from_secs(300);

#[derive(clap::Args, Default, PartialEq)]
#[group(id = "peers")]
#[command(next_help_heading = "Options for `bench peers`")]
pub struct Args {
    /// Workloads and sets of them [default: wide]
    #[arg(long, value_delimiter = ',', value_name = "NAME,...")]
    workloads: Option<Vec<String>>,
    /// Their sizes [default: short,medium,long]
    #[arg(long, value_delimiter = ',', value_name = "SIZE,...")]
    sizes: Option<Vec<String>>,
    /// Add blocks, from 3 up to 12, while they fit this time [default: 240]
    #[arg(long)]
    seconds: Option<u64>,
    /// Peers to leave out, at one size or at all; `none` runs all [default: wasmi:long]
    #[arg(long, value_delimiter = ',', value_name = "PEER[:SIZE],...")]
    leave_out: Option<Vec<String>>,
    /// Hold every engine to this many cores
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..))]
    cores: Option<u16>,
    /// The Node that runs V8 [default: $BREAKEVEN_NODE, .cache/node/bin/node, or node on PATH]
    #[arg(long, value_name = "PROGRAM")]
    node: Option<PathBuf>,
}

fn or_default(given: &Option<Vec<String>>, default: &[&str]) -> Vec<String> {
    given
        .clone()
        .unwrap_or_else(|| default.iter().map(|&name| name.into()).collect())
}

pub fn measure(project: &Project, args: &Args, options: Options) -> Result<Record> {
    project.require_checkout("`bench peers`")?;
    let mut context = project.context(options.quick)?;
    context.scratch = options.scratch.or(context.scratch);
    context.cores = args.cores.map(usize::from);
    let mut tasks = match options.module {
        Some(task) => vec![task],
        None => {
            let (workloads, sizes) = (
                or_default(&args.workloads, &["wide"]),
                or_default(&args.sizes, &["short", "medium", "long"]),
            );
            bench::tasks(&Corpus::load(project)?, &workloads, &sizes, options.quick)?
        }
    };
    let left_out = or_default(&args.leave_out, &[LEFT_OUT]);
    for entry in left_out.iter().filter(|entry| *entry != "none") {
        let name = entry.split_once(':').map_or(entry.as_str(), |pair| pair.0);
        ensure!(
            PEERS.iter().any(|peer| peer.0 == name),
            unknown("peer", name, PEERS.map(|peer| peer.0))
        );
    }

    let mut peers = Vec::new();
    for (name, path) in PEERS
        .into_iter()
        .filter(|peer| !left_out.iter().any(|entry| entry == peer.0))
    {
        match peer(project, args, name, path) {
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
        "no peer is installed; `just peers` builds them"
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
    peers.insert(0, engine.arm("breakeven", Settings::new()));
    let question =
        "How does Breakeven's total time stand beside its peers', each at its defaults?".into();
    let experiment = Experiment::new(
        Kind::Peers,
        Terms {
            question,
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
fn peer(project: &Project, args: &Args, name: &str, path: &str) -> Result<(Arm, Launch, String)> {
    let file = project.root.join(path);
    ensure!(file.is_file(), "there is no {path}; `just peers` builds it");
    let mut program: Vec<OsString> = vec![file.clone().into()];
    let mut command = format!("{path} run");
    if path.ends_with(".mjs") {
        let cached = Some(project.root.join(".cache/node/bin/node")).filter(|node| node.is_file());
        let named = args
            .node
            .clone()
            .or(std::env::var_os("BREAKEVEN_NODE").map(PathBuf::from));
        let node = named
            .or(cached)
            .or_else(|| on_path("node"))
            .context("node is not on PATH")?;
        let versions = [
            "--print",
            "`Node ${process.version}, V8 ${process.versions.v8}`",
        ]
        .map(OsString::from);
        program.insert(0, node.into());
        let asked = Job::new(&[&program[..1], &versions].concat(), DEFAULT_LIMIT)
            .run()?
            .succeeded("node")?;
        command = format!("node {command} ({})", asked.stdout()?.trim());
    }
    let arm = Arm {
        name: name.into(),
        command,
        gates: Settings::new(),
    };
    Ok((
        arm,
        Launch::Engine {
            program,
            options: Vec::new(),
        },
        hash_file(&file)?,
    ))
}
