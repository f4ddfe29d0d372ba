//! `breakeven opcodes`.

use anyhow::Result;
use breakeven::ops::{OPS, Observer, OpInfo, Operand};
use serde::Serialize;

use super::columns;
use crate::exit;

#[derive(clap::Args)]
pub struct Options {
    /// List only the opcodes that observe the interpreter's position and fuel
    #[arg(long)]
    reads: bool,
    /// Print an array of objects
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Row {
    name: &'static str,
    prefix: Option<u8>,
    code: u32,
    immediates: String,
    params: Vec<String>,
    results: Vec<String>,
    proposal: Option<&'static str>,
    class: &'static str,
}

impl From<&OpInfo> for Row {
    fn from(op: &OpInfo) -> Self {
        let names = |operands: &[Operand]| {
            operands
                .iter()
                .map(|ty| format!("{ty:?}").to_lowercase())
                .collect()
        };
        Self {
            name: op.text,
            prefix: op.prefix,
            code: op.code,
            immediates: format!("{:?}", op.immediates),
            params: names(op.params),
            results: names(op.results),
            proposal: op.proposal.map(|proposal| proposal.name()),
            class: op.observer.name(),
        }
    }
}

pub fn run(options: &Options) -> Result<i32> {
    let chosen = OPS
        .iter()
        .filter(|op| !options.reads || op.observer == Observer::READS);
    let mut ops: Vec<Row> = chosen.map(Row::from).collect();
    ops.sort_by_key(|op| (op.prefix, op.code));
    if options.json {
        exit::print_json(&ops)?;
    } else {
        let rows = ops.iter().map(|op| {
            let prefix = op
                .prefix
                .map(|prefix| format!("{prefix:#04x} "))
                .unwrap_or_default();
            let encoding = format!("{prefix}{:#04x}", op.code);
            [
                op.name,
                &encoding,
                op.class,
                op.proposal.unwrap_or_default(),
            ]
            .map(String::from)
        });
        exit::print(columns("", rows))?;
    }
    Ok(exit::SUCCESS)
}
