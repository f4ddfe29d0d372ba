//! What `compare` is asked of some commands. The flags and a plan's keys are one list.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use anyhow::{Result, ensure};
use clap::ArgAction;
use serde::{Deserialize, Deserializer, Serialize};
use tempfile::TempPath;

use super::parameters::{Parameter, size};
use crate::commands::own_program::kept;
use crate::measure::process::Output;
use crate::measure::script::Ignored;
use crate::record::distinct;

/// The commands, and how they are run.
#[derive(Clone, Debug, Default, clap::Args, Deserialize, Serialize)]
#[serde(default)]
#[command(next_help_heading = "Commands")]
pub struct Commands {
    /// The incumbent, then its challengers. One command alone is only timed
    #[arg(value_name = "COMMAND")]
    pub commands: Vec<String>,
    /// The incumbent, before all the commands
    #[arg(long, value_name = "COMMAND")]
    pub reference: Option<String>,
    /// Its name
    #[arg(long, value_name = "NAME", requires = "reference")]
    pub reference_name: Option<String>,
    /// A command's name, in their order [default: A, B, ...]
    #[arg(long = "command-name", short = 'n', value_name = "NAME")]
    #[serde(deserialize_with = "texts")]
    pub names: Vec<String>,
    /// Work sizes such as 100,1k,2M, each put in place of an `n` in braces; the last one's verdict is the headline
    #[arg(long, value_delimiter = ',', value_name = "N,N,...")]
    #[serde(deserialize_with = "texts")]
    pub work: Vec<String>,
    /// Values for NAME in braces. They are workloads if every command has it, and otherwise arms
    #[arg(long, short = 'L', num_args = 2, value_names = ["NAME", "VALUE,..."], allow_hyphen_values = true)]
    #[serde(skip)]
    parameter_list: Vec<String>,
    /// The same, for a range of numbers
    #[arg(long, short = 'P', num_args = 3, value_names = ["NAME", "MIN", "MAX"], allow_hyphen_values = true, action = ArgAction::Set)]
    #[serde(skip)]
    parameter_scan: Vec<String>,
    /// That range's step [default: 1]
    #[arg(long, short = 'D', value_name = "STEP", requires = "parameter_scan")]
    #[serde(skip)]
    parameter_step_size: Option<String>,
    #[arg(skip)]
    parameters: BTreeMap<String, Texts>,
    /// Two or three names, each with its value when off and when on: runs every combination of one command
    #[arg(long = "factor", num_args = 2, value_names = ["NAME", "OFF,ON"], allow_hyphen_values = true)]
    #[serde(skip)]
    factor_list: Vec<String>,
    #[arg(skip)]
    factors: BTreeMap<String, Texts>,
    /// Run this before a series of runs
    #[arg(long, short, value_name = "COMMAND")]
    pub setup: Option<String>,
    /// Run this before each run; give it once, or once for each command
    #[arg(long, short, value_name = "COMMAND")]
    #[serde(deserialize_with = "texts")]
    pub prepare: Vec<String>,
    /// Run this after each run; give it once, or once for each command
    #[arg(long, short = 'C', value_name = "COMMAND")]
    #[serde(deserialize_with = "texts")]
    pub conclude: Vec<String>,
    /// Run this after a series of runs
    #[arg(long, short, value_name = "COMMAND")]
    pub cleanup: Option<String>,
    /// Each run's standard input; `-` for the lab's own
    #[arg(long, value_name = "FILE")]
    pub input: Option<String>,
    /// Send output to `null`, a `pipe`, `inherit` or a file, unchecked
    #[arg(long, value_name = "WHERE")]
    output: Option<String>,
    /// The same as --output inherit
    #[arg(long, conflicts_with = "output")]
    #[serde(skip)]
    show_output: bool,
    /// Time runs that exit with any status, or with these
    #[arg(long, short, value_name = "STATUS,...", num_args = 0..=1, require_equals = true, default_missing_value = ANY_STATUS)]
    #[serde(deserialize_with = "statuses", skip_serializing_if = "Option::is_none")]
    ignore_failure: Option<String>,
    /// The two or three phases that the commands report, whose sum is then their time
    #[arg(long, value_delimiter = ',', value_name = "NAME,...")]
    pub phases: Vec<String>,
    /// Run every command through this shell, or `none` [default: sh, if any command needs it]
    #[arg(long, short = 'S', value_name = "SHELL")]
    shell: Option<String>,
    /// The same as --shell none
    #[arg(short = 'N', conflicts_with = "shell")]
    #[serde(skip)]
    no_shell: bool,
}

const ANY_STATUS: &str = "all-non-zero";

/// Which shell runs the timed commands.
pub enum Shell {
    /// `sh`, if any of them needs one.
    IfNeeded,
    Never,
    Always(Vec<String>),
}

/// A string, a number or an array of them, as text.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Texts(#[serde(deserialize_with = "texts")] Vec<String>);

