//! `init`: a `lab.toml` to start from.

use std::env;
use std::fmt::Write as _;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use toml::Value;

use super::{Exit, say};
use crate::project::config::{Config, FILE};
use crate::project::{TomlFile, registry};
use crate::record::{distinct, name_of, write_whole};

/// With no command, a question that any machine can answer.
const SAMPLE_COMMAND: &str = "sh -c 'seq {n} | gzip -{gate.level} | gzip -d | cksum'";
const SAMPLE_GATE: &str = "level=6,1";

#[derive(clap::Args)]
pub struct Args {
    /// How an arm is run, with `gate.NAME` in braces for a gate's value and `n` for the work size [default: a sample]
    command: Option<String>,
    /// A gate and its values, today's first
    #[arg(long = "gate", value_name = "NAME=VALUE,...", requires = "command")]
    gates: Vec<String>,
    /// The work sizes of one workload
    #[arg(long, value_delimiter = ',', value_name = "N,N,...")]
    work: Vec<u32>,
    /// A file of workloads, in place of that one
    #[arg(long, value_name = "FILE", conflicts_with = "work")]
    manifest: Option<String>,
    /// The phases that the command reports, the preparation first
    #[arg(long, value_delimiter = ',', value_name = "NAME,...")]
    phases: Vec<String>,
    /// The file that is measured, for `program` in braces
    #[arg(long, value_name = "FILE")]
    program: Option<String>,
    /// The shell command that builds it
    #[arg(long, value_name = "COMMAND")]
    build: Option<String>,
    /// A command that fails if a gate's value is incorrect
    #[arg(long, value_name = "COMMAND")]
    check: Option<String>,
}

pub fn run(args: &Args) -> Result<Exit> {
    let root = env::current_dir().context("cannot find the current folder")?;
    ensure!(
        !root.join(FILE).exists(),
        "{FILE} exists already; edit it, or remove it to start again"
    );
    let file = TomlFile {
        name: format!("the new {FILE}"),
        text: args.text(&name_of(&root))?,
    };
    let config = Config::read(&file)?;
    let gates = registry::read(&file)?;
    config.check_gates(&gates)?;

    let ignored: PathBuf = root.join(&config.folders.results).join(".gitignore");
    if !ignored.exists() {
        write_whole(&ignored, "/scratch/\n")?;
    }
    write_whole(&root.join(FILE), &file.text)?;
    say(match gates.first() {
        Some(gate) => format!(
            "Wrote {FILE}. Edit it; then `new {0}` writes a plan, and `bench {0} --quick` tries it.",
            gate.name
        ),
        None => format!("Wrote {FILE}. Add a [[gate]]; then `new GATE` writes its plan."),
    })
}

impl Args {
    /// The file. What was not given is there as a comment, to fill in.
    fn text(&self, folder: &str) -> Result<String> {
        let (command, gates) = match &self.command {
            Some(command) => (command.as_str(), self.gates.clone()),
            None => (SAMPLE_COMMAND, vec![SAMPLE_GATE.into()]),
        };
        let words = folder.split(|c: char| !c.is_ascii_alphanumeric());
        let name = Vec::from_iter(words.filter(|word| !word.is_empty())).join("-");
        let name = Value::from(if name.is_empty() { "project" } else { &name });
        let mut text = format!("# All that breakeven-lab knows of this project.\nname = {name}\n");

        text += "\n# Run by a shell, before anything is measured.\n";
        text += &table("build", self.build.as_deref(), "make");
        text += "\n# Each sample is one run of this. No shell sees it, and every arm must print the same.\n[run]\n";
        if let Some(program) = &self.program {
            writeln!(text, "program = {}", Value::from(program.as_str()))?;
        }
        writeln!(text, "command = {}", Value::from(command))?;
        text += "# The command writes each one's NAME_ns, as JSON, to $BREAKEVEN_LAB_REPORT. Without them it is timed whole.\n";
        match self.phases.as_slice() {
            [] => text += "# phases = [\"prepare\", \"work\"]\n",
            phases => writeln!(text, "phases = {}", Value::from(phases.to_vec()))?,
        }
        text += "\n# Run under each arm. A value that fails it cannot become the default.\n";
        text += &table("check", self.check.as_deref(), "make test");

        for gate in &gates {
            let (name, values) = (gate.split_once('='))
                .with_context(|| format!("write --gate {gate} as NAME=VALUE,VALUE"))?;
            let values: Vec<&str> = distinct(values.split(','));
            ensure!(values.len() > 1, "the gate {name} needs two values or more");
            let (name, default) = (Value::from(name), Value::from(values[0]));
            let values = Value::from(values);
            write!(
                text,
                "\n[[gate]]\nname = {name}\nkind = \"strategy\"\nvalues = {values}\ndefault = {default}\n"
            )?;
        }

        if let Some(path) = &self.manifest {
            writeln!(
                text,
                "\n[[manifest]]\npath = {}",
                Value::from(path.as_str())
            )?;
            return Ok(text);
        }
        text += "\n[[workload]]\nname = \"main\"\n";
        let works: &[u32] = match (self.work.as_slice(), &self.command) {
            ([], None) => &[10_000, 100_000],
            ([], Some(_)) => &[1],
            (works, _) => works,
        };
        for work in distinct(works) {
            writeln!(text, "sizes.{work} = {{ work = {work} }}")?;
        }
        Ok(text)
    }
}

/// A table that has a command; commented out, with an example, if none was given.
fn table(name: &str, command: Option<&str>, example: &str) -> String {
    match command {
        Some(command) => format!("[{name}]\ncommand = {}\n", Value::from(command)),
        None => format!("# [{name}]\n# command = {}\n", Value::from(example)),
    }
}
