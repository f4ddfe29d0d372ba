//! `breakeven gates`.

use anyhow::Result;
use breakeven::gates::{GateInfo, Gates};
use serde::Serialize;

use super::columns;
use crate::exit;

#[derive(clap::Args)]
pub struct Options {
    /// Print an array of objects, with each gate's description too
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Row {
    name: &'static str,
    kind: &'static str,
    values: &'static [&'static str],
    default: &'static str,
    state: &'static str,
    record: Option<&'static str>,
    description: &'static str,
}

impl From<&GateInfo> for Row {
    fn from(gate: &GateInfo) -> Self {
        Self {
            name: gate.name,
            kind: gate.kind.name(),
            values: gate.values,
            default: gate.default,
            state: gate.state.name(),
            record: Some(gate.record).filter(|record| !record.is_empty()),
            description: gate.description,
        }
    }
}

pub fn run(options: &Options) -> Result<i32> {
    let gates: Vec<Row> = Gates::all().iter().map(Row::from).collect();
    if options.json {
        exit::print_json(&gates)?;
    } else {
        let heading = ["GATE", "KIND", "VALUES", "DEFAULT", "STATE", "RECORD"].map(String::from);
        let rows = gates.iter().map(|gate| {
            let values = if gate.values.is_empty() {
                "a number".into()
            } else {
                gate.values.join(", ")
            };
            [
                gate.name,
                gate.kind,
                &values,
                gate.default,
                gate.state,
                gate.record.unwrap_or("-"),
            ]
            .map(String::from)
        });
        exit::print(columns("", [heading].into_iter().chain(rows)))?;
    }
    Ok(exit::SUCCESS)
}