pub fn texts<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let text = |value| match value {
        toml::Value::String(text) => Ok(text),
        toml::Value::Array(_) | toml::Value::Table(_) => Err(serde::de::Error::custom(
            "expected a string, a number or an array of them",
        )),
        other => Ok(other.to_string()),
    };
    match toml::Value::deserialize(deserializer)? {
        toml::Value::Array(values) => values.into_iter().map(text).collect(),
        value => Ok(vec![text(value)?]),
    }
}

fn statuses<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    Ok(match texts(deserializer)?.join(",").as_str() {
        "true" => Some(ANY_STATUS.into()),
        "false" | "" => None,
        listed => Some(listed.into()),
    })
}

pub fn listed(table: &BTreeMap<String, Texts>) -> Result<Vec<Parameter>> {
    let parameter = |(name, values): (&String, &Texts)| Parameter::new(name, values.0.clone());
    table.iter().map(parameter).collect()
}

impl Commands {
    /// The same question, with what only a flag can spell turned into a plan's keys.
    pub fn normalized(mut self) -> Result<Self> {
        let lists = |pairs: &[String]| -> Result<Vec<Parameter>> {
            let list = |pair: &[String]| Parameter::list(&pair[0], &pair[1]);
            pairs.chunks(2).map(list).collect()
        };
        let (mut parameters, factors) = (lists(&self.parameter_list)?, lists(&self.factor_list)?);
        if let [name, least, most] = self.parameter_scan.as_slice() {
            let step = self.parameter_step_size.as_deref().unwrap_or("1");
            parameters.push(Parameter::scan(name, least, most, step)?);
        }
        let flagged = parameters.iter().chain(&factors).map(|each| &each.name);
        let names: Vec<&String> = (flagged.chain(self.parameters.keys()))
            .chain(self.factors.keys())
            .collect();
        ensure!(
            distinct(&names).len() == names.len(),
            "two parameters have the same name"
        );
        let entry = |each: Parameter| (each.name, Texts(each.values));
        self.parameters.extend(parameters.into_iter().map(entry));
        self.factors.extend(factors.into_iter().map(entry));
        if self.show_output {
            self.output = Some("inherit".into());
        }
        if self.no_shell {
            self.shell = Some("none".into());
        }
        Ok(self)
    }

    /// Copies an input that can be read only once to a file, which lasts as long as the result.
    pub fn keep_input(&mut self) -> Result<Option<TempPath>> {
        let is_pipe = |file: std::fs::Metadata| file.file_type().is_fifo();
        let file = match self.input.as_deref() {
            Some("-") => kept(io::stdin())?,
            Some(path) if Path::new(path).metadata().is_ok_and(is_pipe) => kept(File::open(path)?)?,
            Some(_) => return Ok(None),
            None => {
                let stdin = io::stdin().as_fd().try_clone_to_owned().map(File::from);
                let given = stdin.and_then(|file| file.metadata());
                if !self.commands.is_empty()
                    && given.is_ok_and(|file| file.is_file() || is_pipe(file))
                {
                    eprintln!(
                        "warning: the commands do not get the lab's standard input, unless you say --input -."
                    );
                }
                return Ok(None);
            }
        };
        self.input = Some(file.to_string_lossy().into());
        Ok(Some(file))
    }

    pub fn parameters(&self) -> Result<Vec<Parameter>> {
        listed(&self.parameters)
    }

    pub fn factors(&self) -> Result<Vec<Parameter>> {
        listed(&self.factors)
    }

    pub fn sizes(&self) -> Result<Vec<i64>> {
        let sizes = self.work.iter().map(|text| size(text));
        let sizes = sizes.collect::<Result<Vec<_>>>()?;
        ensure!(
            distinct(&sizes).len() == sizes.len(),
            "--work has a size twice"
        );
        Ok(sizes)
    }

    pub fn output(&self) -> Output {
        match self.output.as_deref() {
            None => Output::Kept,
            Some("null") => Output::Null,
            Some("pipe") => Output::Pipe,
            Some("inherit") => Output::Shown,
            Some(file) => Output::File(file.into()),
        }
    }

    pub fn ignored(&self) -> Result<Ignored> {
        let status = |text: &str| {
            (text.trim().parse::<u8>().map(i32::from))
                .map_err(|_| anyhow::anyhow!("`{text}` is not an exit status"))
        };
        Ok(match self.ignore_failure.as_deref() {
            None => Ignored::Nothing,
            Some(ANY_STATUS) => Ignored::Everything,
            Some(list) => Ignored::Statuses(list.split(',').map(status).collect::<Result<_>>()?),
        })
    }

    pub fn shell(&self) -> Result<Shell> {
        Ok(match self.shell.as_deref() {
            None => Shell::IfNeeded,
            Some("none") => Shell::Never,
            Some("default") => Shell::Always(vec!["sh".into()]),
            Some(line) => {
                let words = shlex::split(line).unwrap_or_default();
                ensure!(!words.is_empty(), "`{line}` is not a shell's command");
                Shell::Always(words)
            }
        })
    }
}
