//! wasmtime's groups of options: `-W`, `-S`, `-O`, `-C` and `-D`.

mod table;

use std::time::Duration;

use anyhow::Result;
use breakeven::gates::{Gates, Proposal};

use super::options::{parse_count, parse_time};
use crate::exit::{self, Usage};
use table::{GROUPS, Group, Meaning, Value};

/// The options as they are typed.
#[derive(clap::Args)]
#[command(next_help_heading = "As in wasmtime")]
pub struct Flags {
    /// Proposals, limits and imports; `-W help` lists them
    #[arg(short = 'W', long, value_name = "KEY[=VAL],..")]
    wasm: Vec<String>,
    /// WASI; `-S help` lists them
    #[arg(short = 'S', long, value_name = "KEY[=VAL],..")]
    wasi: Vec<String>,
    /// Tuning, which is ignored; `-O help` lists it
    #[arg(short = 'O', long, value_name = "KEY[=VAL],..")]
    optimize: Vec<String>,
    /// The cache, and code generation, which is ignored; `-C help` lists it
    #[arg(short = 'C', long, value_name = "KEY[=VAL],..")]
    codegen: Vec<String>,
    /// Debugging; `-D help` lists what is accepted
    #[arg(short = 'D', long, value_name = "KEY[=VAL],..")]
    debug: Vec<String>,
}

/// What the options ask for. Of two that set the same thing, the later holds.
#[derive(Default)]
pub struct Settings {
    pub fuel: Option<u64>,
    pub timeout: Option<Duration>,
    pub max_wasm_stack: Option<usize>,
    nan_canonicalization: bool,
    relaxed_simd_deterministic: bool,
    all_proposals: Option<bool>,
    proposals: Vec<(Proposal, bool)>,

    pub without_cache: bool,

    pub unknown_exports_allow: bool,
    pub unknown_imports_trap: bool,
    pub unknown_imports_default: bool,

    pub max_memory_size: Option<usize>,
    pub max_table_elements: Option<usize>,
    pub max_instances: Option<usize>,
    pub max_tables: Option<usize>,
    pub max_memories: Option<usize>,
    pub trap_on_grow_failure: bool,

    pub without_wasi: bool,
    pub inherit_env: bool,
    /// Which of the standard streams the guest is not given.
    pub withheld: [bool; 3],
    pub tcplisten: Vec<String>,
    pub max_resources: Option<usize>,
    pub cwd: Option<String>,
    pub inherit_network: bool,
    pub allow_ip_name_lookup: bool,
    pub http: Option<bool>,
    pub without_tcp: bool,
    pub without_udp: bool,
}

impl Settings {
    pub fn is_deterministic(&self) -> bool {
        self.nan_canonicalization || self.relaxed_simd_deterministic
    }

    /// The default gates, with the proposals that were named. `all-proposals` yields to the rest.
    pub fn gates(&self) -> Gates {
        let mut gates = Gates::default();
        let all = |on| Proposal::ALL.iter().map(move |&proposal| (proposal, on));
        let named = self.proposals.iter().copied();
        for (proposal, on) in self.all_proposals.into_iter().flat_map(all).chain(named) {
            gates.set_proposal(proposal, on);
        }
        gates
    }
}

impl Flags {
    pub fn read(&self) -> Result<Settings> {
        let mut settings = Settings::default();
        let typed = [
            &self.wasm,
            &self.wasi,
            &self.optimize,
            &self.codegen,
            &self.debug,
        ];
        for (group, lists) in GROUPS.iter().zip(typed) {
            for option in lists.iter().flat_map(|list| list.split(',')) {
                let refuse = |why| Usage(format!("`-{} {option}`: {why}", group.letter));
                group.apply(option, &mut settings).map_err(refuse)?;
            }
        }
        Ok(settings)
    }
}

/// Lists a group's options, if `words` ask for that as in `-W help`. The parser refuses such
/// a line, for it names no module.
pub fn help(words: &[impl AsRef<std::ffi::OsStr>]) -> Option<Result<i32>> {
    let words: Option<Vec<_>> = words.iter().map(|word| word.as_ref().to_str()).collect();
    let asked = words?.concat().replace('=', "");
    let flag = asked
        .strip_suffix("help")
        .or(asked.strip_suffix("help-long"))?;
    let is_named = |group: &&Group| flag == format!("-{}", group.letter) || flag == group.long;
    let group = GROUPS.iter().find(is_named)?;
    Some(exit::print(group.describe()).map(|()| exit::SUCCESS))
}

impl Group {
    fn apply(&self, option: &str, settings: &mut Settings) -> Result<(), String> {
        let (key, value) = option
            .split_once('=')
            .map_or((option, None), |(k, v)| (k, Some(v)));
        let matches = |name: &str| {
            name.strip_suffix('*')
                .map_or(name == key, |start| key.starts_with(start))
        };
        let found = self
            .options
            .iter()
            .find(|(names, _)| names.split_whitespace().any(matches));
        let Some((_, meaning)) = found else {
            return Err(format!(
                "there is no such option; `-{} help` lists them",
                self.letter
            ));
        };
        let text = || value.ok_or("it needs a value, after `=`");
        let switch = || match value {
            None | Some("y" | "yes" | "true") => Ok(true),
            Some("n" | "no" | "false") => Ok(false),
            Some(_) => Err("expected y or n"),
        };
        match *meaning {
            Meaning::Switch(_, set) => set(settings, switch()?),
            Meaning::Number(_, set) => set(settings, parse_count(text()?)?),
            Meaning::Text(_, set) => set(settings, text()?.into()),
            Meaning::Timeout => settings.timeout = Some(parse_time(text()?)?),
            Meaning::Proposal => {
                let proposal = Proposal::ALL.iter().find(|proposal| proposal.name() == key);
                let proposal = proposal.expect("the table names only proposals that have gates");
                settings.proposals.push((*proposal, switch()?));
            }
            Meaning::Ignored(Value::Switch) => drop(switch()?),
            Meaning::Ignored(Value::Number) => drop(parse_count(text()?)?),
            Meaning::Ignored(Value::Any) => {}
            Meaning::Only(allowed, _) if switch()? == allowed => {}
            Meaning::Only(_, why) | Meaning::Refused(why) => {
                return Err(format!("breakeven cannot do what wasmtime does: {why}"));
            }
        }
        Ok(())
    }

    fn describe(&self) -> String {
        let lines = self.options.iter().flat_map(|(names, meaning)| {
            let (value, effect) = match *meaning {
                Meaning::Switch(effect, _) => ("[=y|n]", effect.into()),
                Meaning::Number(effect, _) => ("=N", effect.into()),
                Meaning::Text(effect, _) => ("=VAL", effect.into()),
                Meaning::Timeout => ("=TIME", "as --timeout".into()),
                Meaning::Proposal => ("[=y|n]", "sets the gate of that name".into()),
                Meaning::Ignored(_) => ("", "accepted, with no effect".into()),
                Meaning::Only(true, why) => ("", format!("only =y: {why}")),
                Meaning::Only(false, why) => ("", format!("only =n: {why}")),
                Meaning::Refused(why) => ("", format!("refused: {why}")),
            };
            let line = move |name| {
                format!(
                    "-{} {:40} {effect}\n",
                    self.letter,
                    format!("{name}{value}")
                )
            };
            names.split_whitespace().map(line)
        });
        lines.collect()
    }
}
