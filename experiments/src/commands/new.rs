//! `new`: a plan to edit.

use anyhow::{Result, bail, ensure};
use toml::Value;

use super::{Exit, say};
use crate::project::corpus::Corpus;
use crate::project::registry::{self, GateKind};
use crate::project::{Project, engine, plan};
use crate::record::write_whole;

pub fn run(project: &Project, name: &str) -> Result<Exit> {
    let gates = engine::gates(project)?;
    let gate = registry::find(&gates, name)?;
    let default = &gate.default;
    let (question, values) = match gate.kind {
        GateKind::Strategy => {
            let others: Vec<&String> = gate
                .values
                .iter()
                .filter(|value| *value != default)
                .collect();
            (
                format!("Does {name} repay what it costs?"),
                format!("incumbent = {default:?}\nchallengers = {others:?}"),
            )
        }
        GateKind::Setting => {
            let now = default.parse::<u32>()?.max(4);
            let sweep = [
                now / 4,
                now / 2,
                now.saturating_mul(2),
                now.saturating_mul(4),
            ];
            (
                format!("Which {name} gives the least total time?"),
                format!("incumbent = {default}\nsweep = {sweep:?}"),
            )
        }
        GateKind::Proposal => {
            bail!("{name} is a proposal, which the board decides: run `forecast {name}`")
        }
        GateKind::Test => bail!("{name} is for tests, and never becomes a default"),
    };
    let path = plan::path(project, name);
    let shown = project.relative(&path);
    ensure!(
        !path.exists(),
        "{shown} exists already; edit it, and run `bench {name}`"
    );
    let (corpus, defaults) = (Corpus::load(project)?, &project.config.defaults);
    let workloads = Value::from(corpus.workloads_or(&[], &defaults.workloads));
    let sizes = Value::from(corpus.sizes_or(&[], &defaults.sizes));
    let units = Vec::from_iter(project.config.run().units());
    let (unit, units) = (Value::from(units[0]), units.join(", "));
    write_whole(
        &path,
        format!(
            r#"question = "{question}"
gate = "{name}"
{values}
hold = {{}}                  # other gates to set in every arm, as {{ NAME = "VALUE" }}
workloads = {workloads}   # names or sets
sizes = {sizes}          # a cell is one workload at one size
unit = {unit}      # what the break-even counts: {units} (the workload's own size)
margin_percent = 3         # the least gain worth having
worst_loss_percent = 10    # the most that any one cell may lose
worst_memory_loss_percent = 10
# worst_p99_loss_percent = 25
# cores = 1
"#
        ),
    )?;
    say(format!(
        "Wrote {shown}. Edit it, try it with `bench {name} --quick`, commit it, and run `bench {name}`."
    ))
}
